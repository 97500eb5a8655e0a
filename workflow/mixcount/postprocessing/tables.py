"""The result tables, as columns for one dataset and as CSV files for all datasets."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from mixcount.postprocessing import structural_tables
from mixcount.postprocessing.coefficients import COEFFICIENT_HEADER, build_coefficient_columns
from mixcount.postprocessing.fit_indices import FIT_INDEX_HEADER, build_fit_index_columns
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.storage.analysis import Analysis
from mixcount.storage.files import TableSpool, name_path_in_errors, write_csv_chunks
from mixcount.storage.store import MEMBERSHIP_DECIMALS
from mixcount.storage.tables import (
    ESTIMATE_FIELDS,
    Columns,
    deduplicate_name,
    expand_column,
    format_parameter_name,
    mask_nan,
    tabulate_estimates,
    tabulate_probabilities,
)

# The columns that each file has even when it has no rows.
_HEADERS = {
    "groups.csv": ["group", *(name + suffix for name in ("share", "size") for suffix in ESTIMATE_FIELDS)],
    "memberships.csv": ["group"],
    "cutoffs.csv": [
        "below",
        "above",
        *(name + suffix for name in ("cutoff", "sensitivity", "specificity") for suffix in ESTIMATE_FIELDS),
        "rule",
        "equivocal_low",
        "equivocal_high",
        *("alternative" + suffix for suffix in ESTIMATE_FIELDS),
        "alternative_model",
    ],
    "shares.csv": [
        "level",
        "n",
        "group",
        *("share" + suffix for suffix in ESTIMATE_FIELDS),
        "chi_squared",
        "degrees",
        "p_value",
    ],
    "coefficients.csv": COEFFICIENT_HEADER,
    "criteria.csv": ["fit", "model", "k", "score"],
    "fit_indices.csv": FIT_INDEX_HEADER,
    **structural_tables.HEADERS,
}
TABLE_FILE_NAMES = tuple(_HEADERS)


def build_group_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of groups.csv, with a row for each group."""
    column_names = grouped.dataset.columns
    rows = [
        {"share": group.share, "size": group.size}
        | {
            format_parameter_name(name, column, column_names): estimate
            for (name, column), estimate in group.parameters.items()
        }
        for group in grouped.groups
    ]
    distributions = [
        grouped.distribution.name if group.point_mass is None else "pile" for group in grouped.groups
    ]
    return {
        "group": np.arange(1, grouped.k + 1),
        **structural_tables.build_label_columns(grouped),
        **tabulate_estimates(rows),
        "distribution": np.array(distributions, object),
        "stability": np.array(grouped.stabilities or [np.nan] * grouped.k),
    }


def build_assignment_columns(
    probabilities: np.ndarray, id_name: str, ids: np.ndarray, row_indices: np.ndarray
) -> Columns:
    """Return the ids, p_1 to p_K and `group` from `probabilities` (m, K + 1). Rows not in `row_indices` are masked."""
    columns = {
        name: expand_column(column.round(MEMBERSHIP_DECIMALS), row_indices, len(ids))
        for name, column in tabulate_probabilities(probabilities, "group").items()
    }
    return {deduplicate_name(id_name, {*columns, "dataset", "unusual"}): ids} | columns


def build_membership_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of memberships.csv, with a row for each input row."""
    dataset = grouped.dataset
    return build_assignment_columns(grouped.memberships, dataset.id_name, dataset.ids, dataset.input_indices)


def build_cutoff_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of cutoffs.csv, with a row for each cut-off."""
    cutoffs = grouped.cutoffs
    if not cutoffs:
        return _build_empty_columns("cutoffs.csv")
    rows = [
        {"cutoff": cutoff.value, "sensitivity": cutoff.sensitivity, "specificity": cutoff.specificity}
        for cutoff in cutoffs
    ]
    zones = np.array([cutoff.equivocal_zone for cutoff in cutoffs], float)
    alternatives = [cutoff.alternative for cutoff in cutoffs]
    blank = np.ma.masked_all(len(cutoffs))
    return {
        "below": np.array([cutoff.below for cutoff in cutoffs]),
        "above": np.array([cutoff.above for cutoff in cutoffs]),
        **tabulate_estimates(rows),
        "rule": np.array([cutoff.rule for cutoff in cutoffs], object),
        "equivocal_low": mask_nan(zones[:, 0]),
        "equivocal_high": mask_nan(zones[:, 1]),
        **{"alternative" + suffix: blank for suffix in ESTIMATE_FIELDS},
        **tabulate_estimates([{"alternative": other.value} if other else {} for other in alternatives]),
        "alternative_model": np.array([other and other.model for other in alternatives], object),
    }


