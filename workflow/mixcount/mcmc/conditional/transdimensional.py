"""The conditional kernel's reversible-jump moves between K and K + 1: birth and death, split and merge.

A move replaces the last clusters of `state.order` by clusters in unused slots. Each pair of moves shares one
function for the log of the Jacobian times the proposal ratio of the move that increases K.
"""

import math

import numpy as np

from mixcount.mcmc.conditional.moment_matching import (
    compute_merge_weight,
    compute_split_log_ratio,
    merge_components,
    split_component,
)
from mixcount.mcmc.conditional.prior import (
    PriorConstants,
    compute_covariance_log_prior,
    compute_mean_log_prior,
    draw_covariance,
    draw_shape,
    get_column_count,
)
from mixcount.mcmc.conditional.target import (
    INVERSE_TEMPERATURE,
    ConditionalState,
    compute_cluster_log_prior,
    compute_log_likelihood,
    copy_vector,
    initialize_slot,
    release_anchors,
    reserve_anchor,
    swap_slots,
)
from mixcount.numerics.elementary import exp
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.moments import apply_covariance_factor, compute_innovations, compute_log_determinant

_LOGISTIC_SCALE = 1.2  # of the proposals for a birth's log mass and for the log ratio of a split's masses

# The clusters removed, the clusters added, and the log of the Jacobian times the proposal ratio.
# It is (0, 0, 0.0) if the move is impossible.
Proposal = tuple[int, int, float]


@jit_no_refcount
def accept_or_reject(
    rng: np.random.Generator,
    state: ConditionalState,
    cluster_count: int,
    removed_count: int,
    added_count: int,
    log_ratio: float,
) -> int:
    """Apply the Metropolis-Hastings test to a `Proposal`, and return the new K.

    The first `added_count` unused slots would replace the last `removed_count` clusters. The new anchors are drawn
    from their conditional distributions, so each anchor enters the ratio through its normalizing constant.
    """
    retained_count = cluster_count - removed_count
    proposed_count = retained_count + added_count
    copy_vector(state.proposed_order, state.order)
    for j in range(added_count):
        swap_slots(state.proposed_order, retained_count + j, cluster_count + j)

    release_anchors(state, state.order, retained_count, cluster_count)
    log_ratio -= state.log_v[cluster_count] + compute_log_likelihood(state, state.order, cluster_count)
    for k in range(retained_count, cluster_count):
        log_prior = compute_cluster_log_prior(state, state.order[k])
        log_ratio -= log_prior + reserve_anchor(rng, state, state.order[k], False)
    release_anchors(state, state.order, retained_count, cluster_count)
    log_ratio += state.log_v[proposed_count] + compute_log_likelihood(
        state, state.proposed_order, proposed_count
    )
    for k in range(retained_count, proposed_count):
        log_prior = compute_cluster_log_prior(state, state.proposed_order[k])
        log_ratio += log_prior + reserve_anchor(rng, state, state.proposed_order[k], True)

    if log_ratio > -rng.standard_exponential():
        copy_vector(state.order, state.proposed_order)
        return proposed_count
    release_anchors(state, state.proposed_order, retained_count, proposed_count)
    for k in range(retained_count, cluster_count):
        state.unanchored_counts[state.anchor[state.order[k]]] -= 1
    return cluster_count


@jit_inline
def _select_random_cluster(rng: np.random.Generator, state: ConditionalState, cluster_count: int) -> int:
    """Move a uniformly drawn cluster to the end of `state.order`, and return its slot."""
    swap_slots(state.order, int(rng.random() * cluster_count), cluster_count - 1)
    return state.order[cluster_count - 1]


@jit_inline
def _compute_logistic_log_pdf(x: float) -> float:
    """Return the log density of Logistic(0, `_LOGISTIC_SCALE`) at x."""
    x = abs(x) / _LOGISTIC_SCALE
    return -x - 2 * math.log1p(math.exp(-x)) - math.log(_LOGISTIC_SCALE)


