"""Read new rows for prediction. Unlike the rows of a `Dataset`, they need no minimum count or spread."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import SIMPLE_NUMBER, fold_text, format_cell, is_missing, quote_cells
from mixcount.io.column_selection import (
    ColumnNotFoundError,
    get_auxiliary_column_names,
    remove_auxiliary_column,
)
from mixcount.io.input_paths import parse_input_paths
from mixcount.io.number_parsing import coerce_numbers
from mixcount.io.options import DataOptions
from mixcount.io.sources import get_source_name, read_object, read_table
from mixcount.io.table import Column, InputTable, prefix_errors
from mixcount.preprocessing.column_types import HOURS_PER_DAY, wrap_angles
from mixcount.preprocessing.dataset import StructuralColumn
from mixcount.preprocessing.missing_values import mask_codes
from mixcount.preprocessing.parsed_column import parse_column
from mixcount.preprocessing.parsed_table import parse_paired_columns, stack_paired_values
from mixcount.preprocessing.structural_columns import parse_variable

OPTIONAL_ROLES = ("id", "error", "trials")


class SkippedLinesWarning(UserWarning):
    """Some lines of a file of new rows are not data, and have no prediction."""


@dataclass(frozen=True)
class NewRows:
    """All rows of the input, in its original units."""

    id_name: str
    ids: np.ndarray  # (n,)
    values: np.ndarray  # (n, d) NaN for a missing value; for a category, its index among the fitted ones
    censoring: np.ndarray  # (n, d) -1 if left-censored, 1 if right-censored, else 0
    auxiliary_values: dict[str, np.ndarray]  # (n, d) by field of `Rows`, if present: "errors", "trials"
    covariates: tuple[StructuralColumn, ...] = ()  # empty unless all of the fit's are present


def read_new_rows(
    data: Any,
    columns: Sequence[str],
    categories: Sequence[Sequence[str]] = (),
    options: DataOptions | None = None,
    missing_codes: Sequence[Sequence[str]] = (),
    input_columns: Sequence[str] = (),
    covariates: Sequence[StructuralColumn] = (),
) -> NewRows:
    """Return the fitted `columns` of a file or a Python object, matched by name or, if unnamed, by position.

    `categories`, `missing_codes` and `input_columns` are as in a `Dataset`.
    The id and error columns of `options`, and the fit's `covariates`, are read if present. Its trials are required.
    """
    options = options or DataOptions()
    read_options = DataOptions(column=list(columns), sheet=options.sheet, decimal=options.decimal)
    data = list(data) if isinstance(data, Iterator) else data
    paths = parse_input_paths(data)
    read = partial(read_table, paths) if paths else partial(read_object, _name_columns(data, input_columns))
    with prefix_errors(source := get_source_name(paths) if paths else "data"):
        optional_names = {role: name for role in OPTIONAL_ROLES if (name := getattr(options, role))}
        optional_names["covariate"] = [covariate.name for covariate in covariates]
        table = _read_with_optional_columns(read, read_options.model_copy(update=optional_names))
        covariate_columns = [
            table.auxiliary_columns.pop(role)
            for role in list(table.auxiliary_columns)
            if role.startswith("covariate")
        ]
        new_covariates = tuple(
            _parse_new_covariate(column, fitted, options, table.decimal_marks)
            for column, fitted in zip(covariate_columns, covariates, strict=False)
            if len(covariate_columns) == len(covariates)
        )
        masked_columns = [
            mask_codes(column, codes, options.decimal, table.decimal_marks)
            for column, codes in zip(table.value_columns, missing_codes or [()] * len(columns), strict=True)
        ]
        parsed = [
            _encode_fitted_categories(column, fitted_labels, options, table.decimal_marks)
            if fitted_labels
            else _parse_new_values(column, options, table.decimal_marks)
            for column, fitted_labels in zip(masked_columns, categories or [()] * len(columns), strict=True)
        ]
        paired_by_column = [
            parse_paired_columns(table, options, index, censoring)
            for index, (_, censoring) in enumerate(parsed)
        ]
    for index, name in enumerate(options.trials):
        if name and f"trials:{index}" not in table.auxiliary_columns:
            raise MixcountError(f"The new rows need their numbers of trials too, in a column {name!r}.")
    if skipped := [f"{count:,} {reason}" for reason, count in table.skipped_line_counts]:
        message = f"{source}: read {len(table.ids):,} row(s); left out {', '.join(skipped)}."
        warnings.warn(message, SkippedLinesWarning, stacklevel=2)
    values, id_column = np.column_stack([values for values, _ in parsed]), table.auxiliary_columns.get("id")
    for column, paired in zip(values.T, paired_by_column, strict=True):
        if "trials" in paired:  # as in fitting, successes without a number of trials are missing
            column[~(paired["trials"].values > 0)] = np.nan
    auxiliary_values = {
        field: stacked
        for option, field in (("error", "errors"), ("trials", "trials"))
        if (stacked := stack_paired_values(paired_by_column, option, values)) is not None
    }
    return NewRows(
        id_name=id_column.name if id_column else table.id_name,
        ids=np.array([format_cell(cell) for cell in id_column.cells], object) if id_column else table.ids,
        values=values,
        censoring=np.column_stack([censoring for _, censoring in parsed]),
        auxiliary_values=auxiliary_values,
        covariates=new_covariates,
    )


def _name_columns(data: Any, names: Sequence[str]) -> Any:
    """Return `data` as a DataFrame with these column `names` if it has as many unnamed columns, else unchanged."""
    if not names:
        return data
    import pandas as pd  # slow to import

    if isinstance(data, list | tuple | np.ndarray) and np.asarray(data, object).shape[-1:] == (len(names),):
        data = pd.DataFrame(data if np.ndim(data[0]) else [data]) if len(data) else data
    is_unnamed = isinstance(data, pd.DataFrame) and data.columns.equals(pd.RangeIndex(len(names)))
    return data.set_axis(list(names), axis=1) if is_unnamed else data


def _read_with_optional_columns(read: Callable[..., InputTable], options: DataOptions) -> InputTable:
    """Return the table with those auxiliary columns of `options` that exist."""
    try:
        return read(options, for_prediction=True)
    except ColumnNotFoundError as error:
        if error.name not in get_auxiliary_column_names(options).values():
            raise
        return _read_with_optional_columns(read, remove_auxiliary_column(options, error.name))


def _parse_new_covariate(
    column: Column, fitted: StructuralColumn, options: DataOptions, file_marks: frozenset[str]
) -> StructuralColumn:
    """Return `column` with the type and the labels of the `fitted` covariate."""
    if fitted.labels:
        return fitted._replace(
            values=_encode_fitted_categories(column, fitted.labels, options, file_marks)[0]
        )
    parsed = parse_variable(replace(column, categories=()), options, file_marks)[0]
    if parsed.labels:
        column.reject_invalid_cells(~np.isnan(parsed.values), "is not a number, as the fitted covariate was.")
    return fitted._replace(values=parsed.values)


def _parse_new_values(
    column: Column, options: DataOptions, file_marks: frozenset[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values (n,) and censoring (n,) of a numeric column. A bin is represented by its midpoint."""
    column = replace(column, categories=())  # the fitted type overrides a declared categorical
    parsed = parse_column(column, DataOptions(decimal=options.decimal), file_marks)
    if parsed.labels:
        column.reject_invalid_cells(~np.isnan(parsed.values), "is not a number, as the fitted values were.")
    if parsed.is_time_of_day:
        parsed = wrap_angles(parsed, options.period or HOURS_PER_DAY)
    upper_values = parsed.values if parsed.bin_ends is None else np.fmax(parsed.values, parsed.bin_ends)
    return parsed.values / 2 + upper_values / 2, np.sign(parsed.censoring)


