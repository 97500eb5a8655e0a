"""Prediction for new rows: their values' intervals, their memberships, and novelty detection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.model.mixture import Grouping, Mixture, PointMass
from mixcount.postprocessing.likelihood import flag_rows_in_support
from mixcount.postprocessing.marginals import MAX_CDF_TERMS, compute_conditional_cdf
from mixcount.postprocessing.memberships import compute_memberships
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

if TYPE_CHECKING:
    from mixcount.preprocessing.new_rows import NewRows

UNUSUAL_LEVEL = 0.001  # the proportion of a group's members that are flagged as unusual
# Only rows that the best fit flags at this level are tested against its draws, which are slower to obtain.
_SCREENING_LEVEL = 0.02
_MAX_DRAWS = 100


@dataclass(frozen=True)
class ColumnIntervals:
    """How one column was recorded: the interval of each listed value, and the half-width for any other."""

    values: np.ndarray  # (u,) ascending
    lower: np.ndarray  # (u,)
    upper: np.ndarray  # (u,)
    counts: np.ndarray  # (u,) the number of rows with each value
    half_width: float

    def get_bounds(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds (n,) of the values `x`."""
        lower, upper = x - self.half_width, x + self.half_width
        is_listed = np.isin(x, self.values)
        index = np.searchsorted(self.values, x[is_listed])
        lower[is_listed], upper[is_listed] = self.lower[index], self.upper[index]
        return lower, upper

    def drop_observations(self) -> ColumnIntervals:
        """Return a copy that lists only censoring limits, and repeated values whose interval is not the default."""
        offsets = np.array([self.values - self.lower, self.upper - self.values])
        is_default = np.isclose(offsets, self.half_width, rtol=1e-6, atol=0).all(axis=0)
        is_retained = np.isinf(offsets).any(axis=0) | (~is_default & (self.counts > 1))
        return ColumnIntervals(
            self.values[is_retained],
            self.lower[is_retained],
            self.upper[is_retained],
            self.counts[is_retained],
            self.half_width,
        )


def tabulate_intervals(dataset: Dataset) -> list[ColumnIntervals]:
    """Return how each column was recorded, or an empty list if every cell is exact."""
    if dataset.lower is None or dataset.upper is None:
        return []
    columns = []
    for values, lower, upper in zip(dataset.values.T, dataset.lower.T, dataset.upper.T, strict=True):
        is_bounded = np.isfinite(upper - lower)
        usable_indices = np.flatnonzero(is_bounded if dataset.has_explicit_limits else ~np.isnan(values))
        unique_values, first_indices, counts = np.unique(
            values[usable_indices], return_index=True, return_counts=True
        )
        row_indices = usable_indices[first_indices]
        half_width = float(np.median((upper - lower)[is_bounded])) / 2 if is_bounded.any() else 0.0
        columns.append(
            ColumnIntervals(unique_values, lower[row_indices], upper[row_indices], counts, half_width)
        )
    return columns


def assign_dataset_intervals(dataset: Dataset, new_rows: NewRows) -> Rows:
    """Return `new_rows` with the interval that each value has in `dataset`, or else one of the median width."""
    return assign_intervals(tabulate_intervals(dataset), new_rows)


def assign_intervals(columns: Sequence[ColumnIntervals], new_rows: NewRows) -> Rows:
    """Return `new_rows` with each value's interval taken from `columns`, unless the value is censored."""
    values = new_rows.values
    rows = replace(Rows.from_values(values), **new_rows.auxiliary_values)
    lower, upper = rows.lower.copy(), rows.upper.copy()
    for column, intervals in enumerate(columns):
        is_observed = ~np.isnan(values[:, column])
        bounds = intervals.get_bounds(values[is_observed, column])
        lower[is_observed, column], upper[is_observed, column] = bounds
    is_left_censored, is_right_censored = new_rows.censoring < 0, new_rows.censoring > 0
    return replace(
        rows,
        lower=np.where(is_left_censored, -np.inf, np.where(is_right_censored, values, lower)),
        upper=np.where(is_right_censored, np.inf, np.where(is_left_censored, values, upper)),
    )


def predict_memberships(rows: Rows, grouping: Grouping, allow_outliers: bool = True) -> np.ndarray:
    """Return the probabilities (m, K + 1) of being an outlier and of each group; NaN if no value is usable."""
    is_allowed = allow_outliers | (np.array(grouping.groups) > 0)
    mixture = replace(grouping.mixture, weights=grouping.mixture.weights * is_allowed)
    rows = mask_unsupported_values(rows, mixture)[0]
    probabilities = compute_memberships(rows, replace(grouping, mixture=mixture))
    probabilities[np.isnan(rows.values).all(axis=1)] = np.nan
    return probabilities


def mask_unsupported_values(rows: Rows, mixture: Mixture) -> tuple[Rows, np.ndarray]:
    """Return `rows` with values outside the support, such as 0 on a log scale, set to missing, and a row mask (m,)."""
    is_unsupported = ~flag_rows_in_support(rows, mixture)
    if not is_unsupported.any():
        return rows, is_unsupported
    values, lower, upper = rows.values.copy(), rows.lower.copy(), rows.upper.copy()
    row_indices = np.flatnonzero(is_unsupported)
    for column in range(values.shape[1]):
        marginal_rows = _mask_other_columns(rows[row_indices], column)
        cells = (row_indices[~flag_rows_in_support(marginal_rows, mixture)], column)
        values[cells], lower[cells], upper[cells] = np.nan, -np.inf, np.inf
    return replace(rows, values=values, lower=lower, upper=upper), is_unsupported


