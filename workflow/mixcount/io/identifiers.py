"""Detect columns that identify rows: row numbers, ids and dates."""

import re
from datetime import date

import numpy as np

from mixcount.io.cells import (
    BIN,
    MAX_CATEGORY_COUNT,
    TIME_OF_DAY,
    fold_text,
    format_cell,
    is_numeric,
    sample_cells,
)
from mixcount.io.number_parsing import coerce_numbers

ID_NAME = re.compile(r"(.*[ _.])?id|unnamed: 0|\.\.\.1|rownames", re.I)
COMPOUND_ID_NAME = re.compile(r".*[a-z\d]I[Dd]|(?i:.*-id|id[ _.-].*|[psug]u?id|seqn)")
# These names are also used for measurements, so the values must confirm them.
COUNTER_NAME = re.compile(r"index|idx|row|obs|no\.?|nr\.?|#|x", re.I)
SUBJECT_NAME = re.compile(
    r"(subj(ect)?|patient|participant|respondent|person|individual|animal|specimen|sample|case|record|tag|serial)"
    r"[ _.-]?(id|no\.?|nr\.?|num(ber)?|code|#)?",
    re.I,
)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"""(\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](\d\d){{1,2}} | (19|20)\d\d-(0\d|1[0-2])
    | \d\d?[- ]?{MONTH}([- ]?(\d\d){{1,2}})? | {MONTH}[- ](\d\d?,?\ )?(\d\d){{1,2}})
    ([T ]\d\d?:\d\d.*)?""",
    re.I | re.VERBOSE,
)
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])")
DATE_NAME = re.compile(r"(.*[ _.])?(date|dob)([ _.].*)?", re.I)
SERIAL_DATE = re.compile(r"[1-5]\d{4}(\.\d+)?")  # a spreadsheet's day number, from 1927 to 2064
MIN_SEQUENCE_LENGTH = 10


def parse_serial_numbers(cells: np.ndarray) -> np.ndarray | None:
    """Return the column's numbers if all are non-negative integers, else None."""
    numbers = coerce_numbers(cells, ".", frozenset())
    numbers = numbers[np.isfinite(numbers)]
    return numbers if len(numbers) > 1 and (numbers % 1 == 0).all() and numbers.min() >= 0 else None


def is_distinct(numbers: np.ndarray) -> bool:
    """Return whether no number is repeated."""
    return len(np.unique(numbers)) == len(numbers)


def is_consecutive(numbers: np.ndarray) -> bool:
    """Return whether most numbers exceed their predecessor by 1. Some rows may have been deleted."""
    return bool(np.mean(np.diff(numbers) == 1) > 0.5)


def is_row_index(name: str, cells: np.ndarray) -> bool:
    """Return whether both name and values mark a saved row index or id. The index's name may be empty."""
    is_counter = bool(COUNTER_NAME.fullmatch(name))
    if name and not (ID_NAME.fullmatch(name) or (is_counter and name != "x")):
        return False
    numbers = parse_serial_numbers(cells)
    return numbers is not None and (is_consecutive(numbers) or (not is_counter and is_distinct(numbers)))


def has_identifier_name(name: str) -> bool:
    """Return whether `name` is conventional for a column of ids."""
    return any(pattern.fullmatch(name) for pattern in (ID_NAME, COMPOUND_ID_NAME, SUBJECT_NAME))


def classify_identifier(name: str, cells: np.ndarray) -> str | None:
    """Return "dates", "row numbers" or "ids" for a column that a wildcard must skip, else None."""
    sample = sample_cells(cells)
    if cells.dtype.kind == "f" and not DATE_NAME.fullmatch(name) and not all(map(float.is_integer, sample)):
        return None  # the fast path for measurements
    texts = [format_cell(cell) for cell in sample]
    date_count = sum(isinstance(cell, date) or bool(DATE.fullmatch(format_cell(cell))) for cell in sample)
    is_serial_date = DATE_NAME.fullmatch(name) and all(map(SERIAL_DATE.fullmatch, texts))
    if 2 * date_count > len(texts) or is_serial_date or all(map(COMPACT_DATE.fullmatch, texts)):
        return "dates"
    is_named_id = ID_NAME.fullmatch(name) or COMPOUND_ID_NAME.fullmatch(name)
    if not is_numeric(sample):
        return "ids" if is_named_id or _is_text_id(texts) else None
    if not all(map(str.isdecimal, texts)) or (numbers := parse_serial_numbers(cells)) is None:
        return None
    has_many_values = len(np.unique(numbers)) >= MIN_SEQUENCE_LENGTH
    if has_many_values and is_consecutive(numbers) and is_distinct(numbers):
        return "row numbers"
    return "ids" if is_named_id or (has_many_values and has_identifier_name(name)) else None


def _is_text_id(texts: list[str]) -> bool:
    """Return whether text has too many distinct values for categories, and is not a mistyped measurement."""
    if any(
        TIME_OF_DAY.fullmatch(text) or BIN.search(text) or re.match(r"\W?\d+[.,]\d", text) for text in texts
    ):
        return False
    return len(set(map(fold_text, texts))) > min(MAX_CATEGORY_COUNT, max(2, len(texts) / 2))
