"""Histogram bins for exact, rounded and integer observations, on any plot scale."""

import numpy as np

from mixcount.report.figures.axis import round_up_step
from mixcount.report.figures.column import ColumnObservations
from mixcount.report.figures.scale import MAX_UNIT_BINS, ColumnScale

MAX_BIN_COUNT = 120


def compute_bin_edges(
    observations: ColumnObservations, scale: ColumnScale, sample_size: float, rounding_step: float
) -> np.ndarray:
    """Return the bin edges (b + 1,), as positions on `scale`, for histograms of about `sample_size` observations.

    The edges align with the rounding intervals, since bins that cut across them would alias. `rounding_step` is 0
    for exact values.
    """
    if scale.labels:
        return np.arange(len(scale.labels) + 1) - 0.5
    bin_count = float(np.clip(6 * np.cbrt(sample_size), 12, 80))
    if scale.period:
        return np.linspace(scale.low, scale.high, 25 if bin_count < 45 else 37)
    lower, upper = _compute_interval_positions(observations, scale)
    if not len(lower) or lower.min() == upper.max():
        return np.array([-0.5, 0.5]) + (lower[0] if len(lower) else scale.low)
    low, high = float(lower.min()), float(upper.max())

    # Narrow, well-separated groups need more bins than the sample size suggests.
    groups = observations.groups
    group_sds = [np.std(lower[groups == group]) for group in np.unique(groups) if group]
    typical_sd = np.median(group_sds or [np.inf])
    width = float(np.clip(typical_sd / 1.5, (high - low) / MAX_BIN_COUNT, (high - low) / bin_count))
    bin_count = (high - low) / width

    if (upper > lower).all():
        # A few recorded intervals of unequal widths are themselves the bins.
        interval_edges = np.unique(np.round((np.r_[lower, upper] - low) / width, 6)) * width + low
        has_unequal_widths = np.ptp(upper - lower) > 1e-6 * width
        max_edge_count = min(2 * len(np.unique(observations.values)), MAX_UNIT_BINS, bin_count)
        if has_unequal_widths and len(interval_edges) <= max_edge_count and not scale.is_integer:
            return interval_edges
    if not scale.is_linear:
        edges = np.linspace(low, high, int(bin_count) + 1)
        if scale.is_integer:
            half_integers = np.unique(np.round(scale.to_values(edges) + 0.5)) - 0.5
            edges = scale.to_positions(half_integers)
        return edges

    step = 1.0 if scale.is_integer else rounding_step
    if step:
        has_unit_bins = scale.is_integer and high - low <= MAX_UNIT_BINS
        width = step if has_unit_bins else step * max(round(width / step), 1)
        if (upper == lower).all():
            low -= step / 2
    else:
        width = round_up_step(width / 1.5)
        low = np.floor(low / width) * width
    return low + width * np.arange(np.floor((high - low) / width * (1 - 1e-9)) + 2)


def compute_bin_counts(observations: ColumnObservations, scale: ColumnScale, edges: np.ndarray) -> np.ndarray:
    """Return the total weight (b,) in each bin. A rounded value's weight is uniform over its interval."""
    lower, upper = _compute_interval_positions(observations, scale)
    is_interval = upper - lower > np.diff(edges).min() / 10
    positions = scale.to_positions(observations.values[~is_interval]).clip(edges[0], edges[-1])
    counts = np.histogram(positions, edges, weights=observations.weights[~is_interval])[0]
    # Complex numbers let np.unique deduplicate the (lower, upper) pairs.
    intervals, interval_indices = np.unique(lower[is_interval] + 1j * upper[is_interval], return_inverse=True)
    interval_weights = np.bincount(interval_indices, observations.weights[is_interval])
    for offset in (-scale.period, 0, scale.period) if scale.period else (0,):
        uniform_cdfs = (edges[:, None] + offset - intervals.real) / (intervals.imag - intervals.real)
        counts = counts + np.diff(uniform_cdfs.clip(0, 1) @ interval_weights)
    return counts


def _compute_interval_positions(
    observations: ColumnObservations, scale: ColumnScale
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bounds (n,) of uncensored `observations`, as positions on `scale`."""
    positions = scale.to_positions(observations.values)
    if scale.period:
        return (
            positions + observations.lower - observations.values,
            positions + observations.upper - observations.values,
        )
    upper = scale.to_positions(observations.upper)
    # On a log scale, an interval that includes zero is unbounded below; it is made symmetric instead.
    includes_zero = scale.log_shift is not None and observations.lower + scale.log_shift <= 0
    return np.where(includes_zero, 2 * positions - upper, scale.to_positions(observations.lower)), upper
