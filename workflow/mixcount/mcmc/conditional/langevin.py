"""The conditional kernel's fixed-K update in one column: Langevin steps on the log masses and the components.

The metric G = L L' is the rows' empirical Fisher information (simplified manifold MALA; Girolami and Calderhead
2011), which accounts for the strong posterior correlations between overlapping components at large n. The proposal is

    theta + Normal(a inverse(G) gradient, a (2 - a) inverse(G))

with a random step size a <= 1. At a = 1 its mean is a Newton step, and the draw is almost independent of theta.
"""

import math

import numpy as np

from mixcount.mcmc.conditional.prior import add_prior_derivatives
from mixcount.mcmc.conditional.target import (
    DENSITY,
    INVERSE_TEMPERATURE,
    JOINT_UPDATE_MASS,
    ConditionalState,
    compute_cluster_log_prior,
    compute_log_likelihood,
    copy_vector,
    initialize_slot,
    swap_slots,
)
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.matrices import factorize_cholesky, solve_lower, solve_transposed

# In the log mass plus the log variance; a longer step could overflow, and would be rejected.
_MAX_LOG_STEP = 20.0


@jit_inline
def select_langevin_block(
    state: ConditionalState, cluster_count: int, block_index: int, block: np.ndarray
) -> tuple[int, float]:
    """Fill `block` with indices into `state.order`, and return their number and the lower bound on their masses.

    Blocks 0 to K - 1 are the single clusters. Block K has all clusters above the bound, if there are at least two.
    """
    if block_index < cluster_count:
        block[0] = block_index
        return 1, 0.0
    block_size, min_mass = 0, state.scalars[JOINT_UPDATE_MASS] / state.scalars[INVERSE_TEMPERATURE]
    for k in range(cluster_count):
        block[block_size] = k
        block_size += state.mass[state.order[k]] > min_mass
    return block_size if block_size > 1 else 0, min_mass


@jit_no_refcount
def run_langevin_step(
    rng: np.random.Generator, state: ConditionalState, cluster_count: int, block: np.ndarray, min_mass: float
) -> None:
    """Update the clusters in `block` jointly by one Metropolis-Hastings step. Rejects any mass <= `min_mass`."""
    vector_length = state.component.shape[1]
    dimension = (1 + vector_length) * len(block)
    metric_cholesky = state.metric[:dimension, :dimension]
    drift, step = state.scratch_vectors[0, :dimension], state.scratch_vectors[1, :dimension]
    step_size = min(1.0, math.exp(1.0 - 1.5 * rng.standard_exponential()))
    noise_sd = math.sqrt(step_size * (2 - step_size))

    # The current target and the forward proposal density.
    log_ratio = -_compute_local_geometry(state, state.order, cluster_count, block)
    for j in range(dimension):
        noise = rng.standard_normal()
        step[j] = step_size * drift[j] + noise_sd * noise
        log_ratio += noise * noise / 2
    solve_transposed(metric_cholesky, step)

    copy_vector(state.proposed_order, state.order)
    for j, k in enumerate(block):
        swap_slots(state.proposed_order, k, cluster_count + j)
        old_slot, new_slot = state.order[k], state.proposed_order[k]
        cluster_step = step[j * (1 + vector_length) : (j + 1) * (1 + vector_length)]
        mass = state.mass[old_slot] * math.exp(cluster_step[0])
        for h in range(vector_length):
            state.component[new_slot, h] = state.component[old_slot, h] + cluster_step[1 + h]
        if not (mass > min_mass and abs(cluster_step[0]) + abs(cluster_step[2]) < _MAX_LOG_STEP):
            return
        initialize_slot(rng, state, new_slot, mass)
        state.anchor[new_slot] = state.anchor[old_slot]

    # The proposed target and the reverse proposal density.
    log_ratio += _compute_local_geometry(state, state.proposed_order, cluster_count, block)
    for j in range(dimension):
        reverse_noise = step_size * drift[j]
        for h in range(j, dimension):
            reverse_noise += metric_cholesky[h, j] * step[h]
        log_ratio -= (reverse_noise / noise_sd) ** 2 / 2
    if log_ratio > -rng.standard_exponential():
        copy_vector(state.order, state.proposed_order)


@jit_no_refcount
def _compute_local_geometry(
    state: ConditionalState, slots: np.ndarray, cluster_count: int, block: np.ndarray
) -> float:
    """Return log(target |L|) for the mixture in `slots`, up to terms that do not depend on `block`.

    Writes L to `state.metric`, and the drift inverse(L) gradient to `state.scratch_vectors[0]`. A row's score for
    a cluster's log mass is its responsibility r, and for a component parameter it is r times the component's score.
    """
    cluster_dimension, inverse_temperature = 1 + state.component.shape[1], state.scalars[INVERSE_TEMPERATURE]
    dimension, counts = cluster_dimension * len(block), state.unanchored_counts
    metric, drift = state.metric[:dimension, :dimension], state.scratch_vectors[0, :dimension]
    log_target = compute_log_likelihood(state, slots, cluster_count)
    for j, k in enumerate(block):
        mass, row_terms = state.mass[slots[k]], state.row_terms[slots[k]]
        responsibilities = state.scores[cluster_dimension * j]
        for b in range(len(counts)):
            responsibility = mass * row_terms[DENSITY, b] * state.inverse_density[b]
            # Subnormal products are slow.
            responsibilities[b] = responsibility if responsibility > 1e-100 else 0.0
        for h in range(1, cluster_dimension):
            mixture_scores, component_scores = state.scores[cluster_dimension * j + h], row_terms[h]
            for b in range(len(counts)):
                mixture_scores[b] = responsibilities[b] * component_scores[b]
    for j in range(dimension):
        scores_j, score_sum = state.scores[j], 0.0
        for b in range(len(counts)):
            score_sum += counts[b] * scores_j[b]
        drift[j] = inverse_temperature * score_sum
        for h in range(j + 1):
            scores_h, information = state.scores[h], 0.0
            for b in range(len(counts)):
                information += counts[b] * scores_j[b] * scores_h[b]
            metric[j, h] = inverse_temperature * information
    for j, k in enumerate(block):
        log_target += _add_cluster_terms(state, slots[k], cluster_dimension * j)

    factorize_cholesky(metric)
    solve_lower(metric, drift)
    for j in range(dimension):
        log_target += math.log(metric[j, j])
    return log_target


@jit_inline
def _add_cluster_terms(state: ConditionalState, slot: int, offset: int) -> float:
    """Return the exact log density of a cluster's prior and anchor, with respect to its log mass.

    Adds approximations of their gradient and curvature to the gradient and the metric, from index `offset`.
    """
    mass, anchor, inverse_temperature = (
        state.mass[slot],
        state.anchor[slot],
        state.scalars[INVERSE_TEMPERATURE],
    )
    state.scratch_vectors[0, offset] += (
        1 - (state.discount + 1) * mass / (mass + 1) - inverse_temperature * mass
    )
    saturation = inverse_temperature * mass / (1 + inverse_temperature * mass)
    state.metric[offset, offset] += 0.5 + saturation * max(-state.discount, 0.5)
    for j in range(1, state.row_terms.shape[1]):
        state.scratch_vectors[0, offset + j] += state.row_terms[slot, j, anchor]
    shape_log_prior = add_prior_derivatives(
        state.prior, state.component[slot], state.scratch_vectors[0, offset + 1 :], state.metric, offset + 1
    )
    log_prior = shape_log_prior + compute_cluster_log_prior(state, slot)
    return log_prior + math.log(state.row_terms[slot, DENSITY, anchor] * mass)
