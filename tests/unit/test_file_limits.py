"""Compressed, oversized, absent and corrupt files."""

import gzip

import numpy as np
import pytest

from input_data import format_short_rows, load_single_dataset
from mixcount.errors import MixcountError
from mixcount.io import delimited, files, table


def test_gzip_files_are_decompressed_and_validated(tmp_path, survey, monkeypatch):
    survey.to_csv(path := tmp_path / "survey.csv.gz", index=False)
    dataset = load_single_dataset(path, column="*")
    assert dataset.name == "survey" and np.array_equal(dataset.values, survey)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(MixcountError, match="truncated"):
        load_single_dataset(path)
    monkeypatch.setattr(files, "MAX_TEXT_MB", 1)
    path.write_bytes(gzip.compress(b"1.5\n" * 300_000))
    with pytest.raises(MixcountError, match="over 1 MB uncompressed"):
        load_single_dataset(path)


def test_absent_and_oversized_files_are_rejected(write_csv, tmp_path, monkeypatch):
    with pytest.raises(MixcountError, match="cannot be read"):
        load_single_dataset(tmp_path / "absent.csv")
    with (tmp_path / "huge.csv").open("wb") as sparse_file:
        sparse_file.truncate(files.MAX_TEXT_MB * 10**6 + 1)
    with pytest.raises(MixcountError, match=r"over \d+ MB"):
        load_single_dataset(tmp_path / "huge.csv")
    for module in (delimited, table):
        monkeypatch.setattr(module, "MAX_ROWS", 6)
    for line_ending in "\n\r":
        with pytest.raises(MixcountError, match="more than 6 rows"):
            load_single_dataset(write_csv(format_short_rows("{x}").replace("\n", line_ending)))


@pytest.mark.parametrize("suffix", ["sav", "por", "dta", "sas7bdat", "xpt", "fcs", "gz"])
@pytest.mark.parametrize("contents", [None, "", "x\n1.5\n" * 100], ids=["absent", "empty", "text"])
def test_an_invalid_file_gives_a_one_line_error(tmp_path, suffix, contents):
    path = tmp_path / f"invalid.{suffix}"
    if contents is not None:
        path.write_text(contents)
    with pytest.raises(MixcountError, match=rf"^invalid.{suffix}: .*(cannot be|empty).*$"):
        load_single_dataset(path)
