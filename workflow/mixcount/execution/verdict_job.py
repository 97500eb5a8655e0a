"""Compute and store each dataset's verdict and intervals once its fits are stored."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mixcount.backends.fingerprint import VERDICT_CODE, compute_digest, compute_library_digest
from mixcount.errors import MixcountError
from mixcount.execution import verdict_store
from mixcount.execution.manifests import (
    FIT_MANIFEST,
    DatasetReference,
    FitManifest,
    ReportContents,
    verify_manifest,
)
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.remote_calls import call_in_workers
from mixcount.execution.workers import WorkerPool
from mixcount.storage import store
from mixcount.storage.analysis import FitSummary
from mixcount.storage.files import make_safe_filename
from mixcount.storage.schema import FitRecord, VerdictRecord

MAX_DATASETS_WITH_RUNNER_UP = 10  # a report of more datasets does not plot the runner-up K


@dataclass(frozen=True)
class VerdictJob:
    """The `WorkerJob` that computes the verdict and intervals of one dataset."""

    output: OutputDirectory
    dataset: DatasetReference
    labels: list[str]
    skipped: dict[str, FitRecord]  # the cross-checks among `labels` that are not run
    include_runner_up: bool
    code_digest: str
    isolation_key: str = ""
    timeout: float | None = None
    activity = "computing intervals"

    @classmethod
    def create(
        cls,
        dataset: DatasetReference,
        contents: ReportContents,
        output: OutputDirectory,
        isolation_key: str = "",
    ) -> VerdictJob:
        """Return the job for one dataset of `contents`."""
        return cls(
            output=OutputDirectory(output.path.absolute()),
            dataset=dataset,
            labels=contents.labels,
            skipped=contents.skipped.get(dataset.name, {}),
            include_runner_up=len(contents.datasets) <= MAX_DATASETS_WITH_RUNNER_UP,
            code_digest=compute_library_digest(VERDICT_CODE),
            isolation_key=isolation_key,
        )

    @property
    def log(self) -> Path:
        return self.output.logs / f"{make_safe_filename(self.dataset.name)}.log"

    @cached_property
    def manifests(self) -> dict[str, FitManifest]:
        """The manifest of each intact fit of this dataset, by label. Fits of other data may be left over."""
        manifests = {}
        for label in self.labels:
            if label in self.skipped:
                continue
            directory = self.output.get_fit_directory(self.dataset.name, label)
            manifest = FitManifest.try_load(directory / FIT_MANIFEST)
            if (
                manifest
                and manifest.data == self.dataset.digest
                and verify_manifest(directory, manifest.files)
            ):
                manifests[label] = manifest
        return manifests

    @property
    def inputs_digest(self) -> str:
        """A digest of the data, the fits and the code that the result depends on."""
        fits = [(label, manifest.method, manifest.created_at) for label, manifest in self.manifests.items()]
        skipped = [(label, record.reason) for label, record in self.skipped.items()]
        return compute_digest(self.dataset.digest, fits, skipped, self.include_runner_up, self.code_digest)

    def load_fits(self) -> dict[str, FitSummary]:
        """Return the intact and the skipped fits, in the order of `labels`."""
        fits = {}
        for label in self.labels:
            if label in self.skipped:
                fits[label] = FitSummary(self.skipped[label])
            elif label in self.manifests:
                fits[label] = store.load_summary(self.output.get_fit_directory(self.dataset.name, label))
        return fits

    def is_stale(self) -> bool:
        """Return whether the stored result is missing, damaged or computed from other inputs."""
        name = self.dataset.name
        with suppress(MixcountError):
            file = store.get_fits_directory(self.output.path, name) / verdict_store.VERDICT_FILE
            record = store.load_record(VerdictRecord, "verdict_record", file)
            if record.inputs_digest == self.inputs_digest:
                return not verdict_store.has_stored_groups(record, self.output.path, name)
        return True

    def store_result(self) -> None:
        """Decide the verdict, estimate its groups and store both."""
        from mixcount.execution.evaluation import evaluate_analysis

        results = self.output.path
        data_file = results / self.dataset.file
        _, analysis = verdict_store.open_analysis(results, self.dataset.name, self.load_fits(), data_file)
        result = evaluate_analysis(analysis, None, self.include_runner_up)
        verdict_store.save_result(result, results, self.dataset.digest, self.inputs_digest)

    def run(self, cores: int, shorten_timeout: Callable[[float], None], /) -> None:
        """Store the result. An exception is only logged, since `update_verdicts` retries and raises it."""
        try:
            self.store_result()
        except Exception:
            traceback.print_exc()


def update_verdicts(contents: ReportContents, output: OutputDirectory, workers: WorkerPool) -> None:
    """Store each result that is still stale after the fits, as when a backend was removed from the config."""
    jobs = (VerdictJob.create(dataset, contents, output) for dataset in contents.datasets)
    stale_jobs = [job for job in jobs if job.manifests and job.is_stale()]
    for _ in call_in_workers([job.store_result for job in stale_jobs], workers, output.logs):
        pass