def _encode_fitted_categories(
    column: Column, fitted_labels: Sequence[str], options: DataOptions, file_marks: frozenset[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's index (n,) in `fitted_labels`, and zeros (n,) as its censoring.

    A cell matches exactly, else by `fold_text`, else by numeric value: 0.0 is the category 0.
    """
    codes: dict[str | float, int] = {fold_text(name): code for code, name in enumerate(fitted_labels)}
    codes |= {float(name): code for code, name in enumerate(fitted_labels) if SIMPLE_NUMBER.fullmatch(name)}
    exact_codes = {name: code for code, name in enumerate(fitted_labels)}
    texts, inverse = np.unique([format_cell(cell) for cell in column.cells.tolist()], return_inverse=True)
    numbers = coerce_numbers(texts.astype(object), options.decimal, file_marks)
    numbers[[text.startswith(tuple("<>≤≥")) for text in texts]] = np.nan
    matches = [
        exact_codes.get(text, codes.get(fold_text(text), codes.get(number, np.nan)))
        for text, number in zip(texts.tolist(), numbers.tolist(), strict=True)
    ]
    values = np.array(matches, float)[inverse]
    for row in np.flatnonzero(np.isnan(values)).tolist():
        if not is_missing(column.cells[row]):
            column.reject_cell(row, f"is not among the fitted categories: {quote_cells(fitted_labels)}.")
    return values, np.zeros(len(values), np.int8)
