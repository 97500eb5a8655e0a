"""Write an `ExecutionPlan` as the input files of Snakemake's jobs."""

import math
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from mixcount.backends.cross_checks import MAX_CROSS_CHECK_DATASETS
from mixcount.backends.fingerprint import compute_digest
from mixcount.execution.manifests import FIT_MANIFEST, DatasetReference, FitMethod, FitRequest, StateFile
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.planner import ExecutionPlan
from mixcount.storage.files import make_safe_filename

DEFAULT_PARALLEL_JOBS = 100  # as in the shipped Slurm profile
# A job takes seconds to start, and a minute on a cluster. This many fast fits amortize that.
MIN_FAST_BATCH_SIZE = 50
# These limit a batch to a few minutes, so that the last one delays the report little.
MAX_FAST_BATCH_SIZE = 1000
MAX_SLOW_BATCH_SIZE = 25
MAX_BATCH_VALUES = 1_000_000
# On a dataset of up to this many values, no backend can use more threads than it has chains.
MAX_SMALL_DATASET_VALUES = 100_000
MAX_SMALL_DATASET_THREADS = 4
# One column is the worst case: each value then has a row in several (rows, components) arrays.
MEMORY_BYTES_PER_VALUE = 1000


def is_batched(datasets: list[DatasetReference]) -> bool:
    """Return whether there are enough `datasets` for one job to run several fits."""
    return len(datasets) > MAX_CROSS_CHECK_DATASETS


def get_request_file(dataset: str, label: str, output: OutputDirectory) -> Path:
    """Return the input file of the job for one fit."""
    return output.requests / make_safe_filename(dataset) / f"{make_safe_filename(label)}.json"


def write_job_inputs(
    plan: ExecutionPlan, output: OutputDirectory, parallel_jobs: int | None
) -> dict[str, Path]:
    """Write the input file of every job. Return, by name, the file that each stale job writes on completion."""
    write_job_input(plan.contents, output.plan_file, plan.is_report_stale)
    if is_batched(plan.contents.datasets):
        _write_batch_requests(plan, output, parallel_jobs or DEFAULT_PARALLEL_JOBS)
        markers = list_batch_markers(output) if plan.stale_fits else []
        return {f"batch {number}": marker for number, marker in enumerate(markers, start=1)}
    stale_keys = {(task.dataset.name, task.method.label) for task in plan.stale_fits}
    for dataset in plan.contents.datasets:
        for label in plan.contents.list_fit_labels(dataset):
            request = create_request(plan.methods[label], [dataset])
            is_stale = (dataset.name, label) in stale_keys
            write_job_input(request, get_request_file(dataset.name, label, output), is_stale)
    return {
        task.name: output.get_fit_directory(task.dataset.name, task.method.label) / FIT_MANIFEST
        for task in plan.stale_fits
    }


def write_job_input(state: StateFile, file: Path, is_stale: bool) -> None:
    """Write a job's input. If `is_stale`, set `requested_at`, so that Snakemake sees a new checksum."""
    state.model_copy(update={"requested_at": time.time() if is_stale else None}).save(file)


def estimate_memory_mb(base_memory_mb: int, value_count: int) -> int:
    """Return the memory to request for fitting a dataset of `value_count` = rows x columns values."""
    return base_memory_mb + value_count * MEMORY_BYTES_PER_VALUE // 10**6


def create_request(method: FitMethod, datasets: list[DatasetReference]) -> FitRequest:
    """Return the request to fit `datasets`. A batch of small ones gets one thread, which a cluster schedules sooner."""
    threads = method.threads
    if all(dataset.value_count <= MAX_SMALL_DATASET_VALUES for dataset in datasets):
        threads = min(threads, MAX_SMALL_DATASET_THREADS if len(datasets) == 1 else 1)
    return FitRequest(
        method=method.model_copy(update={"threads": threads}), datasets=datasets, project=Path.cwd()
    )


def list_batch_markers(output: OutputDirectory) -> list[Path]:
    """Return the path of each batch's completion marker, whether or not it exists."""
    return sorted(file.with_suffix(".done") for file in output.batches.glob("*.request"))


def _write_batch_requests(plan: ExecutionPlan, output: OutputDirectory, parallel_jobs: int) -> None:
    """Replace the previous batches with those of the stale fits.

    If no fit is stale, completed batches stay, since Snakemake would rebuild a report whose inputs had changed.
    """
    for marker in list_batch_markers(output):
        if plan.stale_fits or not marker.exists():
            for suffix in (".request", ".done", ".lock"):
                marker.with_suffix(suffix).unlink(missing_ok=True)
    for label, tasks in groupby(plan.stale_fits, lambda task: task.method.label):
        method = plan.methods[label]
        for datasets in _split_into_batches([task.dataset for task in tasks], method, parallel_jobs):
            name = f"{make_safe_filename(label)}-{compute_digest(datasets[0].name, time.time())}"
            create_request(method, datasets).save(output.batches / f"{name}.request")


def _split_into_batches(
    datasets: list[DatasetReference], method: FitMethod, parallel_jobs: int
) -> Iterator[list[DatasetReference]]:
    """Yield consecutive batches of `datasets`: one for each parallel job, as far as the size limits allow."""
    datasets_per_job = math.ceil(len(datasets) / parallel_jobs)
    if method.is_fast:
        batch_size = min(max(datasets_per_job, MIN_FAST_BATCH_SIZE), MAX_FAST_BATCH_SIZE)
    else:
        batch_size = min(datasets_per_job, MAX_SLOW_BATCH_SIZE)
    batch: list[DatasetReference] = []
    value_count = 0
    for dataset in datasets:
        if batch and (len(batch) == batch_size or value_count + dataset.value_count > MAX_BATCH_VALUES):
            yield batch
            batch, value_count = [], 0
        batch.append(dataset)
        value_count += dataset.value_count
    yield batch
