"""Counts of independent events."""

from dataclasses import dataclass

import numpy as np

from mixcount.distributions._base import ParameterCount
from mixcount.distributions._discrete import Discrete, Support


@dataclass(frozen=True)
class Poisson(Discrete):
    """A component is its rate in each column."""

    name = "poisson"
    display_name = "Poisson counts"
    column_types = frozenset({"count"})

    @property
    def vector_length(self) -> int:
        return len(self.columns)

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        return ParameterCount(0, self.vector_length, 0)

    def compute_log_mass(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        rates, log_rates = (
            parameters.take(support.column, axis=1),
            np.log(parameters).take(support.column, axis=1),
        )
        return support.value * log_rates - rates - support.log_factorials

    def estimate_parameters(
        self, support: Support, weights: np.ndarray, previous: np.ndarray | None
    ) -> np.ndarray:
        return (weights * support.value) @ support.column_indicator / (weights @ support.column_indicator)

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        return rng.poisson(component, (count, self.vector_length)).astype(float)

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        summary = {"mean": parameters, "sd": np.sqrt(parameters.clip(0))}
        return {
            (name, column): values[:, index]
            for index, column in enumerate(self.columns)
            for name, values in summary.items()
        }
