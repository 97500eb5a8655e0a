"""Conversion between tables and data frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mixcount.storage.tables import Columns

if TYPE_CHECKING:
    import pandas as pd


def to_frame(columns: Columns) -> pd.DataFrame:
    """Return `columns` as a data frame, with NaN for masked elements."""
    import pandas as pd

    return pd.DataFrame(columns)


def to_indexed_frame(columns: Columns, *integer_columns: str) -> pd.DataFrame:
    """Return a data frame indexed by its first column, with `integer_columns` as nullable integers."""
    table = to_frame(columns)
    return table.set_index(table.columns[0]).astype(dict.fromkeys(integer_columns, "Int64"))


def copy_index(points: Any, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table`, with the index of `points` if that is a pandas object of the same length."""
    import pandas as pd

    if isinstance(points, pd.Series | pd.DataFrame) and len(points) == len(table):
        table.index = points.index
    return table


def select_columns(points: Any, names: Sequence[str]) -> Any:
    """Return the columns `names` of points that have column names; other `points` unchanged."""
    import pandas as pd

    from mixcount.io.column_selection import find_column
    from mixcount.io.objects import PLACEHOLDER_NAMES, convert_arrow

    points = convert_arrow(points)
    if isinstance(points, pd.Series) and isinstance(points.name, str) and len(names) == 1:
        points = points.to_frame()
    if not isinstance(points, pd.DataFrame):
        return points
    point_names = [str(name) for name in points.columns]
    is_unnamed = all(isinstance(name, int) for name in points.columns) or set(names) <= PLACEHOLDER_NAMES
    if is_unnamed and not set(names) <= set(point_names):
        return points
    return points.iloc[:, [find_column(point_names, name, allow_position=False) for name in names]]


def ensure_rows(points: Any, d: int) -> Any:
    """Return a scalar or a flat sequence of `d` > 1 numbers as a list of one row; other `points` unchanged."""
    is_single_row = isinstance(points, list | tuple | np.ndarray) and d > 1 and np.shape(points) == (d,)
    return [points] if is_single_row or isinstance(points, int | float | np.number) else points
