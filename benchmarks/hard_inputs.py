"""The slowest inputs, each against the run on 300 rows."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

import mixcount
from benchmarks.inputs import DEFAULT_PROPORTIONS, simulate_separated_groups
from benchmarks.latency import run_small_datasets
from benchmarks.mixcount_runs import run_workflow
from benchmarks.records import BenchmarkResult, BenchmarkSettings, CorrectnessCheck
from mixcount.backends.cross_checks import get_cross_check, get_skip_reason
from mixcount.errors import UnavailableError
from mixcount.interface import Run
from mixcount.numerics.compile_events import wrap_compilation
from mixcount.study.labeled_files import find_labeled_files, read_labeled_file

TARGET_RATIO = 4
SLOWEST_FILE_COUNT = 4
CROSS_CHECKED_FILE_COUNT = 2
ALL_COLUMNS = ("--column", "*")


class _HardInput(NamedTuple):
    description: str
    table: pd.DataFrame
    arguments: tuple[str, ...]
    true_k: int


class _RankedFile(NamedTuple):
    file: Path
    cpu_seconds: float  # of `em` and its report, without compilation
    value_count: int
    k: int | None
    true_k: int


def measure_hard_inputs(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Time `mixcount run` on each simulated input, after a run that fills the compile cache."""
    simulators: list[Callable[[BenchmarkSettings, np.random.Generator], _HardInput]]
    simulators = [_simulate_wide_data, _simulate_ratings, _simulate_many_groups, _simulate_nested_cells]
    for index, simulate in enumerate(simulators):
        description, table, arguments, true_k = simulate(settings, settings.create_rng(6, index))
        run_workflow(table, *arguments)
        run = run_workflow(table, *arguments)
        k = run.k_by_dataset["data"]
        check = CorrectnessCheck(f"K is {true_k}: ours gave {k}", k == true_k)
        yield _compare_with_small_run(settings, description, run.wall_seconds, check)


def measure_labeled_files(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Rank the labeled files by one fit each, and time `mixcount run` on those that may be the slowest."""
    if settings.labeled_directory is None:
        raise UnavailableError("Give --labelled DIRECTORY.")
    files = find_labeled_files(settings.labeled_directory)[0]
    with ProcessPoolExecutor() as pool:
        ranked = list(
            pool.map(_rank_file, files[: settings.scale_count(len(files), 2)], repeat(settings.seed))
        )
    ranked.sort(key=lambda entry: -entry.cpu_seconds)
    # The command also runs mclust on small files, and its time grows with their size.
    cross_check = get_cross_check("mclust")
    cross_checked = [
        entry for entry in ranked if not get_skip_reason(cross_check, 1, entry.value_count, "auto")
    ]
    cross_checked.sort(key=lambda entry: -entry.value_count)
    seconds_by_name = {
        entry.file.name: run_workflow(read_labeled_file(entry.file).table, *ALL_COLUMNS).wall_seconds
        for entry in dict.fromkeys(ranked[:SLOWEST_FILE_COUNT] + cross_checked[:CROSS_CHECKED_FILE_COUNT])
    }
    timings = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in seconds_by_name.items())
    ks = [entry.k for entry in ranked]
    check = CorrectnessCheck(
        f"{timings}; the median fit and report take {np.median([entry.cpu_seconds for entry in ranked]):.2f} CPU s; "
        f"K is right in {sum(entry.k == entry.true_k for entry in ranked)}, and {ks.count(None)} have no verdict",
        None not in ks,
    )
    description = f"the slowest of {len(ranked)} labelled sets"
    yield _compare_with_small_run(settings, description, max(seconds_by_name.values()), check)


def _rank_file(file: Path, seed: int) -> _RankedFile:
    sample, timer = read_labeled_file(file), Run()
    start_time = time.process_time()
    with wrap_compilation(timer.untimed), TemporaryDirectory(prefix="mixcount-") as directory:
        fit = mixcount.fit(sample.table, "em", seed, column="*")
        comparison = mixcount.Comparison(fit.dataset, {"em": fit})
        comparison.to_html(Path(directory, "report.html"))
    cpu_seconds = time.process_time() - start_time - timer.untimed_cpu_seconds
    return _RankedFile(file, cpu_seconds, fit.dataset.values.size, comparison.verdict.k, sample.k)


def _compare_with_small_run(
    settings: BenchmarkSettings, description: str, seconds: float, check: CorrectnessCheck
) -> BenchmarkResult:
    small_seconds = float(np.median([run.wall_seconds for run in run_small_datasets(settings)]))
    description = f"`mixcount run`, {description} / 300 rows"
    return BenchmarkResult(description, "s", [seconds], [small_seconds], TARGET_RATIO, check, True)


def _simulate_wide_data(settings: BenchmarkSettings, rng: np.random.Generator) -> _HardInput:
    n, d = settings.scale_count(1050, 200), settings.scale_count(100, 5)
    values = simulate_separated_groups(rng, n, d)
    values[rng.random((n, d)) < 0.05] = np.nan
    description = f"{n:,} rows in {d} columns with 5% missing"
    return _HardInput(
        description, pd.DataFrame(values).add_prefix("x"), ALL_COLUMNS, len(DEFAULT_PROPORTIONS)
    )


def _simulate_ratings(settings: BenchmarkSettings, rng: np.random.Generator) -> _HardInput:
    n, d, k = settings.scale_count(1000, 200), settings.scale_count(100, 10), len(DEFAULT_PROPORTIONS)
    means = rng.uniform(1.5, 4.5, (k, d))[rng.choice(k, n, p=DEFAULT_PROPORTIONS)]
    ratings = rng.normal(means, 0.8).round().clip(1, 5).astype(int)
    return _HardInput(f"{n:,} rows of {d} ratings", pd.DataFrame(ratings).add_prefix("item"), ALL_COLUMNS, k)


def _simulate_many_groups(settings: BenchmarkSettings, rng: np.random.Generator) -> _HardInput:
    k = settings.scale_count(100, 5)
    values = simulate_separated_groups(rng, 100 * k, 1, [1] * k)
    return _HardInput(
        f"{k} groups in one column of {len(values):,} rows", pd.DataFrame(values, columns=["x"]), (), k
    )


def _simulate_nested_cells(settings: BenchmarkSettings, rng: np.random.Generator) -> _HardInput:
    """Return cells in three markers, whose mixing proportions vary between 15 samples in 3 conditions."""
    n, sample_count, k = settings.scale_count(150_000, 3000), 15, len(DEFAULT_PROPORTIONS)
    samples = np.arange(n) * sample_count // n
    proportions = rng.dirichlet(40 * np.array(DEFAULT_PROPORTIONS), sample_count)
    groups = rng.multinomial(1, proportions[samples]).argmax(axis=1)
    table = pd.DataFrame(rng.normal(6 * np.eye(k)[groups])).add_prefix("marker")
    table["sample"] = np.char.add("sample", samples.astype(str))
    table["condition"] = np.char.add("condition", (samples % 3).astype(str))
    arguments = ("--column", "marker*", "--sample-id", "sample", "--share-by", "condition")
    return _HardInput(f"{n:,} cells in {sample_count} samples", table, arguments, k)
