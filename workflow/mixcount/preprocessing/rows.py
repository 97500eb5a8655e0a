"""The input of a likelihood: rows in the user's units, with an interval for each value."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixcount.preprocessing.dataset import Dataset

_ZERO = bytes(8)


@dataclass(frozen=True, eq=False)
class Rows:
    """m rows of d values. A true value plus normal noise with sd `errors` lies between `lower` and `upper`.

    The bounds of an exact value are equal. A missing value is NaN, with the interval (-inf, inf). `lower is values`
    marks rows that are all exact and complete, for fast paths.
    """

    values: np.ndarray  # (m, d)
    lower: np.ndarray  # (m, d)
    upper: np.ndarray  # (m, d)
    errors: np.ndarray  # (m, d)
    trials: np.ndarray  # (m, d) 0 unless the value is a number of successes
    weights: np.ndarray  # (m,) the number of observations that each row represents

    @classmethod
    def from_values(cls, values: np.ndarray) -> Rows:
        """Return rows of weight 1 whose `values` (m, d) are exact, or missing where they are NaN."""
        is_missing, zeros = np.isnan(values), _broadcast_zero(values.shape)
        lower = upper = values
        if is_missing.any():
            lower, upper = np.where(is_missing, -np.inf, values), np.where(is_missing, np.inf, values)
        return cls(values, lower, upper, zeros, zeros, np.ones(len(values)))

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Rows:
        """Return the rows of `dataset`, in its order."""
        optional_fields = {
            "errors": dataset.errors,
            "trials": dataset.trials,
            "weights": dataset.counts if dataset.weights is None else dataset.weights,
            "lower": dataset.lower,
            "upper": dataset.upper,
        }
        arrays = {
            name: np.asarray(array, float) for name, array in optional_fields.items() if array is not None
        }
        return replace(cls.from_values(dataset.values), **arrays)

    @classmethod
    def from_column_intervals(cls, d: int, column: int, lower: np.ndarray, upper: np.ndarray) -> Rows:
        """Return rows of `d` values, all missing except in `column`, where they lie in [`lower`, `upper`] (m,)."""
        rows = cls.from_values(np.full((len(lower), d), np.nan))
        finite_lower = np.where(np.isinf(lower), upper, lower)
        finite_upper = np.where(np.isinf(upper), lower, upper)
        rows.values[:, column] = (finite_lower + finite_upper) / 2
        rows.lower[:, column], rows.upper[:, column] = lower, upper
        return rows

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, selection: np.ndarray | slice) -> Rows:
        return self._index_values(selection, self.weights[selection])

    def take_columns(self, columns: np.ndarray) -> Rows:
        """Return the same rows with only the `columns` at these indices."""
        return self._index_values((slice(None), columns), self.weights)

    def _index_values(self, index: Any, weights: np.ndarray) -> Rows:
        """Return rows with `weights` and with every (m, d) array at `index`. Shared arrays stay shared."""
        values = self.values[index]
        lower, upper = (
            values if bounds is self.values else bounds[index] for bounds in (self.lower, self.upper)
        )
        errors, trials = (
            _broadcast_zero(values.shape) if array.base is _ZERO else array[index]
            for array in (self.errors, self.trials)
        )
        return Rows(values, lower, upper, errors, trials, weights)

    def __add__(self, other: Rows) -> Rows:
        return Rows(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def n(self) -> float:
        """The number of observations."""
        return float(self.weights.sum())

    @property
    def has_error(self) -> np.ndarray:
        """A mask (m,) of the rows with a measurement error in any column."""
        return self.errors.any(axis=1)

    def replace_weights(self, weights: np.ndarray) -> Rows:
        """Return the same rows with `weights` (m,)."""
        return replace(self, weights=weights)

    def merge_duplicates(self) -> tuple[Rows, np.ndarray]:
        """Return the unique rows, with summed weights, and each row's index (m,) among them.

        Their order depends on neither the input order nor the units; in several columns, nor on the columns' signs.
        """
        sort_key = _compute_sort_key(self.values)
        bounds = [] if self.lower is self.values else [*self.lower.T, *self.upper.T]
        order = np.argsort(sort_key)
        tie_indices = np.flatnonzero(np.diff(sort_key[order]) == 0)
        left, right = order[tie_indices], order[tie_indices + 1]
        secondary_keys = [
            key for key in (*self.errors.T, *self.trials.T, *bounds) if (key[left] != key[right]).any()
        ]
        if secondary_keys:
            order = np.lexsort([*secondary_keys, sort_key])
        is_first = np.zeros(len(order), bool)
        is_first[0] = True
        for key in (sort_key, *secondary_keys):
            sorted_key = key[order]
            is_first[1:] |= sorted_key[1:] != sorted_key[:-1]
        inverse = np.empty(len(order), np.int64)
        inverse[order] = np.cumsum(is_first) - 1
        return self[order[is_first]].replace_weights(np.bincount(inverse, self.weights)), inverse

    def compute_log_widths(self) -> np.ndarray:
        """Return the sum (m,) of the log widths of each row's bounded intervals.

        A row's log probability minus this sum is the logarithm of its mean density.
        """
        if self.lower is self.values:
            return np.zeros(len(self))
        widths = self.upper - self.lower
        return np.log(np.where((widths > 0) & (widths < np.inf), widths, 1.0)).sum(axis=1)


def _broadcast_zero(shape: tuple[int, ...]) -> np.ndarray:
    """Return a read-only array of zeros with this `shape` (m, d), which takes no memory."""
    return np.ndarray(shape, float, _ZERO, strides=(0, 0))


def _compute_sort_key(values: np.ndarray) -> np.ndarray:
    """Return a projection (m,) of `values` (m, d) with irrational coefficients, so that only equal rows tie.

    One sort by this key is much faster than a lexicographic sort by d columns.
    """
    if values.shape[1] == 1:
        return values[:, 0]
    sort_key = np.zeros(len(values))
    for index, column in enumerate(values.T):
        positions = column - np.nanmin(column)
        positions /= np.nanmax(positions) or 1.0
        if np.nanmean(positions) > 0.5 + 1e-9:
            positions = 1 - positions
        sort_key += np.nan_to_num(positions * math.sqrt(index + 2 + math.pi), nan=-1.0)
    return sort_key
