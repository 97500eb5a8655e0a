"""Assembly of the `Dataset` of a regression, with a row for each measurement, or of trajectories, one per subject.

The values are exact: the analysis of heaping, point masses and derived columns describes a column's marginal
distribution, which these models do not fit.
"""

from dataclasses import replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell, quote_cells
from mixcount.io.options import DataOptions
from mixcount.preprocessing.checks import MIN_OBSERVATION_COUNT, check_sample_size, describe_degenerate_column
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.design import Design
from mixcount.preprocessing.parsed_column import ParsedColumn
from mixcount.preprocessing.parsed_table import ParsedTable
from mixcount.preprocessing.recording_step import count_unique_values, infer_recording_step
from mixcount.preprocessing.structural_checks import select_required_values
from mixcount.preprocessing.structural_columns import add_structural_columns, encode_observed_levels

MAX_TERM_COUNT = 50
_DESIGN_OPTIONS = ("subject", "time", "predictor", "degree")
_MEMBERSHIP_OPTIONS = ("covariate", "outcome")
_COMPATIBLE_OPTIONS = (
    "column",
    "id",
    "by",
    "missing",
    "step",
    "sheet",
    "decimal",
    "k",
    "confidence",
    "each_column",
    "complete_rows",
    "three_step",
    *_MEMBERSHIP_OPTIONS,
)
_COLLINEARITY_TOLERANCE = 1e-7  # of the part of a column that the earlier ones leave, relative to its norm


def check_design_options(options: DataOptions) -> None:
    """Raise if an option is set that regressions and trajectories do not support."""
    for name in options.model_dump(exclude={*_DESIGN_OPTIONS, *_COMPATIBLE_OPTIONS}, exclude_defaults=True):
        design_option = "subject" if options.subject else "predictor"
        raise MixcountError(f"--{design_option} and --{name.replace('_', '-')} cannot be used together.")


def build_design_dataset(
    table: ParsedTable, row_indices: np.ndarray, options: DataOptions, name: str, source: str
) -> Dataset:
    """Return the dataset of those rows `row_indices` of `table` that have every variable, and a subject if any."""
    subjects, times, predictors = (
        [column.take_rows(row_indices) for role, column in table.structural_columns if role == option]
        for option in ("subject", "time", "predictor")
    )
    responses = [column.take_rows(row_indices) for column in table.columns]
    variables = [*responses, *times, *predictors]
    membership_columns = [
        (role, column.take_rows(row_indices))
        for role, column in table.structural_columns
        if role in _MEMBERSHIP_OPTIONS
    ]
    if subjects:
        membership_columns = [
            (role, _fill_within_subjects(column, subjects[0], role)) for role, column in membership_columns
        ]
    required_values = select_required_values(membership_columns, options).values()
    design_values = [column.values for column in (*variables, *subjects)]
    is_usable = ~np.isnan([*design_values, *required_values]).any(axis=0)
    usable_indices = np.flatnonzero(is_usable)
    check_sample_size(len(usable_indices), len(usable_indices), int((~is_usable).sum()), is_weighted=False)
    variables = [_check_variable(column.take_rows(usable_indices)) for column in variables]
    for column in variables[: len(responses) + len(times)]:
        _check_numeric(column)
    measurements = np.column_stack([column.values for column in variables])
    design = _build_design(variables, len(responses), table, options, subjects[0].name if subjects else "")
    _check_model_matrix(design, measurements)

    steps = [
        _infer_step(column) if options.step is None else options.step
        for column in variables[: len(responses)]
    ]
    dataset = Dataset(
        name=name,
        source=source,
        columns=design.variables,
        values=measurements,
        id_name=table.id_name,
        ids=table.ids[row_indices],
        input_indices=usable_indices,
        step=np.pad(steps, (0, len(design.predictors))),
        notes=table.notes,
        categories=design.categories,
        by=options.by or "",
        distribution="regression",
        k=options.k,
        confidence=options.confidence,
        design=design,
    )
    dataset = add_structural_columns(dataset, membership_columns, usable_indices)
    return _merge_subject_rows(dataset, design, subjects[0]) if subjects else dataset


def _fill_within_subjects(column: ParsedColumn, subject: ParsedColumn, option: str) -> ParsedColumn:
    """Return `column` with each subject's one value on all of its rows. Raise if a subject has several."""
    codes = np.nan_to_num(subject.values, nan=-1).astype(np.int64)
    is_observed = (codes >= 0) & ~np.isnan(column.values)
    by_subject = np.full(len(subject.labels) + 1, np.nan)  # the code -1 selects NaN
    by_subject[codes[is_observed]] = column.values[is_observed]
    for code in codes[is_observed & (by_subject[codes] != column.values)].tolist():
        raise MixcountError(
            f"--{option} {quote_cell(column.name)} varies within the subject {quote_cell(subject.labels[code])}; "
            "give one value for each subject, or make it a --predictor."
        )
    return replace(column, values=by_subject[codes])


