"""The interval of true values that each recorded value represents, under rounding, binning and censoring."""

from dataclasses import dataclass, field, replace

import numpy as np

from mixcount.preprocessing.parsed_column import INCLUSIVE_CENSORING, ParsedColumn
from mixcount.preprocessing.point_masses import (
    MIN_POINT_MASS_COUNT,
    IntervalCounts,
    find_interior_point_masses,
    has_leading_point_mass,
    is_isolated_point_mass,
    is_lod_substitute,
    is_semicontinuous,
)
from mixcount.preprocessing.recording_step import (
    MIN_GRID_POINTS,
    count_unique_values,
    infer_recording_step,
    is_heavily_tied,
)
from mixcount.preprocessing.rounding_grid import RoundingGrid, build_uniform_grid, infer_rounding_grid

MIN_SHIFTED_ZERO_FRACTION = 0.05
# With a higher mean, integers with excess zeros are more likely a left-censored score.
MAX_ZERO_INFLATED_MEAN = 15


@dataclass(frozen=True)
class IntervalOptions:
    """What is known about a column besides its values."""

    step: float | None = None  # as the user gave it
    median_error: float = 0.0
    empty_bins: tuple[float, ...] = ()  # values that a frequency table lists with a count of 0
    allows_point_mass: tuple[bool, bool] = (True, True)  # at the minimum and at the maximum
    is_univariate: bool = True  # only then can a point mass be a group
    is_count: bool = False  # each value x represents x +- 1/2, even without ties


@dataclass(frozen=True)
class ObservationIntervals:
    """The intervals of a column's m values, and how they were recorded."""

    values: np.ndarray  # (m,) a bin's midpoint, a censoring limit, or the value as written
    lower: np.ndarray  # (m,)
    upper: np.ndarray  # (m,)
    step: float = 0.0
    is_rounded: bool = False
    has_uniform_step: bool = True
    point_masses: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _PointMassIndices:
    """The indices of the unique values with an excess count, by cause. A side is -1 for left and 1 for right."""

    limit_sides: dict[int, int] = field(default_factory=dict)  # censored at the value itself
    substitute_sides: dict[int, int] = field(default_factory=dict)  # censored at the adjacent value
    isolated: list[int] = field(default_factory=list)


def infer_intervals(
    column: ParsedColumn, frequencies: np.ndarray, options: IntervalOptions
) -> ObservationIntervals:
    """Return the intervals of a `column` with no missing value, whose rows have these `frequencies` (m,)."""
    if column.bin_ends is not None:
        return _build_bin_intervals(column, column.bin_ends)
    values, censoring = column.values, column.censoring
    uncensored = censoring == 0 if censoring.any() else slice(None)
    unique_values, counts = count_unique_values(values[uncensored], frequencies[uncensored])
    step = infer_recording_step(unique_values, counts)
    if not (options.step or options.is_count or counts.max() >= MIN_POINT_MASS_COUNT):
        lower, upper = apply_censoring_bounds(values, censoring, values, values)
        return ObservationIntervals(values, lower, upper, step.resolution)

    # An inclusive limit, as in <=0.016, is a grid point even if no uncensored value equals it.
    new_limits = np.setdiff1d(values[np.abs(censoring) == INCLUSIVE_CENSORING], unique_values)
    if len(new_limits):
        unique_values, counts = count_unique_values(
            np.r_[unique_values, new_limits], np.r_[counts, np.ones(len(new_limits))]
        )
    if options.step is None:
        table_values = (
            np.union1d(unique_values, options.empty_bins) if len(options.empty_bins) else unique_values
        )
        grid = infer_rounding_grid(unique_values, counts, step.width, table_values)
    else:
        grid = build_uniform_grid(unique_values, options.step or step.width)
    allows_point_mass = (
        options.allows_point_mass[0] and censoring.min() >= 0,
        options.allows_point_mass[1] and censoring.max() <= 0,
    )
    options = replace(options, allows_point_mass=allows_point_mass)
    point_masses = _classify_point_masses(unique_values, counts, grid, options)
    intervals = _build_unique_intervals(unique_values, counts, grid, point_masses, options, step.resolution)

    lower = upper = values
    if not np.array_equal(intervals.lower, intervals.upper):
        # The index is arbitrary for a limit that is no grid point: `apply_censoring_bounds` replaces its bounds.
        indices = np.searchsorted(unique_values, values, side="right").clip(1) - 1
        is_exact = (intervals.lower == intervals.upper)[indices]
        lower = np.where(is_exact, values, intervals.lower[indices])
        upper = np.where(is_exact, values, intervals.upper[indices])
    lower, upper = apply_censoring_bounds(values, censoring, lower, upper)
    return replace(intervals, values=values, lower=lower, upper=upper)


