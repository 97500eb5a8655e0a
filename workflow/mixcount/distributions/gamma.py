"""Positive measurements: the gamma distribution, whose variance is mean^2 / shape."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln

from mixcount.distributions._mean_precision import MeanPrecision


@dataclass(frozen=True)
class Gamma(MeanPrecision):
    """The link is the logarithm, and the precision is the shape."""

    name = "gamma"
    display_name = "gamma"
    column_types = frozenset({"measurement", "count"})
    support_end = math.inf
    precision_offset = 0.0

    @staticmethod
    def _apply_link(means: np.ndarray) -> np.ndarray:
        return np.log(means)

    @staticmethod
    def _invert_link(locations: np.ndarray) -> np.ndarray:
        return np.exp(locations)

    @staticmethod
    def _compute_variance_function(means: np.ndarray) -> np.ndarray:
        return means**2

    def _compute_log_pdf(self, means: np.ndarray, precisions: np.ndarray, x: np.ndarray) -> np.ndarray:
        rates, log_x = precisions / means, np.log(x)
        return precisions * (np.log(rates) + log_x) - rates * x - log_x - gammaln(precisions)

    def _compute_tails(
        self, means: np.ndarray, precisions: np.ndarray, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        scaled = precisions / means * x
        return gammainc(precisions, scaled), gammaincc(precisions, scaled)

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        means, shapes = self._unpack_parameters(component)
        return rng.gamma(shapes, means / shapes, (count, len(self.columns)))