def build_share_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of shares.csv, with a row for each level and group. The test is repeated in every row."""
    shares, k = grouped.shares, grouped.k
    if shares is None or not shares.levels:
        return _build_empty_columns("shares.csv")
    test = {"chi_squared": shares.statistic, "degrees": shares.degrees_of_freedom, "p_value": shares.p_value}
    if shares.denominator_degrees_of_freedom is not None:
        test |= {
            "chi_squared": np.nan,
            "f": shares.statistic,
            "f_degrees": shares.denominator_degrees_of_freedom,
        }
    return {
        "level": np.array(shares.levels, object).repeat(k),
        "n": np.round(shares.sizes, 2).repeat(k),
        "group": np.tile(np.arange(1, k + 1), len(shares.levels)),
        **tabulate_estimates([{"share": share} for level_shares in shares.shares for share in level_shares]),
        **{name: mask_nan(np.full(k * len(shares.levels), value)) for name, value in test.items()},
    }


def build_criterion_columns(analysis: Analysis) -> Columns:
    """Return the columns of criteria.csv, with a row for each model and K; only scores if no fit has criteria."""
    details_by_fit = {label: fit.details for label, fit in analysis.fits.items() if fit.details}
    rows = [
        {"fit": label, **vars(row)} for label, details in details_by_fit.items() for row in details.criteria
    ]
    if not rows:
        rows = [
            {"fit": label, "model": model, "k": k, "score": score}
            for label, details in details_by_fit.items()
            for model, scores in details.score_table.items()
            for k, score in scores.items()
        ]
    if not rows:
        return _build_empty_columns("criteria.csv")
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def write_tables(output_directory: Path, tables_by_dataset: Iterable[dict[str, Columns]]) -> None:
    """Write the CSV files, from the result of `build_dataset_tables` for each dataset."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with name_path_in_errors(output_directory), ExitStack() as stack:
        # A file's columns are known only after the last dataset, so rows are spooled to disk. The default
        # temporary directory may be in memory.
        spools = {
            file_name: TableSpool(stack.enter_context(TemporaryFile(dir=output_directory)))
            for file_name in TABLE_FILE_NAMES
        }
        for tables in tables_by_dataset:
            for file_name, columns in tables.items():
                spools[file_name].append(columns)
        for file_name, spool in spools.items():
            header_only = [{"dataset": np.empty(0)} | _build_empty_columns(file_name)]
            write_csv_chunks(spool or header_only, output_directory / file_name)


def build_dataset_tables(analysis: Analysis, grouped: GroupedMixture | None) -> dict[str, Columns]:
    """Return the tables of one dataset that have rows, by file name, each with the column `dataset`."""
    tables = {
        "criteria.csv": build_criterion_columns(analysis),
        "fit_indices.csv": build_fit_index_columns(analysis),
    }
    if grouped is not None:
        tables["groups.csv"] = build_group_columns(grouped)
        tables["memberships.csv"] = build_membership_columns(grouped)
        tables["cutoffs.csv"] = build_cutoff_columns(grouped)
        tables["shares.csv"] = build_share_columns(grouped)
        tables["coefficients.csv"] = build_coefficient_columns(grouped)
        tables |= structural_tables.build_structural_tables(grouped)
    name = np.array([analysis.dataset.name], object)
    return {
        file_name: {"dataset": name.repeat(row_count)} | columns
        for file_name, columns in tables.items()
        if (row_count := len(next(iter(columns.values()))))
    }


def _build_empty_columns(file_name: str) -> Columns:
    return {column: np.empty(0) for column in _HEADERS[file_name]}
