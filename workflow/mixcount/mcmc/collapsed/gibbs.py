"""The collapsed kernel's Gibbs sweep (Neal 2000, Algorithm 3).

Given the other rows, which form K clusters of sizes n_k, row i has the allocation weights

    (n_k - discount) p(y_i | rows of cluster k)    for cluster k
    V(n, K + 1) / V(n, K) p(y_i)                   for a new cluster
"""

from typing import Any

import numpy as np

from mixcount.mcmc.collapsed import clusters as family
from mixcount.mcmc.collapsed.clusters import SIMD_WIDTH
from mixcount.mcmc.collapsed.state import CollapsedState, delete_cluster
from mixcount.numerics.jit import jit_inline, jit_no_refcount


@jit_no_refcount
def run_gibbs_sweep(rng: np.random.Generator, state: CollapsedState, cluster_count: int) -> int:
    """Update each row's label given all the others, and return the new K. Returns early at the capacity.

    The weights are computed for a block of rows at once, and recomputed for the clusters that a move changes.
    """
    clusters, n, block_size = state.clusters, len(state.z), state.block_weights.shape[1]
    for i in range(n):
        state.uniforms[i] = rng.random()
    for start in range(0, n, block_size):
        stop = min(start + block_size, n)
        for k in range(cluster_count + 1):
            _compute_block_weights(state, k, start, start, stop)
        for i in range(start, stop):
            source: Any = np.int64(state.z[i])  # numba's int() would return a 32-bit integer
            weights = state.block_weights[:, np.uint64(i - start)]
            is_singleton = clusters.size[source] == 1
            weights[cluster_count] *= state.new_cluster_factors[cluster_count - is_singleton]
            if is_singleton:  # its current allocation is equivalent to a new cluster
                weights[source] = 0.0
            current = cluster_count if is_singleton else source
            target = _draw_metropolized_label(state.uniforms[i], weights, cluster_count + 1, current)
            if target == current:
                continue
            previous_count, cluster_count = cluster_count, _move_row(state, i, target, cluster_count)
            if cluster_count == len(state.new_cluster_factors):
                return cluster_count
            for k in (source, target, cluster_count):
                if k < cluster_count or cluster_count != previous_count:
                    _compute_block_weights(state, k, start, i + 1, stop)
    return cluster_count


@jit_inline
def _compute_block_weights(
    state: CollapsedState, k: int, block_start: int, first_row: int, stop: int
) -> None:
    """Compute cluster k's weights for rows `first_row` to `stop`, with both ends aligned to `SIMD_WIDTH`."""
    first_row &= -SIMD_WIDTH
    out = state.block_weights[k, first_row - block_start : family.pad_to_simd_width(stop - block_start)]
    family.compute_allocation_weights(
        state.clusters, k, state.clusters.y, first_row, state.padded_z[first_row:], out, False
    )


@jit_inline
def _move_row(state: CollapsedState, i: int, target: int, cluster_count: int) -> int:
    """Move row i to cluster `target`, which is a new cluster if it equals `cluster_count`. Returns the new K."""
    clusters, source = state.clusters, state.z[i]
    if target == cluster_count:
        cluster_count += 1
        family.copy_cluster(clusters, cluster_count, target)
    family.update_cluster(clusters, target, i, 1)
    state.z[i] = target
    if clusters.size[source] == 1:
        return delete_cluster(state, source, cluster_count)
    family.update_cluster(clusters, source, i, -1)
    return cluster_count


@jit_inline
def _draw_metropolized_label(u: float, weights: np.ndarray, label_count: int, current: int) -> int:
    """Return a label by Metropolized Gibbs sampling (Liu 1996), given a uniform `u`.

    Each k != `current` has probability w_k / (sum(w) - min(w_current, w_k)), which is at least its Gibbs probability.
    """
    current_weight, total_weight = weights[current], 0.0
    for k in range(label_count):
        total_weight += weights[k]
    # Fast path for well-separated clusters: u exceeds an upper bound on the probability of any move.
    if u * current_weight >= total_weight - current_weight:
        return current
    label = 0
    for k in range(label_count):
        u -= weights[k] * (k != current) / (total_weight - min(current_weight, weights[k]))
        label += u >= 0
    return label if label < label_count else current
