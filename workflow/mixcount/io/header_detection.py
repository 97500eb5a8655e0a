"""Locate the header and the first data row among a file's first `rows`.

Throughout, `numeric_columns` are column indices, and `width` is the table's modal number of columns.
"""

import re
from typing import Any

from mixcount.errors import MixcountError
from mixcount.io.cells import (
    format_cell,
    is_measurement,
    is_number,
)
from mixcount.io.column_selection import find_name_indices
from mixcount.io.row_predicates import (
    find_nonempty_indices,
    get_cells,
    is_comment,
    is_recurring_row,
    is_text,
    is_unit_row,
    resembles_data_row,
)

MIN_DATA_RUN_LENGTH = 5  # this many consecutive numeric rows are data, not a metadata preamble


def locate_numeric_table(
    rows: list[list[Any]], requested_names: list[str], numeric_columns: list[int], width: int, delimiter: str
) -> tuple[int | None, int]:
    """Return the index of the header, if any, and of the first data row, in a table with numeric columns."""
    has_text = [any(map(is_text, get_cells(cells, numeric_columns))) for cells in rows]
    first_numeric = _find_first_numeric_row(rows, numeric_columns, has_text, width, delimiter)
    candidates = [
        index for index in range(first_numeric) if has_text[index] and not is_comment(rows[index], width)
    ]
    header_index = _find_header_by_names(rows[: first_numeric + 1], requested_names)
    lower_index = _find_header_below_preamble(
        rows, first_numeric, header_index, requested_names, numeric_columns, width
    )
    if lower_index is not None:
        header_index = lower_index
        first_numeric = lower_index + _find_first_numeric_row(
            rows[lower_index:], numeric_columns, has_text[lower_index:], width, delimiter
        )
    if header_index is None:
        header_index = (
            _select_header(rows, candidates, numeric_columns)
            if candidates
            else _find_numeric_header(rows, first_numeric, numeric_columns)
        )
    if header_index is None:
        data_start = first_numeric
        while (  # include leading missing values
            data_start
            and find_nonempty_indices(get_cells(rows[data_start - 1], numeric_columns))
            and not is_comment(rows[data_start - 1], width)
        ):
            data_start -= 1
        return None, data_start
    data_start = header_index + 1
    while data_start < first_numeric and is_unit_row(rows[data_start], rows[header_index], numeric_columns):
        data_start += 1
    return header_index, data_start


