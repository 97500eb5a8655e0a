"""Proportions between 0 and 1: the beta distribution, whose variance is mean (1 - mean) / (precision + 1)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit, logit

from mixcount.distributions._mean_precision import MeanPrecision


@dataclass(frozen=True)
class Beta(MeanPrecision):
    """The link is the logit, and the precision is alpha + beta."""

    name = "beta"
    display_name = "beta"
    column_types = frozenset({"measurement"})
    support_end = 1.0
    precision_offset = 1.0

    @staticmethod
    def _apply_link(means: np.ndarray) -> np.ndarray:
        return logit(means)

    @staticmethod
    def _invert_link(locations: np.ndarray) -> np.ndarray:
        return expit(locations)

    @staticmethod
    def _compute_variance_function(means: np.ndarray) -> np.ndarray:
        return means * (1 - means)

    def _compute_log_pdf(self, means: np.ndarray, precisions: np.ndarray, x: np.ndarray) -> np.ndarray:
        alpha, beta = means * precisions, (1 - means) * precisions
        return (alpha - 1) * np.log(x) + (beta - 1) * np.log1p(-x) - betaln(alpha, beta)

    def _compute_tails(
        self, means: np.ndarray, precisions: np.ndarray, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        alpha, beta = means * precisions, (1 - means) * precisions
        return betainc(alpha, beta, x), betainc(beta, alpha, 1 - x)

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        means, precisions = self._unpack_parameters(component)
        return rng.beta(means * precisions, (1 - means) * precisions, (count, len(self.columns)))
