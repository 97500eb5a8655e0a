"""Read, validate and store each data file once, before any job starts."""

import sys
from collections.abc import Mapping
from pathlib import Path

from mixcount.backends.fingerprint import (
    DATA_CODE,
    compute_digest,
    compute_library_digest,
)
from mixcount.config import DatasetConfig
from mixcount.errors import MixcountError
from mixcount.execution.manifests import DatasetReference, FileChecks, StateFile, verify_manifest
from mixcount.execution.output_directory import OutputDirectory
from mixcount.io.input_paths import list_paths
from mixcount.storage.files import write_atomically
from mixcount.storage.store import compute_checksum


class DatasetIndex(StateFile):
    """The datasets that were read from one entry of the config."""

    datasets: list[DatasetReference]


def prepare_datasets(entries: Mapping[str, DatasetConfig], output: OutputDirectory) -> list[DatasetReference]:
    """Return a reference to each dataset of the config's `entries`. An entry with `by` gives several."""
    if not entries:
        raise MixcountError("The config lists no datasets: add `datasets: {NAME: {path: FILE}}`.")
    datasets_by_name: dict[str, DatasetReference] = {}
    for name, entry in entries.items():
        for dataset in _prepare_entry(name, entry, output):
            if dataset.name in datasets_by_name:
                raise MixcountError(f"Two datasets are named {dataset.name!r}: rename one in the config.")
            datasets_by_name[dataset.name] = dataset
    return list(datasets_by_name.values())


def _prepare_entry(name: str, entry: DatasetConfig, output: OutputDirectory) -> list[DatasetReference]:
    """Return the datasets of `entry`, from the cache unless a file's metadata has changed.

    Fits depend only on the digest of what is read, so reading a touched file again makes none of them stale.
    """
    signatures = [_get_file_signature(path) for path in (*list_paths(entry.path), entry.calibration) if path]
    key = compute_digest(name, entry.model_dump(mode="json"), signatures, compute_library_digest(DATA_CODE))
    index_file = output.state / "prepared" / key / "index.json"
    if index := DatasetIndex.try_load(index_file):
        checksums: FileChecks = {str(dataset.file): dataset.digest for dataset in index.datasets}
        if verify_manifest(output.path, checksums):
            return index.datasets
    index = DatasetIndex(datasets=_read_entry(name, entry, index_file.parent, output))
    index.save(index_file)
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()  # the pool otherwise retains twice the file's size
    return index.datasets


def _get_file_signature(file: Path) -> list[int]:
    """Return the inode, size, mtime and ctime of `file`, or [] if it is missing, which the reader reports."""
    if not file.exists():
        return []
    metadata = file.stat()
    return [metadata.st_ino, metadata.st_size, metadata.st_mtime_ns, metadata.st_ctime_ns]


def _read_entry(
    name: str, entry: DatasetConfig, directory: Path, output: OutputDirectory
) -> list[DatasetReference]:
    """Read the datasets of `entry`, store them in `directory` and return references to them."""
    # These imports are slow, and a run that is up to date does not need them.
    from mixcount.backends.compatibility import check_distribution
    from mixcount.preprocessing.loading import read_datasets
    from mixcount.storage.datasets import save_dataset

    references = []
    relative_directory = directory.relative_to(output.path)
    for index, dataset in enumerate(read_datasets(entry.path, entry.options, name)):
        check_distribution(dataset)
        file = directory / f"{index}.npz"
        with write_atomically(file) as temporary:
            save_dataset(dataset, temporary)
        references.append(
            DatasetReference(
                name=dataset.name,
                entry=name,
                file=relative_directory / file.name,
                digest=compute_checksum(file),
                value_count=dataset.values.size,
                distribution=dataset.distribution,
            )
        )
    return references
