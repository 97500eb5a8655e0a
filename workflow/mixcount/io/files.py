"""Read a file of any supported format as a `RawTable`. Each line is the header, data, or counted as skipped."""

import gzip
import re
import zlib
from collections import Counter
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import format_cell, is_number, is_numeric, quote_cell, quote_cells, sample_cells
from mixcount.io.column_selection import LABEL_ROLES, find_column, get_auxiliary_column_names
from mixcount.io.delimited import read_text
from mixcount.io.grid import CellGrid, read_grid
from mixcount.io.input_paths import (
    FCS_SUFFIX,
    GZIP_SUFFIX,
    PARQUET_SUFFIXES,
    STATISTICAL_SUFFIXES,
    WORKBOOK_SUFFIXES,
)
from mixcount.io.layout import BLANK_REASON, TableLayout, find_layout
from mixcount.io.number_parsing import coerce_numbers, find_unambiguous_marks
from mixcount.io.options import DataOptions
from mixcount.io.row_predicates import is_comment, resembles_number
from mixcount.io.summary_rows import find_summary_rows
from mixcount.io.table import Column, ColumnRoles, InputTable, RawTable, Row, RowSource

MAX_TEXT_MB = 1000
MAX_WORKBOOK_MB = 100
ARROW_MIN_BYTES = 2_000_000  # for a smaller file, importing Arrow takes more time than it saves
# The head is the first rows of a file, in which the table's layout is detected.
MIN_HEAD_ROWS = 30
MAX_HEAD_ROWS = 500
MAX_HEAD_CELLS = 20_000
TRANSPOSED_ROW_WIDTH = 10  # a file whose only one or two rows have more numbers is a transposed column
SUMMARY_COLUMN_COUNT = 3  # columns tested for summary rows, which any column reveals


def open_file(path: Path, options: DataOptions, for_prediction: bool) -> RawTable:
    """Return all columns of a file. If `for_prediction`, summary rows are not removed."""
    suffix = path.suffix.lower()
    if options.sheet and suffix not in WORKBOOK_SUFFIXES:
        raise MixcountError("only a workbook has sheets; leave out --sheet.")
    try:  # the readers of binary formats are slow to import
        if suffix in PARQUET_SUFFIXES:
            from mixcount.io.objects import read_parquet

            return read_parquet(path)
        if suffix in STATISTICAL_SUFFIXES:
            from mixcount.io.statistical_files import read_statistical_file

            return read_statistical_file(path)
        if suffix == FCS_SUFFIX:
            from mixcount.io.fcs import read_fcs

            return read_fcs(path, options.column)
        source = _open_row_source(path, options)
    except OSError as error:
        raise MixcountError(f"the file cannot be read ({error.strerror or error}).") from None
    head = _read_head(source, allow_wide_rows=for_prediction or len(options.column) > 1)
    layout = find_layout(head, [*options.column, *get_auxiliary_column_names(options).values()], source)
    rows = [cells for _, cells in head[layout.data_start :] if not is_comment(cells, len(layout.names))]
    file_marks = _infer_file_marks(rows, source.delimiter)
    grid = _read_body(source, head, layout, options, file_marks)
    if grid.is_blank.all():
        raise MixcountError(f"there are no rows of data below the header, {quote_cells(layout.names)}.")
    return RawTable(
        layout.names,
        grid.columns,
        partial(_extract_table, source.notes, head, layout, grid, file_marks, options, for_prediction),
    )


def _extract_table(
    source_notes: tuple[str, ...],
    head: list[Row],
    layout: TableLayout,
    grid: CellGrid,
    file_marks: frozenset[str],
    options: DataOptions,
    for_prediction: bool,
    roles: ColumnRoles,
) -> InputTable:
    """Return the data rows of the columns in `roles`."""
    is_summary, notes = (
        (np.zeros_like(grid.is_blank), [])
        if for_prediction
        else _flag_summary_rows(grid, roles, options, file_marks)
    )
    is_data, skipped_line_counts = _select_data_rows(
        grid, is_summary, has_ids="id" in roles.auxiliary_indices
    )
    line_numbers = grid.line_numbers[is_data]

    def build_column(index: int) -> Column:
        cells = grid.columns[index][is_data]
        cells = cells.astype(object) if cells.dtype.kind == "T" else cells
        return Column(layout.names[index], cells, line_numbers, grid.location_unit)

    names = [layout.names[index] for index in roles.value_indices]
    unrequested_names = set(map(format_cell, layout.header)) - set(options.column)
    if names and all(name in unrequested_names and resembles_number(name) for name in names):
        location = f"{grid.location_unit} {head[layout.header_index][0]}"
        notes.append(f"{quote_cell(names[0])} on {location} was read as the header, not as a value.")
    return InputTable(
        value_columns=[build_column(index) for index in roles.value_indices],
        auxiliary_columns={role: build_column(index) for role, index in roles.auxiliary_indices.items()},
        id_name="row",
        ids=np.arange(1, len(line_numbers) + 1),
        decimal_marks=file_marks,
        notes=(*source_notes, *layout.notes, *roles.notes, *notes),
        skipped_line_counts=tuple((layout.skipped_line_counts + skipped_line_counts).items()),
    )


