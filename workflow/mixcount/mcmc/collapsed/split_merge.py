"""The collapsed kernel's sequentially allocated split-merge move (Dahl 2003).

With q the probability that sequential allocation produces the two clusters, the Metropolis-Hastings ratio is

    p(split partition | y) / (p(merged partition | y) q)    for a split, and its reciprocal for a merge
"""

import math

import numpy as np

from mixcount.mcmc.collapsed import clusters as family
from mixcount.mcmc.collapsed import hyperparameters
from mixcount.mcmc.collapsed.state import CollapsedState, delete_cluster
from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics.elementary import log
from mixcount.numerics.jit import jit_inline, jit_no_refcount


@jit_inline
def run_split_merge_move(
    rng: np.random.Generator,
    state: CollapsedState,
    prior: ComponentPrior | None,
    cluster_count: int,
    shrinkage: float,
) -> int:
    """Draw two anchor rows, attempt to split their common cluster or merge their two clusters, and return the new K.

    If `shrinkage` < 1, a split also scales the typical covariance by that factor along the difference of the new
    means, and a merge by its reciprocal. Otherwise a prior that has adapted to one wide cluster rejects most splits.
    `prior` is None for non-normal distributions, and numba then eliminates those branches.
    """
    clusters, n = state.clusters, len(state.z)
    i = int(rng.random() * n)
    j = (i + 1 + int(rng.random() * (n - 1))) % n
    label_i, label_j, first_index = state.z[i], state.z[j], int(rng.random() * n)
    left_slot, right_slot, merged_slot = cluster_count + 1, cluster_count + 2, cluster_count + 3
    # The threshold starts as log(uniform), and absorbs all terms of the log acceptance ratio but the last.
    threshold = -rng.standard_exponential()

    if label_i == label_j:
        row_indices = state.row_indices[: _collect_rows(state, i, j, first_index)]
        threshold += _run_allocation(rng, state, prior, row_indices, left_slot, -math.inf, shrinkage)
        if prior is not None and shrinkage < 1:
            threshold -= hyperparameters.propose_rescaling(
                state, prior, cluster_count, left_slot, right_slot, shrinkage
            )
            for side in range(2):
                family.set_cluster(
                    clusters, left_slot + side, state.split_rows[side, : clusters.size[left_slot + side]]
                )
        log_odds = _compute_split_log_odds(
            state, cluster_count, cluster_count, label_i, left_slot, right_slot
        )
        if log_odds > threshold:
            for row in state.split_rows[1, : clusters.size[right_slot]]:
                state.z[row] = cluster_count
            family.copy_cluster(clusters, label_i, left_slot)
            family.copy_cluster(clusters, cluster_count + 1, cluster_count)
            family.copy_cluster(clusters, cluster_count, right_slot)
            return cluster_count + 1
    else:
        if prior is not None and shrinkage < 1:
            threshold -= hyperparameters.propose_rescaling(
                state, prior, cluster_count, label_i, label_j, 1 / shrinkage
            )
        row_indices = state.row_indices[: _collect_rows(state, i, j, first_index)]
        family.set_cluster(clusters, merged_slot, row_indices)
        threshold += _compute_split_log_odds(
            state, cluster_count, cluster_count - 1, merged_slot, label_i, label_j
        )
        if _run_allocation(rng, state, prior, row_indices, left_slot, threshold, shrinkage) > threshold:
            for row in state.split_rows[1, : clusters.size[right_slot]]:
                state.z[row] = label_i
            family.copy_cluster(clusters, label_i, merged_slot)
            return delete_cluster(state, label_j, cluster_count)

    if prior is not None and shrinkage < 1:
        hyperparameters.revert_rescaling(state, cluster_count)
    return cluster_count


@jit_inline
def _compute_split_log_odds(
    state: CollapsedState, empty_slot: int, merged_k: int, merged_slot: int, left_slot: int, right_slot: int
) -> float:
    """Return log p(split partition | y) - log p(merged partition | y). The merged one has `merged_k` clusters."""
    clusters = state.clusters
    log_marginal_ratio = (
        family.compute_log_marginal(clusters, left_slot, empty_slot)
        + family.compute_log_marginal(clusters, right_slot, empty_slot)
        - family.compute_log_marginal(clusters, merged_slot, empty_slot)
    )
    return log_marginal_ratio + state.log_v[merged_k + 1] - state.log_v[merged_k]


