"""Validate the sample size, spread and level sizes of a dataset. Every backend relies on these checks."""

from collections import Counter

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import is_missing, quote_cell
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.parsed_column import ParsedColumn
from mixcount.preprocessing.rows import Rows

MIN_OBSERVATION_COUNT = 5
MAX_OBSERVATION_COUNT = 10**9
MIN_LEVEL_SIZE = 5
# Variances in the input's units must be representable as floats.
MIN_HALF_RANGE = 1e-150
MAX_MAGNITUDE = 1e150


def check_sample_size(row_count: int, sample_size: float, missing_count: int, is_weighted: bool) -> None:
    """Raise if `sample_size` is outside MIN_OBSERVATION_COUNT to MAX_OBSERVATION_COUNT."""
    if is_weighted and row_count and not MIN_OBSERVATION_COUNT - 0.5 <= sample_size <= MAX_OBSERVATION_COUNT:
        raise MixcountError(
            f"the weights count for {sample_size:.6g} observations; give frequencies with --count, or the number "
            f"of observations, from {MIN_OBSERVATION_COUNT} to {MAX_OBSERVATION_COUNT:,}, with --sample-size N."
        )
    if round(sample_size) < MIN_OBSERVATION_COUNT:
        missing_text = f" ({missing_count} more had a missing value)" if missing_count else ""
        raise MixcountError(
            f"too few rows: {sample_size:.0f} observation(s){missing_text}, "
            f"and at least {MIN_OBSERVATION_COUNT} are needed."
        )
    if sample_size > MAX_OBSERVATION_COUNT:
        raise MixcountError(
            f"the counts add up to more than {MAX_OBSERVATION_COUNT:,}; "
            "give the number of observations with --sample-size N."
        )


def check_unique_ids(ids: np.ndarray, id_name: str) -> None:
    """Raise if one of `ids` (rows,) repeats: rows of one subject are not independent observations."""
    for label, count in Counter(ids.tolist()).items():
        if count > 1 and not is_missing(label):
            raise MixcountError(
                f"the id {quote_cell(label)} is on {count:,} rows of column {quote_cell(id_name)}. For repeated "
                "measurements use --subject NAME, with --time NAME for trajectories; for rows nested in samples, "
                "--sample-id NAME; for independent rows, leave out --id."
            )


def describe_degenerate_column(column: ParsedColumn, frequencies: np.ndarray, strict: bool) -> str:
    """Return why `column` cannot be fitted, or "" if it can. `frequencies` (rows,) count each row's observations.

    A column is degenerate if its uncensored values are absent or constant or, if `strict`, nearly constant.
    Raises MixcountError if its variance would overflow or underflow.
    """
    subject = f"column {quote_cell(column.name)}"
    is_observed = ~np.isnan(column.values)
    is_uncensored = is_observed & (column.censoring == 0)
    if not is_observed.any():
        return f"{subject} is empty."
    if not is_uncensored.any():
        return f"every value in {subject} is censored; some must be uncensored."
    values = column.values
    if not is_uncensored.all():
        values, frequencies = values[is_uncensored], frequencies[is_uncensored]
    low, high = values.min(), values.max()
    magnitude, half_range = max(-low, high), high / 2 - low / 2

    def format_value(value: float) -> str:
        return quote_cell(column.labels[int(value)]) if column.labels else f"{value:.12g}"

    if half_range <= 64 * np.spacing(magnitude):
        return f"{subject} has no spread: every measured value is {format_value(low)}, up to rounding error."
    if magnitude > MAX_MAGNITUDE or half_range < MIN_HALF_RANGE:
        raise MixcountError(
            f"{subject} has values of magnitude {magnitude:.3g}, too extreme to square; change the units."
        )
    if not strict:
        return ""
    # A value that accounts for nearly all observations is their median.
    median = _compute_weighted_median(values, frequencies)
    total_count = frequencies.sum()
    other_count = frequencies[np.abs(values - median) > 4 * np.spacing(abs(median))].sum()
    if (other_count < MIN_OBSERVATION_COUNT and other_count <= 0.1 * total_count) or (
        other_count < 10 * MIN_OBSERVATION_COUNT and other_count <= 0.01 * total_count
    ):
        return (
            f"{subject} is nearly constant: {total_count - other_count:.0f} of its {total_count:.0f} measured "
            f"values are {format_value(median)}; if that is a detection limit, write it as one, such as <0.5."
        )
    return ""


def _compute_weighted_median(values: np.ndarray, frequencies: np.ndarray) -> float:
    """Return a median that is one of `values` (rows,). Equal `frequencies` need no sort."""
    if frequencies.min() < frequencies.max():
        order = np.argsort(values)
        return values[order[np.searchsorted(np.cumsum(frequencies[order]), frequencies.sum() / 2)]]
    return np.partition(values, len(values) // 2)[len(values) // 2]


def check_level_sizes(dataset: Dataset) -> None:
    """Raise if most observations are in `share_by` levels too small to estimate or test mixing proportions."""
    if dataset.levels is None:
        return
    has_level = dataset.levels >= 0
    frequencies = (
        Rows.from_dataset(dataset).weights if dataset.survey_weights is None else np.ones(len(has_level))
    )
    sizes = np.bincount(dataset.levels[has_level], frequencies[has_level])
    if sizes[sizes < MIN_LEVEL_SIZE].sum() > sizes.sum() / 2:
        raise MixcountError(
            f"--share-by {dataset.share_by}: too few rows for each level, since most rows are in levels of under "
            f"{MIN_LEVEL_SIZE} ({len(sizes):,} levels in all); cut the column into a few bins, or merge its levels."
        )
