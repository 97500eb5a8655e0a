"""The bijection between one component and two that the conditional kernel's split and merge use.

It matches moments as Richardson and Green (1997) do, in d columns. A covariance is T D T'; see numerics/moments.py.
"""

import math

import numpy as np

from mixcount.mcmc.conditional.prior import DF, PriorConstants, draw_shape, get_column_count
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.moments import (
    add_outer_to_covariance,
    apply_covariance_factor,
    compute_log_determinant,
    compute_log_jacobian,
    compute_squared_mahalanobis,
    get_factor_offset,
)


@jit_no_refcount
def split_component(
    rng: np.random.Generator, prior: PriorConstants, mass_ratio: float, left: np.ndarray, right: np.ndarray
) -> None:
    """Split the component in `right` into `left` and `right`, whose masses have the ratio r = `mass_ratio`.

    With covariance L L', draw x = L a, where a has a uniform direction and a Uniform(0, 1) length. The new means
    are mean - x / sqrt(r) and mean + x sqrt(r). The remaining covariance L L' - x x' gives the weighted averages of
    the new D and T; the differences in log D and in T are normal draws.
    """
    d, direction, x = get_column_count(prior.d), prior.scratch[0], prior.scratch[1]
    left_fraction, squared_norm = mass_ratio / (1 + mass_ratio), 0.0
    for j in range(d):
        direction[j] = rng.standard_normal()
        squared_norm += direction[j] ** 2
    apply_covariance_factor(right, direction, 0.0)
    scale = rng.random() / math.sqrt(squared_norm)
    for j in range(d):
        x[j] = scale * direction[j]
        left[j], right[j] = right[j] - x[j] / math.sqrt(mass_ratio), right[j] + x[j] * math.sqrt(mass_ratio)
    add_outer_to_covariance(right, x, -1.0)
    for j in range(d - 1, -1, -1):
        for h in range(j):
            index = get_factor_offset(d, j) + h
            sd = math.sqrt(_compute_factor_difference_variance(prior, right[d + j], right[d + h]))
            difference = sd * rng.standard_normal()
            left[index], right[index] = (
                right[index] + (1 - left_fraction) * difference,
                right[index] - left_fraction * difference,
            )
        log_ratio = math.sqrt(_compute_log_ratio_variance(prior)) * rng.standard_normal()
        right[d + j] -= math.log(1 - left_fraction + left_fraction * math.exp(log_ratio))
        left[d + j] = right[d + j] + log_ratio
    draw_shape(rng, prior, left)


@jit_no_refcount
def merge_components(
    prior: PriorConstants, left_fraction: float, left: np.ndarray, right: np.ndarray, merged: np.ndarray
) -> None:
    """Fill `merged` with the inverse of `split_component`, where `left` has `left_fraction` of the mass."""
    _average_components(prior, left_fraction, left, right, merged)
    for j in range(get_column_count(prior.d)):
        prior.scratch[0, j] = left[j] - right[j]
    add_outer_to_covariance(merged, prior.scratch[0], left_fraction * (1 - left_fraction))


@jit_inline
def _average_components(
    prior: PriorConstants, left_fraction: float, left: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the weighted averages of the two components' means, D and T."""
    d = get_column_count(prior.d)
    for j in range(get_factor_offset(d, d)):
        if d <= j < 2 * d:
            out[j] = math.log(left_fraction * math.exp(left[j]) + (1 - left_fraction) * math.exp(right[j]))
        else:
            out[j] = left_fraction * left[j] + (1 - left_fraction) * right[j]


@jit_inline
def _compute_log_ratio_variance(prior: PriorConstants) -> float:
    """Return 5 / df, the approximate prior variance of the log ratio of two components' variances."""
    return 5 / prior.scalars[DF]


@jit_inline
def _compute_factor_difference_variance(prior: PriorConstants, log_d_j: float, log_d_h: float) -> float:
    """Return the approximate prior variance of the difference between two components' T[j, h], given log D."""
    return _compute_log_ratio_variance(prior) / 2 * math.exp(log_d_j - log_d_h)


@jit_inline
def _compute_normal_log_pdf(x: float, variance: float) -> float:
    """Return the log density of Normal(0, `variance`) at x."""
    return -(x * x / variance + math.log(2 * math.pi * variance)) / 2


@jit_no_refcount
def compute_merge_weight(prior: PriorConstants, left: np.ndarray, right: np.ndarray) -> float:
    """Return (1 + s)^-2, the unnormalized probability of proposing to merge two components.

    1 / s = 1 / q_left + 1 / q_right, with q the squared Mahalanobis distance between the means under each covariance.
    In one column, s is the squared difference of the means over the sum of the variances.
    """
    difference, inverse_separation = prior.scratch[0], 0.0
    for side in range(2):
        for j in range(get_column_count(prior.d)):
            difference[j] = left[j] - right[j]
        inverse_separation += 1 / compute_squared_mahalanobis(right if side else left, difference, 0.0)
    return 1 / (1 + 1 / inverse_separation) ** 2


@jit_no_refcount
def compute_split_log_ratio(
    prior: PriorConstants,
    left_fraction: float,
    left: np.ndarray,
    right: np.ndarray,
    merged: np.ndarray,
    average: np.ndarray,
) -> float:
    """Return the log of the Jacobian of `split_component` over the density of its draws. `average` is scratch.

    With f = `left_fraction` and L L' the merged covariance, the Jacobian is |L| / (f (1 - f))^(d / 2) times the
    ratio of the Jacobians from (log D, T) to the covariance at the merged component and at the average.
    """
    d = get_column_count(prior.d)
    _average_components(prior, left_fraction, left, right, average)
    log_ratio = (compute_log_determinant(merged, d) - d * math.log(left_fraction * (1 - left_fraction))) / 2
    log_ratio += compute_log_jacobian(merged, d) - compute_log_jacobian(average, d) + math.log(2)
    if d > 1:  # a has the density Gamma(d / 2) / (2 pi^(d / 2) |a|^(d - 1)), which is 1 / 2 in one column
        squared_norm = max(
            -math.expm1(compute_log_determinant(average, d) - compute_log_determinant(merged, d)), 1e-300
        )
        log_ratio += d / 2 * math.log(math.pi) - math.lgamma(d / 2) + (d - 1) / 2 * math.log(squared_norm)
    for j in range(d):
        log_ratio -= _compute_normal_log_pdf(left[d + j] - right[d + j], _compute_log_ratio_variance(prior))
        for h in range(j):
            index = get_factor_offset(d, j) + h
            log_ratio -= _compute_normal_log_pdf(
                left[index] - right[index],
                _compute_factor_difference_variance(prior, average[d + j], average[d + h]),
            )
    return log_ratio
