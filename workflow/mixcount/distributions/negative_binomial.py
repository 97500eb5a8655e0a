"""Overdispersed counts: a Poisson with a gamma-distributed rate, so that variance = mean + mean^2 / size."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from mixcount.distributions._discrete import Discrete, Support
from mixcount.distributions._location_shape import LocationShape
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

_LOG_SIZE_BOUNDS = (-7.0, 14.0)  # from nearly all zeros to a Poisson
_DIFFERENCE_STEP = 1e-3  # in the log size, for the derivative of the score


@dataclass(frozen=True)
class NegativeBinomial(LocationShape, Discrete):
    """A component is its mean in each column, then its log size in each."""

    name = "negative_binomial"
    display_name = "negative binomial counts"
    column_types = frozenset({"count"})
    extends = "poisson"

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        return [
            variant
            for unconstrained in super().list_variants(dataset, rows, columns)
            for variant in unconstrained.list_shape_variants()
        ]

    def compute_log_mass(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        sizes = np.exp(parameters[:, len(self.columns) :])
        ratios = parameters[:, : len(self.columns)] / sizes
        log_growths = np.log1p(ratios)
        terms = np.array([sizes, np.log(ratios) - log_growths, gammaln(sizes) + sizes * log_growths])
        sizes, slopes, constants = terms.take(support.column, axis=2)
        return gammaln(support.value + sizes) + support.value * slopes - constants - support.log_factorials

    def estimate_parameters(
        self, support: Support, weights: np.ndarray, previous: np.ndarray | None
    ) -> np.ndarray:
        """Return the weighted means, and log sizes by the method of moments or by a Newton step from `previous`."""

        def sum_terms(terms: np.ndarray) -> np.ndarray:
            """Return the weighted sums (..., K, columns), pooled over the components if the size is shared."""
            sums = (weights * terms) @ support.column_indicator
            return (
                sums
                if self.shape == "own"
                else np.repeat(sums.sum(axis=-2, keepdims=True), len(weights), axis=-2)
            )

        x = support.value
        means = (weights * x) @ support.column_indicator / (weights @ support.column_indicator)
        if previous is None:
            support_means = means[:, support.column]
            excess = sum_terms((x - support_means) ** 2 - support_means) / sum_terms(support_means**2 + 1e-9)
            return np.hstack([means, -np.log(np.maximum(excess, 0.01)).clip(*_LOG_SIZE_BOUNDS)])
        log_sizes = previous[:, len(self.columns) :].clip(*_LOG_SIZE_BOUNDS)
        sizes = np.exp(np.array([log_sizes, log_sizes + _DIFFERENCE_STEP]))
        terms = np.array([sizes, digamma(sizes) + np.log1p(means / sizes)])
        sizes, constants = terms.take(support.column, axis=3)
        score, shifted_score = sum_terms(sizes * (digamma(x + sizes) - constants))
        proposed = log_sizes + score / np.maximum(
            (score - shifted_score) / _DIFFERENCE_STEP, np.abs(score) + 1e-12
        )
        proposed = proposed.clip(*_LOG_SIZE_BOUNDS)
        log_likelihood, proposed_log_likelihood = (
            sum_terms(self.compute_log_mass(np.hstack([means, values]), support))
            for values in (log_sizes, proposed)
        )
        return np.hstack([means, np.where(proposed_log_likelihood >= log_likelihood, proposed, log_sizes)])

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        means, log_sizes = component.reshape(2, -1)
        sizes = np.exp(log_sizes)
        return rng.poisson(rng.gamma(sizes, means / sizes, (count, len(means)))).astype(float)

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        means, sizes = parameters[:, : len(self.columns)], np.exp(parameters[:, len(self.columns) :])
        summary = {"mean": means, "sd": np.sqrt(means + means**2 / sizes), "nb_size": sizes}
        return {
            (name, column): values[:, index]
            for index, column in enumerate(self.columns)
            for name, values in summary.items()
        }