@jit_no_refcount
def propose_birth_or_death(rng: np.random.Generator, state: ConditionalState, cluster_count: int) -> Proposal:
    """Return a proposal to add a small cluster or, with equal probability, to remove a uniformly drawn one.

    A birth draws its covariance and shape from the prior, and its mean from a normal with that covariance around a
    random row or, with `state.prior_birth_probability`, from the prior.
    """
    if rng.random() < 0.5:
        if state.log_v[cluster_count + 1] == -math.inf:
            return 0, 0, 0.0
        d, row = get_column_count(state.prior.d), int(rng.random() * len(state.unanchored_counts))
        slot = state.order[cluster_count]
        vector, offset = state.component[slot], state.prior.scratch[0]
        from_prior = state.prior_birth_probability > 0 and rng.random() < state.prior_birth_probability
        draw_covariance(rng, state.prior, vector)
        draw_shape(rng, state.prior, vector)
        for j in range(d):
            offset[j] = rng.standard_normal()
        apply_covariance_factor(vector, offset, state.prior.noise if from_prior else state.points[d, row])
        for j in range(d):
            vector[j] = (
                offset[j] / math.sqrt(state.base.kappa[0]) if from_prior else state.points[j, row] + offset[j]
            )
        mass = math.exp(rng.logistic(0.0, _LOGISTIC_SCALE)) / state.scalars[INVERSE_TEMPERATURE]
        initialize_slot(rng, state, slot, mass)
        return 0, 1, _compute_birth_log_ratio(state, slot, cluster_count + 1)
    if cluster_count == 1:
        return 0, 0, 0.0
    slot = _select_random_cluster(rng, state, cluster_count)
    return 1, 0, -_compute_birth_log_ratio(state, slot, cluster_count)


@jit_no_refcount
def _compute_birth_log_ratio(state: ConditionalState, slot: int, k_after_birth: int) -> float:
    """Return -log(`k_after_birth` q), with q the proposal density of the mean, covariance and mass in `slot`."""
    d, vector, row_count = (
        get_column_count(state.prior.d),
        state.component[slot],
        len(state.unanchored_counts),
    )
    compute_innovations(vector, state.points[:d], row_count, state.scores)
    # Only univariate data have measurement error, so the other columns' terms are summed first.
    first_innovations, noise, partial_distances = state.scores[0], state.points[d], state.scores[d]
    for j in range(1, d):
        innovation, precision = state.scores[j], math.exp(-vector[d + j])
        for b in range(row_count):
            previous_sum = partial_distances[b] if j > 1 else 0.0
            partial_distances[b] = previous_sum + innovation[b] * innovation[b] * precision
    # The mean's density under the data-driven proposal is a kernel density estimate.
    kernel_density, variance = 1e-300, math.exp(vector[d])
    for b in range(row_count):
        inverse_sd = 1 / math.sqrt(variance + noise[b])
        squared_distance = (first_innovations[b] * inverse_sd) ** 2 + (partial_distances[b] if d > 1 else 0.0)
        kernel_density += exp(-squared_distance / 2) * inverse_sd
    log_normalizer = (vector[d] - compute_log_determinant(vector, d) - d * math.log(2 * math.pi)) / 2
    kernel_density *= math.exp(log_normalizer) / row_count
    p_prior = state.prior_birth_probability
    prior_density = math.exp(compute_mean_log_prior(state.prior, vector)) if p_prior > 0 else 0.0
    mean_density = (1 - p_prior) * kernel_density + p_prior * prior_density
    log_proposal = math.log(mean_density) + compute_covariance_log_prior(state.prior, vector)
    log_tempered_mass = math.log(state.mass[slot] * state.scalars[INVERSE_TEMPERATURE])
    log_proposal += _compute_logistic_log_pdf(log_tempered_mass) - math.log(state.mass[slot])
    return -math.log(k_after_birth) - log_proposal


