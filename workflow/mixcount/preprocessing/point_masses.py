"""Tests for a value whose count far exceeds its neighbors': a censoring limit, an LOD substitute or a point mass.

LOD is the limit of detection. The tests examine the lowest value; `reflect_values` applies them to the highest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from mixcount.preprocessing.recording_step import MIN_TIE_FRACTION

MIN_POINT_MASS_COUNT = 5  # fewer equal observations are outliers
MIN_NEIGHBOR_COUNT = 10  # the number of observations needed to estimate a local density
MIN_ABRUPT_END_COUNT = 15  # in the last interval; a decaying tail ends in fewer observations
MIN_Z_SCORE = 3.0
MIN_Z_SCORE_IF_EXPECTED = 2.3
MIN_Z_SCORE_AT_ABRUPT_END = 1.65
MAX_INTERIOR_POINT_MASSES = 3
# The probabilities at which shapes are compared: denser in the tails, where they differ most.
_PROBABILITIES = np.array([0.03, 0.08, 0.18, 0.33, 0.5, 0.67, 0.82, 0.92, 0.97])
# Candidate distances from a logarithm's origin to a limit, relative to the median distance from the limit.
_LOG_OFFSETS = np.geomspace(0.1, 10, 16)
# Each location-scale family is a quantile function and a CDF.
_NORMAL = np.vectorize(NormalDist().inv_cdf), np.vectorize(NormalDist().cdf)
_LOGISTIC = (lambda p: np.log(p / (1 - p))), (lambda z: (1 + np.tanh(z / 2)) / 2)


@dataclass(frozen=True)
class IntervalCounts:
    """The intervals, possibly of zero width, and the counts of u unique values in ascending order."""

    lower: np.ndarray  # (u,)
    upper: np.ndarray  # (u,)
    counts: np.ndarray  # (u,)

    def __getitem__(self, selection: slice) -> IntervalCounts:
        return IntervalCounts(self.lower[selection], self.upper[selection], self.counts[selection])

    def reflect_values(self) -> IntervalCounts:
        """Return the intervals of the negated values, in ascending order."""
        return IntervalCounts(-self.upper[::-1], -self.lower[::-1], self.counts[::-1])

    def compute_cumulative_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the knots (2u,) and the values (2u,) of the cumulative count, which is linear in each interval."""
        cumulative = np.cumsum(self.counts)
        return np.c_[self.lower, self.upper].ravel(), np.c_[cumulative - self.counts, cumulative].ravel()


def has_leading_point_mass(intervals: IntervalCounts, is_far_end: bool) -> bool:
    """Return whether the first count significantly exceeds a log-linear extrapolation of the following ones.

    `is_far_end` says that the first value is the extreme farther from 0.
    """
    count, width = intervals.counts[0], intervals.upper[0] - intervals.lower[0]
    remaining_count = intervals.counts[1:].sum()
    if count < MIN_POINT_MASS_COUNT or len(intervals.counts) < 4 or remaining_count < MIN_NEIGHBOR_COUNT:
        return False
    neighbors = intervals[1 : 1 + MIN_NEIGHBOR_COUNT]
    is_sparse = np.median(neighbors.lower[1:] - neighbors.upper[:-1]) > width / 2
    if is_sparse and count < 3 * np.median(neighbors.counts):  # every value is repeated, as in a resample
        return False
    if width == 0:
        return True
    knots, cumulative = intervals[1:].compute_cumulative_counts()
    start = intervals.upper[0]
    window_count = max(MIN_NEIGHBOR_COUNT, min(2 * count, remaining_count / 3, 10 * MIN_NEIGHBOR_COUNT))
    window_width = max(width, np.interp(window_count, cumulative, knots) - start)
    window_edges = start + window_width * np.arange(3)
    near_count, far_count = np.diff(np.interp(window_edges, knots, cumulative, left=0)) + 0.5
    # Many densities start abruptly at zero or at a threshold. At the far end, an abrupt end suggests censoring, and
    # censoring a range that merely ends there changes the fit little.
    is_abrupt_end = (
        is_far_end
        and count >= MIN_ABRUPT_END_COUNT
        and abs(intervals.lower[0] + intervals.upper[0]) > 3 * width
    )
    # The log density is extrapolated linearly, from the midpoints of the two windows to that of the first interval.
    # One that rises to an abrupt end is near its mode, so its slope is halved.
    slope_divisor = 2 if is_abrupt_end and near_count > far_count else 1
    exponent = (window_width + width) / (2 * window_width) / slope_divisor
    expected_count = near_count * width / window_width * (near_count / far_count) ** exponent
    # The windows may lie in another group's tail, so half of the adjacent interval's count is a lower bound.
    expected_count = max(expected_count, np.interp(start + width, knots, cumulative, left=0) / 2)
    standard_error = np.sqrt(1 / count + (1 + exponent) ** 2 / near_count + exponent**2 / far_count)
    if is_abrupt_end:
        min_ratio, min_z_score = 1.25, MIN_Z_SCORE_AT_ABRUPT_END
    else:  # a density that increases to its boundary, as a gamma's can, may be about twice the extrapolation
        min_ratio, min_z_score = 1.5 * np.clip(near_count / far_count, 1, 2), MIN_Z_SCORE
    return bool(
        count > min_ratio * expected_count and np.log(count / expected_count) > min_z_score * standard_error
    )


