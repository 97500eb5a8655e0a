"""The rows that the search fits: without extreme outliers and point masses, and binned or subsampled if many."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixcount.model.mixture import Mixture
from mixcount.preprocessing.binning import MAX_UNBINNED_ROWS, bin_values, choose_refinement
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

MIN_GROUP_SIZE = 3  # one or two isolated observations are outliers
SUBSAMPLE_SIZE = 4000  # a group of 1% then has 40 rows
# For groups in several columns. More rows mostly show the models' misfit, and did not help on labeled data.
GROUP_SUBSAMPLE_SIZE = 1500
_MAX_UNBINNED_OBSERVATIONS = 2000  # of one column, as in the samplers
_MAX_ADDED_ROWS = 100  # low-density rows that join the subsample; enough to fit a group
# Hardly one row in ten million has a log density this far below the minimum of SUBSAMPLE_SIZE draws.
_LOG_DENSITY_MARGIN = 10.0
_CHUNK_SIZE = 50_000  # rows
# A Student t with 3 degrees of freedom has a gap of this many times the range of the other values in 1 sample of 60.
_OUTLIER_RANGE_RATIO = 2.0


@dataclass(frozen=True)
class SearchData:
    """A dataset's rows, divided for the search."""

    rows: Rows  # all but the outliers and point masses
    search_rows: Rows  # `rows` itself, its bins or a subsample
    outliers: Rows
    point_masses: dict[float, float]  # the number of observations at each value
    bin_width: float = 0.0
    added_rows: Rows | None = None  # those of `search_rows` that were added to a subsample

    @cached_property
    def density_offset(self) -> float:
        """What turns the log likelihood of `rows` from one of intervals into one of average densities."""
        return -float(self.rows.compute_log_widths() @ self.rows.weights)

    @property
    def is_subsampled(self) -> bool:
        """Whether `search_rows` omits some of `rows`."""
        return self.search_rows is not self.rows and not self.bin_width

    def add_search_rows(self, rows: Rows) -> SearchData:
        """Return the data with `rows` added to the subsample."""
        return replace(self, search_rows=self.search_rows + rows, added_rows=rows)


def prepare_search_data(dataset: Dataset, counts_groups: bool) -> SearchData:
    """Return the distinct rows of `dataset`; if `counts_groups`, extreme outliers and point masses are separated."""
    subsample_size = GROUP_SUBSAMPLE_SIZE if counts_groups and len(dataset.columns) > 1 else SUBSAMPLE_SIZE
    rows = Rows.from_dataset(dataset).merge_duplicates()[0]
    is_outlier, is_point_mass = np.zeros((2, len(rows)), bool)
    if counts_groups and not dataset.period:
        is_outlier = flag_extreme_outliers(rows, dataset)
        is_exact = (rows.lower == rows.upper)[:, 0]
        is_point_mass = np.isin(rows.values[:, 0], dataset.point_masses) & is_exact & ~is_outlier
    outliers = rows[is_outlier]
    point_masses = {
        value: rows[rows.values[:, 0] == value].n for value in rows.values[is_point_mass, 0].tolist()
    }
    if is_outlier.any() or is_point_mass.any():
        rows = rows[~is_outlier & ~is_point_mass]
    if rows.values.shape[1] == 1 and not (rows.errors.any() or rows.trials.any()):
        if len(rows) > MAX_UNBINNED_ROWS and rows.n > _MAX_UNBINNED_OBSERVATIONS:
            binned, bin_width = _bin_rows(rows, dataset)
            return SearchData(rows, binned, outliers, point_masses, bin_width)
    elif len(rows) > subsample_size:
        return SearchData(rows, _subsample_rows(rows, subsample_size), outliers, point_masses)
    return SearchData(rows, rows, outliers, point_masses)


