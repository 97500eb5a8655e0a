"""Inference of the grid to which values were rounded, and of the interval that each grid point represents.

A uniform grid is the common case. Most other grids are tested only if the values are heavily tied and either skip
points of their uniform grid or lie on none. The intervals of a grid never overlap.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mixcount.preprocessing.heaping import find_heaping
from mixcount.preprocessing.recording_step import (
    MIN_GRID_POINTS,
    MIN_TIE_COUNT,
    find_dense_grid_step,
    fit_line,
    is_heavily_tied,
)

ArrayFunction = Callable[[np.ndarray], np.ndarray]

MIN_FREQUENT_COUNT = 4  # next to a value with this count, an empty grid point is improbable
MIN_NONUNIFORM_GRID_POINTS = 5  # fewer tied values are as likely to be groups as a rounding scheme
_RELATIVE_TOLERANCE = 1e-6  # between lengths that are equal up to roundoff


@dataclass(frozen=True)
class RoundingGrid:
    """The bounds (u,) of the intervals of u unique values. `inverse_transform` maps them to the user's units."""

    lower: np.ndarray
    upper: np.ndarray
    description: str = ""  # for the user; empty for a uniform grid
    inverse_transform: ArrayFunction = np.asarray
    step: float = 0.0  # the finest precision, if it differs from the intervals' widths


def build_uniform_grid(values: np.ndarray, width: float) -> RoundingGrid:
    """Return the intervals `values` +- `width` / 2."""
    return RoundingGrid(values - width / 2, values + width / 2)


def infer_rounding_grid(
    values: np.ndarray, counts: np.ndarray, width: float, table_values: np.ndarray
) -> RoundingGrid:
    """Return the grid of ascending unique `values`, whose finest uniform grid has the step `width` (0 if none).

    `table_values` also contains the values that a frequency table lists with a count of 0.
    """
    if len(table_values) > len(values) and (grid := _fit_frequency_table_grid(values, table_values)):
        return grid
    if len(values) <= MIN_GRID_POINTS:
        return build_uniform_grid(values, width)
    counts = counts.copy()
    # A point mass at an extreme is no evidence of rounding.
    counts[[0, -1]] = np.minimum(counts[[0, -1]], counts[1:-1].max())
    if counts.max() < MIN_TIE_COUNT:
        return build_uniform_grid(values, width)
    is_irregular = is_heavily_tied(counts) and (not width or _has_skipped_points(values, counts, width))
    return (
        (is_irregular and _fit_transformed_grid(values, counts))
        or (is_irregular and _fit_converted_grid(values, counts, width))
        or _fit_significant_figures(values, counts, width)
        or (is_irregular and _fit_bin_midpoints(values))
        or _fit_heaped_grid(values, counts, width)
        or (is_irregular and _fit_irregular_grid(values, counts))
        or build_uniform_grid(values, width)
    )


def _fit_frequency_table_grid(values: np.ndarray, table_values: np.ndarray) -> RoundingGrid | None:
    """Return the nonuniform grid of a table that lists its empty bins, and so all its grid points, or None."""
    gaps = np.diff(table_values)
    if len(table_values) < MIN_NONUNIFORM_GRID_POINTS or gaps.max() < 1.5 * gaps.min():
        return None
    pseudo_counts = np.full(len(table_values), MIN_TIE_COUNT)
    grid = _fit_transformed_grid(table_values, pseudo_counts) or _fit_bin_midpoints(table_values)
    indices = np.searchsorted(table_values, values)
    return grid and replace(grid, lower=grid.lower[indices], upper=grid.upper[indices])


def _fit_heaped_grid(values: np.ndarray, counts: np.ndarray, width: float) -> RoundingGrid | None:
    heaping = find_heaping(values, counts, width) if width else None
    return None if heaping is None else RoundingGrid(*heaping, step=width)


