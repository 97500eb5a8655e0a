"""The E-step and the sufficient statistics of the rows of _gaussian.py that have inexact values."""

import math

import numpy as np

from mixcount.distributions._conditioning import (
    COVARIANCE,
    MATRIX_COUNT,
    MEAN,
    PRECISION,
    PRECISION_SKEW,
    RESIDUAL_COVARIANCE,
    SKEW,
    SLOPE,
    VECTOR_COUNT,
    Workspace,
    condition_by_covariance,
    condition_by_independence,
    condition_by_precision,
    condition_on_intervals,
)
from mixcount.distributions._exact_rows import EXTRA_BLOCK_ROWS, accumulate_block
from mixcount.distributions._gaussian import (
    BLOCK_SIZE,
    LOG_2PI,
    MAX_MIDPOINT_WIDTH,
    MIN_RESPONSIBILITY,
    PreparedObservations,
)
from mixcount.distributions._skewed_density import integrate_mixing
from mixcount.distributions._whitening import compute_dot, compute_precision
from mixcount.numerics.jit import jit, jit_inline, jit_no_refcount

_MAX_QUADRATURE_NODES = 65
# The precision matrix is faster for a row whose exact values outnumber its inexact ones by more than this.
_PRECISION_MARGIN = 2


@jit
def compute_midpoint_thresholds(parameters: np.ndarray, d: int, has_skew: bool) -> tuple[np.ndarray, float]:
    """Return the widths (K,) up to which each component replaces an interval by its midpoint, and their minimum.

    A skewed component's variance is taken at its mode, where w is about 1 / E[1/w] and varies by half its sd.
    """
    thresholds, minimum = np.empty(len(parameters)), math.inf
    for k in range(len(parameters)):
        variance = parameters[k, 1] if d == 1 else 1.0
        if has_skew and d == 1:
            tail = math.exp(parameters[k, 3])
            w = tail / (1 + tail)
            variance = variance * w + (parameters[k, 2] * w) ** 2 * w / tail / 4
        thresholds[k] = MAX_MIDPOINT_WIDTH * math.sqrt(variance)
        minimum = thresholds[k] if thresholds[k] < minimum else minimum
    return thresholds, minimum


@jit
def integrate_inexact_rows(
    observations: PreparedObservations,
    parameters: np.ndarray,
    has_skew: bool,
    thresholds: np.ndarray,
    log_densities: np.ndarray,
    forms: np.ndarray,
    whitenings: np.ndarray,
    responsibilities: np.ndarray,
    is_diagonal: bool,
    sums: np.ndarray,
) -> None:
    """Process the rows with an interval wider than a component's threshold, after `compute_normal_terms`.

    If `sums` is empty, overwrite their `log_densities`. Otherwise add them to `sums`: each node w of a row's integral
    becomes a complete row of conditional means, and the conditional covariance is added apart.
    """
    midpoints, needs_moments = observations.midpoints, len(sums) > 0
    d, m = midpoints.shape
    work = Workspace(np.empty((VECTOR_COUNT, d)), np.empty((MATRIX_COUNT, d, d)), np.empty(d * d))
    nodes, block = np.empty((3, _MAX_QUADRATURE_NODES)), np.empty((d + EXTRA_BLOCK_ROWS, BLOCK_SIZE))
    for k in range(len(parameters)):
        component, block_count = parameters[k], 0
        for j in range(d):
            work.vectors[SKEW, j] = component[d * (d + 1) + j] if has_skew else 0.0
        tail = math.exp(component[d * (d + 2)]) if has_skew else math.inf
        has_precision, full_log_det, full_skew_square, is_independent = False, 0.0, 0.0, False
        for i in range(m):
            is_needed = (
                responsibilities[k, i] > MIN_RESPONSIBILITY
                if needs_moments
                else not math.isnan(log_densities[k, i])
            )
            if is_needed and observations.max_widths[i] > thresholds[k]:
                missing_count, u = observations.value_counts[i, 0], observations.value_counts[i, 1]
                exact_count, interval_count = d - u, u - missing_count
                uses_precision = exact_count > u + _PRECISION_MARGIN
                skipped_count = 0 if uses_precision or needs_moments else missing_count
                columns, u = observations.column_orders[i, skipped_count:], u - skipped_count
                if uses_precision:
                    if not has_precision:
                        has_precision = True
                        full_log_det, full_skew_square, is_independent = _prepare_precision(
                            whitenings[k], work
                        )
                    log_det, square, product, skew_square = (
                        condition_by_independence(midpoints, i, component, columns, u, work)
                        if is_independent
                        else condition_by_precision(midpoints, i, component, columns, u, work)
                    )
                    log_det, skew_square = log_det + full_log_det, max(skew_square + full_skew_square, 0.0)
                    square, product = max(square + forms[0, k, i], 0.0), product + forms[1, k, i]
                else:
                    log_det, square, product, skew_square = condition_by_covariance(
                        midpoints, i, component, columns, u, work
                    )
                log_factor = (
                    observations.exact_log_offsets[i] - (log_det + exact_count * LOG_2PI) / 2 + product
                )

                if not has_skew:
                    node_count, nodes[0, 0], nodes[1, 0] = 1, 1.0, -square / 2
                elif interval_count:
                    variance = (
                        work.matrices[RESIDUAL_COVARIANCE, u - 1, u - 1]
                        + observations.error_variances[columns[u - 1], i]
                    )
                    skew_precision = work.vectors[SLOPE, u - 1] ** 2 / variance
                    node_count = _place_quadrature_nodes(
                        exact_count, tail, square, skew_square, skew_precision, nodes
                    )
                else:
                    node_count = _match_mixing_moments(
                        exact_count, tail, square, skew_square, needs_moments, nodes
                    )
                for node in range(node_count):
                    w = nodes[0, node]
                    nodes[1, node] += log_factor + condition_on_intervals(
                        observations, i, component, columns[:u], interval_count, w, needs_moments, work
                    )
                    if needs_moments:
                        probability = math.exp(nodes[1, node] - log_densities[k, i]) if has_skew else 1.0
                        weight = responsibilities[k, i] * probability
                        _append_row(
                            midpoints, i, component, columns[:u], w, weight, work, block, block_count, sums[k]
                        )
                        block_count += 1
                if not needs_moments:
                    log_densities[k, i] = _compute_log_sum(nodes[1], node_count)
            if block_count and (i == m - 1 or block_count + _MAX_QUADRATURE_NODES > BLOCK_SIZE):
                accumulate_block(block, 0, block_count, component, is_diagonal, block, sums[k])
                block_count = 0


