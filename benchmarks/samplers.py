"""The MCMC backends against their peers, each on the same model and sample."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from benchmarks.inputs import GALAXY_ROW_COUNT, OVERLAPPING_WEIGHTS, load_galaxy, simulate_overlapping_groups
from benchmarks.mixcount_runs import run_sampler, run_workflow
from benchmarks.peers import run_r_sampler
from benchmarks.pymc_baseline import run_pymc_baseline
from benchmarks.records import BenchmarkResult, BenchmarkSettings, CorrectnessCheck
from benchmarks.timing import SamplerRun, pool_chains
from mixcount.selection.verdict.agreement import compare_posteriors

MAX_PEER_RHAT = 1.05  # of K, over all of a peer's chains
MIN_PEER_ESS = 100  # summed over the repeats; a ratio that is based on fewer is marked as imprecise
# The draws per chain of BNPmix's exact methods, by n. A sweep of MAR is O(n^2), and SLI mixes slowly. ICS is
# approximate, so it is excluded.
BNPMIX_DRAW_COUNTS = {
    "BNPmix MAR": {GALAXY_ROW_COUNT: 20_000, 1000: 1500, 10_000: 60},
    "BNPmix SLI DEP": {GALAXY_ROW_COUNT: 30_000, 1000: 15_000, 10_000: 5000},
    "BNPmix SLI INDEP": {GALAXY_ROW_COUNT: 30_000, 1000: 8000, 10_000: 2500},
}


def compare_with_bnpmix(n: int, target: float, settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare `dp_gibbs` with BNPmix's fastest exact method."""
    values = _get_sample(n, settings)
    runs = {
        method: _run_peer(settings, method, values, draw_counts[n])
        for method, draw_counts in BNPMIX_DRAW_COUNTS.items()
    }
    fastest = max(
        runs, key=lambda method: np.nan_to_num(np.median([run.ess_per_second for run in runs[method]]))
    )
    # The fastest method may not have mixed, so the posterior is checked against the one with the largest ESS.
    reference = max(runs, key=lambda method: min(np.nan_to_num(run.ess) for run in runs[method]))
    sample_name = "galaxy" if n == GALAXY_ROW_COUNT else f"n = {n:,}"
    gibbs_runs = {f"`dp_gibbs` / {fastest}, its best, {sample_name}": _run_fixed_length_gibbs(n, settings)}
    if n == GALAXY_ROW_COUNT:
        gibbs_runs["the same, with our default stopping"] = settings.run_repeats(
            partial(run_sampler, "dp_gibbs", values, prior="fixed", alpha=1.0)
        )
    for description, backend_runs in gibbs_runs.items():
        check = _check_agreement(backend_runs, runs[reference], prefix=f"with {reference}, ")
        yield _compare_efficiency(description, backend_runs, runs[fastest], target, check)


