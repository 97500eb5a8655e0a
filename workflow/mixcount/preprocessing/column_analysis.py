"""The type and the intervals of each fitted column, after the exclusion of derived columns."""

from dataclasses import dataclass, replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell, quote_cells
from mixcount.io.options import DataOptions
from mixcount.preprocessing.column_types import (
    CIRCULAR_DISTRIBUTIONS,
    COUNT_DISTRIBUTIONS,
    HOURS_PER_DAY,
    encode_categories,
    infer_column_type,
    spans_period,
    wrap_angles,
)
from mixcount.preprocessing.dataset import ColumnType
from mixcount.preprocessing.derived_columns import find_derived_columns
from mixcount.preprocessing.intervals import IntervalOptions, ObservationIntervals, infer_intervals
from mixcount.preprocessing.parsed_column import PairedColumn, ParsedColumn


@dataclass(frozen=True)
class TypedColumn:
    """A column with its inferred type and intervals."""

    name: str
    column_type: ColumnType
    labels: tuple[str, ...]
    intervals: ObservationIntervals
    has_explicit_limits: bool  # some value was written as a censoring limit or as an unbounded bin
    paired: dict[str, PairedColumn]


def analyze_columns(
    columns: list[ParsedColumn],
    frequencies: np.ndarray,
    interval_options: IntervalOptions,
    options: DataOptions,
    notes: list[str],
) -> list[TypedColumn]:
    """Return the `columns` that are not functions of others, with their types and intervals, and extend `notes`."""
    has_times = any(column.is_time_of_day for column in columns)
    interval_options = replace(interval_options, is_univariate=len(columns) == 1)
    typed_columns = []
    for index, column in enumerate(columns):
        has_period = (index == 0 and not has_times) or options.distribution in CIRCULAR_DISTRIBUTIONS
        if not (has_period or has_times) and options.period and spans_period(column, options.period):
            has_period = True
            notes.append(
                f"Column {quote_cell(column.name)} spans exactly one --period, so it was read as angles too."
            )
        typed_columns.append(_analyze_column(column, frequencies, interval_options, options, has_period))
    _check_column_types(typed_columns, options)
    if len(typed_columns) == 1:
        notes += typed_columns[0].intervals.notes
        return typed_columns
    if sources := _find_derived_columns(typed_columns, options):
        for index, source_indices in sources.items():
            notes.append(
                f"Left out of the fit: column {quote_cell(columns[index].name)} follows from "
                f"{quote_cells(columns[source].name for source in source_indices)}."
            )
        typed_columns = [column for index, column in enumerate(typed_columns) if index not in sources]
        if len(typed_columns) == 1:  # a single column is analyzed again, since it may have point masses
            remaining = [column for index, column in enumerate(columns) if index not in sources]
            return analyze_columns(remaining, frequencies, interval_options, options, notes)
    notes += [
        f"Column {quote_cell(column.name)}: {note}"
        for column in typed_columns
        for note in column.intervals.notes
    ]
    if (
        (options.period or len(options.trials) == 1)
        and not has_times
        and all(column.column_type not in ("angle", "successes") for column in typed_columns[1:])
    ):
        option = "period" if options.period else "trials"
        notes.append(f"--{option} was applied to the first column, {quote_cell(typed_columns[0].name)}.")
    return typed_columns


def _find_derived_columns(columns: list[TypedColumn], options: DataOptions) -> dict[int, list[int]]:
    """Return the indices of the columns that are functions of others, each with the indices of its sources."""
    indices = [
        index
        for index, column in enumerate(columns)
        if column.column_type != "angle" and not (column.column_type == "category" and len(column.labels) > 2)
    ]
    if len(indices) < 2:
        return {}
    values = np.array([columns[index].intervals.values for index in indices])
    steps = np.array([columns[index].intervals.step for index in indices])
    sources = find_derived_columns(values, steps, options.transform == "log")
    if columns[0].column_type == "successes":  # a single --trials describes only the first column
        sources.pop(0, None)
    return {indices[index]: [indices[source] for source in sources[index]] for index in sources}


