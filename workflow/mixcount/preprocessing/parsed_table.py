"""Parse all selected columns as numbers, and validate them against the options."""

from dataclasses import dataclass, replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import format_cell, quote_cell
from mixcount.io.column_selection import PAIRED_ROLES
from mixcount.io.number_parsing import parse_numbers
from mixcount.io.options import DataOptions
from mixcount.io.table import Column, InputTable
from mixcount.preprocessing.checks import MAX_OBSERVATION_COUNT
from mixcount.preprocessing.column_types import BINOMIAL_DISTRIBUTIONS, COUNT_DISTRIBUTIONS
from mixcount.preprocessing.missing_values import mask_codes, mask_inferred_codes
from mixcount.preprocessing.parsed_column import PairedColumn, ParsedColumn, parse_column
from mixcount.preprocessing.structural_checks import select_required_values
from mixcount.preprocessing.structural_columns import parse_levels, parse_structural_columns

MAX_LEVEL_COUNT = 500
MAX_TRIAL_COUNT = 10**8  # the discrete distributions pack trials and successes into 27 bits each
CONFLICTING_OPTIONS = {
    "trials": ("period", "transform", "error", "edges", "step"),
    "period": ("transform", "truncated", "edges"),
    "edges": ("step",),
    "label": ("share_by", "sample_id"),
}


@dataclass(frozen=True)
class ParsedTable:
    """All rows of the input as numbers, with NaN for a missing value."""

    columns: tuple[ParsedColumn, ...]
    # (rows,) by role: "count", "weight" and the required structural ones.
    auxiliary_values: dict[str, np.ndarray]
    levels: ParsedColumn | None  # of --share-by
    id_name: str
    ids: np.ndarray  # (rows,)
    notes: tuple[str, ...]
    missing_codes: dict[str, tuple[str, ...]]  # by column name
    structural_columns: list[tuple[str, ParsedColumn]]  # each with its option, such as "covariate"


def parse_table(table: InputTable, options: DataOptions, first_index: int = 0) -> ParsedTable:
    """Return `table` as numbers, with missing-value codes masked. Raises MixcountError for an invalid cell.

    `first_index` is the index of its first value column among those that `options` selects.
    """
    _check_option_conflicts(options, len(table.value_columns))
    roles = [role for role in ("count", "weight") if role in table.auxiliary_columns]
    auxiliary: dict[str, np.ndarray] = {role: parse_auxiliary_column(table, role, options) for role in roles}
    has_weight = np.ones(len(table.ids), bool)
    for role in {"count", "weight"} & set(auxiliary):
        has_weight &= auxiliary[role] != 0

    names, columns = [column.name for column in table.value_columns], []
    for index, column in enumerate(table.value_columns):
        masked = mask_codes(column, options.missing_codes, options.decimal, table.decimal_marks)
        parsed = parse_column(masked, options, table.decimal_marks)
        parsed = replace(
            parsed, paired=parse_paired_columns(table, options, first_index + index, parsed.censoring)
        )
        is_unique = names.count(column.name) == 1
        columns.append(parsed if is_unique else replace(parsed, name=f"{column.name} ({index + 1})"))
    codes, notes = [options.missing_codes] * len(columns), list[str]()
    if not options.missing:
        columns, codes, notes = mask_inferred_codes(columns, auxiliary.get("count"), options)
    for column, parsed in zip(table.value_columns, columns, strict=True):
        _check_values(column, parsed, has_weight, options)

    id_name, ids = table.id_name, table.ids
    if id_column := table.auxiliary_columns.get("id"):
        id_name, ids = id_column.name, np.array([format_cell(cell) for cell in id_column.cells], object)
    level_column = table.auxiliary_columns.get("share_by")
    levels = _parse_share_levels(level_column) if level_column else None
    missing_codes = dict(zip((parsed.name for parsed in columns), codes, strict=True))
    structural_columns, structural_notes = parse_structural_columns(table, options)
    auxiliary |= select_required_values(structural_columns, options)
    all_notes = (*table.notes, *notes, *structural_notes)
    return ParsedTable(
        tuple(columns), auxiliary, levels, id_name, ids, all_notes, missing_codes, structural_columns
    )


def _check_option_conflicts(options: DataOptions, column_count: int) -> None:
    """Raise if options conflict with each other or with `column_count`, the number of value columns."""
    active_options = [name for name in DataOptions.model_fields if getattr(options, name)]
    for name in ("truncated", "edges"):
        if name in active_options and column_count > 1:
            raise MixcountError(f"--{name} works with one column of values; choose one with --column.")
    for name, others in CONFLICTING_OPTIONS.items():
        if name in active_options and (conflicts := [other for other in others if other in active_options]):
            raise MixcountError(f"--{name} and --{conflicts[0].replace('_', '-')} cannot be used together.")
    if options.distribution in BINOMIAL_DISTRIBUTIONS and not options.trials:
        raise MixcountError(
            f"--distribution {options.distribution} needs --trials NAME, the column of trials."
        )
    if options.distribution in (*COUNT_DISTRIBUTIONS, "categorical") and (options.transform or options.error):
        raise MixcountError(
            f"--distribution {options.distribution} supports neither --transform nor --error."
        )


