"""Skewed components for the conditional kernel: their prior, and each row's density and score (gradient).

A component is a mean and a covariance L L' (see numerics/moments.py), followed by d + 1 numbers that are standard
normal under the prior. They give a vector v, which sets the fraction of the variance due to skew, and the tail:

    skew = sqrt(tail) L v / c        spread = L (I - v v' / c^2) L'        location = mean - skew        c^2 = 1 + v'v

So the prior on the mean and the covariance can be the normal's, and the two are nearly independent of the shape.
With r = inverse(L) (x - location), chi = tail + r'r + (v'r)^2 and psi = tail c^2.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.distributions._gaussian import BLOCK_SIZE, LOG_2PI
from mixcount.distributions._skewed_density import MIN_TAIL, integrate_mixing
from mixcount.numerics.elementary import exp
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.moments import (
    compute_innovations,
    compute_log_determinant,
    get_factor_offset,
    unpack_moments,
)

# The typical length of v. At 2, four fifths of the variance is skew, as a gamma or a log-normal needs.
SKEW_PRIOR_SCALE = 2.0
# log(tail - MIN_TAIL) is normal with this mean and sd: 90% of it runs from a Student t with 3 df to near normal.
TAIL_MEAN = 1.0
TAIL_SD = 1.5
# Beyond this log(tail - MIN_TAIL) the density is normal, and its formula loses precision
_MAX_LOG_TAIL = 12.0
_SUBINTERVAL_WIDTH = 0.4  # of the width of the mode; each subinterval is integrated to second order
_MAX_SUBINTERVALS = 320  # per row


class SkewedRows(NamedTuple):
    """B rows: exact points or, in one column, intervals."""

    points: np.ndarray  # (d, B) for an interval its midpoint, and for a censored value its limit
    ends: np.ndarray  # (2, B), or (2, 0) if every row is exact
    subintervals: np.ndarray  # (3, capacity) scratch: their midpoints, widths and weights
    row_indices: np.ndarray  # (capacity,) scratch: the row of each subinterval
    terms: np.ndarray  # (5, capacity) scratch: their densities and gradients
    work: np.ndarray  # (d + 5, capacity) scratch
    block: np.ndarray  # (3, BLOCK_SIZE) scratch

    @property
    def shape_parameter_count(self) -> int:
        """The number of parameters after the mean and the covariance."""
        return len(self.points) + 1

    def convert_parameters(self, vectors: np.ndarray) -> np.ndarray:
        """Return `vectors` (any, length) in the parameter layout of `Skewed`."""
        d = len(self.points)
        (means, factors) = unpack_moments(vectors, d)
        v = vectors[:, -d - 1 : -1] * SKEW_PRIOR_SCALE / math.sqrt(d)
        tail = MIN_TAIL + np.exp(np.minimum(TAIL_MEAN + TAIL_SD * vectors[:, -1:], _MAX_LOG_TAIL))
        scaled_skews = np.einsum("kij,kj->ki", factors, v / np.sqrt(1 + (v * v).sum(axis=1, keepdims=True)))
        spreads = factors @ factors.transpose(0, 2, 1) - scaled_skews[:, :, None] * scaled_skews[:, None]
        skews = np.sqrt(tail) * scaled_skews
        return np.hstack([means - skews, spreads.reshape(-1, d * d), skews, np.log(tail)])


def make_rows(points: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> SkewedRows:
    """Return the rows with `points` (d, B) and, in one column, the intervals from `lower` to `upper` (B,)."""
    ends = np.array([lower, upper]) if (lower < upper).any() else np.zeros((2, 0))
    capacity = points.shape[1] + 2 * _MAX_SUBINTERVALS
    subintervals, terms, work = (np.zeros((row_count, capacity)) for row_count in (3, 5, len(points) + 5))
    return SkewedRows(
        points, ends, subintervals, np.zeros(capacity, np.int64), terms, work, np.zeros((3, BLOCK_SIZE))
    )


def compute_variances(components: np.ndarray) -> np.ndarray:
    """Return the variances of univariate `components` (any, 4), in the parameter layout of `Skewed`."""
    return components[..., 1] + components[..., 2] ** 2 / np.exp(components[..., 3])


def describe_shape_prior() -> str:
    """Return the description of the prior on the tail and the skew, for the methods text."""
    return (
        f"each with its own tail (log(tail - {MIN_TAIL:g}) ~ Normal({TAIL_MEAN:g}, sd {TAIL_SD:g})) and skew "
        f"(which makes up v'v / (1 + v'v) of the variance along v ~ Normal(0, {SKEW_PRIOR_SCALE**2:g} / columns))"
    )


@jit_inline
def _compute_tail(vector: np.ndarray) -> float:
    return MIN_TAIL + math.exp(min(TAIL_MEAN + TAIL_SD * vector[len(vector) - 1], _MAX_LOG_TAIL))


@jit_no_refcount
def evaluate_rows(rows: SkewedRows, vector: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (1 + length, B) with each row's mean density under the component `vector`, and its log's gradient."""
    count = rows.points.shape[1]
    if rows.ends.shape[1] == 0:
        evaluate_points(rows, vector, rows.points, count, out, len(rows.points) == 1)
        return
    for j in range(len(out)):
        for b in range(count):
            out[j, b] = 0.0
    next_row = 0
    while next_row < count:
        next_row, subinterval_count = _subdivide_intervals(rows, vector, next_row)
        evaluate_points(rows, vector, rows.subintervals[:1], subinterval_count, rows.terms, len(out) > 1)
        for index in range(subinterval_count):
            row = np.uint64(rows.row_indices[index])
            contribution = rows.terms[0, index] * rows.subintervals[2, index]
            contribution = max(contribution, 1e-280)
            out[0, row] += contribution
            for j in range(1, 5):
                out[j, row] += contribution * rows.terms[j, index]
    for j in range(1, 5):
        for b in range(count):
            out[j, b] /= out[0, b]