def _analyze_column(
    column: ParsedColumn,
    frequencies: np.ndarray,
    interval_options: IntervalOptions,
    options: DataOptions,
    has_period: bool,
) -> TypedColumn:
    """Return `column` with its type and intervals. --period applies to it if `has_period`."""
    is_missing = np.isnan(column.values)
    if is_missing.any():
        observed = _analyze_column(
            column.take_rows(~is_missing),
            frequencies[~is_missing],
            interval_options,
            options,
            has_period,
        )
        return replace(
            observed, intervals=_insert_missing_values(observed.intervals, is_missing), paired=column.paired
        )

    column_type = infer_column_type(column, options, interval_options.is_univariate, has_period)
    if column_type == "category" or column.labels:
        column = encode_categories(column)
    if column_type == "angle":
        column = wrap_angles(column, options.period or HOURS_PER_DAY)
    values = column.values
    if column_type == "category":
        intervals = ObservationIntervals(values, values, values)
    elif column_type in ("rating", "successes"):
        intervals = ObservationIntervals(values, values - 0.5, values + 0.5, step=1.0, is_rounded=True)
    else:
        lower_bound, upper_bound = options.bounds or (None, None)
        is_linear = column_type != "angle"
        interval_options = replace(
            interval_options,
            median_error=_compute_median_error(column),
            allows_point_mass=(lower_bound is None and is_linear, upper_bound is None and is_linear),
        )
        requires_counts = options.distribution in COUNT_DISTRIBUTIONS
        step = 1.0 if requires_counts else interval_options.step
        intervals = infer_intervals(
            column, frequencies, replace(interval_options, step=step, is_count=column_type == "count")
        )
        has_unit_step = intervals.has_uniform_step and intervals.step == 1
        if column_type == "count" and not (requires_counts or has_unit_step):
            column_type = "measurement"
            intervals = infer_intervals(column, frequencies, interval_options)
    if column.is_time_of_day:
        note = f"Times of day were read as angles with a period of {options.period or HOURS_PER_DAY:g}."
        intervals = replace(intervals, notes=(*intervals.notes, note))
    return TypedColumn(
        column.name, column_type, column.labels, intervals, bool(column.censoring.any()), column.paired
    )


def _compute_median_error(column: ParsedColumn) -> float:
    """Return the median measurement error of the uncensored values, or 0 if they have none."""
    errors = column.paired.get("error")
    return float(np.median(errors.values[column.censoring == 0])) if errors else 0.0


def _insert_missing_values(intervals: ObservationIntervals, is_missing: np.ndarray) -> ObservationIntervals:
    """Return `intervals` with the value NaN and the interval (-inf, inf) inserted where `is_missing` (m,)."""
    arrays = np.repeat([[np.nan], [-np.inf], [np.inf]], len(is_missing), axis=1)
    arrays[:, ~is_missing] = intervals.values, intervals.lower, intervals.upper
    return replace(intervals, values=arrays[0], lower=arrays[1], upper=arrays[2])


def _check_column_types(columns: list[TypedColumn], options: DataOptions) -> None:
    """Raise `MixcountError` if the columns' types identify no mixture or conflict with `options`."""
    first = columns[0]
    if len(columns) == 1 and first.column_type == "category":
        raise MixcountError(
            f"column {quote_cell(first.name)} is categorical ({quote_cells(first.labels, 4)}), and one such column "
            "cannot identify groups; fit several together, with --column NAME for each."
        )
    if options.distribution in CIRCULAR_DISTRIBUTIONS and first.column_type != "angle":
        raise MixcountError(
            f"--distribution {options.distribution} needs --period P, such as 360 for degrees."
        )
    for column in columns if options.transform else ():
        if column.column_type != "measurement":
            raise MixcountError(
                f"column {quote_cell(column.name)} does not contain measurements, and cannot be transformed; "
                f"leave out the column or --transform {options.transform}."
            )
        if options.transform == "log" and (column.intervals.values <= 0).any():
            raise MixcountError(
                f"column {quote_cell(column.name)} has a bin at or below 0, with no logarithm."
            )
