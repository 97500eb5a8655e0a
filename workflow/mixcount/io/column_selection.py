"""Assign roles to columns: fitted values, or auxiliary columns such as ids, counts and errors."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import (
    BIN,
    TIME_OF_DAY,
    fold_text,
    format_cell,
    is_numeric,
    quote_cell,
    quote_cells,
    sample_cells,
)
from mixcount.io.frequency_tables import reject_frequency_table
from mixcount.io.identifiers import (
    classify_identifier,
    is_consecutive,
    is_distinct,
    is_row_index,
    parse_serial_numbers,
)
from mixcount.io.options import DataOptions
from mixcount.io.table import ColumnRoles, RawTable

MAX_COLUMNS = 200
LABEL_ROLES = ("id", "by", "share_by", "label", "sample_id", "subject")
# The columns of these options are kept in the dataset, beside the fitted values.
STRUCTURAL_ROLES = ("covariate", "outcome", "label", "sample_id", "subject", "time", "predictor")
# These options name one column, or one for each fitted column.
PAIRED_ROLES = ("error", "trials")
AUXILIARY_ROLES = tuple(dict.fromkeys((*LABEL_ROLES, "count", "weight", *PAIRED_ROLES, *STRUCTURAL_ROLES)))
NUMBER_WITH_UNIT = re.compile(  # an integer needs a known unit, since 3 May and 12 A are labels
    r"[<>~]?[+-]?(\d+[.,]\d+ ?[^\d\s]{0,12}"
    r"|\d+ ?([kcmµμn]?[mgls](/\w+)?|mL|°[CF]?|pp[mb]|[kMG]a|min|h|days?|years?|in|ft|lbs?))"
)
MAX_LABELS_WITH_UNITS = 10  # up to this many distinct quantities, such as 10 mg and 20 mg, are labels


class ColumnNotFoundError(MixcountError):
    """A requested column is not in the table."""

    def __init__(self, name: str, names: list[str]) -> None:
        super().__init__(f"there is no column {quote_cell(name)}; the columns are {quote_cells(names, 30)}.")
        self.name = name


def get_default_column_name(index: int) -> str:
    """Return the name of the column at the zero-based `index` if it has no header."""
    return f"column {index + 1}"


def get_auxiliary_column_names(options: DataOptions) -> dict[str, str]:
    """Return the column name that `options` gives for each auxiliary role in use.

    The roles of a repeatable option are numbered: "covariate:0", "covariate:1". An empty name has no role.
    """
    names_by_role: dict[str, str] = {}
    for option in AUXILIARY_ROLES:
        value = getattr(options, option)
        if isinstance(value, list):
            names_by_role |= {f"{option}:{index}": name for index, name in enumerate(value) if name}
        elif value is not None:
            names_by_role[option] = value
    return names_by_role


def remove_auxiliary_column(options: DataOptions, name: str) -> DataOptions:
    """Return `options` without the auxiliary roles of the column `name`."""
    changes: dict[str, list[str] | None] = {}
    for option in AUXILIARY_ROLES:
        value = getattr(options, option)
        if isinstance(value, list):
            changes[option] = ["" if fold_text(other) == fold_text(name) else other for other in value]
        elif value is not None and fold_text(value) == fold_text(name):
            changes[option] = None
    return options.model_copy(update=changes)


def find_name_indices(names: Sequence[str], name: str) -> list[int]:
    """Return the indices of the exact matches of `name` or, if there are none, of the matches by `fold_text`."""
    exact_indices = [index for index, other in enumerate(names) if other == name]
    key = fold_text(name)
    return exact_indices or [index for index, other in enumerate(names) if fold_text(other) == key]


def matches_pattern(name: str, pattern: str) -> bool:
    """Return whether `name` matches `pattern`, in which * is a wildcard, ignoring case and spacing."""
    return bool(re.fullmatch(".*".join(map(re.escape, fold_text(pattern).split("*"))), fold_text(name)))


def find_column(names: list[str], name: str, allow_position: bool = True) -> int:
    """Return the index of the column called `name` or, if `allow_position`, at that one-based position."""
    indices = find_name_indices(names, name)
    if len(indices) > 1:
        raise MixcountError(
            f"{len(indices)} columns are called {quote_cell(name)}; give the position of one instead, "
            f"such as {indices[-1] + 1}."
        )
    if indices:
        return indices[0]
    if allow_position and name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise ColumnNotFoundError(name, names)


def match_fitted_columns(names: list[str], options: DataOptions) -> ColumnRoles:
    """Return the columns of new rows that `options` names, with no wildcards, positions or inference."""
    return ColumnRoles(
        [find_column(names, name, allow_position=False) for name in options.column],
        {
            role: find_column(names, name, allow_position=False)
            for role, name in get_auxiliary_column_names(options).items()
        },
        [],
    )


def choose_columns(raw: RawTable, options: DataOptions, default_to_all: bool) -> ColumnRoles:
    """Return the column roles that `options` specifies, and infer the value columns if it names none.

    Several inferred columns are all selected if `default_to_all` or `options.each_column`, and else are an error.
    """
    names, columns = raw.names, raw.columns
    auxiliary = {role: find_column(names, name) for role, name in get_auxiliary_column_names(options).items()}
    unassigned = [
        index
        for index in range(len(names))
        if index not in auxiliary.values() and index not in raw.metadata_indices
    ]
    selected, inferred = _expand_column_names(raw, unassigned, options.column)
    for index in selected or unassigned:
        _reject_numbers_with_units(names[index], columns[index], is_requested=bool(selected))
    if not options.column:
        candidates = [index for index in unassigned if index in raw.default_indices] or unassigned
        selected = inferred = [index for index in candidates if _is_value_column(columns[index], options)]

    has_counts = bool({"count", "weight"} & set(auxiliary))
    index_columns = [index for index in inferred if _is_saved_index(raw, index)]
    selected = [index for index in selected if index not in index_columns]
    if not has_counts:
        count_candidates = [index for index in unassigned if index not in index_columns]
        reject_frequency_table(names, columns, selected, count_candidates)
    skip_reasons = dict.fromkeys(index_columns, "row numbers")
    allows_several = bool(options.column or raw.default_indices) or default_to_all or options.each_column
    if allows_several and len(selected) > 1:
        skip_reasons |= _find_identifier_columns(
            raw, [index for index in inferred if index not in skip_reasons], has_counts
        )
        selected = [index for index in selected if index not in skip_reasons]

    if not options.column:
        nonempty = [
            index for index in unassigned if index not in skip_reasons and sample_cells(columns[index])
        ]
        if not selected and ((default_to_all and not skip_reasons) or (len(nonempty) == 1 and has_counts)):
            selected = nonempty  # categorical data from Python, or the labels of a frequency table
        if selected and not allows_several:
            other_indices = [index for index in unassigned if index != selected[0]]
            _check_unambiguous_column(names, columns, selected, other_indices, has_counts)
    skipped_text = ", ".join(
        f"{quote_cell(names[index])} ({reason})" for index, reason in sorted(skip_reasons.items())
    )
    if not selected:
        empty_names = [names[index] for index in unassigned if not sample_cells(columns[index])]
        raise MixcountError(_describe_empty_selection(names, skipped_text, empty_names))
    _check_roles(names, selected, auxiliary, options)
    note = f"Left out of the fit: {skipped_text}. To fit such a column, name it with --column."
    return ColumnRoles(selected, auxiliary, [note] if skip_reasons else [])


def _expand_column_names(
    raw: RawTable, unassigned: list[int], requested_names: list[str]
) -> tuple[list[int], list[int]]:
    """Return the indices of the requested columns, and the subset that a wildcard matched."""
    indices: list[int] = []
    wildcard_indices: list[int] = []
    for name in requested_names:
        if "*" in name and not find_name_indices(raw.names, name):
            matches = _match_wildcard(raw, unassigned, name)
            indices += matches
            wildcard_indices += matches
        else:
            indices.append(find_column(raw.names, name))
    return indices, wildcard_indices


def _match_wildcard(raw: RawTable, unassigned: list[int], pattern: str) -> list[int]:
    """Return the indices of the non-empty `unassigned` columns whose names match `pattern`."""
    indices = [
        index
        for index in unassigned
        if matches_pattern(raw.names[index], pattern) and sample_cells(raw.columns[index])
    ]
    if not indices:
        raise ColumnNotFoundError(pattern, raw.names)
    return indices


def _is_saved_index(raw: RawTable, index: int) -> bool:
    """Return whether a column is a row index, such as the one that pandas and R save with no name."""
    name = raw.names[index]
    if name == get_default_column_name(0) and any(
        other != get_default_column_name(other_index) for other_index, other in enumerate(raw.names)
    ):
        name = ""
    return len(raw.names) > 1 and is_row_index(name, raw.columns[index])


def _find_identifier_columns(raw: RawTable, indices: list[int], has_counts: bool) -> dict[int, str]:
    """Return the kind of identifier by column index. If `has_counts`, consecutive integers are bins."""
    kinds = {index: classify_identifier(raw.names[index], raw.columns[index]) for index in indices}
    return {
        index: kind for index, kind in kinds.items() if kind and not (has_counts and kind == "row numbers")
    }


def _is_value_column(cells: np.ndarray, options: DataOptions) -> bool:
    """Return whether a column contains numbers, ascending bins or, with `options.period`, times of day."""
    sample = sample_cells(cells)
    if cells.dtype.kind == "f" or is_numeric(sample):
        return bool(sample)
    texts = [format_cell(cell) for cell in sample]
    if options.period and any(map(TIME_OF_DAY.fullmatch, texts)):
        return True
    bins = [(float(match[1]), float(match[2])) for text in texts if (match := BIN.fullmatch(text))]
    is_ascending = [end <= next_start for (_, end), (next_start, _) in pairwise(bins)]
    return (
        2 * sum(is_ascending) > len(texts) and all(is_ascending) and all(start < end for start, end in bins)
    )


def _reject_numbers_with_units(name: str, cells: np.ndarray, is_requested: bool) -> None:
    """Raise if a text column contains measurements with units, which must not be skipped or read as categories."""
    if cells.dtype.kind == "f" or is_numeric(sample := sample_cells(cells)):
        return
    quantities = [
        text for text in dict.fromkeys(map(format_cell, sample)) if NUMBER_WITH_UNIT.fullmatch(text)
    ]
    if len(quantities) > min(MAX_LABELS_WITH_UNITS, len(sample) / 2):
        raise MixcountError(
            f"column {quote_cell(name)} has values such as {quote_cell(quantities[-1])}; give plain numbers, "
            f"with any units in the header{'' if is_requested else ', or choose another column with --column'}."
        )


def _check_unambiguous_column(
    names: list[str],
    columns: list[np.ndarray],
    selected: list[int],
    other_indices: list[int],
    has_counts: bool,
) -> None:
    """Raise if several columns are `selected`, or if the only one may contain row numbers."""
    if len(selected) > 1:
        raise MixcountError(
            f"several columns contain numbers: {quote_cells(names[index] for index in selected)}; choose with "
            "--column NAME, fit all together with --column '*', or fit each alone with --each-column."
        )
    if not other_indices or has_counts or (numbers := parse_serial_numbers(columns[selected[0]])) is None:
        return
    empty_names = [
        names[index]
        for index in other_indices
        if names[index] != get_default_column_name(index) and not sample_cells(columns[index])
    ]
    if is_distinct(numbers) and (empty_names or is_consecutive(numbers)):
        ending = f". Otherwise, {_describe_empty_columns(empty_names)}" if empty_names else "."
        raise MixcountError(
            f"the only numeric column, {quote_cell(names[selected[0]])}, may contain row numbers; "
            f"to fit it, name it with --column{ending}"
        )


def _describe_empty_selection(names: list[str], skipped_text: str, empty_names: list[str]) -> str:
    """Return the error message for a table with no column to fit."""
    message = f"no column contains numbers to fit among {quote_cells(names)}"
    if skipped_text:
        message += f", apart from {skipped_text}"
    if empty_names:
        return f"{message}, and {_describe_empty_columns(empty_names)}"
    return f"{message}; name the values or the categories with --column."


def _describe_empty_columns(names: list[str]) -> str:
    return (
        f"there are no values in {quote_cells(names)}; if those are formulas, save the file in a spreadsheet."
    )


def _check_roles(
    names: list[str], value_indices: list[int], auxiliary_indices: dict[str, int], options: DataOptions
) -> None:
    """Raise if a column has two roles other than "id", or if the selection conflicts with `options`."""
    # Several fitted columns may share their errors or trials.
    roles = dict.fromkeys(
        (option if (option := role.partition(":")[0]) in PAIRED_ROLES else role, index)
        for role, index in auxiliary_indices.items()
    )
    role_counts = Counter(value_indices + [index for role, index in roles if role != "id"])
    if duplicates := [index for index, count in role_counts.items() if count > 1]:
        raise MixcountError(
            f"the column {quote_cell(names[duplicates[0]])} is named twice; give it one role."
        )
    if len(value_indices) > MAX_COLUMNS and not options.each_column:
        raise MixcountError(
            f"{len(value_indices)} columns are more than the {MAX_COLUMNS} that can be fitted together; "
            "choose fewer with --column (each row is one observation)."
        )
    if options.error_sigmas != 1 and not options.error:
        raise MixcountError("--error-sigmas needs --error NAME, the column of errors.")
    for option in PAIRED_ROLES:
        if (count := len(getattr(options, option))) not in (0, 1, len(value_indices)):
            raise MixcountError(
                f"--{option} is given {count} times for {len(value_indices)} fitted column(s); "
                "give it once, or once for each --column."
            )
