"""Detect rows that summarize the others, such as totals and means, which must not be fitted as observations.

A row at either end of the table is removed if its label or its value identifies it as a summary. A summary among
the data, or an ambiguous row next to a summary, is an error.
"""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell
from mixcount.io.grid import CellGrid
from mixcount.io.summary_statistics import (
    CONCLUSIVE_P_VALUE,
    MEAN,
    SIGNIFICANT_P_VALUE,
    STATISTICS,
    SUM,
    Statistic,
    StatisticLabel,
    compute_match_p_value,
    compute_standard_deviations,
    find_statistic,
    parse_statistic_label,
)

MAX_SUMMARY_ROWS = 15  # at each end; a spreadsheet's descriptive statistics have 13


@dataclass(frozen=True)
class SummaryEvidence:
    """The values and labels that distinguish summary rows from observations."""

    grid: CellGrid
    # The tested value columns, each (rows,), with NaN for a cell that is not a number.
    columns: list[np.ndarray]
    labels_by_row: dict[int, StatisticLabel]
    is_unlabeled: np.ndarray  # (rows,) the row is empty in a column that labels most other rows

    def get_values(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return each column's finite values in `rows`."""
        return [values[np.isfinite(values)] for values in (column[rows] for column in self.columns)]

    def compute_p_values(self, row: int, data: list[np.ndarray], statistic: Statistic) -> list[float]:
        """Return `compute_match_p_value` for each column with a number at `row`, against that column's `data`."""
        return [
            compute_match_p_value(column[row], values, statistic)
            for column, values in zip(self.columns, data, strict=True)
            if np.isfinite(column[row])
        ]

    def describe_row(self, row: int) -> str:
        """Return the row's location, and its label if that names a statistic."""
        label = f" ({quote_cell(self.labels_by_row[row].text)})" if row in self.labels_by_row else ""
        return f"{self.grid.location_unit} {self.grid.line_numbers[row]}{label}"

    def reject_row(self, row: int, problem: str) -> NoReturn:
        """Raise a MixcountError that describes `row`, followed by `problem`."""
        raise MixcountError(
            f"{self.describe_row(row)} {problem}; "
            "remove such rows or, if it is an observation, give it another label."
        )


def find_summary_rows(
    grid: CellGrid, numbers_by_index: dict[int, np.ndarray], grouping_indices: list[int]
) -> tuple[np.ndarray, list[str]]:
    """Return the mask (rows,) of summary rows, and notes.

    `numbers_by_index` are the value columns to test, each (rows,). `grouping_indices` are those of the `by` and
    `share_by` columns.
    """
    evidence = _collect_evidence(grid, numbers_by_index, grouping_indices)
    is_summary = np.zeros(len(grid.line_numbers), bool)
    notes: list[str] = []
    rows = np.flatnonzero(~grid.is_blank)
    with np.errstate(all="ignore"):
        # A summary at one end distorts the statistics for the other end, so each end gets a second pass.
        for pass_index, side in enumerate(["below", "above"] * 2):
            if pass_index == 2 and not notes:
                break
            data_end = _find_data_end(rows, evidence)
            if data_end < len(rows):
                location = evidence.describe_row(int(rows[data_end:].min()))
                notes.append(f"Left out the summary {side} the data, from {location}.")
            is_summary[rows[data_end:]] = True
            rows = rows[:data_end][::-1]
        _reject_subtotals(rows, evidence)
    return is_summary, notes


def _collect_evidence(
    grid: CellGrid, numbers_by_index: dict[int, np.ndarray], grouping_indices: list[int]
) -> SummaryEvidence:
    texts = {index: cells.astype("T") for index, cells in enumerate(grid.columns) if cells.dtype.kind != "f"}
    stems = {index: np.strings.strip(cells, "0123456789.,+- ") for index, cells in texts.items()}
    annotation_masks = _find_annotation_columns(grid, max(numbers_by_index))
    labels_by_row = _find_statistic_labels(texts, stems, grouping_indices, annotation_masks)
    is_unlabeled = np.zeros(len(grid.line_numbers), bool)
    for index, cells in stems.items():
        if np.count_nonzero(cells != "") > 0.75 * np.count_nonzero(~grid.is_blank):
            is_unlabeled = texts[index] == ""
            break
    return SummaryEvidence(
        grid, list(numbers_by_index.values()), labels_by_row, is_unlabeled & ~grid.is_blank
    )


def _find_annotation_columns(grid: CellGrid, last_value_index: int) -> dict[int, np.ndarray]:
    """Return the non-empty mask (rows,), by index, of each mostly empty column after `last_value_index`."""
    masks = {
        index: ~np.isnan(cells) if cells.dtype.kind == "f" else cells != ""
        for index, cells in enumerate(grid.columns)
        if index > last_value_index
    }
    return {index: mask for index, mask in masks.items() if 2 * mask.sum() < len(mask)}


def _find_statistic_labels(
    texts: dict[int, np.ndarray],
    stems: dict[int, np.ndarray],
    grouping_indices: list[int],
    annotation_masks: dict[int, np.ndarray],
) -> dict[int, StatisticLabel]:
    """Return the label of each row with a cell that names a statistic.

    `texts` are the text columns by index. `stems` are the same without leading and trailing numbers, so that
    few distinct strings need to be matched.
    """
    labels_by_row: dict[int, StatisticLabel] = {}
    for index, cells in texts.items():
        column_stems = stems[index].tolist()
        matching_stems = {stem for stem in set(column_stems) if stem == "%" or find_statistic(stem)}
        rows = np.flatnonzero([stem in matching_stems for stem in column_stems] if matching_stems else [])
        if index in annotation_masks and index + 1 in annotation_masks:
            # Such a label describes the next cell, not the row.
            rows = rows[~annotation_masks[index + 1][rows]]
        distinct, inverse, counts = np.unique(
            np.strings.strip(cells[rows]), return_inverse=True, return_counts=True
        )
        labels = [
            parse_statistic_label(text, is_unique=count == 1)
            for text, count in zip(distinct.tolist(), counts.tolist(), strict=True)
        ]
        for row, label_index in zip(rows.tolist(), inverse, strict=True):
            label = labels[label_index]
            if not label or (index in grouping_indices and not label.is_unique):
                continue
            if not (row in labels_by_row and labels_by_row[row].is_conclusive):
                labels_by_row[row] = (
                    replace(label, is_row_label=False) if index in annotation_masks else label
                )
    return labels_by_row


def _find_data_end(rows: np.ndarray, evidence: SummaryEvidence) -> int:
    """Return the number of `rows`, in their given order, that precede a trailing block of summary rows."""
    all_values = evidence.get_values(rows)
    min_end = max(len(rows) - MAX_SUMMARY_ROWS, (len(rows) + 1) // 3, 2)
    for end in range(min_end, len(rows)):
        row, *later_rows = rows[end:].tolist()
        data = [
            values[: len(values) - len(trailing_values)]
            for values, trailing_values in zip(all_values, evidence.get_values(rows[end:]), strict=True)
        ]
        previous_line_step, line_step = np.abs(np.diff(evidence.grid.line_numbers[rows[end - 2 : end + 1]]))
        is_separated = line_step > previous_line_step or evidence.is_unlabeled[row]
        if not _is_summary_start(row, data, later_rows, is_separated, evidence):
            continue
        if not _are_summary_rows(later_rows, data, evidence):
            evidence.reject_row(row, "is a summary among the data")
        previous_row = int(rows[end - 1])
        if (label := evidence.labels_by_row.get(previous_row)) and label.is_unique and label.is_row_label:
            evidence.reject_row(previous_row, "may be part of the adjacent summary")
        return end
    return len(rows)


def _is_summary_start(
    row: int, data: list[np.ndarray], later_rows: list[int], is_separated: bool, evidence: SummaryEvidence
) -> bool:
    """Return whether `row` starts a summary of `data`. `is_separated`: it follows a blank row or has no label."""
    label = evidence.labels_by_row.get(row)
    if label and label.is_conclusive:
        return True
    if label and label.is_unique:
        p_value = min(evidence.compute_p_values(row, data, label.statistic), default=np.inf)
        max_p_value = 1 if label.is_row_label else SIGNIFICANT_P_VALUE
        if p_value <= max_p_value and _are_summary_rows(later_rows, data, evidence):
            return True
    if max(evidence.compute_p_values(row, data, SUM), default=1) == 0:
        return True
    mean_p_value = max(evidence.compute_p_values(row, data, MEAN), default=np.inf)
    if mean_p_value > SIGNIFICANT_P_VALUE or not _are_summary_rows(later_rows, data, evidence):
        return False
    sd_p_values = [
        max(evidence.compute_p_values(later_row, data, compute_standard_deviations), default=np.inf)
        for later_row in later_rows
    ]
    has_sd_row = min(sd_p_values, default=1) <= SIGNIFICANT_P_VALUE / 5
    return bool(mean_p_value <= CONCLUSIVE_P_VALUE or is_separated or has_sd_row)


def _are_summary_rows(rows: list[int], data: list[np.ndarray], evidence: SummaryEvidence) -> bool:
    """Return whether each of `rows` names a statistic, has no value, or equals a statistic of `data`."""
    return all(
        row in evidence.labels_by_row
        or any(
            max(evidence.compute_p_values(row, data, statistic), default=0) <= SIGNIFICANT_P_VALUE
            for statistic in STATISTICS.values()
        )
        for row in rows
    )


def _reject_subtotals(rows: np.ndarray, evidence: SummaryEvidence) -> None:
    """Raise if one of `rows` has a conclusive label, or if most candidates are sums or means of adjacent rows."""
    labels_by_row = evidence.labels_by_row
    labeled_rows = rows[np.isin(rows, np.fromiter(labels_by_row, int), kind="table")].tolist()
    for row in labeled_rows:
        if labels_by_row[row].is_conclusive:
            evidence.reject_row(row, "is a subtotal or a summary among the data")
    unlabeled_rows = rows[evidence.is_unlabeled[rows]].tolist()
    boundary_indices = np.searchsorted(rows, np.union1d(labeled_rows, unlabeled_rows))
    labeled_candidates = [
        (statistic, [row for row in labeled_rows if labels_by_row[row].statistic is statistic])
        for statistic in (SUM, MEAN)
    ]
    for statistic, candidate_rows in [*labeled_candidates, (SUM, unlabeled_rows)]:
        tested_rows = candidate_rows[:MAX_SUMMARY_ROWS]
        # With few candidates each match must be significant; a majority of many does not match by chance.
        max_p_value = SIGNIFICANT_P_VALUE if len(tested_rows) < 4 else 1
        matching_rows = [
            row
            for row in tested_rows
            if any(
                min(evidence.compute_p_values(row, evidence.get_values(block), statistic), default=np.inf)
                <= max_p_value
                for block in _find_adjacent_blocks(rows, boundary_indices, row)
            )
        ]
        if 2 * len(matching_rows) > len(tested_rows):
            evidence.reject_row(matching_rows[0], "is a subtotal or a mean of the rows beside it")


def _find_adjacent_blocks(rows: np.ndarray, boundary_indices: np.ndarray, row: int) -> list[np.ndarray]:
    """Return the nearest non-empty blocks above and below `row`, where `rows[boundary_indices]` delimit blocks."""
    edges = np.r_[-1, boundary_indices, len(rows)]
    blocks = np.flatnonzero(np.diff(edges) > 1)
    next_block = np.searchsorted(edges[blocks], np.searchsorted(rows, row))
    return [
        rows[edges[block] + 1 : edges[block + 1]] for block in blocks[max(next_block - 1, 0) : next_block + 1]
    ]
