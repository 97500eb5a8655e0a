"""The reversible-jump sampler's main loop: transdimensional moves, then a Gibbs sweep."""

import numpy as np

from mixcount.mcmc.reversible_jump.gibbs import run_gibbs_sweep
from mixcount.mcmc.reversible_jump.state import JumpPrior, JumpState, recompute_densities
from mixcount.mcmc.reversible_jump.transdimensional import (
    attempt_birth,
    attempt_combine,
    attempt_death,
    attempt_split,
)
from mixcount.mcmc.thinning import should_store_draw
from mixcount.numerics.jit import jit


@jit
def run_sweeps(
    rng: np.random.Generator,
    state: JumpState,
    prior: JumpPrior,
    split_combine_attempts: int,
    birth_death_attempts: int,
    traces: np.ndarray,
    mixtures: np.ndarray,
) -> None:
    """Fill `traces` (3, sweeps) with k, the number of occupied components and the log likelihood.

    `mixtures` (3, S, max_k) receives the weights, means and variances of S evenly spaced sweeps.
    """
    sweep_count, requested_count, stored_count = traces.shape[1], mixtures.shape[1], 0
    recompute_densities(state)
    for sweep in range(sweep_count):
        for attempt in range(split_combine_attempts + birth_death_attempts):
            increases_k = rng.random() < 0.5
            if attempt < split_combine_attempts and increases_k:
                attempt_split(rng, state, prior)
            elif attempt < split_combine_attempts:
                attempt_combine(rng, state, prior)
            elif increases_k:
                attempt_birth(rng, state, prior)
            else:
                attempt_death(rng, state)
        occupied_count = run_gibbs_sweep(rng, state, prior)
        traces[0, sweep], traces[1, sweep], traces[2, sweep] = (
            state.k[0],
            occupied_count,
            state.log_likelihood[0],
        )
        if should_store_draw(sweep, sweep_count, stored_count, requested_count):
            for j in range(state.k[0]):
                mixtures[0, stored_count, j] = state.weights[j]
                mixtures[1, stored_count, j] = state.means[j]
                mixtures[2, stored_count, j] = state.variances[j]
            stored_count += 1