def parse_paired_columns(
    table: InputTable, options: DataOptions, index: int, censoring: np.ndarray
) -> dict[str, PairedColumn]:
    """Return the errors and trials, by option, of the fitted column at `index`, which has this `censoring` (rows,).

    A single --error applies to every column. A single --trials applies to the first, unless all must be successes.
    """
    paired = {}
    for option in PAIRED_ROLES:
        applies_to_all = (
            option == "error" or options.each_column or options.distribution in BINOMIAL_DISTRIBUTIONS
        )
        role = f"{option}:{0 if applies_to_all and len(getattr(options, option)) == 1 else index}"
        if role in table.auxiliary_columns:
            values = parse_auxiliary_column(table, role, options)
            if option == "error":  # a censored value needs none
                values = np.where(np.isnan(values) & (censoring != 0), 0.0, values / options.error_sigmas)
            paired[option] = PairedColumn(table.auxiliary_columns[role].name, values)
    return paired


def stack_paired_values(
    paired_by_column: list[dict[str, PairedColumn]], option: str, values: np.ndarray
) -> np.ndarray | None:
    """Return the errors or trials (rows, d) of `values`, with 0 where there are none; None if no column has any."""
    if not any(option in paired for paired in paired_by_column):
        return None
    columns = [
        paired[option].values if option in paired else np.zeros(len(values)) for paired in paired_by_column
    ]
    return np.where(np.isnan(values), 0.0, np.nan_to_num(np.column_stack(columns)))


def parse_auxiliary_column(table: InputTable, role: str, options: DataOptions) -> np.ndarray:
    """Return the non-negative values (rows,) of the column with `role`, such as "count", "weight" or "trials:0"."""
    column, role = table.auxiliary_columns[role], role.partition(":")[0]
    description = {"trials": "a number of trials", "error": "an error"}.get(role, f"a {role}")
    is_relative = role in ("count", "weight") and options.sample_size is not None
    expect_integers = role in ("count", "trials") and not is_relative
    values, censoring = parse_numbers(
        column,
        options.decimal,
        table.decimal_marks,
        allow_symbols=is_relative,
        expect_integers=expect_integers,
    )
    column.reject_invalid_cells(censoring != 0, f"is censored, and {description} must be a plain number.")
    column.reject_invalid_cells(values < 0, f"is negative, which {description} cannot be.")
    if role == "trials":
        column.reject_invalid_cells(values % 1 > 0, "is not an integer number of trials.")
        column.reject_invalid_cells(
            values > MAX_TRIAL_COUNT, f"is more than {MAX_TRIAL_COUNT:,} trials; fit the proportions instead."
        )
    if role == "count" and not is_relative:
        column.reject_invalid_cells(
            values % 1 > 0,
            "is not an integer; for scaled counts or percentages, give the number of observations "
            "with --sample-size N.",
        )
        column.reject_invalid_cells(
            values > MAX_OBSERVATION_COUNT,
            f"is more than the {MAX_OBSERVATION_COUNT:,} observations that can be fitted.",
        )
    return values


def _check_values(column: Column, parsed: ParsedColumn, has_weight: np.ndarray, options: DataOptions) -> None:
    """Raise for a value outside the domain that `options` implies. `has_weight` (rows,) is False for empty bins."""
    if "trials" in parsed.paired:
        _check_counts(column, parsed, "a number of successes")
        column.reject_invalid_cells(
            parsed.values > parsed.paired["trials"].values, "is more than the row's trials."
        )
    if parsed.labels and "error" in parsed.paired:
        raise MixcountError(
            f"column {quote_cell(column.name)} is categorical, and can have no measurement error; "
            "give --error once for each --column, with an empty name for this one."
        )
    if parsed.labels:
        return
    upper_values = parsed.values if parsed.bin_ends is None else np.fmax(parsed.values, parsed.bin_ends)
    if options.transform == "log" and not options.edges:
        column.reject_invalid_cells(
            (upper_values <= 0) & has_weight,
            "has no logarithm; leave out --transform log, or write a censored value such as <0.5.",
        )
    if options.distribution in COUNT_DISTRIBUTIONS:
        _check_counts(column, parsed, f"a count, as --distribution {options.distribution} needs")
    if options.period:
        column.reject_invalid_cells(parsed.censoring != 0, "is censored, which an angle cannot be.")
    if options.bounds and not options.edges:
        low, high = options.bounds
        is_below = upper_values < (-np.inf if low is None else low)
        is_above = parsed.values > (np.inf if high is None else high)
        column.reject_invalid_cells(
            (is_below | is_above) & has_weight, f"lies outside --truncated {options.truncated}."
        )


def _check_counts(column: Column, parsed: ParsedColumn, description: str) -> None:
    """Raise for a cell that is not a non-negative integer. `description` says what it must be."""
    is_label = bool(parsed.labels) & (parsed.values >= 0)
    is_invalid = (parsed.values < 0) | (parsed.values % 1 > 0) | is_label
    column.reject_invalid_cells(is_invalid, f"is not {description}: it must be a non-negative integer.")


def _parse_share_levels(column: Column) -> ParsedColumn:
    """Return the `share_by` levels. Raises MixcountError if there are more than MAX_LEVEL_COUNT."""
    levels = parse_levels(column)
    if len(levels.labels) > MAX_LEVEL_COUNT:
        raise MixcountError(
            f"column {quote_cell(column.name)} has {len(levels.labels):,} levels, "
            f"and --share-by supports at most {MAX_LEVEL_COUNT}."
        )
    return levels
