"""Load the stored results of a report and write its files, with the help of workers."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mixcount.errors import MixcountError
from mixcount.execution import verdict_store
from mixcount.execution.manifests import ReportContents
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.remote_calls import call_in_workers
from mixcount.execution.terminal_summary import format_terminal_summary
from mixcount.execution.verdict_job import VerdictJob
from mixcount.execution.workers import WorkerPool
from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.progress import set_activity, track_activity
from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import FitRecord

if TYPE_CHECKING:
    from mixcount.report.figures.figure import Panel

MAX_DATASETS_IN_ONE_WORKER = 100  # more are loaded on every core
BATCH_DATASET_COUNT = 20


class WrittenReport(NamedTuple):
    """What remains to be done once the page, the tables and the SVG figures are written."""

    terminal_summary: str
    exports: dict[Path, list[Panel]]  # the figures to write as PDF and PNG, by their path without a suffix


def write_report_files(
    jobs: list[VerdictJob], contents: ReportContents, output: OutputDirectory, workers: WorkerPool
) -> WrittenReport:
    """Write the report of the datasets of `jobs`.

    One worker writes a small report, since it has imported the numerical libraries and this process has not.
    """
    if len(jobs) <= MAX_DATASETS_IN_ONE_WORKER:
        [written] = call_in_workers([partial(_write_files, jobs, contents, output)], workers, output.logs)
        return written
    batches = batched(enumerate(jobs), BATCH_DATASET_COUNT, strict=False)
    calls = [partial(_load_batch, batch, len(jobs)) for batch in batches]
    return _write_files(
        jobs, contents, output, chain.from_iterable(call_in_workers(calls, workers, output.logs))
    )


def _write_files(
    jobs: list[VerdictJob],
    contents: ReportContents,
    output: OutputDirectory,
    results: Iterator[DatasetResult] | None = None,
) -> WrittenReport:
    """Write the files of `results`, which by default are loaded here, one at a time."""
    from mixcount.report.writer import write_report

    analyses: list[Analysis] = []

    def iterate_results() -> Iterator[DatasetResult]:
        for result in results or map(_load_result, jobs):
            analyses.append(result.analysis.drop_bulk_data())
            set_activity(f"dataset {len(analyses):,} of {len(jobs):,}")
            yield result

    exports: dict[Path, list[Panel]] = {}
    with track_activity(""):
        answers = write_report(iterate_results(), output.path, len(jobs), exports.__setitem__)
    return WrittenReport(format_terminal_summary(analyses, answers, contents, output), exports)


def _load_batch(indexed_jobs: Sequence[tuple[int, VerdictJob]], dataset_count: int) -> list[DatasetResult]:
    from mixcount.report.writer import condense_result

    return [condense_result(_load_result(job), index, dataset_count) for index, job in indexed_jobs]


def _load_result(job: VerdictJob) -> DatasetResult:
    """Return the stored result of a dataset's fits. A stored verdict on these fits is never decided again."""
    results = job.output.path
    name = job.dataset.name
    fits = job.load_fits()
    dataset, analysis = verdict_store.open_analysis(results, name, fits)
    stored = verdict_store.find_verdict_record(results, name)
    if stored:
        verdict_store.check_data_checksum(stored, results, name, job.dataset.digest)
    verdict_fits = _exclude_skipped(stored.fits if stored else {})
    if missing_labels := [label for label in verdict_fits if label in job.labels and label not in fits]:
        directory = job.output.get_fit_directory(name, missing_labels[0])
        raise MixcountError(f"{directory} is missing or damaged: run the fits again.")
    reported_fits = _exclude_skipped({label: fit.record for label, fit in fits.items()})
    verdict = stored.verdict if stored and reported_fits == verdict_fits else None
    if stored and verdict and (result := verdict_store.load_result(stored, results, analysis, dataset)):
        return result

    # Format 1 stored no groups, and an interrupted run may have stored no verdict either.
    from mixcount.execution.evaluation import evaluate_analysis

    result = evaluate_analysis(analysis, verdict, job.include_runner_up)
    # The rule `report` omits fits that were removed from the config. The verdict on all fits then stays stored.
    is_proper_subset = reported_fits.items() < verdict_fits.items()
    if not is_proper_subset:
        verdict_store.save_result(result, results, job.dataset.digest)
    return result


def _exclude_skipped(records: dict[str, FitRecord]) -> dict[str, FitRecord]:
    return {label: record for label, record in records.items() if record.status != "skipped"}
