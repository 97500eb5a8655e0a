"""The M-step of the normal-inverse-Gaussian of skewed.py. _gaussian.py defines `sums`."""

import math

import numpy as np

from mixcount.distributions._covariance import apply_variance_floor, compute_scatter_trace
from mixcount.distributions._skewed_density import MAX_TAIL, MIN_TAIL
from mixcount.distributions._whitening import compute_dot, compute_precision, invert_cholesky
from mixcount.numerics.jit import jit


@jit
def update_tails(sums: np.ndarray, parameters: np.ndarray, is_per_component: bool) -> None:
    """Update the tails in `parameters`, and rescale `sums` to E[w] = 1. This parameter expansion accelerates EM."""
    component_count, d = len(sums), sums.shape[1] - 2
    tail_index, total, size = d * (d + 2), 0.0, 0.0
    for k in range(component_count):
        total += math.exp(parameters[k, tail_index]) * sums[k, d + 1, d + 1]
        size += math.exp(parameters[k, tail_index]) * sums[k, d + 1, d]
    mean, total, size = total / size, 0.0, 0.0
    for k in range(component_count):
        sums[k, d + 1, d + 1] /= mean
        for j in range(d + 1):
            for h in range(j + 1):
                sums[k, j, h] *= mean
        total, size = total + sums[k, d, d] + sums[k, d + 1, d + 1], size + sums[k, d + 1, d]
    for k in range(component_count):
        excess = (
            (sums[k, d, d] + sums[k, d + 1, d + 1]) / sums[k, d + 1, d] if is_per_component else total / size
        ) - 2
        parameters[k, tail_index] = -math.log(min(max(excess, 1 / MAX_TAIL), 1 / MIN_TAIL))


@jit
def update_skews(sums: np.ndarray, parameters: np.ndarray) -> None:
    """Regress x on w after `center_sums`: update each skew and location, and each scatter in `sums`."""
    d = sums.shape[1] - 2
    for k in range(len(sums)):
        cross, w_mean = sums[k, d + 1], sums[k, d + 1, d] / sums[k, d, d]
        for j in range(d):
            skew = parameters[k, d * (d + 1) + j] = cross[j] / cross[d + 1]
            parameters[k, j] -= w_mean * skew
            for h in range(d):
                sums[k, j, h] -= skew * cross[h]


@jit
def update_shared_shape(
    sums: np.ndarray, parameters: np.ndarray, is_proportional: bool, floor: np.ndarray
) -> None:
    """Update components with spread / t_k^2 and skew / t_k after `center_sums`: the two given t_k, then t_k."""
    component_count, d = len(sums), sums.shape[1] - 2
    whitening, precision = np.empty((d, d)), np.empty((d, d))
    spread, skew, size, squares = np.zeros(d * d), np.zeros(d), 0.0, 0.0
    for k in range(component_count):
        t = 1 / math.sqrt(parameters[k, d]) if is_proportional else 1.0
        size, squares = size + sums[k, d + 1, d], squares + sums[k, d + 1, d + 1]
        for j in range(d):
            skew[j] += t * sums[k, d + 1, j]
            for h in range(d):
                spread[j * d + h] += t * t * sums[k, j, h]
    for j in range(d):
        for h in range(d):
            spread[j * d + h] = (spread[j * d + h] - skew[j] * skew[h] / squares) / size
    apply_variance_floor(spread, floor, 0.0, whitening)
    log_det = invert_cholesky(spread, whitening)
    compute_precision(whitening, precision)
    for k in range(component_count):
        t, component = 1.0, parameters[k]
        if is_proportional:  # t maximizes n d log t - a t^2 / 2 + b t
            a, b = compute_scatter_trace(sums[k], precision), 0.0 * log_det
            for j in range(d):
                b += skew[j] / squares * compute_dot(precision[j], sums[k, d + 1], d)
            t = (b + math.sqrt(b * b + 4 * a * d * sums[k, d + 1, d])) / (2 * a)
        for e in range(d * d):
            component[d + e] = spread[e] / (t * t)
        for j in range(d):
            component[d * (d + 1) + j] = skew[j] / squares / t
            component[j] -= sums[k, d + 1, d] / sums[k, d, d] * component[d * (d + 1) + j]
        apply_variance_floor(component[d:], floor, 1.0, whitening)
