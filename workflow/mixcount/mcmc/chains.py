"""Run chains on threads until they converge. Convergence is checked at fixed sweep counts, so runs are reproducible."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.interface import Mixtures, Run, SamplerOptions
from mixcount.model.mixture import Mixture
from mixcount.postprocessing import diagnostics

DEFAULT_DRAW_COUNT = 5000  # per chain, when `burn` is given without `draws`
_STORED_MIXTURE_COUNT = 1200  # over all chains
# Bounds on the factor by which a chain grows between convergence checks. A smaller extension is not worth the cost
# of a check, and a short run gives a poor estimate of the required length.
_MIN_GROWTH_FACTOR = 1.25
_MAX_GROWTH_FACTOR = 2.5
# The burn-in is this multiple of the transient's length, and at most a quarter of the run.
_BURN_IN_MULTIPLIER = 4


class ClusterCapacityError(Exception):
    """A chain has more clusters than its preallocated arrays can store."""


@dataclass(frozen=True)
class ChainDraws:
    """Traces by name, including "k" and "log_posterior", and S mixtures from evenly spaced sweeps."""

    traces: dict[str, np.ndarray]  # (sweeps,) from one chain, (chains, draws) from `run_chains`
    weights: np.ndarray  # (S, K) unnormalized; 0 for padding
    parameters: np.ndarray  # (S, K, size) in the distribution's layout; unspecified for padding

    @classmethod
    def from_components(
        cls, traces: dict[str, np.ndarray], weights: np.ndarray, components: np.ndarray
    ) -> ChainDraws:
        """Return draws with the padding last. `components` (M, size) has a row for each positive entry of `weights`."""
        component_counts = (weights > 0).sum(axis=1)
        is_used = np.arange(component_counts.max(initial=1)) < component_counts[:, None]
        draws = cls(traces, np.zeros(is_used.shape), np.zeros((*is_used.shape, components.shape[1])))
        draws.weights[is_used], draws.parameters[is_used] = weights[weights > 0], components
        return draws

    @classmethod
    def from_normal_mixtures(cls, traces: dict[str, np.ndarray], mixtures: Mixtures) -> ChainDraws:
        """Return draws whose parameters are each mean (d) followed by its flattened covariance (d^2)."""
        covariances = mixtures.covariances.reshape(*mixtures.weights.shape, mixtures.means.shape[2] ** 2)
        return cls(traces, mixtures.weights, np.concatenate([mixtures.means, covariances], axis=2))

    def to_normal_mixtures(self) -> Mixtures:
        """Return the stored mixtures with normalized weights. The components must be normal."""
        d, is_used = math.isqrt(self.parameters.shape[2]), self.weights > 0
        mixtures = Mixtures.blank(len(is_used), is_used.shape[1], d)
        mixtures.weights[:] = self.weights / self.weights.sum(axis=1, keepdims=True)
        mixtures.means[is_used] = self.parameters[is_used, :d]
        mixtures.covariances[is_used] = self.parameters[is_used, d:].reshape(-1, d, d)
        return mixtures

    def to_mixture(self, distribution: Distribution) -> Mixture:
        """Return the stored mixtures of `distribution`, normalized. The padding repeats each one's first component."""
        parameters = np.where(self.weights[..., None] > 0, self.parameters, self.parameters[:, :1])
        return Mixture(distribution, self.weights / self.weights.sum(axis=1, keepdims=True), parameters)


class Chain(Protocol):
    """One Markov chain with its own random generator."""

    def advance(self, sweep_count: int, mixture_count: int) -> ChainDraws:
        """Return the traces of `sweep_count` more sweeps and `mixture_count` <= `sweep_count` of their mixtures.

        `advance(0, 0)` only compiles the kernel.
        """


def choose_initial_k_values(max_k: int, chain_count: int) -> list[int]:
    """Return each chain's initial K, spaced geometrically from 1 to `max_k` so that the starts are overdispersed."""
    return np.geomspace(1, max_k, chain_count).round().astype(int).tolist()


def advance_chains(
    chains: Sequence[Chain], cores: int, sweep_count: int, mixture_count: int
) -> list[ChainDraws]:
    """Return each chain's draws from `sweep_count` more sweeps, with at most `mixture_count` mixtures."""
    with ThreadPoolExecutor(min(cores, len(chains))) as pool:
        return list(
            pool.map(lambda chain: chain.advance(sweep_count, min(mixture_count, sweep_count)), chains)
        )


