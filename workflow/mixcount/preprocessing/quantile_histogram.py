"""A histogram of one column whose bins follow its quantiles, as a summary for fits on many scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcount.preprocessing.rows import Rows

_BIN_COUNT = 40
_MIN_BIN_COUNT = 8  # fewer bins do not identify a transform's origin
_MAX_SAMPLE_SIZE = 1000  # larger samples are down-weighted, since they reject every small mixture


@dataclass(frozen=True)
class QuantileHistogram:
    """B bins of one column, which split no ties and are narrower in the tails."""

    edges: np.ndarray  # (B + 1,) the outer two are infinite if the column is censored there
    means: np.ndarray  # (B,)
    sds: np.ndarray  # (B,) within each bin
    counts: np.ndarray  # (B,)
    extremes: tuple[float, float]  # the minimum and the maximum
    end_gaps: tuple[float, float]  # from each extreme to the next distinct value

    @cached_property
    def points(self) -> np.ndarray:
        """The means and then the edges (2 B + 1,)."""
        return np.concatenate([self.means, self.edges])

    @cached_property
    def _mid_probabilities(self) -> np.ndarray:
        return (np.cumsum(self.counts) - self.counts / 2) / self.counts.sum()

    def compute_quantiles(self, probabilities: Sequence[float] | np.ndarray) -> np.ndarray:
        """Return quantiles by linear interpolation between the bins' means."""
        return np.interp(probabilities, self._mid_probabilities, self.means)


def build_histogram(rows: Rows, column: int) -> QuantileHistogram | None:
    """Return the histogram of a column's observed values, or None if it has under `_MIN_BIN_COUNT` bins."""
    observed = ~np.isnan(rows.values[:, column])
    values, first_indices, inverse = np.unique(
        rows.values[observed, column], return_index=True, return_inverse=True
    )
    if len(values) < _MIN_BIN_COUNT:
        return None
    weights = np.bincount(inverse, rows.weights[observed])
    lower, upper = (bound[observed, column][first_indices] for bound in (rows.lower, rows.upper))
    boundaries = (
        np.where(np.isinf(upper), values, upper)[:-1] + np.where(np.isinf(lower), values, lower)[1:]
    ) / 2
    boundaries = boundaries.clip(values[:-1], values[1:])
    cuts = _choose_cuts(values, weights)
    if len(cuts) + 1 < _MIN_BIN_COUNT:
        return None
    starts, gaps = np.concatenate([[0], cuts + 1]), values[1:] - values[:-1]
    counts = np.add.reduceat(weights, starts)
    means = np.add.reduceat(weights * values, starts) / counts
    # Each value is spread uniformly over the distance to its nearer neighbor. The range keeps the squares finite.
    widths = np.concatenate([gaps[:1], np.minimum(gaps[1:], gaps[:-1]), gaps[-1:]])
    span = values[-1] - values[0]
    deviations = values - means[cuts.searchsorted(np.arange(len(values)))]
    squares = (deviations / span) ** 2 + (widths / span) ** 2 / 12
    # A row of negligible weight only marks the extreme of a subsample, so its distance to the next is no real gap.
    first_gap, last_gap = (gaps[[0, -1]] * np.minimum(weights[[0, -1]], 1)).tolist()
    first_edge, last_edge = (
        min(values[0] - first_gap / 2, lower[0]),
        max(values[-1] + last_gap / 2, upper[-1]),
    )
    return QuantileHistogram(
        edges=np.concatenate([[first_edge], boundaries[cuts], [last_edge]]),
        means=means,
        sds=span * np.sqrt(np.add.reduceat(weights * squares, starts) / counts),
        counts=counts * min(1.0, _MAX_SAMPLE_SIZE / counts.sum()),
        extremes=(float(values[0]), float(values[-1])),
        end_gaps=(first_gap, last_gap),
    )


def _choose_cuts(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the indices of the ascending `values` that end a bin: the widest gap near each target quantile.

    The targets are evenly spaced in the arcsine of the cumulative proportion, so they are dense in both tails.
    """
    cumulative, total = np.cumsum(weights)[:-1], weights.sum()
    positions = np.arcsin((2 * cumulative / total - 1).clip(-1, 1)) / math.pi * _BIN_COUNT
    targets = np.rint(positions)
    order = np.lexsort([-np.diff(values) * (1 - np.abs(positions - targets)), targets])
    cuts = order[np.unique(targets[order], return_index=True)[1]]
    return cuts[np.minimum(cumulative, total - cumulative)[cuts] > 0.5]