@jit_inline
def _collect_rows(state: CollapsedState, i: int, j: int, first_index: int) -> int:
    """Fill `state.row_indices` with i, j and the other rows of their clusters, and return their number.

    Their order is that of `state.shuffled_rows` from `first_index`. Any order that does not depend on the labels
    gives a valid move, and this one saves a shuffle.
    """
    label_i, label_j, row_count = state.z[i], state.z[j], 2
    state.row_indices[0], state.row_indices[1] = i, j
    for row in state.shuffled_rows[first_index : first_index + len(state.z)]:
        state.row_indices[np.uint64(row_count)] = row
        row_count += ((state.z[row] == label_i) | (state.z[row] == label_j)) & (row != i) & (row != j)
    return row_count


@jit_inline
def _run_allocation(
    rng: np.random.Generator,
    state: CollapsedState,
    prior: ComponentPrior | None,
    row_indices: np.ndarray,
    left_slot: int,
    min_log_probability: float,
    shrinkage: float,
) -> float:
    """Return log q from `_allocate_sequentially`, under the allocation covariance if `shrinkage` < 1."""
    if prior is not None and shrinkage < 1:
        hyperparameters.set_allocation_covariance(rng, state.clusters)
    log_probability = _allocate_sequentially(rng, state, row_indices, left_slot, min_log_probability)
    if prior is not None and shrinkage < 1:
        hyperparameters.restore_typical_covariance(state.clusters)
    return log_probability


@jit_no_refcount
def _allocate_sequentially(
    rng: np.random.Generator,
    state: CollapsedState,
    row_indices: np.ndarray,
    left_slot: int,
    min_log_probability: float,
) -> float:
    """Allocate the rows in the given order to `left_slot` and the next slot, and return log q.

    The first two rows are the anchors. If they are in one cluster (a split), the allocations are drawn. Otherwise
    (a merge) they are the current labels, and the loop exits once log q is at most `min_log_probability`, which
    rejects the move. The two slots are updated only when their row count has doubled, which is cheaper than an
    update after each row and gives almost as good a proposal.
    """
    clusters, split_rows, right_label = state.clusters, state.split_rows, state.z[row_indices[1]]
    is_split, log_probability = state.z[row_indices[0]] == right_label, 0.0
    split_rows[0, 0], split_rows[1, 0] = row_indices[0], row_indices[1]
    left_count, right_count = 1, 1
    while log_probability > min_log_probability:
        family.set_cluster(clusters, left_slot, split_rows[0, :left_count])
        family.set_cluster(clusters, left_slot + 1, split_rows[1, :right_count])
        allocated_count = left_count + right_count
        batch = row_indices[allocated_count : 2 * allocated_count]
        if len(batch) == 0:
            break
        family.gather_rows(clusters, batch)
        for side in range(2):
            out = state.split_weights[side, : family.pad_to_simd_width(len(batch))]
            # No label in `padded_z` equals these slots, so no row is left out.
            family.compute_allocation_weights(
                clusters, left_slot + side, clusters.gathered_rows, 0, state.padded_z, out, True
            )
        # The allocations are unpredictable, so this loop does not branch on them.
        probability = 1.0
        for b in range(len(batch)):
            row, left_weight, right_weight = batch[b], state.split_weights[0, b], state.split_weights[1, b]
            p_left = min(max(left_weight / (left_weight + right_weight), 1e-12), 1 - 1e-12)
            is_right = rng.random() >= p_left if is_split else state.z[row] == right_label
            split_rows[0, np.uint64(left_count)] = split_rows[1, np.uint64(right_count)] = row
            left_count, right_count = left_count + 1 - is_right, right_count + is_right
            probability *= abs(is_right - p_left)
            if probability < 1e-200:  # avoid underflow
                log_probability, probability = log_probability + log(probability), 1.0
        log_probability += log(probability)
    return log_probability
