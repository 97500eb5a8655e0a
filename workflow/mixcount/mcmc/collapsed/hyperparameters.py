"""The collapsed kernel's moves on the hyperparameters of the adaptive normal prior."""

import numpy as np

from mixcount.mcmc.base_measure import rescale_typical_covariance, update_base_measure
from mixcount.mcmc.collapsed import normal
from mixcount.mcmc.collapsed.state import CollapsedState, compute_log_joint, recompute_clusters
from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.matrices import assign_scaled


@jit_no_refcount
def update_hyperparameters(
    rng: np.random.Generator, state: CollapsedState, prior: ComponentPrior, cluster_count: int
) -> None:
    """Draw each cluster's parameters, update the base measure given them, and integrate them out again."""
    clusters = state.clusters
    for k in range(cluster_count):
        normal.draw_parameters(clusters, rng, k, clusters.sampled_parameters[k])
    update_base_measure(rng, clusters.base, prior, clusters.sampled_parameters[:cluster_count])
    normal.precompute_constants(clusters)
    recompute_clusters(state, cluster_count)


@jit_no_refcount
def propose_rescaling(
    state: CollapsedState,
    prior: ComponentPrior,
    cluster_count: int,
    first_slot: int,
    second_slot: int,
    factor: float,
) -> float:
    """Rescale the typical covariance by `factor` along the difference of two slots' means, and save its old value.

    Returns the log of the posterior ratio times the Jacobian.
    """
    clusters = state.clusters
    assign_scaled(clusters.base.scratch_matrices[1], clusters.base.typical_covariance, 1.0)
    for j in range(len(clusters.scratch_vector)):
        clusters.scratch_vector[j] = clusters.mean[j, first_slot] - clusters.mean[j, second_slot]
    log_ratio = rescale_typical_covariance(clusters.base, prior, clusters.scratch_vector, factor)
    log_ratio -= compute_log_joint(state, cluster_count)
    recompute_clusters(state, cluster_count)
    return log_ratio + compute_log_joint(state, cluster_count)


@jit_inline
def revert_rescaling(state: CollapsedState, cluster_count: int) -> None:
    """Restore the typical covariance that `propose_rescaling` saved."""
    assign_scaled(state.clusters.base.typical_covariance, state.clusters.base.scratch_matrices[1], 1.0)
    recompute_clusters(state, cluster_count)


@jit_inline
def set_allocation_covariance(rng: np.random.Generator, clusters: normal.NormalClusters) -> None:
    """Save the typical covariance, and replace it by a smaller diagonal one for a split's sequential allocation.

    A typical covariance that has adapted to the union of two groups does not separate them. The replacement has 0.3
    times its variances. With probability 1/2 one column, drawn by `bimodality_weights`, has 0.01 times its variance.
    """
    covariance, saved = clusters.base.typical_covariance, clusters.base.scratch_matrices[0]
    assign_scaled(saved, covariance, 1.0)
    assign_scaled(covariance, saved, 0.0)
    u = 2 * rng.random()
    for j in range(len(covariance)):
        covariance[j, j] = saved[j, j] * (0.01 if 0 <= u < clusters.bimodality_weights[j] else 0.3)
        u -= clusters.bimodality_weights[j]


@jit_inline
def restore_typical_covariance(clusters: normal.NormalClusters) -> None:
    """Restore the typical covariance that `set_allocation_covariance` saved."""
    assign_scaled(clusters.base.typical_covariance, clusters.base.scratch_matrices[0], 1.0)
