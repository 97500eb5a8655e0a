"""The univariate normal likelihood of rows that are interval-censored, have measurement error, or have counts."""

import math
from typing import NamedTuple

import numpy as np

from mixcount.numerics.elementary import exp
from mixcount.numerics.jit import jit_no_refcount

_SQRT_2PI = math.sqrt(2 * math.pi)
_MAX_SERIES_WIDTH = 0.25  # in sds; an interval up to this width is integrated by a Taylor series
_TAIL_CUTOFF = 30.0  # in sds; an interval beyond it gets a constant, negligible probability


class IntervalRows(NamedTuple):
    """B rows. Each measurement, which is the true value plus normal error, lies between `lower` and `upper`."""

    lower: np.ndarray  # (B,)
    upper: np.ndarray  # (B,)
    value: np.ndarray  # (B,) the midpoint; for an unbounded interval, its finite end
    width: np.ndarray  # (B,) 0 for an exact value and for an unbounded interval
    noise: np.ndarray  # (B,) the variance of the measurement error
    counts: np.ndarray  # (B,) observations

    @property
    def shape_parameter_count(self) -> int:
        """The number of entries after the mean and the log variance in a component vector."""
        return 0

    def convert_parameters(self, vectors: np.ndarray) -> np.ndarray:
        """Return means and variances (M, 2), given means and log variances (M, 2)."""
        return np.column_stack([vectors[:, 0], np.exp(vectors[:, 1])])


def make_interval_rows(
    lower: np.ndarray, upper: np.ndarray, errors: np.ndarray, counts: np.ndarray
) -> IntervalRows:
    """Return rows with these bounds, measurement-error sds and counts, each of shape (B,)."""
    finite_lower = np.where(np.isfinite(lower), lower, upper)
    finite_upper = np.where(np.isfinite(upper), upper, lower)
    value, width = (finite_lower + finite_upper) / 2, finite_upper - finite_lower
    return IntervalRows(*map(np.ascontiguousarray, (lower, upper, value, width, errors**2, counts * 1.0)))


@jit_no_refcount
def evaluate_rows(rows: IntervalRows, vector: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (3, B) with each row's average density and its scores for the mean and the log variance.

    With sd^2 = variance + noise, z = (measurement - mean) / sd, and expectations over the row's interval, the
    scores are E[z] / sd and E[z^2 - 1] variance / (2 sd^2). The first loop is vectorized, and uses a Taylor series
    in w = width / sd. The second recomputes the wide intervals exactly.
    """
    mean, variance = vector[0], math.exp(vector[1])
    density, mean_score, log_variance_score = out[0], out[1], out[2]
    wide_count = 0
    for b in range(len(rows.value)):
        inverse_sd = 1 / math.sqrt(variance + rows.noise[b])
        z = (rows.value[b] - mean) * inverse_sd
        z2, w2 = z * z, (rows.width[b] * inverse_sd) ** 2
        series = 1 + w2 * ((z2 - 1) / 24 + w2 * (z2 * (z2 - 6) + 3) / 1920)
        density[b] = exp(-z2 / 2) * series * inverse_sd / _SQRT_2PI
        mean_score[b] = z * (1 - w2 / 12) * inverse_sd
        log_variance_score[b] = (z2 * (1 - w2 / 6) + w2 / 12 - 1) / 2 * variance * inverse_sd * inverse_sd
        wide_count += (rows.upper[b] - rows.lower[b]) * inverse_sd > _MAX_SERIES_WIDTH
    for b in range(len(rows.value) if wide_count else 0):
        total_variance = variance + rows.noise[b]
        if (rows.upper[b] - rows.lower[b]) ** 2 > _MAX_SERIES_WIDTH**2 * total_variance:
            sd = math.sqrt(total_variance)
            probability, mean_z, excess_z2 = _compute_truncated_moments(
                (rows.lower[b] - mean) / sd, (rows.upper[b] - mean) / sd
            )
            density[b] = probability / (rows.width[b] if rows.width[b] > 0 else 1.0)
            mean_score[b], log_variance_score[b] = mean_z / sd, excess_z2 / 2 * variance / total_variance


@jit_no_refcount
def _compute_truncated_moments(lower: float, upper: float) -> tuple[float, float, float]:
    """Return P(lower < z < upper) for a standard normal z, and E[z] and E[z^2 - 1] given that event."""
    if lower > _TAIL_CUTOFF or upper < -_TAIL_CUTOFF:
        return 1e-250, 0.0, 0.0
    lower, upper = max(lower, -2 * _TAIL_CUTOFF), min(upper, 2 * _TAIL_CUTOFF)
    # Reflecting the interval into the upper tail avoids cancellation between two probabilities close to 1.
    inner, outer = (lower, upper) if lower + upper > 0 else (-upper, -lower)
    probability = (math.erfc(inner / math.sqrt(2)) - math.erfc(outer / math.sqrt(2))) / 2
    lower_pdf, upper_pdf = exp(-lower * lower / 2) / _SQRT_2PI, exp(-upper * upper / 2) / _SQRT_2PI
    return (
        probability,
        (lower_pdf - upper_pdf) / probability,
        (lower * lower_pdf - upper * upper_pdf) / probability,
    )
