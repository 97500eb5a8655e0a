"""The collapsed kernel's state: a partition of the rows.

The K clusters occupy slots 0 to K - 1. Slot K has no rows, so it contains the prior and represents a new cluster.
"""

from typing import NamedTuple

import numpy as np

from mixcount.mcmc.collapsed import clusters as family
from mixcount.mcmc.collapsed.clusters import Clusters
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.records import pass_by_reference


@pass_by_reference
class CollapsedState(NamedTuple):
    """The arrays of one chain."""

    clusters: Clusters
    z: np.ndarray  # (n,) each row's cluster label; a view of padded_z
    padded_z: np.ndarray  # (n + SIMD_WIDTH,)
    log_v: np.ndarray  # (capacity + 1,) log V(n, K)
    new_cluster_factors: np.ndarray  # (capacity,) V(n, K + 1) / V(n, K)
    shuffled_rows: np.ndarray  # (2 n,) a random permutation of the rows, twice
    # Scratch arrays.
    block_weights: np.ndarray  # (slots, block size) the allocation weights of a block of rows
    uniforms: np.ndarray  # (n,)
    cluster_ends: np.ndarray  # (slots,) offsets into row_indices
    row_indices: np.ndarray  # (n + 1,)
    split_rows: np.ndarray  # (2, n) the rows on each side of a split
    split_weights: np.ndarray  # (2, n + SIMD_WIDTH) the allocation weights for each side of a split


@jit_inline
def delete_cluster(state: CollapsedState, k: int, cluster_count: int) -> int:
    """Overwrite slot k with the last cluster, move the prior down one slot, and return the new K."""
    last = cluster_count - 1
    if k != last:
        family.copy_cluster(state.clusters, k, last)
        for i in range(len(state.z)):
            state.z[i] = k if state.z[i] == last else state.z[i]
    family.copy_cluster(state.clusters, last, cluster_count)
    return last


@jit_no_refcount
def recompute_clusters(state: CollapsedState, cluster_count: int) -> None:
    """Recompute every cluster from its rows, after the base measure changes or to remove accumulated rounding error."""
    # A counting sort of the rows by label.
    start = 0
    for k in range(cluster_count + 1):
        state.cluster_ends[k], start = start, start + state.clusters.size[k]
    for i, k in enumerate(state.z):
        state.row_indices[state.cluster_ends[k]] = i
        state.cluster_ends[k] += 1
    for k in range(cluster_count + 1):
        end = state.cluster_ends[k]
        family.set_cluster(state.clusters, k, state.row_indices[end - state.clusters.size[k] : end])


@jit_inline
def compute_log_joint(state: CollapsedState, cluster_count: int) -> float:
    """Return log p(rows, partition | base measure) = log V(n, K) + the sum of the clusters' log marginals."""
    log_joint = state.log_v[cluster_count]
    for k in range(cluster_count):
        log_joint += family.compute_log_marginal(state.clusters, k, cluster_count)
    return log_joint
