"""Read a flow cytometry (FCS) file as a `RawTable`."""

import io
import re
import struct
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
from flowio import FlowData
from flowio.exceptions import FlowIOException

from mixcount.errors import MixcountError
from mixcount.io.column_selection import matches_pattern
from mixcount.io.objects import open_frame
from mixcount.io.table import RawTable


def read_fcs(path: Path, requested_names: list[str]) -> RawTable:
    """Return the events on a linear scale, without compensation.

    A column has its channel's name ($PnN), or its marker's ($PnS) if only that matches `requested_names`. The
    default columns are the marker channels.
    """
    try:
        # FlowIO warns of keyword values that it corrects as the standard prescribes.
        with warnings.catch_warnings(action="ignore"):
            data = FlowData(io.BytesIO(_remove_empty_keywords(path.read_bytes())))
            events = data.as_array()
    except (FlowIOException, ValueError, LookupError, EOFError, re.error, struct.error) as error:
        raise MixcountError(
            f"this FCS file cannot be opened ({error}); export it again, or as CSV."
        ) from None

    def is_requested(name: str) -> bool:
        return bool(name) and any(matches_pattern(name, pattern) for pattern in requested_names)

    names = [
        marker if is_requested(marker) and not is_requested(channel) else channel
        for channel, marker in zip(data.pnn_labels, data.pns_labels, strict=True)
    ]
    notes = []
    if {"spill", "spillover"} & set(data.text):
        notes.append("The file's spillover matrix was not applied; export compensated values to use it.")
    time_indices = frozenset({data.time_index} - {None})
    if time_indices and not any(matches_pattern(name, names[data.time_index]) for name in requested_names):
        notes.append(f"The acquisition time, {names[data.time_index]!r}, was not fitted.")
    marker_indices = _select_marker_channels(data)
    if marker_indices and not requested_names and len(marker_indices | time_indices) < len(names):
        notes.append(
            "Only the marker channels were fitted; --column '*' adds the scatter and the other channels."
        )
    raw = open_frame(pd.DataFrame(events, columns=names), notes=tuple(notes))
    return replace(raw, metadata_indices=time_indices, default_indices=marker_indices)


def _select_marker_channels(data: FlowData) -> frozenset[int]:
    """Return the indices of the fluorescence channels that name a marker or, if none does, of all of them.

    A detector's area, height and width (FL1-A, FL1-H, FL1-W) count as one channel: the kind that most detectors have.
    """
    names = data.pnn_labels
    indices = [
        index for index in data.fluoro_indices if data.pns_labels[index].strip() not in ("", names[index])
    ]
    indices = indices or data.fluoro_indices
    suffix_counts = Counter(names[index][-2:] for index in indices)
    by_detector: dict[str, int] = {}
    for index in sorted(indices, key=lambda index: (-suffix_counts[names[index][-2:]], names[index][-2:])):
        by_detector.setdefault(re.sub("-[AHW]$", "", names[index]), index)
    return frozenset(by_detector.values())


def _remove_empty_keywords(contents: bytes) -> bytes:
    """Return `contents` without the TEXT keywords whose value is empty, padded to preserve all offsets.

    CELLQuest writes such keywords. FlowIO reads their two adjacent delimiters as an escaped delimiter, and
    so loses the next keyword, which may be a channel's name or scale.
    """
    start, end = int(contents[10:18]) + 1, int(contents[18:26]) + 1
    delimiter = re.escape(contents[start - 1 : start])
    keyword_pattern = re.compile(rb"[^D]+D((?:[^D]|DD)*+)D".replace(b"D", delimiter))
    text = keyword_pattern.sub(lambda match: match[0] if match[1] else b"", contents[start:end])
    return b"".join([contents[:start], text.ljust(end - start), memoryview(contents)[end:]])
