"""Sandwich covariances with rows or samples as the unit, and the Wald intervals and tests that use them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixcount.postprocessing.estimates import EstimateArrays, build_estimates
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.storage.schema import Estimate

_ROW_DEGREES_OF_FREEDOM = 1e9  # at which the t and F distributions are the normal and the chi-squared


@dataclass(frozen=True)
class WaldTest:
    """A test of several contrasts at once. The p-value is NaN if there are too few samples."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


class NormalEstimate(NamedTuple):
    """An asymptotically normal vector."""

    values: np.ndarray  # (q,)
    covariance: np.ndarray  # (q, q)
    degrees_of_freedom: float = _ROW_DEGREES_OF_FREEDOM  # of the covariance

    @property
    def standard_errors(self) -> np.ndarray:
        """The standard errors (q,); NaN without degrees of freedom."""
        return np.sqrt(self.covariance.diagonal().clip(0)) * (1 if self.degrees_of_freedom > 0 else np.nan)

    def transform(self, matrix: np.ndarray) -> NormalEstimate:
        """Return the estimate of `matrix` (any, q) times the values."""
        return self._replace(values=matrix @ self.values, covariance=matrix @ self.covariance @ matrix.T)

    def compute_critical_value(self, confidence: float) -> float:
        """Return the half-width of an interval, in standard errors."""
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, (1 + confidence) / 2))

    def build_estimates(
        self, confidence: float, low: float = -math.inf, high: float = math.inf
    ) -> list[Estimate]:
        """Return each value with its interval, clipped to [`low`, `high`]."""
        margins = np.outer([-1, 1], self.compute_critical_value(confidence) * self.standard_errors)
        arrays = EstimateArrays(self.values.clip(low, high), self.standard_errors, self.values + margins)
        return build_estimates(arrays, low, high)

    def compute_p_values(self) -> np.ndarray:
        """Return the two-sided p-value (q,) of each value against 0."""
        from scipy.special import stdtr

        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * stdtr(self.degrees_of_freedom, -np.abs(self.values / self.standard_errors))

    def test_zero(self) -> WaldTest:
        """Return the test that all values are 0, with Hotelling's F distribution for an estimated covariance."""
        from scipy.special import fdtrc

        scales = np.sqrt(self.covariance.diagonal().clip(1e-300))
        eigenvalues, eigenvectors = np.linalg.eigh(self.covariance / scales / scales[:, None])
        statistic = float(((self.values / scales @ eigenvectors) ** 2 / eigenvalues.clip(1e-9)).sum())
        rank = int((eigenvalues > 1e-9).sum())
        denominator = self.degrees_of_freedom - len(self.values) + 1
        if denominator <= 0 or not rank:
            return WaldTest(statistic, rank, math.nan)
        ratio = statistic * denominator / (self.degrees_of_freedom * rank)
        return WaldTest(statistic, rank, float(fdtrc(rank, denominator, ratio)))


class SamplingUnits(NamedTuple):
    """How the m rows of a dataset were sampled."""

    weights: np.ndarray  # (m,)
    weight_variances: np.ndarray  # (m,) the count, or the squared survey weight
    samples: np.ndarray | None  # (m,) the index of each row's sample, under --sample-id

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> SamplingUnits:
        """Return the units of `dataset`."""
        weights = Rows.from_dataset(dataset).weights
        samples = [column.codes for column in dataset.get_structural_columns("sample_id")]
        return cls(
            weights, weights ** (1 if dataset.survey_weights is None else 2), samples[0] if samples else None
        )

    def compute_multipliers(self, is_used: np.ndarray) -> np.ndarray:
        """Return factors (m,) for the weights that are 0 outside `is_used`, and give all samples equal totals."""
        if self.samples is None:
            return is_used.astype(float)
        sizes = np.bincount(self.samples, self.weights * is_used)
        return is_used * sizes[sizes > 0].mean() / sizes.clip(1e-300)[self.samples]

    def estimate_sandwich(
        self,
        values: np.ndarray,
        scores: np.ndarray,
        compute_information: Callable[[np.ndarray], np.ndarray],
        is_used: np.ndarray,
        term_count: int,
    ) -> NormalEstimate:
        """Return the root `values` (q,) of sum_i w_i `scores`[i] = 0, with its covariance.

        `compute_information(indices)` is minus the derivative (q, q) of the sum over those rows. With samples, the
        covariance is the one-step jackknife over them, and `term_count` degrees of freedom are lost.
        """
        information = compute_information(np.flatnonzero(is_used))
        if self.samples is None:
            influence = scores @ np.linalg.pinv(information)
            return NormalEstimate(values, (influence.T * self.weight_variances) @ influence)
        order = np.argsort(self.samples, stable=True)
        changes = np.array(
            [
                np.linalg.pinv(information - compute_information(indices[is_used[indices]]))
                @ (self.weights[indices] @ scores[indices])
                for indices in np.split(order, np.cumsum(np.bincount(self.samples))[:-1])
            ]
        )
        sample_count = len(np.unique(self.samples[is_used]))
        covariance = changes.T @ changes * (sample_count - 1) / sample_count
        return NormalEstimate(values, covariance, sample_count - term_count)