@jit_no_refcount
def _prepare_precision(whitening: np.ndarray, work: Workspace) -> tuple[float, float, bool]:
    """Fill `PRECISION` and `PRECISION_SKEW`; return log det(covariance), skew'P skew and whether P is diagonal."""
    d, precision, skew = len(whitening), work.matrices[PRECISION], work.vectors[SKEW]
    compute_precision(whitening, precision)
    log_det, is_diagonal = 0.0, True
    for j in range(d):
        work.vectors[PRECISION_SKEW, j] = compute_dot(precision[j], skew, d)
        log_det -= 2 * math.log(whitening[j, j])
        is_diagonal &= compute_dot(precision[j], precision[j], j) == 0
    return log_det, compute_dot(work.vectors[PRECISION_SKEW], skew, d), is_diagonal


@jit_no_refcount
def _place_quadrature_nodes(
    exact_count: int, tail: float, square: float, skew_square: float, skew_precision: float, nodes: np.ndarray
) -> int:
    """Fill `nodes` with values of w and their log weights, and return their number.

    This is the trapezoidal rule in log w, where the integrand decays fast. The step shrinks with `skew_precision`, the
    squared ratio of the skew to the spread in the first interval.
    """
    chi, psi, order = tail + square, tail + skew_square, (exact_count + 1) / 2
    curvature = math.sqrt(order * order + chi * psi)
    log_mode, half_range = math.log(chi / (order + curvature)), math.acosh(1 + 16 / curvature)
    resolution = 2.5 * half_range * math.sqrt(curvature + skew_precision + 1)
    node_count = int(resolution) | 1 if resolution < _MAX_QUADRATURE_NODES else _MAX_QUADRATURE_NODES
    step = 2 * half_range / (node_count - 1)
    constant = tail + (math.log(tail) - LOG_2PI) / 2 + math.log(step)
    for node in range(node_count):
        t = log_mode - half_range + node * step
        w = math.exp(t)
        nodes[0, node], nodes[1, node] = w, constant - order * t - (chi / w + psi * w) / 2
    return node_count


@jit_no_refcount
def _match_mixing_moments(
    exact_count: int, tail: float, square: float, skew_square: float, needs_moments: bool, nodes: np.ndarray
) -> int:
    """Like `_place_quadrature_nodes`, for a row without intervals, whose integral over w has a closed form.

    Its moments need only E[w] and E[1/w], which two values of w can match.
    """
    results = nodes[2, 1:]  # `integrate_mixing` uses the first column of `nodes` as scratch space
    results[0], results[1] = 0.0, square
    integrate_mixing(exact_count, tail, tail + skew_square, results[:1], results[1:2], results[2:3], nodes)
    log_integral, w_mean, inverse_w_mean = results[0], results[1], results[2]
    spread = math.sqrt(max(w_mean * (w_mean - 1 / inverse_w_mean), 0.0))
    nodes[0, 0], nodes[0, 1] = w_mean - spread, w_mean + spread
    nodes[1, 0] = nodes[1, 1] = log_integral - math.log(2) * needs_moments
    return 1 + needs_moments


@jit_inline
def _append_row(
    midpoints: np.ndarray,
    i: int,
    location: np.ndarray,
    columns: np.ndarray,
    w: float,
    responsibility: float,
    work: Workspace,
    block: np.ndarray,
    index: int,
    sums: np.ndarray,
) -> None:
    """Write row `i`, with its conditional means in `columns`, to `block` at `index`; add their covariance to `sums`."""
    d, weight = len(midpoints), responsibility / w
    for j in range(d):
        block[j, index] = midpoints[j, i]
    block[d, index], block[d + 1, index], block[d + 2, index] = responsibility, weight, responsibility * w
    for a in range(len(columns)):
        j = columns[a]
        block[j, index] = location[j] + work.vectors[MEAN, a]
        for b in range(a + 1):
            sums[max(j, columns[b]), min(j, columns[b])] += weight * work.matrices[COVARIANCE, a, b]


@jit_no_refcount
def _compute_log_sum(terms: np.ndarray, count: int) -> float:
    """Return log(sum(exp(terms[:count])))."""
    if count == 1:
        return terms[0]
    maximum, total = -1e300, 0.0
    for index in range(count):
        maximum = terms[index] if terms[index] > maximum else maximum
    for index in range(count):
        total += math.exp(terms[index] - maximum) if terms[index] > -math.inf else 0.0
    return maximum + math.log(total)
