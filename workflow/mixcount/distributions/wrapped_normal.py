"""Angles that are correlated with each other or with measurements: a normal whose angles are taken modulo the period.

The density sums the normal's over the windings of the angles (Mardia and Jupp 2000, section 3.5.7). The sum keeps the
winding nearest to the mean, and those that move one angle to its second nearest. That omits only the probability of an
angle a whole period from its mean, or of two angles more than half a period from theirs.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from mixcount.distributions._base import Distribution, ParameterCount
from mixcount.distributions._continuous import compute_variance_floor, list_scale_variants
from mixcount.distributions._covariance import Covariance
from mixcount.distributions._gaussian import PreparedObservations
from mixcount.distributions._scale import Scale
from mixcount.distributions.normal import Normal
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

_COVARIANCES: tuple[Covariance, ...] = ("common", "proportional", "free")


@dataclass(frozen=True)
class WrappedNormal(Distribution):
    """A component is that of the `unwrapped` normal, on whose scales the angles are in radians."""

    name = "wrapped_normal"
    display_name = "wrapped normal"
    column_types = frozenset({"angle", "measurement"})

    unwrapped: Normal
    angle_indices: tuple[int, ...]  # within `columns`

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        angles = [j for j in columns if dataset.kinds and dataset.kinds[j] == "angle"]
        # One angle has no correlation, and by default the von Mises distribution models it.
        if not (angles and dataset.period) or (len(columns) == 1 and dataset.distribution != cls.name):
            return []
        measured = tuple(j for j in columns if j not in angles)
        radians = Scale(0.0, dataset.period / math.tau)
        variants = []
        for measured_scales in list_scale_variants(dataset, rows, measured):
            scales_by_column = dict(zip(measured, measured_scales, strict=True))
            scales = tuple(scales_by_column.get(j, radians) for j in columns)
            floor = tuple(
                compute_variance_floor(dataset, rows, *pair) for pair in zip(columns, scales, strict=True)
            )
            variants += [
                cls(columns, Normal(columns, scales, covariance, floor), tuple(map(columns.index, angles)))
                for covariance in _COVARIANCES[: 2 + (len(columns) > 1)]
            ]
        return variants

    @property
    def vector_length(self) -> int:
        return self.unwrapped.vector_length

    def get_choices(self) -> dict[str, str]:
        return self.unwrapped.get_choices()

    def remove_constraints(self) -> Self:
        return replace(self, unwrapped=self.unwrapped.remove_constraints())

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        return self.unwrapped.count_parameters(parameters)

    def compute_log_variances(self, parameters: np.ndarray) -> np.ndarray | None:
        return self.unwrapped.compute_log_variances(parameters)

    def prepare_rows(self, rows: Rows) -> PreparedObservations:
        return self.unwrapped.prepare_rows(rows)

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        z = self.unwrapped.compute_coordinates(rows)
        angles = z[:, self.angle_indices]
        return np.hstack([np.cos(angles), np.sin(angles), np.delete(z, self.angle_indices, axis=1)])

    def _unwrap_observations(
        self, observations: PreparedObservations, parameters: np.ndarray
    ) -> list[PreparedObservations]:
        """Return (1 + angles) m rows for each component: the nearest winding, then each angle's second nearest."""
        winding_count, (d, m) = 1 + len(self.angle_indices), observations.midpoints.shape
        shifts, exclusions = np.zeros((len(parameters), d, winding_count, m)), np.zeros((winding_count, m))
        for winding, j in enumerate(self.angle_indices, start=1):
            turns = (parameters[:, j, None] - observations.midpoints[j]) / math.tau
            nearest = np.rint(turns)
            shifts[:, j] = math.tau * nearest[:, None]
            shifts[:, j, winding] += np.copysign(math.tau, turns - nearest)
            exclusions[winding, np.isinf(observations.lower[j])] = -np.inf  # a missing angle has one winding
        midpoints, lower, upper = (
            (z[:, None] + shifts).reshape(len(parameters), d, -1)
            for z in (observations.midpoints, observations.lower, observations.upper)
        )
        repeated = observations._replace(
            error_variances=np.tile(observations.error_variances, winding_count),
            log_offsets=(observations.log_offsets + exclusions).ravel(),
            max_widths=np.tile(observations.max_widths, winding_count),
        )
        if len(observations.exact_log_offsets):
            repeated = repeated._replace(
                exact_log_offsets=(observations.exact_log_offsets + exclusions).ravel(),
                column_orders=np.tile(observations.column_orders, (winding_count, 1)),
                value_counts=np.tile(observations.value_counts, (winding_count, 1)),
            )
        return [
            repeated._replace(midpoints=midpoints[k], lower=lower[k], upper=upper[k])
            for k in range(len(parameters))
        ]

    def compute_log_likelihood(
        self, prepared: PreparedObservations, parameters: np.ndarray
    ) -> tuple[np.ndarray, Any]:
        """Return the log likelihoods (K, m), with the windings, their E-steps and their probabilities."""
        windings = self._unwrap_observations(prepared, parameters)
        log_densities, e_steps = zip(
            *(
                self.unwrapped.compute_log_likelihood(observations, parameters[k : k + 1])
                for k, observations in enumerate(windings)
            ),
            strict=True,
        )
        terms = np.array(log_densities).reshape(len(parameters), 1 + len(self.angle_indices), -1)
        maxima = np.maximum(terms.max(axis=1, keepdims=True), -1e300)
        # The floor of the exponent avoids subnormal numbers, which are slow.
        ratios = np.exp(np.maximum(terms - maxima, -100.0))
        totals = ratios.sum(axis=1, keepdims=True)
        return terms.max(axis=1) + np.log(totals[:, 0]), (windings, e_steps, ratios / totals)

    def m_step(
        self,
        prepared: PreparedObservations,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        parameters = (
            np.zeros((len(weighted_responsibilities), self.vector_length))
            if previous is None
            else previous.copy()
        )
        if previous is None:  # the initial estimate takes the winding nearest to the circular mean
            for j in self.angle_indices:
                resultants = weighted_responsibilities @ (
                    np.exp(1j * prepared.midpoints[j]) * np.isfinite(prepared.lower[j])
                )
                parameters[:, j] = np.angle(resultants)
            e_step_cache = (
                self._unwrap_observations(prepared, parameters),
                [None] * len(parameters),
                np.eye(1 + len(self.angle_indices), 1),
            )
        windings, e_steps, probabilities = e_step_cache
        weights = (weighted_responsibilities[:, None] * probabilities).reshape(
            len(weighted_responsibilities), 1, -1
        )
        sums = [
            self.unwrapped.accumulate_sums(observations, weights[k], parameters[k : k + 1], e_steps[k])
            for k, observations in enumerate(windings)
        ]
        self.unwrapped.update_parameters(np.concatenate(sums), parameters, previous is None)
        return parameters

    def _get_period(self, index: int) -> float:
        return self.unwrapped.scales[index].spread * math.tau

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        values = self.unwrapped.sample(rng, component, count)
        values[:, self.angle_indices] %= self._get_period(self.angle_indices[0])
        return values

    def compute_cdf(self, parameters: np.ndarray, column: int, x: np.ndarray) -> np.ndarray:
        """Return the cdf (K, len(x)); that of an angle is counted from 0."""
        index = self.columns.index(column)
        if index not in self.angle_indices:
            return self.unwrapped.compute_cdf(parameters, column, x)
        summary, period = self.summarize_parameters(parameters), self._get_period(index)
        means, sds = (summary[name, column][:, None, None] for name in ("direction", "circular_sd"))
        starts = period * np.arange(-3, 4)[:, None] - means
        return (ndtr((starts + np.clip(x, 0, period)) / sds) - ndtr(starts / sds)).sum(axis=1)

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        """Return the normal's summary; an angle's mean is its direction, and its sd is exactly its circular sd."""
        summary = {}
        for (name, column), values in self.unwrapped.summarize_parameters(parameters).items():
            if (index := self.columns.index(column)) not in self.angle_indices:
                summary[name, column] = values
            elif name == "mean":
                summary["direction", column] = values % self._get_period(index)
            else:
                summary["circular_sd", column] = values
        return summary
