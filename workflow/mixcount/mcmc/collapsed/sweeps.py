"""The collapsed kernel's main loop: a Gibbs sweep, split-merge moves, and an update of the hyperparameters."""

import math

import numpy as np

from mixcount.mcmc.collapsed import clusters as family
from mixcount.mcmc.collapsed.gibbs import run_gibbs_sweep
from mixcount.mcmc.collapsed.hyperparameters import update_hyperparameters
from mixcount.mcmc.collapsed.split_merge import run_split_merge_move
from mixcount.mcmc.collapsed.state import CollapsedState, compute_log_joint, recompute_clusters
from mixcount.mcmc.thinning import should_store_draw
from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics.jit import jit

_SPLIT_MERGE_COUNT = 4  # moves per sweep; the effective draws of K per second are highest between 4 and 6
_RECOMPUTE_INTERVAL = 256  # sweeps; limits the rounding error that rank-one updates accumulate


@jit
def run_sweeps(
    rng: np.random.Generator,
    state: CollapsedState,
    prior: ComponentPrior | None,
    cluster_count: int,
    warmup_updates: int,
    k_trace: np.ndarray,
    log_posterior_trace: np.ndarray,
    weights: np.ndarray,
    parameters: np.ndarray,
) -> int:
    """Run one sweep for each entry of the traces (sweeps,), and return the final K. Returns early at the capacity.

    S evenly spaced mixtures are stored in `weights` (S, capacity) and `parameters` (S, capacity, *parameter_shape).
    Once normalized, the weights are Dirichlet(n_k - discount).
    """
    clusters, capacity = state.clusters, len(state.new_cluster_factors)
    sweep_count, stored_count = len(k_trace), 0
    family.precompute_constants(clusters)
    recompute_clusters(state, cluster_count)
    adaptive = False
    if prior is not None:
        adaptive = prior.adaptive
        for _ in range(warmup_updates if adaptive else 0):
            update_hyperparameters(rng, state, prior, cluster_count)
    for sweep in range(sweep_count):
        cluster_count = run_gibbs_sweep(rng, state, cluster_count)
        # The adaptive hyperparameters are strongly correlated with K, so one more move updates both jointly.
        for move in range(_SPLIT_MERGE_COUNT + adaptive):
            if cluster_count < capacity:
                shrinkage = math.exp(-1.5 * rng.standard_exponential()) if move == _SPLIT_MERGE_COUNT else 1.0
                cluster_count = run_split_merge_move(rng, state, prior, cluster_count, shrinkage)
        if cluster_count == capacity:
            break
        if prior is not None and adaptive:
            update_hyperparameters(rng, state, prior, cluster_count)
        elif sweep % _RECOMPUTE_INTERVAL == 0:
            recompute_clusters(state, cluster_count)
        k_trace[sweep], log_posterior_trace[sweep] = cluster_count, compute_log_joint(state, cluster_count)
        if should_store_draw(sweep, sweep_count, stored_count, len(weights)):
            for k in range(cluster_count):
                weights[stored_count, k] = max(
                    rng.standard_gamma(clusters.size[k] - clusters.discount), 1e-200
                )
                family.draw_parameters(clusters, rng, k, parameters[stored_count, k])
            stored_count += 1
    return cluster_count
