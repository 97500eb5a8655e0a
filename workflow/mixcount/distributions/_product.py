"""The product of distributions of different columns, which are independent within a component."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mixcount.distributions._base import Distribution, ParameterCount
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows


@dataclass(frozen=True)
class Product(Distribution):
    """A component's vector is the concatenation of those of the factors."""

    name = "mixed"
    factors: tuple[Distribution, ...]

    @classmethod
    def from_factors(cls, *factors: Distribution) -> Distribution:
        """Return the product of `factors`, or the factor itself if there is only one."""
        columns = tuple(sorted(column for factor in factors for column in factor.columns))
        return factors[0] if len(factors) == 1 else cls(columns, factors)

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        return []

    @property
    def parts(self) -> tuple[Distribution, ...]:
        return self.factors

    @property
    def vector_length(self) -> int:
        return sum(factor.vector_length for factor in self.factors)

    @property
    def label(self) -> str:
        return " with ".join(factor.label for factor in self.factors)

    def _split_parameters(self, parameters: np.ndarray) -> Iterator[tuple[Distribution, np.ndarray]]:
        """Yield each factor with its slice of `parameters` (..., vector_length)."""
        start = 0
        for factor in self.factors:
            yield factor, np.ascontiguousarray(parameters[..., start : start + factor.vector_length])
            start += factor.vector_length

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        counts = (factor.count_parameters(part) for factor, part in self._split_parameters(parameters))
        shared, per_component, min_sizes = zip(*counts, strict=True)
        return ParameterCount(sum(shared), sum(per_component), max(min_sizes))

    def prepare_rows(self, rows: Rows) -> list[Any]:
        return [factor.prepare_rows(rows) for factor in self.factors]

    def compute_log_likelihood(self, prepared: list[Any], parameters: np.ndarray) -> tuple[np.ndarray, Any]:
        results = [
            factor.compute_log_likelihood(observations, part)
            for observations, (factor, part) in zip(prepared, self._split_parameters(parameters), strict=True)
        ]
        return np.sum([terms for terms, _ in results], axis=0), [cache for _, cache in results]

    def m_step(
        self,
        prepared: list[Any],
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        previous_parts = [
            None if previous is None else part
            for _, part in self._split_parameters(np.empty(0) if previous is None else previous)
        ]
        arguments = zip(self.factors, prepared, previous_parts, e_step_cache or previous_parts, strict=True)
        return np.hstack(
            [
                factor.m_step(observations, weighted_responsibilities, part, cache)
                for factor, observations, part, cache in arguments
            ]
        )

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        values = np.hstack(
            [factor.sample(rng, part, count) for factor, part in self._split_parameters(component)]
        )
        return values[:, np.argsort([column for factor in self.factors for column in factor.columns])]

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        items = [
            item
            for factor, part in self._split_parameters(parameters)
            for item in factor.summarize_parameters(part).items()
        ]
        return dict(sorted(items, key=lambda item: item[0][1]))

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        return np.hstack([factor.compute_coordinates(rows) for factor in self.factors])

    def compute_density(self, parameters: np.ndarray, column: int, x: np.ndarray) -> np.ndarray:
        return next(
            factor.compute_density(part, column, x)
            for factor, part in self._split_parameters(parameters)
            if column in factor.columns
        )

    def compute_cdf(self, parameters: np.ndarray, column: int, x: np.ndarray) -> np.ndarray:
        return next(
            factor.compute_cdf(part, column, x)
            for factor, part in self._split_parameters(parameters)
            if column in factor.columns
        )

    def to_dict(self) -> dict[str, Any]:
        return {"parts": [factor.to_dict() for factor in self.factors]}
