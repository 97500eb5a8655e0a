"""Run and store the planned fits. Both a local run and Snakemake's jobs use this module."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from mixcount.execution.fit_job import FitJob, recover_record
from mixcount.execution.manifests import (
    FIT_MANIFEST,
    DatasetReference,
    FitManifest,
    ReportContents,
    build_manifest,
    verify_manifest,
)
from mixcount.execution.output_directory import OutputDirectory, remove_temporary_files
from mixcount.execution.planner import FitTask
from mixcount.execution.verdict_job import VerdictJob
from mixcount.execution.workers import WorkerPool
from mixcount.storage.schema import FitRecord
from mixcount.storage.store import FIT_DATA, FIT_FILES, FIT_TABLES, LOG

BACKUP_DIRECTORY = "last-good"


def run_fits(
    tasks: Sequence[FitTask],
    output: OutputDirectory,
    workers: WorkerPool,
    on_fit_stored: Callable[[str], None] = lambda _: None,
) -> None:
    """Store the fits of `tasks`, and each dataset's verdict as soon as all of its planned fits are stored.

    `on_fit_stored` is called with each task's name. Slow fits start first, which shortens the total wall time.
    """
    output = OutputDirectory(output.path.absolute())
    contents = ReportContents.load(output.plan_file)
    ordered_tasks = sorted(tasks, key=lambda task: (task.method.is_fast, -task.method.threads))
    jobs = [_create_job(task, output) for task in ordered_tasks]
    tasks_by_directory = {job.directory: task for job, task in zip(jobs, ordered_tasks, strict=True)}
    pending_counts = Counter(task.dataset.name for task in tasks)

    def prepare_job(job: FitJob | VerdictJob) -> None:
        if isinstance(job, FitJob):
            _back_up_previous_fit(job.directory)

    for job, outcome in workers.run(jobs, prepare_job):
        if not isinstance(job, FitJob):
            continue
        task = tasks_by_directory[job.directory]
        _commit_fit(task, recover_record(job, outcome), job.directory)
        on_fit_stored(task.name)
        pending_counts[task.dataset.name] -= 1
        if not pending_counts[task.dataset.name] and _has_all_fits(task.dataset, contents, output):
            # With this fit's isolation key, the job can reuse a worker that is already running.
            workers.submit(VerdictJob.create(task.dataset, contents, output, job.isolation_key))


def _has_all_fits(dataset: DatasetReference, contents: ReportContents, output: OutputDirectory) -> bool:
    """Return whether every planned fit of `dataset` is stored. Under Snakemake, other jobs run some of them."""
    for label in contents.list_fit_labels(dataset):
        manifest = FitManifest.try_load(output.get_fit_directory(dataset.name, label) / FIT_MANIFEST)
        expected_digests = (dataset.digest, contents.method_digests.get(label))
        if not manifest or (manifest.data, manifest.method) != expected_digests:
            return False
    return True


def _create_job(task: FitTask, output: OutputDirectory) -> FitJob:
    dataset, method = task
    dataset_file = output.path / dataset.file
    directory = output.get_fit_directory(dataset.name, method.label)
    return FitJob(dataset_file, method.backend, method.options, method.seed, directory, method.timeout)


def _back_up_previous_fit(directory: Path) -> None:
    """Move a successful, intact fit from `directory` to its `BACKUP_DIRECTORY`, and delete any other fit."""
    if not directory.exists():
        return
    manifest = FitManifest.try_load(directory / FIT_MANIFEST)
    is_valid = manifest and manifest.status == "ok" and verify_manifest(directory, manifest.files)
    (directory / FIT_MANIFEST).unlink(missing_ok=True)
    backup = directory / BACKUP_DIRECTORY
    if is_valid:
        shutil.rmtree(backup, ignore_errors=True)
        backup.mkdir()
    for file in filter(Path.exists, (directory / name for name in (*FIT_FILES, LOG))):
        if is_valid:
            file.replace(backup / file.name)
        else:
            file.unlink()
    remove_temporary_files(directory)


def _commit_fit(task: FitTask, record: FitRecord, directory: Path) -> None:
    """Write the manifest that marks the fit as complete. If it succeeded, delete the backup."""
    FitManifest(
        data=task.dataset.digest,
        method=task.method.digest,
        status=record.status,
        versions=record.versions,
        files=build_manifest(directory, FIT_DATA, FIT_TABLES),
        created_at=time.time(),
    ).save(directory / FIT_MANIFEST)
    if record.status == "ok":
        shutil.rmtree(directory / BACKUP_DIRECTORY, ignore_errors=True)
