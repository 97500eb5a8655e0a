"""`em` against other searches over K by BIC, on one core."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.inputs import DEFAULT_PROPORTIONS, simulate_separated_groups
from benchmarks.mixcount_runs import run_em_search
from benchmarks.peers import run_r_search, run_sklearn_search
from benchmarks.records import BenchmarkResult, BenchmarkSettings, CorrectnessCheck
from benchmarks.timing import SearchRun

BIC_TOLERANCE = 0.1  # two EM runs that converge to the same optimum differ by less than this


def measure_normal_search(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare with the faster of mclust and scikit-learn, with common and free covariances and mclust's K of 1 to 9."""
    proportions = (0.3, 0.25, 0.2, 0.15, 0.1)
    true_k, max_k = len(proportions), 9
    values = simulate_separated_groups(
        settings.create_rng(1), settings.scale_count(10_000, 5000), 10, proportions
    )
    em_runs = _run_em_after_warmup(
        settings, values, max_k, distribution="normal", covariance=["common", "free"]
    )
    runs_by_peer = {
        "mclust": [run_r_search("mclust", values, max_k, settings.seed)],
        "scikit-learn": settings.run_repeats(
            partial(run_sklearn_search, values, max_k, covariance_types=("tied", "full"))
        ),
    }
    faster_peer = min(
        runs_by_peer, key=lambda peer: np.median([run.cpu_seconds for run in runs_by_peer[peer]])
    )
    peer_runs = [run for runs in runs_by_peer.values() for run in runs]
    bic_differences = {
        k: min(run.scores.get(k, -np.inf) for run in em_runs) - max(run.scores[k] for run in peer_runs)
        for k in range(1, max_k + 1)
    }
    no_worse_count = sum(difference > -BIC_TOLERANCE for difference in bic_differences.values())
    # Above the true K the methods reach different local optima, so only the BIC at the true K must match.
    bic_check = CorrectnessCheck(
        f"at the true K our BIC is {bic_differences[true_k]:+.2f} from their best, and it is no worse at "
        f"{no_worse_count} of {max_k} K, of which it scored {len(em_runs[0].scores)}",
        bic_differences[true_k] > -BIC_TOLERANCE,
    )
    description = f"{faster_peer}, the faster peer / `em`, normal, {len(values):,} rows in 10 columns"
    yield _compare_searches(description, em_runs, runs_by_peer[faster_peer], true_k, 10, bic_check)


def measure_skewed_search(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare with mixsmsn and teigen for K up to 5, each on groups that it can model and with its covariances."""
    rng = settings.create_rng(2)
    n, max_k = settings.scale_count(1000, 300), 5

    def sample_gamma(size: tuple[int, int]) -> np.ndarray:
        return (rng.gamma(6, size=size) - 6) / np.sqrt(6)

    def sample_student_t(size: tuple[int, int]) -> np.ndarray:
        return rng.normal(size=size) / np.sqrt(rng.chisquare(6, (size[0], 1)) / 4)

    for peer, column_count, sample_noise, covariance in (
        ("mixsmsn", 1, sample_gamma, ["free"]),
        ("teigen", 4, sample_student_t, ["common", "proportional", "free", "diagonal"]),
    ):
        values = simulate_separated_groups(rng, n, column_count, sample_noise=sample_noise)
        em_runs = _run_em_after_warmup(settings, values, max_k, distribution="skewed", covariance=covariance)
        peer_runs = [run_r_search(peer, values, max_k, settings.seed)]
        description = f"{peer} / `em`, skewed, {n:,} rows in {column_count} column(s)"
        yield _compare_searches(
            description, em_runs, peer_runs, len(DEFAULT_PROPORTIONS), 20, CorrectnessCheck()
        )


def _run_em_after_warmup(
    settings: BenchmarkSettings, values: np.ndarray, max_k: int, **options: Any
) -> list[SearchRun]:
    """Return a run for each repeat, after a discarded run that loads the compiled code."""
    run_em_search(values, max_k, settings.seed, **options)
    return settings.run_repeats(partial(run_em_search, values, max_k, **options))


def _compare_searches(
    description: str,
    em_runs: list[SearchRun],
    peer_runs: list[SearchRun],
    true_k: int,
    target: float,
    extra_check: CorrectnessCheck,
) -> BenchmarkResult:
    """Return the peer's CPU time over that of `em`, which must select `true_k` in every run."""
    em_ks, peer_ks = (", ".join(str(run.k) for run in runs) for runs in (em_runs, peer_runs))
    messages = [f"K is {true_k}: ours gave {em_ks} and the peer {peer_ks}", extra_check.description]
    passed = extra_check.passed and all(run.k == true_k for run in em_runs)
    return BenchmarkResult(
        description,
        "CPU s",
        [run.cpu_seconds for run in peer_runs],
        [run.cpu_seconds for run in em_runs],
        target,
        CorrectnessCheck("; ".join(filter(None, messages)), passed),
    )