def _open_row_source(path: Path, options: DataOptions) -> RowSource:
    """Return the rows of a workbook or of a text file, which may be compressed."""
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    max_mb = MAX_WORKBOOK_MB if is_workbook else MAX_TEXT_MB
    if path.stat().st_size > max_mb * 1e6:
        raise MixcountError(f"the file is over {max_mb} MB; save only the columns that you need, as CSV.")
    if is_workbook:
        from mixcount.io.workbook import read_workbook

        return read_workbook(path, options.sheet, options.decimal or ".")
    return read_text(_read_gzip(path) if path.suffix.lower() == GZIP_SUFFIX else path.read_bytes(), options)


def _read_gzip(path: Path) -> bytes:
    """Return the decompressed contents of a gzip file, to which MAX_TEXT_MB applies."""
    try:
        with gzip.open(path) as file:
            contents = file.read(MAX_TEXT_MB * 10**6)
            if file.read(1):
                raise MixcountError(
                    f"the file is over {MAX_TEXT_MB} MB uncompressed; save only the columns that you need."
                )
    except (EOFError, zlib.error) as error:
        raise MixcountError(f"this gzip file is truncated or corrupt ({error}); copy it again.") from None
    return contents


def _read_head(source: RowSource, allow_wide_rows: bool) -> list[Row]:
    """Consume and return the first rows of `source`. Raises for a transposed column, unless `allow_wide_rows`."""
    head: list[Row] = []
    cell_count = 0
    for row in source.rows:
        head.append(row)
        cell_count += len(row[1])
        if len(head) == MAX_HEAD_ROWS or (cell_count > MAX_HEAD_CELLS and len(head) >= MIN_HEAD_ROWS):
            return head
    wide_rows = [(line_number, cells) for line_number, cells in head if len(cells) > TRANSPOSED_ROW_WIDTH]
    if 0 < len(wide_rows) <= 2 and not allow_wide_rows:
        line_number, cells = wide_rows[-1]
        number_count = sum(map(is_number, cells))
        if number_count > max(TRANSPOSED_ROW_WIDTH, len(head)):
            raise MixcountError(
                f"{source.location_unit} {line_number} has {number_count:,} values side by side; "
                "put them in a column, one per row."
            )
    return head


def _infer_file_marks(rows: list[list[Any]], delimiter: str) -> frozenset[str]:
    """Return the decimal marks that `rows` use. If no cell decides, a semicolon delimiter implies a comma."""
    if marks := find_unambiguous_marks(islice(chain.from_iterable(rows), MAX_HEAD_CELLS)):
        return marks
    ambiguous_commas = (re.fullmatch(r"[^,]*\d,\d{3}\W*", str(cell)) for row in rows for cell in row)
    return frozenset("," if delimiter == ";" and any(ambiguous_commas) else "")


def _read_body(
    source: RowSource, head: list[Row], layout: TableLayout, options: DataOptions, file_marks: frozenset[str]
) -> CellGrid:
    """Return all rows below the header, read with Arrow if the file is large and regular."""
    rows = head[layout.data_start :]
    if rows and len(source.text) > ARROW_MIN_BYTES:
        from mixcount.io.arrow_csv import read_grid_with_arrow

        names_by_role = get_auxiliary_column_names(options)
        label_indices = [
            find_column(layout.names, names_by_role[role]) for role in LABEL_ROLES if role in names_by_role
        ]
        if grid := read_grid_with_arrow(
            source, layout, rows[0][0], label_indices, options.decimal, file_marks
        ):
            return grid
    may_split_numbers = source.delimiter == "," and options.decimal != "." and "." not in file_marks
    return read_grid(chain(rows, source.rows), source, layout, may_split_numbers)


def _flag_summary_rows(
    grid: CellGrid, roles: ColumnRoles, options: DataOptions, file_marks: frozenset[str]
) -> tuple[np.ndarray, list[str]]:
    """Return the mask (rows,) of totals and other summary rows, and notes."""
    auxiliary = roles.auxiliary_indices
    numeric_indices = (
        index for index in roles.value_indices if is_numeric(sample_cells(grid.columns[index]))
    )
    tested_indices = list(islice(numeric_indices, SUMMARY_COLUMN_COUNT))
    if not tested_indices:
        tested_indices = [auxiliary[role] for role in ("count", "weight") if role in auxiliary]
    if not tested_indices:
        return np.zeros_like(grid.is_blank), []
    numbers_by_index = {
        index: coerce_numbers(grid.columns[index], options.decimal, file_marks) for index in tested_indices
    }
    grouping_indices = [auxiliary[role] for role in ("by", "share_by", "sample_id") if role in auxiliary]
    return find_summary_rows(grid, numbers_by_index, grouping_indices)


def _select_data_rows(
    grid: CellGrid, is_summary: np.ndarray, has_ids: bool
) -> tuple[np.ndarray, Counter[str]]:
    """Return the mask (rows,) of data rows, and the number of other lines by reason."""
    # Without ids, a blank row among the data counts as a row, so that results align with the file's rows.
    observed_rows = np.flatnonzero(~grid.is_blank & ~is_summary)
    is_data = ~is_summary & ~grid.is_blank if has_ids else ~is_summary
    data_end = observed_rows[-1] + 1 if len(observed_rows) else 0
    is_data[data_end:] = False
    skipped_line_counts = grid.skipped_line_counts + Counter(
        {"summary row(s)": int(is_summary.sum()), BLANK_REASON: int((~is_data & ~is_summary).sum())}
    )
    return is_data, skipped_line_counts
