"""Parse a value column as numbers, censoring limits, bins, times of day or category labels.

Throughout, `texts` are a column's distinct cells, and `text_indices` (rows,) give each row's index in `texts`.
"""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import (
    INFINITE,
    MAX_CATEGORY_COUNT,
    PLUS_GRADE,
    SIMPLE_NUMBER,
    find_missing_labels,
    fold_text,
    format_cell,
    is_measurement,
    is_missing,
    is_numeric,
)
from mixcount.io.number_parsing import parse_numbers
from mixcount.io.options import DataOptions
from mixcount.io.ordinal_scales import sort_by_scale
from mixcount.io.table import Column
from mixcount.preprocessing.label_encoding import encode_labels

# The magnitude of `censoring` if the limit is itself a possible value, as in <=5 and 40+.
INCLUSIVE_CENSORING = 2

_RANGE_BIN = re.compile(
    r"[\[(]?\s*(-?[\d.,]+)\s*(?:[-\N{EN DASH}\N{EM DASH}]|to)\s*<?\s*(-?[\d.,]+)\s*[\])]?"
)
# As `cut` writes in R and pandas.
_INTERVAL_BIN = re.compile(r"[\[(]\s*([-+\w.]+)\s*[,;]\s*([-+\w.]+)\s*[\])]")
_INEQUALITIES_BY_OPEN_BIN = {
    re.compile(r"(-?[\d.,]+)\s*(?:\+|(?:or|and) (?:more|over|above|older))", re.I): ">=",
    re.compile(r"(-?[\d.,]+)\s*(?:or|and) (?:less|fewer|under|below)", re.I): "<=",
    re.compile(r"(?:over|above|more than) (-?[\d.,]+)", re.I): ">",
    re.compile(r"(?:under|below|less than) (-?[\d.,]+)", re.I): "<",
}
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?", re.I)


class PairedColumn(NamedTuple):
    """The measurement errors (one sd) or the numbers of trials of a fitted column."""

    name: str
    values: np.ndarray  # (rows,) NaN if missing


@dataclass(frozen=True)
class ParsedColumn:
    """One column as numbers, with NaN for a missing value."""

    name: str
    values: np.ndarray  # (rows,) a number, a censoring limit, a bin's start, hours, or an index in `labels`
    # (rows,) negative if left-censored, positive if right-censored; see INCLUSIVE_CENSORING.
    censoring: np.ndarray
    bin_ends: np.ndarray | None = None  # (rows,) NaN for a cell that is not a bin
    labels: tuple[str, ...] = ()
    is_ordered: bool = False  # the labels are ordinal
    is_time_of_day: bool = False
    paired: dict[str, PairedColumn] = field(default_factory=dict)  # by option: "error", "trials"

    def take_rows(self, rows: np.ndarray | slice) -> ParsedColumn:
        """Return the column restricted to `rows`."""
        bin_ends = None if self.bin_ends is None else self.bin_ends[rows]
        paired = {option: PairedColumn(name, values[rows]) for option, (name, values) in self.paired.items()}
        return replace(
            self, values=self.values[rows], censoring=self.censoring[rows], bin_ends=bin_ends, paired=paired
        )


def parse_column(column: Column, options: DataOptions, file_marks: frozenset[str]) -> ParsedColumn:
    """Return the column as numbers if possible, else as times of day, bins or labels.

    Raises MixcountError for the first cell that is not a number if none of these applies.
    """
    if _is_categorical(column):
        return _parse_labels(column, *_factorize_cells(column))
    try:
        return _parse_numeric_column(column, options, file_marks)
    except MixcountError:
        texts, text_indices = _factorize_cells(column)
        observed = [text for text in texts if not is_missing(text)]
        if 2 * sum(bool(_TIME_OF_DAY.fullmatch(text)) for text in observed) > len(observed):
            return _parse_times(column, texts, text_indices)
        if _are_plus_grades(texts):
            return _parse_labels(column, texts, text_indices)
        has_bins = any(_split_bin(text) != (text, "") for text in observed)
        if has_bins and all(re.search(r"\d", text) for text in observed):
            return _parse_bins(column, texts, text_indices, options, file_marks)
        if _are_labels(observed, len(text_indices), options):
            return _parse_labels(column, texts, text_indices)
        raise


def _is_categorical(column: Column) -> bool:
    """Return whether a column keeps its declared categories. Ordered bins and limits are read as intervals."""
    if not column.categories:
        return False
    if column.is_nominal or not is_numeric(_split_bin(text)[0] for text in column.categories):
        return True
    return len(column.categories) <= MAX_CATEGORY_COUNT and all(
        map(SIMPLE_NUMBER.fullmatch, column.categories)
    )


def _are_plus_grades(texts: list[str]) -> bool:
    """Return whether `texts` are grades such as -, 1+, 2+. A single `2+` among numbers is an open bin."""
    keys = {fold_text(text) for text in set(texts) - find_missing_labels(texts)}
    signed_count = sum(key == "-" or bool(PLUS_GRADE.fullmatch(key)) for key in keys)
    return signed_count > 1 and bool(sort_by_scale(keys))


