"""Split a study into batches, each of which is one Snakemake job."""

from dataclasses import dataclass
from hashlib import sha256
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from mixcount.backends.compatibility import check_distribution_name
from mixcount.backends.description import compute_fit_fingerprint
from mixcount.backends.discovery import discover_backends
from mixcount.backends.fingerprint import compute_digest, compute_library_digest
from mixcount.config import Config, FitConfig, StudyConfig
from mixcount.errors import MixcountError
from mixcount.execution.manifests import StateFile
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.planner import describe_fits
from mixcount.study.design import (
    DEFAULT_FAMILIES,
    DEFAULT_PEERS,
    FAMILIES,
    LABELED_FAMILY,
    PEERS,
    STOCK_MCLUST,
)

BATCH_SIZE = 25  # samples
NON_DEFAULT_BACKENDS = ("pymc_dp",)  # too slow to run unless requested
_FINGERPRINTED_MODULES = ("study/worker.py",)


class Batch(StateFile):
    """The request to run one method on up to `BATCH_SIZE` samples of one family."""

    method: str
    backend: str | None  # None for a peer that runs outside mixcount
    options: dict[str, Any]
    family: str
    seed: int
    replicates: list[int | Path]  # replicate numbers, or labeled files
    distribution: str
    timeout: float
    project: Path  # the directory in which the user's backends are discovered


class StudyPlan(StateFile):
    """A study's batches, and the CSV files that it excludes for lack of labels."""

    seed: int
    batch_names: list[str]
    unlabeled_files: list[str]


class _SampleChunk(NamedTuple):
    """The samples of one batch."""

    family: str
    replicates: list[int | Path]
    file_digests: list[str]  # empty for simulated samples


@dataclass(frozen=True)
class StudyDirectory:
    """The paths of a study's files within an output directory."""

    out: OutputDirectory

    @property
    def results(self) -> Path:
        return self.out.path / "study"

    @property
    def batches(self) -> Path:
        return self.out.state / "study"

    @property
    def plan_file(self) -> Path:
        return self.batches / "plan.json"

    def list_outcome_files(self) -> list[Path]:
        """Return the output file of every planned batch."""
        return [self.batches / f"{name}.outcomes" for name in StudyPlan.load(self.plan_file).batch_names]


def plan_study(config: Config) -> StudyDirectory:
    """Write the plan and each batch's request, and return their directory.

    A batch is named by a digest of its request, data and code, so a stored result stays valid under its name.
    Results that include a failed trial are deleted, so that their batches run again.
    """
    study = config.study
    directory = StudyDirectory(OutputDirectory(config.out))
    if directory.results.exists() and not directory.plan_file.exists():
        raise MixcountError(f"mixcount did not write {directory.results}: choose another --out.")
    methods = _resolve_methods(study)
    check_distribution_name(study.distribution)
    chunks, unlabeled_files = _partition_samples(study)
    descriptions = describe_fits({method: fit for method, fit in methods.items() if fit}, directory.out)
    library_digest = compute_library_digest(_FINGERPRINTED_MODULES)
    batch_names = []
    for method, fit in methods.items():
        fingerprint = compute_fit_fingerprint(fit.backend, fit.options, descriptions[method]) if fit else ""
        for chunk in chunks:
            batch = Batch(
                method=method,
                backend=fit.backend if fit else None,
                options=fit.options if fit else {},
                family=chunk.family,
                seed=config.seed,
                replicates=chunk.replicates,
                distribution="auto" if method in PEERS else study.distribution,
                timeout=study.timeout,
                project=Path.cwd(),
            )
            name = compute_digest(
                batch.model_dump(mode="json"), chunk.file_digests, fingerprint, library_digest
            )
            batch.save(directory.batches / f"{name}.request")
            batch_names.append(name)
    plan = StudyPlan(
        seed=config.seed, batch_names=list(dict.fromkeys(batch_names)), unlabeled_files=unlabeled_files
    )
    plan.save(directory.plan_file)
    for file in directory.list_outcome_files():
        if (retry_marker := file.with_suffix(".retry")).exists():
            file.unlink(missing_ok=True)
            retry_marker.unlink()
    return directory


def _partition_samples(study: StudyConfig) -> tuple[list[_SampleChunk], list[str]]:
    """Return the samples in chunks of up to `BATCH_SIZE`, and the names of the CSV files that have no labels."""
    if unknown := [name for name in study.families or () if name not in FAMILIES]:
        raise MixcountError(f"The study has no family {unknown[0]!r}; choose from {', '.join(FAMILIES)}.")
    replicates_by_family: dict[str, list[int | Path]] = {
        family: list(range(study.replicates))
        for family in study.families or (() if study.labelled else DEFAULT_FAMILIES)
    }
    unlabeled_files: list[Path] = []
    if study.labelled:
        from mixcount.study.labeled_files import find_labeled_files  # pandas is slow to import

        labeled_files, unlabeled_files = find_labeled_files(study.labelled.expanduser().absolute())
        replicates_by_family[LABELED_FAMILY] = list(labeled_files)
    chunks = []
    for family, family_replicates in replicates_by_family.items():
        for replicates in map(list, batched(family_replicates, BATCH_SIZE, strict=False)):
            digests = [sha256(file.read_bytes()).hexdigest() for file in replicates if isinstance(file, Path)]
            chunks.append(_SampleChunk(family, replicates, digests))
    return chunks, [file.name for file in unlabeled_files]


def _resolve_methods(study: StudyConfig) -> dict[str, FitConfig | None]:
    """Return the configuration of each requested method; None for a peer that runs outside mixcount."""
    backends = discover_backends()
    available: dict[str, FitConfig | None] = {name: FitConfig(backend=name) for name in backends}
    available |= dict.fromkeys(PEERS) | {STOCK_MCLUST: FitConfig(backend="mclust", options={"starts": 0})}
    defaults = [name for name in (*backends, *DEFAULT_PEERS) if name not in NON_DEFAULT_BACKENDS]
    requested = study.methods or defaults
    for name in requested:
        if name not in available:
            raise MixcountError(f"The study has no method {name!r}; choose from {', '.join(available)}.")
    for name, options in study.options.items():
        if name not in requested or not (fit := available[name]):
            raise MixcountError(f"Options are set for {name!r}, which is not a backend in this study.")
        available[name] = FitConfig(backend=fit.backend, options=fit.options | options)
    return {name: available[name] for name in requested}
