"""Angles and times of day. Columns are independent within a component."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import i0e, i1e, logsumexp

from mixcount.distributions._base import Distribution, ParameterCount
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

_QUADRATURE_NODE_COUNT = 9  # Gauss-Legendre; an interval is at most a few sds wide
_MAX_CONCENTRATION = 1e7  # an sd of a fiftieth of a degree


class CircularNodes(NamedTuple):
    """Each value as J quadrature nodes on the circle, with their log weights."""

    cosines: np.ndarray  # (d, m, J)
    sines: np.ndarray
    log_weights: np.ndarray
    is_observed: np.ndarray  # (d, m)


@dataclass(frozen=True)
class VonMises(Distribution):
    """A component is kappa cos(direction) in each column, then kappa sin(direction): these are continuous across 0."""

    name = "von_mises"
    display_name = "von Mises"
    column_types = frozenset({"angle"})

    period: float = 2 * math.pi
    max_concentrations: tuple[float, ...] = ()  # each column's largest kappa

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        if dataset.period is None:
            return []
        # The sd is at least half the recording step, or ties would make the likelihood unbounded.
        steps = dataset.step[list(columns)] * 2 * math.pi / dataset.period
        return [
            cls(
                columns,
                dataset.period,
                tuple((1 / np.maximum(steps**2 / 4, 1 / _MAX_CONCENTRATION)).tolist()),
            )
        ]

    @property
    def vector_length(self) -> int:
        return 2 * len(self.columns)

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        return ParameterCount(0, self.vector_length, 3)

    def prepare_rows(self, rows: Rows) -> CircularNodes:
        is_observed = ~np.isnan(rows.values[:, self.columns].T)
        lower, upper = (
            np.where(is_observed, bound[:, self.columns].T, 0.0)[..., None]
            for bound in (rows.lower, rows.upper)
        )
        nodes, weights = np.polynomial.legendre.leggauss(
            _QUADRATURE_NODE_COUNT if (upper > lower).any() else 1
        )
        angles = (lower + (upper - lower) * (nodes + 1) / 2) * 2 * math.pi / self.period
        widths = np.where(upper > lower, upper - lower, 1.0)
        return CircularNodes(
            np.cos(angles), np.sin(angles), np.log(widths * weights / 2 / self.period), is_observed
        )

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        angles = rows.values[:, self.columns] * 2 * math.pi / self.period
        return np.hstack([np.cos(angles), np.sin(angles)])

    def compute_log_likelihood(
        self, prepared: CircularNodes, parameters: np.ndarray
    ) -> tuple[np.ndarray, Any]:
        cosine_terms, sine_terms = (part[..., None, None] for part in np.split(parameters, 2, axis=1))
        kappa = np.hypot(cosine_terms, sine_terms)
        terms = (
            cosine_terms * prepared.cosines
            + sine_terms * prepared.sines
            - kappa
            - np.log(i0e(kappa))
            + prepared.log_weights
        )
        log_likelihoods = logsumexp(terms, axis=3, keepdims=True) if terms.shape[3] > 1 else terms
        return (log_likelihoods[..., 0] * prepared.is_observed).sum(axis=1), np.exp(terms - log_likelihoods)

    def m_step(
        self,
        prepared: CircularNodes,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        weights = (
            weighted_responsibilities[:, None, :, None]
            * prepared.is_observed[..., None]
            * (np.ones(prepared.sines.shape) if previous is None else e_step_cache)
        )
        total = weights.sum(axis=(2, 3)) + 1e-300
        cosine_terms, sine_terms = (
            (weights * part).sum(axis=(2, 3)) / total for part in (prepared.cosines, prepared.sines)
        )
        resultant_length = np.hypot(cosine_terms, sine_terms).clip(1e-9, 1 - 0.5 / _MAX_CONCENTRATION)
        kappa = resultant_length * (2 - resultant_length**2) / (1 - resultant_length**2)
        # Newton's method on I1(kappa) / I0(kappa) = resultant_length; the initial value is exact at 0 and at 1.
        for _ in range(3):
            ratio = i1e(kappa) / i0e(kappa)
            kappa = kappa - np.where(
                kappa < 1e4, (ratio - resultant_length) / np.maximum(1 - ratio**2 - ratio / kappa, 1e-12), 0.0
            )
        scale = np.minimum(kappa, self.max_concentrations) / resultant_length
        return np.hstack([cosine_terms * scale, sine_terms * scale])

    def _to_polar(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean directions, in radians, and the concentrations."""
        cosine_terms, sine_terms = np.split(parameters, 2, axis=-1)
        return np.arctan2(sine_terms, cosine_terms) % (2 * math.pi), np.hypot(cosine_terms, sine_terms)

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        return (
            rng.vonmises(*self._to_polar(component), (count, len(self.columns)))
            / (2 * math.pi)
            % 1
            * self.period
        )

    def compute_cdf(self, parameters: np.ndarray, column: int, x: np.ndarray) -> np.ndarray:
        """Return the cdf (K, len(x)), counted from the angle 0."""
        from scipy.stats import vonmises

        direction, kappa = (part[:, [self.columns.index(column)]] for part in self._to_polar(parameters))
        angles = np.clip(x / self.period, 0, 1) * 2 * math.pi
        return vonmises.cdf(angles - direction, kappa) - vonmises.cdf(-direction, kappa)

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        (direction, kappa), unit = self._to_polar(parameters), self.period / (2 * math.pi)
        circular_sd = np.sqrt(-2 * np.log(np.maximum(i1e(kappa) / i0e(kappa), 1e-300)))
        summary = {"direction": direction * unit, "circular_sd": circular_sd * unit}
        return {
            (name, column): values[:, index]
            for index, column in enumerate(self.columns)
            for name, values in summary.items()
        }
