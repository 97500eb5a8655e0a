"""Deterministic subsamples of rows and draws."""

import numpy as np

MIN_ROWS_PER_STRATUM = 8


def select_spaced_indices(length: int, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced indices from 0 to `length` - 1, inclusive."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.int64)


def select_spaced_rows(counts: np.ndarray, max_count: int) -> np.ndarray:
    """Return the row indices of up to `max_count` evenly spaced observations. A row with `counts` > 1 may repeat."""
    cumulative_counts = np.cumsum(counts)
    observation_indices = select_spaced_indices(round(cumulative_counts[-1]), max_count)
    return np.searchsorted(cumulative_counts[:-1], observation_indices, side="right")


def subsample_stratified(
    counts: np.ndarray, strata: np.ndarray, sort_keys: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of about `size` rows, and the number of observations that each represents.

    Each stratum is sorted by `sort_keys` and divided into bins of equal count, and each bin is represented by its
    median row. The total of every stratum is preserved, and a very small stratum retains all its rows.
    """
    order = np.lexsort((sort_keys, strata))
    counts, strata = counts[order], strata[order]
    cumulative_counts = np.cumsum(counts)
    stratum_totals = np.bincount(strata, counts)
    bins_per_stratum = np.maximum(
        MIN_ROWS_PER_STRATUM, np.ceil(size * stratum_totals / cumulative_counts[-1])
    )
    stratum_starts = np.cumsum(stratum_totals) - stratum_totals
    first_bins = np.cumsum(bins_per_stratum) - bins_per_stratum
    offsets_in_stratum = cumulative_counts - counts / 2 - stratum_starts[strata]
    bins = first_bins[strata] + np.floor(
        offsets_in_stratum / stratum_totals[strata] * bins_per_stratum[strata]
    )
    bin_totals = np.add.reduceat(counts, np.flatnonzero(np.diff(bins, prepend=-1)))
    median_indices = np.searchsorted(cumulative_counts[:-1], np.cumsum(bin_totals) - bin_totals / 2)
    return order[median_indices], bin_totals