def _has_skipped_points(values: np.ndarray, counts: np.ndarray, width: float) -> bool:
    """Return whether grid points between frequent values are empty more often than expected by chance."""
    neighbor_counts = np.minimum(counts[1:], counts[:-1])
    is_gap = np.diff(values) > 1.5 * width
    # Between two groups, the counts decrease towards the gap from both sides.
    is_falling = np.r_[False, ~is_gap & (counts[:-1] > 2 * counts[1:])][:-1]
    is_rising = np.r_[~is_gap & (counts[1:] > 2 * counts[:-1]), False][1:]
    is_skipped = (neighbor_counts >= MIN_FREQUENT_COUNT) & is_gap & ~(is_falling & is_rising)
    expected_counts = neighbor_counts[is_skipped]
    # A point with an expected count of c is empty with probability exp(-c).
    return len(expected_counts) >= 2 and (expected_counts - 2).sum() >= 10


def _fit_significant_figures(values: np.ndarray, counts: np.ndarray, width: float) -> RoundingGrid | None:
    """Return the grid of one to four significant figures, whose step grows tenfold with each decade, or None."""
    magnitudes = np.abs(values)
    positive_magnitudes = np.where(magnitudes > 0, magnitudes, magnitudes[magnitudes > 0].min())
    decades = 10 ** np.floor(np.log10(positive_magnitudes) + _RELATIVE_TOLERANCE / 10)
    for digit_count in range(1, 5):
        steps = decades / 10 ** (digit_count - 1)
        if np.abs(magnitudes / steps - np.round(magnitudes / steps)).max() < 1e-3:
            break
    else:
        return None
    # A few values below 100 leave `width` at 10. If most of them are off that grid, their step is 1.
    is_finer = np.isclose(steps, width / 10, 0.05, 0) & np.isclose(steps.max(), width, 0.05, 0)
    is_off_grid = is_finer & (np.round(magnitudes / steps) % 10 != 0)
    has_finer_decade = counts[is_off_grid].sum() > max(2, counts[is_finer].sum() / 2)
    steps = np.maximum(steps, width / 10 if has_finer_decade else width)
    is_coarse = steps > 1.5 * steps.min()
    # Each coarse value ends in a zero, which has probability 1 / 10 on the finer grid.
    if counts[is_coarse].sum() < MIN_TIE_COUNT or is_coarse.sum() < 2:
        return None
    # A power of ten has the finer step on the side of zero: 100 represents 99.5 to 105.
    is_power_of_ten = np.isclose(magnitudes, decades, _RELATIVE_TOLERANCE, 0)
    inward_steps = np.where(is_power_of_ten, np.maximum(steps / 10, steps.min()), steps)
    lower = values - np.where(values > 0, inward_steps, steps) / 2
    upper = values + np.where(values > 0, steps, inward_steps) / 2
    return RoundingGrid(lower, upper, f"The values have {digit_count} significant figure(s)")


def _build_antilog_transform(base: float) -> tuple[ArrayFunction, ArrayFunction, str]:
    return (
        lambda x: base**x,
        lambda x: np.log(np.maximum(x, 0)) / np.log(base),
        "The values are logarithms of rounded numbers",
    )


# Each is a transform under which the grid may be uniform, its inverse, and a description.
_GRID_TRANSFORMS: list[tuple[ArrayFunction, ArrayFunction, str]] = [
    (np.log, np.exp, "The values increase by a constant factor, as in a dilution series"),
    *map(_build_antilog_transform, (np.e, 10.0, 2.0)),
    (
        lambda x: np.where(x < 0, np.nan, x * x),
        lambda x: np.sqrt(np.maximum(x, 0)),
        "The values are square roots of rounded numbers",
    ),
]