def is_isolated_point_mass(intervals: IntervalCounts, is_expected: bool) -> bool:
    """Return whether the density of the other values vanishes towards the first value.

    Next to a censoring limit the density is about constant, so for the k smallest distances d_i, the mean of
    log(d_k / d_i) is about 1. It is 1/2 for a density that increases linearly from 0, and near 0 beyond a gap.
    The threshold is lower if the location `is_expected` a priori, as zero is.
    """
    knots, cumulative = intervals[1:].compute_cumulative_counts()
    neighbor_count = max(MIN_NEIGHBOR_COUNT, min(intervals.counts[0] / 2, cumulative[-1] / 3))
    k = int(min(neighbor_count, 200))
    distances = np.interp(neighbor_count * (np.arange(k) + 0.5) / k, cumulative, knots) - intervals.upper[0]
    mean_log_ratio = np.log(distances[-1] / distances[:-1].clip(1e-9 * distances[-1])).mean()
    # The sum of the log ratios is Gamma(k - 1), whose cube root is nearly normal (Wilson and Hilferty).
    z_score = 3 * np.sqrt(k - 1) * (1 - np.cbrt(mean_log_ratio) - 1 / (9 * (k - 1)))
    return bool(
        mean_log_ratio < 2 / 3 and z_score > (MIN_Z_SCORE_IF_EXPECTED if is_expected else MIN_Z_SCORE)
    )


def is_semicontinuous(intervals: IntervalCounts) -> bool:
    """Return whether the values above the first are an uncensored population of amounts, such as rainfall or costs.

    Those may be dense close to the point mass, as next to a censoring limit. But their distances from it have normal
    logarithms or, for a gamma, cube roots. Under censoring, the point mass is instead the lower tail of a normal or
    logistic distribution or, unless the limit is 0, of a log-normal one with an unknown origin.
    """
    origin = (intervals.lower[0] + intervals.upper[0]) / 2
    half_width = intervals.upper[0] - origin
    knots, cumulative = intervals[1:].compute_cumulative_counts()
    mass_count, amount_count = intervals.counts[0], cumulative[-1]
    edges = np.interp(_PROBABILITIES * amount_count, cumulative, knots) - origin
    if edges[0] <= half_width or np.diff(edges).min() <= 2 * half_width:  # too coarse to identify a shape
        return False
    amount_deviance = amount_count * min(
        _compute_mean_deviance(transform(edges), _PROBABILITIES) for transform in (np.log, np.cbrt)
    )
    total_count, edges = mass_count + amount_count, np.r_[half_width, edges]
    probabilities = (mass_count + np.r_[0, _PROBABILITIES] * amount_count) / total_count
    censored_deviances = [
        _compute_mean_deviance(edges, probabilities, family) for family in (_NORMAL, _LOGISTIC)
    ]
    if abs(origin) > half_width:
        offsets = np.median(edges) * _LOG_OFFSETS
        censored_deviances += [
            _compute_mean_deviance(np.log(edges + offset), probabilities) for offset in offsets
        ]
    # 24 is the 0.999 quantile of chi-squared with 7 degrees of freedom, and 0.02 per observation allows for
    # misspecification. A difference in deviance of 6 is strong evidence.
    return bool(
        amount_deviance < 24 + 0.02 * amount_count
        and total_count * min(censored_deviances) > amount_deviance + 6
    )


def _compute_mean_deviance(
    edges: np.ndarray, probabilities: np.ndarray, family: tuple[Callable, Callable] = _NORMAL
) -> float:
    """Return the deviance per observation of a location-scale `family` fitted to the CDF `probabilities` at `edges`."""
    quantile, cdf = family
    z_scores, edges = quantile(probabilities), edges / np.ptp(edges)
    weights = (cdf(z_scores + 0.01) - probabilities) / np.sqrt(probabilities * (1 - probabilities))
    fitted = cdf(np.polyval(np.polyfit(edges, z_scores, 1, w=weights), edges))
    observed, expected = (np.diff(cumulative, prepend=0, append=1) for cumulative in (probabilities, fitted))
    return float(2 * observed @ np.log(observed / expected.clip(1e-300)))


def is_lod_substitute(intervals: IntervalCounts, value: float) -> bool:
    """Return whether the first `value` is LOD / 2 or LOD / sqrt(2), where the other values start abruptly at LOD."""
    if value <= 0:
        return False
    knots, cumulative = intervals[1:].compute_cumulative_counts()
    start, neighborhood_end = knots[0], np.interp(MIN_NEIGHBOR_COUNT, cumulative, knots)
    for limit in (2 * value, np.sqrt(2) * value):
        if 0.98 * limit <= knots[1] and start - limit <= (neighborhood_end - limit) / 2:
            censored = replace(intervals, upper=np.r_[min(limit, start), intervals.upper[1:]])
            if not is_isolated_point_mass(censored, is_expected=True):
                return True
    return False


def find_interior_point_masses(intervals: IntervalCounts) -> np.ndarray:
    """Return the indices of interior values with over twice the total count within three interval widths of them.

    Return none if there are more than `MAX_INTERIOR_POINT_MASSES`.
    """
    lower, upper, counts = intervals.lower, intervals.upper, intervals.counts
    min_count = max(MIN_NEIGHBOR_COUNT, MIN_TIE_FRACTION * counts.sum(), 3 * np.median(counts))
    candidates = 1 + np.flatnonzero(counts[1:-1] >= min_count)
    cumulative, radii = np.r_[0, np.cumsum(counts)], 3 * (upper[candidates] - lower[candidates])
    starts = np.minimum(np.searchsorted(upper, lower[candidates] - radii, side="right"), candidates)
    stops = np.maximum(np.searchsorted(lower, upper[candidates] + radii), candidates + 1)
    neighbor_counts = cumulative[stops] - cumulative[starts] - counts[candidates]
    indices = candidates[counts[candidates] >= 2 * neighbor_counts + MIN_NEIGHBOR_COUNT]
    are_rare = len(indices) <= MAX_INTERIOR_POINT_MASSES and len(counts) - len(indices) >= MIN_NEIGHBOR_COUNT
    return indices if are_rare else indices[:0]
