"""The wall time and memory that a verdict takes, with default options on every core."""

import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.inputs import DEFAULT_PROPORTIONS, simulate_separated_groups
from benchmarks.mixcount_runs import REPOSITORY_ROOT, WorkflowRun, run_workflow
from benchmarks.peers import run_mclust_loop
from benchmarks.records import BenchmarkResult, BenchmarkSettings, CorrectnessCheck
from benchmarks.timing import measure_command
from mixcount.processes import SINGLE_THREAD_ENVIRONMENT
from mixcount.study.peers import import_peer_module

MAX_MCLUST_DATASETS = 400  # its time is linear in the number of datasets, and is extrapolated from this many
MIN_ACCURACY = 0.95  # over many small datasets, of which a few are ambiguous

_build_result = partial(BenchmarkResult, is_lower_better=True)


class _IsolatedRun(NamedTuple):
    wall_seconds: float
    k: int
    peak_mb: float


class _ManyDatasetsRun(NamedTuple):
    values: np.ndarray  # (datasets, 150)
    true_ks: np.ndarray  # (datasets,)
    run: WorkflowRun


def measure_many_datasets(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare a run on 2,000 datasets under `--by` with a loop of default `Mclust()` calls."""
    values, true_ks, run = _run_many_datasets(settings, settings.scale_count(2000))
    mclust_seconds, mclust_ks = run_mclust_loop(values[:MAX_MCLUST_DATASETS], settings.seed)
    mclust_accuracy = np.mean(mclust_ks == true_ks[:MAX_MCLUST_DATASETS])
    message, passed = _check_accuracy(run, true_ks)
    message += f"; mclust, timed on {len(mclust_ks)} and scaled up, in {mclust_accuracy:.1%}"
    extrapolated_seconds = mclust_seconds * len(true_ks) / len(mclust_ks)
    description = f"`mixcount run --by`, {len(true_ks):,} datasets of 150 rows / a loop of stock mclust"
    check = CorrectnessCheck(message, passed)
    yield _build_result(description, "s", [run.wall_seconds], [extrapolated_seconds], 0.5, check)


def measure_million_rows(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare the verdict of `mixcount.compare` with scikit-learn by BIC over 1 to 12 components."""
    import_peer_module("sklearn", "scikit-learn")
    proportions = (0.25, 0.2, 0.15, 0.01, 0.14, 0.1, 0.1, 0.05)
    true_k = len(proportions)
    values = simulate_separated_groups(
        settings.create_rng(3), settings.scale_count(1_000_000, 20_000), 10, proportions
    )
    subsample = values[: len(values) // 10]
    _run_isolated("mixcount", subsample, settings.seed)  # fills the compile cache
    # Threads can slow scikit-learn down, so it runs with the faster setting.
    peer_environment = min(
        ({}, SINGLE_THREAD_ENVIRONMENT),
        key=lambda environment: (
            _run_isolated("scikit-learn", subsample, settings.seed, environment).wall_seconds
        ),
    )
    run = _run_isolated("mixcount", values, settings.seed)
    peer_run = _run_isolated("scikit-learn", values, settings.seed, peer_environment)
    check = CorrectnessCheck(f"K is {true_k}: ours gave {run.k} and the peer {peer_run.k}", run.k == true_k)
    description = f"the verdict on {len(values):,} rows in 10 columns / scikit-learn by BIC"
    yield _build_result(description, "s", [run.wall_seconds], [peer_run.wall_seconds], 1 / 15, check)
    yield _build_result("its peak memory / 2 GB", "MB", [run.peak_mb], [2000], 1, check)


def measure_scaling(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Multiply the rows, the columns and the datasets by 10. Time may be quadratic in columns, as a covariance is."""
    n = settings.scale_count(10_000, 1000)
    dataset_count = settings.scale_count(2000)
    run_workflow(_simulate_table(settings, n, 3), "--column", "*")  # fills the compile cache
    base_run, tall_run, wide_run = (
        run_workflow(_simulate_table(settings, *shape), "--column", "*")
        for shape in ((n, 3), (10 * n, 3), (n, 30))
    )
    many = _run_many_datasets(settings, dataset_count)
    few = _run_many_datasets(settings, dataset_count // 10)
    many_check = _check_accuracy(many.run, many.true_ks)
    for description, large, small, time_target, check in (
        (f"{10 * n:,} rows / {n:,}, in 3 columns", tall_run, base_run, 10, check_k([tall_run, base_run])),
        (f"30 columns / 3, of {n:,} rows", wide_run, base_run, 100, check_k([wide_run, base_run])),
        (f"{dataset_count:,} datasets / {dataset_count // 10:,}", many.run, few.run, 10, many_check),
    ):
        yield _build_result(
            f"time, {description}", "s", [large.wall_seconds], [small.wall_seconds], time_target, check
        )
        yield _build_result(f"memory, {description}", "MB", [large.peak_mb], [small.peak_mb], 10, check)


def _run_isolated(
    method: str, values: np.ndarray, seed: int, environment: dict[str, str] | None = None
) -> _IsolatedRun:
    with TemporaryDirectory(prefix="mixcount-") as directory:
        file = Path(directory, "values.npy")
        np.save(file, values)
        command = [sys.executable, "-m", "benchmarks.isolated_run", method, file, seed]
        usage = measure_command(command, REPOSITORY_ROOT, environment)
    wall_seconds, k = usage.output.split()[-2:]
    return _IsolatedRun(float(wall_seconds), int(k), usage.peak_mb)


def _simulate_table(settings: BenchmarkSettings, n: int, d: int, repeat: int = 0) -> pd.DataFrame:
    return pd.DataFrame(simulate_separated_groups(settings.create_rng(4, n, d, repeat), n, d)).add_prefix("x")


def run_small_dataset(
    settings: BenchmarkSettings, repeat: int, checkout: Path = REPOSITORY_ROOT
) -> WorkflowRun:
    """Return the run of `checkout` on sample number `repeat` of 300 rows."""
    return run_workflow(_simulate_table(settings, 300, 1, repeat), checkout=checkout)


@cache
def run_small_datasets(settings: BenchmarkSettings) -> list[WorkflowRun]:
    """Return a run on a new sample of 300 rows for each repeat, after a discarded run that fills the compile cache."""
    return [run_small_dataset(settings, repeat) for repeat in range(settings.repeats + 1)][1:]


@cache
def _run_many_datasets(settings: BenchmarkSettings, count: int) -> _ManyDatasetsRun:
    """Return `count` simulated datasets of 1 to 3 groups, and one run on all of them."""
    run_small_datasets(settings)  # fills the compile cache
    rng = settings.create_rng(5, count)
    true_ks = rng.integers(1, len(DEFAULT_PROPORTIONS) + 1, count)
    values = np.array(
        [simulate_separated_groups(rng, 150, 1, DEFAULT_PROPORTIONS[:k])[:, 0] for k in true_ks]
    )
    table = pd.DataFrame(
        {"set": np.repeat([f"set{index}" for index in range(count)], 150), "x": values.ravel()}
    )
    return _ManyDatasetsRun(values, true_ks, run_workflow(table, "--by", "set"))


def check_k(runs: list[WorkflowRun]) -> CorrectnessCheck:
    """Return whether every run found the groups of `DEFAULT_PROPORTIONS`."""
    true_k = len(DEFAULT_PROPORTIONS)
    ks = [k for run in runs for k in run.k_by_dataset.values()]
    return CorrectnessCheck(f"K is {true_k}: ours gave {', '.join(map(str, ks))}", set(ks) == {true_k})


def _check_accuracy(run: WorkflowRun, true_ks: np.ndarray) -> CorrectnessCheck:
    accuracy = np.mean([run.k_by_dataset.get(f"data/set{index}") == k for index, k in enumerate(true_ks)])
    return CorrectnessCheck(f"our K is right in {accuracy:.1%}", bool(accuracy >= MIN_ACCURACY))
