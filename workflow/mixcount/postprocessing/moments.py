"""Detect group means and SDs that are model artifacts: extrapolated beyond the data, or at the variance floor."""

from typing import NamedTuple

import numpy as np

from mixcount.distributions._continuous import Continuous
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.estimates import EstimateArrays, compute_critical_value
from mixcount.postprocessing.groups import build_incidence_matrix
from mixcount.postprocessing.levels import DistinctRows
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

MIN_TIES_AT_BOUND = 3  # this many ties at a column's minimum or maximum indicate a bounded scale
MAX_SD_RATIO = 2.0  # between a group's fitted SD and the largest that the column's variance allows
FLOOR_TOLERANCE = 1.5  # EM converges slowly to the variance floor, so this multiple of it counts as the floor


class ColumnRange(NamedTuple):
    """The bounds that a column's values put on a group's moments. Each pair is (lower, upper)."""

    estimate_bounds: tuple[float, float]  # of a mean
    interval_bounds: tuple[float, float]  # of its interval
    is_open: tuple[bool, bool]  # the user stated that values are censored or truncated on this side
    sd: float  # of all values in the column

    @property
    def width(self) -> float:
        """The distance between the bounds of a mean."""
        return self.estimate_bounds[1] - self.estimate_bounds[0]


def find_column_range(dataset: Dataset, rows: Rows, column: int) -> ColumnRange:
    """Return the observed range, extended by its own width on an open side, but not below 0 for non-negative data.

    An interval may use that extension on any side where the values are not tied at the extreme.
    """
    is_observed = ~np.isnan(rows.values[:, column])
    values, weights = rows.values[is_observed, column], rows.weights[is_observed]
    minimum, maximum = float(values.min()), float(values.max())
    extremes = (minimum, maximum)
    extended = (0.0 if minimum >= 0 else 2 * minimum - maximum, 2 * maximum - minimum)
    is_open, estimate_bounds, interval_bounds = [], [], []
    for side, bounds in enumerate((rows.lower, rows.upper)):
        is_censored = dataset.has_explicit_limits and bool(np.isinf(bounds[is_observed, column]).any())
        is_open.append(is_censored or (dataset.truncated or (None, None))[side] is not None)
        is_tied = weights[values == extremes[side]].sum() >= MIN_TIES_AT_BOUND
        estimate_bounds.append(extended[side] if is_open[side] else extremes[side])
        interval_bounds.append(extremes[side] if is_tied and not is_open[side] else extended[side])
    width = maximum - minimum or 1.0  # squares of the values themselves may overflow
    deviations = (values - np.average(values, weights=weights)) / width
    return ColumnRange(
        (estimate_bounds[0], estimate_bounds[1]),
        (interval_bounds[0], interval_bounds[1]),
        (is_open[0], is_open[1]),
        width * float(np.average(deviations**2, weights=weights)) ** 0.5,
    )


def flag_extrapolated_moments(
    means: np.ndarray, sds: np.ndarray, proportions: np.ndarray, column_range: ColumnRange, step: float
) -> np.ndarray:
    """Return a mask (K,) of the groups whose mean or SD comes from the fitted tails beyond the data.

    Either the mean lies over half a `step` out of bounds, or the SD exceeds the range, or it far exceeds
    sd(column) / sqrt(proportion), which by the law of total variance bounds the SD of the group's members.
    """
    lower, upper = column_range.estimate_bounds
    tolerance = step / 2 + 1e-9 * column_range.width
    max_sds = np.full(len(sds), column_range.width)
    if not any(column_range.is_open):
        max_sds = np.minimum(max_sds, MAX_SD_RATIO * column_range.sd / np.sqrt(proportions))
    return (means < lower - tolerance) | (means > upper + tolerance) | (sds > max_sds)


def estimate_member_moments(
    distinct: DistinctRows, memberships: np.ndarray, share_errors: np.ndarray, column: int, confidence: float
) -> tuple[EstimateArrays, EstimateArrays]:
    """Return the mean and the SD (K,) of the recorded values in `column`, weighted by the `memberships` (r, K).

    Their sandwich errors at fixed memberships are inflated as the `share_errors` (K,) exceed theirs, by overlap.
    """
    weights, variances = distinct.rows.weights, distinct.weight_variances
    share_influences = (memberships - weights @ memberships / weights.sum()) / weights.sum()
    inflations = np.fmax(share_errors / np.sqrt(variances @ share_influences**2).clip(1e-12), 1)

    is_observed = ~np.isnan(distinct.rows.values[:, column])
    values, weights, memberships = (
        distinct.rows.values[is_observed, column],
        weights[is_observed],
        memberships[is_observed],
    )
    origin, width = values.min(), np.ptp(values)  # squares of the values themselves may overflow
    scaled = (values[:, None] - origin) / width
    fractions = memberships / (weights @ memberships).clip(1e-300)
    means = weights @ (fractions * scaled)
    sds = np.sqrt(weights @ (fractions * (scaled - means) ** 2))
    scores = (scaled - means) / sds.clip(1e-50)
    influences = np.array([scores, (scores**2 - 1) / 2]) * fractions
    mean_errors, relative_sd_errors = inflations * np.sqrt(variances[is_observed] @ influences**2)
    means, sds = origin + width * means, width * sds
    margins = np.array([[-1], [1]]) * compute_critical_value(confidence)
    return (
        EstimateArrays(means, sds * mean_errors, means + margins * sds * mean_errors),
        EstimateArrays(
            sds, sds * relative_sd_errors, sds * np.exp((margins * relative_sd_errors).clip(max=100))
        ),
    )


def compute_floor_ratios(grouping: Grouping, column: int) -> np.ndarray:
    """Return each group's variance (S, K) in `column` over its floor; NaN without a floor or for several components."""
    mixture, incidence = grouping.mixture, build_incidence_matrix(grouping)[:, 1:]
    parts, part = mixture.distribution.parts, mixture.distribution.get_part(column)
    index = part.columns.index(column)
    if not (isinstance(part, Continuous) and part.floor and part.floor[index]) or part.scales[index].cuts:
        return np.full((len(mixture), grouping.k), np.nan)
    offset = sum(preceding.vector_length for preceding in parts[: parts.index(part)])
    # A part's parameter vector starts with its d means, followed by its d x d covariance matrix.
    variances = mixture.parameters[..., offset + part.d + index * (part.d + 1)]
    is_free_component = incidence[: variances.shape[1]]
    is_single = (incidence.sum(axis=0) == 1) & is_free_component.any(axis=0)
    return np.where(is_single, variances @ is_free_component / part.floor[index], np.nan)


def compute_sd_resolution(dataset: Dataset, column: int, sizes: np.ndarray) -> np.ndarray:
    """Return the largest SD (K,) that the data cannot distinguish from 0, for groups of these `sizes`.

    That is half the recording step or, with errors e, the one-sided 95% limit e sqrt(1.645 sqrt(2 / size)).
    """
    error = dataset.compute_median_error(column)
    return np.maximum(dataset.step[column] / 2, error * np.sqrt(1.645 * np.sqrt(2 / sizes.clip(1))))
