"""A dataset's stored result: verdict.json and groups.npz, beside the directories of its fits."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mixcount.errors import MixcountError
from mixcount.formatting import sanitize_text
from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.storage.analysis import Analysis, FitResult, FitSummary
from mixcount.storage.files import write_atomically, write_text
from mixcount.storage.migrations import FORMAT, migrate
from mixcount.storage.schema import VerdictRecord
from mixcount.storage.store import (
    SUMMARY,
    StoredFileError,
    compute_checksum,
    get_dataset_path,
    get_fit_directory,
    get_fits_directory,
    load_description,
    load_fit,
    load_record,
    load_summary_entries,
    read_checked,
    save_description,
)

if TYPE_CHECKING:
    from mixcount.preprocessing.dataset import Dataset

VERDICT_FILE = "verdict.json"
GROUPS_FILE = "groups.npz"
VERDICT_FILES = (VERDICT_FILE, GROUPS_FILE)
# The prefixes of the keys in groups.npz.
_GROUPS_PREFIX = "groups."
_RUNNER_UP_PREFIX = "rival."
_SPLITS_KEY = "splits"
MIXED_RUNS_MESSAGE = (
    "In {results}, the data, fits and verdict of {name} are from different runs: run the fits again."
)


def find_verdict_record(results: Path, name: str) -> VerdictRecord | None:
    """Return the stored verdict of dataset `name`: that of verdict.json, or else its copy in summary.json."""
    if (file := get_fits_directory(results, name) / VERDICT_FILE).exists():
        return load_record(VerdictRecord, "verdict_record", file)
    if (results / SUMMARY).exists() and (entry := load_summary_entries(results).get(name)):
        return read_checked(lambda _: VerdictRecord.model_validate(entry), results / SUMMARY)
    return None


def check_data_checksum(record: VerdictRecord, results: Path, name: str, data_checksum: str) -> None:
    """Raise a `StoredFileError` unless `record` was decided on the data that have `data_checksum`."""
    if record.data_checksum not in (None, data_checksum):
        raise StoredFileError(MIXED_RUNS_MESSAGE.format(results=results, name=sanitize_text(name)))


def preserve_verdict(results: Path, name: str) -> None:
    """Copy the verdict of dataset `name` to verdict.json if only summary.json, which a report rewrites, has it."""
    file = get_fits_directory(results, name) / VERDICT_FILE
    if not file.exists() and (record := find_verdict_record(results, name)):
        write_text(record.model_dump_json(), file)


def has_stored_groups(record: VerdictRecord, results: Path, name: str) -> bool:
    """Return whether the groups.npz of dataset `name` is the one that was written with `record`."""
    file = get_fits_directory(results, name) / GROUPS_FILE
    return file.exists() and compute_checksum(file) == record.groups_checksum


def save_result(result: DatasetResult, results: Path, data_checksum: str, inputs_digest: str = "") -> None:
    """Store `result`, computing any estimate that is still lazy. See `VerdictRecord` for the two digests."""
    import numpy as np

    from mixcount.postprocessing.group_splits import SplitLevel
    from mixcount.postprocessing.runner_up import encode_runner_up
    from mixcount.postprocessing.serialization import encode_json

    name = result.analysis.dataset.name
    arrays = {"format": np.array(FORMAT)}
    if result.grouped_mixture:
        arrays |= {_GROUPS_PREFIX + key: array for key, array in result.grouped_mixture.to_arrays().items()}
    if result.runner_up:
        arrays |= {
            _RUNNER_UP_PREFIX + key: array for key, array in encode_runner_up(result.runner_up).items()
        }
    if result.splits:
        arrays[_SPLITS_KEY] = encode_json(result.splits, list[SplitLevel])
    with write_atomically(get_fits_directory(results, name) / GROUPS_FILE) as temporary:
        np.savez(temporary, allow_pickle=False, **arrays)
        groups_checksum = compute_checksum(temporary)
    record = VerdictRecord(
        verdict=result.verdict,
        fits={label: fit.record for label, fit in result.analysis.fits.items()},
        agreements=result.agreements,
        failure_reason=result.failure_reason,
        data_checksum=data_checksum,
        groups_checksum=groups_checksum,
        inputs_digest=inputs_digest,
    )
    write_text(record.model_dump_json(), get_fits_directory(results, name) / VERDICT_FILE)


def load_result(
    record: VerdictRecord, results: Path, analysis: Analysis, dataset: Dataset
) -> DatasetResult | None:
    """Return the result that `save_result` stored with `record`, or None if its groups are not stored."""
    from mixcount.postprocessing.group_splits import SplitLevel
    from mixcount.postprocessing.runner_up import decode_runner_up
    from mixcount.postprocessing.serialization import decode_json
    from mixcount.postprocessing.structural_mixture import get_mixture_class
    from mixcount.storage.arrays import read_arrays

    if not has_stored_groups(record, results, dataset.name):
        return None
    file = get_fits_directory(results, dataset.name) / GROUPS_FILE
    arrays = read_checked(lambda file: migrate("groups", read_arrays(file)), file)

    group_arrays, runner_up_arrays = (
        {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        for prefix in (_GROUPS_PREFIX, _RUNNER_UP_PREFIX)
    )
    return DatasetResult(
        analysis,
        record.verdict,
        record.agreements,
        get_mixture_class(dataset).from_arrays(group_arrays, dataset) if group_arrays else None,
        decode_runner_up(runner_up_arrays, dataset) if runner_up_arrays else None,
        record.failure_reason,
        splits=decode_json(arrays[_SPLITS_KEY], list[SplitLevel]) if _SPLITS_KEY in arrays else [],
    )


def open_analysis(
    results: Path, name: str, fits: dict[str, FitSummary], data_file: Path | None = None
) -> tuple[Dataset, Analysis]:
    """Return dataset `name` and its analysis with `fits`, whose mixtures are read on demand.

    `data_file` defaults to the one in datasets/. The description beside it is written if missing or damaged.
    """
    from mixcount.postprocessing.dataset_summary import describe_dataset
    from mixcount.storage.datasets import load_dataset

    data_file = data_file or get_dataset_path(results, name, ".npz")
    dataset = read_checked(load_dataset, data_file)
    description_file = data_file.with_suffix(".json")
    description = None
    with suppress(MixcountError):
        description = load_description(description_file)
    if description is None:
        description = describe_dataset(dataset)
        save_description(description, description_file)
    return dataset, Analysis(description, fits, partial(_load_labeled_fit, results, dataset, fits))


def _load_labeled_fit(results: Path, dataset: Dataset, fits: dict[str, FitSummary], label: str) -> FitResult:
    return load_fit(get_fit_directory(results, dataset.name, label), dataset, fits[label])
