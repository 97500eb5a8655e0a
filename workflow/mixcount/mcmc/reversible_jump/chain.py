"""One chain of the reversible-jump sampler."""

import math

import numpy as np

from mixcount.mcmc.chains import ChainDraws
from mixcount.mcmc.reversible_jump.state import JumpPrior, initialize_state
from mixcount.mcmc.reversible_jump.sweeps import run_sweeps

# Attempts per sweep. An attempt costs far less than the Gibbs step, and most are rejected.
_SPLIT_COMBINE_ATTEMPTS = 6
_BIRTH_DEATH_ATTEMPTS = 2


class ReversibleJumpChain:
    """A chain that starts with k components, fitted to equal-sized blocks of the sorted values `y` (n,)."""

    def __init__(self, rng: np.random.Generator, y: np.ndarray, prior: JumpPrior, k: int) -> None:
        blocks = np.array_split(y, k)
        means = np.array([block.mean() for block in blocks])
        variance = max(float(np.median([block.var() for block in blocks])), 1 / prior.max_precision)
        # Tied values can give blocks equal means, and the combine move needs strictly ordered ones.
        means += math.sqrt(variance) * rng.standard_normal(k) / 10
        self.rng, self.prior, self.state = rng, prior, initialize_state(y, prior, means, variance)

    def advance(self, sweep_count: int, mixture_count: int) -> ChainDraws:
        """Return the draws of `sweep_count` more sweeps; see `Chain.advance`."""
        traces, mixtures = np.empty((3, sweep_count)), np.zeros((3, mixture_count, self.prior.max_k))
        run_sweeps(
            self.rng, self.state, self.prior, _SPLIT_COMBINE_ATTEMPTS, _BIRTH_DEATH_ATTEMPTS, traces, mixtures
        )
        named_traces = {
            "k": traces[0].astype(np.int16),
            "clusters": traces[1].astype(np.int16),
            "log_posterior": traces[2] - len(self.state.y) * math.log(2 * math.pi) / 2,
        }
        return ChainDraws(named_traces, weights=mixtures[0], parameters=np.moveaxis(mixtures[1:], 0, 2))
