"""Load a file or a Python object as validated datasets: one for each `by` group and, with `each_column`, column."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import is_missing, quote_cell
from mixcount.io.input_paths import InputPaths, get_dataset_name, parse_input_paths
from mixcount.io.levels import encode_levels
from mixcount.io.options import DataOptions
from mixcount.io.sources import get_source_name, read_object, read_table
from mixcount.io.table import Column, InputTable, prefix_errors
from mixcount.preprocessing.assembly import build_dataset
from mixcount.preprocessing.checks import check_level_sizes
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.design_assembly import build_design_dataset, check_design_options
from mixcount.preprocessing.label_encoding import describe_missing_labels
from mixcount.preprocessing.parsed_table import ParsedTable, parse_table
from mixcount.preprocessing.structural_checks import check_structural_columns

MAX_DATASETS = 50_000  # enough for one dataset per gene
MAX_FAILURES_LISTED = 10


def read_datasets(path: InputPaths | str, options: DataOptions, name: str) -> list[Dataset]:
    """Return the datasets in a file or a list of files.

    They are called `name` or, with `each_column` or `by`, NAME/COLUMN, NAME/GROUP or NAME/COLUMN/GROUP.
    """
    paths = Path(path) if isinstance(path, str) else path
    with prefix_errors(source := get_source_name(paths)):
        return _build_datasets(read_table(paths, options), options, name, source)


def load_datasets(data: Any, options: DataOptions) -> list[Dataset]:
    """Return the datasets in a list, array, Series, table, path or list of paths. A pandas index labels the rows."""
    data = list(data) if isinstance(data, Iterator) else data
    if paths := parse_input_paths(data):
        return read_datasets(paths, options, get_dataset_name(paths))
    with prefix_errors("data"):
        return _build_datasets(read_object(data, options), options, "data", "")


def _build_datasets(table: InputTable, options: DataOptions, name: str, source: str) -> list[Dataset]:
    """Return the valid datasets. An invalid group or column becomes a note, unless all are invalid."""
    if has_design := bool(options.subject or options.predictor):
        check_design_options(options)
    build = build_design_dataset if has_design else build_dataset
    rows_by_group, ungrouped_rows = _group_rows(table, len(table.value_columns) if options.each_column else 1)
    ungrouped_count = len(ungrouped_rows)
    skipped_counts = Counter(dict(table.skipped_line_counts)) + Counter(
        {"row(s) with no group": ungrouped_count}
    )
    datasets_with_row_counts: list[tuple[Dataset, int]] = []
    failures = []
    for index, (column_key, subtable, row_count) in enumerate(_split_columns(table, options)):
        parsed = _add_missing_label_notes(parse_table(subtable, options, index), subtable)
        for group_key, group_rows in rows_by_group.items():
            rows = group_rows[: np.searchsorted(group_rows, row_count)]
            key = (*column_key, *group_key)
            try:
                dataset = build(parsed, rows, options, "/".join((name, *key)), source)
                check_level_sizes(dataset)
                dataset = check_structural_columns(dataset)
                if len(dataset.columns) < len(parsed.columns):
                    dataset = replace(dataset, input_columns=tuple(column.name for column in parsed.columns))
                datasets_with_row_counts.append((dataset, len(rows)))
            except MixcountError as error:
                if not key:
                    raise
                failures.append(f"{quote_cell('/'.join(key))}: {error}")
    unit = "group" if options.by else "column"
    notes = [f"Left out the {unit} {failure}" for failure in failures[:MAX_FAILURES_LISTED]]
    if len(failures) > MAX_FAILURES_LISTED:
        notes.append(f"Left out {len(failures) - MAX_FAILURES_LISTED} more {unit}(s) that cannot be fitted.")
    if ungrouped_count:
        notes.append(
            f"Left out {ungrouped_count} row(s) with a missing value in column {quote_cell(options.by)}."
        )
        notes += describe_missing_labels([(table.auxiliary_columns["by"], ungrouped_rows)])
    if not datasets_with_row_counts:
        message = f"no {unit} can be fitted."
        if failures:
            message += f" {unit.capitalize()} {failures[0]}"
        if ungrouped_count:
            message += f" {ungrouped_count} row(s) have no group; write it on every row."
        raise MixcountError(message)
    return [
        _record_exclusions(dataset, row_count, skipped_counts, notes)
        for dataset, row_count in datasets_with_row_counts
    ]


def _add_missing_label_notes(parsed: ParsedTable, table: InputTable) -> ParsedTable:
    """Return `parsed` with notes on the missing values of categorical columns and of `share_by`."""
    pairs = [pair for pair in zip(table.value_columns, parsed.columns, strict=True) if pair[1].labels]
    notes = []
    if parsed.levels is not None:
        pairs.append((table.auxiliary_columns["share_by"], parsed.levels))
        if missing_count := np.isnan(parsed.levels.values).sum():
            notes.append(
                f"{missing_count:,} row(s) have a missing value in column {quote_cell(parsed.levels.name)}; "
                "they are fitted, but belong to no level of --share-by."
            )
    notes += describe_missing_labels((column, np.isnan(encoded.values)) for column, encoded in pairs)
    return replace(parsed, notes=(*parsed.notes, *notes))


def _record_exclusions(
    dataset: Dataset, row_count: int, skipped_counts: Counter[str], notes: list[str]
) -> Dataset:
    """Return `dataset` with `notes`, and with counts by reason of its unused rows and the file's skipped lines.

    `row_count` is the number of rows from which the dataset was built.
    """
    if dataset.design:
        used_rows = dataset.values if dataset.measurements is None else dataset.measurements
        unused_counts = {"row(s) with a missing value": row_count - len(used_rows)}
    else:
        unused_counts = {
            "row(s) with no usable value": len(dataset.ids) - len(dataset.input_indices),
            "row(s) with a count of 0": row_count - len(dataset.ids),
        }
    counts = tuple((reason, count) for reason, count in (unused_counts | skipped_counts).items() if count)
    return replace(dataset, notes=(*dataset.notes, *notes), skipped_line_counts=counts)


def _split_columns(
    table: InputTable, options: DataOptions
) -> Iterator[tuple[tuple[str, ...], InputTable, int]]:
    """Yield `table` or, with `each_column`, one table per column, each with its name component and row count."""
    if not options.each_column:
        yield (), table, len(table.ids)
        return
    name_counts = Counter(column.name for column in table.value_columns)
    for index, column in enumerate(table.value_columns):
        name = column.name if name_counts[column.name] == 1 else f"{column.name} ({index + 1})"
        yield (name,), replace(table, value_columns=[column]), _measure_column_length(column)


def _measure_column_length(column: Column) -> int:
    """Return the number of rows up to the column's last non-missing cell."""
    rows = reversed(range(len(column.cells)))
    return next((row + 1 for row in rows if not is_missing(column.cells[row])), 0)


def _group_rows(
    table: InputTable, datasets_per_group: int
) -> tuple[dict[tuple[str, ...], np.ndarray], np.ndarray]:
    """Return each `by` group's row indices by name component, in order of appearance, and the ungrouped rows."""
    column = table.auxiliary_columns.get("by")
    codes, names = encode_levels(column) if column else (np.zeros(len(table.ids), np.int64), ("",))
    if (dataset_count := len(names) * datasets_per_group) > MAX_DATASETS:
        hint = "; to label rows, use --id" if column else ""
        raise MixcountError(
            f"this would make {dataset_count:,} datasets, and the maximum is {MAX_DATASETS:,}{hint}."
        )
    group_ends = np.cumsum(np.bincount(codes + 1, minlength=len(names) + 1))
    ungrouped_rows, *group_rows = np.split(np.argsort(codes, kind="stable"), group_ends[:-1])
    keys = [(name,) if column else () for name in names]
    return dict(zip(keys, group_rows, strict=True)), ungrouped_rows