@jit_no_refcount
def propose_split_or_merge(rng: np.random.Generator, state: ConditionalState, cluster_count: int) -> Proposal:
    """Return a proposal to split one cluster or to merge two, preserving the total mass, mean and covariance.

    Shape parameters are drawn from the prior, except that with probability 1/2 the merged cluster and the right
    cluster share theirs. A merge draws the right cluster uniformly, and the left one by `compute_merge_weight`.
    """
    is_split = rng.random() < 0.5
    if (is_split and state.log_v[cluster_count + 1] == -math.inf) or (not is_split and cluster_count == 1):
        return 0, 0, 0.0
    selected_slot, new_slot = _select_random_cluster(rng, state, cluster_count), state.order[cluster_count]
    inherits_shape = rng.random() < 0.5
    copy_vector(state.component[new_slot], state.component[selected_slot])
    if not inherits_shape:
        draw_shape(rng, state.prior, state.component[new_slot])
    if is_split:
        left_slot = state.order[cluster_count + 1]
        mass_ratio = math.exp(rng.logistic(0.0, _LOGISTIC_SCALE))
        split_component(rng, state.prior, mass_ratio, state.component[left_slot], state.component[new_slot])
        initialize_slot(rng, state, left_slot, state.mass[selected_slot] * mass_ratio / (1 + mass_ratio))
        initialize_slot(rng, state, new_slot, state.mass[selected_slot] / (1 + mass_ratio))
        return (
            1,
            2,
            _compute_split_move_log_ratio(state, selected_slot, left_slot, new_slot, cluster_count - 1),
        )

    other_slots, k = state.order[: cluster_count - 1], 0
    remainder = rng.random() * _sum_merge_weights(state.prior, state.component, selected_slot, other_slots)
    for k in range(cluster_count - 1):
        remainder -= compute_merge_weight(
            state.prior, state.component[selected_slot], state.component[state.order[k]]
        )
        if remainder < 0:
            break
    swap_slots(state.order, k, cluster_count - 2)
    partner_slot = state.order[cluster_count - 2]
    mass = state.mass[partner_slot] + state.mass[selected_slot]
    merge_components(
        state.prior,
        state.mass[partner_slot] / mass,
        state.component[partner_slot],
        state.component[selected_slot],
        state.component[new_slot],
    )
    initialize_slot(rng, state, new_slot, mass)
    return (
        2,
        1,
        -_compute_split_move_log_ratio(state, new_slot, partner_slot, selected_slot, cluster_count - 2),
    )


@jit_no_refcount
def _sum_merge_weights(
    prior: PriorConstants, components: np.ndarray, slot: int, other_slots: np.ndarray
) -> float:
    """Return the sum of the merge weights of `slot` with each of `other_slots`."""
    weight_sum = 0.0
    for k in range(len(other_slots)):
        weight_sum += compute_merge_weight(prior, components[slot], components[other_slots[k]])
    return weight_sum


@jit_no_refcount
def _compute_split_move_log_ratio(
    state: ConditionalState, merged_slot: int, left_slot: int, right_slot: int, other_count: int
) -> float:
    """Return the log of a split's Jacobian times its proposal ratio; the first `other_count` clusters are unchanged.

    The split selects its cluster with probability 1 / (other_count + 1). The masses' Jacobian is h_left h_right / h.
    """
    prior, left, right = state.prior, state.component[left_slot], state.component[right_slot]
    pair_weight = compute_merge_weight(prior, left, right)
    other_weights = _sum_merge_weights(prior, state.component, right_slot, state.order[:other_count])
    merge_probability = pair_weight / (pair_weight + other_weights) / (other_count + 2)
    left_fraction = state.mass[left_slot] / state.mass[merged_slot]
    log_ratio = math.log(merge_probability * (other_count + 1) * left_fraction * state.mass[right_slot])
    log_ratio -= _compute_logistic_log_pdf(math.log(state.mass[left_slot] / state.mass[right_slot]))
    return log_ratio + compute_split_log_ratio(
        prior, left_fraction, left, right, state.component[merged_slot], state.scratch_vectors[1]
    )
