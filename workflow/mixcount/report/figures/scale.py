"""The choice of a column's plot scale (linear, log, arcsinh or circular) and of limits that exclude outliers."""

from dataclasses import dataclass, replace

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.transform import get_requested_transform
from mixcount.report.figures.axis import Axis, compute_arcsinh_ticks, compute_log_ticks
from mixcount.report.figures.column import ColumnObservations, get_column_type, has_varying_trials

MAX_OFF_AXIS_FRACTION = 0.05  # of the values, at each end; a larger cluster is plotted however distant it is
OFF_AXIS_RANGE_RATIO = 2.0  # a value is off the axis if it lies this many ranges beyond the other values
OFF_AXIS_CAPTION = "Values far from all the rest are off the axis, but were fitted."
CONCENTRATION_BIN_COUNT = 30
# A log scale replaces the linear one only if all three of these thresholds are reached.
MIN_LINEAR_CONCENTRATION = 0.25
MIN_CONCENTRATION_REDUCTION = 1.5  # linear / logarithmic
MIN_DYNAMIC_RANGE = 20  # maximum / smallest positive value
MAX_UNIT_BINS = 60  # up to this many integers or recorded intervals each get a bar


@dataclass(frozen=True)
class ColumnScale:
    """A map from a column's values to plot positions, with the limits `low` and `high` as positions.

    The position of x is low + (x - low) mod period if `period` is set, log(x + log_shift) if `log_shift` is set,
    arcsinh(x / cofactor) if `cofactor` is set, and otherwise x.
    """

    name: str
    low: float = 0.0
    high: float = 1.0
    log_shift: float | None = None
    cofactor: float = 0.0
    period: float | None = None
    is_integer: bool = False
    labels: tuple[str, ...] = ()  # of the categories 0, 1, 2, ...

    @property
    def is_linear(self) -> bool:
        """Whether equal differences of values are equal distances."""
        return self.log_shift is None and not self.cofactor

    def compute_jacobian(self, values: np.ndarray) -> np.ndarray | float:
        """Return d value / d position at `values`."""
        if self.cofactor:
            return np.hypot(values, self.cofactor)
        return 1.0 if self.log_shift is None else values + self.log_shift

    def to_positions(self, values: np.ndarray) -> np.ndarray:
        """Return the plot positions of `values`, which are in the original units."""
        if self.period:
            return self.low + (values - self.low) % self.period
        if self.cofactor:
            return np.arcsinh(values / self.cofactor)
        return values if self.log_shift is None else np.log(np.maximum(values + self.log_shift, 1e-300))

    def to_values(self, positions: np.ndarray) -> np.ndarray:
        """Return the values, in the original units, at `positions`."""
        if self.period:
            return positions % self.period
        if self.cofactor:
            return self.cofactor * np.sinh(positions)
        return positions if self.log_shift is None else np.exp(positions) - self.log_shift

    def contains(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the `values` whose positions are within the limits."""
        positions = self.to_positions(values)
        return (self.low <= positions) & (positions <= self.high)

    def build_axis(self, low: float, high: float) -> Axis:
        """Return an axis between the positions `low` and `high`, labeled in the original units."""
        if self.labels:
            return Axis.from_labels(self.labels, self.name)
        if self.period:
            labels = {angle: f"{angle:.4g}" for angle in (np.arange(4) * self.period / 4).tolist()}
            return Axis(low, high, self.name, self._position_ticks(labels))
        if self.is_linear:
            return Axis.from_limits(low, high, self.name, 7, self.is_integer)
        min_value, max_value = self.to_values(np.clip([low, high], -700, 700))  # exp(700) is finite
        if self.cofactor:
            labels = compute_arcsinh_ticks(min_value, max_value, self.cofactor)
            return Axis(low, high, f"{self.name} (arcsinh scale)", self._position_ticks(labels))
        assert self.log_shift is not None
        labels = compute_log_ticks(max(min_value, self.log_shift), max_value)
        if min_value <= 0:
            labels = labels | {0.0: "0"}
        return Axis(low, high, f"{self.name} (log scale)", self._position_ticks(labels))

    def _position_ticks(self, label_by_value: dict[float, str]) -> dict[float, str]:
        positions = self.to_positions(np.array(list(label_by_value)))
        return dict(zip(positions.tolist(), label_by_value.values(), strict=True))


def choose_scale(
    observations: ColumnObservations, dataset: Dataset, column: int, name: str = ""
) -> ColumnScale:
    """Return the scale that best shows the distribution of `observations`, with limits that exclude outliers."""
    column_type = get_column_type(dataset, column)
    name = name or dataset.columns[column]
    values, weights, groups = observations.values, observations.weights, observations.groups
    if has_varying_trials(dataset, column):
        return ColumnScale(f"{name}, as a proportion of the trials")
    if dataset.categories and (labels := dataset.categories[column]):
        return ColumnScale(name, 0, len(labels) - 1, is_integer=True, labels=labels)
    if column_type == "angle" and (period := dataset.period):
        # The axis starts at the minimum of a smoothed histogram, so that it does not split a group.
        counts = np.histogram(values % period, 24, (0, period), weights=weights)[0]
        smoothed_counts = 2 * counts + np.roll(counts, 1) + np.roll(counts, -1)
        start = period / 24 * (np.argmin(smoothed_counts) + 0.5)
        return ColumnScale(name, start, start + period, period=period)

    # A member of a group of more than two observations is plotted however distant it is.
    is_required = (groups > 0) & (np.bincount(groups, weights)[groups] > 2)
    linear_scale = _set_limits(
        ColumnScale(name, is_integer=column_type != "measurement"), values, is_required
    )
    if cofactor := get_requested_transform(dataset, column).cofactor:
        return _set_limits(replace(linear_scale, cofactor=cofactor), values, is_required)
    inliers = observations[linear_scale.contains(values)]
    if inliers.values.min() < 0 or not inliers.values.max() > 0:
        return linear_scale
    min_positive = inliers.values[inliers.values > 0].min()
    log_shift = 0.0 if inliers.values.min() > 0 and not linear_scale.is_integer else min_positive
    log_scale = replace(linear_scale, log_shift=log_shift)
    if dataset.transform != "log":
        binned = inliers[inliers.is_uncensored & ~np.isin(inliers.values, dataset.point_masses)]
        linear_concentration = _compute_concentration(
            linear_scale.to_positions(binned.values), binned.weights
        )
        log_concentration = _compute_concentration(log_scale.to_positions(binned.values), binned.weights)
        min_dynamic_range = MAX_UNIT_BINS if linear_scale.is_integer else MIN_DYNAMIC_RANGE
        if (
            inliers.values.max() < min_dynamic_range * min_positive
            or linear_concentration < MIN_LINEAR_CONCENTRATION
            or log_concentration > linear_concentration / MIN_CONCENTRATION_REDUCTION
        ):
            return linear_scale
    is_in_domain = values + log_shift > 0
    return _set_limits(log_scale, values[is_in_domain], is_required[is_in_domain])


def _set_limits(scale: ColumnScale, values: np.ndarray, is_required: np.ndarray) -> ColumnScale:
    """Return `scale` with the limits that `compute_limits` gives for `values`."""
    low, high = compute_limits(scale.to_positions(values), is_required)
    return replace(scale, low=low, high=high)


def compute_limits(positions: np.ndarray, is_required: np.ndarray) -> tuple[float, float]:
    """Return the minimum and maximum of the `positions` (n,) that are inliers or have `is_required` (n,) set."""
    sorted_positions = np.sort(positions)
    included = np.r_[sorted_positions[list(find_inlier_range(sorted_positions))], positions[is_required]]
    return float(included.min()), float(included.max())


def _compute_concentration(positions: np.ndarray, weights: np.ndarray) -> float:
    """Return the largest fraction of the weight in one of `CONCENTRATION_BIN_COUNT` equal bins; 0 if no range."""
    if not len(positions) or not np.ptp(positions):
        return 0.0
    bin_indices = ((positions - positions.min()) / np.ptp(positions) * CONCENTRATION_BIN_COUNT).astype(int)
    return float(np.bincount(bin_indices, weights).max() / weights.sum())


def find_inlier_range(sorted_values: np.ndarray) -> tuple[int, int]:
    """Return the indices of the first and the last inlier of `sorted_values`.

    The range starts without `MAX_OFF_AXIS_FRACTION` of the values at each end, and repeatedly expands to include
    every value within `OFF_AXIS_RANGE_RATIO` times its width.
    """
    count = len(sorted_values)
    trim_count = max(int(MAX_OFF_AXIS_FRACTION * count), 1)
    first, last = trim_count, count - 1 - trim_count
    if last <= first or sorted_values[last] == sorted_values[first]:
        return 0, count - 1
    while True:
        max_distance = OFF_AXIS_RANGE_RATIO * (sorted_values[last] - sorted_values[first])
        new_first = int(np.searchsorted(sorted_values, sorted_values[first] - max_distance))
        new_last = int(np.searchsorted(sorted_values, sorted_values[last] + max_distance, "right")) - 1
        if (new_first, new_last) == (first, last):
            return first, last
        first, last = new_first, new_last


def describe_off_axis_values(values: np.ndarray) -> str:
    """Return a footnote that lists the off-axis `values`, or their range if over three are distinct; "" if none."""
    unique_values = np.unique(values)
    if len(unique_values) == 0:
        return ""
    if len(unique_values) > 3:
        return f"off the axis: values from {unique_values[0]:.4g} to {unique_values[-1]:.4g}"
    return "off the axis: " + ", ".join(f"{value:g}" for value in unique_values)
