"""Convert an array, a list, or a pandas, Arrow or polars object to a `RawTable`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from mixcount.errors import MixcountError
from mixcount.io.cells import format_cell, quote_cells
from mixcount.io.column_selection import LABEL_ROLES, get_default_column_name
from mixcount.io.table import (
    DURATION_NOTE,
    DURATION_UNIT,
    Column,
    ColumnRoles,
    InputTable,
    RawTable,
    check_row_count,
)

DEFAULT_NAME = "value"  # of a single column that has no name
PLACEHOLDER_NAMES = {DEFAULT_NAME, get_default_column_name(0)}  # of an unnamed column in Python or a file


def open_object(data: Any, names: Sequence[str] = ()) -> RawTable:
    """Return all columns of a Python object. `names` are assigned to unnamed columns."""
    use_index = isinstance(data, pd.Series | pd.DataFrame)
    return open_frame(_convert_to_frame(convert_arrow(data), names), use_index)


def read_parquet(path: Path) -> RawTable:
    """Return all columns of a Parquet file. A stored index with a name is a column too."""
    try:
        frame = pd.read_parquet(path, dtype_backend="numpy_nullable")  # keeps integers with nulls exact
        frame = frame.reset_index(drop=not any(frame.index.names))
    except (ValueError, NotImplementedError) as error:
        raise MixcountError(f"this Parquet file cannot be opened ({' '.join(str(error).split())})") from None
    return open_frame(frame)


def convert_arrow(data: Any) -> Any:
    """Return an Arrow-compatible table or column, such as polars', as a pandas one; other `data` unchanged."""
    if isinstance(data, pd.Series | pd.DataFrame) or not hasattr(data, "__arrow_c_stream__"):
        return data
    import pyarrow as pa

    is_table = hasattr(data, "columns") or hasattr(data, "schema")
    table = pa.table(data) if is_table else pa.table([pa.chunked_array(data)], names=[DEFAULT_NAME])
    frame = table.to_pandas(
        types_mapper=lambda dtype: pd.ArrowDtype(dtype) if pa.types.is_integer(dtype) else None
    )
    if is_table:
        return frame.reset_index(drop=not any(frame.index.names))
    return frame[DEFAULT_NAME].rename(getattr(data, "name", None) or None)


def open_frame(frame: pd.DataFrame, use_index: bool = False, notes: tuple[str, ...] = ()) -> RawTable:
    """Return all columns of `frame`. Rows are labeled by its index if `use_index`, else numbered from 1."""
    check_row_count(len(frame))
    if frame.empty:
        raise MixcountError("there are no values.")
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    series = [column for _, column in frame.items()]
    columns = [_convert_to_cells(column, as_labels=False) for column in series]
    ids = _convert_to_ids(frame.index) if use_index else np.arange(1, len(frame) + 1)
    location_unit = "index" if use_index else "row"

    def build_column(index: int, role: str = "") -> Column:
        cells = _convert_to_cells(series[index], as_labels=True) if role in LABEL_ROLES else columns[index]
        dtype = series[index].dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            return Column(names[index], cells, ids, location_unit)
        categories = tuple(dict.fromkeys(map(format_cell, dtype.categories)))
        return Column(names[index], cells, ids, location_unit, categories, is_nominal=not dtype.ordered)

    def extract_table(roles: ColumnRoles) -> InputTable:
        has_durations = any(series[index].dtype.kind == "m" for index in roles.value_indices)
        return InputTable(
            value_columns=[build_column(index) for index in roles.value_indices],
            auxiliary_columns={
                role: build_column(index, role) for role, index in roles.auxiliary_indices.items()
            },
            id_name=str(frame.index.name or location_unit),
            ids=ids,
            notes=(*notes, *roles.notes, *[DURATION_NOTE] * has_durations),
        )

    return RawTable(names, columns, extract_table)


def _convert_to_frame(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """Return `data` as a DataFrame. Unnamed columns get `names`, or default names if that is empty."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        if names and set(names) <= set(data.index):  # one row of a DataFrame
            return data.to_frame().T.infer_objects()
        # A named Series keeps its name, unless the fitted column had none.
        if names and (not isinstance(data.name, str) or names[0] in PLACEHOLDER_NAMES):
            return data.to_frame(names[0])
        return data.to_frame(DEFAULT_NAME if data.name is None else data.name)
    try:
        if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
            return pd.DataFrame(data)
        if isinstance(data, list | tuple | Iterator):
            data = list(data)
        elif not isinstance(data, np.ma.MaskedArray):
            data = np.atleast_1d(data) if names else np.asarray(data)
        frame = pd.DataFrame(data) if np.ndim(data) in (1, 2) else None
    except ValueError, TypeError:
        frame = None
    if frame is None:
        raise MixcountError("give a list or an array of shape (n,) or (n, d), a Series or a DataFrame.")
    if names and isinstance(frame.columns, pd.RangeIndex):
        if len(names) > 1 and frame.shape == (len(names), 1):  # one row
            frame = frame.T
        if frame.shape[1] != len(names):
            raise MixcountError(
                f"each row must contain {quote_cells(names)}, and these have {frame.shape[1]} value(s)."
            )
        frame.columns = pd.Index(names)
    elif isinstance(frame.columns, pd.RangeIndex):
        frame.columns = pd.Index(
            [DEFAULT_NAME]
            if frame.shape[1] == 1
            else [get_default_column_name(index) for index in frame.columns]
        )
    return frame


def _convert_to_cells(series: pd.Series, as_labels: bool) -> np.ndarray:
    """Return floats (rows,) for a numeric `series` unless `as_labels`; else objects, with "" for missing."""
    if series.dtype.kind == "m" and not as_labels:
        series = cast("pd.Series[pd.Timedelta]", series) / DURATION_UNIT
    if series.dtype.kind in "iuf" and not as_labels:
        return series.to_numpy(float, na_value=np.nan)
    return np.where(series.isna(), "", series.astype(object))


def _convert_to_ids(index: pd.Index) -> np.ndarray:
    """Return the row labels (rows,): integers if `index` has only integers, else strings."""
    if index.dtype.kind in "iu" and not index.hasnans:
        return index.to_numpy(np.int64)
    return np.array([str(item) for item in index], object)
