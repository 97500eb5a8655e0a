"""Detect values that are missing-value codes, from their distance to the rest of their column.

Every rule gives the same result for a column and for its negation.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# 9, 99, 999, ..., also with decimals (9.99, 99.9, 999.99), of either sign.
_NINES = [float(f"{'9' * digits}.{'9' * decimals}") for digits in range(1, 13) for decimals in range(5)]
CONVENTIONAL_CODES = np.array([*_NINES, *(-code for code in _NINES)])

MAX_CODES_PER_TAIL = 4  # distinct values, as in 96, 97, 98, 99
MIN_INLIER_COUNT = 4  # observations from which a column's range is estimated
MIN_REPEAT_COUNT = 3
MIN_GAP_TO_RANGE = 0.25
EXTREME_GAP_TO_RANGE = 2.0
MIN_GAP_TO_SPACING = 3.5
EXTREME_GAP_TO_SPACING = 8.0
MIN_EXPECTED_IN_GAP = 10  # observations; a Poisson count with this mean is 0 with probability 5e-5


@dataclass(frozen=True)
class ValueFrequencies:
    """A column's distinct values in ascending order, and the number of observations of each."""

    values: np.ndarray
    counts: np.ndarray

    def select_observed(self, candidates: np.ndarray) -> np.ndarray:
        """Return the `candidates` that are among `values`."""
        return candidates[
            self.values.searchsorted(candidates, "right") > self.values.searchsorted(candidates)
        ]


@dataclass(frozen=True)
class TailGap:
    """The empty interval between a value and the inliers, which are the values on its inner side."""

    value: float
    count: float  # observations of the value
    width: float
    inlier_range: float
    inlier_spacing: float  # the median distance between the nearest distinct inliers
    crosses_zero: bool  # the value has a sign that none of at least 20 inliers has
    expected_count: float  # in the gap, if the inliers are consecutive integers; otherwise 0

    @property
    def is_wide(self) -> bool:
        """Whether the gap skips a value and is a substantial fraction of the inliers' range."""
        return self.width > 1.5 * self.inlier_spacing and self.width >= MIN_GAP_TO_RANGE * self.inlier_range

    @property
    def is_repeated_outlier(self) -> bool:
        """Whether the value repeats beyond a gap that the inliers' tail cannot explain."""
        if self.count < MIN_REPEAT_COUNT:
            return False
        if self.crosses_zero and self.expected_count >= MIN_EXPECTED_IN_GAP:  # -1 beside ratings from 1
            return True
        return self.is_wide and self.width >= MIN_GAP_TO_SPACING * self.inlier_spacing

    @property
    def is_conclusive(self) -> bool:
        """Whether this column alone shows that a conventional code is not a measurement."""
        is_isolated = self.width >= EXTREME_GAP_TO_SPACING * self.inlier_spacing
        return self.count > 0 and (
            self.is_repeated_outlier
            or (is_isolated and self.width >= EXTREME_GAP_TO_RANGE * self.inlier_range)
            or (is_isolated and self.count >= 2 * MIN_REPEAT_COUNT)
            or (self.crosses_zero and (self.count >= MIN_REPEAT_COUNT or abs(self.value) >= 99))
            or self.expected_count >= MIN_EXPECTED_IN_GAP
        )


def infer_conventional_codes(columns: list[ValueFrequencies]) -> list[list[float]]:
    """Return, for each column, the conventional codes that are missing values in it.

    A code that is conclusive in some columns also applies to the others where it lies beyond a wide gap, whether
    or not it occurs there, unless it is an inlier in more columns.
    """
    observed_codes = [set(column.select_observed(CONVENTIONAL_CODES).tolist()) for column in columns]
    codes: list[list[float]] = [[] for _ in columns]
    for code in sorted(set().union(*observed_codes)):
        gaps = [_measure_code_gap(column, code) for column in columns]
        is_conclusive = [gap is not None and gap.is_conclusive for gap in gaps]
        is_plausible = [gap is not None and (gap.is_wide or gap.crosses_zero) for gap in gaps]
        inlier_column_count = sum(
            code in values and not flag for values, flag in zip(observed_codes, is_plausible, strict=True)
        )
        is_shared = sum(is_conclusive) >= max(1, inlier_column_count)
        for index, column_codes in enumerate(codes):
            if is_conclusive[index] or (is_shared and is_plausible[index]):
                column_codes.append(code)
    return codes


def find_suspected_codes(columns: list[ValueFrequencies]) -> dict[float, list[int]]:
    """Return the values that repeat far outside the range of several columns, with those columns' indices."""
    outliers = [set(_find_repeated_outliers(column)) for column in columns]
    column_counts = Counter(value for values in outliers for value in values)
    return {
        value: [index for index, values in enumerate(outliers) if value in values]
        for value in sorted(column_counts)
        if column_counts[value] > 1
    }


def _find_repeated_outliers(column: ValueFrequencies) -> Iterator[float]:
    """Yield the repeated values among the outermost few, if a wide gap separates those from the inliers."""
    for tail in (column, ValueFrequencies(column.values[::-1], column.counts[::-1])):
        for size in range(1, min(MAX_CODES_PER_TAIL, len(tail.values) // 2 + 1) + 1):
            values, counts = tail.values[:size], tail.counts[:size]
            is_repeated = counts >= 2
            if not is_repeated[-1:].any() or counts[is_repeated].sum() < 0.8 * counts.sum():
                continue
            inliers = ValueFrequencies(tail.values[size:], tail.counts[size:])
            gap = _measure_gap(values[-1], counts.sum(), inliers)
            if gap and gap.is_repeated_outlier:
                yield from values[is_repeated].tolist()


def _measure_code_gap(column: ValueFrequencies, code: float) -> TailGap | None:
    """Return the gap between `code` and the inliers, or None if it is not in a tail of the column."""
    count = float(column.counts[column.values == code].sum())
    is_non_code = ~np.isin(column.values, CONVENTIONAL_CODES)
    non_code_values = column.values[is_non_code]
    if len(non_code_values) < 2:
        return None
    direction = 1 if code > non_code_values[len(non_code_values) // 2] else -1
    distances = direction * (code - column.values)
    is_inner, is_outer = is_non_code & (distances > 0), is_non_code & (distances < 0)
    inliers = ValueFrequencies(column.values[is_inner][::-direction], column.counts[is_inner][::-direction])
    gap = _measure_gap(code, count, inliers)
    if gap is None or not is_outer.any():
        return gap
    # One or two gross errors may lie beyond a repeated code; anything more makes it part of a tail or a group.
    is_separate = column.counts[is_outer].sum() <= 2 and -distances[is_outer].max() >= gap.width
    return gap if is_separate and count >= MIN_REPEAT_COUNT else None


def _measure_gap(value: float, count: float, inliers: ValueFrequencies) -> TailGap | None:
    """Return the gap between `value` and `inliers`, which are ordered from the nearest; None if they are too few."""
    values, inlier_count = inliers.values, inliers.counts.sum()
    if len(values) < 2 or inlier_count < MIN_INLIER_COUNT:
        return None
    width, inlier_range = abs(value - values[0]), abs(values[-1] - values[0])
    is_consecutive = inlier_range == len(values) - 1 and not (values % 1).any()
    return TailGap(
        value=value,
        count=count,
        width=width,
        inlier_range=inlier_range,
        inlier_spacing=float(np.median(np.abs(np.diff(values[:6])))),
        crosses_zero=bool(inlier_count >= 20 and value != 0 and np.sign(value) * values[0] <= 0),
        expected_count=(width - 1) * min(count, inliers.counts[0]) if is_consecutive else 0.0,
    )
