"""Parse the columns that describe the rows without being fitted: covariates, outcomes, labels and sample ids."""

import re
from dataclasses import replace

import numpy as np

from mixcount.io.cells import MAX_CATEGORY_COUNT
from mixcount.io.column_selection import LABEL_ROLES, STRUCTURAL_ROLES
from mixcount.io.levels import encode_levels
from mixcount.io.number_parsing import coerce_numbers
from mixcount.io.options import DataOptions
from mixcount.io.table import Column, InputTable
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.missing_values import mask_inferred_codes
from mixcount.preprocessing.parsed_column import ParsedColumn, parse_column


def parse_structural_columns(
    table: InputTable, options: DataOptions
) -> tuple[list[tuple[str, ParsedColumn]], list[str]]:
    """Return each column of STRUCTURAL_ROLES with its option, and notes on the missing-value codes inferred."""
    columns, notes = [], []
    for role, column in table.auxiliary_columns.items():
        option = role.partition(":")[0]
        if option not in STRUCTURAL_ROLES:
            continue
        if option in LABEL_ROLES:
            parsed = _remove_zero_decimals(parse_levels(column))
        else:
            parsed, code_notes = parse_variable(column, options, table.decimal_marks)
            notes += code_notes
        columns.append((option, parsed))
    return columns, notes


def parse_variable(
    column: Column, options: DataOptions, file_marks: frozenset[str]
) -> tuple[ParsedColumn, list[str]]:
    """Return a column as numbers or as categories, and notes on its missing-value codes.

    Bands such as 10-19 and 65+ are categories. A code of --missing applies only outside the range of the other
    values, since an item's code 9 is a valid age.
    """
    parsed = parse_column(column, DataOptions(decimal=options.decimal), file_marks)
    if parsed.labels:
        codes = [index for index, label in enumerate(parsed.labels) if label in options.missing_codes]
        return replace(parsed, values=np.where(np.isin(parsed.values, codes), np.nan, parsed.values)), []
    if parsed.bin_ends is not None or parsed.censoring.any():
        levels = parse_levels(column)
        if parsed.bin_ends is None and len(levels.labels) > min(MAX_CATEGORY_COUNT, len(levels.values) / 10):
            column.reject_invalid_cells(
                parsed.censoring != 0, "is a limit, and only a fitted column can be censored; write a number."
            )
        return levels, []
    numeric_codes = coerce_numbers(np.array(options.missing_codes, object), ".", frozenset())
    is_code = np.isin(parsed.values, numeric_codes)
    others = parsed.values[~is_code & ~np.isnan(parsed.values)]
    is_code &= (parsed.values < others.min(initial=np.inf)) | (parsed.values > others.max(initial=-np.inf))
    parsed = replace(parsed, values=np.where(is_code, np.nan, parsed.values))
    if options.missing:
        return parsed, []
    [parsed], _, notes = mask_inferred_codes([parsed], None, DataOptions())
    return parsed, notes


def parse_levels(column: Column) -> ParsedColumn:
    """Return a column of labels: in declared order, else in numeric order, else in order of appearance."""
    codes, names = encode_levels(column)
    leading_numbers = [re.match(r"[<>\[(]?=?\s*(-?\d+(?:\.\d+)?)", name) for name in names]
    if column.categories and set(names) <= set(column.categories):
        order = np.argsort([column.categories.index(name) for name in names])
    elif all(leading_numbers):  # years, doses and age ranges; <5 precedes 5-9
        keys = [(float(match[1]), "<" not in match[0], ">" in match[0]) for match in leading_numbers if match]
        order = np.array(sorted(range(len(names)), key=keys.__getitem__), int)
    else:
        order = np.arange(len(names))
    ranks = np.append(np.argsort(order), np.nan)[codes]  # the code -1 selects NaN
    labels = tuple(names[index] for index in order)
    return ParsedColumn(column.name, ranks, np.zeros(len(codes), np.int8), labels=labels)


def add_structural_columns(
    dataset: Dataset, columns: list[tuple[str, ParsedColumn]], row_indices: np.ndarray
) -> Dataset:
    """Return `dataset` with the rows `row_indices` (m,) of `columns`, and only the labels that occur in them."""
    if not columns:
        return dataset
    headers, arrays = [], []
    for option, column in columns:
        values = column.values[row_indices]
        labels: tuple[str, ...] = ()
        if column.labels:
            codes, labels = encode_observed_levels(column.take_rows(row_indices))
            values = np.where(codes < 0, np.nan, codes)
        headers.append((option, column.name, labels))
        arrays.append(values)
    return replace(dataset, structural_values=np.column_stack(arrays), structural_headers=tuple(headers))


def encode_observed_levels(column: ParsedColumn) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's index (m,) among the levels that occur, or -1 if it is missing, and the levels' names."""
    is_missing = np.isnan(column.values)
    codes = np.unique(column.values[~is_missing])
    names = tuple(column.labels[int(code)] for code in codes)
    return np.where(is_missing, -1, np.searchsorted(codes, column.values)), names


def _remove_zero_decimals(column: ParsedColumn) -> ParsedColumn:
    """Return `column` with the label 2 for 2.0, as pandas writes an integer column that has blanks."""
    if not all(re.fullmatch(r"-?\d+\.0", label) for label in column.labels):
        return column
    return replace(column, labels=tuple(label.removesuffix(".0") for label in column.labels))