@jit_no_refcount
def _subdivide_intervals(rows: SkewedRows, vector: np.ndarray, first_row: int) -> tuple[int, int]:
    """Subdivide the intervals from `first_row` until the scratch space is full; return the next row and the count.

    The subintervals widen with the distance from the mean, and end where the density is negligible.
    """
    mean, sd, tail = vector[0], math.exp(vector[1] / 2), _compute_tail(vector)
    min_width = _SUBINTERVAL_WIDTH * tail / (tail + 2)
    width_growth, max_distance, count = min_width / (1 + tail), (8 + 24 / math.sqrt(tail)) * sd, 0
    for b in range(first_row, rows.points.shape[1]):
        if count + _MAX_SUBINTERVALS > len(rows.row_indices):
            return b, count
        low, high = max(rows.ends[0, b], mean - max_distance), min(rows.ends[1, b], mean + max_distance)
        if not low < high:
            rows.subintervals[0, count] = rows.points[0, b]
            rows.subintervals[1, count] = 0.0
            rows.subintervals[2, count] = 1.0
            rows.row_indices[count], count = b, count + 1
            continue
        interval_width, max_count = rows.ends[1, b] - rows.ends[0, b], count + _MAX_SUBINTERVALS
        normalizer = 1 / interval_width if interval_width < math.inf else 1.0
        while low < high and count < max_count:
            width = min(min_width * sd + width_growth * abs(low - mean), high - low)
            rows.subintervals[0, count], rows.subintervals[1, count] = low + width / 2, width / sd
            rows.subintervals[2, count], rows.row_indices[count] = width * normalizer, b
            low, count = high if width == high - low else low + width, count + 1
    return rows.points.shape[1], count


