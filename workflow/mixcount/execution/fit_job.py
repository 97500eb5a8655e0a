"""Run fits in worker processes, so that a backend's crash or timeout affects no other fit."""

import os
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Protocol

from mixcount.backends.discovery import is_built_in
from mixcount.backends.failures import classify_exception
from mixcount.execution.workers import WorkerFailure, WorkerPool
from mixcount.progress import track_activity
from mixcount.storage.analysis import FitResult
from mixcount.storage.files import write_text
from mixcount.storage.schema import FitDetails, FitRecord, Status
from mixcount.storage.store import DETAILS, LOG, RECORD, load_fit, read_log_tail, save_fit, save_record

if TYPE_CHECKING:
    from mixcount.preprocessing.dataset import Dataset

# The prior sensitivity fits have a looser tolerance than the main fit, so together they normally take less time.
# Their timeout is max(MIN_SENSITIVITY_TIMEOUT_SECONDS, SENSITIVITY_TIMEOUT_FACTOR x the main fit's time).
SENSITIVITY_TIMEOUT_FACTOR = 10
MIN_SENSITIVITY_TIMEOUT_SECONDS = 60.0
SENSITIVITY_INCOMPLETE_NOTE = (
    "The refits under other priors did not finish, so the report cannot show them; see the log."
)


@dataclass(frozen=True)
class FitJob:
    """The `WorkerJob` that fits one backend to one stored dataset. The paths are absolute."""

    dataset_file: Path
    backend: str
    options: dict[str, Any]
    seed: int
    directory: Path
    timeout: float | None = None
    record_only: bool = False  # omit the prior sensitivity, the summaries and the draws

    @property
    def log(self) -> Path:
        return self.directory / LOG

    @property
    def isolation_key(self) -> str:
        """A user's backend may change the state of its process, so it shares one with no other backend."""
        return "" if is_built_in(self.backend) else self.backend

    def run(self, cores: int, shorten_timeout: Callable[[float], None], /) -> FitRecord:
        """Store the fit or its failure, and return the record. The prior sensitivity runs after the fit is stored."""
        from mixcount.backends.fitting import run_backend
        from mixcount.postprocessing.mixture_summarizer import summarize_fit
        from mixcount.storage.datasets import load_dataset

        if is_built_in(self.backend):
            # R then starts in a third of the time. A user's backend may need the packages that R attaches by default.
            os.environ["R_DEFAULT_PACKAGES"] = "utils"
        print(f"Fitting {self.backend} with options {self.options}, seed {self.seed} and {cores} core(s).")
        start_time = time.monotonic()
        try:
            dataset = load_dataset(self.dataset_file)
            fit = run_backend(dataset, self.backend, self.options, self.seed, cores)
            if self.record_only:
                save_record(fit.record, self.directory)
            else:
                fit = summarize_fit(fit)
                save_fit(fit, self.directory)
        except Exception as error:
            status, reason = classify_exception(error)
            print(traceback.format_exc() if status == "failed" else f"{status}: {reason}")
            return self.save_failure(status, reason)
        print(f"Finished: K = {fit.record.k}.")
        if not self.record_only and fit.record.is_reliable and fit.details and fit.details.about.variants:
            elapsed_seconds = time.monotonic() - start_time
            shorten_timeout(
                max(MIN_SENSITIVITY_TIMEOUT_SECONDS, SENSITIVITY_TIMEOUT_FACTOR * elapsed_seconds)
            )
            with track_activity("refitting under other priors"):
                self._store_prior_sensitivity(dataset, fit.record, fit.details, cores)
        return fit.record

    def save_failure(self, status: Status, reason: str) -> FitRecord:
        """Store and return the record of a fit that has no result."""
        record = FitRecord(
            backend=self.backend, status=status, reason=reason, options=self.options, seed=self.seed
        )
        save_record(record, self.directory)
        return record

    def _store_prior_sensitivity(
        self, dataset: Dataset, record: FitRecord, details: FitDetails, cores: int
    ) -> None:
        """Add the posteriors of K under the backend's other priors to the stored details.

        The stored record has `SENSITIVITY_INCOMPLETE_NOTE` until then, so the note remains after a crash or timeout.
        """
        from mixcount.backends.fitting import run_prior_sensitivity

        provisional_record = record.model_copy(update={"notes": [*record.notes, SENSITIVITY_INCOMPLETE_NOTE]})
        write_text(provisional_record.model_dump_json(indent=2), self.directory / RECORD)
        try:
            posteriors = run_prior_sensitivity(dataset, self.backend, self.options, self.seed, cores)
        except Exception:
            traceback.print_exc()
            return
        details = details.model_copy(update={"refitted": posteriors})
        write_text(details.model_dump_json(), self.directory / DETAILS)
        write_text(record.model_dump_json(indent=2), self.directory / RECORD)


def recover_record(job: FitJob, outcome: FitRecord | WorkerFailure) -> FitRecord:
    """Return the record of a finished job. After a `WorkerFailure`, log it and write a record if there is none."""
    if not isinstance(outcome, WorkerFailure):
        return outcome
    job.directory.mkdir(parents=True, exist_ok=True)
    with job.log.open("a", encoding="utf-8") as log:
        print(outcome.reason, file=log)
    if not (job.directory / RECORD).exists():
        return job.save_failure(outcome.status, outcome.reason)
    return FitRecord.model_validate_json((job.directory / RECORD).read_bytes())


class FitSpecification(Protocol):
    """A backend with its options and its timeout in seconds, as in the config."""

    @property
    def backend(self) -> str: ...

    @property
    def options(self) -> dict[str, Any]: ...

    @property
    def timeout(self) -> float | None: ...


def run_isolated_fits(
    datasets: Sequence[Dataset],
    specifications: Sequence[FitSpecification],
    seed: int,
    workers: WorkerPool,
    record_only: bool = False,
    on_fit_done: Callable[[], None] = lambda: None,
) -> list[FitResult]:
    """Return one fit for each dataset and specification, ordered by dataset and then by specification.

    The fits are exchanged with `workers` through a temporary directory.
    """
    from mixcount.storage.datasets import save_dataset

    with TemporaryDirectory(prefix="mixcount-") as directory:
        jobs: list[tuple[FitJob, Dataset]] = []
        for index, dataset in enumerate(datasets):
            file = Path(directory, f"{index}.npz")
            save_dataset(dataset, file)
            for fit in specifications:
                fit_directory = Path(directory, str(len(jobs)))
                job = FitJob(file, fit.backend, fit.options, seed, fit_directory, fit.timeout, record_only)
                jobs.append((job, dataset))
        records = {}
        try:
            for job, outcome in workers.run([job for job, _ in jobs]):
                records[job.directory] = recover_record(job, outcome)
                on_fit_done()
        finally:
            workers.stop_workers()  # after an interrupt, they would write to the deleted directory
        return [
            FitResult(records[job.directory], log=read_log_tail(job.directory), dataset=dataset)
            if record_only
            else load_fit(job.directory, dataset)
            for job, dataset in jobs
        ]
