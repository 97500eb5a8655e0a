"""Validated observations in the user's units."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from mixcount.preprocessing.design import Design

# A count or a rating may also be a rounded measurement: model selection decides.
ColumnType = Literal["measurement", "count", "rating", "category", "successes", "angle"]
_PER_ROW_FIELDS = (
    "values",
    "input_indices",
    "counts",
    "errors",
    "censored",
    "lower",
    "upper",
    "weights",
    "trials",
    "levels",
    "structural_values",
)


class StructuralColumn(NamedTuple):
    """A column that describes the rows without being fitted, such as a covariate or a sample id."""

    name: str
    values: np.ndarray  # (m,) a number, or an index in `labels`; NaN if missing
    labels: tuple[str, ...] = ()  # empty for a numeric column

    @property
    def codes(self) -> np.ndarray:
        """Each row's index (m,) in `labels`; -1 if it is missing."""
        return np.nan_to_num(self.values, nan=-1).astype(np.int64)


@dataclass(frozen=True)
class Dataset:
    """The m usable rows of an input, in input order, with d columns.

    In `values`, a missing value is NaN (only if d > 1), a censored value is its censoring limit, and a category is its
    index in `categories`.
    """

    name: str
    source: str  # the file's name, or "" for data passed from Python
    columns: tuple[str, ...]
    values: np.ndarray  # (m, d) before any transform
    id_name: str  # the id column, or "row"
    ids: np.ndarray  # (input rows,) text for an id column, else 1, 2, ...; includes dropped rows
    input_indices: np.ndarray  # (m,) each usable row's index among the input rows
    step: np.ndarray  # (d,) each column's recording step; 0 if it has none
    rounded: bool = False  # whether rounding is modeled, so that a value represents an interval
    # "raw" is set only to list the raw-scale models.
    transform: Literal["log", "arcsinh", "raw"] | None = None
    cofactors: tuple[float, ...] = ()  # (d,) of the arcsinh transform
    counts: np.ndarray | None = None  # (m,) each row's frequency, at least 1
    errors: np.ndarray | None = None  # (m, d) the sd of the measurement error; 0 where there is none
    censored: np.ndarray | None = None  # (m,) -1 left-censored, 1 right-censored, 0 observed
    notes: tuple[str, ...] = ()  # preprocessing decisions to report to the user
    skipped_line_counts: tuple[tuple[str, int], ...] = ()  # (reason, count) of the unused input lines
    kinds: tuple[ColumnType, ...] = ()  # (d,); empty if all columns are measurements
    categories: tuple[tuple[str, ...], ...] = ()  # (d,) each column's labels, if any column has them
    # Each value's interval: equal bounds if it is exact, an infinite one if censored. None if all are exact.
    lower: np.ndarray | None = None  # (m, d)
    upper: np.ndarray | None = None  # (m, d)
    weights: np.ndarray | None = None  # (m,) positive, instead of `counts`; they sum to the sample size
    trials: np.ndarray | None = None  # (m, d) 0 unless the value is a number of successes
    period: float | None = None
    truncated: tuple[float | None, float | None] | None = None  # the bounds of the observable values
    point_masses: tuple[float, ...] = ()  # isolated tied values, such as zeros; only if d = 1
    levels: np.ndarray | None = None  # (m,) each row's index in `level_names`; -1 if missing
    level_names: tuple[str, ...] = ()
    share_by: str = ""  # the column that contains the levels
    by: str = ""  # the column by which the input was split into datasets
    distribution: str = "auto"
    k: int | None = None  # the requested number of groups
    confidence: float = 0.95  # the level of every interval
    specificity: float | None = None  # that of the additional cut-offs
    calibration: str | None = None  # the text of a calibration file, to use in place of the shipped one
    # The options that new rows need too: `error_sigmas`, and the names (d,) of the columns of `error` and `trials`.
    reader_options: tuple[tuple[str, tuple[str, ...] | int], ...] = ()
    missing_codes: tuple[tuple[str, ...], ...] = ()  # (d,) each column's codes, if any column has them
    input_columns: tuple[str, ...] = ()  # all columns read, in order, if any was excluded from the fit
    has_explicit_limits: bool = True  # False if all censoring limits were inferred from ties
    structural_values: np.ndarray | None = None  # (m, a) see `get_structural_columns`
    structural_headers: tuple[tuple[str, str, tuple[str, ...]], ...] = ()  # (a,) option, column name, labels
    three_step: bool = False  # whether the groups are fitted without the covariates
    design: Design | None = None  # of regressions or trajectories; with subjects, each row summarizes one
    measurements: np.ndarray | None = None  # (N, v) with subjects: the usable input rows
    measurement_subjects: np.ndarray | None = None  # (N,) each one's index in `ids`

    def get_structural_columns(self, option: str) -> list[StructuralColumn]:
        """Return the columns that `option`, such as "covariate", names, in its order."""
        return [
            StructuralColumn(name, self.structural_values[:, index], labels)
            for index, (role, name, labels) in enumerate(self.structural_headers)
            if role == option and self.structural_values is not None
        ]

    @property
    def n(self) -> int:
        """The number of observations."""
        if self.weights is not None:
            return round(float(self.weights.sum()))
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def survey_weights(self) -> np.ndarray | None:
        """The `weights` if each row is one sampled unit; None if they sum to more than m, as frequencies do."""
        return self.weights if self.n <= len(self.values) else None

    def compute_median_error(self, column: int) -> float:
        """Return the median measurement error of the observed values in `column`, or 0 if they have none."""
        if self.errors is None:
            return 0.0
        return float(np.median(self.errors[~np.isnan(self.values[:, column]), column]))

    def drop_incomplete_rows(self) -> Dataset:
        """Return the dataset without the rows that have a missing value."""
        is_complete = ~np.isnan(self.values).any(axis=1)
        return self if is_complete.all() else self.take_rows(is_complete)

    def take_columns(self, indices: np.ndarray) -> Dataset:
        """Return the dataset of the columns at `indices`."""
        changes: dict[str, Any] = {"step": self.step[indices]}
        for name in ("values", "lower", "upper", "errors", "trials"):
            changes[name] = None if (array := getattr(self, name)) is None else array[:, indices]
        for name in ("columns", "cofactors", "kinds", "categories", "missing_codes"):
            changes[name] = (items := getattr(self, name)) and tuple(items[index] for index in indices)
        return replace(self, **changes)

    def drop_sufficient_statistics(self) -> Dataset:
        """Return the dataset with only each subject's mean responses; without subjects, the dataset itself."""
        if self.design and self.design.subject:
            return self.take_columns(np.arange(len(self.design.responses)))
        return self

    def take_rows(self, selection: np.ndarray) -> Dataset:
        """Return the dataset of the rows in `selection`, a boolean mask or an array of indices."""
        arrays = {name: getattr(self, name) for name in _PER_ROW_FIELDS}
        selected = {name: array[selection] for name, array in arrays.items() if array is not None}
        return replace(self, **selected)
