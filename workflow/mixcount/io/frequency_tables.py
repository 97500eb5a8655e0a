"""Reject a frequency table that is about to be fitted as a sample."""

import re
from collections.abc import Sequence

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import BIN, format_cell, is_numeric, quote_cell, sample_cells
from mixcount.io.identifiers import has_identifier_name, is_consecutive, is_distinct
from mixcount.io.number_parsing import coerce_numbers

FREQUENCY_NAME = re.compile(r"freq(uenc(y|ies))?\.?|counts?", re.I)
COUNT_NAME = re.compile(r"[nf]|num(ber)?|(n|no\.?|number)[ _.].*|.*freq.*|(.*[ _.])?counts?", re.I)
MIN_BIN_COUNT = 5
MAX_BIN_COUNT = 200  # a longer sequence of consecutive integers is presumed to be row numbers
MAX_BIN_COLUMNS = 3  # the bins are among the first fitted columns
SCANNED_ROW_COUNT = 1000
MIN_AUTOCORRELATION = 0.5  # at lag 1: high in a histogram, about 0 in a sample


def reject_frequency_table(
    names: list[str], columns: list[np.ndarray], fitted: Sequence[int], unassigned: Sequence[int]
) -> None:
    """Raise if a `fitted` column lists bins and an `unassigned` one (with no role) contains their counts."""
    unassigned = [index for index in unassigned if not has_identifier_name(names[index])]
    for bin_index in fitted[:MAX_BIN_COLUMNS]:
        if bin_index not in unassigned:
            continue
        count_index = _find_count_column(names, columns, bin_index, fitted, unassigned)
        if count_index is not None:
            bin_name, count_name = quote_cell(names[bin_index]), quote_cell(names[count_index])
            raise MixcountError(
                f"column {bin_name} lists bins or row numbers, not a sample. If this is a frequency table, give "
                f"--column {bin_name} --count {count_name} (one column of counts at a time); "
                "otherwise name the columns of observations with --column."
            )


def _find_count_column(
    names: list[str], columns: list[np.ndarray], bin_index: int, fitted: Sequence[int], unassigned: list[int]
) -> int | None:
    """Return the index of the column that contains the counts of the bins in column `bin_index`, if any."""
    bins = _parse_bins(columns[bin_index][:SCANNED_ROW_COUNT])
    rows = np.flatnonzero(np.isfinite(bins))
    bins = bins[rows]
    if len(bins) < MIN_BIN_COUNT:
        return None
    is_grid = _is_grid(bins)
    # Bins of unequal width, or sorted by frequency, need a column name as evidence.
    if not (is_grid or (is_distinct(bins) and ((np.diff(bins) > 0).all() or _is_grid(np.sort(bins))))):
        return None
    counts_by_index = {
        index: counts
        for index in unassigned
        if index != bin_index and (counts := _parse_counts(columns[index][rows])) is not None
    }
    for index in counts_by_index:
        if (COUNT_NAME if is_grid else FREQUENCY_NAME).fullmatch(names[index]):
            return index
    if not is_grid or not set(fitted) & set(unassigned) <= {bin_index, *counts_by_index}:
        return None
    histograms = [index for index, counts in counts_by_index.items() if _is_histogram(counts)]
    is_row_number = is_consecutive(bins) and (bins[0] in (0, 1) or len(bins) > MAX_BIN_COUNT)
    if is_row_number and len(fitted) > 1:  # row numbers next to observed counts are skipped instead
        return next(iter(histograms), None)
    return next(iter(histograms or counts_by_index), None)


def _parse_bins(cells: np.ndarray) -> np.ndarray:
    """Return each cell's number, or the start of its range such as 10-15; NaN for any other cell."""
    if cells.dtype.kind != "f" and not is_numeric(sample_cells(cells)):
        cells = np.array(
            [match[1] if (match := BIN.search(format_cell(cell))) else "" for cell in cells], object
        )
    return coerce_numbers(cells, None, frozenset())


def _is_grid(bins: np.ndarray) -> bool:
    """Return whether most successive values differ by one constant step or ratio, and none are equal.

    The sequence may skip empty bins, and may restart for each sample of a table in long format.
    """
    for scaled in (bins, np.log(bins)) if bins.min() > 0 else (bins,):
        steps = np.diff(scaled)
        step = np.quantile(steps, 0.5, method="lower")
        has_long_runs = np.count_nonzero(steps * np.sign(step) < 0) < len(bins) // MIN_BIN_COUNT
        if steps.all() and has_long_runs and np.mean(np.isclose(steps, step, rtol=0.06, atol=0)) >= 2 / 3:
            return True
    return False


def _parse_counts(cells: np.ndarray) -> np.ndarray | None:
    """Return the cells as frequencies, with 0 for an empty cell; None if they cannot be frequencies."""
    if not is_numeric(sample_cells(cells)):
        return None
    counts = np.nan_to_num(coerce_numbers(cells, None, frozenset()))
    if counts.min() < 0 or not np.ptp(counts) or is_consecutive(counts):
        return None
    is_normalized = np.isclose(counts.sum(), [1, 100], rtol=0.01).any()
    return counts if is_normalized or not (counts % 1).any() else None


def _is_histogram(counts: np.ndarray) -> bool:
    """Return whether the counts vary smoothly and approach 0, as a histogram's do."""
    deviations = counts - counts.mean()
    autocorrelation = deviations[1:] @ deviations[:-1] / (deviations @ deviations)
    return bool(autocorrelation > MIN_AUTOCORRELATION and counts.min() < counts.max() / 10)