def _check_variable(column: ParsedColumn) -> ParsedColumn:
    """Return `column` with only the labels that occur in it. Raise if it is constant."""
    if reason := describe_degenerate_column(column, np.ones(len(column.values)), strict=False):
        raise MixcountError(reason)
    if not column.labels:
        return column
    codes, labels = encode_observed_levels(column)
    return replace(column, values=codes.astype(float), labels=labels)


def _check_numeric(column: ParsedColumn) -> None:
    """Raise unless `column`, a response or the time, contains plain numbers."""
    if column.labels:
        content = f"text ({quote_cells(column.labels, 3)})"
    elif column.censoring.any() or column.bin_ends is not None:
        content = "censored or binned values"
    else:
        return
    raise MixcountError(
        f"column {quote_cell(column.name)} contains {content}, but a response or a time must be plain numbers."
    )


def _infer_step(column: ParsedColumn) -> float:
    return infer_recording_step(*count_unique_values(column.values, np.ones(len(column.values)))).width


def _build_design(
    variables: list[ParsedColumn], response_count: int, table: ParsedTable, options: DataOptions, subject: str
) -> Design:
    """Return the design of `variables`: the responses, any time, and the other predictors."""
    responses, predictors = variables[:response_count], variables[response_count:]
    degrees = [1] * len(predictors)
    if options.time:
        degrees[0] = options.degree or 1
    return Design(
        responses=tuple(column.name for column in responses),
        predictors=tuple(column.name for column in predictors),
        degrees=tuple(degrees),
        levels=tuple(column.labels for column in predictors),
        centers=tuple(float(column.values.mean()) for column in variables),
        scales=tuple(float(column.values.std()) for column in variables),
        missing_codes=(
            *(table.missing_codes[column.name] for column in responses),
            *(_list_unused_codes(column, options) for column in predictors),
        ),
        subject=subject,
        has_time=bool(options.time),
    )


def _list_unused_codes(column: ParsedColumn, options: DataOptions) -> tuple[str, ...]:
    """Return the codes of --missing that are not valid values of the predictor `column`."""
    if not options.missing_codes:
        return ()
    values = column.labels or {f"{value:g}" for value in np.unique(column.values)}
    return tuple(code for code in options.missing_codes if code not in values)


def _check_model_matrix(design: Design, measurements: np.ndarray) -> None:
    """Raise if the model has too many terms, or if a term or a response is a linear function of earlier ones."""
    terms = design.terms
    names = [*terms, *design.responses]
    if len(terms) > MAX_TERM_COUNT or len(names) >= len(measurements):
        raise MixcountError(
            f"the model has {len(terms):,} terms, counting each level of a categorical --predictor; it takes "
            f"at most {MAX_TERM_COUNT}, and needs more than {len(names):,} rows."
        )
    if len(set(terms)) < len(terms):
        raise MixcountError(f"two of the terms {quote_cells(terms)} have one name; rename a predictor.")
    matrix = design.build_matrix(measurements)
    remainders = np.abs(np.linalg.qr(matrix, mode="r").diagonal()) / np.linalg.norm(matrix, axis=0)
    for index in np.flatnonzero(remainders < _COLLINEARITY_TOLERANCE).tolist():
        fix = "lower --degree" if design.has_time and index <= design.degrees[0] else "leave one of them out"
        raise MixcountError(
            f"{quote_cell(names[index])} is a linear function of {quote_cells(names[1:index])}; {fix}."
        )


def _merge_subject_rows(dataset: Dataset, design: Design, subject: ParsedColumn) -> Dataset:
    """Return `dataset` with a row for each subject that has a usable measurement. `subject` has all input rows."""
    codes, labels = encode_observed_levels(subject)
    measurement_subjects = codes[dataset.input_indices]
    input_indices, first_rows, inverse = np.unique(
        measurement_subjects, return_index=True, return_inverse=True
    )
    if len(input_indices) < MIN_OBSERVATION_COUNT:
        raise MixcountError(
            f"too few subjects: column {quote_cell(subject.name)} has {len(input_indices)}, "
            f"and at least {MIN_OBSERVATION_COUNT} are needed."
        )
    if len(input_indices) == len(inverse):
        raise MixcountError(
            f"no subject in column {quote_cell(subject.name)} has two rows; --subject needs a row for each "
            "measurement (long format). To label the rows, use --id."
        )
    columns = design.list_summary_columns()
    return replace(
        dataset.take_rows(first_rows),
        columns=columns,
        values=design.summarize_subjects(dataset.values, inverse),
        id_name=subject.name,
        ids=np.array(labels, object),
        input_indices=input_indices,
        step=np.pad(dataset.step, (0, len(columns) - len(dataset.step))),
        categories=(),
        distribution="trajectory",
        measurements=dataset.values,
        measurement_subjects=measurement_subjects,
    )
