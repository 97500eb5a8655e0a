"""Parse a column of cells as numbers, and infer its decimal mark.

Throughout, `decimal` is the mark that the options specify, if any, and `file_marks` are the marks that the file
as a whole uses.
"""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from mixcount.io.cells import (
    ACCOUNTING_NEGATIVE,
    NONDETECT,
    is_missing,
    is_number,
    match_number,
    sample_cells,
)
from mixcount.io.table import Column

MARK_SAMPLE_SIZE = 1000  # cells from which a column's decimal mark is inferred
CENSORING_BY_INEQUALITY = {None: 0, "<": -1, ">": 1}
MARK_NAMES = {".": "point", ",": "comma"}


def parse_numbers(
    column: Column,
    decimal: str | None,
    file_marks: frozenset[str],
    allow_symbols: bool = False,
    expect_integers: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values (rows,), NaN if missing, and their censoring (rows,): -1 left, 1 right, else 0.

    With `allow_symbols`, a percent or currency symbol that all cells share is removed. `expect_integers` resolves
    an ambiguous mark as a thousands separator. Raises MixcountError for the first invalid cell.
    """
    censoring = np.zeros(len(column.cells), np.int8)
    if column.cells.dtype.kind == "f":
        values = column.cells
    else:
        mark = decimal or infer_decimal_mark(column, file_marks, expect_integers)
        values = np.array([_parse_simple_number(cell, mark) for cell in column.cells.tolist()], float)
        _parse_formatted_numbers(column, mark, values, censoring, allow_symbols)
    column.reject_invalid_cells(
        np.isinf(values), "is infinite; empty the cell, or write a censored value such as >500."
    )
    return values, censoring


def coerce_numbers(cells: np.ndarray, decimal: str | None, file_marks: frozenset[str]) -> np.ndarray:
    """Return the numbers in a column (rows,), with NaN for any other cell."""
    if cells.dtype.kind == "f":
        return cells
    mark = decimal or ("," if (find_unambiguous_marks(sample_cells(cells)) or file_marks) == {","} else ".")
    values = np.array([_parse_simple_number(cell, mark) for cell in cells.tolist()], float)
    for row in np.flatnonzero(np.isnan(values) & (cells != "")).tolist():
        if match := match_number(str(cells[row]), mark):
            values[row] = _convert_match(match)
    return values


def find_unambiguous_marks(cells: Iterable[Any]) -> frozenset[str]:
    """Return the decimal marks that some cell requires: 1,5 requires a comma, whereas 1,500 allows either."""
    valid_marks = (
        [mark for mark in ".," if match_number(cell, mark)] for cell in cells if isinstance(cell, str)
    )
    return frozenset(marks[0] for marks in valid_marks if len(marks) == 1)


def infer_decimal_mark(column: Column, file_marks: frozenset[str], expect_integers: bool = False) -> str:
    """Return the column's decimal mark. Raises MixcountError if it is ambiguous."""
    cells = column.cells
    candidate_rows = (
        row for row, cell in enumerate(cells) if isinstance(cell, str) and ("." in cell or "," in cell)
    )
    marked_rows = [row for row in islice(candidate_rows, MARK_SAMPLE_SIZE) if is_number(cells[row])]
    if not marked_rows:
        return "."
    if find_unambiguous_marks(cells[marked_rows]):
        # If both marks occur, the first is used, so that the error names a line with the other.
        return next(mark for row in marked_rows for mark in find_unambiguous_marks([cells[row]]))
    used_marks = {"," if "," in cells[row] else "." for row in marked_rows}
    head = cells[:MARK_SAMPLE_SIZE]
    if len(file_marks) == 1 and (used_marks == file_marks or len(used_marks) == 2):
        return next(iter(file_marks))
    if used_marks == {"."} and "," not in file_marks and not _has_thousands_points(cells[marked_rows], head):
        return "."
    if expect_integers and len(used_marks) == 1 and any(str(cell).strip().isdecimal() for cell in head):
        return "." if used_marks == {","} else ","  # counts such as 353 and 1,715
    column.reject_cell(
        marked_rows[0],
        "may have a decimal mark or grouped thousands; say which mark is decimal with "
        "--decimal . or --decimal ,",
    )


def _convert_match(match: re.Match[str]) -> float:
    return float(match["sign"] + match["digits"].replace(match["separator"] or ",", ""))


def _has_thousands_points(cells_with_points: np.ndarray, cells: np.ndarray) -> bool:
    """Return whether `cells` has a three-digit integer, such as 987, above all values such as 1.234."""
    max_value = max(_parse_simple_number(cell, ".") for cell in cells_with_points)
    return any(re.fullmatch(r"\s*\d{3}\s*", str(cell)) and float(cell) > max_value for cell in cells)


def _parse_simple_number(cell: Any, mark: str) -> float:
    """Return the value of a cell that `float` accepts, else NaN. This is the fast path."""
    try:
        if isinstance(cell, str):
            if "_" in cell or (mark == "," and "." in cell):  # float() would read 1_2 as 12
                return np.nan
            return float(cell.replace(mark, "."))
        return np.nan if isinstance(cell, bool | np.bool_) else float(cell)
    except ValueError, TypeError, OverflowError:
        return np.nan


def _parse_formatted_numbers(
    column: Column, mark: str, values: np.ndarray, censoring: np.ndarray, allow_symbols: bool
) -> None:
    """Update `values` and `censoring` in place for the cells with inequalities, separators or symbols."""
    rows_by_symbol: dict[str, list[int]] = {}
    for row in np.flatnonzero(np.isnan(values)).tolist():
        text = str(column.cells[row]).strip()
        if is_missing(text):
            continue
        match = match_number(text, mark)
        if not match:
            column.reject_cell(row, _describe_invalid_number(text, mark))
        values[row] = _convert_match(match)
        censoring[row] = CENSORING_BY_INEQUALITY[match["inequality"]]
        if symbol := match["prefix"] or match["suffix"]:
            rows_by_symbol.setdefault(symbol, []).append(row)
    for symbol, rows in rows_by_symbol.items():
        if not allow_symbols or len(rows) < np.count_nonzero(~np.isnan(values)):
            column.reject_cell(
                rows[0], f"has a {symbol} sign; write plain numbers, in the units of the values."
            )


def _describe_invalid_number(text: str, mark: str) -> str:
    if NONDETECT.fullmatch(text):
        return "does not give the detection limit; write it as a number, such as <0.5."
    if ACCOUNTING_NEGATIVE.fullmatch(text):
        return "is not a plain number; if it is negative, write it with a minus sign in front."
    if is_number(text):
        return (
            f"is invalid with a decimal {MARK_NAMES[mark]}; use one decimal mark throughout (see --decimal)."
        )
    return "is not a number; correct it, or empty the cell if the value is missing."
