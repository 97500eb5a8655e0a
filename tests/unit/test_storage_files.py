"""Atomic writes, safe file names and the escaping of spreadsheet formulas."""

import csv
import errno
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.storage.files import (
    escape_csv_formula,
    make_safe_filename,
    print_csv_chunks,
    write_atomically,
    write_csv,
)

FORMULA_CHARACTERS = "=+-@\uff1d\uff0b\uff0d\uff20"


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("prefix", ["", " ", "\u3000", "a;", "a; ", 'a;"', "a\t", "a\n", "a,b;", ";;"])
def test_no_cell_starts_a_formula_under_any_separator(separator, prefix):
    texts = np.array([f"{prefix}{character}SUM(A1)" for character in FORMULA_CHARACTERS], object)
    stream = io.StringIO(newline="")
    print_csv_chunks([{"first": texts, texts[0]: texts}], stream)
    stream.seek(0)
    cells = [cell.lstrip() for row in csv.reader(stream, delimiter=separator) for cell in row]
    assert sum(cell.count("SUM") for cell in cells) == 2 * len(texts) + 1
    assert not [cell for cell in cells if cell.startswith(tuple(FORMULA_CHARACTERS))]


@pytest.mark.parametrize("text", ["CD4+;CD8-", "a=b", "a; b", "-3.5", "x@example.org", ""])
def test_text_without_a_formula_is_unchanged(text):
    assert escape_csv_formula(text) == text


def test_a_full_disk_error_names_the_file_and_keeps_the_old_content(tmp_path):
    file = tmp_path / "report.html"
    file.write_text("old")
    with (
        pytest.raises(OSError, match=r"No space left on device: .*report\.html"),
        write_atomically(file) as temporary,
    ):
        temporary.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")  # as `write` raises it: with no filename
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_interrupted_write_preserves_the_old_file_and_deletes_the_temporary(tmp_path):
    file = tmp_path / "a.txt"
    file.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(file) as temporary:
        temporary.write_text("partial")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_safe_filenames_are_portable_and_unique_ignoring_case(text):
    texts = {text, text.upper(), text.lower(), text + "/", "../" + text, make_safe_filename(text)}
    names = {make_safe_filename(variant).lower() for variant in texts}
    assert len(names) == len(texts)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name) for name in names)


def test_a_safe_filename_is_unchanged():
    assert make_safe_filename("dp_gibbs-2") == "dp_gibbs-2"


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    frame = pd.DataFrame({"=a": ["+x", " @y", "-3", None], "b": [-1.5, np.nan, 2, 3]})
    write_csv(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == ["'=a,b", "'+x,-1.5", "' @y,", "-3,2.0", ",3.0"]
