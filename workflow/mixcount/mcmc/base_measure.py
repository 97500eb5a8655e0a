"""The Normal-Inverse-Wishart base measure of one chain, and the updates of its hyperparameters.

`ComponentPrior` defines the model. With df = 2 shape + d - 1, a component has

    precision ~ Wishart(df, inverse(df typical_covariance))        mean ~ Normal(0, covariance / kappa)
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.matrices import add_outer, assign_scaled, draw_wishart, factorize_cholesky, solve_lower


class BaseMeasure(NamedTuple):
    """The current values of the hyperparameters. Scalars are arrays, so that kernels can update them in place."""

    kappa: np.ndarray  # (1,)
    shape: np.ndarray  # (1,)
    typical_covariance: np.ndarray  # (d, d)
    scratch_matrices: np.ndarray  # (2, d, d)
    scratch_vector: np.ndarray  # (d,)


def initialize_base_measure(prior: ComponentPrior) -> BaseMeasure:
    """Return the base measure at the fixed or initial values of `prior`."""
    d = len(prior.floor)
    return BaseMeasure(
        kappa=np.array([prior.kappa]),
        shape=np.array([prior.shape]),
        typical_covariance=prior.typical * np.eye(d),
        scratch_matrices=np.zeros((2, d, d)),
        scratch_vector=np.zeros(d),
    )


@jit_inline
def compute_wishart_df(shape: float, d: int) -> float:
    """Return 2 shape + d - 1, the degrees of freedom of the Wishart that generalizes Gamma(shape) to d columns."""
    return 2 * shape + d - 1


@jit_no_refcount
def update_base_measure(
    rng: np.random.Generator, base: BaseMeasure, prior: ComponentPrior, components: np.ndarray
) -> None:
    """Update the hyperparameters given `components` (K, d + 1, d): each is a mean m followed by a precision P.

    kappa ~ Gamma(kappa_shape + K d / 2, kappa_rate + sum(m' P m) / 2)
    shape takes 1 + d random-walk Metropolis steps on the log scale
    typical_covariance ~ Wishart(its prior df + K df, inverse(diag(2 typical_rate) + df sum(P))), truncated
    """
    cluster_count, d = len(components), len(base.typical_covariance)
    inverse_scale, scratch = base.scratch_matrices[0], base.scratch_matrices[1]
    quadratic_sum, log_det_sum, trace_sum = 0.0, 0.0, 0.0
    assign_scaled(inverse_scale, base.typical_covariance, 0.0)
    for k in range(cluster_count):
        mean, precision = components[k, 0], components[k, 1:]
        log_det_sum += _compute_log_det(precision, scratch)
        for i in range(d):
            for j in range(d):
                quadratic_sum += mean[i] * mean[j] * precision[i, j] / (1 + prior.noise * precision[i, j])
                trace_sum += base.typical_covariance[i, j] * precision[i, j]
                inverse_scale[i, j] += precision[i, j]
    gamma_variate = rng.standard_gamma(prior.kappa_shape + cluster_count * d / 2)
    base.kappa[0] = gamma_variate / (prior.kappa_rate + quadratic_sum / 2)

    log_det_sum += cluster_count * _compute_log_det(base.typical_covariance, scratch)
    shape = base.shape[0]
    log_likelihood = _compute_shape_log_likelihood(shape, d, cluster_count, log_det_sum, trace_sum)
    for _ in range(1 + d):
        proposed_shape = shape * math.exp(rng.standard_normal() * 2 / math.sqrt(cluster_count * d))
        if prior.shape_low < proposed_shape < prior.shape_high:
            proposed_log_likelihood = _compute_shape_log_likelihood(
                proposed_shape, d, cluster_count, log_det_sum, trace_sum
            )
            if proposed_log_likelihood - log_likelihood > -rng.standard_exponential():
                shape, log_likelihood = proposed_shape, proposed_log_likelihood
    base.shape[0] = shape

    assign_scaled(inverse_scale, inverse_scale, compute_wishart_df(shape, d))
    for j in range(d):
        inverse_scale[j, j] += 2 * prior.typical_rate[j]
    factorize_cholesky(inverse_scale)
    posterior_df = compute_wishart_df(prior.typical_shape, d) + cluster_count * compute_wishart_df(shape, d)
    draw_wishart(rng, posterior_df, inverse_scale, scratch, base.scratch_vector)
    # A draw from the untruncated conditional is a Metropolis proposal that only the lower bound can reject.
    for j in range(d):
        if scratch[j, j] < prior.floor[j] ** 2:
            return
    assign_scaled(base.typical_covariance, scratch, 1.0)


@jit_no_refcount
def rescale_typical_covariance(
    base: BaseMeasure, prior: ComponentPrior, direction: np.ndarray, factor: float
) -> float:
    """Multiply the determinant of the typical covariance C by `factor`, by a rank-one update along `direction`.

    With v = `direction` (d,), C becomes C + (factor - 1) v v' / (v' inverse(C) v). Returns the log of the prior
    ratio times the Jacobian, which is `factor`; or -inf if a diagonal entry falls below its lower bound.
    """
    d, cholesky_factor, whitened = len(direction), base.scratch_matrices[0], base.scratch_vector
    assign_scaled(cholesky_factor, base.typical_covariance, 1.0)
    factorize_cholesky(cholesky_factor)
    squared_norm = 1e-300
    for j in range(d):
        whitened[j] = direction[j]
    solve_lower(cholesky_factor, whitened)
    for j in range(d):
        squared_norm += whitened[j] * whitened[j]
    add_outer(base.typical_covariance, direction, (factor - 1) / squared_norm)
    log_ratio = (compute_wishart_df(prior.typical_shape, d) - d + 1) / 2 * math.log(factor)
    for j in range(d):
        log_ratio -= prior.typical_rate[j] * direction[j] ** 2 * (factor - 1) / squared_norm
        if base.typical_covariance[j, j] < prior.floor[j] ** 2:
            return -math.inf
    return log_ratio


@jit_no_refcount
def _compute_log_det(matrix: np.ndarray, scratch: np.ndarray) -> float:
    """Return the log determinant of the positive definite `matrix` (d, d). Overwrites `scratch` (d, d)."""
    assign_scaled(scratch, matrix, 1.0)
    factorize_cholesky(scratch)
    log_det = 0.0
    for j in range(len(matrix)):
        log_det += 2 * math.log(scratch[j, j])
    return log_det


@jit_no_refcount
def _compute_shape_log_likelihood(
    shape: float, d: int, cluster_count: int, log_det_sum: float, trace_sum: float
) -> float:
    """Return the Wishart log density of the clusters' precisions P, up to terms that do not depend on `shape`.

    With C the typical covariance, `log_det_sum` is the sum of log|C P| and `trace_sum` is the sum of tr(C P).
    """
    df = compute_wishart_df(shape, d)
    log_likelihood = df / 2 * (cluster_count * d * math.log(df / 2) + log_det_sum - trace_sum)
    for j in range(d):
        log_likelihood -= cluster_count * math.lgamma((df - j) / 2)
    return log_likelihood
