"""The readers' entry points, which return the selected columns of files or of a Python object."""

from typing import Any

from mixcount.io.column_selection import choose_columns, match_fitted_columns
from mixcount.io.files import open_file
from mixcount.io.input_paths import InputPaths, list_paths
from mixcount.io.options import DataOptions
from mixcount.io.stacking import open_stacked_files
from mixcount.io.table import InputTable, RawTable


def read_table(paths: InputPaths, options: DataOptions, for_prediction: bool = False) -> InputTable:
    """Return the columns that `options` selects from a file or a list of files.

    If `for_prediction`, `options` names fitted columns, which are matched by name only.
    """
    raw = (
        open_stacked_files(paths, options, for_prediction)
        if isinstance(paths, list)
        else open_file(paths, options, for_prediction)
    )
    return _select_columns(raw, options, for_prediction, default_to_all=False)


def read_object(data: Any, options: DataOptions, for_prediction: bool = False) -> InputTable:
    """Return the columns that `options` selects from a Python object; with no `column`, all numeric ones."""
    from mixcount.io.objects import open_object  # pandas is slow to import

    raw = open_object(data, options.column if for_prediction else ())
    return _select_columns(raw, options, for_prediction, default_to_all=True)


def get_source_name(paths: InputPaths) -> str:
    """Return the name of the input for messages and the report."""
    first, *others = list_paths(paths)
    return f"{first.name} and {len(others)} more" if others else first.name


def _select_columns(
    raw: RawTable, options: DataOptions, for_prediction: bool, default_to_all: bool
) -> InputTable:
    if for_prediction:
        return raw.extract(match_fitted_columns(raw.names, options))
    return raw.extract(choose_columns(raw, options, default_to_all))
