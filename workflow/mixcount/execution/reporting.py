"""Build the report from stored results, and record its inputs in a manifest."""

import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from mixcount.backends.failures import FAILURE_STATUSES
from mixcount.backends.fingerprint import REPORT_CODE, VERDICT_CODE, compute_digest, compute_library_digest
from mixcount.config import Config
from mixcount.errors import MixcountError
from mixcount.execution import verdict_store
from mixcount.execution.archive import ARCHIVE_MESSAGE
from mixcount.execution.manifests import ReportContents, ReportManifest, build_manifest, verify_manifest
from mixcount.execution.output_directory import (
    REPORT_FILES,
    OutputDirectory,
    link_or_copy,
    remove_temporary_files,
)
from mixcount.execution.report_job import write_report_files
from mixcount.execution.state_recovery import restore_state
from mixcount.execution.terminal_summary import OUTPUT_DIRECTORY_PLACEHOLDER
from mixcount.execution.verdict_job import VerdictJob, update_verdicts
from mixcount.execution.workers import WorkerPool
from mixcount.report.figure_files import write_exports
from mixcount.storage import store

# Python's default of 5 ms would delay each system call of the thread that dispatches jobs by that much.
THREAD_SWITCH_SECONDS = 1e-4


def is_report_current(contents: ReportContents, output: OutputDirectory) -> bool:
    """Return whether the report is intact, and was built by this code from the stored fits of `contents`."""
    manifest = ReportManifest.try_load(output.report_manifest_file)
    if manifest is None or not verify_manifest(output.path, manifest.files):
        return False
    return manifest.digest == _compute_report_digest(contents, _list_verdict_jobs(contents, output))


def commit_planned_datasets(output: OutputDirectory, workers: WorkerPool) -> ReportContents:
    """Update the stale verdicts of the plan, make it the report's contents, and return it."""
    contents = ReportContents.load(output.plan_file)
    update_verdicts(contents, output, workers)
    _commit_contents(contents, output)
    return contents


def _commit_contents(contents: ReportContents, output: OutputDirectory) -> None:
    """Store `contents`, copy its datasets to datasets/, and delete all other prepared data."""
    for dataset in contents.datasets:
        data_file = output.path / dataset.file
        description_file = output.get_dataset_file(dataset.name, ".json")
        link_or_copy(data_file, output.get_dataset_file(dataset.name, ".npz"))
        try:
            link_or_copy(data_file.with_suffix(".json"), description_file)
        except FileNotFoundError:  # no verdict job has written the description
            description_file.unlink(missing_ok=True)
    contents.save(output.contents_file)
    output.archive_name_file.unlink(missing_ok=True)
    used_directories = {
        output.path / parent for parent in {dataset.file.parent for dataset in contents.datasets}
    }
    for directory in set(output.state.glob("prepared/*")) - used_directories:
        shutil.rmtree(directory, ignore_errors=True)


def load_stored_contents(output: OutputDirectory, config: Config | None = None) -> ReportContents:
    """Return the contents of the last report, restricted to the datasets and fits of `config` if it is given."""
    output.require_fits()
    restore_state(output)
    contents = ReportContents.try_load(output.contents_file)
    if contents is None:
        contents = ReportContents.load(output.plan_file)
        _commit_contents(contents, output)
    for dataset in contents.datasets:
        verdict_store.preserve_verdict(output.path, dataset.name)
    if config is None:
        return contents
    return ReportContents(
        datasets=[dataset for dataset in contents.datasets if dataset.entry in config.datasets],
        labels=[label for label in config.resolve_fits() if label in contents.labels],
        skipped=contents.skipped,
    )


@contextmanager
def prepare_report_in_background() -> Iterator[None]:
    """Compute the code digests and initialize matplotlib in a thread, while the block waits for its workers."""

    def prepare() -> None:
        for entry_points in (VERDICT_CODE, REPORT_CODE):
            compute_library_digest(entry_points)
        from mixcount.report.figures.export import warm_up_export

        warm_up_export()

    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(prepare).add_done_callback(lambda _: sys.setswitchinterval(previous_interval))
        yield


def build_report(contents: ReportContents, output: OutputDirectory, workers: WorkerPool) -> None:
    """Write the report of the stored fits among `contents`."""
    jobs = _list_verdict_jobs(contents, output)
    # A dataset with a verdict but no intact fit is included, so that the error names what is missing.
    reported_jobs = [
        job
        for job in jobs
        if job.manifests or (job.labels and verdict_store.find_verdict_record(output.path, job.dataset.name))
    ]
    if not reported_jobs:
        raise MixcountError(f"{output.path} contains no finished fit of these datasets: run the fits first.")
    output.reserve_names()
    output.report_manifest_file.unlink(missing_ok=True)
    remove_temporary_files(output.path, output.path / "figures", output.path / "datasets")
    previous_figures = _list_figure_versions(output)
    written = write_report_files(reported_jobs, contents, output, workers)
    for path, panels in written.exports.items():
        write_exports(path, panels)
    figure_files = [f"figures/{name}" for name, _ in _list_figure_versions(output) - previous_figures]
    data_files = [file for job in reported_jobs for file in _list_data_files(job.dataset.name)]
    statuses = {manifest.status for job in jobs for manifest in job.manifests.values()}
    ReportManifest(
        digest=_compute_report_digest(contents, jobs),
        files=build_manifest(output.path, data_files, [*REPORT_FILES, *figure_files]),
        terminal_summary=written.terminal_summary,
        has_failures=not statuses.isdisjoint(FAILURE_STATUSES),
    ).save(output.report_manifest_file)


def print_summary(output: OutputDirectory, archive_directory: Path | None = None) -> int:
    """Print the verdicts and the report's path. Return the exit code: 1 if a fit failed or timed out, else 0."""
    manifest = ReportManifest.load(output.report_manifest_file)
    print(manifest.terminal_summary.replace(OUTPUT_DIRECTORY_PLACEHOLDER, str(output.path)), end="\n\n")
    if archive_directory:
        print(ARCHIVE_MESSAGE.format(archive_directory))
    print(f"Report: {output.path / 'report.html'}")
    return int(manifest.has_failures)


def _list_verdict_jobs(contents: ReportContents, output: OutputDirectory) -> list[VerdictJob]:
    return [VerdictJob.create(dataset, contents, output) for dataset in contents.datasets]


def _list_data_files(dataset_name: str) -> list[str]:
    """Return the paths of a dataset's data, description and verdict files, relative to the output directory."""
    files = [store.get_dataset_path(Path(), dataset_name, suffix) for suffix in (".npz", ".json")]
    files += [store.get_fits_directory(Path(), dataset_name) / name for name in verdict_store.VERDICT_FILES]
    return list(map(str, files))


def _list_figure_versions(output: OutputDirectory) -> set[tuple[str, tuple[int, int]]]:
    """Return (name, (inode, mtime)) for each file in figures/. The pair changes when a file is written again."""
    metadata = {file.name: file.lstat() for file in output.path.glob("figures/*")}
    return {(name, (stat.st_ino, stat.st_mtime_ns)) for name, stat in metadata.items()}


def _compute_report_digest(contents: ReportContents, jobs: list[VerdictJob]) -> str:
    inputs = [(job.dataset.name, job.inputs_digest) for job in jobs]
    return compute_digest(inputs, contents.labels, compute_library_digest(REPORT_CODE))