def find_low_density_rows(data: SearchData, mixture: Mixture, rng: np.random.Generator) -> Rows:
    """Return rows that may be a group too rare for the subsample: far less likely than any draw from `mixture`."""
    rows, k = data.rows, mixture.parameters.shape[1]
    if rows.errors.any() or rows.trials.any():
        return rows[:0]
    weights = mixture.weights[:, :k]
    without_fixed = Mixture(mixture.distribution, weights / weights.sum(), mixture.parameters)

    def compute_max_log_terms(chunk: Rows) -> np.ndarray:
        return without_fixed.compute_log_terms(chunk)[0].max(axis=0) - chunk.compute_log_widths()

    simulated = Rows.from_values(without_fixed.sample_values(rng, SUBSAMPLE_SIZE)[0])
    threshold = compute_max_log_terms(simulated).min() - _LOG_DENSITY_MARGIN
    chunks = (rows[start : start + _CHUNK_SIZE] for start in range(0, len(rows), _CHUNK_SIZE))
    indices = np.flatnonzero(np.concatenate([compute_max_log_terms(chunk) for chunk in chunks]) < threshold)
    # If the subsample contained enough of these rows for a group, the search has already tested them.
    min_count = _MAX_ADDED_ROWS / 4
    if len(indices) < min_count or len(indices) / len(rows) * len(data.search_rows) > min_count:
        return rows[:0]
    indices = indices[:: math.ceil(len(indices) / _MAX_ADDED_ROWS)]
    return rows[indices].replace_weights(np.ones(len(indices)))


def _subsample_rows(rows: Rows, size: int) -> Rows:
    """Return a systematic sample, in proportion to the weights. It is stratified, since `rows` are sorted."""
    quantiles = (np.arange(size) + 0.5) * rows.n / size
    indices, counts = np.unique(np.searchsorted(np.cumsum(rows.weights), quantiles), return_counts=True)
    return rows[indices].replace_weights(counts * min(1.0, rows.n / size))


def _bin_rows(rows: Rows, dataset: Dataset) -> tuple[Rows, float]:
    """Return the bins of one column, followed by its censored rows, and the bin width."""
    is_bounded = np.isfinite(rows.upper - rows.lower)[:, 0]
    bounded = rows[is_bounded]
    lower, upper = bounded.lower[:, 0], bounded.upper[:, 0]
    values, step = bounded.values[:, 0], float(dataset.step[0])
    refinement = choose_refinement(values, bounded.weights, step)
    bin_lower, bin_upper, counts, bin_width = bin_values(
        values, lower, upper, bounded.weights, step, refinement
    )
    # The bins are clipped to the data's range, so that positive values keep a logarithm.
    bins = Rows.from_column_intervals(
        1, 0, np.maximum(bin_lower, lower.min()), np.minimum(bin_upper, upper.max())
    )
    return bins.replace_weights(counts) + rows[~is_bounded], bin_width


def flag_extreme_outliers(rows: Rows, dataset: Dataset) -> np.ndarray:
    """Return a mask (m,) of the rows with a rare value more than `_OUTLIER_RANGE_RATIO` ranges beyond the others.

    If all values have one sign, the tail away from zero must be that far on the log scale too, since it is often long.
    """
    is_outlier = np.zeros(len(rows), bool)
    for index, column in enumerate(rows.values.T):
        if dataset.kinds and dataset.kinds[index] not in ("measurement", "count"):
            continue
        values = np.unique(column[~np.isnan(column)])
        if len(values) < 5 * MIN_GROUP_SIZE:
            continue
        for sign, ascending in ((1, values), (-1, -values[::-1])):
            low, high = ascending[MIN_GROUP_SIZE - 1], ascending[-MIN_GROUP_SIZE]
            for value in ascending[1 - MIN_GROUP_SIZE :]:
                if value - high > _OUTLIER_RANGE_RATIO * (high - low) and (
                    low <= 0 or value / high > high / low
                ):
                    has_value = column == sign * value
                    is_outlier |= has_value & (rows.weights[has_value].sum() < MIN_GROUP_SIZE)
    return is_outlier
