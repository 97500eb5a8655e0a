"""Flow cytometry (FCS) files."""

import flowio
import numpy as np
import pytest

from input_data import (
    ROW_COUNT,
    join_notes,
    load_single_dataset,
)


def test_fcs_channels_are_selected_by_name_or_marker(tmp_path, survey):
    events = np.c_[survey.x, survey.x[::-1], np.arange(ROW_COUNT) ** 1.1].astype(np.float32)
    with (path := tmp_path / "cells.fcs").open("wb") as file:
        flowio.create_fcs(file, events.ravel(), ["FSC-A", "FL1-A", "Time"], ["", "CD4", ""])
    dataset = load_single_dataset(path, column="*")
    assert dataset.columns == ("FSC-A", "FL1-A") and np.array_equal(dataset.values, events[:, :2])
    assert "'Time', was not fitted" in join_notes(dataset)
    for name in ("FL1-A", "cd4", "CD*"):
        assert np.array_equal(load_single_dataset(path, column=name).values[:, 0], events[:, 1])


@pytest.mark.parametrize(
    ("markers", "expected"),
    [(["CD4", "", "CD8"], ("FL1-A", "FL3-A")), (["", "", ""], ("FL1-A", "FL2-A", "FL3-A"))],
)
def test_marker_channels_are_fitted_by_default(tmp_path, markers, expected):
    events = np.random.default_rng(0).gamma(5, size=(ROW_COUNT, 6)).astype(np.float32)
    with (path := tmp_path / "cells.fcs").open("wb") as file:
        flowio.create_fcs(
            file,
            events.ravel(),
            ["FSC-A", "FL1-H", "FL1-A", "FL2-A", "FL3-A", "Time"],
            ["", markers[0], *markers, ""],
        )
    dataset = load_single_dataset(path)
    assert dataset.columns == expected
    assert "Only the marker channels" in join_notes(dataset)


def test_fcs_2_with_empty_keywords_and_a_log_amplifier(tmp_path, survey):
    channels = (10 * np.c_[survey.x, survey.x[::-1]]).astype(">u2")
    text = (
        rf"\$BYTEORD\4,3,2,1\$DATATYPE\I\$MODE\L\$PAR\2\$TOT\{ROW_COUNT}\$P1S\\$P1N\FSC-H\$P1B\16\$P1R\1024"
        r"\$P2N\FL1-H\$P2B\16\$P2R\1024\$P2S\\$P2E\4,1\$SRC\a\\b\$FIL\\"
    )
    offsets = [58, 57 + len(text), 58 + len(text), 57 + len(text) + channels.nbytes, 0, 0]
    header = "FCS2.0    " + "".join(f"{offset:8}" for offset in offsets)
    (path := tmp_path / "cells.fcs").write_bytes((header + text).encode() + channels.tobytes())
    dataset = load_single_dataset(path, column="*")
    assert dataset.columns == ("FSC-H", "FL1-H")
    assert dataset.values == pytest.approx(np.c_[channels[:, 0], 10 ** (channels[:, 1] / 256)])
