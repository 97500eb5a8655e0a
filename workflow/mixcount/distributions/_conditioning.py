"""The distribution of one row's inexact values, given its exact values and its intervals.

The intervals are conditioned on one after another, keeping the first two moments (Mendell and Elston 1974). That is
exact for one interval and for measurement errors, and close for several intervals.

`columns` is the row's entry of `column_orders` or a suffix of it, and its first u entries are the inexact values.
Values are conditioned on from the last to the first, so what remains is always a leading block.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.distributions._gaussian import LOG_2PI, PreparedObservations
from mixcount.distributions._whitening import add_lower_outer, compute_dot, compute_precision, invert_cholesky
from mixcount.numerics.jit import jit_inline

# The rows of `Workspace.vectors` and the matrices of `Workspace.matrices`. Given the exact values,
# x[columns[:u]] - location ~ Normal(CENTER + w SLOPE, w RESIDUAL_COVARIANCE).
CENTER = 0
SLOPE = 1
MEAN = 2  # given w and the intervals too
SKEW = 3  # of the component, by column
PRECISION_SKEW = 4  # PRECISION times SKEW
_SCRATCH = 5
VECTOR_COUNT = 6
RESIDUAL_COVARIANCE = 0
COVARIANCE = 1  # given w and the intervals too
PRECISION = 2  # of the component, by column
MATRIX_COUNT = 3


class Workspace(NamedTuple):
    """Scratch space for d columns."""

    vectors: np.ndarray  # (VECTOR_COUNT, d)
    matrices: np.ndarray  # (MATRIX_COUNT, d, d)
    flat_matrix: np.ndarray  # (d * d,)


@jit_inline
def condition_by_covariance(
    midpoints: np.ndarray, i: int, component: np.ndarray, columns: np.ndarray, u: int, work: Workspace
) -> tuple[float, float, float, float]:
    """Condition row `i` on its exact values by Gaussian elimination, which costs the cube of `len(columns)`.

    Return the log determinant of the exact values' covariance and, once they are whitened, z'z, z'skew and skew'skew.
    """
    d, center, slope = len(midpoints), work.vectors[CENTER], work.vectors[SLOPE]
    covariance = work.matrices[RESIDUAL_COVARIANCE]
    for a in range(len(columns)):
        center[a], slope[a] = 0.0, work.vectors[SKEW, columns[a]]
        for b in range(a + 1):
            covariance[a, b] = component[np.uint64(d + columns[a] * d + columns[b])]
    log_det = square = product = skew_square = 0.0
    for e in range(len(columns) - 1, u - 1, -1):
        gain, precision = covariance[e], 1 / covariance[e, e]
        residual, residual_slope = midpoints[columns[e], i] - component[columns[e]] - center[e], slope[e]
        log_det -= math.log(precision)
        square += residual * residual * precision
        product += residual * residual_slope * precision
        skew_square += residual_slope * residual_slope * precision
        for a in range(e):
            center[a] += gain[a] * precision * residual
            slope[a] -= gain[a] * precision * residual_slope
        add_lower_outer(covariance, gain, -precision, e)
    return log_det, square, product, skew_square


@jit_inline
def condition_by_precision(
    midpoints: np.ndarray, i: int, component: np.ndarray, columns: np.ndarray, u: int, work: Workspace
) -> tuple[float, float, float, float]:
    """Like `condition_by_covariance`, at a cost of u d + u^3. Return the differences from the complete row's terms.

    With the precision P, C = inverse(P[U, U]), g = (P x)[U] and h = (P skew)[U], the center is x[U] - C g, the slope is
    C h, and the three forms lose g'C g, h'C g and h'C h.
    """
    d, residual, gradient = len(midpoints), work.vectors[_SCRATCH], work.vectors[MEAN]
    covariance, whitening = work.matrices[RESIDUAL_COVARIANCE], work.matrices[COVARIANCE][:u]
    precision_skew = work.vectors[PRECISION_SKEW]
    for j in range(d):
        residual[j] = midpoints[j, i] - component[j]
    for a in range(u):
        row = work.matrices[PRECISION, columns[a]]
        gradient[a] = compute_dot(row, residual, d)
        for b in range(a + 1):
            work.flat_matrix[a * u + b] = row[columns[b]]
    log_det = invert_cholesky(work.flat_matrix, whitening)
    compute_precision(whitening, covariance)
    square = product = skew_square = 0.0
    for a in range(u):
        shift = slope = 0.0
        for b in range(u):
            shift += covariance[a, b] * gradient[b]
            slope += covariance[a, b] * precision_skew[columns[b]]
        work.vectors[CENTER, a], work.vectors[SLOPE, a] = residual[columns[a]] - shift, slope
        square -= gradient[a] * shift
        product -= precision_skew[columns[a]] * shift
        skew_square -= precision_skew[columns[a]] * slope
    return log_det, square, product, skew_square


@jit_inline
def condition_by_independence(
    midpoints: np.ndarray, i: int, component: np.ndarray, columns: np.ndarray, u: int, work: Workspace
) -> tuple[float, float, float, float]:
    """Like `condition_by_precision`, for a diagonal covariance: the inexact values keep their marginal distribution."""
    log_det = square = product = skew_square = 0.0
    for a in range(u):
        j = columns[a]
        precision, residual, skew = (
            work.matrices[PRECISION, j, j],
            midpoints[j, i] - component[j],
            work.vectors[SKEW, j],
        )
        work.vectors[CENTER, a], work.vectors[SLOPE, a] = 0.0, skew
        for b in range(a + 1):
            work.matrices[RESIDUAL_COVARIANCE, a, b] = (a == b) / precision
        log_det += math.log(precision)
        square -= residual * residual * precision
        product -= residual * skew * precision
        skew_square -= skew * skew * precision
    return log_det, square, product, skew_square


@jit_inline
def condition_on_intervals(
    observations: PreparedObservations,
    i: int,
    location: np.ndarray,
    columns: np.ndarray,
    interval_count: int,
    w: float,
    needs_moments: bool,
    work: Workspace,
) -> float:
    """Return the log probability of row `i`'s intervals, the last of `columns`, given `w` and its exact values.

    If `needs_moments`, the conditional moments of the values in `columns` are left in `MEAN` and `COVARIANCE`.
    """
    u, total = len(columns), 0.0
    mean, covariance, gain = work.vectors[MEAN], work.matrices[COVARIANCE], work.vectors[_SCRATCH]
    for a in range(u):
        mean[a] = work.vectors[CENTER, a] + w * work.vectors[SLOPE, a]
        for b in range(a + 1):
            covariance[a, b] = w * work.matrices[RESIDUAL_COVARIANCE, a, b]
    for e in range(u - 1, u - interval_count - 1, -1):
        j = columns[e]
        lower, upper = observations.lower[j, i], observations.upper[j, i]
        inverse_sd = 1 / math.sqrt(covariance[e, e] + observations.error_variances[j, i])
        low, high = (lower - location[j] - mean[e]) * inverse_sd, (upper - location[j] - mean[e]) * inverse_sd
        if lower == upper:  # a value with a measurement error
            log_probability, shift, variance_reduction = (
                math.log(inverse_sd) - (low * low + LOG_2PI) / 2,
                low,
                1.0,
            )
        else:
            log_probability, shift, variance_reduction = _compute_truncated_moments(low, high)
        total += log_probability
        updated_count = u if needs_moments else e
        for a in range(updated_count):
            gain[a] = covariance[max(a, e), min(a, e)] * inverse_sd
            mean[a] += gain[a] * shift
        if updated_count:
            add_lower_outer(covariance, gain, -variance_reduction, updated_count)
    return total


@jit_inline
def _compute_truncated_moments(low: float, high: float) -> tuple[float, float, float]:
    """Return the log probability, the mean and 1 - variance of a standard normal truncated to (`low`, `high`)."""
    # Reflection into the upper tail avoids subtracting two probabilities close to 1.
    sign = 1.0 if low > -high else -1.0
    lower, upper = (low, high) if sign > 0 else (-high, -low)
    if not upper > lower:
        return -math.inf, 0.0, 0.0
    if lower > 30:  # the tail is then exponential, and erfc is about to underflow
        log_mills_ratio = math.log(-math.expm1(lower * (lower - upper)) / lower)
        return log_mills_ratio - (lower * lower + LOG_2PI) / 2, sign * lower, 1.0
    probability = math.erfc(lower / math.sqrt(2)) / 2
    first_moment = math.exp(-(lower * lower + LOG_2PI) / 2)
    second_moment_excess = lower * first_moment
    if upper < 40:
        upper_density = math.exp(-(upper * upper + LOG_2PI) / 2)
        probability -= math.erfc(upper / math.sqrt(2)) / 2
        first_moment -= upper_density
        second_moment_excess -= upper * upper_density
    probability = max(probability, 1e-300)
    mean = first_moment / probability
    variance_reduction = min(max(mean * mean - second_moment_excess / probability, 0.0), 1 - 1e-9)
    return math.log(probability), sign * mean, variance_reduction
