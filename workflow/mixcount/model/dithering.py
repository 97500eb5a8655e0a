"""A point in place of each interval, which spares EM an integral over several columns for every row.

By importance sampling, P(interval) is estimated by f(z) / q(z) for one draw z from a density q on the interval.
"""

from typing import Any

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.distributions._continuous import Continuous
from mixcount.distributions._gaussian import LOG_2PI, PreparedObservations
from mixcount.preprocessing.rows import Rows

MAX_DITHERED_WEIGHT = 2.5


def compute_dithered_coordinates(distribution: Distribution, rows: Rows) -> np.ndarray:
    """Return the coordinates (m, f) of `rows`, with censored values spread out: as ties they would be a mode."""
    blocks = []
    for part in distribution.parts:
        blocks.append(block := part.compute_coordinates(rows))
        is_censored = np.isinf(rows.lower[:, part.columns]) != np.isinf(rows.upper[:, part.columns])
        if isinstance(part, Continuous) and is_censored.any():
            block[is_censored] = dither_intervals(part.prepare_rows(rows), rows.weights).midpoints.T[
                is_censored
            ]
    return np.hstack(blocks)


def dither_intervals(prepared: Any, weights: np.ndarray) -> Any:
    """Return `prepared` observations in which each interval of a continuous column is one point within it.

    q is uniform on a bounded interval, and the truncated standard normal on a half-line, since all scales are
    standardized. Missing values stay missing. So do the intervals of a row whose weight (m,) is several
    observations: a component could collapse on their one point.
    """
    if isinstance(prepared, list):
        return [dither_intervals(part, weights) for part in prepared]
    if not isinstance(prepared, PreparedObservations) or prepared.overall_max_width == 0:
        return prepared
    from scipy.special import ndtr, ndtri

    lower, upper, is_dithered = prepared.lower, prepared.upper, weights <= MAX_DITHERED_WEIGHT
    uniforms = np.random.default_rng(0).uniform(0.02, 0.98, lower.shape)
    is_bounded = np.isfinite(lower) & np.isfinite(upper) & is_dithered
    is_censored = (np.isinf(lower) != np.isinf(upper)) & is_dithered

    points = prepared.midpoints.copy()
    points[is_bounded] += (uniforms[is_bounded] - 0.5) * (upper[is_bounded] - lower[is_bounded])
    # Both kinds of half-line are handled as a lower tail, where the normal cdf is precise.
    signs = np.where(np.isinf(lower[is_censored]), 1.0, -1.0)
    tail_masses = np.maximum(ndtr(np.where(signs > 0, upper[is_censored], -lower[is_censored])), 1e-300)
    points[is_censored] = signs * ndtri(uniforms[is_censored] * tail_masses)
    log_ratios = np.zeros(lower.shape)
    log_ratios[is_censored] = np.log(tail_masses) + (points[is_censored] ** 2 + LOG_2PI) / 2

    lower, upper = (np.where(is_bounded | is_censored, points, bounds) for bounds in (lower, upper))
    dithered = PreparedObservations.from_points(points, prepared.log_offsets + log_ratios.sum(axis=0))
    return dithered.replace_intervals(lower, upper, prepared.error_variances)
