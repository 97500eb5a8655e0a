"""The number formats of an xlsx, xls or ods worksheet, which calamine does not report."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import time, timedelta
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

from mixcount.errors import MixcountError
from mixcount.io.table import Row

SCANNED_ROW_COUNT = 500  # openpyxl is slow: it stops here if no cell so far has a relevant format
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')

FormatKind = Literal["percent", "duration"]
FormattedCell = tuple[int, int, FormatKind]  # row number from 1, zero-based column, kind


def apply_number_formats(
    rows: Iterator[Row], path: Path, sheet_name: str, first_column: int, decimal: str
) -> Iterator[Row]:
    """Yield `rows` with percentages as text (0.05 shown as 5% is "5%"), and mm:ss times as durations.

    `first_column` is the zero-based worksheet column of each row's first cell.
    """
    kinds_by_row = _read_format_kinds(path, sheet_name)
    for row_number, cells in rows:
        for column, kind in kinds_by_row.get(row_number, ()):
            if 0 <= (index := column - first_column) < len(cells):
                cells[index] = _convert_cell(cells[index], kind, decimal)
        yield row_number, cells


def _convert_cell(cell: Any, kind: FormatKind, decimal: str) -> Any:
    if kind == "percent" and type(cell) in (int, float):
        return f"{100 * cell:.15g}%".replace(".", decimal)
    if kind == "duration" and isinstance(cell, time):
        return timedelta(0, cell.second, cell.microsecond, minutes=cell.minute, hours=cell.hour)
    return cell


def _read_format_kinds(path: Path, sheet_name: str) -> dict[int, list[tuple[int, FormatKind]]]:
    """Return, by row number from 1, the zero-based column and kind of each percentage or duration cell."""
    kinds_by_row: dict[int, list[tuple[int, FormatKind]]] = {}
    scanners = {".xlsx": _scan_xlsx, ".xlsm": _scan_xlsx, ".xls": _scan_xls, ".ods": _scan_ods}
    scan = scanners.get(path.suffix.lower())
    try:
        for row_number, column, kind in scan(path, sheet_name) if scan else ():
            kinds_by_row.setdefault(row_number, []).append((column, kind))
    except (ValueError, TypeError, LookupError, SyntaxError) as error:
        raise MixcountError(
            f"this workbook's number formats cannot be read ({' '.join(str(error).split())}); "
            "save it again as xlsx or CSV."
        ) from None
    return kinds_by_row


def _scan_xlsx(path: Path, sheet_name: str) -> Iterator[FormattedCell]:
    import openpyxl

    with (
        warnings.catch_warnings(action="ignore"),  # about features that openpyxl would lose on saving
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        sheet, has_match = book[sheet_name], False
        sheet.reset_dimensions()  # some writers store incorrect dimensions
        for row_number, cells in enumerate(sheet.iter_rows(), start=1):
            if row_number > SCANNED_ROW_COUNT and not has_match:
                return
            for column, cell in enumerate(cells):
                if cell.value is not None and (kind := _classify_format(cell.number_format)):
                    has_match = True
                    yield row_number, column, kind


def _scan_xls(path: Path, sheet_name: str) -> Iterator[FormattedCell]:
    import xlrd

    try:
        book = xlrd.open_workbook(path, logfile=io.StringIO(), formatting_info=True)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from None
    kinds = [_classify_format(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
    for row_number, cells in enumerate(book.sheet_by_name(sheet_name).get_rows(), start=1):
        for column, cell in enumerate(cells):
            if kind := kinds[cell.xf_index]:
                yield row_number, column, kind


def _scan_ods(path: Path, sheet_name: str) -> Iterator[FormattedCell]:
    """Yield the cells whose value type is percentage. Equal rows and cells are stored once, with a repeat count."""
    with zipfile.ZipFile(path) as archive:
        document = ElementTree.fromstring(archive.read("content.xml"))
    sheets = {sheet.get(f"{ODS_TABLE}name"): sheet for sheet in document.iter(f"{ODS_TABLE}table")}
    first_row = 1
    for row in sheets[sheet_name].iter(f"{ODS_TABLE}table-row"):
        row_count, first_column = int(row.get(f"{ODS_TABLE}number-rows-repeated", 1)), 0
        for cell in row:
            column_count = int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
            if cell.get(f"{ODS_OFFICE}value-type") == "percentage":
                for row_offset, column_offset in product(range(row_count), range(column_count)):
                    yield first_row + row_offset, first_column + column_offset, "percent"
            first_column += column_count
        first_row += row_count


@cache
def _classify_format(number_format: str) -> FormatKind | None:
    codes = FORMAT_LITERAL.sub("", number_format).lower()
    if "%" in codes:
        return "percent"
    return "duration" if re.match(r"m+:s", codes) else None
