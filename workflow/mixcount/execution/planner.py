"""Determine which fits a config requests, and which of them are stale."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from mixcount.backends.cross_checks import get_cross_check, get_skip_reason
from mixcount.backends.description import (
    BackendDescription,
    compute_fit_fingerprint,
    describe_in_process,
    describe_with_cache,
)
from mixcount.backends.discovery import is_built_in
from mixcount.backends.failures import FAILURE_STATUSES
from mixcount.backends.fingerprint import compute_digest
from mixcount.config import Config, FitConfig
from mixcount.errors import MixcountError
from mixcount.execution.datasets import prepare_datasets
from mixcount.execution.manifests import (
    FIT_MANIFEST,
    DatasetReference,
    FitManifest,
    FitMethod,
    ReportContents,
    verify_manifest,
)
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.reporting import is_report_current
from mixcount.interface.declaration import About
from mixcount.storage.schema import FitRecord

# With more datasets, a cross-check that is skipped on all of them gets no rows, which would dominate the summaries.
MAX_DATASETS_WITH_SKIP_RECORDS = 500
SKIPPED_FIT_HINT = (
    "add `--also {0}` to run it too, or `--backend {0}` to run it alone, or name it in the config."
)


class FitTask(NamedTuple):
    """One method to fit to one dataset."""

    dataset: DatasetReference
    method: FitMethod

    @property
    def name(self) -> str:
        return f"{self.dataset.name}: {self.method.label}"


@dataclass(frozen=True)
class ExecutionPlan:
    """The contents of the next report, and the work that it still needs."""

    contents: ReportContents
    methods: dict[str, FitMethod]  # by label; only those that run on at least one dataset
    stale_fits: list[FitTask]
    is_report_stale: bool


def create_plan(config: Config, force_refit: bool = False) -> ExecutionPlan:
    """Validate the data and options, and return the plan. The caller holds the lock on the output directory."""
    output = OutputDirectory(config.out)
    fits = config.resolve_fits()
    contents = _plan_contents(config, fits, prepare_datasets(config.datasets, output))
    active_labels = {label for dataset in contents.datasets for label in contents.list_fit_labels(dataset)}
    active_fits = {label: fit for label, fit in fits.items() if label in active_labels}

    methods = {}
    stale_fits = []
    for label, description in describe_fits(active_fits, output).items():
        method = methods[label] = _create_method(label, fits[label], description, config.seed)
        describe_software = cache(partial(_describe_software, fits[label], description, output))
        stale_fits += [
            FitTask(dataset, method)
            for dataset in contents.datasets
            if label in contents.list_fit_labels(dataset)
            and (force_refit or not _is_fit_current(dataset, method, describe_software, output))
        ]
    output.reserve_names()
    method_digests = {label: method.digest for label, method in methods.items()}
    contents = contents.model_copy(update={"method_digests": method_digests})
    is_report_stale = bool(stale_fits) or not is_report_current(contents, output)
    return ExecutionPlan(contents, methods, stale_fits, is_report_stale)


def describe_fits(fits: Mapping[str, FitConfig], output: OutputDirectory) -> dict[str, BackendDescription]:
    """Return the description of each fit's backend by label, or raise a `MixcountError` for an invalid option.

    Only a user's backend is described in a subprocess, since importing it may crash or hang.
    """
    with ThreadPoolExecutor() as pool:
        futures = {
            label: pool.submit(_probe_backend, fit, output)
            for label, fit in fits.items()
            if not is_built_in(fit.backend)
        }
        descriptions = {
            label: futures[label].result()
            if label in futures
            else describe_in_process(fit.backend, fit.options)
            for label, fit in fits.items()
        }
    for label, description in descriptions.items():
        if description.option_error:
            prefix = "" if label == fits[label].backend else f"Fit {label}: "
            raise MixcountError(prefix + description.option_error)
    return descriptions


def _probe_backend(fit: FitConfig, output: OutputDirectory) -> BackendDescription:
    return describe_with_cache(fit.backend, fit.options, output.state / "backends", fit.timeout)


def _plan_contents(
    config: Config, fits: dict[str, FitConfig], datasets: list[DatasetReference]
) -> ReportContents:
    """Return the contents of a report of every fit on every dataset, with skip records for unrequested cross-checks."""

    @cache
    def create_skip_record(label: str, reason: str) -> FitRecord:
        message = f"{reason}: {SKIPPED_FIT_HINT.format(label)}"
        return FitRecord(backend=label, status="skipped", reason=message, seed=config.seed)

    labels = list(fits)
    skipped: dict[str, dict[str, FitRecord]] = {}
    for label, fit in fits.items():
        if config.is_requested(label):
            continue
        cross_check = get_cross_check(fit.backend)
        reasons = [
            get_skip_reason(cross_check, len(datasets), dataset.value_count, dataset.distribution)
            for dataset in datasets
        ]
        if len(datasets) > MAX_DATASETS_WITH_SKIP_RECORDS and all(reasons):
            labels.remove(label)
            continue
        for dataset, reason in zip(datasets, reasons, strict=True):
            if reason:
                skipped.setdefault(dataset.name, {})[label] = create_skip_record(label, reason)
    return ReportContents(datasets=datasets, labels=labels, skipped=skipped)


def _create_method(label: str, fit: FitConfig, description: BackendDescription, seed: int) -> FitMethod:
    about = description.about or About(title=label, counts="selected")
    return FitMethod(
        label=label,
        seed=seed,
        digest=compute_digest(compute_fit_fingerprint(fit.backend, fit.options, description), seed),
        threads=about.threads,
        memory_mb=about.memory_mb,
        is_fast=is_built_in(fit.backend) and about.cross_check is None,
        max_values=about.max_values,
        **fit.model_dump(),
    )


def _describe_software(
    fit: FitConfig, description: BackendDescription, output: OutputDirectory
) -> BackendDescription:
    """Return `description`, completed by a subprocess if a built-in backend needs external software such as R."""
    needs_probe = is_built_in(fit.backend) and description.status == "ok" and description.has_external_check
    return _probe_backend(fit, output) if needs_probe else description


def _is_fit_current(
    dataset: DatasetReference,
    method: FitMethod,
    describe_software: Callable[[], BackendDescription],
    output: OutputDirectory,
) -> bool:
    """Return whether the stored fit can be reused. `describe_software` may start a process, so it is called last."""
    directory = output.get_fit_directory(dataset.name, method.label)
    manifest = FitManifest.try_load(directory / FIT_MANIFEST)
    if not manifest or (manifest.data, manifest.method) != (dataset.digest, method.digest):
        return False
    if manifest.status in FAILURE_STATUSES or not verify_manifest(directory, manifest.files):
        return False
    if manifest.status == "skipped":
        return True
    # Software that was unavailable to the fit may have been installed since.
    description = describe_software()
    return description.status == manifest.status and all(
        description.versions.get(name, version) == version for name, version in manifest.versions.items()
    )
