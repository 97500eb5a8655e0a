"""The conditional kernel's main loop: transdimensional moves, fixed-K updates, and an update of the hyperparameters."""

import math

import numpy as np

from mixcount.mcmc.base_measure import update_base_measure
from mixcount.mcmc.conditional.hamiltonian import run_hamiltonian_update
from mixcount.mcmc.conditional.langevin import run_langevin_step, select_langevin_block
from mixcount.mcmc.conditional.prior import get_column_count, precompute_prior_constants
from mixcount.mcmc.conditional.target import (
    INVERSE_TEMPERATURE,
    ConditionalState,
    compute_log_likelihood,
    copy_vector,
    evaluate_rows,
    release_anchors,
    reserve_anchor,
)
from mixcount.mcmc.conditional.transdimensional import (
    accept_or_reject,
    propose_birth_or_death,
    propose_split_or_merge,
)
from mixcount.mcmc.thinning import should_store_draw
from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics import moments
from mixcount.numerics.jit import jit, jit_no_refcount

_JUMPS_PER_SWEEP = 4  # of each kind: birth or death, and split or merge


@jit_no_refcount
def _update_hyperparameters(
    rng: np.random.Generator,
    state: ConditionalState,
    prior: ComponentPrior,
    cluster_count: int,
    parameters: np.ndarray,
) -> None:
    """Update the base measure given the means and the precisions, inverse(T)' inverse(D) inverse(T).

    `parameters` (capacity, d + 1, d) is scratch.
    """
    d, inverse_factor = get_column_count(state.prior.d), state.base.scratch_matrices[0]
    for k in range(cluster_count):
        vector = state.component[state.order[k]]
        for j in range(d):
            parameters[k, 0, j] = vector[j]
            for h in range(d):
                inverse_factor[j, h] = h == j
            # This replaces the unit vector by column j of inverse(T).
            moments.compute_squared_mahalanobis(vector, inverse_factor[j], 0.0)
            for h in range(j + 1):
                precision = 0.0
                for i in range(j, d):
                    precision += inverse_factor[j, i] * inverse_factor[h, i] * math.exp(-vector[d + i])
                parameters[k, 1 + j, h] = parameters[k, 1 + h, j] = precision
    update_base_measure(rng, state.base, prior, parameters[:cluster_count])
    precompute_prior_constants(state.prior, state.base)


@jit_no_refcount
def _compute_mixture_log_likelihood(state: ConditionalState, cluster_count: int) -> float:
    """Return the log likelihood of all n observations, anchors included, under the weights h / sum(h)."""
    log_likelihood, total_mass = compute_log_likelihood(state, state.order, cluster_count), 0.0
    for k in range(cluster_count):
        log_likelihood -= np.log(state.inverse_density[state.anchor[state.order[k]]])
        total_mass += state.mass[state.order[k]]
    return log_likelihood - state.n * np.log(total_mass)


@jit
def run_sweeps(
    rng: np.random.Generator,
    state: ConditionalState,
    prior: ComponentPrior,
    cluster_count: int,
    inverse_temperatures: np.ndarray,
    k_trace: np.ndarray,
    log_likelihood_trace: np.ndarray,
    weights: np.ndarray,
    components: np.ndarray,
    scratch_indices: np.ndarray,
    scratch_parameters: np.ndarray,
    d: int | None,
) -> int:
    """Run a sweep at each of `inverse_temperatures`, then one for each entry of the traces; return the final K.

    S evenly spaced mixtures are stored in `weights` (S, capacity) and `components` (S, capacity, vector length).
    Returns early at the capacity. `d` repeats `state.prior.d`: as an argument, it lets numba eliminate the unused
    branch.
    """
    sweep_count, stored_count, capacity = len(k_trace), 0, len(state.log_v) - 1
    precompute_prior_constants(state.prior, state.base)
    for k in range(cluster_count):
        evaluate_rows(state.rows, state.component[state.order[k]], state.row_terms[state.order[k]])
    for sweep in range(-len(inverse_temperatures), sweep_count):
        state.scalars[INVERSE_TEMPERATURE] = inverse_temperatures[sweep] if sweep < 0 else 1.0
        for move in range(2 * _JUMPS_PER_SWEEP):
            removed_count, added_count, log_ratio = (
                propose_split_or_merge(rng, state, cluster_count)
                if move % 2
                else propose_birth_or_death(rng, state, cluster_count)
            )
            if removed_count != added_count:
                cluster_count = accept_or_reject(
                    rng, state, cluster_count, removed_count, added_count, log_ratio
                )
            if cluster_count == capacity:
                break
        if cluster_count == capacity:
            break
        # A Gibbs update of each anchor, which needs the current `state.inverse_density`.
        compute_log_likelihood(state, state.order, cluster_count)
        for k in range(cluster_count):
            release_anchors(state, state.order, k, k + 1)
            reserve_anchor(rng, state, state.order[k], True)
        if d is None:
            for block_index in range(cluster_count + 1):
                block_size, min_mass = select_langevin_block(
                    state, cluster_count, block_index, scratch_indices
                )
                if block_size:
                    run_langevin_step(rng, state, cluster_count, scratch_indices[:block_size], min_mass)
        else:
            run_hamiltonian_update(rng, state, cluster_count, scratch_indices)
        if prior.adaptive:
            _update_hyperparameters(rng, state, prior, cluster_count, scratch_parameters)
        if sweep >= 0:
            k_trace[sweep] = cluster_count
            log_likelihood_trace[sweep] = _compute_mixture_log_likelihood(state, cluster_count)
            if should_store_draw(sweep, sweep_count, stored_count, len(weights)):
                for k in range(cluster_count):
                    weights[stored_count, k] = state.mass[state.order[k]] + state.auxiliary[state.order[k]]
                    copy_vector(components[stored_count, k], state.component[state.order[k]])
                stored_count += 1
    return cluster_count