def _mask_other_columns(rows: Rows, column: int) -> Rows:
    """Return `rows` with every column except `column` missing."""
    with np.errstate(invalid="ignore"):
        masked = Rows.from_column_intervals(
            rows.values.shape[1], column, rows.lower[:, column], rows.upper[:, column]
        )
    return replace(masked, errors=rows.errors, trials=rows.trials)


def flag_unusual_rows(
    dataset: Dataset, rows: Rows, best_fit: Grouping, get_draws: Callable[[], Mixture]
) -> np.ndarray:
    """Return a mask (m,) of the rows whose p-value is below `UNUSUAL_LEVEL` under every component of every group.

    The statistic is the tail probability for one ordered column, and otherwise the density. Its null distribution is
    averaged over `get_draws()`, so it is wider for a group that was estimated from few rows.
    """
    mixture = best_fit.mixture
    free_count = mixture.parameters.shape[1]  # the components that are not fixed
    # The distance of the responses has a known distribution.
    if isinstance(mixture.distribution, LinearModel):
        return mixture.distribution.compute_p_values(rows, mixture.parameters[0]).max(axis=0) < UNUSUAL_LEVEL
    # Unlike the density, a tail probability allows for each row's trials and errors.
    uses_tails = (
        rows.trials.any()
        or (rows.errors.any() and not dataset.period)
        or _has_tractable_cdf(dataset, mixture)
    )
    is_unusual = ~np.isnan(rows.values).all(axis=1)
    for fixed, group in zip(mixture.fixed, best_fit.groups[free_count:], strict=True):
        if group and isinstance(fixed, PointMass):
            is_unusual &= fixed.compute_log_density(rows) < 0
    for level, get_mixtures in ((_SCREENING_LEVEL, lambda: mixture), (UNUSUAL_LEVEL, get_draws)):
        if not is_unusual.any():
            break
        draws = get_mixtures()
        parameter_draws = draws.parameters[select_spaced_indices(len(draws), _MAX_DRAWS)]
        for component in np.flatnonzero(best_fit.groups[:free_count]).tolist():
            candidates, component_draws = rows[is_unusual], parameter_draws[:, component]
            is_unusual[is_unusual] = (
                _flag_tail_rows(dataset, candidates, mixture, component_draws, level)
                if uses_tails
                else _flag_low_density_rows(candidates, mixture, component, component_draws, level)
            )
            if not is_unusual.any():
                break
    return is_unusual


def _has_tractable_cdf(dataset: Dataset, mixture: Mixture) -> bool:
    """Return whether the data are one ordered column that is continuous or has at most `MAX_CDF_TERMS` values."""
    is_ordered = len(dataset.columns) == 1 and not {"category", "angle"} & {*dataset.kinds}
    return is_ordered and (
        mixture.distribution.parts[0].is_continuous or dataset.values.max() <= MAX_CDF_TERMS
    )


def _flag_tail_rows(
    dataset: Dataset, rows: Rows, mixture: Mixture, parameter_draws: np.ndarray, level: float
) -> np.ndarray:
    """Return a mask (m,) of the rows with a tail probability below level / (2 d) in any of the d columns."""
    is_in_tail = np.zeros(len(rows), bool)
    column_count = rows.values.shape[1]
    for column in range(column_count):
        is_observed = ~np.isnan(rows.values[:, column])
        observed_rows = rows[is_observed]
        bounds = np.array([observed_rows.lower[:, column], observed_rows.upper[:, column]])
        max_x = np.inf
        if not mixture.distribution.get_part(column).is_continuous:
            bounds[0] = np.ceil(bounds[0]) - 1  # P(X >= x) = 1 - F(x - 1)
            bounds = bounds.clip(-1)
            max_x = 10 * np.nanmax(dataset.values[:, column]) + 100
        lower_cdf, upper_cdf = (
            compute_conditional_cdf(mixture, parameter_draws, observed_rows, column, bound, max_x).mean(
                axis=0
            )
            for bound in bounds.clip(-1e150, 1e150)
        )
        is_in_tail[is_observed] |= np.minimum(upper_cdf, 1 - lower_cdf) < level / (2 * column_count)
    return is_in_tail


def _flag_low_density_rows(
    rows: Rows, mixture: Mixture, component: int, parameter_draws: np.ndarray, level: float
) -> np.ndarray:
    """Return a mask (m,) of the rows whose density under `component` is below its `level` quantile.

    The quantile is that of 5 / level rows simulated from `parameter_draws`, with each row's pattern of missing values.
    """
    distribution = mixture.distribution
    parameters = mixture.parameters[0, component][None]
    rng = np.random.default_rng(0)
    rows_per_draw = -int(-5 / level // len(parameter_draws))  # ceiling division
    simulated = np.vstack([distribution.sample(rng, draw, rows_per_draw) for draw in parameter_draws])
    # Censored values count as missing.
    values = np.where(np.isinf(rows.upper - rows.lower), np.nan, rows.values)
    log_densities = distribution.compute_log_density(Rows.from_values(values), parameters)[0]
    patterns, pattern_indices = np.unique(np.packbits(np.isnan(values), axis=1), axis=0, return_inverse=True)
    has_low_density = np.zeros(len(rows), bool)
    for pattern_index, is_missing in enumerate(np.unpackbits(patterns, axis=1, count=values.shape[1])):
        null_rows = Rows.from_values(np.where(is_missing, np.nan, simulated))
        null_log_densities = distribution.compute_log_density(null_rows, parameters)[0]
        threshold = np.quantile(null_log_densities, level, method="lower") - 1e-9
        has_pattern = pattern_indices.ravel() == pattern_index
        has_low_density[has_pattern] = ~(log_densities[has_pattern] >= threshold)  # NaN is flagged
    return has_low_density
