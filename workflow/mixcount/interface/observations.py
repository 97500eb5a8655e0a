"""A backend's input: standardized and sorted, so that a fit is invariant to units and row order."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from mixcount.distributions._scale import Scale
from mixcount.interface.declaration import Feature
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import Transform, get_requested_transform


@dataclass(frozen=True)
class Scaling:
    """y = (x - centre) / scale, where x is the user's value, or if `log` its logarithm or its arcsinh."""

    centre: np.ndarray  # (d,)
    scale: np.ndarray  # (d,); negative where the column was reflected to make its skewness positive
    log: bool
    cofactors: tuple[float, ...] = ()  # (d,) under --transform arcsinh

    def _list_transforms(self) -> list[Transform]:
        return [
            Transform(log=self.log, cofactor=cofactor)
            for cofactor in self.cofactors or [0.0] * len(self.centre)
        ]

    def _map_columns(self, method: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
        """Return a method of `Transform` applied to `values` (..., d)."""
        transforms = self._list_transforms()
        if len(set(transforms)) == 1:
            return method(transforms[0], values)
        return np.stack(
            [method(transform, values[..., j]) for j, transform in enumerate(transforms)], axis=-1
        )

    def scales(self) -> tuple[Scale, ...]:
        """Return this scaling as one `Scale` per column."""
        columns = zip(self.centre, self.scale, self._list_transforms(), strict=True)
        return tuple(
            Scale(float(center), float(scale), **asdict(transform)) for center, scale, transform in columns
        )

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Return `values` (..., d) on the modelled scale. The logarithm of a non-positive value is -inf."""
        return self._map_columns(Transform.apply, values)

    def differentiate(self, values: np.ndarray) -> np.ndarray:
        """Return |dy / dvalue| at `values` (..., d)."""
        return self._map_columns(Transform.differentiate, values) / np.abs(self.scale)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Return y (..., d) for `values` in the user's units."""
        return (self.transform(values) - self.centre) / self.scale

    def restore(self, y: np.ndarray) -> np.ndarray:
        """Return the values in the user's units for `y` (..., d)."""
        return self._map_columns(Transform.invert, y * self.scale + self.centre)


@dataclass(frozen=True)
class Observations:
    """m rows of d columns, each with mean 0 and variance 1 (divisor n), in ascending order.

    A row's true value, plus normal noise of sd `errors`, lies between `lower` and `upper`. The two are
    equal for an exact value. A backend that declares no `takes` needs only `y`. The arrays are computed
    lazily, so they cost nothing for a backend that reads only `dataset`.
    """

    dataset: Dataset  # the data as recorded, for a backend with non-normal components

    @property
    def n(self) -> int:
        """The number of observations."""
        return self.dataset.n

    @property
    def d(self) -> int:
        """The number of columns."""
        return self.dataset.values.shape[1]

    @cached_property
    def features(self) -> frozenset[Feature]:
        """The features of these data, besides one column of exact values."""
        dataset = self.dataset
        present: dict[Feature, bool] = {
            "multivariate": self.d > 1,
            "rounded": dataset.rounded,
            "counts": dataset.counts is not None,
            "censored": dataset.censored is not None or (self.d > 1 and _has_censoring_bounds(dataset)),
            "errors": dataset.errors is not None,
            "weights": dataset.weights is not None,
            "missing": bool(np.isnan(dataset.values).any()),
            "truncated": dataset.truncated is not None,
            "covariates": bool(dataset.get_structural_columns("covariate")),
            "outcomes": bool(dataset.get_structural_columns("outcome")),
            "labels": bool(dataset.get_structural_columns("label")),
            "samples": bool(dataset.get_structural_columns("sample_id")),
        }
        return frozenset(name for name, is_present in present.items() if is_present)

    @cached_property
    def original(self) -> np.ndarray:
        """(m, d) transformed, but in the user's units and order."""
        dataset = self.dataset
        if not dataset.transform:
            return dataset.values
        return np.column_stack(
            [get_requested_transform(dataset, j).apply(x) for j, x in enumerate(dataset.values.T)]
        )

    @cached_property
    def scaling(self) -> Scaling:
        """The map from the user's units to those of `y`."""
        return _compute_scaling(self.original, self._counts, self.dataset)

    @cached_property
    def order(self) -> np.ndarray:
        """(m,) y[i] is row order[i] of the dataset."""
        y = self._y
        lower, upper = self._bounds
        tie_breakers = (self._counts, self._errors, lower[:, 0] - y[:, 0], upper[:, 0] - y[:, 0])
        varying_keys = [key for key in tie_breakers if key.min() != key.max()]
        return np.lexsort([*varying_keys, *y.T[::-1]])

    @cached_property
    def y(self) -> np.ndarray:
        """(m, d) the values. NaN is a missing value, for a backend with "missing" in `takes`."""
        return self._y[self.order]

    @cached_property
    def lower(self) -> np.ndarray:
        """(m, d) the lower bound of each interval. Those of multivariate data are only in `dataset`."""
        return self._bounds[0][self.order]

    @cached_property
    def upper(self) -> np.ndarray:
        """(m, d) the upper bound of each interval."""
        return self._bounds[1][self.order]

    @cached_property
    def counts(self) -> np.ndarray:
        """(m,) each row's number of observations: integers, unless the data have weights."""
        return self._counts[self.order]

    @cached_property
    def errors(self) -> np.ndarray:
        """(m,) the standard deviation of each row's measurement error. Multivariate ones are only in `dataset`."""
        return self._errors[self.order]

    @cached_property
    def step(self) -> np.ndarray:
        """(d,) the recording step, even if it is negligible. Under a transform, it is taken at the median."""
        reference_values = np.nanmedian(self.dataset.values, axis=0) if self.scaling.log else np.ones(self.d)
        return self.dataset.step * self.scaling.differentiate(reference_values)

    @property
    def log_jacobian(self) -> float:
        """Add this to a log likelihood of `y` to get that of `original`."""
        return -self.n * float(np.log(np.abs(self.scaling.scale)).sum())

    def distinct(self) -> Rows:
        """Return the standardized rows with duplicates merged. Univariate rows are in ascending order."""
        lower, upper = self._bounds
        errors = np.broadcast_to(self._errors[:, None], lower.shape)
        rows = replace(
            Rows.from_values(self._y), lower=lower, upper=upper, errors=errors, weights=self._counts
        )
        return rows.merge_duplicates()[0]

    @cached_property
    def _y(self) -> np.ndarray:
        return self.scaling.standardise(self.dataset.values)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The standardized lower and upper bounds, (m, d) each, in the dataset's order."""
        dataset = self.dataset
        lower, upper = dataset.lower, dataset.upper
        # Integers with few ties also have intervals, but a normal component treats them as exact.
        if lower is None or upper is None or self.d > 1 or not self.features & {"rounded", "censored"}:
            return self._y, self._y
        # A normal mixture has no point masses, so their rows get a rounding interval like any other.
        is_point_mass = np.isin(dataset.values, dataset.point_masses)
        half_step = is_point_mass * dataset.rounded * dataset.step / 2
        bounds = self.scaling.standardise(lower - half_step), self.scaling.standardise(upper + half_step)
        return np.minimum(*bounds), np.maximum(*bounds)  # a reflection swaps them

    @cached_property
    def _counts(self) -> np.ndarray:
        counts, weights = self.dataset.counts, self.dataset.weights
        if weights is not None:
            return weights
        return np.ones(len(self.dataset.values), np.int64) if counts is None else counts.astype(np.int64)

    @cached_property
    def _errors(self) -> np.ndarray:
        values, errors = self.dataset.values, self.dataset.errors
        if errors is None or self.d > 1:
            return np.zeros(len(values))
        # The delta method: a small error e on x is an error e |dy / dx| on y.
        return (errors * self.scaling.differentiate(values))[:, 0]


def create_observations(dataset: Dataset) -> Observations:
    """Return a lazily standardized and sorted view of `dataset`."""
    return Observations(dataset)


def _has_censoring_bounds(dataset: Dataset) -> bool:
    """Return whether any cell's interval is unbounded on exactly one side."""
    if dataset.lower is None or dataset.upper is None:
        return False
    return bool((np.isinf(dataset.lower) != np.isinf(dataset.upper)).any())


def _compute_scaling(original: np.ndarray, counts: np.ndarray, dataset: Dataset) -> Scaling:
    """Return the scaling that gives each column of `original` (m, d) mean 0, variance 1 and skewness >= 0."""
    is_missing = np.isnan(original)
    weights = counts[:, None] * ~is_missing if is_missing.any() else counts

    def compute_mean(values: np.ndarray) -> np.ndarray:
        return np.average(np.where(is_missing, 0.0, values), axis=0, weights=weights)

    center = compute_mean(original)
    # Dividing by the range first keeps the squares from overflowing or underflowing in extreme units.
    value_range = np.nanmax(original, axis=0) - np.nanmin(original, axis=0)
    deviations = (original - center) / value_range
    sd = np.sqrt(compute_mean(deviations**2))
    third_moment = compute_mean(deviations**2 * deviations)
    sign = np.where(third_moment < 0, -1.0, 1.0)
    return Scaling(center, sign * sd * value_range, bool(dataset.transform), dataset.cofactors)