def _factorize_cells(column: Column) -> tuple[list[str], np.ndarray]:
    """Return `texts`, in order of first appearance, and `text_indices`."""
    indices_by_text: dict[str, int] = {}
    text_indices = [
        indices_by_text.setdefault(format_cell(cell), len(indices_by_text)) for cell in column.cells.tolist()
    ]
    return list(indices_by_text), np.array(text_indices)


def _parse_numeric_column(column: Column, options: DataOptions, file_marks: frozenset[str]) -> ParsedColumn:
    """Return the column's numbers and censoring. With `options.edges`, an open bin's edge may be infinite."""
    infinities = _parse_infinities(column) if options.edges else None
    if infinities is not None:
        column = replace(column, cells=np.where(infinities != 0, np.nan, column.cells))
    values, censoring = parse_numbers(column, options.decimal, file_marks, allow_symbols=True)
    censored_rows = np.flatnonzero(censoring)
    is_inclusive = np.array([bool(re.search("[=≤≥⩽⩾]", cell)) for cell in column.cells[censored_rows]], bool)
    censoring[censored_rows[is_inclusive]] *= INCLUSIVE_CENSORING
    if infinities is not None:
        values = np.where(infinities != 0, infinities, values)
    return ParsedColumn(column.name, values, censoring)


def _parse_infinities(column: Column) -> np.ndarray:
    """Return an array (rows,) with the value of each infinite cell, and 0 for the others."""
    texts = map(format_cell, column.cells)
    return np.array([float(text) if INFINITE.fullmatch(text) else 0.0 for text in texts])


def _split_bin(text: str) -> tuple[str, str]:
    """Return a bin's start and end; (a censoring limit, "") for an open bin; and (`text`, "") for other text."""
    if match := _INTERVAL_BIN.fullmatch(text) or _RANGE_BIN.fullmatch(text):
        start, end = match.groups()
        if INFINITE.fullmatch(start):
            return f"<{end}", ""
        return (f">{start}", "") if INFINITE.fullmatch(end) else (start, end)
    for pattern, inequality in _INEQUALITIES_BY_OPEN_BIN.items():
        if match := pattern.fullmatch(text):
            return inequality + match[1], ""
    return text, ""


def _parse_bins(
    column: Column,
    texts: list[str],
    text_indices: np.ndarray,
    options: DataOptions,
    file_marks: frozenset[str],
) -> ParsedColumn:
    start_texts, end_texts = np.array([_split_bin(text) for text in texts], object).T
    starts = _parse_numeric_column(replace(column, cells=start_texts[text_indices]), options, file_marks)
    ends = _parse_numeric_column(replace(column, cells=end_texts[text_indices]), options, file_marks).values
    column.reject_invalid_cells(ends < starts.values, "is not a bin, since it ends before it starts.")
    return starts if np.isnan(ends).all() else replace(starts, bin_ends=ends)


def _parse_times(column: Column, texts: list[str], text_indices: np.ndarray) -> ParsedColumn:
    matches = [_TIME_OF_DAY.fullmatch(text) for text in texts]
    is_invalid = np.array(
        [not (match or is_missing(text)) for match, text in zip(matches, texts, strict=True)]
    )
    column.reject_invalid_cells(is_invalid[text_indices], "is not a time of day, such as 13:45.")
    hours = np.array([_convert_to_hours(*match.groups()) if match else np.nan for match in matches])
    censoring = np.zeros(len(text_indices), np.int8)
    return ParsedColumn(column.name, hours[text_indices], censoring, is_time_of_day=True)


def _convert_to_hours(hour: str, minute: str, second: str | None, meridiem: str | None) -> float:
    """Return the hours since midnight. `meridiem` is the first letter of AM or PM, or None for 24-hour time."""
    hour_of_day = int(hour) % 12 + 12 * (meridiem in "pP") if meridiem else int(hour)
    return hour_of_day + int(minute) / 60 + float(second or 0) / 3600


def _are_labels(texts: list[str], row_count: int, options: DataOptions) -> bool:
    """Return whether the non-missing `texts` are category labels, and not numbers mixed with invalid text."""
    if len({fold_text(text) for text in texts}) > min(MAX_CATEGORY_COUNT, max(2, row_count / 2)):
        return False
    if options.distribution == "categorical":
        return True
    has_numbers_with_units = any(re.match(r"[-+<>]?\s*\d+[.,]\d", text) for text in texts)
    return not any(map(is_measurement, texts)) and not has_numbers_with_units


def _parse_labels(column: Column, texts: list[str], text_indices: np.ndarray) -> ParsedColumn:
    codes, labels, is_ordered = encode_labels(column, texts)
    values = np.array(codes, float)[text_indices]
    return ParsedColumn(
        column.name, values, np.zeros(len(values), np.int8), labels=labels, is_ordered=is_ordered
    )
