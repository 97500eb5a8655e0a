"""Successes out of a known number of trials."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc

from mixcount.distributions._base import ParameterCount
from mixcount.distributions._discrete import Discrete, Support
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows


@dataclass(frozen=True)
class Binomial(Discrete):
    """A component is its success probability in each column."""

    name = "binomial"
    display_name = "binomial"
    column_types = frozenset({"successes"})

    trials: tuple[int, ...]  # each column's median, for rows without a number of trials

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        observed_trials = [trials[trials > 0] for trials in rows.trials[:, columns].T]
        if not all(map(len, observed_trials)):
            return []
        return [cls(columns, tuple(int(np.median(trials)) for trials in observed_trials))]

    @property
    def vector_length(self) -> int:
        return len(self.columns)

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        return ParameterCount(0, self.vector_length, 0)

    def _get_trials(self, rows: Rows) -> np.ndarray:
        trials = rows.trials[:, self.columns]
        return np.where(trials > 0, trials, self.trials)

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        return np.arcsin(np.sqrt(rows.values[:, self.columns] / self._get_trials(rows)))

    def compute_log_mass(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        log_p, log_q = (
            logs.take(support.column, axis=1) for logs in (np.log(parameters), np.log1p(-parameters))
        )
        return (
            support.log_binomial_coefficients
            + support.value * log_p
            + (support.trials - support.value) * log_q
        )

    def estimate_parameters(
        self, support: Support, weights: np.ndarray, previous: np.ndarray | None
    ) -> np.ndarray:
        probabilities = (
            (weights * support.value)
            @ support.column_indicator
            / ((weights * support.trials) @ support.column_indicator)
        )
        return probabilities.clip(1e-12, 1 - 1e-12)

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        return rng.binomial(self.trials, component, (count, self.vector_length)).astype(float)

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        return {("probability", column): parameters[:, index] for index, column in enumerate(self.columns)}

    def compute_closed_form_cdf(
        self, get_summary: Callable[[], dict], rows: Rows, column: int, x: np.ndarray
    ) -> np.ndarray:
        probabilities, successes = get_summary()["probability", column][:, None], np.floor(x)
        trials = self._get_trials(rows)[:, self.columns.index(column)]
        is_interior = (successes >= 0) & (successes < trials)
        return np.where(
            is_interior, betainc(trials - successes, successes + 1, 1 - probabilities), successes >= 0
        )
