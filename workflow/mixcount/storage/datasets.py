"""Serialization of a `Dataset`: a .npz file without pickles, whose bytes depend only on the data."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.design import Design
from mixcount.storage.migrations import FORMAT, migrate


def save_dataset(dataset: Dataset, file: Path | str) -> None:
    """Write `dataset` to `file`, without appending a suffix to its name."""
    arrays = {key: value for key, value in vars(dataset).items() if isinstance(value, np.ndarray)}
    json_fields = {key: value for key, value in vars(dataset).items() if key not in arrays}
    if dataset.ids.dtype.kind in "OT":  # numpy would pickle these
        json_fields["ids"] = arrays.pop("ids").tolist()
    arrays["description"] = np.frombuffer(json.dumps(json_fields | {"format": FORMAT}).encode(), np.uint8)
    members: dict[str, Any] = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
    with Path(file).open("wb") as stream:  # numpy gives every member the same fixed timestamp
        np.savez(stream, **members)


def load_dataset(file: Path | str) -> Dataset:
    """Return the dataset that `save_dataset` wrote, migrated to the current format."""
    with np.load(file) as archive:
        fields = dict(archive)
    fields |= json.loads(fields.pop("description").tobytes())
    if isinstance(fields["ids"], list):
        fields["ids"] = np.array(fields["ids"], object)
    fields = migrate("dataset", fields)
    del fields["format"]
    fields = {name: _convert_lists_to_tuples(value) for name, value in fields.items()}
    if fields.get("design"):
        fields["design"] = Design(*fields["design"])
    return Dataset(**fields)


def _convert_lists_to_tuples(value: Any) -> Any:
    """Return `value` with every nested list as a tuple, since JSON serializes tuples as lists."""
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value