def locate_text_table(rows: list[list[Any]], requested_names: list[str]) -> tuple[int | None, int]:
    """Return the index of the header, if any, and of the first data row, in a table with no numeric column.

    The first full-width row is the header, unless its cells recur below it.
    """
    content_indices = [
        index
        for index, cells in enumerate(rows)
        if find_nonempty_indices(cells) and not is_comment(cells, len(cells))
    ]
    if not content_indices:
        raise MixcountError("every line is a comment; remove the # in front of the data.")
    search_end = content_indices[: 4 * MIN_DATA_RUN_LENGTH][-1] + 1
    header_index = _find_header_by_names(rows[:search_end], requested_names, prefer_last=False)
    if header_index is not None:
        return header_index, header_index + 1
    widths = {index: len(find_nonempty_indices(rows[index])) for index in content_indices}
    # The 90th percentile, as values may be missing.
    full_width = sorted(widths.values())[len(widths) * 9 // 10]
    min_width = min(full_width, max(full_width - 1, 2))
    first_index = next(index for index, width in widths.items() if width >= min_width)
    if is_recurring_row(rows, first_index, find_nonempty_indices(rows[first_index])):
        return None, first_index
    return first_index, first_index + 1


def _find_first_numeric_row(
    rows: list[list[Any]], numeric_columns: list[int], has_text: list[bool], width: int, delimiter: str
) -> int:
    """Return the index of the first numeric row, skipping metadata such as "Samples,100" above a header."""
    is_data = [
        not row_has_text
        and any(map(is_measurement, get_cells(cells, numeric_columns)))
        and not is_comment(cells, width)
        and (delimiter != " " or len(cells) == width)
        and not str(cells[0]).rstrip().endswith((":", "="))
        for cells, row_has_text in zip(rows, has_text, strict=True)
    ]
    if not any(is_data):
        return next(index for index, cells in enumerate(rows) if any(map(is_number, cells)))
    run_length, first_numeric = 0, is_data.index(True)
    for index, cells in enumerate(rows):
        extends_run = is_data[index] and len(find_nonempty_indices(cells)) > width * 2 / 3
        run_length = run_length + 1 if extends_run else 0
        if run_length == MIN_DATA_RUN_LENGTH:
            break
        if (
            index > first_numeric
            and width > 1
            and _is_header_below_metadata(rows, index, first_numeric, width)
            and any(is_data[index:])
        ):
            first_numeric = is_data.index(True, index)
    return first_numeric


def _is_header_below_metadata(rows: list[list[Any]], index: int, metadata_start: int, width: int) -> bool:
    """Return whether `rows[index]` is a header, with only key-value pairs between `metadata_start` and it."""
    cells = rows[index]
    if len(find_nonempty_indices(cells)) < width or any(map(is_measurement, cells)):
        return False
    metadata_rows = [row for row in rows[metadata_start:index] if find_nonempty_indices(row)]
    # In a table of two columns, only a blank row distinguishes key-value pairs from data.
    is_distinguishable = width > 2 or not find_nonempty_indices(rows[index - 1])
    return is_distinguishable and all(
        len(find_nonempty_indices(row)) <= 2 and not is_number(row[0]) for row in metadata_rows
    )


def _find_header_by_names(
    rows: list[list[Any]], requested_names: list[str], prefer_last: bool = True
) -> int | None:
    """Return the index of the last, or else the first, row that contains all `requested_names`, if any."""
    if not requested_names:
        return None
    indices = range(len(rows))[:: -1 if prefer_last else 1]
    return next((index for index in indices if _contains_names(rows[index], requested_names)), None)


def _contains_names(cells: list[Any], requested_names: list[str]) -> bool:
    names = [format_cell(cell) for cell in cells]
    return all(find_name_indices(names, name) for name in requested_names)


def _find_header_below_preamble(
    rows: list[list[Any]],
    first_numeric: int,
    upper_header_index: int | None,
    requested_names: list[str],
    numeric_columns: list[int],
    width: int,
) -> int | None:
    """Return the index of a header below the row `first_numeric`, if that row is part of a preamble.

    Such a header has only text, and numbers below it. It contains the `requested_names` if `upper_header_index`
    is None. Otherwise it names several numeric columns, with no run of MIN_DATA_RUN_LENGTH numeric rows above it.
    """
    has_numbers = [any(map(is_number, get_cells(cells, numeric_columns))) for cells in rows]
    last_numeric = max((index for index, flag in enumerate(has_numbers) if flag), default=first_numeric)
    header_index, run_length, in_preamble = None, 0, True
    for index in range(first_numeric, last_numeric):
        run_length = run_length + 1 if has_numbers[index] else 0
        in_preamble &= run_length < MIN_DATA_RUN_LENGTH
        cells = rows[index]
        if has_numbers[index] or cells in rows[:first_numeric] or is_comment(cells, width):
            continue
        names = get_cells(cells, numeric_columns)
        if len(find_nonempty_indices(cells)) < width or not all(map(is_text, names)):
            continue
        if not _contains_names(cells, requested_names):
            continue
        is_only_match = bool(requested_names) and upper_header_index is None and header_index is None
        if is_only_match or (
            in_preamble
            and len(set(names)) == len(names) > 1
            and not resembles_data_row(cells, numeric_columns)
        ):
            header_index = index
    return header_index


def _select_header(rows: list[list[Any]], candidates: list[int], numeric_columns: list[int]) -> int:
    """Return the last of the `candidates` that is neither a row of units nor a data row with an invalid value."""
    *earlier_indices, header_index = candidates
    while earlier_indices:
        cells, previous_cells = rows[header_index], rows[earlier_indices[-1]]
        width, previous_width = len(find_nonempty_indices(cells)), len(find_nonempty_indices(previous_cells))
        if previous_width < width - 1 or previous_width == 1 < width:
            break  # the previous candidate is a title
        resembles_data = resembles_data_row(cells, numeric_columns)
        follows_blank_row = not all(map(find_nonempty_indices, rows[earlier_indices[-1] : header_index]))
        if follows_blank_row and not resembles_data:
            break
        if not (
            resembles_data
            or is_unit_row(cells, previous_cells, numeric_columns)
            or is_recurring_row(rows, header_index, numeric_columns)
        ):
            break
        header_index = earlier_indices.pop()
    return header_index


def _find_numeric_header(rows: list[list[Any]], index: int, numeric_columns: list[int]) -> int | None:
    """Return `index` if that numeric row is a header: pandas' default names 0, 1, ..., or years above non-years."""
    names = [text for cell in get_cells(rows[index], numeric_columns) if (text := format_cell(cell))]
    columns = sorted(set(numeric_columns) & set(find_nonempty_indices(rows[index])))
    numbers_below = [
        format_cell(cell)
        for cells in rows[index + 1 :]
        for cell in get_cells(cells, columns)
        if is_number(cell)
    ]
    if names == [str(position) for position in range(len(names))]:
        has_unnamed_index = len(columns) < len(numeric_columns) and not format_cell(rows[index][0])
        integer_count = sum(text.lstrip("-").isdecimal() for text in numbers_below)
        return index if has_unnamed_index or 2 * integer_count < len(numbers_below) else None
    if all(re.fullmatch(r"(19|20)\d\d", name) for name in names):
        return None if any(re.match(r"\d{3}", text) for text in numbers_below) else index
    return None
