"""Reversible jump over the number of normal components, with the priors of Richardson and Green (1997)."""

import numpy as np
from pydantic import Field

from mixcount.interface import About, CrossCheck, Observations, RawFit, Run
from mixcount.mcmc.options import TYPICAL_RATE, TYPICAL_SHAPE, WIDTH_VARIANTS, WidthOptions
from mixcount.model.partition_prior import build_finite_mixture_prior

ABOUT = About(
    title="Reversible-jump MCMC (Richardson and Green)",
    counts="components",
    requires=("numba",),
    citation="Richardson and Green (1997), Journal of the Royal Statistical Society B 59, 731-792.",
    threads=4,
    max_values=10_000,
    variants=WIDTH_VARIANTS,
    cross_check=CrossCheck(),
)

_ALTERNATIVE_PRIORS = ("poisson(1)", "poisson(3)", "geometric(0.5)", "geometric(0.1)")
_COST_BUDGET = 3.6e8  # of the default run: sweeps times (n + _SWEEP_OVERHEAD), over all chains
_SWEEP_OVERHEAD = 250  # a sweep's fixed cost, in units of its cost per value


class Options(WidthOptions):
    """Options of `rjmcmc`."""

    max_k: int = Field(default=30, ge=2, le=200, description="The prior on K is uniform from 1 to this.")
    spread: float = Field(
        default=1.0, ge=1e-2, le=1e2, description="The prior sd of a component's mean, in ranges of the data."
    )


def fit(data: Observations, options: Options, run: Run) -> RawFit:
    """Sample k, weights, means and variances, from chains that start with 1 up to `max_k` components."""
    with run.untimed():
        from mixcount.mcmc.chains import choose_initial_k_values, run_chains
        from mixcount.mcmc.reversible_jump.chain import ReversibleJumpChain
        from mixcount.mcmc.reversible_jump.state import JumpPrior

    y = data.y[:, 0]
    data_range = float(np.ptp(y))
    prior = JumpPrior(
        max_k=options.max_k,
        mean_center=float(y.min() + data_range / 2),
        mean_sd=options.spread * data_range,
        g=TYPICAL_SHAPE,
        h=TYPICAL_RATE / (options.width * data_range) ** 2,
        max_precision=_compute_min_sd(y, data.step[0]) ** -2,
    )
    initial_k_values = choose_initial_k_values(min(options.max_k, len(y) // 2), options.chains)
    chains = [
        ReversibleJumpChain(rng, y, prior, k)
        for rng, k in zip(run.generators(len(initial_k_values)), initial_k_values, strict=True)
    ]
    max_sweeps = max(1000, int(_COST_BUDGET / (len(y) + _SWEEP_OVERHEAD) / options.chains))
    draws = run_chains(chains, options, run, initial_sweeps=min(4000, max_sweeps), max_sweeps=max_sweeps)

    k_draws, k_values = draws.traces["k"], range(1, options.max_k + 1)
    uniform_prior = dict.fromkeys(k_values, 1 / options.max_k)
    alternative_priors = [build_finite_mixture_prior(name, 1.0) for name in _ALTERNATIVE_PRIORS]
    fraction_at_max_k = float(np.mean(k_draws == options.max_k))
    max_k_note = f"{fraction_at_max_k:.0%} of the draws have K = {options.max_k}, the maximum: raise `max_k`."
    return RawFit(
        k_draws=k_draws,
        log_posterior=draws.traces["log_posterior"] + data.log_jacobian,
        other_counts={"clusters": draws.traces["clusters"]},
        mixtures=draws.to_normal_mixtures(),
        k_prior=uniform_prior,
        components_prior=uniform_prior,
        reweightings={
            alternative.name: {k: float(alternative.log_weights[k - 1]) for k in k_values}
            for alternative in alternative_priors
        },
        method=_describe_method(options),
        notes=(max_k_note,) if fraction_at_max_k >= 0.01 else (),
    )


def _compute_min_sd(y: np.ndarray, step: float) -> float:
    """Return the lower bound on a component's sd: half the resolution of `y`. Ties make the likelihood unbounded.

    About five tied values are enough to drive beta to zero. If any value occurs that often, the resolution is at
    least the median spacing between distinct values; otherwise it is the recording `step`.
    """
    values, tie_counts = np.unique(y, return_counts=True)
    median_spacing = np.quantile(np.diff(values), 0.5, method="lower")
    return float(max(step, median_spacing if tie_counts.max() >= 5 else 0.0, 1e-12)) / 2


def _describe_method(options: Options) -> str:
    """Return the report's description of the model and the sampler."""
    return (
        f"A mixture of K normals with K uniform on 1 to {options.max_k}, Dirichlet(1) weights, means normal "
        f"about the midrange with sd {options.spread:g} R (R being the data's range), precisions "
        f"Gamma(2, rate beta) and beta ~ Gamma({TYPICAL_SHAPE:g}, rate {TYPICAL_RATE / options.width**2:g} "
        "/ R^2); no sd is below half the data's resolution. "
        "It was sampled by reversible jump, with split, combine, birth and death."
    )
