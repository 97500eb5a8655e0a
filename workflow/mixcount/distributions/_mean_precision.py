"""The base of the gamma and beta distributions. Their columns are independent within a component."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mixcount.distributions._location_shape import LocationShape
from mixcount.distributions._newton import take_newton_step
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

_MIN_LOG_PRECISION = -5.0
_MAX_PRECISION = 1e7


class ValueBounds(NamedTuple):
    """The interval of each value, clipped to the support; all arrays are (m, C)."""

    lower: np.ndarray
    upper: np.ndarray
    is_exact: np.ndarray
    is_interval: np.ndarray  # neither exact nor missing


@dataclass(frozen=True)
class MeanPrecision(LocationShape):
    """A component is the link of its mean in each column, then its log precision in each.

    The variance is V(mean) / (precision + `precision_offset`), on the support from 0 to `support_end`.
    """

    support_end: ClassVar[float]
    precision_offset: ClassVar[float]
    min_shared_size = 1

    max_log_precisions: tuple[float, ...] = ()  # by column

    @staticmethod
    @abstractmethod
    def _apply_link(means: np.ndarray) -> np.ndarray:
        """Return the unconstrained location of each mean."""

    @staticmethod
    @abstractmethod
    def _invert_link(locations: np.ndarray) -> np.ndarray:
        """Return the mean at each location."""

    @staticmethod
    @abstractmethod
    def _compute_variance_function(means: np.ndarray) -> np.ndarray:
        """Return V(mean)."""

    @abstractmethod
    def _compute_log_pdf(self, means: np.ndarray, precisions: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return the log density (K, m) at `x` (m,) inside the support, for parameters (K, 1)."""

    @abstractmethod
    def _compute_tails(
        self, means: np.ndarray, precisions: np.ndarray, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the cdf and the survival function, each (K, m)."""

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        is_outside = (rows.upper[:, columns] <= 0) | (rows.lower[:, columns] >= cls.support_end)
        if is_outside.any() or rows.errors[:, columns].any():
            return []
        # The sd at the median is at least half the recording step, or ties would make the likelihood unbounded.
        variances = cls._compute_variance_function(np.nanmedian(rows.values[:, columns], axis=0))
        ratios = np.divide(
            dataset.step[list(columns)] ** 2 / 4, variances, where=variances > 0, out=0 * variances
        )
        max_log_precisions = -np.log(ratios.clip(1 / _MAX_PRECISION, 0.01))
        return cls(columns, tuple(max_log_precisions.tolist())).list_shape_variants()

    def prepare_rows(self, rows: Rows) -> ValueBounds:
        lower, upper = (
            bound[:, self.columns].clip(0, self.support_end) for bound in (rows.lower, rows.upper)
        )
        is_exact = (lower == upper) & (lower > 0) & (upper < self.support_end)
        return ValueBounds(lower, upper, is_exact, ~is_exact & ((lower > 0) | (upper < self.support_end)))

    def _unpack_parameters(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and the precisions, each (..., C)."""
        locations, log_precisions = np.split(parameters, 2, axis=-1)
        return self._invert_link(locations), np.exp(log_precisions)

    def _compute_value_log_likelihoods(self, bounds: ValueBounds, parameters: np.ndarray) -> np.ndarray:
        """Return the log density or log probability (K, m, C) of each value; 0 for a missing one."""
        result = np.zeros((len(parameters), *bounds.lower.shape))
        with np.errstate(all="ignore"):
            means, precisions = self._unpack_parameters(parameters)
            for j, (lower, upper, is_exact, is_interval) in enumerate(
                zip(*(array.T for array in bounds), strict=True)
            ):
                column_parameters = means[:, [j]], precisions[:, [j]]
                result[:, is_exact, j] = self._compute_log_pdf(*column_parameters, lower[is_exact])
                start_cdf, start_survival = self._compute_tails(*column_parameters, lower[is_interval])
                end_cdf, end_survival = self._compute_tails(*column_parameters, upper[is_interval])
                # The difference of the smaller tail probabilities keeps its precision.
                result[:, is_interval, j] = np.log(
                    np.where(start_cdf < 0.5, end_cdf - start_cdf, start_survival - end_survival)
                )
        return result

    def compute_log_likelihood(self, prepared: ValueBounds, parameters: np.ndarray) -> tuple[np.ndarray, Any]:
        log_precisions = parameters[:, len(self.columns) :]
        is_feasible = (log_precisions <= self.max_log_precisions).all(axis=1, keepdims=True)
        log_likelihoods = self._compute_value_log_likelihoods(prepared, parameters).sum(axis=2)
        return np.where(is_feasible, log_likelihoods, np.nan), None

    def m_step(
        self,
        prepared: ValueBounds,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        """Return the method-of-moments estimate if `previous` is None, or else one Newton step from `previous`."""
        bounds = _MIN_LOG_PRECISION, np.array(self.max_log_precisions)
        if previous is not None:

            def compute_objective(parameters: np.ndarray) -> np.ndarray:
                terms = self._compute_value_log_likelihoods(prepared, parameters)
                return np.einsum("km,kmc->kc", weighted_responsibilities, np.maximum(terms, -1e300))

            return take_newton_step(compute_objective, previous, bounds, self.shape == "shared")
        x = np.where(np.isinf(prepared.upper), prepared.lower, (prepared.lower + prepared.upper) / 2)
        weights = (weighted_responsibilities[..., None] + 1e-10) * (prepared.is_exact | prepared.is_interval)
        sizes = weights.sum(axis=1)
        means = (weights * x).sum(axis=1) / sizes
        dispersions = (weights * (x - means[:, None]) ** 2).sum(axis=1) / sizes
        dispersions /= self._compute_variance_function(means)
        if self.shape == "shared":
            dispersions[:] = np.average(dispersions, axis=0, weights=sizes)
        precisions = 1 / np.maximum(dispersions, 1 / _MAX_PRECISION) - self.precision_offset
        return np.hstack([self._apply_link(means), np.log(np.maximum(precisions, 1e-9)).clip(*bounds)])

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        means, precisions = self._unpack_parameters(parameters)
        sds = np.sqrt(self._compute_variance_function(means) / (precisions + self.precision_offset))
        return {
            (name, column): values[:, index]
            for index, column in enumerate(self.columns)
            for name, values in (("mean", means), ("sd", sds))
        }
