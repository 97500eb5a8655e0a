"""The normal linear mixed model, of which a regression and a trajectory are cases.

A unit (a row, or a subject) has n measurements of d responses, Y = X B + Z b + E. Z is q of the p terms in X, the
random effects are b = L u with u ~ N(0, I), and the rows of E are N(0, S). The likelihood depends on a unit only
through G = [X, Y]' [X, Y]. All parameters are in the standardized units of the `Design`.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from mixcount.distributions._base import Distribution, ParameterCount
from mixcount.distributions._linear_kernels import compute_posterior, update_parameters
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.design import Design
from mixcount.preprocessing.rows import Rows

MIN_GROUP_SIZE = 3  # units
_MIN_VARIANCE = 1e-10  # sums of squares that are computed from G have no precision below this


class EffectPosterior(NamedTuple):
    """The distances of m units from K components, and the posterior of u, whose length is r = q d."""

    distances: np.ndarray  # (K, m) the squared Mahalanobis distance of Y from X B
    means: np.ndarray  # (K, r, m)
    covariances: np.ndarray  # (K, r, r, m), or (1, r, r, m) if the components share their variances


_NO_POSTERIOR = EffectPosterior(*(np.empty((0,) * rank) for rank in (2, 3, 4)))


@dataclass(frozen=True)
class LinearModel(Distribution):
    """A component is B (p, d), S (d, d) and L (q, r, d). It models the responses given the predictors."""

    column_types = frozenset()  # the design selects it, not the types of the columns

    design: Design
    floor: tuple[float, ...]  # (d,) the minimum residual variances
    covariance: Literal["common", "free"] = "common"  # whether the components share S and L
    random_terms: tuple[int, ...] = ()  # the q indices of Z in X

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return the variant with common variances and no random effects.

        The residual SD is at least half the recording step. A narrower component would fit one recorded value.
        """
        design = dataset.design
        assert design is not None
        d = len(design.responses)
        floor = np.maximum((dataset.step[:d] / 2 / design.scales[:d]) ** 2, _MIN_VARIANCE)
        return cls(tuple(range(len(dataset.columns))), design, tuple(floor.tolist()))

    @abstractmethod
    def compute_products(self, rows: Rows) -> np.ndarray:
        """Return G (p + d, p + d, m) for each of `rows`."""

    @cached_property
    def dimensions(self) -> tuple[int, int, int]:
        """The numbers p, q and d of terms, random terms and responses."""
        return len(self.design.terms), len(self.random_terms), len(self.design.responses)

    @property
    def vector_length(self) -> int:
        p, q, d = self.dimensions
        return p * d + d * d + (q * d) ** 2

    def split_parameters(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return B (K, p, d), S (K, d, d) and L (K, q, r, d)."""
        (p, q, d), k = self.dimensions, len(parameters)
        return (
            parameters[:, : p * d].reshape(k, p, d),
            parameters[:, p * d : (p + d) * d].reshape(k, d, d),
            parameters[:, (p + d) * d :].reshape(k, q, q * d, d),
        )

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        p, q, d = self.dimensions
        variance_count = math.comb(d + 1, 2) + math.comb(q * d + 1, 2)
        if self.covariance == "common":
            # A regression passes through any p rows, so a group needs as many again.
            min_size = MIN_GROUP_SIZE if self.design.subject else max(MIN_GROUP_SIZE, 2 * p)
            return ParameterCount(variance_count, p * d, min_size - 0.5)
        return ParameterCount(0, p * d + variance_count, max(2 * (p + d), 3 * (q + 1) * d))

    def get_choices(self) -> dict[str, str]:
        return {"covariance": f"{self.covariance} variance"}

    @cached_property
    def _kernel_settings(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The random terms, the floor, and the constant that a measurement adds to -2 log likelihood."""
        d = self.dimensions[2]
        constant = d * math.log(2 * math.pi) + 2 * float(np.log(self.design.scales[:d]).sum())
        return np.array(self.random_terms, np.int64), np.array(self.floor), constant

    def prepare_rows(self, rows: Rows) -> np.ndarray:
        """Return G (p + d, p + d, m). An incomplete row has no measurement."""
        products = np.ascontiguousarray(self.compute_products(rows))
        products[..., np.isnan(rows.values).any(axis=1)] = 0.0
        return products

    def compute_log_likelihood(
        self, prepared: np.ndarray, parameters: np.ndarray
    ) -> tuple[np.ndarray, EffectPosterior]:
        (terms, floor, constant), is_common = self._kernel_settings, self.covariance == "common"
        log_likelihoods, *posterior = compute_posterior(
            prepared, terms, len(floor), constant, is_common, parameters
        )
        return log_likelihoods, EffectPosterior(*posterior)

    def compute_p_values(self, rows: Rows, parameters: np.ndarray) -> np.ndarray:
        """Return the probability (K, m) of a larger Mahalanobis distance, which is chi-squared with n d degrees."""
        products = self.prepare_rows(rows)
        distances = self.compute_log_likelihood(products, parameters)[1].distances
        return chdtrc((products[0, 0] * self.dimensions[2]).clip(1), distances.clip(0))

    def m_step(
        self,
        prepared: np.ndarray,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: EffectPosterior | None,
    ) -> np.ndarray:
        (terms, floor, _), is_common = self._kernel_settings, self.covariance == "common"
        _, means, covariances = e_step_cache or _NO_POSTERIOR
        return update_parameters(
            prepared, terms, floor, is_common, weighted_responsibilities, means, covariances
        )

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        raise TypeError(f"a {self.name} is conditional on its design, so it defines no distribution of rows")

    def compute_means(self, parameters: np.ndarray, measurements: np.ndarray) -> np.ndarray:
        """Return the expected responses (K, N, d) at the predictors of `measurements` (N, v), in the user's units."""
        p, _, d = self.dimensions
        means = self.design.build_matrix(measurements)[:, :p] @ self.split_parameters(parameters)[0]
        return means * self.design.scales[:d] + self.design.centers[:d]

    def list_coefficient_names(self) -> dict[str, str]:
        """Return the name of each term's coefficient in `summarize_parameters`, by term."""
        intercept, *others = self.design.terms
        return {intercept: intercept} | {term: f"slope({term})" for term in others}

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        d, terms = self.dimensions[2], list(self.random_terms)
        coefficients, residual_covariances, loadings = self.split_parameters(parameters)
        conversion, scales = self.design.build_term_conversion(), np.array(self.design.scales[:d])
        coefficients = conversion @ coefficients * scales
        coefficients[:, 0] += self.design.centers[:d]
        names = list(self.list_coefficient_names().values())
        summary = dict(zip(names, coefficients.swapaxes(0, 1), strict=True))
        summary["residual_sd"] = np.sqrt(np.diagonal(residual_covariances, axis1=1, axis2=2)) * scales
        for term in terms:
            converted = np.einsum("a,kasj->ksj", conversion[term, terms], loadings)
            summary[f"{names[term]}_sd"] = np.linalg.norm(converted, axis=1) * scales
        return {(name, j): values[:, j] for j in range(d) for name, values in summary.items()}