def run_chains(
    chains: Sequence[Chain],
    options: SamplerOptions,
    run: Run,
    initial_sweeps: int,
    max_sweeps: int,
    min_ess: float = 0.0,
) -> ChainDraws:
    """Return the draws of all chains after burn-in.

    The length is fixed if `options.draws` or `options.burn` is set. Otherwise each chain runs `initial_sweeps`
    and is extended until the diagnostics meet `options.mcse` and `min_ess`, or it has run `max_sweeps`.
    """
    with run.untimed():
        chains[0].advance(0, 0)
    mixtures_per_chain = max(1, _STORED_MIXTURE_COUNT // len(chains))
    if options.draws is not None or options.burn is not None:
        draw_count = options.draws or DEFAULT_DRAW_COUNT
        burn_in = min(max(draw_count // 5, 100), 5000) if options.burn is None else options.burn
        advance_chains(chains, run.cores, burn_in, 0)
        block = advance_chains(chains, run.cores, draw_count, mixtures_per_chain)
        return _concatenate_blocks([block], 0, mixtures_per_chain)

    blocks, completed_sweeps, target_sweeps = [], 0, initial_sweeps
    while True:
        mixture_count = math.ceil(mixtures_per_chain * (1 - completed_sweeps / target_sweeps))
        blocks.append(advance_chains(chains, run.cores, target_sweeps - completed_sweeps, mixture_count))
        completed_sweeps = target_sweeps
        k, log_posterior = concatenate_trace(blocks, "k"), concatenate_trace(blocks, "log_posterior")
        transient_length = max(_measure_transient(k), _measure_transient(log_posterior))
        burn_in = min(completed_sweeps // 4, _BURN_IN_MULTIPLIER * transient_length)
        length_ratio = diagnostics.estimate_length_factor(
            k[:, burn_in:], log_posterior[:, burn_in:], options.mcse, min_ess
        )
        if length_ratio <= 1 or completed_sweeps >= max_sweeps:
            return _concatenate_blocks(blocks, burn_in, mixtures_per_chain)
        growth_factor = np.clip(1.1 * length_ratio, _MIN_GROWTH_FACTOR, _MAX_GROWTH_FACTOR)
        target_sweeps = round(completed_sweeps * growth_factor)
        if _MIN_GROWTH_FACTOR * target_sweeps > max_sweeps:
            target_sweeps = max_sweeps


def concatenate_trace(blocks: list[list[ChainDraws]], name: str) -> np.ndarray:
    """Return the trace `name` over successive blocks of sweeps, with shape (chains, sweeps)."""
    return np.hstack([[chain.traces[name] for chain in block] for block in blocks])


def _measure_transient(trace: np.ndarray) -> int:
    """Return the sweeps that the slowest chain of `trace` (chains, sweeps) took to cross the second half's median."""
    offsets = trace - np.median(trace[:, trace.shape[1] // 2 :])
    has_crossed = offsets * offsets[:, :1] <= 0
    return int(np.where(has_crossed.any(axis=1), has_crossed.argmax(axis=1) + 1, trace.shape[1]).max())


def _concatenate_blocks(blocks: list[list[ChainDraws]], burn_in: int, mixtures_per_chain: int) -> ChainDraws:
    """Return the draws of all blocks after the first `burn_in` sweeps, with the mixtures thinned to one rate."""
    lengths = [len(block[0].traces["k"]) for block in blocks]
    stored_rates = (len(block[0].weights) / length for block, length in zip(blocks, lengths, strict=True))
    mixtures_per_sweep = min(mixtures_per_chain / (sum(lengths) - burn_in), *stored_rates)
    thinned = []
    for block, length, end in zip(blocks, lengths, np.cumsum(lengths), strict=True):
        stored_count, thinned_count = len(block[0].weights), max(1, round(mixtures_per_sweep * length))
        indices = np.arange(thinned_count) * stored_count // thinned_count
        sweep_numbers = end - length + (indices + 1) * length / stored_count
        indices = indices[sweep_numbers > burn_in]
        thinned += [(chain.weights[indices], chain.parameters[indices]) for chain in block]
    traces = {name: concatenate_trace(blocks, name)[:, burn_in:] for name in blocks[0][0].traces}
    max_k = max(weights.shape[1] for weights, _ in thinned)
    return ChainDraws.from_components(
        traces,
        np.vstack([np.pad(weights, ((0, 0), (0, max_k - weights.shape[1]))) for weights, _ in thinned]),
        np.vstack([parameters[weights > 0] for weights, parameters in thinned]),
    )
