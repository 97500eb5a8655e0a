"""The sampler of `dp_gibbs` and `mfm`: select a kernel, initialize overdispersed chains, and run them."""

import numpy as np

from mixcount.errors import SkippedError
from mixcount.interface import Observations, RawFit, Run
from mixcount.mcmc.chains import ChainDraws, ClusterCapacityError, choose_initial_k_values, run_chains
from mixcount.mcmc.kernel_selection import KERNEL_SELECTORS, KernelSetup
from mixcount.mcmc.options import KernelOptions
from mixcount.mcmc.prior_on_k import compute_k_prior_fields
from mixcount.model.partition_prior import PartitionPrior, describe_model

_INITIAL_CAPACITY = 48  # clusters; the largest initial K is half of the capacity
_MIN_SWEEPS = 400
# On many rows, the chain with the largest initial K has a transient of thousands of sweeps.
_MIN_SWEEP_BUDGET = 4000
_MAX_SWEEP_BUDGET = 100_000
# A chain's cost is its sweep count times `KernelSetup.sweep_cost`.
_MIN_CHAIN_COST = 5e5  # a negligible run time, so a small problem gets more precision than was requested
_MAX_CHAIN_COST = 4e7  # a few seconds


def sample_partitions(
    data: Observations,
    partition_prior: PartitionPrior,
    alternative_priors: list[PartitionPrior],
    options: KernelOptions,
    run: Run,
) -> RawFit:
    """Return posterior draws of the number of clusters and of the mixture.

    The result includes importance weights for `alternative_priors`, which must have the same discount.
    """
    kernel = KERNEL_SELECTORS[data.dataset.distribution](data, options, run.seed)
    if _MAX_CHAIN_COST / kernel.sweep_cost < 2 * _MIN_SWEEPS and not options.force and options.draws is None:
        raise SkippedError(
            f"{len(kernel.points):,} distinct rows of this kind would take minutes. To run anyway, set force=true."
        )
    capacity = _INITIAL_CAPACITY * (1 if data.n < 1000 else 2)
    draws = _run_kernel(kernel, partition_prior, data.n, options, run, capacity)
    k_draws = draws.traces["k"]
    model = describe_model(partition_prior, kernel.prior_description, kernel.component_description)
    mixtures = (
        draws.to_normal_mixtures() if kernel.distribution is None else draws.to_mixture(kernel.distribution)
    )
    return RawFit(
        k_draws=k_draws,
        log_posterior=draws.traces["log_posterior"],
        mixtures=mixtures,
        model=model + (" Values are intervals." if "rounded" in data.features else ""),
        method=f"{model} {kernel.method_description}",
        notes=_describe_approximations(kernel, draws, data),
        **compute_k_prior_fields(partition_prior, alternative_priors, data.n, k_draws, run),
    )


def _run_kernel(
    kernel: KernelSetup,
    partition_prior: PartitionPrior,
    n: int,
    options: KernelOptions,
    run: Run,
    capacity: int,
) -> ChainDraws:
    """Return the draws of chains that start from 1 to `capacity` / 2 clusters.

    The run restarts with twice the capacity if a chain exceeds it, or if no chain started above the median K.
    """
    log_v = partition_prior.compute_log_v(n, capacity)
    max_feasible_k = min(len(kernel.points), int(np.isfinite(log_v).sum()))
    max_initial_k = min(capacity // 2, max_feasible_k)
    initial_k_values = choose_initial_k_values(max_initial_k, options.chains)
    sweep_budget = int(np.clip(_MAX_CHAIN_COST / kernel.sweep_cost, _MIN_SWEEP_BUDGET, _MAX_SWEEP_BUDGET))
    max_sweeps = sweep_budget * (10 if options.force else 1)
    precision_factor = min(1, 0.01 / options.mcse) ** 2
    initial_sweeps = max(_MIN_SWEEPS, int(_MIN_CHAIN_COST / kernel.sweep_cost * precision_factor))
    try:
        chains = [
            kernel.create_chain(
                rng,
                z=_initialize_partition(rng, kernel.points, k),
                discount=partition_prior.discount,
                log_v=log_v,
            )
            for rng, k in zip(run.generators(options.chains), initial_k_values, strict=True)
        ]
        draws = run_chains(chains, options, run, initial_sweeps, max_sweeps)
        if max_initial_k == max_feasible_k or np.median(draws.traces["k"]) < max_initial_k:
            return draws
    except ClusterCapacityError:
        pass
    return _run_kernel(kernel, partition_prior, n, options, run, 2 * capacity)


def _initialize_partition(rng: np.random.Generator, y: np.ndarray, cluster_count: int) -> np.ndarray:
    """Return labels (n,) that assign each row of `y` (n, d) to the nearest of <= `cluster_count` k-means++ seeds."""
    z, min_squared_distances = np.zeros(len(y), np.int64), np.full(len(y), np.inf)
    for k in range(cluster_count):
        if not min_squared_distances.any():
            break
        seed_row = rng.choice(len(y), p=min_squared_distances / min_squared_distances.sum() if k else None)
        squared_distances = ((y - y[seed_row]) ** 2).sum(axis=1)
        z[squared_distances < min_squared_distances] = k
        min_squared_distances = np.minimum(min_squared_distances, squared_distances)
    return z


def _describe_approximations(kernel: KernelSetup, draws: ChainDraws, data: Observations) -> tuple[str, ...]:
    """Return the report's note on binning or on jittered ties, if either was used."""
    if not kernel.bin_width:
        return (kernel.note,) if kernel.note else ()
    variances = kernel.compute_variances(draws.parameters)
    is_large = draws.weights > 0.005 * draws.weights.sum(axis=1, keepdims=True)
    smallest_variance = np.median(np.where(is_large, variances, np.inf).min(axis=1))
    variance_ratio = kernel.bin_width**2 / smallest_variance / 12
    information_loss = variance_ratio / (1 + variance_ratio)
    return (
        f"For speed the {data.n:,} values were counted in {len(kernel.points)} intervals, whose exact probabilities "
        f"were used. That loses about {information_loss:.1%} of the information on the narrowest group's mean.",
    )