@jit_no_refcount
def evaluate_points(
    rows: SkewedRows,
    vector: np.ndarray,
    points: np.ndarray,
    count: int,
    out: np.ndarray,
    needs_gradient: bool,
) -> None:
    """Fill `out` with the density at the first `count` points, or over their subintervals, and its log's gradient.

    With a = E[w], b = E[1/w] and e = v'r, the gradient in r is g = sqrt(tail) c v - b (r + e v). The others follow by
    the chain rule, and from the derivatives -b / 2 in chi and -a / 2 in psi.
    """
    d, work, tail = len(points), rows.work, _compute_tail(vector)
    shape_offset = get_factor_offset(d, d)
    prior_scale = SKEW_PRIOR_SCALE / math.sqrt(d)
    sqrt_tail = math.sqrt(tail)
    c_squared = 1.0
    for j in range(d):
        c_squared += (prior_scale * vector[shape_offset + j]) ** 2
    c = math.sqrt(c_squared)
    e, chi, density, a, b, projection = work[d], work[d + 1], out[0], work[d + 2], work[d + 3], work[d + 4]

    compute_innovations(vector, points, count, work)
    for j in range(d):
        x, v, inverse_sd = work[j], prior_scale * vector[shape_offset + j], math.exp(-vector[d + j] / 2)
        for i in range(count):
            r = x[i] * inverse_sd + sqrt_tail * v / c
            e[i], chi[i] = (e[i] if j else 0.0) + v * r, (chi[i] if j else tail) + r * r
    for i in range(count):
        a[i], density[i] = chi[i] - tail + e[i] * e[i], sqrt_tail * c * e[i]
        chi[i] += e[i] * e[i]
    integrate_mixing(d, tail, tail * c_squared, density[:count], a, b, rows.block)

    constant = math.log(c) - (compute_log_determinant(vector, d) + d * LOG_2PI) / 2
    tail_gradient, tail_jacobian = out[shape_offset + d + 1], TAIL_SD * (tail - MIN_TAIL)
    for i in range(count):
        density[i] = exp(min(density[i] + constant, 600.0))
    if not needs_gradient:
        return
    for i in range(count):
        projection[i] = sqrt_tail * (c_squared - 1) - b[i] * e[i] * c  # v'g / c
        tail_gradient[i] = (
            0.5 / tail + 1 - (b[i] + a[i] * c_squared) / 2 + (c * e[i] + projection[i]) / (2 * sqrt_tail)
        ) * tail_jacobian
    for j in range(d - 1, -1, -1):
        x, v, inverse_sd = work[j], prior_scale * vector[shape_offset + j], math.exp(-vector[d + j] / 2)
        mean_gradient = out[1 + j]
        variance_gradient = out[1 + d + j]
        skew_gradient = out[1 + shape_offset + j]
        for i in range(count):
            g = sqrt_tail * c * v - b[i] * (x[i] * inverse_sd + (sqrt_tail / c + e[i]) * v)
            mean_gradient[i] = -g * inverse_sd
        for i in range(count):
            variance_gradient[i] = (mean_gradient[i] * x[i] - 1) / 2
        for i in range(count):
            r = x[i] * inverse_sd + sqrt_tail * v / c
            v_coefficient = 1 / c_squared + sqrt_tail * e[i] / c - a[i] * tail
            direct_term = v * v_coefficient + r * (sqrt_tail * c - b[i] * e[i])
            skew_gradient[i] = prior_scale * (
                direct_term
                - sqrt_tail * (mean_gradient[i] / (inverse_sd * c) + v * projection[i] / c_squared)
            )
        for h in range(j + 1, d):
            later_gradient, coefficient = out[1 + h], vector[get_factor_offset(d, h) + j]
            for i in range(count):
                mean_gradient[i] -= coefficient * later_gradient[i]
        for h in range(j):
            coefficient_gradient, earlier_innovation = out[1 + get_factor_offset(d, j) + h], work[h]
            for i in range(count):
                coefficient_gradient[i] = mean_gradient[i] * earlier_innovation[i]

    # A subinterval has the mean density f (1 + width^2 (g^2 + g') / 24), where g' = -b c^2 + Var(1/w) c^2 (chi - tail).
    widths, first_mean_gradient, variance = rows.subintervals[1], out[1], math.exp(vector[d])
    for i in range(count if rows.ends.shape[1] else 0):
        curvature = c_squared * (
            ((tail * c_squared + 4 * b[i]) / chi[i] - b[i] * b[i]) * (chi[i] - tail) - b[i]
        )
        density[i] *= max(1 + widths[i] ** 2 * (first_mean_gradient[i] ** 2 * variance + curvature) / 24, 0.5)
