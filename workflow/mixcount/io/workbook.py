"""Read a worksheet of an xlsx, xls or ods workbook as rows of cells."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mixcount.errors import MixcountError
from mixcount.io.cells import is_number, quote_cell, quote_cells
from mixcount.io.column_selection import find_name_indices
from mixcount.io.number_formats import apply_number_formats
from mixcount.io.table import DURATION_NOTE, DURATION_UNIT, Row, RowSource

SAMPLE_ROW_COUNT = 500
MIN_NUMBER_COUNT = 5  # a sheet with fewer numbers is a cover sheet or documentation


def read_workbook(path: Path, sheet_name: str | None, decimal: str) -> RowSource:
    """Return the rows of the sheet `sheet_name` or, if that is None, of the only visible sheet with data."""
    supports_merged_cells = path.suffix.lower() != ".ods"  # calamine does not report them for ods
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [_find_sheet(book.sheet_names, sheet_name)] if sheet_name else _list_visible_sheets(book)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=supports_merged_cells) for name in names]
    except CalamineError as error:
        raise MixcountError(
            f"this workbook cannot be opened ({error}); save it again as xlsx or CSV."
        ) from None
    data_sheets = [sheet for sheet in sheets if _has_data(sheet)] or sheets[:1]
    if len(data_sheets) != 1:
        raise MixcountError(
            f"choose a sheet with --sheet: {quote_cells(sheet.name for sheet in data_sheets)} contain numbers."
        )
    sheet = data_sheets[0]
    notes = [f"Read the sheet {quote_cell(sheet.name)}, the only one with data."] if len(sheets) > 1 else []
    rows = apply_number_formats(_iterate_rows(sheet), path, sheet.name, _get_first_column(sheet), decimal)
    head = list(islice(rows, SAMPLE_ROW_COUNT))
    if any(isinstance(cell, timedelta) for _, cells in head for cell in cells):
        notes.append(DURATION_NOTE)
    rows = map(_convert_durations, chain(head, rows))
    return RowSource(_fill_merged_cells(sheet, rows) if supports_merged_cells else rows, notes=tuple(notes))


def _convert_durations(row: Row) -> Row:
    row_number, cells = row
    return row_number, [cell / DURATION_UNIT if isinstance(cell, timedelta) else cell for cell in cells]


def _get_first_column(sheet: CalamineSheet) -> int:
    """Return the zero-based index of the first used column, at which calamine's rows start."""
    return sheet.start[1] if sheet.start else 0


def _find_sheet(names: list[str], requested_name: str) -> str:
    """Return the first of `names` that matches `requested_name`."""
    indices = find_name_indices(names, requested_name)
    if not indices:
        raise MixcountError(
            f"there is no sheet {quote_cell(requested_name)}; the sheets are {quote_cells(names)}."
        )
    return names[indices[0]]


def _list_visible_sheets(book: CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _iterate_rows(sheet: CalamineSheet) -> Iterator[Row]:
    return enumerate(sheet.iter_rows() if sheet.height else [], start=1)


def _fill_merged_cells(sheet: CalamineSheet, rows: Iterator[Row]) -> Iterator[Row]:
    """Yield `rows` with the value of each merged cell copied to every row that it spans."""
    first_column = _get_first_column(sheet)
    # A merge is a cell index and the number of its last row.
    merges_by_first_row: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if bottom > top and 0 <= column - first_column < sheet.width:
            merges_by_first_row.setdefault(top + 1, []).append((column - first_column, bottom + 1))
    active_merges: dict[int, tuple[Any, int]] = {}  # by cell index: the value, and the last row's number
    for row_number, cells in rows:
        active_merges = {index: merge for index, merge in active_merges.items() if merge[1] >= row_number}
        for index, (value, _) in active_merges.items():
            cells[index] = value
        for index, last_row in merges_by_first_row.get(row_number, ()):
            active_merges[index] = cells[index], last_row
        yield row_number, cells


def _has_data(sheet: CalamineSheet) -> bool:
    rows = map(_convert_durations, islice(_iterate_rows(sheet), SAMPLE_ROW_COUNT))
    return sum(is_number(cell) for _, cells in rows for cell in cells) >= MIN_NUMBER_COUNT
