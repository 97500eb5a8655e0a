"""The base of the distributions of measurements: a scale for each column, a location and a covariance."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from mixcount.distributions import _covariance
from mixcount.distributions._base import Distribution, ParameterCount
from mixcount.distributions._covariance import STRUCTURES, Covariance
from mixcount.distributions._exact_rows import accumulate_exact_rows, compute_normal_terms
from mixcount.distributions._gaussian import MAX_MIDPOINT_WIDTH, PreparedObservations, get_exact_width
from mixcount.distributions._inexact_rows import compute_midpoint_thresholds, integrate_inexact_rows
from mixcount.distributions._scale import Scale, transform_rows
from mixcount.distributions._skewed_density import integrate_exact_rows
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform_selection import list_transform_variants

_MIN_LOW_RANK_COLUMNS = 4  # with fewer, one factor saves no parameters
_MAX_FREE_COVARIANCE_COLUMNS = 40  # with more, each component would need thousands of rows
_MAX_SHARED_VALUE_COUNT = 500_000  # of rows whose prepared forms are kept for all models with the same scales
_PREPARED_BY_ROWS: WeakKeyDictionary[Rows, dict[object, PreparedObservations]] = WeakKeyDictionary()
_EMPTY = np.empty((0, 0, 0))
_NO_THRESHOLDS = np.empty(0)


class GaussianEStep(NamedTuple):
    """What the M-step reuses of an E-step; the kernels in _exact_rows.py and _inexact_rows.py define the arrays."""

    mixing_moments: np.ndarray
    thresholds: np.ndarray  # empty if every row is exact under every component
    terms: tuple[np.ndarray, np.ndarray, np.ndarray]


_NO_E_STEP = GaussianEStep(_EMPTY, _NO_THRESHOLDS, (_EMPTY, _EMPTY, _EMPTY))


@dataclass(frozen=True)
class Continuous(Distribution):
    """A component's vector starts with its location (d) and covariance (d * d), on the `scales`."""

    has_skew: ClassVar[bool] = False

    scales: tuple[Scale, ...]
    covariance: Covariance = "free"
    floor: tuple[float, ...] = ()  # each column's minimum variance

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        d = len(columns)
        if any(
            len(labels) > 2 and dataset.kinds[j] == "category"
            for j, labels in enumerate(dataset.categories)
            if j in columns
        ):
            return []  # nominal levels have no latent scale
        if dataset.kinds and all(dataset.kinds[j] == "category" for j in columns):
            return []  # binary columns alone cannot distinguish two classes from one latent trait
        covariances: list[Covariance] = ["common", "proportional"]
        if d > 1:
            covariances += ["free"] if d <= _MAX_FREE_COVARIANCE_COLUMNS else []
            covariances += ["common-diagonal", "proportional-diagonal", "diagonal"]
            covariances += ["low-rank"] * (d >= _MIN_LOW_RANK_COLUMNS)
        if d > 1 and rows.n <= 2 * d:  # a full covariance would then be mostly noise
            covariances = [name for name in covariances if STRUCTURES[name][1] or name == "low-rank"]
        variants = []
        for scales in list_scale_variants(dataset, rows, columns):
            floor = tuple(
                compute_variance_floor(dataset, rows, *pair) for pair in zip(columns, scales, strict=True)
            )
            # A diagonal latent normal is a latent class model, and thresholded data barely identify free covariances.
            identifiable = [
                name
                for name in covariances
                if name in ("common", "low-rank") or not any(scale.cuts for scale in scales)
            ]
            variants += [cls(columns, scales, covariance, floor) for covariance in identifiable]
        return variants

    @property
    def d(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @cached_property
    def _floors(self) -> np.ndarray:
        return np.array(self.floor or [0.0] * self.d)

    @cached_property
    def _scale_parameter_count(self) -> int:
        # An ordinal column's thresholds are estimated too, and two of them fix the latent location and scale.
        return sum(len(scale.cuts) - 2 if scale.cuts else scale.parameter_count for scale in self.scales)

    @property
    def vector_length(self) -> int:
        return self.d * (self.d + 1) + (self.d + 1) * (self.covariance == "low-rank")

    def get_choices(self) -> dict[str, str]:
        covariance = f"{self.covariance} covariance"
        if self.d == 1:
            covariance = f"{'common' if self.covariance == 'common' else 'free'} variance"
        names = {scale.name for scale in self.scales if scale.log} or {"raw"}
        scale = names.pop() if len(names) == 1 else "log-like"
        scale = "latent" if any(scale.cuts for scale in self.scales) else scale
        return {"covariance": covariance, "scale": f"{scale} scale"}

    def remove_constraints(self) -> Self:
        return replace(self, covariance="proportional")

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        rank = round(parameters[0, -1]) if self.covariance == "low-rank" and parameters[0, -1] > 0 else 0
        shared, per_component, min_size = _covariance.count_normal_parameters(self.covariance, self.d, rank)
        return ParameterCount(shared + self._scale_parameter_count, per_component, min_size)

    def compute_log_variances(self, parameters: np.ndarray) -> np.ndarray | None:
        d, sharing = self.d, STRUCTURES[self.covariance][0]
        if sharing == _covariance.FREE:
            return np.linalg.slogdet(parameters[:, d : d + d * d].reshape(-1, d, d))[1] / d
        return None if sharing == _covariance.COMMON else np.log(parameters[:, d])

    def prepare_rows(self, rows: Rows) -> PreparedObservations:
        shared = _PREPARED_BY_ROWS.setdefault(rows, {}) if rows.values.size <= _MAX_SHARED_VALUE_COUNT else {}
        key = self.columns, self.scales
        return shared.get(key) or shared.setdefault(key, transform_rows(rows, *key))

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        return np.where(np.isnan(rows.values[:, self.columns]), np.nan, self.prepare_rows(rows).midpoints.T)

    def compute_log_likelihood(
        self, prepared: PreparedObservations, parameters: np.ndarray
    ) -> tuple[np.ndarray, GaussianEStep]:
        """Evaluate all rows at their midpoints, and then the inexact rows exactly."""
        d, has_skew, thresholds = len(self.columns), self.has_skew, _NO_THRESHOLDS
        if prepared.overall_max_width > get_exact_width(d):
            all_thresholds, min_threshold = compute_midpoint_thresholds(parameters, d, has_skew)
            thresholds = all_thresholds if prepared.overall_max_width > min_threshold else thresholds
        has_inexact_rows = len(thresholds) > 0
        terms = compute_normal_terms(
            prepared.midpoints, prepared.log_offsets, parameters, has_skew, has_skew or has_inexact_rows
        )
        log_densities = terms[0]
        mixing_moments = integrate_exact_rows(parameters, *terms) if has_skew else _EMPTY
        if has_inexact_rows:
            integrate_inexact_rows(
                prepared, parameters, has_skew, thresholds, *terms, log_densities, False, _EMPTY
            )
            if has_skew:  # the M-step needs the log densities, and the caller may overwrite them
                log_densities = log_densities.copy()
        return log_densities, GaussianEStep(mixing_moments, thresholds, terms)

    def m_step(
        self,
        prepared: PreparedObservations,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        parameters = (
            np.zeros((len(weighted_responsibilities), self.vector_length))
            if previous is None
            else previous.copy()
        )
        sums = self.accumulate_sums(prepared, weighted_responsibilities, parameters, e_step_cache)
        self.update_parameters(sums, parameters, previous is None)
        return parameters

    def accumulate_sums(
        self,
        prepared: PreparedObservations,
        responsibilities: np.ndarray,
        parameters: np.ndarray,
        e_step: GaussianEStep | None,
    ) -> np.ndarray:
        """Return the sums (K, d + 2, d + 2) of _gaussian.py. Without an `e_step`, w is 1 and every row is exact."""
        sharing, is_diagonal = STRUCTURES[self.covariance]
        is_pooled = sharing == _covariance.COMMON and not is_diagonal and min(self.d, len(parameters)) > 1
        mixing_moments, thresholds, terms = e_step or _NO_E_STEP
        sums = accumulate_exact_rows(
            prepared.midpoints,
            prepared.max_widths,
            thresholds,
            parameters,
            responsibilities,
            mixing_moments,
            is_diagonal or is_pooled,
            is_pooled,
        )
        if len(thresholds):
            integrate_inexact_rows(
                prepared, parameters, self.has_skew, thresholds, *terms, responsibilities, is_diagonal, sums
            )
        return sums

    def update_parameters(self, sums: np.ndarray, parameters: np.ndarray, is_initial: bool) -> None:
        """Overwrite `parameters` with the estimates from their `sums`, which are overwritten too."""
        _covariance.center_sums(sums, parameters)
        self._update_covariances(sums, parameters, is_initial)

    def _update_covariances(self, sums: np.ndarray, parameters: np.ndarray, is_initial: bool) -> None:
        if self.covariance == "low-rank":
            _covariance.estimate_low_rank_covariances(sums, self._floors, parameters, is_initial)
        else:
            _covariance.estimate_covariances(sums, *STRUCTURES[self.covariance], self._floors, parameters)

    @abstractmethod
    def _decompose_marginal(
        self, parameters: np.ndarray, j: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights, means and variances (K, J) of each component's j-th marginal, as a mixture of normals."""

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        summary = {}
        for j, (column, scale) in enumerate(zip(self.columns, self.scales, strict=True)):
            summary["mean", column], summary["sd", column] = scale.compute_moments(
                *self._decompose_marginal(parameters, j)
            )
        return summary

    def _invert_scales(self, z: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [scale.invert_values(column) for scale, column in zip(self.scales, z.T, strict=True)]
        )

    def _sample_centered_normal(
        self, rng: np.random.Generator, component: np.ndarray, count: int
    ) -> np.ndarray:
        covariance = component[self.d : self.d * (self.d + 1)].reshape(self.d, self.d)
        return rng.standard_normal((count, self.d)) @ np.linalg.cholesky(covariance).T


def list_scale_variants(dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[tuple[Scale, ...]]:
    """Return the raw scales and any log-like scales. Among several columns, ordinal ones get a latent scale."""
    column_types = dataset.kinds or ("measurement",) * len(dataset.columns)
    ordinal_scales = {
        j: Scale.from_ordinal_column(rows, j)
        for j in columns
        if len(column_types) > 1 and column_types[j] in ("rating", "category")
    }
    measured = tuple(j for j in columns if j not in ordinal_scales)
    scales_by_column = (
        ordinal_scales
        | {
            j: Scale.from_standardized_column(rows, j, transform)
            for j, transform in zip(measured, variant, strict=True)
        }
        for variant in list_transform_variants(dataset, rows, measured)
    )
    return [tuple(scales[j] for j in columns) for scales in scales_by_column]


def compute_variance_floor(dataset: Dataset, rows: Rows, column: int, scale: Scale) -> float:
    """Return the minimum variance of `column` on `scale`, which keeps ties from making the likelihood unbounded.

    From an sd of half a recording step on, a normal's densities on the grid sum to 1. The likelihood of intervals
    is bounded anyway, so their floor is lower.
    """
    if scale.cuts:
        return 0.01  # of a latent variance of 1; smaller variances change no level's probability
    step = max(dataset.step[column], dataset.compute_median_error(column) / 5)
    if step and scale.log:
        values = rows.values[:, column]
        slopes = np.sort(scale.compute_jacobian(values[~np.isnan(values)]))
        step *= np.interp(0.75 * (len(slopes) - 1), np.arange(len(slopes)), slopes)  # the upper quartile
    else:
        step /= abs(scale.spread)
    is_all_intervals = rows.lower is not rows.values and (rows.lower[:, column] < rows.upper[:, column]).all()
    is_integrated = is_all_intervals and (len(dataset.columns) == 1 or step > MAX_MIDPOINT_WIDTH)
    return float(step / (8 if is_integrated else 2)) ** 2
