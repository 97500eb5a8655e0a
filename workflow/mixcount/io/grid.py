"""Convert the rows below a header to columns of cells, and count the skipped lines by reason."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell
from mixcount.io.layout import BLANK_REASON, COMMENT_REASON, TableLayout
from mixcount.io.row_predicates import find_nonempty_indices, is_comment
from mixcount.io.table import Row, RowSource, check_row_count

BATCH_ROW_COUNT = 20_000  # bounds the memory that rows use as Python lists
SPLIT_NUMBER = re.compile(r"(^|,)[<>+-]?\d+,\d+(,|$)")


@dataclass(frozen=True)
class CellGrid:
    """All columns of a table's body."""

    columns: list[np.ndarray]  # each (rows,): text, objects, or floats with NaN for a missing value
    line_numbers: np.ndarray  # (rows,) in the file, from 1
    location_unit: str  # "line", or "row" in a workbook
    is_blank: np.ndarray  # (rows,) all of the row's cells are empty
    skipped_line_counts: Counter[str]  # by reason


def read_grid(
    rows: Iterable[Row], source: RowSource, layout: TableLayout, may_split_numbers: bool
) -> CellGrid:
    """Return the grid of `rows`. `may_split_numbers` is whether a decimal comma may have acted as a delimiter."""
    width = len(layout.names)
    dtype = "T" if source.delimiter else object
    skipped_line_counts: Counter[str] = Counter()
    data_rows = _iterate_data_rows(rows, source.delimiter, layout, may_split_numbers, skipped_line_counts)
    line_numbers: list[int] = []
    blocks = [np.empty((0, width), dtype)]
    while batch := list(islice(data_rows, BATCH_ROW_COUNT)):
        line_numbers += [line_number for line_number, _ in batch]
        check_row_count(len(line_numbers))
        blocks.append(np.array([cells for _, cells in batch], dtype))
    cells = np.concatenate(blocks)
    is_blank = (cells == "").all(axis=1)
    return CellGrid(
        list(cells.T), np.array(line_numbers, int), source.location_unit, is_blank, skipped_line_counts
    )


def _iterate_data_rows(
    rows: Iterable[Row],
    delimiter: str,
    layout: TableLayout,
    may_split_numbers: bool,
    skipped_line_counts: Counter[str],
) -> Iterator[Row]:
    """Yield the data rows, padded to the table's width, and add the other rows to `skipped_line_counts`.

    A full-width row of empty cells is a data row whose values are missing.
    """
    width = len(layout.names)
    for line_number, cells in rows:
        if cells == layout.header and layout.has_text_header:
            skipped_line_counts["repeated header(s)"] += 1
        elif len(cells) == width and cells[0] and str(cells[0])[0] not in "#`/ \t":  # the fast path
            yield line_number, cells
        elif is_comment(cells, width):
            skipped_line_counts[COMMENT_REASON] += 1
        elif find_nonempty_indices(cells):
            _check_width(line_number, cells, width, delimiter, may_split_numbers)
            yield line_number, (cells + [""] * width)[:width]
        elif max(len(cells), 1) < width:
            skipped_line_counts[BLANK_REASON] += 1
        else:
            yield line_number, [""] * width


def _check_width(
    line_number: int, cells: list[Any], width: int, delimiter: str, may_split_numbers: bool
) -> None:
    """Raise if a row's cells may be misaligned. Short rows and trailing delimiters are otherwise allowed."""
    used_width = find_nonempty_indices(cells)[-1] + 1
    if len(cells) > width and may_split_numbers and (match := SPLIT_NUMBER.search(",".join(cells))):
        raise MixcountError(
            f"line {line_number} has {len(cells)} cell(s) where the table has {width} column(s), and "
            f"{quote_cell(match[0].strip(','))} may be one number; quote numbers with decimal commas, "
            "or give --decimal . if there are none."
        )
    if used_width > width or (len(cells) < width and (delimiter == " " or delimiter in cells)):
        raise MixcountError(
            f"line {line_number} has {used_width} cell(s) where the table has {width} column(s); "
            "name every column, with any units in the header, quote cells that contain the delimiter, "
            "and write NA for a missing value."
        )
