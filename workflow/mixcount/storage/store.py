"""The layout of the results directory, and reading and writing of fits. Reading JSON does not import numpy."""

import hashlib
import json
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from mixcount.errors import MixcountError
from mixcount.storage.analysis import FitResult, FitSummary
from mixcount.storage.files import make_safe_filename, write_csv_chunks, write_text
from mixcount.storage.migrations import FORMAT, Document, DocumentKind, NewerFormatError, migrate
from mixcount.storage.schema import DatasetRecord, FitDetails, FitRecord, Record

if TYPE_CHECKING:
    from mixcount.preprocessing.dataset import Dataset

SUMMARY = "summary.json"
RECORD = "record.json"
DETAILS = "details.json"
LOG = "fit.log"
DRAWS = "draws.nc"
MIXTURES = "mixtures.npz"
GROUPINGS = "groupings.npz"
COMPONENTS = "components.csv"
MEMBERSHIPS = "memberships.csv"
VERDICT_MEMBERSHIPS = "memberships-discounted.csv"
FIT_DATA = (RECORD, DETAILS, DRAWS, MIXTURES, GROUPINGS)
FIT_TABLES = (COMPONENTS, MEMBERSHIPS, VERDICT_MEMBERSHIPS)
# Every file that a fit may write, except its log. A run verifies, backs up and deletes only these.
FIT_FILES = (*FIT_DATA, *FIT_TABLES)
LOG_TAIL_BYTES = 8000
MEMBERSHIP_DECIMALS = 4


class StoredFileError(MixcountError):
    """A file of the results is missing, damaged, too new or from another run."""


def get_fits_directory(results: Path, dataset: str) -> Path:
    """Return the directory of a dataset's fits and verdict."""
    return results.joinpath("fits", make_safe_filename(dataset))


def get_fit_directory(results: Path, dataset: str, label: str) -> Path:
    """Return the directory of the fit `label` of `dataset`."""
    return get_fits_directory(results, dataset) / make_safe_filename(label)


def get_dataset_path(results: Path, name: str, suffix: str) -> Path:
    """Return the path of a dataset (`suffix` .npz) or of its description (.json)."""
    return results.joinpath("datasets", f"{make_safe_filename(name)}{suffix}")


def save_fit(fit: FitResult, directory: Path) -> None:
    """Store a fit. The record is deleted first and written last, so a directory that has one is complete."""
    from mixcount.storage import arrays

    if fit.details is None:
        return save_record(fit.record, directory)
    _delete_fit_files(directory)
    if fit.draws:
        arrays.save_draws(fit.draws, directory / DRAWS)
    if fit.mixture is not None:
        arrays.save_mixture(fit.mixture, fit.scaling, directory / MIXTURES)
    if fit.groupings:
        arrays.save_groupings(fit.groupings, directory / GROUPINGS)
    for name, columns in fit.tables.items():
        write_csv_chunks([columns], directory / name)
    write_text(fit.details.model_dump_json(), directory / DETAILS)
    write_text(fit.record.model_dump_json(indent=2), directory / RECORD)


def save_record(record: FitRecord, directory: Path) -> None:
    """Store only `record`, as for a fit that did not finish. All files of a previous fit but its log are deleted."""
    _delete_fit_files(directory)
    write_text(record.model_dump_json(indent=2), directory / RECORD)


def load_summary(directory: Path) -> FitSummary:
    """Return the record of a stored fit with its details or, unless its status is `ok`, the tail of its log."""
    record = load_record(FitRecord, "record", directory / RECORD)
    if record.status == "ok":
        return FitSummary(record, load_record(FitDetails, "details", directory / DETAILS))
    return FitSummary(record, log=read_log_tail(directory))


def load_fit(directory: Path, dataset: Dataset, summary: FitSummary | None = None) -> FitResult:
    """Return a stored fit of `dataset`, of any status. Given `summary`, only mixtures and groupings are read."""
    from mixcount.storage import arrays

    def read_file[T](name: str, load: Callable[[Path], T], required: bool = False) -> T | None:
        file = directory / name
        return read_checked(load, file) if required or file.exists() else None

    draws = (None if summary else read_file(DRAWS, arrays.load_draws)) or {}
    summary = summary or load_summary(directory)
    has_mixture = summary.details is not None and summary.details.mixture is not None
    mixture, scaling = read_file(MIXTURES, arrays.load_mixture, required=has_mixture) or (None, None)
    return FitResult(
        summary.record,
        summary.details,
        summary.log,
        dataset=dataset,
        draws=draws,
        mixture=mixture,
        scaling=scaling,
        groupings=read_file(GROUPINGS, arrays.load_groupings) or {},
    )


def save_description(description: DatasetRecord, file: Path) -> None:
    """Write a dataset's description as JSON."""
    write_text(description.model_dump_json(), file)


def load_description(file: Path) -> DatasetRecord:
    """Return the description that `save_description` wrote."""
    return load_record(DatasetRecord, "description", file)


def _delete_fit_files(directory: Path) -> None:
    for name in FIT_FILES:
        (directory / name).unlink(missing_ok=True)


def load_summary_entries(results: Path) -> dict[str, Document]:
    """Return the entries of summary.json by dataset name: each has `n`, `verdict` and `fits`."""
    file = results / SUMMARY
    status = file.stat()
    return _load_summary_entries(file.absolute(), (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=1)
def _load_summary_entries(file: Path, file_version: tuple[int, ...]) -> dict[str, Document]:
    """Cached by `file_version`, since a loop over thousands of datasets would parse the file for each."""
    return read_checked(lambda file: migrate("summary", _read_json(file))["datasets"], file)


def load_record[R: Record](record_type: type[R], kind: DocumentKind, file: Path) -> R:
    """Return the record in a JSON file, migrated to the current format."""
    return read_checked(lambda file: record_type.model_validate(migrate(kind, _read_json(file))), file)


def _read_json(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes()))


def compute_checksum(file: Path) -> str:
    """Return the SHA-256 digest of a file's bytes."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_checked[T](load: Callable[[Path], T], file: Path) -> T:
    """Return `load(file)`, or raise a `StoredFileError` that says whether `file` is missing, damaged or too new."""
    try:
        return load(file)
    except NewerFormatError as error:
        raise StoredFileError(
            f"{file} has format {error}, and this mixcount reads up to {FORMAT}: upgrade mixcount to open it."
        ) from None
    except MixcountError:
        raise
    except FileNotFoundError:
        raise StoredFileError(f"{file} is missing: run the fits again.") from None
    except ValueError, TypeError, KeyError, AttributeError, EOFError, BadZipFile:
        raise StoredFileError(f"{file} is damaged: run the fits again.") from None


def read_log_tail(directory: Path) -> str:
    """Return the last `LOG_TAIL_BYTES` of a fit's log, or "" if it has none."""
    file = directory / LOG
    if not file.exists():
        return ""
    with file.open("rb") as log:
        log.seek(max(0, file.stat().st_size - LOG_TAIL_BYTES))
        return log.read().decode(errors="replace")