def apply_censoring_bounds(
    values: np.ndarray, censoring: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `lower` and `upper` (m,), with a half-infinite interval for each censored value."""
    if not censoring.any():
        return lower, upper
    # If the limit is also an uncensored value, <5 contains whatever would be rounded to less than 5.
    is_grid_point = np.isin(values, values[censoring == 0])
    is_inclusive = np.abs(censoring) == INCLUSIVE_CENSORING
    left_limits = np.select([is_inclusive, is_grid_point], [upper, lower], values)
    right_limits = np.select([is_inclusive, is_grid_point], [lower, upper], values)
    return (
        np.select([censoring < 0, censoring > 0], [-np.inf, right_limits], lower),
        np.select([censoring < 0, censoring > 0], [left_limits, np.inf], upper),
    )


def _classify_point_masses(
    values: np.ndarray, counts: np.ndarray, grid: RoundingGrid, options: IntervalOptions
) -> _PointMassIndices:
    """Return the censoring limits, LOD substitutes and isolated point masses among ascending unique `values`."""
    indices = _PointMassIndices()
    if len(values) <= MIN_GRID_POINTS or not any(options.allows_point_mass):
        return indices
    intervals, start, stop = IntervalCounts(grid.lower, grid.upper, counts), 0, len(values)
    is_maximum_farther = abs(values[-1]) >= abs(values[0])
    allows_censoring = options.step != 0
    for side, is_allowed in zip((-1, 1), options.allows_point_mass, strict=True):
        while is_allowed:  # a code such as -999 may be followed by another point mass
            index = start if side < 0 else stop - 1
            remaining = intervals[start:stop] if side < 0 else intervals[start:stop].reflect_values()
            if not has_leading_point_mass(remaining, is_far_end=(side > 0) == is_maximum_farther):
                break
            if options.is_count and _is_zero_inflated(values[index:], counts[index:]):
                break
            start, stop = start + (side < 0), stop - (side > 0)
            is_zero = values[index] == 0
            # Away from zero, a few tied values at the start of a long tail are a censoring limit.
            may_be_shifted_zero = is_zero or (
                options.is_univariate and counts[index] >= MIN_SHIFTED_ZERO_FRACTION * counts.sum()
            )
            if allows_censoring and not (
                is_isolated_point_mass(remaining, is_expected=is_zero)
                or (may_be_shifted_zero and is_semicontinuous(remaining))
            ):
                indices.limit_sides[index] = side
                break
            if allows_censoring and is_lod_substitute(remaining, -side * values[index]):
                indices.substitute_sides[index] = side
                break
            indices.isolated.append(index)
    indices.isolated.extend((start + find_interior_point_masses(intervals[start:stop])).tolist())
    return replace(indices, isolated=sorted(indices.isolated) if options.is_univariate else [])


def _is_zero_inflated(values: np.ndarray, counts: np.ndarray) -> bool:
    """Return whether `values` are zeros followed by small counts, which a zero-inflated distribution models."""
    if values[0] != 0 or values[1] > 2:
        return False
    is_decreasing = counts[values == 1].sum() > counts[(values > 2) & (values < 6)].sum()
    return bool(is_decreasing or np.average(values[1:], weights=counts[1:]) < MAX_ZERO_INFLATED_MEAN)


def _build_unique_intervals(
    values: np.ndarray,
    counts: np.ndarray,
    grid: RoundingGrid,
    point_masses: _PointMassIndices,
    options: IntervalOptions,
    resolution: float,
) -> ObservationIntervals:
    """Return the intervals of ascending unique `values`, with a note on each inference besides a uniform step."""
    with np.errstate(divide="ignore"):
        lower, upper = (
            np.array(grid.inverse_transform(grid.lower)),
            np.array(grid.inverse_transform(grid.upper)),
        )
    special_indices = [*point_masses.limit_sides, *point_masses.substitute_sides, *point_masses.isolated]
    regular_indices = np.delete(np.arange(len(values)), special_indices)
    regular_counts = counts[regular_indices]
    median_index = regular_indices[np.searchsorted(np.cumsum(regular_counts), regular_counts.sum() / 2)]
    width = float(min(upper[median_index] - lower[median_index], np.ptp(values)))
    uncensored_indices = np.r_[regular_indices, point_masses.isolated].astype(int)
    is_tied = bool(grid.description) or is_heavily_tied(counts[uncensored_indices])
    is_rounded = (
        options.step > 0 if options.step is not None else is_tied and width > options.median_error / 2
    )
    if not (is_rounded or options.is_count):
        lower, upper = values.copy(), values.copy()

    notes = []
    if is_rounded and grid.description:
        notes.append(
            f"{grid.description}, so each was given its own interval of true values. "
            "To set one step for all, give --step WIDTH."
        )
    elif not width and options.step is None and is_heavily_tied(regular_counts):
        notes.append("Many values are tied, but on no uniform grid; if they were rounded, give --step WIDTH.")
    for index, side in point_masses.limit_sides.items():
        (lower if side < 0 else upper)[index] = side * np.inf
        notes.append(
            f"{counts[index]:,.0f} values equal {values[index]:g} and the rest extend to it, so they were read as "
            f"censored: {values[index]:g} or {'less' if side < 0 else 'more'}. To fit them as exact, give --step 0."
        )
    for index, side in point_masses.substitute_sides.items():
        lower[index], upper[index] = (-np.inf, lower[index + 1]) if side < 0 else (upper[index - 1], np.inf)
        notes.append(
            f"{counts[index]:,.0f} values are {values[index]:g} and the rest start abruptly at "
            f"{values[index - side]:g}, so they were read as substitutes for censored values "
            f"{'below' if side < 0 else 'above'} that limit. To fit them as exact, give --step 0."
        )
    for index in point_masses.isolated:
        lower[index] = upper[index] = values[index]
        notes.append(
            f"{counts[index]:,.0f} values are exactly {values[index]:g} and form a point mass, isolated from the rest. "
            "If that is a code for a missing value, give it with --missing; if a censoring limit, write it with < or >."
        )
    return ObservationIntervals(
        values,
        lower,
        upper,
        step=options.step or grid.step or (width if grid.description else resolution),
        is_rounded=is_rounded,
        has_uniform_step=not grid.description,
        point_masses=tuple(values[point_masses.isolated].tolist()),
        notes=tuple(notes),
    )


def convert_edges_to_bins(column: ParsedColumn, edge_side: str, empty_bins: np.ndarray) -> ParsedColumn:
    """Return the bins whose "lower" or "upper" edges, by `edge_side`, are the values of `column` and `empty_bins`.

    The last bin lacks its other edge, and is censored.
    """
    sign = 1 if edge_side == "lower" else -1  # negation turns upper edges into lower ones
    given_edges = sign * column.values
    precedes_all_edges = sign * column.censoring < 0  # as >40 does among upper edges
    all_edges = np.unique(np.r_[given_edges[~precedes_all_edges], sign * empty_bins, np.inf])
    next_edges = all_edges[np.searchsorted(all_edges, given_edges, side="right").clip(max=len(all_edges) - 1)]
    bounds = (
        sign * np.where(precedes_all_edges, -np.inf, given_edges),
        sign * np.where(precedes_all_edges, given_edges, next_edges),
    )
    starts, ends = np.minimum(*bounds), np.maximum(*bounds)
    censoring = (np.isinf(ends) * 1 - np.isinf(starts)).astype(np.int8)
    values = np.where(censoring < 0, ends, starts)
    return replace(
        column,
        values=np.where(np.isnan(given_edges), np.nan, values),
        censoring=censoring,
        bin_ends=np.where(censoring, np.nan, ends),
    )


def _build_bin_intervals(column: ParsedColumn, ends: np.ndarray) -> ObservationIntervals:
    """Return the intervals of explicit bins. 10-15 and 15-20 are used as written; 10-14 and 15-19 meet at 14.5."""
    starts, censoring = column.values, column.censoring
    ends = np.where(np.isnan(ends), starts, ends)
    bins = np.unique(np.c_[starts, ends][censoring == 0], axis=0)
    gaps, widths = bins[1:, 0] - bins[:-1, 1], bins[:, 1] - bins[:, 0]
    step = float(np.median(widths[widths > 0])) if widths.any() else 0.0
    padding = gaps.min() / 2 if len(gaps) and 0 < gaps.min() <= step else 0.0
    # A censored bin starts where the last bounded one ends, whether it is written 40+, >39 or >40.
    max_edge, min_edge = bins[:, 1].max() + padding, bins[:, 0].min() - padding
    right_limits = np.where(np.abs(starts - max_edge) <= 1.5 * padding, max_edge, starts)
    left_limits = np.where(np.abs(starts - min_edge) <= 1.5 * padding, min_edge, starts)
    note = f"The labels leave gaps of {2 * padding:g} between bins, which were taken to meet halfway."
    return ObservationIntervals(
        values=(starts + ends) / 2,
        lower=np.select([censoring < 0, censoring > 0], [-np.inf, right_limits], starts - padding),
        upper=np.select([censoring < 0, censoring > 0], [left_limits, np.inf], ends + padding),
        step=step + 2 * padding,
        is_rounded=True,
        has_uniform_step=False,
        notes=(note,) if padding else (),
    )
