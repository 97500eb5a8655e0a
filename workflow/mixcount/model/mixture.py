"""Mixtures of any distribution, and the assignment of their components to groups."""

import json
from dataclasses import asdict, dataclass, replace

import numpy as np

from mixcount.distributions import deserialize_distribution
from mixcount.distributions._base import Distribution
from mixcount.preprocessing.rows import Rows


@dataclass(frozen=True)
class PointMass:
    """A univariate component with all its probability at one `value`, such as exact zeros."""

    value: float

    def compute_log_density(self, rows: Rows) -> np.ndarray:
        """Return an array (m,) that is 0 where the row's interval contains `value`, and -inf elsewhere."""
        return np.where((rows.lower[:, 0] <= self.value) & (self.value <= rows.upper[:, 0]), 0.0, -np.inf)


@dataclass(frozen=True)
class UniformNoise:
    """A uniform component on a bounding box. It has the same density outside the box, to absorb new outliers."""

    low: tuple[float, ...]  # (d,)
    high: tuple[float, ...]  # (d,)

    @classmethod
    def from_rows(cls, rows: Rows) -> UniformNoise:
        """Return the component on the smallest box that contains the finite bounds of `rows`."""
        lower = upper = rows.values
        if rows.lower is not rows.values:
            lower, upper = (
                np.where(np.isinf(bounds), rows.values, bounds) for bounds in (rows.lower, rows.upper)
            )
        return cls(tuple(np.nanmin(lower, axis=0).tolist()), tuple(np.nanmax(upper, axis=0).tolist()))

    def compute_log_density(self, rows: Rows) -> np.ndarray:
        """Return the sum (m,) over columns of log(interval width / box width). An exact value has width 1."""
        spans = np.subtract(self.high, self.low)
        if rows.lower is rows.values:
            return np.full(len(rows), -np.log(spans).sum())
        widths = rows.upper - rows.lower
        overlaps = np.minimum(rows.upper, self.high) - np.maximum(rows.lower, self.low)
        # The box ends at a censoring limit, so an unbounded interval gets at least 1% of its width.
        unbounded_widths = np.maximum(overlaps, spans / 100)
        widths = np.where(np.isinf(widths), unbounded_widths, np.where(widths > 0, widths, 1.0))
        return np.log(widths / spans).sum(axis=1)


FixedComponent = PointMass | UniformNoise


@dataclass(frozen=True)
class Mixture:
    """S mixtures of one distribution: posterior draws, bootstrap replicates, or a single point estimate.

    Each has K components of `distribution`, then the F `fixed` ones. Padding has weight 0 and valid parameters.
    """

    distribution: Distribution
    weights: np.ndarray  # (S, K + F) the mixing proportions
    parameters: np.ndarray  # (S, K, distribution.vector_length)
    fixed: tuple[FixedComponent, ...] = ()

    @property
    def k(self) -> np.ndarray:
        """The number (S,) of components of `distribution` with a positive weight."""
        return (self.weights[:, : self.parameters.shape[1]] > 0).sum(axis=1)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, selection: np.ndarray | slice) -> Mixture:
        return replace(self, weights=self.weights[selection], parameters=self.parameters[selection])

    def compute_log_terms(self, rows: Rows) -> np.ndarray:
        """Return log(weight_k f_k(row_i)), with shape (S, K + F, m)."""
        k, terms = self.parameters.shape[1], np.zeros((*self.weights.shape, len(rows)))
        is_active = self.weights[:, :k] > 0
        terms[:, :k][is_active] = self.distribution.compute_log_density(rows, self.parameters[is_active])
        for index, component in enumerate(self.fixed, start=k):
            terms[:, index] = component.compute_log_density(rows)
        is_at_point_mass = flag_point_mass_rows(self.distribution, self.fixed, rows)
        if is_at_point_mass.any():
            has_density = np.r_[[True] * k, [isinstance(component, UniformNoise) for component in self.fixed]]
            terms[:, has_density[:, None] & is_at_point_mass] = -np.inf
        with np.errstate(divide="ignore"):
            return terms + np.log(self.weights)[..., None]

    def sample_values(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return values (count, d) drawn from the first mixture, and the index (count,) of each one's component."""
        sizes, k = rng.multinomial(count, self.weights[0] / self.weights[0].sum()), self.parameters.shape[1]
        samples = [
            self.distribution.sample(rng, parameters, size)
            for parameters, size in zip(self.parameters[0], sizes[:k], strict=True)
        ]
        for component, size in zip(self.fixed, sizes[k:], strict=True):
            if isinstance(component, PointMass):
                samples.append(rng.uniform(component.value, component.value, (size, 1)))
            else:
                samples.append(rng.uniform(component.low, component.high, (size, len(component.low))))
        return np.vstack(samples), np.repeat(np.arange(len(sizes)), sizes)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arguments of `from_arrays`, which NumPy can save without pickle."""
        settings = {
            "distribution": self.distribution.to_dict(),
            "fixed": [asdict(component) for component in self.fixed],
        }
        return {
            "settings": np.array(json.dumps(settings)),
            "weights": self.weights,
            "parameters": self.parameters,
        }

    @classmethod
    def from_arrays(cls, settings: np.ndarray, weights: np.ndarray, parameters: np.ndarray) -> Mixture:
        """Return the mixture that `to_arrays` serialized."""
        stored = json.loads(str(settings))
        fixed = [
            PointMass(fields["value"])
            if "value" in fields
            else UniformNoise(tuple(fields["low"]), tuple(fields["high"]))
            for fields in stored["fixed"]
        ]
        return cls(deserialize_distribution(stored["distribution"]), weights, parameters, tuple(fixed))


def flag_point_mass_rows(
    distribution: Distribution, fixed: tuple[FixedComponent, ...], rows: Rows
) -> np.ndarray:
    """Return a mask (m,) of the exact rows at a point mass. A continuous `distribution` gives them probability 0."""
    values = (
        [component.value for component in fixed if isinstance(component, PointMass)]
        if distribution.parts[0].is_continuous
        else []
    )
    return (rows.lower[:, 0] == rows.upper[:, 0]) & np.isin(rows.values[:, 0], values)


@dataclass(frozen=True)
class Grouping:
    """A mixture and the group of each of its K + F components.

    Groups are numbered from 1, in the order of the first column. Group 0 contains the outliers.
    """

    mixture: Mixture
    groups: tuple[int, ...]
    notes: tuple[str, ...] = ()  # to report to the user
    # For each component: the probability that its group is found, at any K.
    stabilities: tuple[float, ...] = ()

    @property
    def k(self) -> int:
        """The number of groups."""
        return max(self.groups)
