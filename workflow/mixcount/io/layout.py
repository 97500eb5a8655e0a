"""Detect a table's column names and first data row among a file's first rows, and count the rows above it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from statistics import mode
from typing import Any

from mixcount.errors import MixcountError
from mixcount.io.cells import (
    format_cell,
    is_number,
    is_numeric,
    normalize_text,
    quote_cell,
)
from mixcount.io.column_selection import get_default_column_name
from mixcount.io.header_detection import MIN_DATA_RUN_LENGTH, locate_numeric_table, locate_text_table
from mixcount.io.row_predicates import find_nonempty_indices, is_comment, is_text
from mixcount.io.table import Row, RowSource

BLANK_REASON = "blank line(s)"
COMMENT_REASON = "comment(s)"


@dataclass(frozen=True)
class TableLayout:
    """The column names of a table, and its position among the file's first rows."""

    names: list[str]
    data_start: int  # the index of the first data row
    header_index: int  # -1 if there is no header
    header: list[Any]  # its cells
    skipped_line_counts: Counter[str]  # of the other rows before `data_start`, by reason
    notes: list[str]

    @cached_property
    def has_text_header(self) -> bool:
        """Whether the header contains text, so that an equal row is a repeated header and not data."""
        return len(find_nonempty_indices(self.header)) > 0 and any(map(is_text, self.header))


def find_layout(head: list[Row], requested_names: list[str], source: RowSource) -> TableLayout:
    """Return the layout of the table in `head`, skipping titles, comments and rows of units.

    `requested_names` are the column names in the options, which identify the header.
    """
    rows = [cells for _, cells in head]
    if not any(map(find_nonempty_indices, rows)):
        raise MixcountError("the file is empty.")
    numeric_columns, width = _find_numeric_columns(rows)
    literal_names = [
        name for name in requested_names if "*" not in name and not (name.isdecimal() and int(name) <= width)
    ]
    header_index, data_start = (
        locate_numeric_table(rows, literal_names, numeric_columns, width, source.delimiter)
        if numeric_columns
        else locate_text_table(rows, literal_names)
    )
    if header_index is None:
        names = _parse_commented_header(rows[:data_start], width, source.delimiter)
    else:
        names = _parse_header(head[header_index], rows[data_start:], numeric_columns, width, source)
        header_index = header_index if any(names) else None

    skipped_rows = [row for index, row in enumerate(head[:data_start]) if index != header_index]
    skipped_line_counts, notes = _count_skipped_rows(skipped_rows, source.location_unit)
    names = [name or get_default_column_name(index) for index, name in enumerate(names)]
    if header_index is None:
        return TableLayout(names, data_start, -1, [], skipped_line_counts, notes)
    return TableLayout(names, data_start, header_index, rows[header_index], skipped_line_counts, notes)


def _find_numeric_columns(rows: list[list[Any]]) -> tuple[list[int], int]:
    """Return the indices of the numeric columns, and the table's modal width."""
    data_rows = [cells for cells in rows if any(map(is_number, cells)) and not is_comment(cells, len(cells))]
    if (
        len(data_rows) < MIN_DATA_RUN_LENGTH
        and sum(map(any, rows)) > 4 * MIN_DATA_RUN_LENGTH
        and data_rows[-1:] != rows[-1:]
    ):
        data_rows = []  # isolated numbers in a table of text, such as a year in its title
    data_rows = data_rows[len(data_rows) // 4 :]  # the first quarter may be a preamble
    numeric_columns = [
        index for index, cells in enumerate(zip_longest(*data_rows, fillvalue="")) if is_numeric(cells)
    ]
    if numeric_columns:
        return numeric_columns, mode(find_nonempty_indices(cells)[-1] + 1 for cells in data_rows)
    return [], mode(len(cells) for cells in rows if find_nonempty_indices(cells))


def _parse_header(
    header: Row, data_rows: list[list[Any]], numeric_columns: list[int], width: int, source: RowSource
) -> list[str]:
    """Return the column names in `header`, with "" for a column that it does not name."""
    line_number, cells = header
    names, delimiter = [normalize_text(format_cell(cell)) for cell in cells], source.delimiter
    if delimiter == " " and len(names) == 1 and numeric_columns == [0] and not source.has_quoted_row_names:
        return names  # "3 mm" and "2 cm" are invalid values, not two columns
    if len(names) == width - 1 and delimiter != ",":
        # R's write.table quotes its row names and omits their header. Unquoted, any column may lack a name.
        first_cells = [row[0] for row in data_rows if find_nonempty_indices(row)]
        are_row_names = len(set(first_cells)) == len(first_cells) and all(
            cell.isdecimal() or not is_number(cell) for cell in first_cells
        )
        if are_row_names and (source.has_quoted_row_names or (width == 2 and 0 not in numeric_columns)):
            return ["", *names]
        if len(names) > 1:
            raise MixcountError(
                f"line {line_number} names {len(names)} columns, and the rows below it have {width}; "
                "give every column a name, the row names too."
            )
    if (len(names) == 1 < width) or (delimiter == " " and len(names) != width):
        return [""] * width  # a title, or names with spaces that cannot be matched to the columns
    return names


def _parse_commented_header(rows: list[list[Any]], width: int, delimiter: str) -> list[str]:
    """Return the names in the last of `rows` if it is a comment, as numpy.savetxt writes; else `width` of ""."""
    names = [format_cell(cell).lstrip("#/ ") for cell in rows[-1]] if rows and is_comment(rows[-1]) else []
    names = [name for name in names if name or delimiter != " "]
    return names if len(names) == width else [""] * width


def _count_skipped_rows(skipped_rows: list[Row], location_unit: str) -> tuple[Counter[str], list[str]]:
    """Return the number of `skipped_rows` by reason, and a note if any is neither blank nor a comment."""
    preamble = [
        (line_number, cells)
        for line_number, cells in skipped_rows
        if find_nonempty_indices(cells) and not is_comment(cells)
    ]
    blank_count = sum(not find_nonempty_indices(cells) for _, cells in skipped_rows)
    comment_count = len(skipped_rows) - len(preamble) - blank_count
    counts = Counter(
        {"line(s) above the data": len(preamble), BLANK_REASON: blank_count, COMMENT_REASON: comment_count}
    )
    if not preamble:
        return counts, []
    line_number, cells = preamble[0]
    first_cell = quote_cell(cells[find_nonempty_indices(cells)[0]])
    return counts, [
        f"Skipped {len(preamble)} {location_unit}(s) above the data, "
        f"from {location_unit} {line_number} ({first_cell})."
    ]
