"""Timed runs of mixcount's backends and command line."""

import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import mixcount
from benchmarks.timing import SamplerRun, SearchRun, measure_command

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class WorkflowRun:
    """The resource usage and the verdicts of one `mixcount run` or `snakemake`."""

    wall_seconds: float
    peak_mb: float
    k_by_dataset: dict[str, int | None]


def run_sampler(backend: str, values: np.ndarray, seed: int, cores: int = 1, **options: Any) -> SamplerRun:
    """Return one fit's draws, with the times from its record."""
    fit = mixcount.fit(values, backend, seed, cores, **options)
    return SamplerRun(
        fit.seconds or 0, fit.record.cpu_seconds or 0, np.asarray(fit.k_draws), fit.record.is_reliable
    )


def run_em_search(values: np.ndarray, max_k: int, seed: int, **options: Any) -> SearchRun:
    """Return the scores of `em`, with the time of the entire `mixcount.fit` call, including preprocessing."""
    start_time = time.process_time()
    fit = mixcount.fit(values, "em", seed, max_k=max_k, scale="raw", **options)
    return SearchRun(time.process_time() - start_time, fit.k_scores or {})


def run_workflow(
    table: pd.DataFrame | None, *arguments: object, checkout: Path = REPOSITORY_ROOT
) -> WorkflowRun:
    """Run `mixcount run` on `table` in an empty directory. If `table` is None, it runs the galaxy comparison."""
    with TemporaryDirectory(prefix="mixcount-") as directory:
        if table is not None:
            table.to_csv(Path(directory, "data.csv"), index=False, float_format="%.10g")
            arguments = ("data.csv", *arguments)
        return measure_workflow(["mixcount", "run", *arguments], Path(directory), checkout)


def measure_workflow(
    command: Sequence[object], directory: Path, checkout: Path, environment: Mapping[str, str] | None = None
) -> WorkflowRun:
    """Run a program of this interpreter's environment in `directory`, with the library of `checkout`."""
    program, *arguments = command
    python_path = os.pathsep.join(filter(None, [str(checkout / "workflow"), os.environ.get("PYTHONPATH")]))
    usage = measure_command(
        [Path(sys.executable).with_name(str(program)), *arguments],
        directory,
        {**(environment or {}), "PYTHONPATH": python_path},
    )
    datasets = json.loads((directory / "results" / "summary.json").read_bytes())["datasets"]
    k_by_dataset = {name: dataset["verdict"]["k"] for name, dataset in datasets.items()}
    return WorkflowRun(usage.wall_seconds, usage.peak_mb, k_by_dataset)
