"""Validate the covariates, outcomes, labels and samples of a dataset, and count their missing values."""

from dataclasses import replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell, quote_cells
from mixcount.io.options import DataOptions
from mixcount.preprocessing.checks import MIN_LEVEL_SIZE
from mixcount.preprocessing.dataset import Dataset, StructuralColumn
from mixcount.preprocessing.design_matrix import check_covariates, flag_complete_rows
from mixcount.preprocessing.parsed_column import ParsedColumn
from mixcount.preprocessing.rows import Rows

MAX_LABEL_COUNT = 100
MAX_SAMPLE_COUNT = 2000


def is_three_step(options: DataOptions) -> bool:
    """Return whether covariates are related to the groups afterwards, as they are if the proportions have a model."""
    return bool(
        options.covariate and (options.three_step or options.share_by or options.sample_id or options.label)
    )


def select_required_values(
    columns: list[tuple[str, ParsedColumn]], options: DataOptions
) -> dict[str, np.ndarray]:
    """Return the values (rows,) of the columns without which a row cannot be fitted, by description."""
    required = {"sample_id": "sample id"} | ({} if is_three_step(options) else {"covariate": "covariate"})
    return {
        f"{required[option]} {quote_cell(column.name)}": column.values
        for option, column in columns
        if option in required
    }


def check_structural_columns(dataset: Dataset) -> Dataset:
    """Return `dataset` with notes on the rows that an analysis omits. Raises MixcountError if one is impossible."""
    notes = []
    if covariates := dataset.get_structural_columns("covariate"):
        check_covariates(covariates)
        if dataset.three_step and dataset.truncated:
            raise MixcountError(
                "with --truncated, covariates must be fitted jointly, or they would describe only the observable rows; "
                "leave out --three-step, --share-by, --sample-id and --label."
            )
        notes += _describe_incomplete_rows(covariates, "the covariates' effects")
    for column in dataset.get_structural_columns("outcome"):
        if len(np.unique(column.values[~np.isnan(column.values)])) < 2:
            raise MixcountError(f"the outcome {quote_cell(column.name)} does not vary; leave it out.")
        notes += _describe_incomplete_rows([column], "that outcome's comparison")
    for column in dataset.get_structural_columns("label"):
        _check_labels(column, dataset.k)
    for column in dataset.get_structural_columns("sample_id"):
        _check_samples(column, dataset)
    return replace(dataset, notes=(*dataset.notes, *notes))


def _describe_incomplete_rows(columns: list[StructuralColumn], analysis: str) -> list[str]:
    if not (count := (~flag_complete_rows(columns)).sum()):
        return []
    names = quote_cells(column.name for column in columns if np.isnan(column.values).any())
    return [f"{count:,} row(s) have a missing value in {names}; they are fitted, but left out of {analysis}."]


def _check_labels(column: StructuralColumn, k: int | None) -> None:
    name, count = quote_cell(column.name), len(column.labels)
    if not count:
        raise MixcountError(f"--label {name} is blank on every row; label some rows, or leave it out.")
    if count > min(MAX_LABEL_COUNT, len(column.values) / 3):
        raise MixcountError(
            f"--label {name} has {count:,} labels, too many for groups; to name rows, use --id."
        )
    if k and k < count:
        raise MixcountError(f"--k {k} is less than the {count} labels in {name}, each of which is a group.")


def _check_samples(column: StructuralColumn, dataset: Dataset) -> None:
    name, count = quote_cell(column.name), len(column.labels)
    if not 2 <= count <= MAX_SAMPLE_COUNT:
        raise MixcountError(
            f"--sample-id {name} has {count:,} sample(s), and must have 2 to {MAX_SAMPLE_COUNT:,}."
        )
    sizes = np.bincount(
        column.codes, Rows.from_dataset(dataset).weights if dataset.survey_weights is None else None
    )
    if sizes[sizes < MIN_LEVEL_SIZE].sum() > sizes.sum() / 2:
        raise MixcountError(
            f"--sample-id {name}: most rows are in samples of under {MIN_LEVEL_SIZE} rows, too few to estimate "
            "a sample's shares."
        )
