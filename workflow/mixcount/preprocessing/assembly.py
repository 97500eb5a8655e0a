"""Assembly of a `Dataset` from selected rows of a parsed table."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell
from mixcount.io.column_selection import PAIRED_ROLES
from mixcount.io.options import DataOptions
from mixcount.preprocessing.checks import check_sample_size, check_unique_ids, describe_degenerate_column
from mixcount.preprocessing.column_analysis import TypedColumn, analyze_columns
from mixcount.preprocessing.column_types import HOURS_PER_DAY
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.intervals import IntervalOptions, ObservationIntervals, convert_edges_to_bins
from mixcount.preprocessing.parsed_column import ParsedColumn
from mixcount.preprocessing.parsed_table import ParsedTable, stack_paired_values
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.structural_checks import is_three_step
from mixcount.preprocessing.structural_columns import add_structural_columns, encode_observed_levels
from mixcount.preprocessing.transform_selection import estimate_cofactor
from mixcount.preprocessing.weights import choose_sample_size

_MAX_FREQUENCY_TABLE_ROWS = 1000


def build_dataset(
    table: ParsedTable, row_indices: np.ndarray, options: DataOptions, name: str, source: str
) -> Dataset:
    """Return the dataset of the rows `row_indices` of `table`, without those in which every value is missing."""
    weights = np.ones(len(row_indices))
    for role in {"count", "weight"} & set(table.auxiliary_values):
        weights = weights * table.auxiliary_values[role][row_indices]
    # A row of weight 0 is an empty bin: neither an observation nor a missing value.
    empty_bins = table.columns[0].values[row_indices[weights == 0]]
    empty_bins = empty_bins[~np.isnan(empty_bins)]
    row_indices, weights = row_indices[weights != 0], weights[weights != 0]
    columns = [column.take_rows(row_indices) for column in table.columns]
    if options.edges:
        columns = [convert_edges_to_bins(columns[0], options.edges, empty_bins)]
    auxiliary_values = {role: values[row_indices] for role, values in table.auxiliary_values.items()}
    notes = list(table.notes)
    if options.id and not options.sample_id:  # each sample may number its own rows
        check_unique_ids(table.ids[row_indices], table.id_name)

    columns = _mask_unpaired_values(columns, notes)
    usable_indices = _find_usable_rows(columns, auxiliary_values, options.complete_rows, notes)
    usable_count, dropped_count = len(usable_indices), len(row_indices) - len(usable_indices)
    weights = weights[usable_indices]
    if dropped_count:
        columns = [column.take_rows(usable_indices) for column in columns]
        auxiliary_values = {role: values[usable_indices] for role, values in auxiliary_values.items()}
    is_weighted = bool(options.weight or options.sample_size)
    if is_weighted and usable_count:
        sample_size = options.sample_size
        if sample_size is None:
            counts = auxiliary_values["count"] if options.count else np.ones(usable_count)
            sample_size, weight_notes = choose_sample_size(auxiliary_values["weight"], counts)
            notes += weight_notes
        weights *= sample_size / weights.sum()
    check_sample_size(usable_count, float(weights.sum()), dropped_count, is_weighted)

    # A large survey weight is no evidence of ties.
    has_frequencies = bool(options.count) or (is_weighted and _is_frequency_table(columns))
    frequencies = weights if has_frequencies else np.ones(usable_count)
    columns = _drop_degenerate_columns(columns, frequencies, options, notes)
    interval_options = IntervalOptions(
        step=options.step, empty_bins=tuple(empty_bins) if len(table.columns) == 1 else ()
    )
    typed_columns = analyze_columns(columns, frequencies, interval_options, options, notes)
    missing_codes = tuple(table.missing_codes[column.name] for column in typed_columns)
    has_angles = any(column.column_type == "angle" for column in typed_columns)
    reader_options = options.model_dump(include={"error_sigmas"}, exclude_defaults=True) | {
        option: tuple(
            column.paired[option].name if option in column.paired else "" for column in typed_columns
        )
        for option in PAIRED_ROLES
        if getattr(options, option)
    }

    dataset = Dataset(
        name=name,
        source=source,
        id_name=table.id_name,
        ids=table.ids[row_indices],
        input_indices=usable_indices,
        transform=options.transform,
        counts=weights.astype(np.int64) if options.count and not is_weighted else None,
        weights=weights if is_weighted else None,
        period=(options.period or HOURS_PER_DAY) if has_angles else None,
        truncated=_compute_truncation_bounds(options, typed_columns[0].intervals),
        notes=tuple(notes),
        distribution=options.distribution,
        k=options.k,
        confidence=options.confidence,
        specificity=options.specificity,
        calibration=_read_calibration(options.calibration),
        share_by=options.share_by or "",
        by=options.by or "",
        three_step=is_three_step(options),
        reader_options=tuple(reader_options.items()),
        missing_codes=missing_codes if any(missing_codes) else (),
        **_build_column_fields(typed_columns),
    )
    if options.transform == "arcsinh":
        dataset = _add_cofactors(dataset, options.cofactor)
    dataset = add_structural_columns(dataset, table.structural_columns, row_indices[usable_indices])
    if table.levels is None:
        return dataset
    levels, level_names = encode_observed_levels(table.levels.take_rows(row_indices[usable_indices]))
    return replace(dataset, levels=levels, level_names=level_names)


def _add_cofactors(dataset: Dataset, cofactor: float | None) -> Dataset:
    """Return the dataset with this `cofactor` for every column or, if it is None, with estimates and a note."""
    if cofactor:
        return replace(dataset, cofactors=(cofactor,) * len(dataset.columns))
    rows = Rows.from_dataset(dataset)
    # Three digits let the note state the exact values that were used.
    cofactors = tuple(float(f"{estimate_cofactor(rows, j):.3g}") for j in range(len(dataset.columns)))
    estimates = ", ".join(
        f"{value:g} for {quote_cell(name)}" for name, value in zip(dataset.columns, cofactors, strict=True)
    )
    note = f"The cofactor of the arcsinh was estimated as {estimates}. To set it, give --cofactor C."
    return replace(dataset, cofactors=cofactors, notes=(*dataset.notes, note))


def _mask_unpaired_values(columns: list[ParsedColumn], notes: list[str]) -> list[ParsedColumn]:
    """Return `columns` with NaN for each value that lacks its error or its trials, and extend `notes`."""
    masked = list(columns)
    for index, column in enumerate(columns):
        for option, (_, values) in column.paired.items():
            is_unpaired = ~np.isnan(column.values) & (
                np.isnan(values) | ((values == 0) & (option == "trials"))
            )
            if count := is_unpaired.sum():
                masked[index] = replace(column, values=np.where(is_unpaired, np.nan, column.values))
                notes.append(
                    f"{count} value(s) of column {quote_cell(column.name)} have no {option}, and were read as missing."
                )
    return masked


def _find_usable_rows(
    columns: list[ParsedColumn],
    auxiliary_values: dict[str, np.ndarray],
    complete_rows: bool,
    notes: list[str],
) -> np.ndarray:
    """Return the indices of the rows with a value in some column and in every auxiliary one, and extend `notes`.

    With `complete_rows`, a row needs a value in every column.
    """
    is_observed = np.array([~np.isnan(column.values) for column in columns])
    is_usable = is_observed.all(axis=0) if complete_rows else is_observed.any(axis=0)
    for role, values in auxiliary_values.items():
        is_dropped = is_usable & np.isnan(values)
        if is_dropped.any():
            notes.append(
                f"{is_dropped.sum()} row(s) have a value but no {role}, and were dropped as missing."
            )
            is_usable &= ~is_dropped
    return np.flatnonzero(is_usable)


def _is_frequency_table(columns: list[ParsedColumn]) -> bool:
    """Return whether the rows are the bins of a histogram or the cells of a contingency table."""
    row_count = len(columns[0].values)
    if row_count > _MAX_FREQUENCY_TABLE_ROWS:
        return False
    if len(columns) > 1:
        codes = np.array([np.unique(column.values, return_inverse=True)[1] for column in columns])
        cell_count = np.prod(codes.max(axis=1) + 1.0)
        # Individual observations either repeat a cell or leave nearly all cells empty.
        return np.unique(codes, axis=1).shape[1] == row_count >= cell_count / 4
    gaps = np.diff(np.sort(columns[0].values))
    return bool(len(gaps) and 0 < np.median(gaps) < 2 * gaps.min())


def _drop_degenerate_columns(
    columns: list[ParsedColumn], frequencies: np.ndarray, options: DataOptions, notes: list[str]
) -> list[ParsedColumn]:
    """Return the `columns` that vary, and extend `notes`.

    Raise `MixcountError` if none does, or if the first does not and --period or a single --trials applies to it.
    """
    is_strict = len(columns) == 1 and not options.trials
    reasons = [describe_degenerate_column(column, frequencies, is_strict) for column in columns]
    if all(reasons) or ((len(options.trials) == 1 or options.period) and reasons[0]):
        raise MixcountError(reasons[0])
    notes += [f"Left out of the fit: {reason}" for reason in reasons if reason]
    return [column for column, reason in zip(columns, reasons, strict=True) if not reason]


def _compute_truncation_bounds(
    options: DataOptions, intervals: ObservationIntervals
) -> tuple[float | None, float | None] | None:
    """Return the bounds of --truncated, widened to contain the interval of a rounded value that lies on one."""
    if not options.bounds:
        return None
    lower_bound, upper_bound = options.bounds
    lower, upper = (bounds[np.isfinite(bounds)] for bounds in (intervals.lower, intervals.upper))
    return (
        None if lower_bound is None else float(lower.min(initial=lower_bound)),
        None if upper_bound is None else float(upper.max(initial=upper_bound)),
    )


def _build_column_fields(columns: list[TypedColumn]) -> dict:
    """Return the fields of `Dataset` that describe the columns and their values."""
    column_intervals = [column.intervals for column in columns]
    first, is_univariate = column_intervals[0], len(columns) == 1
    is_exact = all(np.array_equal(intervals.lower, intervals.upper) for intervals in column_intervals)
    censoring = (np.isposinf(first.upper) * 1 - np.isneginf(first.lower)).astype(np.int8)
    column_types = tuple(column.column_type for column in columns)
    labels = tuple(column.labels for column in columns)
    values = np.column_stack([intervals.values for intervals in column_intervals])
    return {
        "columns": tuple(column.name for column in columns),
        "values": values,
        "errors": stack_paired_values([column.paired for column in columns], "error", values),
        "trials": stack_paired_values([column.paired for column in columns], "trials", values),
        "step": np.array([intervals.step for intervals in column_intervals]),
        "rounded": is_univariate and first.is_rounded,
        "censored": censoring if is_univariate and censoring.any() else None,
        "has_explicit_limits": any(column.has_explicit_limits for column in columns),
        "kinds": () if set(column_types) == {"measurement"} else column_types,
        "categories": labels if any(labels) else (),
        "lower": None if is_exact else np.column_stack([intervals.lower for intervals in column_intervals]),
        "upper": None if is_exact else np.column_stack([intervals.upper for intervals in column_intervals]),
        "point_masses": first.point_masses,
    }


def _read_calibration(file: Path | None) -> str | None:
    """Return the text of `file`. The dataset stores it, so that results contain their calibration model."""
    try:
        return None if file is None else file.expanduser().read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise MixcountError(f"cannot read the calibration file {file}: {error.strerror}.") from None
