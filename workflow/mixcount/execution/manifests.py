"""The state files that the planner, the jobs and later runs exchange."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from mixcount.storage.files import write_text
from mixcount.storage.schema import FitRecord, Record, Status
from mixcount.storage.store import compute_checksum

FIT_MANIFEST = ".stamp"

# Maps a relative path to the file's checksum if mixcount reads it again, and otherwise to its size in bytes.
FileChecks = dict[str, str | int]


def build_manifest(directory: Path, data_files: Iterable[str], user_files: Iterable[str]) -> FileChecks:
    """Return the checksums of `data_files` and the sizes of `user_files`, for those that exist in `directory`."""
    checksums = {
        name: compute_checksum(directory / name) for name in data_files if (directory / name).exists()
    }
    sizes = {name: (directory / name).stat().st_size for name in user_files if (directory / name).exists()}
    return {**checksums, **sizes}


def verify_manifest(directory: Path, checks: FileChecks) -> bool:
    """Return whether no file is missing, truncated or corrupted. A table that the user has extended is accepted."""
    try:
        return all(
            compute_checksum(directory / name) == expected
            if isinstance(expected, str)
            else (directory / name).stat().st_size >= expected
            for name, expected in checks.items()
        )
    except FileNotFoundError, NotADirectoryError:
        return False


# The manifest of a fit and the contents of a report are not migrated, so their JSON keys must not change.
_STORED_KEYS = {"requested_at": "posted", "value_count": "values", "created_at": "made"}
_STORED_KEYS_CONFIG = ConfigDict(
    alias_generator=lambda name: _STORED_KEYS.get(name, name), validate_by_name=True, serialize_by_alias=True
)


class StateFile(Record):
    """A record that is stored as one JSON file."""

    model_config = _STORED_KEYS_CONFIG

    requested_at: float | None = None  # Unix time; set if this is the input of a stale Snakemake job

    def save(self, file: Path) -> None:
        write_text(self.model_dump_json(), file)

    @classmethod
    def load(cls, file: Path) -> Self:
        return cls.model_validate_json(file.read_bytes())

    @classmethod
    def try_load(cls, file: Path) -> Self | None:
        """Return the record in `file`, or None if the file is missing or invalid."""
        with suppress(FileNotFoundError, ValueError):
            return cls.load(file)
        return None


class DatasetReference(Record):
    """A validated dataset that is stored in the output directory."""

    model_config = _STORED_KEYS_CONFIG

    name: str
    entry: str  # its key under `datasets` in the config
    file: Path  # relative to the output directory; a verdict job adds the description, with the suffix .json
    digest: str  # the checksum of `file`
    value_count: int = 0  # rows x columns
    distribution: str = "auto"


class FitMethod(Record):
    """An entry of the config's `fits`, with its digest and resources. It applies to any dataset."""

    label: str
    backend: str
    options: dict[str, Any]
    seed: int
    timeout: float | None
    digest: str  # of the backend, options, seed, code and software versions
    threads: int
    memory_mb: int
    is_fast: bool  # it fits a small dataset in under a second
    max_values: int | None = None  # see `About.max_values`


class FitManifest(StateFile):
    """The inputs and output files of a stored fit. It is written last, and so marks the fit as complete."""

    data: str  # `DatasetReference.digest`
    method: str  # `FitMethod.digest`
    status: Status = "ok"
    versions: dict[str, str] = Field(default={})
    files: FileChecks = Field(default={})
    created_at: float = 0.0  # Unix time, which distinguishes repeated fits of the same inputs


class FitRequest(StateFile):
    """The complete input of one Snakemake job, which may run on another machine."""

    method: FitMethod
    datasets: list[DatasetReference]
    project: Path  # the directory that contains the user's backends/


class ReportContents(StateFile):
    """The datasets of a report, and the labels of their fits."""

    datasets: list[DatasetReference]
    labels: list[str]
    method_digests: dict[str, str] = Field(default={})  # by label
    skipped: dict[str, dict[str, FitRecord]] = Field(default={})  # cross-checks, by dataset and label

    def list_fit_labels(self, dataset: DatasetReference) -> list[str]:
        """Return the labels of the fits that are not skipped on `dataset`."""
        return [label for label in self.labels if label not in self.skipped.get(dataset.name, ())]

    def get_dataset_identities(self) -> set[tuple[str, str]]:
        """Return the (name, digest) of each dataset."""
        return {(dataset.name, dataset.digest) for dataset in self.datasets}


class ReportManifest(StateFile):
    """The inputs, output files and terminal summary of a report."""

    digest: str  # of the data, fits and code
    files: FileChecks
    terminal_summary: str  # with `OUTPUT_DIRECTORY_PLACEHOLDER` for the output directory
    has_failures: bool
