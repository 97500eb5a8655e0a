"""Burn in the chains and run them to convergence, restarting with more sticks or a smaller step size if needed."""

from collections.abc import Sequence

import numpy as np

from mixcount.interface import Run, SamplerOptions
from mixcount.mcmc.chains import DEFAULT_DRAW_COUNT, ChainDraws, advance_chains, concatenate_trace, run_chains
from mixcount.mcmc.stick_breaking.chain import StageSettings, StickBreakingChain
from mixcount.mcmc.stick_breaking.reweighting import compute_relative_ess
from mixcount.postprocessing import diagnostics

MAX_LAST_STICK_OCCUPANCY = 0.01  # a fraction of the draws
MAX_DIVERGENCE_RATE = 0.001
_MAX_STICK_COUNT = 500
_MAX_PILOT_RUNS = 10
_MAX_PILOT_RHAT = 1.3  # above this, no run within the budget would converge
_FALLBACK_TARGET_ACCEPT = 0.995  # after too many divergences
_MIN_RELATIVE_ESS = 0.1  # of the importance weights
_COST_BUDGET = 2.2e10  # in the unit of the trace "cost"
# Iterations per chain.
_PILOT_TUNING_STEPS = 150
_PILOT_DRAWS = 100
_STAGE_TUNING_STEPS = 300
_INITIAL_DRAWS = 1200
_MIN_DRAWS = 300


def are_weights_degenerate(log_weights: np.ndarray, effort: float) -> bool:
    """Return whether the importance weights' effective sample size is too low to converge within the budget."""
    return compute_relative_ess(log_weights) * effort < _MIN_RELATIVE_ESS


def run_stages(
    chains: Sequence[StickBreakingChain],
    settings: StageSettings,
    options: SamplerOptions,
    run: Run,
    min_ess: int,
    effort: float,
) -> ChainDraws:
    """Return the draws of a run of the length in `options` or, by default, until convergence or the end of the budget.

    The chains share `settings`, which this function modifies. `effort` multiplies the budget.
    """
    is_automatic = options.draws is None and options.burn is None
    # Tuning replaces the burn-in.
    overrides = {} if is_automatic else {"burn": 0, "draws": options.draws or DEFAULT_DRAW_COUNT}
    while True:
        pilot = _run_pilots(chains, settings, run.cores)
        budgeted_iterations = int(
            effort * _COST_BUDGET / concatenate_trace(pilot, "cost").sum() * _PILOT_DRAWS
        )
        max_draws = max(_MIN_DRAWS, budgeted_iterations - 3 * _STAGE_TUNING_STEPS)
        if are_weights_degenerate(concatenate_trace(pilot, "log_weight"), effort):
            max_draws = _MIN_DRAWS  # a short run is enough to report the failure
        # nutpie requires at least one tuning step.
        settings.tuning_steps = _STAGE_TUNING_STEPS if options.burn is None else max(1, options.burn)
        initial_draws = min(_INITIAL_DRAWS, max_draws)
        draws = run_chains(
            chains, options.model_copy(update=overrides), run, initial_draws, max_draws, min_ess
        )
        if is_automatic and max_draws < _INITIAL_DRAWS:  # the budget does not allow a restart
            return draws
        if _extend_truncation(settings, draws.traces["last_occupied"]):
            continue
        has_few_divergences = draws.traces["diverged"].mean() <= MAX_DIVERGENCE_RATE
        if not is_automatic or has_few_divergences or settings.target_accept == _FALLBACK_TARGET_ACCEPT:
            return draws
        settings.target_accept = _FALLBACK_TARGET_ACCEPT


def _run_pilots(
    chains: Sequence[StickBreakingChain], settings: StageSettings, cores: int
) -> list[list[ChainDraws]]:
    """Repeat short runs until the chains' log likelihoods agree and the sticks suffice, and return the last run."""
    settings.tuning_steps = _PILOT_TUNING_STEPS
    for _ in range(_MAX_PILOT_RUNS):
        pilot = [advance_chains(chains, cores, _PILOT_DRAWS, 0)]
        rhat = diagnostics.compute_rhat(concatenate_trace(pilot, "log_posterior")) or 1.0
        if rhat < _MAX_PILOT_RHAT and not _extend_truncation(
            settings, concatenate_trace(pilot, "last_occupied")
        ):
            break
    return pilot


def _extend_truncation(settings: StageSettings, last_occupied: np.ndarray) -> bool:
    """Increase the stick count by half if the last stick is occupied too often, and return whether it changed."""
    if last_occupied.mean() < MAX_LAST_STICK_OCCUPANCY or settings.stick_count == _MAX_STICK_COUNT:
        return False
    settings.stick_count = min(_MAX_STICK_COUNT, settings.stick_count + max(8, settings.stick_count // 2))
    return True
