"""The observations of one column, as the figures plot them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mixcount.preprocessing.dataset import Dataset

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_HISTOGRAM_ROWS = 100_000  # more rows do not change a histogram visibly
MAX_RATING_RANGE = 10  # a rating scale from 0 to 10


@dataclass(frozen=True)
class ColumnObservations:
    """The non-missing values of a column, in the original units. Each field has shape (n,)."""

    values: np.ndarray
    lower: np.ndarray  # the bounds of each value's rounding or censoring interval
    upper: np.ndarray
    weights: np.ndarray
    groups: np.ndarray  # the assigned group; 0 for an outlier

    @classmethod
    def from_mixture(
        cls, mixture: GroupedMixture, column: int, row_indices: np.ndarray | None = None
    ) -> ColumnObservations:
        """Return the observations at `row_indices`, by default a subsample, reweighted to represent all rows."""
        rows, dataset = mixture.rows, mixture.dataset
        if row_indices is None:
            row_indices = subsample_indices(len(rows), MAX_HISTOGRAM_ROWS)
        weights = rows.weights[row_indices] * (rows.n / rows.weights[row_indices].sum())
        values, lower, upper = (array[row_indices, column] for array in (rows.values, rows.lower, rows.upper))
        if is_discrete_response(dataset, column):
            # Each level gets an ordinary bar, even if the model treats the extreme levels as censored.
            lower, upper = values - 0.5, values + 0.5
        if dataset.trials is not None and has_varying_trials(dataset, column):
            values, lower, upper = (
                array / dataset.trials[row_indices, column] for array in (values, lower, upper)
            )
        observations = cls(values, lower, upper, weights, mixture.assignments[row_indices])
        return observations[~np.isnan(values)]

    @classmethod
    def concatenate(cls, parts: Sequence[ColumnObservations]) -> ColumnObservations:
        """Return the observations of all `parts`, in order."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, index: np.ndarray) -> ColumnObservations:
        return ColumnObservations(*(array[index] for array in vars(self).values()))

    @property
    def is_uncensored(self) -> np.ndarray:
        """A mask (n,) of the observations whose interval is finite."""
        return np.isfinite(self.lower) & np.isfinite(self.upper)


def subsample_indices(count: int, max_count: int) -> np.ndarray:
    """Return range(count), or a reproducible random subset of it if `count` exceeds `max_count`."""
    if count <= max_count:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, max_count, replace=False)


def get_column_type(dataset: Dataset, column: int) -> str:
    """Return the `ColumnType` of `column`: "measurement" if the dataset records no types."""
    return dataset.kinds[column] if dataset.kinds else "measurement"


def is_discrete_response(dataset: Dataset, column: int) -> bool:
    """Return whether `column` contains categories, ratings, or censored integers within `MAX_RATING_RANGE`."""
    column_type = get_column_type(dataset, column)
    if column_type in ("rating", "category"):
        return True
    is_censored_integer = (
        dataset.censored is not None and dataset.step[column] == 1 and column_type != "angle"
    )
    return bool(is_censored_integer and np.ptp(dataset.values[:, column]) <= MAX_RATING_RANGE)


def has_varying_trials(dataset: Dataset, column: int) -> bool:
    """Return whether `column` contains successes out of unequal numbers of trials, which are plotted as proportions."""
    if dataset.trials is None:
        return False
    return bool(np.ptp(dataset.trials[~np.isnan(dataset.values[:, column]), column]) > 0)
