"""The model of `dp_gibbs` as truncated stick-breaking in PyMC, sampled by NUTS: an independent check."""

import math
from typing import Literal

from pydantic import Field

from mixcount.interface import About, CrossCheck, Observations, RawFit, Run, SkippedError
from mixcount.interface.declaration import Precision
from mixcount.mcmc.options import PRIOR_TRAITS, DirichletOptions, build_component_prior
from mixcount.model.component_prior import describe_component_prior
from mixcount.model.partition_prior import build_dirichlet_process, build_sensitivity_priors, describe_model

_MAX_COLUMNS = 3

ABOUT = About(
    title="Dirichlet process, stick-breaking (PyMC)",
    counts="clusters",
    takes=frozenset({"multivariate"}),
    requires=("pymc", "pytensor", "nutpie", "numba"),
    citation=(
        "Ishwaran and James (2001), Journal of the American Statistical Association 96, 161-173; "
        "Abril-Pla et al. (2023), PeerJ Computer Science 9, e1516."
    ),
    threads=4,
    max_values=1000,
    traits={**PRIOR_TRAITS, "dirichlet_process": {}},
    cross_check=CrossCheck(),
)


class Options(DirichletOptions):
    """Options of `pymc_dp`."""

    prior: Literal["fixed", "adaptive"] = Field(
        default="fixed",
        description="`adaptive` estimates the components' widths, but converges only on a few well-separated groups.",
    )
    mcse: Precision = 0.02
    ess: int = Field(default=1000, ge=1, description="Stop only with this many effective draws of K.")
    effort: float = Field(
        default=1.0, gt=0, le=1000, description="Multiplies the budget of automatic stopping."
    )
    sticks: int | None = Field(
        default=None,
        ge=2,
        le=500,
        description="The initial truncation level; sticks are added if the last one is occupied.",
    )


def fit(data: Observations, options: Options, run: Run) -> RawFit:
    """Sample weights, means and covariances, then draw each row's component to count the occupied ones."""
    if data.d > _MAX_COLUMNS and not options.force:
        raise SkippedError(
            f"pymc_dp is slow above {_MAX_COLUMNS} columns, and these data have {data.d}. "
            "To run it anyway, set its option force=true."
        )
    with run.untimed():
        from mixcount.mcmc.chains import choose_initial_k_values
        from mixcount.mcmc.prior_on_k import compute_k_prior_fields
        from mixcount.mcmc.stick_breaking import compiled
        from mixcount.mcmc.stick_breaking.chain import StageSettings, StickBreakingChain
        from mixcount.mcmc.stick_breaking.stages import (
            MAX_DIVERGENCE_RATE,
            MAX_LAST_STICK_OCCUPANCY,
            are_weights_degenerate,
            run_stages,
        )

        compiled.compile_callbacks(data.d)

    prior = build_component_prior(data, options)
    # See mcmc/stick_breaking/reweighting.py for why NUTS cannot run under the adaptive prior itself.
    sampling_prior = build_component_prior(data, options, use_kappa_divisor=not prior.adaptive)
    settings = StageSettings(options.sticks or _choose_stick_count(data.n, options.alpha))
    initial_k_values = choose_initial_k_values(min(data.n, settings.stick_count * 2 // 3), options.chains)
    chains = [
        StickBreakingChain(rng, data.y, sampling_prior, prior, options.alpha, settings, initial_k)
        for rng, initial_k in zip(run.generators(options.chains), initial_k_values, strict=True)
    ]
    draws = run_stages(chains, settings, options, run, options.ess, options.effort)

    k_draws, stick_count = draws.traces["k"], settings.stick_count
    divergences = int(draws.traces["diverged"].sum())
    last_stick_occupancy = draws.traces["last_occupied"].mean()
    problems = []
    if are_weights_degenerate(draws.traces["log_weight"], options.effort):
        problems.append(
            "NUTS rarely visits the most probable K under the adaptive prior; try its option prior=fixed"
        )
    if divergences > MAX_DIVERGENCE_RATE * k_draws.size:
        problems.append(
            f"{divergences:,} of {k_draws.size:,} draws diverged, more than {MAX_DIVERGENCE_RATE:.1%}"
        )
    if last_stick_occupancy >= MAX_LAST_STICK_OCCUPANCY:
        problems.append(
            f"the last of {stick_count} sticks was occupied in {last_stick_occupancy:.1%} of draws; "
            "raise its option sticks"
        )
    process = build_dirichlet_process(options.alpha)
    model = describe_model(process, describe_component_prior(prior))
    method = (
        f"{model} It was written in PyMC with {stick_count} sticks, the last one closed and occupied in "
        f"{last_stick_occupancy:.2%} of draws, and sampled by nutpie's NUTS with the allocations summed out. "
        "Occupied clusters were counted by drawing the allocations afterwards."
    )
    if prior.adaptive:
        method += " NUTS ran with a lower rate for k0, and its draws were reweighted to this prior."
    return RawFit(
        k_draws=k_draws,
        mixtures=draws.to_normal_mixtures(),
        log_posterior=draws.traces["log_posterior"],
        other_counts={"weights above 1/n": draws.traces["large_weight_count"]},
        traces={"alpha": draws.traces["alpha"]} if options.alpha is None else {},
        divergences=divergences,
        problems=tuple(problems),
        model=model,
        method=method,
        **compute_k_prior_fields(process, build_sensitivity_priors(options.alpha), data.n, k_draws, run),
    )


def _choose_stick_count(n: int, alpha: float | None) -> int:
    """Return the T <= 100 at which the last stick's expected rows, n (alpha / (1 + alpha))^(T - 1), are 1 / 200."""
    return min(100, 1 + math.ceil(math.log(200 * n) / math.log1p(1 / (alpha or 1.5))))
