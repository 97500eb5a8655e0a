"""Reduce the number of rows for the conditional kernel: merge duplicates and, at large n, bin nearby values."""

import numpy as np

from mixcount.interface import Observations
from mixcount.mcmc.conditional.intervals import IntervalRows, make_interval_rows
from mixcount.preprocessing.binning import bin_values


def compress_rows(
    data: Observations, max_unbinned_rows: int, max_unbinned_observations: int
) -> tuple[IntervalRows, float]:
    """Return the distinct rows of univariate `data`, and their bin width, which is 0 if they were not binned.

    Rows are binned only if both limits are exceeded; censored rows and rows with measurement error never are.
    A bin's likelihood is its exact probability, so binning adds no bias. It loses a fraction of about
    (width / sd)^2 / 12 of the Fisher information on a component's mean, and twice that on its variance.
    """
    distinct = data.distinct()
    rows = make_interval_rows(
        distinct.lower[:, 0],
        distinct.upper[:, 0],
        distinct.errors[:, 0],
        distinct.weights.astype(data.counts.dtype),
    )
    is_binnable = np.isfinite(rows.upper - rows.lower) & (rows.noise == 0)
    if is_binnable.sum() <= max_unbinned_rows or data.n <= max_unbinned_observations:
        return rows, 0.0
    binnable = IntervalRows(*(field[is_binnable] for field in rows))
    lower, upper, counts, bin_width = bin_values(
        binnable.value, binnable.lower, binnable.upper, binnable.counts, float(data.step[0])
    )
    bins = make_interval_rows(lower, upper, np.zeros(len(counts)), counts)
    unbinned = IntervalRows(*(field[~is_binnable] for field in rows))
    return IntervalRows(*map(np.concatenate, zip(bins, unbinned, strict=True))), bin_width