def _fit_transformed_grid(values: np.ndarray, counts: np.ndarray) -> RoundingGrid | None:
    """Return a grid that is uniform under one of `_GRID_TRANSFORMS`, or None."""
    for transform, inverse_transform, description in _GRID_TRANSFORMS:
        with np.errstate(all="ignore"):
            transformed = transform(values)
        if not (np.abs(transformed) < 1e100).all() or np.diff(transformed).min() <= 0:
            continue
        width = find_dense_grid_step(transformed, counts)
        if width and not _has_skipped_points(transformed, counts, width):
            gaps = np.diff(transformed)
            lower, upper = _split_gaps(transformed, np.where(gaps < 1.5 * width, gaps, width))
            return RoundingGrid(lower, upper, description, inverse_transform)
    return None


def _fit_converted_grid(values: np.ndarray, counts: np.ndarray, width: float) -> RoundingGrid | None:
    """Return a coarse grid that was rounded again to the step `width`, as from inches to centimeters, or None."""
    frequent_values = values[counts >= MIN_FREQUENT_COUNT]
    if not width or len(frequent_values) < MIN_NONUNIFORM_GRID_POINTS:
        return None
    gaps = np.diff(frequent_values)
    initial_step = gaps[gaps < gaps.min() + 1.5 * width].mean()
    grid_indices = np.r_[0, np.cumsum(np.round(gaps / initial_step))]
    step, origin = fit_line(grid_indices, frequent_values, np.ones(len(frequent_values)))
    points = origin + step * np.round((values - origin) / step)
    # The second rounding moves a value by up to `width` / 2, and the fitted line adds a small error.
    is_explained = counts[np.abs(values - points) <= 0.65 * width].sum() >= 0.98 * counts.sum()
    if not is_explained or step < 1.2 * width:
        return None
    if np.diff(points).min() <= 0 or _has_skipped_points(points, counts, step):
        return None
    description = f"The values lie {step:.3g} apart, up to rounding, as if converted from other units"
    return RoundingGrid(points - step / 2, points + step / 2, description)


def _fit_bin_midpoints(values: np.ndarray) -> RoundingGrid | None:
    """Return contiguous bins whose midpoints are `values`, or None.

    The half-widths h satisfy h_i + h_(i+1) = gap_i. A value between two equal gaps has half of that gap.
    """
    gaps = np.diff(values)
    regular_indices = 1 + np.flatnonzero(np.isclose(gaps[1:], gaps[:-1], _RELATIVE_TOLERANCE, 0))
    if not len(regular_indices):
        return None
    first = regular_indices[0]
    signs = (-1.0) ** np.arange(len(values))
    alternating_sums = np.r_[0, np.cumsum(signs[1:] * gaps)]
    half_widths = signs * (alternating_sums - alternating_sums[first] + signs[first] * gaps[first] / 2)
    if half_widths.min() <= _RELATIVE_TOLERANCE * gaps.min():
        return None
    if not np.allclose(2 * half_widths[regular_indices], gaps[regular_indices], 1e-3, 0):
        return None
    description = "The values are the midpoints of bins of unequal width"
    return RoundingGrid(values - half_widths, values + half_widths, description)


def _fit_irregular_grid(values: np.ndarray, counts: np.ndarray) -> RoundingGrid | None:
    """Return intervals that extend halfway to each neighbor if most observations are tied, or else None."""
    is_frequent = counts >= MIN_FREQUENT_COUNT
    if is_frequent.sum() < MIN_NONUNIFORM_GRID_POINTS or counts[is_frequent].sum() < 0.6 * counts.sum():
        return None
    gaps = np.diff(values)
    padded_gaps = np.r_[0, gaps, 0]
    # A gap that is much wider than the adjacent ones contains unobserved grid points.
    adjacent_gaps = np.maximum(padded_gaps[2:], padded_gaps[:-2])
    spacings = np.where(gaps > 3 * adjacent_gaps, adjacent_gaps, gaps)
    return RoundingGrid(*_split_gaps(values, spacings), "The values are tied at uneven spacings")


def _split_gaps(values: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds (u,) that give each value half of each adjacent gap (u - 1,); the extremes are symmetric."""
    return values - np.r_[gaps[0], gaps] / 2, values + np.r_[gaps, gaps[-1]] / 2
