"""Binning of one column's unique values into a few hundred intervals."""

import math

import numpy as np

MAX_UNBINNED_ROWS = 600  # more unique rows than this are binned
_GRID_CELL_COUNT = 150  # across the parts of the range that contain data
_FINE_GRID_FACTOR = 25  # more cells, if the usual ones hide the structure, as with dozens of groups
_MAX_HIDDEN_VARIANCE = 0.1  # of the relative density within the bins, beyond four standard errors
_MAX_BIN_FRACTION = 0.02  # of the observations, so that a narrow component spans several bins
_MAX_GAP_RATIO = 20  # to the median gap between quantiles; the excess is an empty part of the range


def bin_values(
    value: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    counts: np.ndarray,
    step: float,
    refinement: int = 1,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Return the lower edges, upper edges and counts (B,) of the bins, and the cell width of their uniform grid.

    `value` (m,) is ascending, with intervals from `lower` to `upper` (m,) and a recording `step`. A new bin starts at
    each grid cell and at each multiple of `_MAX_BIN_FRACTION` in the empirical CDF. `refinement` multiplies the number
    of cells.
    """
    cdf = np.cumsum(counts) / counts.sum()
    quantile_gaps = np.diff(np.interp(np.linspace(0, 1, 1001), cdf, value))
    quantile_gaps = quantile_gaps[quantile_gaps > 0]
    occupied_range = np.minimum(quantile_gaps, _MAX_GAP_RATIO * np.median(quantile_gaps)).sum()
    width = float(occupied_range / (refinement * _GRID_CELL_COUNT))
    is_quantile_cut = np.diff(np.floor(cdf / _MAX_BIN_FRACTION)) > 0
    max_cut_count = refinement * MAX_UNBINNED_ROWS
    while (is_cut := is_quantile_cut | (np.diff(np.floor(value / width)) > 0)).sum() >= max_cut_count:
        width *= 1.5
    first_indices = np.flatnonzero(np.r_[True, is_cut])
    last_indices = np.r_[first_indices[1:], len(value)] - 1
    # Adjacent bins share the midpoint between their rows, which is the edge of a recording step if there is one.
    bin_gaps = np.r_[np.inf, lower[first_indices[1:]] - upper[last_indices[:-1]], np.inf]
    margins = np.clip(bin_gaps / 2, 0, max(width / 2, step))
    bin_counts = np.add.reduceat(counts, first_indices)
    return lower[first_indices] - margins[:-1], upper[last_indices] + margins[1:], bin_counts, width


def choose_refinement(value: np.ndarray, counts: np.ndarray, step: float) -> int:
    """Return the `refinement` for `bin_values`: 1, unless Pearson's statistic of the bins' quarters is large."""
    lower, upper, bin_counts, width = bin_values(value, value, value, counts, step)
    if width < 8 * step:  # the quarters would differ in their number of recordable values
        return 1
    bins = np.searchsorted(lower, value, side="right") - 1
    quarters = (4 * (value - lower[bins]) / (upper - lower)[bins].clip(1e-300)).clip(0, 3).astype(int)
    observed = np.bincount(4 * bins + quarters, counts, 4 * len(lower)).reshape(-1, 4)
    expected, degrees_of_freedom = bin_counts[:, None] / 4, 3 * len(lower)
    statistic = ((observed - expected) ** 2 / expected).sum()
    excess = statistic - degrees_of_freedom - 4 * math.sqrt(2 * degrees_of_freedom)
    return _FINE_GRID_FACTOR if excess > _MAX_HIDDEN_VARIANCE * counts.sum() else 1
