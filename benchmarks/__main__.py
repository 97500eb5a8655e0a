"""Run the benchmarks and print a Markdown table of ratios."""

import argparse
import os
import platform
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from mixcount.processes import SINGLE_THREAD_ENVIRONMENT

# Limit this process to one BLAS thread. The variables must be set before numpy is imported.
os.environ.update(SINGLE_THREAD_ENVIRONMENT)

import numpy as np

from benchmarks import hard_inputs, latency, releases, samplers, searches, structure
from benchmarks.inputs import GALAXY_ROW_COUNT
from benchmarks.records import BenchmarkResult, BenchmarkSettings
from mixcount.errors import MixcountError, UnavailableError
from mixcount.study.rscript import RSCRIPT_VARIABLE

Benchmark = Callable[[BenchmarkSettings], Iterator[BenchmarkResult]]

TABLE_HEADER = ("ratio of", "first", "second", "ratio (range)", "target", "met", "check")
DEFAULT_BENCHMARKS: dict[str, Benchmark] = {
    "small": releases.measure_small_dataset,
    "hard": hard_inputs.measure_hard_inputs,
    "datasets": latency.measure_many_datasets,
    "million": latency.measure_million_rows,
    "normal": searches.measure_normal_search,
    "skewed": searches.measure_skewed_search,
    "polca": structure.compare_with_polca,
    "flexmix": structure.compare_with_flexmix,
    "lcmm": structure.compare_with_lcmm,
    "labelled": hard_inputs.measure_labeled_files,
    "galaxy": partial(samplers.compare_with_bnpmix, GALAXY_ROW_COUNT, 30),
    "scaling": latency.measure_scaling,
    "first": releases.measure_first_workflow,
}
BENCHMARKS: dict[str, Benchmark] = DEFAULT_BENCHMARKS | {
    "nimble": samplers.compare_with_nimble,
    "n1000": partial(samplers.compare_with_bnpmix, 1000, 10),
    "n10000": partial(samplers.compare_with_bnpmix, 10_000, 10),
    "rjmcmc": samplers.compare_with_nmix,
    "pymc": samplers.compare_with_pymc,
    "large": samplers.measure_large_samples,
    "workflow": samplers.measure_galaxy_workflow,
    "cores": samplers.measure_parallel_speedup,
}


def main() -> int:
    """Print each result as soon as it is measured, and return the exit code: 1 if a benchmark raised an error."""
    arguments = parse_arguments()
    if arguments.rscript:
        os.environ[RSCRIPT_VARIABLE] = arguments.rscript
    settings = BenchmarkSettings(
        arguments.seed,
        arguments.repeats,
        arguments.scale,
        arguments.labelled,
        arguments.baseline,
        arguments.examples,
    )

    print(
        f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, seed {settings.seed}."
    )
    print(
        f"Short runs are medians of {settings.repeats} repeats. ESS/s: effective draws of K per CPU second."
    )
    if settings.scale != 1:
        print(f"A smoke test at scale {settings.scale:g}: the targets do not apply to these ratios.")
    print(f"\n{_format_row(*TABLE_HEADER)}\n{_format_row(*['---'] * len(TABLE_HEADER))}")
    has_failed = False
    for name in arguments.row or DEFAULT_BENCHMARKS:
        start_time = time.perf_counter()
        try:
            for result in BENCHMARKS[name](settings):
                print(format_result(result), flush=True)
        except MixcountError as error:
            is_unavailable = isinstance(error, UnavailableError)
            has_failed |= not is_unavailable
            status = "not measured" if is_unavailable else "no"
            print(_format_row(name, "", "", "", "", status, " ".join(str(error).split())), flush=True)
        print(f"({name} took {time.perf_counter() - start_time:.0f} s)", file=sys.stderr)
    return int(has_failed)


def parse_arguments() -> argparse.Namespace:
    """Return the validated command-line arguments."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--row",
        action="append",
        choices=BENCHMARKS,
        help=f"repeatable (default: {', '.join(DEFAULT_BENCHMARKS)})",
    )
    parser.add_argument("--seed", type=int, default=1, help="seeds the inputs and every method")
    parser.add_argument("--repeats", type=int, default=3, help="the number of times to repeat each short run")
    parser.add_argument(
        "--labelled",
        type=Path,
        metavar="DIRECTORY",
        help="CSV files whose column `class` contains the true labels",
    )
    parser.add_argument(
        "--baseline",
        type=lambda name: Path(name).resolve(),
        metavar="DIRECTORY",
        help="a checkout of an earlier release, which runs with this interpreter",
    )
    parser.add_argument(
        "--examples",
        type=Path,
        metavar="DIRECTORY",
        help="election.csv and paquid.csv, in place of generated data",
    )
    parser.add_argument("--rscript", help="an Rscript in which to look for peers first")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="scales chains and samples, for a smoke test"
    )
    arguments = parser.parse_args()
    if arguments.repeats < 1 or arguments.scale <= 0 or not 0 <= arguments.seed < 2**30:
        parser.error("--repeats and --scale must be positive, and --seed from 0 to 2^30")
    if arguments.baseline and not (arguments.baseline / "workflow" / "mixcount").is_dir():
        parser.error("--baseline must be a checkout of mixcount, with the directory workflow/mixcount")
    return arguments


def format_result(result: BenchmarkResult) -> str:
    """Return a row of the Markdown table. A target is met only if the correctness check passed too."""
    ratios = np.divide(result.numerators, result.denominators)
    ratio = float(np.median(ratios))
    is_within_target = ratio <= result.target if result.is_lower_better else ratio >= result.target
    ratio_range = (
        f" ({_format_number(ratios.min())} to {_format_number(ratios.max())})" if len(ratios) > 1 else ""
    )
    return _format_row(
        result.description,
        f"{_format_number(float(np.median(result.numerators)))} {result.unit}",
        f"{_format_number(float(np.median(result.denominators)))} {result.unit}",
        _format_number(ratio) + ratio_range,
        f"at {'most' if result.is_lower_better else 'least'} {_format_number(result.target)}",
        "yes" if is_within_target and result.check.passed else "no",
        result.check.description,
    )


def _format_number(value: float) -> str:
    """Return `value` to 3 significant digits, with thousands separators."""
    return f"{float(f'{value:.3g}'):,.10g}"


def _format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