def compare_with_nimble(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare `dp_gibbs` with nimble's dCRP."""
    peer_runs = _run_peer(settings, "nimble", load_galaxy(), 20_000)
    backend_runs = _run_fixed_length_gibbs(GALAXY_ROW_COUNT, settings)
    yield _compare_efficiency("`dp_gibbs` / nimble, galaxy", backend_runs, peer_runs, 64)


def compare_with_nmix(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare `rjmcmc` with Green's program. The default priors of both are Richardson and Green's."""
    peer_runs = _run_peer(settings, "Nmix", load_galaxy(), 4000)
    backend_runs = settings.run_repeats(partial(run_sampler, "rjmcmc", load_galaxy()))
    yield _compare_efficiency("`rjmcmc` / Nmix, galaxy", backend_runs, peer_runs, 3)


def compare_with_pymc(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare both DP backends with the PyMC baseline. Its model differs, so they are checked against each other."""
    values = load_galaxy()
    baseline_runs = settings.run_repeats(
        lambda seed: run_pymc_baseline(values, seed, settings.scale_count(2000))
    )
    targets = {"dp_gibbs": 4000, "pymc_dp": 50}
    runs = {
        backend: settings.run_repeats(partial(run_sampler, backend, values, prior="fixed"))
        for backend in targets
    }
    check = _check_agreement(runs["dp_gibbs"], runs["pymc_dp"], prefix="`dp_gibbs` and `pymc_dp`: ")
    for backend, target in targets.items():
        yield _compare_efficiency(
            f"`{backend}` / PyMC baseline, galaxy", runs[backend], baseline_runs, target, check
        )


def measure_large_samples(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare `mfm` on 100,000 and 1,000,000 rows with one default `Mclust()` call on 100,000."""
    n = settings.scale_count(100_000)
    true_k = len(OVERLAPPING_WEIGHTS)
    peer_runs = run_r_sampler("mclust", _get_sample(n, settings), settings, 1, 1)
    peer_ks = ", ".join(str(run.mode) for run in peer_runs)
    for row_count, target in ((n, 0.5), (settings.scale_count(1_000_000), 5)):
        runs = settings.run_repeats(partial(run_sampler, "mfm", _get_sample(row_count, settings)))
        correct_count = sum(run.converged and run.mode == true_k for run in runs)
        message = f"ours converged on the true K = {true_k} in {correct_count} of {len(runs)}; the peer gave {peer_ks}"
        yield BenchmarkResult(
            f"`mfm` at n = {row_count:,} / stock mclust at n = {n:,}",
            "s",
            [run.wall_seconds for run in runs],
            [run.wall_seconds for run in peer_runs],
            target,
            CorrectnessCheck(message, correct_count == len(runs)),
            is_lower_better=True,
        )


def measure_galaxy_workflow(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare the entire galaxy comparison with the PyMC baseline's sampling time, each on two cores."""
    run_workflow(None, "--cores", 2)  # fills the compile cache
    baseline = run_pymc_baseline(load_galaxy(), settings.seed, settings.scale_count(2000), cores=2)
    yield BenchmarkResult(
        "galaxy workflow / baseline's sampling, two cores",
        "s",
        [run_workflow(None, "--cores", 2).wall_seconds for _ in range(settings.repeats)],
        [baseline.wall_seconds],
        1,
        CorrectnessCheck(),
        is_lower_better=True,
    )


def measure_parallel_speedup(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare each sampler on one core and on two, which must give the same draws."""
    draw_counts = {"dp_gibbs": 50_000, "mfm": 50_000, "rjmcmc": 50_000, "pymc_dp": 500}
    for backend, draw_count in draw_counts.items():
        run_backend = partial(run_sampler, backend, load_galaxy(), draws=settings.scale_count(draw_count))
        serial_runs, parallel_runs = (
            settings.run_repeats(partial(run_backend, cores=cores)) for cores in (1, 2)
        )
        are_equal = all(
            np.array_equal(serial.k_draws, parallel.k_draws)
            for serial, parallel in zip(serial_runs, parallel_runs, strict=True)
        )
        yield BenchmarkResult(
            f"`{backend}` on one core / on two, galaxy",
            "s",
            [run.wall_seconds for run in serial_runs],
            [run.wall_seconds for run in parallel_runs],
            1.7,
            CorrectnessCheck("the same draws" if are_equal else "DIFFERENT draws", are_equal),
        )


def _get_sample(n: int, settings: BenchmarkSettings) -> np.ndarray:
    return load_galaxy() if n == GALAXY_ROW_COUNT else simulate_overlapping_groups(settings.create_rng(n), n)


def _run_peer(
    settings: BenchmarkSettings, peer: str, values: np.ndarray, draw_count: int
) -> list[SamplerRun]:
    return run_r_sampler(peer, values, settings, 2, settings.scale_count(draw_count))


@cache
def _run_fixed_length_gibbs(n: int, settings: BenchmarkSettings) -> list[SamplerRun]:
    """Return runs of `dp_gibbs` without its stopping rule, as the peers have none."""
    draw_count = settings.scale_count(50_000 if n == GALAXY_ROW_COUNT else 8000)
    return settings.run_repeats(
        partial(run_sampler, "dp_gibbs", _get_sample(n, settings), prior="fixed", alpha=1.0, draws=draw_count)
    )


def _check_agreement(first: list[SamplerRun], second: list[SamplerRun], prefix: str = "") -> CorrectnessCheck:
    """Return whether the two pooled posteriors of K agree within Monte Carlo error."""
    agreement = compare_posteriors(("ours", "theirs"), pool_chains(first), pool_chains(second))
    difference = abs(agreement.difference)
    detail = f"P(K = {agreement.k}) differs by {difference:.3f}, or {difference / agreement.error:.1f} errors"
    outcome = "agree" if agreement.agree else "DISAGREE"
    return CorrectnessCheck(f"{prefix}posteriors {outcome} ({detail})", agreement.agree)


def _compare_efficiency(
    description: str,
    backend_runs: list[SamplerRun],
    peer_runs: list[SamplerRun],
    target: float,
    agreement: CorrectnessCheck | None = None,
) -> BenchmarkResult:
    """Return the backend's ESS per second over the peer's. `agreement` defaults to that of these two posteriors."""
    agreement = agreement or _check_agreement(backend_runs, peer_runs)
    messages = [agreement.description]
    converged = all(run.converged for run in backend_runs)
    if not converged:
        messages.append("ours did NOT converge")
    if (ess := np.nansum([run.ess for run in peer_runs])) < MIN_PEER_ESS:
        messages.append(f"imprecise, as the peer made only {ess:.0f} effective draws")
    diagnostics = pool_chains(peer_runs).diagnostics
    assert diagnostics is not None
    if (rhat := diagnostics.rhat or 1.0) > MAX_PEER_RHAT:
        messages.append(f"the peer's chains disagree (R-hat {rhat:.2f})")
    return BenchmarkResult(
        description,
        "ESS/s",
        [run.ess_per_second for run in backend_runs],
        [run.ess_per_second for run in peer_runs],
        target,
        CorrectnessCheck("; ".join(messages), converged and agreement.passed),
    )
