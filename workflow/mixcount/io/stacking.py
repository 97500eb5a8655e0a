"""Stack several files with the same columns as one table, with an added column `file`."""

import os
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import fold_text, quote_cell, quote_cells
from mixcount.io.column_selection import find_name_indices, remove_auxiliary_column
from mixcount.io.files import open_file
from mixcount.io.options import DataOptions
from mixcount.io.table import Column, ColumnRoles, InputTable, RawTable, check_row_count, prefix_errors

FILE_COLUMN = "file"


def open_stacked_files(paths: list[Path], options: DataOptions, for_prediction: bool) -> RawTable:
    """Return the rows of all files, with columns matched by name and in the first file's order."""
    file_names = _get_file_names(paths)
    stored_columns = [name for name in options.column if fold_text(name) != FILE_COLUMN]
    file_options = remove_auxiliary_column(options, FILE_COLUMN).model_copy(update={"column": stored_columns})
    parts: dict[str, RawTable] = {}
    orders = []
    for file_name, path in zip(file_names, paths, strict=True):
        with prefix_errors(file_name):
            parts[file_name] = open_file(path, file_options, for_prediction)
            orders.append(_match_columns(parts[file_name].names, parts[file_names[0]].names, file_names[0]))
        check_row_count(sum(len(part.columns[0]) for part in parts.values()))

    first_part = parts[file_names[0]]
    columns = [
        _concatenate_cells(
            [part.columns[order[index]] for part, order in zip(parts.values(), orders, strict=True)]
        )
        for index in range(len(first_part.names))
    ]
    columns.append(np.repeat(np.array(file_names, object), [len(part.columns[0]) for part in parts.values()]))
    extract = partial(_extract_table, parts, orders, options)
    return RawTable(
        [*first_part.names, FILE_COLUMN],
        columns,
        extract,
        first_part.metadata_indices | {len(first_part.names)},
        first_part.default_indices,
    )


def _get_file_names(paths: list[Path]) -> list[str]:
    """Return each file's name or, if two names are equal, its path below the common directory."""
    resolved = [path.resolve() for path in paths]
    if duplicates := [path for path, count in Counter(resolved).items() if count > 1]:
        raise MixcountError(
            f"the file {quote_cell(duplicates[0].name)} is listed twice; list each file once."
        )
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [str(path.relative_to(os.path.commonpath(resolved))) for path in resolved]


def _match_columns(names: list[str], expected: list[str], first_file_name: str) -> list[int]:
    """Return the index in `names` of each `expected` column."""
    if names == expected:
        return list(range(len(names)))
    order = [index for name in expected for index in find_name_indices(names, name)]
    if len(names) != len(expected) or sorted(order) != list(range(len(names))):
        unmatched = [
            name
            for name in [*names, *expected]
            if len(find_name_indices(names, name)) * len(find_name_indices(expected, name)) != 1
        ]
        raise MixcountError(
            f"its columns differ from those of {first_file_name} in {quote_cells(dict.fromkeys(unmatched))}; "
            "stacked files must have the same columns."
        )
    return order


def _concatenate_cells(parts: list[np.ndarray]) -> np.ndarray:
    is_uniform = len({part.dtype for part in parts}) == 1
    return np.concatenate(parts if is_uniform else [part.astype(object) for part in parts])


def _extract_table(
    parts: dict[str, RawTable], orders: list[list[int]], options: DataOptions, roles: ColumnRoles
) -> InputTable:
    """Return the selected columns of all `parts`, by file name. `orders` map column indices to each part's."""
    file_index = len(orders[0])
    value_indices = [index for index in roles.value_indices if index != file_index]
    auxiliary_indices = {
        role: index for role, index in roles.auxiliary_indices.items() if index != file_index
    }
    tables: dict[str, InputTable] = {}
    for (file_name, part), order in zip(parts.items(), orders, strict=True):
        part_auxiliary_indices = {role: order[index] for role, index in auxiliary_indices.items()}
        with prefix_errors(file_name):
            tables[file_name] = part.extract(
                ColumnRoles([order[index] for index in value_indices], part_auxiliary_indices, [])
            )
    names_by_marks = {table.decimal_marks: file_name for file_name, table in tables.items()}
    if not options.decimal and {frozenset("."), frozenset(",")} <= set(names_by_marks):
        raise MixcountError(
            f"{names_by_marks[frozenset(',')]} has decimal commas and {names_by_marks[frozenset('.')]} has "
            "decimal points; save all files with one decimal mark."
        )

    row_counts = [len(table.ids) for table in tables.values()]
    ids = np.arange(1, sum(row_counts) + 1)
    file_column = Column(FILE_COLUMN, np.repeat(np.array(list(tables), object), row_counts), ids, "row")
    locations = _format_locations(tables)
    stacked_values = {
        index: _stack_columns([table.value_columns[position] for table in tables.values()], locations)
        for position, index in enumerate(value_indices)
    }
    stacked_auxiliary = {
        role: _stack_columns([table.auxiliary_columns[role] for table in tables.values()], locations)
        for role in auxiliary_indices
    }
    return InputTable(
        value_columns=[stacked_values.get(index, file_column) for index in roles.value_indices],
        auxiliary_columns={
            role: stacked_auxiliary.get(role, file_column) for role in roles.auxiliary_indices
        },
        id_name="row",
        ids=ids,
        decimal_marks=frozenset().union(*names_by_marks),
        notes=(*roles.notes, *_merge_notes(tables)),
        skipped_line_counts=tuple(
            sum((Counter(dict(table.skipped_line_counts)) for table in tables.values()), Counter()).items()
        ),
    )


def _format_locations(tables: dict[str, InputTable]) -> np.ndarray:
    """Return the location of each stacked row (rows,) for error messages, such as "7 of a.csv"."""
    locations = []
    for file_name, table in tables.items():
        line_numbers = next((column.locations for column in table.value_columns), table.ids)
        locations.append(np.strings.add(line_numbers.astype("T"), f" of {file_name}"))
    return np.concatenate(locations)


def _stack_columns(columns: list[Column], locations: np.ndarray) -> Column:
    """Return the concatenated column. It keeps declared categories only if every file declares some."""
    declared_lists = [column.categories for column in columns]
    categories = tuple(
        dict.fromkeys(name for names in sorted(declared_lists, key=len, reverse=True) for name in names)
    )
    return replace(
        columns[0],
        cells=_concatenate_cells([column.cells for column in columns]),
        locations=locations,
        categories=categories if all(declared_lists) else (),
    )


def _merge_notes(tables: dict[str, InputTable]) -> list[str]:
    """Return each distinct note once, with the files that it applies to."""
    file_names_by_note: dict[str, list[str]] = {}
    for file_name, table in tables.items():
        for note in table.notes:
            file_names_by_note.setdefault(note, []).append(file_name)
    return [f"In {quote_cells(file_names, 3)}: {note}" for note, file_names in file_names_by_note.items()]
