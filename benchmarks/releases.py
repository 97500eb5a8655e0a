"""The wall time of this checkout against that of an earlier release, with the same interpreter and libraries."""

import compileall
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.latency import check_k, run_small_dataset
from benchmarks.mixcount_runs import REPOSITORY_ROOT, WorkflowRun, measure_workflow
from benchmarks.records import BenchmarkResult, BenchmarkSettings, CorrectnessCheck
from mixcount.errors import UnavailableError

TARGET_RATIO = 0.5
WORKFLOW_DIRECTORIES = ("workflow", "backends", "data", "profiles")
WORKFLOW_FILES = ("Snakefile", "config.yaml")


def measure_small_dataset(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare `mixcount run` on 300 rows. The two checkouts take turns, since a machine's speed drifts."""
    baseline = _require_baseline(settings)
    # The first pair fills the compile caches.
    pairs = [
        (run_small_dataset(settings, repeat), run_small_dataset(settings, repeat, baseline))
        for repeat in range(settings.repeats + 1)
    ][1:]
    runs = [run for run, _ in pairs]
    baseline_seconds = [run.wall_seconds for _, run in pairs]
    description = "`mixcount run`, 300 rows / the baseline"
    seconds = [run.wall_seconds for run in runs]
    yield BenchmarkResult(description, "s", seconds, baseline_seconds, TARGET_RATIO, check_k(runs), True)


def measure_first_workflow(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare the galaxy comparison by `snakemake --cores 4`, with nothing compiled."""
    baseline_run, run = map(_run_first_workflow, (_require_baseline(settings), REPOSITORY_ROOT))
    k = run.k_by_dataset["galaxy"]
    check = CorrectnessCheck(f"no fit failed, and the verdict is {k}", k is not None)
    description = "the first `snakemake --cores 4` / the baseline"
    yield BenchmarkResult(
        description, "s", [run.wall_seconds], [baseline_run.wall_seconds], TARGET_RATIO, check, True
    )


def _require_baseline(settings: BenchmarkSettings) -> Path:
    if settings.baseline_directory is None:
        raise UnavailableError("Give --baseline DIRECTORY.")
    return settings.baseline_directory


def _run_first_workflow(checkout: Path) -> WorkflowRun:
    """Run Snakemake in a copy of `checkout` that has bytecode, as `./run` leaves it, and an empty home directory."""
    with TemporaryDirectory(prefix="mixcount-") as home:
        copy = Path(home, "checkout")
        for name in WORKFLOW_DIRECTORIES:
            shutil.copytree(checkout / name, copy / name)
        for name in WORKFLOW_FILES:
            shutil.copy(checkout / name, copy)
        compileall.compile_dir(copy, quiet=2)
        # The cache directory depends on XDG_CACHE_HOME on Linux, and on HOME on macOS.
        return measure_workflow(
            ["snakemake", "--cores", 4], copy, copy, {"XDG_CACHE_HOME": home, "HOME": home}
        )
