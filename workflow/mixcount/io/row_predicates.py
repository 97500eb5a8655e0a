"""Classify single rows: comments, rows of units, and rows that resemble data.

Throughout, `numeric_columns` are column indices, and `width` is the table's modal number of columns.
"""

import re
from typing import Any

from mixcount.io.cells import (
    format_cell,
    is_measurement,
    is_missing,
    is_number,
)

COMMENT_PREFIXES = ("# ", "##", "```", "// ")
UNIT = re.compile(
    r"[(\[].*[)\]]|[-%‰]|°.?|units?|[kcmµμun]?[mgls](/\w+)?|pp[mb]|[kMG]a|min|h|sec|days?|years?|deg"
)
NUMBER_FRAGMENT = re.compile(r"^[\d~#<>=+-]|(?<![\w.])\d+[.,]\d|\s\d+$")


def find_nonempty_indices(cells: list[Any]) -> list[int]:
    """Return the indices of the cells that are not empty."""
    return [index for index, cell in enumerate(cells) if str(cell).strip()]


def get_cells(cells: list[Any], indices: list[int]) -> list[Any]:
    """Return the cells at `indices`, with "" beyond the end of the row."""
    return [cells[index] if index < len(cells) else "" for index in indices]


def is_text(cell: Any) -> bool:
    # Nd is neodymium, whereas ND is a nondetect.
    return not is_missing(cell) and (not is_measurement(cell) or str(cell).strip() == "Nd")


def resembles_number(cell: Any) -> bool:
    """Return whether a cell is a number or may be a mistyped one, such as 5o.1."""
    return bool(NUMBER_FRAGMENT.search(format_cell(cell)))


def is_comment(cells: list[Any], width: int = 1) -> bool:
    """Return whether a row is a comment or a code fence. #N/A and the id #12 are data."""
    first_cell = str(cells[0]).lstrip() if cells else ""
    if not first_cell.startswith("#"):
        return first_cell.startswith(COMMENT_PREFIXES)
    if re.match(r"#[A-Z/0]+[!?]|#N/?[AV]\b|#\d|# \d+$|###+$", first_cell):
        return False
    return (
        first_cell.startswith(COMMENT_PREFIXES)
        or width == 1
        or (len(cells) != width and not any(map(is_measurement, cells[1:])))
    )


def resembles_data_row(cells: list[Any], numeric_columns: list[int]) -> bool:
    """Return whether a numeric column's cell resembles a number, or another cell ends in a digit, as ids do."""
    values = [cell for cell in get_cells(cells, numeric_columns) if is_text(cell) or is_number(cell)]
    labels = get_cells(cells, sorted(set(range(len(cells))) - set(numeric_columns)))
    return any(map(resembles_number, values)) or any(format_cell(cell)[-1:].isdigit() for cell in labels)


def is_unit_row(cells: list[Any], header: list[Any], numeric_columns: list[int]) -> bool:
    """Return whether a row below `header` describes the columns: it has known units, or text and no row label."""
    texts = [text for cell in get_cells(cells, numeric_columns) if (text := format_cell(cell))]
    if not texts or any(map(is_measurement, texts)):
        return False
    is_unlabeled = len(find_nonempty_indices(cells)) == len(texts) < len(find_nonempty_indices(header))
    if all(map(is_missing, texts)):
        return is_unlabeled and set(texts) == {"-"}
    return (is_unlabeled and not resembles_data_row(cells, numeric_columns)) or any(
        is_text(text) and UNIT.fullmatch(text) for text in texts
    )


def is_recurring_row(rows: list[list[Any]], index: int, columns: list[int]) -> bool:
    """Return whether all text of `rows[index]` in `columns` recurs below it, as categories do and names do not."""
    cells = rows[index]
    rows_below = [row for row in rows[index + 1 :] if row != cells]
    if len(rows_below) < 0.9 * (len(rows) - index - 1):  # too frequent for the header of concatenated files
        return True
    text_columns = [
        column for column, cell in zip(columns, get_cells(cells, columns), strict=True) if is_text(cell)
    ]
    return all(
        any(row[column : column + 1] == [cells[column]] for row in rows_below) for column in text_columns
    )
