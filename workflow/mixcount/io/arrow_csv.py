"""Read a large delimited file with Arrow's multithreaded parser, if every line is a regular data row."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mixcount.errors import MixcountError
from mixcount.io.cells import MISSING_SYMBOLS
from mixcount.io.grid import CellGrid
from mixcount.io.layout import BLANK_REASON, TableLayout
from mixcount.io.number_parsing import MARK_SAMPLE_SIZE, infer_decimal_mark
from mixcount.io.table import Column, RowSource, check_row_count

# A column with any other missing-value token remains text, and is parsed cell by cell.
COMMON_MISSING_TOKENS = pa.array(sorted(MISSING_SYMBOLS | {"NA", "N/A", "#N/A", "NULL", "None"}))
BLOCK_BYTES = 1 << 22


def read_grid_with_arrow(
    source: RowSource,
    layout: TableLayout,
    first_line_number: int,
    label_indices: list[int],
    decimal: str | None,
    file_marks: frozenset[str],
) -> CellGrid | None:
    """Return the rows from `first_line_number` on, or None if some line needs the row-by-row reader.

    The columns at `label_indices` remain text. Other columns are converted to floats where possible.
    """
    text, start = source.text, 0
    for _ in range(first_line_number - 1):
        start = text.index(b"\n", start) + 1
    end = len(text)
    while end > start and text[end - 1] == ord("\n"):
        end -= 1
    row_count = text.count(b"\n", start, end) + 1
    paddings = (b' "', b"  ", b"\t", b"\n ", b" \n") if source.delimiter == " " else (b' "',)
    if any(text.find(padding, start) >= 0 for padding in paddings):  # Arrow does not skip spaces
        return None
    names = [str(index) for index in range(len(layout.names))]
    try:
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:end]),
            csv.ReadOptions(column_names=names, block_size=BLOCK_BYTES),
            csv.ParseOptions(delimiter=source.delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    first_column = pc.ascii_trim_whitespace(table.column(0))
    # Comments and repeated headers.
    non_data_masks = [pc.starts_with(first_column, prefix) for prefix in ("#", "`", "//")]
    if layout.has_text_header:
        index = next(index for index, name in enumerate(layout.header) if name.strip())
        non_data_masks.append(pc.equal(pc.ascii_ltrim_whitespace(table.column(index)), layout.header[index]))
    if len(table) != row_count or any(pc.any(mask).as_py() for mask in non_data_masks):
        return None
    if len(names) > 1 and text.find(b"\n\n", start, end) >= 0:  # Arrow would read an empty line as a row
        return None
    check_row_count(row_count)

    columns, is_blank = [], pc.equal(first_column, "")
    for index, column in enumerate(table.columns):
        cells = pc.ascii_trim_whitespace(column)
        is_blank = pc.and_(is_blank, pc.equal(cells, ""))
        numbers = None if index in label_indices else _cast_to_floats(cells, decimal, file_marks)
        columns.append((cells if numbers is None else numbers).to_numpy())
    skipped_line_counts = Counter({BLANK_REASON: max(len(text) - end - 1, 0)})
    line_numbers = first_line_number + np.arange(row_count)
    return CellGrid(columns, line_numbers, source.location_unit, is_blank.to_numpy(), skipped_line_counts)


def _cast_to_floats(
    cells: pa.ChunkedArray, decimal: str | None, file_marks: frozenset[str]
) -> pa.ChunkedArray | None:
    """Return the column as floats if each cell is an unformatted number or is missing, else None."""
    head = np.array(cells[:MARK_SAMPLE_SIZE].to_pylist(), object)
    try:
        mark = decimal or infer_decimal_mark(Column("", head, np.arange(len(head)), ""), file_marks)
        is_missing = pc.is_in(cells, COMMON_MISSING_TOKENS)
        if pc.all(is_missing).as_py():  # `-` and `None` may be fitted categories
            return None
        if pc.any(is_missing).as_py():
            cells = pc.if_else(is_missing, None, cells)
        # If `head` has no point, a later one may be a decimal mark or a thousands separator.
        is_point_ambiguous = not decimal and not any("." in cell for cell in head)
        if (mark == "," or is_point_ambiguous) and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        return (pc.replace_substring(cells, ",", ".") if mark == "," else cells).cast(pa.float64())
    except pa.ArrowInvalid, MixcountError:
        return None
