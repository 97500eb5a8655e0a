"""The prior on one component vector: its log density, its derivatives, and draws from it.

A covariance is T D T'; see numerics/moments.py.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.mcmc.base_measure import BaseMeasure, compute_wishart_df
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.matrices import assign_scaled, factorize_cholesky
from mixcount.numerics.moments import (
    add_mahalanobis_gradient,
    compute_log_determinant,
    compute_log_jacobian,
    compute_squared_mahalanobis,
    get_factor_offset,
)

# Indices into `PriorConstants.scalars`.
KAPPA = 0
DF = 1  # of the inverse Wishart
LOG_NORMALIZER = 2  # of the inverse Wishart


class PriorConstants(NamedTuple):
    """The constants of the component prior under the current base measure."""

    d: int | None  # None for one column: numba then compiles a version without the loops over columns
    noise: float  # see `ComponentPrior.noise`
    scalars: np.ndarray  # (3,)
    scale_cholesky: np.ndarray  # (d, d) of the inverse Wishart's scale matrix
    scratch: np.ndarray  # (d + 2, d)


@jit_inline
def get_column_count(d: int | None) -> int:
    """Return the number of columns, given `PriorConstants.d`."""
    if d is None:
        return 1
    return d


@jit_no_refcount
def precompute_prior_constants(prior: PriorConstants, base: BaseMeasure) -> None:
    """Update `prior` for `base`. The normalizer is |scale|^(df / 2) / (2^(df d / 2) Gamma_d(df / 2))."""
    d = get_column_count(prior.d)
    df = prior.scalars[DF] = compute_wishart_df(base.shape[0], d)
    prior.scalars[KAPPA] = base.kappa[0]
    assign_scaled(prior.scale_cholesky, base.typical_covariance, df)
    factorize_cholesky(prior.scale_cholesky)
    log_normalizer = -d * (df * math.log(2) + (d - 1) / 2 * math.log(math.pi)) / 2
    for j in range(d):
        log_normalizer += df * math.log(prior.scale_cholesky[j, j]) - math.lgamma((df - j) / 2)
    prior.scalars[LOG_NORMALIZER] = log_normalizer


@jit_no_refcount
def compute_mean_log_prior(prior: PriorConstants, vector: np.ndarray) -> float:
    """Return the log density of the component's mean under Normal(0, (covariance + noise) / kappa)."""
    d, kappa = get_column_count(prior.d), prior.scalars[KAPPA]
    mean, log_det = prior.scratch[0], 0.0
    for j in range(d):
        mean[j] = vector[j]
        log_det += math.log(2 * math.pi * (math.exp(vector[d + j]) + prior.noise) / kappa)
    return -(log_det + kappa * compute_squared_mahalanobis(vector, mean, prior.noise)) / 2


@jit_no_refcount
def compute_covariance_log_prior(prior: PriorConstants, vector: np.ndarray) -> float:
    """Return the inverse-Wishart log density of the component's covariance C, with respect to (log D, T).

    It is log(normalizer) + log(Jacobian) - ((df + d + 1) log|C| + tr(scale inverse(C))) / 2.
    """
    d = get_column_count(prior.d)
    column, deviance = prior.scratch[0], (prior.scalars[DF] + d + 1) * compute_log_determinant(vector, d)
    for h in range(d):
        for j in range(d):
            column[j] = prior.scale_cholesky[j, h]
        deviance += compute_squared_mahalanobis(vector, column, 0.0)
    return prior.scalars[LOG_NORMALIZER] + compute_log_jacobian(vector, d) - deviance / 2


@jit_no_refcount
def add_prior_derivatives(
    prior: PriorConstants, vector: np.ndarray, gradient: np.ndarray, metric: np.ndarray, offset: int
) -> float:
    """Add the gradient of the component's log prior to `gradient`, and return the shape parameters' log prior.

    Unless `metric` is empty, an approximate curvature is added to its diagonal, from index `offset`.
    """
    d, shape_log_prior = get_column_count(prior.d), 0.0
    x, x_gradient = prior.scratch[0], prior.scratch[1]
    df, sqrt_kappa = prior.scalars[DF], math.sqrt(prior.scalars[KAPPA])
    # The exponent sums the squared Mahalanobis norms of the d columns of `scale_cholesky` and of sqrt(kappa) mean.
    for h in range(d + 1):
        noise = prior.noise if h == d else 0.0
        for j in range(d):
            x[j] = sqrt_kappa * vector[j] if h == d else prior.scale_cholesky[j, h]
        compute_squared_mahalanobis(vector, x, noise)
        add_mahalanobis_gradient(vector, x, noise, x_gradient, gradient)
    for j in range(d):
        variance = math.exp(vector[d + j])
        gradient[j] += sqrt_kappa * x_gradient[j]
        gradient[d + j] += d - j - (df + d + 1 + variance / (variance + prior.noise)) / 2
        if len(metric):
            metric[offset + j, offset + j] += 1 / (variance + prior.noise)
            metric[offset + d + j, offset + d + j] += (1 + prior.scale_cholesky[j, j] ** 2 / variance) / 2
            for h in range(j):
                index = offset + get_factor_offset(d, j) + h
                metric[index, index] += (prior.scale_cholesky[h, h] ** 2 + math.exp(vector[d + h])) / variance
    for j in range(get_factor_offset(d, d), len(vector)):
        gradient[j] -= vector[j]
        if len(metric):
            metric[offset + j, offset + j] += 1.5
        shape_log_prior -= vector[j] ** 2 / 2
    return shape_log_prior


@jit_no_refcount
def draw_shape(rng: np.random.Generator, prior: PriorConstants, vector: np.ndarray) -> None:
    """Fill the shape parameters of `vector` with draws from their standard normal prior."""
    d = get_column_count(prior.d)
    for j in range(get_factor_offset(d, d), len(vector)):
        vector[j] = rng.standard_normal()


@jit_no_refcount
def draw_covariance(rng: np.random.Generator, prior: PriorConstants, vector: np.ndarray) -> None:
    """Fill log D and T of `vector` with a draw from the inverse-Wishart prior.

    The covariance's Cholesky factor L solves L A = `scale_cholesky`, where A is a lower triangular Bartlett factor.
    """
    d, bartlett, cholesky_row = get_column_count(prior.d), prior.scratch[2:], prior.scratch[0]
    for i in range(d):
        bartlett[i, i] = math.sqrt(2 * rng.standard_gamma((prior.scalars[DF] - d + 1 + i) / 2))
        for j in range(i):
            bartlett[i, j] = rng.standard_normal()
        for j in range(i, -1, -1):
            remainder = prior.scale_cholesky[i, j]
            for h in range(j + 1, i + 1):
                remainder -= cholesky_row[h] * bartlett[h, j]
            cholesky_row[j] = remainder / bartlett[j, j]
            if j < i:
                vector[get_factor_offset(d, i) + j] = cholesky_row[j] * math.exp(-vector[d + j] / 2)
        vector[d + i] = 2 * math.log(cholesky_row[i])
