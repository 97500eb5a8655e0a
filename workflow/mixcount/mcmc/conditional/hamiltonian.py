"""The conditional kernel's fixed-K update in several columns: draw the allocations, then Hamiltonian Monte Carlo.

A multivariate component has too many parameters for a Langevin step with a position-dependent metric. Given the
allocations, the metric can depend on a cluster's rows alone: it is their Fisher information near the posterior mode.
With metric = L L', gradients and momenta are stored premultiplied by inverse(L).
"""

import math
from typing import Any

import numpy as np

from mixcount.mcmc.base_measure import compute_wishart_df
from mixcount.mcmc.conditional.prior import (
    add_prior_derivatives,
    compute_covariance_log_prior,
    compute_mean_log_prior,
    get_column_count,
)
from mixcount.mcmc.conditional.target import (
    DENSITY,
    INVERSE_TEMPERATURE,
    ConditionalState,
    copy_vector,
    evaluate_rows,
)
from mixcount.numerics.dispatch import dispatch_on_record
from mixcount.numerics.elementary import log
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.matrices import factorize_cholesky, solve_lower, solve_transposed
from mixcount.numerics.moments import add_outer_to_covariance, get_factor_offset

_FISHER_SCORING_STEPS = 3  # from the rows' moments towards the posterior mode
_TRAJECTORY_COUNT = 2  # per cluster and sweep
_LEAPFROG_STEPS = 4
_MAX_STEP_NORM = 30.0  # under the metric; a longer step could overflow, and would be rejected


@dispatch_on_record
def evaluate_points(
    rows: Any, vector: np.ndarray, points: np.ndarray, point_count: int, out: np.ndarray, with_gradient: bool
) -> None:
    """Fill `out` as `evaluate_rows` does, for the first `point_count` exact `points` (d, any). Needed only if d > 1."""


@jit_no_refcount
def run_hamiltonian_update(
    rng: np.random.Generator, state: ConditionalState, cluster_count: int, z: np.ndarray
) -> None:
    """Draw each row's label into the scratch array `z`, then update each cluster's mass and component given them.

    `state.inverse_density` must be current. For a cluster of m rows, the target gives
    h + x ~ Gamma(m - discount) and h / (h + x) ~ Beta(m, 1).
    """
    d, inverse_temperature = get_column_count(state.prior.d), state.scalars[INVERSE_TEMPERATURE]
    for b in range(len(state.unanchored_counts)):
        remainder, z[b] = rng.random() / state.inverse_density[b], 0
        for k in range(cluster_count - 1):
            remainder -= state.mass[state.order[k]] * state.row_terms[state.order[k], DENSITY, b]
            z[b] += remainder >= 0
    for k in range(cluster_count):
        z[state.anchor[state.order[k]]] = k
    for k in range(cluster_count):
        slot, scratch_slot, m = state.order[k], state.order[cluster_count], 0
        # Gather the cluster's m rows in `state.scores`.
        for b in range(len(state.unanchored_counts)):
            for j in range(d if z[b] == k else 0):
                state.scores[j, m] = state.points[j, b]
            m += z[b] == k
        tempered_size = 1 + inverse_temperature * (m - 1)
        gamma_variate = max(rng.standard_gamma(tempered_size - state.discount), 1e-200)
        beta_variate = math.exp(-rng.standard_exponential() / tempered_size)
        state.mass[slot], state.auxiliary[slot] = (
            gamma_variate * beta_variate / inverse_temperature,
            gamma_variate * (1 - beta_variate),
        )
        _estimate_metric(state, scratch_slot, m)
        for _ in range(_TRAJECTORY_COUNT):
            _run_trajectory(rng, state, slot, scratch_slot, m)
        evaluate_rows(state.rows, state.component[slot], state.row_terms[slot])


