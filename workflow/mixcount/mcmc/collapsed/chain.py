"""A chain of Gibbs sweeps and split-merge moves over partitions of the rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mixcount.mcmc.chains import ChainDraws, ClusterCapacityError
from mixcount.mcmc.collapsed import normal
from mixcount.mcmc.collapsed.clusters import SIMD_WIDTH, Clusters
from mixcount.mcmc.collapsed.state import CollapsedState
from mixcount.mcmc.collapsed.sweeps import run_sweeps
from mixcount.model.component_prior import ComponentPrior

_EXTRA_SLOT_COUNT = 4  # the prior, the two clusters of a proposed split, and the cluster of a proposed merge
# The adaptive prior is first updated on the initial partition, so that the first sweeps do not undo that partition.
_WARMUP_UPDATES = 20

# The conjugate prior of a non-normal distribution: (padded columns, discount, slot count) -> empty clusters.
ClusterFactory = Callable[[np.ndarray, float, int], Clusters]


class CollapsedChain:
    """A chain over partitions of the rows `y` (n, d), from labels `z` (n,), for at most len(log_v) - 2 clusters."""

    def __init__(
        self,
        rng: np.random.Generator,
        y: np.ndarray,
        z: np.ndarray,
        prior: ComponentPrior | ClusterFactory,
        discount: float,
        log_v: np.ndarray,
    ) -> None:
        n, d = y.shape
        slot_count = len(log_v) - 1 + _EXTRA_SLOT_COUNT
        with np.errstate(invalid="ignore"):
            new_cluster_factors = np.nan_to_num(np.exp(np.diff(log_v)), posinf=0.0)
        self.rng = rng
        self.cluster_count = int(z.max()) + 1
        self.warmup_updates = _WARMUP_UPDATES
        self.prior = prior if isinstance(prior, ComponentPrior) else None
        create_empty_clusters = (
            partial(normal.create_empty_clusters, prior) if isinstance(prior, ComponentPrior) else prior
        )
        padded_columns = np.pad(np.ascontiguousarray(y.T), ((0, 0), (0, SIMD_WIDTH)))
        padded_z = np.pad(z.astype(np.int32), (0, SIMD_WIDTH))
        self.state = CollapsedState(
            clusters=create_empty_clusters(padded_columns, float(discount), slot_count),
            z=padded_z[:n],
            padded_z=padded_z,
            log_v=log_v,
            new_cluster_factors=new_cluster_factors,
            shuffled_rows=np.tile(rng.permutation(n).astype(np.uint32), 2),
            block_weights=np.zeros((slot_count, 2 * SIMD_WIDTH * min(d, 2))),
            uniforms=np.zeros(n),
            cluster_ends=np.zeros(slot_count, np.int64),
            row_indices=np.zeros(n + 1, np.uint32),
            split_rows=np.zeros((2, n), np.uint32),
            split_weights=np.zeros((2, n + SIMD_WIDTH)),
        )
        self.state.clusters.size[: self.cluster_count] = np.bincount(z)

    def advance(self, sweep_count: int, mixture_count: int) -> ChainDraws:
        """Return the draws of `sweep_count` more sweeps; see `Chain.advance`."""
        clusters, capacity = self.state.clusters, len(self.state.new_cluster_factors)
        k_trace, log_posterior_trace = np.zeros(sweep_count, np.int32), np.zeros(sweep_count)
        weights = np.zeros((mixture_count, capacity))
        parameters = np.zeros((mixture_count, capacity, *clusters.parameter_shape))
        self.cluster_count = run_sweeps(
            self.rng,
            self.state,
            self.prior,
            self.cluster_count,
            self.warmup_updates,
            k_trace,
            log_posterior_trace,
            weights,
            parameters,
        )
        self.warmup_updates = 0
        if self.cluster_count == capacity:
            raise ClusterCapacityError
        traces: dict[str, np.ndarray] = {"k": k_trace, "log_posterior": log_posterior_trace}
        return ChainDraws.from_components(
            traces, weights, clusters.convert_parameters(parameters[weights > 0])
        )
