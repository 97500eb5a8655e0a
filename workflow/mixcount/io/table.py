"""The records that all readers share. Their cells are not yet parsed or validated."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell

MAX_ROWS = 5_000_000
DURATION_UNIT = timedelta(hours=1)
DURATION_NOTE = "Durations were converted to hours."

Row = tuple[int, list[Any]]  # a line number and its cells


@dataclass(frozen=True)
class RowSource:
    """An open text file or worksheet."""

    rows: Iterator[Row]
    delimiter: str = ""  # empty for a worksheet
    text: bytes = b""  # a text file's contents, in UTF-8 with \n line endings
    has_quoted_row_names: bool = False  # as R writes: most lines quote their first cell, but not every cell
    notes: tuple[str, ...] = ()

    @property
    def location_unit(self) -> str:
        """The term for a row of this file in messages."""
        return "line" if self.delimiter else "row"


@dataclass(frozen=True)
class Column:
    """One column's cells, and their locations in the input."""

    name: str
    cells: np.ndarray  # (rows,) floats, or objects of any type
    locations: np.ndarray  # (rows,) line numbers, row numbers or index labels
    location_unit: str  # "line", "row" or "index"
    categories: tuple[str, ...] = ()  # if declared, as in a pandas categorical; ascending unless `is_nominal`
    is_nominal: bool = False

    def reject_cell(self, row: int, problem: str) -> NoReturn:
        """Raise a MixcountError that gives the location and value of the cell at `row`, followed by `problem`."""
        location = f"{self.location_unit} {self.locations[row]}, column {quote_cell(self.name)}"
        raise MixcountError(f"{location}: {quote_cell(self.cells[row])} {problem}")

    def reject_invalid_cells(self, is_invalid: np.ndarray, problem: str) -> None:
        """Raise a MixcountError for the first cell in the mask `is_invalid` (rows,), if there is one."""
        if is_invalid.any():
            self.reject_cell(int(is_invalid.argmax()), problem)


@dataclass(frozen=True)
class InputTable:
    """The selected columns of an input, by role."""

    value_columns: list[Column]
    auxiliary_columns: dict[str, Column]  # by role, as `get_auxiliary_column_names` gives them
    id_name: str
    ids: np.ndarray  # (rows,) the row labels, unless there is an "id" column
    decimal_marks: frozenset[str] = frozenset()  # those that the file as a whole uses
    notes: tuple[str, ...] = ()
    # (reason, count) of the lines that are neither header nor data.
    skipped_line_counts: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class ColumnRoles:
    """Column indices by role."""

    value_indices: list[int]
    auxiliary_indices: dict[str, int]
    notes: list[str]


@dataclass(frozen=True)
class RawTable:
    """All columns of an input, before any are selected."""

    names: list[str]
    columns: list[np.ndarray]  # each (rows,): floats, text or objects
    extract: Callable[[ColumnRoles], InputTable]
    metadata_indices: frozenset[int] = frozenset()  # of columns that are fitted only if named exactly
    default_indices: frozenset[int] = (
        frozenset()
    )  # if any, the columns that are fitted together unless one is named


@contextmanager
def prefix_errors(source: str) -> Iterator[None]:
    """Prefix the message of each `MixcountError` with `source`, the name of the input."""
    try:
        yield
    except MixcountError as error:
        raise MixcountError(f"{source}: {error}") from None


def check_row_count(row_count: int) -> None:
    """Raise if `row_count` exceeds MAX_ROWS."""
    if row_count > MAX_ROWS:
        raise MixcountError(
            f"there are more than {MAX_ROWS:,} rows; fit a random sample, or a frequency table with --count."
        )