@jit_no_refcount
def _compute_log_posterior(state: ConditionalState, slot: int, m: int, update_metric: bool) -> float:
    """Return the log posterior of the component in `slot`, given the m rows in `state.scores`.

    Writes inverse(L) times its gradient to `state.scratch_vectors[0]`. If `update_metric`, L is first set to the
    Cholesky factor of the empirical Fisher information at this component, plus the prior's curvature.
    """
    vector, row_terms = state.component[slot], state.row_terms[slot]
    inverse_temperature = state.scalars[INVERSE_TEMPERATURE]
    evaluate_points(state.rows, vector, state.scores[: get_column_count(state.prior.d)], m, row_terms, True)
    gradient, metric = state.scratch_vectors[0, : len(vector)], state.metric[: len(vector), : len(vector)]
    log_posterior = 0.0
    for b in range(m):
        log_posterior += inverse_temperature * log(row_terms[DENSITY, b])
    for j in range(len(vector)):
        scores_j, score_sum = row_terms[1 + j], 0.0
        for b in range(m):
            score_sum += scores_j[b]
        gradient[j] = inverse_temperature * score_sum
        for h in range(j + 1 if update_metric else 0):
            scores_h, information = row_terms[1 + h], 0.0
            for b in range(m):
                information += scores_j[b] * scores_h[b]
            metric[j, h] = inverse_temperature * information
    metric_or_empty = state.metric[: len(vector) * update_metric]
    log_posterior += add_prior_derivatives(state.prior, vector, gradient, metric_or_empty, 0)
    log_posterior += compute_mean_log_prior(state.prior, vector) + compute_covariance_log_prior(
        state.prior, vector
    )
    if update_metric:
        factorize_cholesky(metric)
    solve_lower(metric, gradient)
    return log_posterior


@jit_inline
def _estimate_metric(state: ConditionalState, scratch_slot: int, m: int) -> None:
    """Set `state.metric` to L for the m rows in `state.scores`, by Fisher scoring from their regularized moments."""
    d, vector = get_column_count(state.prior.d), state.component[scratch_slot]
    residual = state.scratch_vectors[2, :d]
    posterior_df = compute_wishart_df(state.base.shape[0], d) + m
    vector[:] = 0.0
    for j in range(d):
        for b in range(m):
            vector[j] += state.scores[j, b] / (m + state.base.kappa[0])
        vector[d + j] = math.log(state.prior.scale_cholesky[j, j] ** 2 / posterior_df)
        for h in range(j):
            vector[get_factor_offset(d, j) + h] = (
                state.prior.scale_cholesky[j, h] / state.prior.scale_cholesky[h, h]
            )
    stride = 1 + m // 100  # at most 100 rows are enough for an initial covariance
    for b in range(0, m, stride):
        for j in range(d):
            residual[j] = state.scores[j, b] - vector[j]
        add_outer_to_covariance(vector, residual, stride / posterior_df)
    step = state.scratch_vectors[0, : len(vector)]
    for _ in range(_FISHER_SCORING_STEPS):
        _compute_log_posterior(state, scratch_slot, m, True)
        solve_transposed(state.metric[: len(vector), : len(vector)], step)
        # The quadratic approximation is valid only within about 1/2 in log D and in the shape parameters.
        damping = 1.0
        for j in range(d, len(vector)):
            damping = max(damping, 2 * abs(step[j]) * (j < 2 * d or j >= get_factor_offset(d, d)))
        for j in range(len(vector)):
            vector[j] += step[j] / damping
    _compute_log_posterior(state, scratch_slot, m, True)


@jit_inline
def _run_trajectory(
    rng: np.random.Generator, state: ConditionalState, slot: int, scratch_slot: int, m: int
) -> None:
    """Integrate one leapfrog trajectory from the component in `slot`, and accept it with probability exp(-delta H)."""
    position = state.component[scratch_slot]
    gradient = state.scratch_vectors[0, : len(position)]
    momentum = state.scratch_vectors[1, : len(position)]
    displacement = state.scratch_vectors[2, : len(position)]
    step_size = 0.7 * math.exp(-rng.standard_exponential() * 0.7)
    copy_vector(position, state.component[slot])
    log_ratio = -_compute_log_posterior(state, scratch_slot, m, False)
    for j in range(len(position)):
        momentum[j] = rng.standard_normal()
        log_ratio += momentum[j] ** 2 / 2
    log_posterior = 0.0
    for _ in range(_LEAPFROG_STEPS):
        squared_norm = 0.0
        for j in range(len(position)):
            momentum[j] += step_size / 2 * gradient[j]
            displacement[j] = step_size * momentum[j]
            squared_norm += displacement[j] ** 2
        if not squared_norm < _MAX_STEP_NORM**2:  # also rejects NaN
            return
        solve_transposed(state.metric[: len(position), : len(position)], displacement)
        for j in range(len(position)):
            position[j] += displacement[j]
        log_posterior = _compute_log_posterior(state, scratch_slot, m, False)
        for j in range(len(position)):
            momentum[j] += step_size / 2 * gradient[j]
    for j in range(len(position)):
        log_ratio -= momentum[j] ** 2 / 2
    if log_ratio + log_posterior > -rng.standard_exponential():
        copy_vector(state.component[slot], position)
