"""Nominal and ordinal responses. A mixture of these distributions is a latent class model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mixcount.distributions._base import ParameterCount
from mixcount.distributions._discrete import Discrete, DiscreteObservations, Support
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

# An initial estimate is shrunk toward the uniform distribution by this much. A split along a column leaves some levels
# empty, and from a probability near 0 EM progresses so slowly that it seems to have converged.
_INITIAL_SHRINKAGE = 0.1


@dataclass(frozen=True)
class Categorical(Discrete):
    """A component is the probability of each level of the first column, then of the second, and so on."""

    name = "categorical"
    display_name = "latent classes"
    column_types = frozenset({"category", "rating"})

    levels: tuple[tuple[float, ...], ...] = ()  # each column's values, ascending
    labels: tuple[tuple[str, ...], ...] = ()
    ordered: tuple[bool, ...] = ()

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        levels, labels = [], []
        for j in columns:
            values = rows.values[:, j]
            names = dataset.categories[j] if dataset.categories else ()
            levels.append(tuple(np.unique(values[~np.isnan(values)]).tolist()))
            labels.append(tuple(names[int(level)] if names else f"{level:g}" for level in levels[-1]))
        ordered = tuple(dataset.kinds[j] != "category" for j in columns)
        return [cls(columns, tuple(levels), tuple(labels), ordered)]

    @cached_property
    def _column_offsets(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.levels)])

    @property
    def vector_length(self) -> int:
        return int(self._column_offsets[-1])

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        return ParameterCount(0, self.vector_length - len(self.columns), 0)

    def prepare_rows(self, rows: Rows) -> DiscreteObservations:
        """Return the rows with each value replaced by the range of level indices that it covers."""
        lower, upper = rows.lower.copy(), rows.upper.copy()
        for j, levels in zip(self.columns, self.levels, strict=True):
            is_observed = ~(np.isinf(lower[:, j]) & np.isinf(upper[:, j]))
            lower[is_observed, j] = np.searchsorted(levels, lower[is_observed, j], side="left")
            upper[is_observed, j] = np.searchsorted(levels, upper[is_observed, j], side="right") - 1
        return super().prepare_rows(replace(rows, lower=lower, upper=upper))

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        parts = []
        for j, levels, ordered in zip(self.columns, self.levels, self.ordered, strict=True):
            x = rows.values[:, [j]]
            parts.append(
                x if ordered or len(levels) == 2 else np.where(np.isnan(x), np.nan, x == np.array(levels))
            )
        return np.hstack(parts)

    def _get_parameter_indices(self, support: Support) -> np.ndarray:
        return self._column_offsets[support.column] + support.value.astype(np.int64)

    def compute_log_mass(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        return np.log(parameters.take(self._get_parameter_indices(support), axis=1))

    def estimate_parameters(
        self, support: Support, weights: np.ndarray, previous: np.ndarray | None
    ) -> np.ndarray:
        probabilities = np.full((len(weights), self.vector_length), 1e-12)
        column_totals = weights.dot(support.column_indicator).take(support.column, axis=1)
        probabilities[:, self._get_parameter_indices(support)] = weights / column_totals
        if previous is None:
            level_counts = np.diff(self._column_offsets)
            probabilities += _INITIAL_SHRINKAGE * (1 / level_counts.repeat(level_counts) - probabilities)
        return probabilities

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        columns = zip(self.levels, np.split(component, self._column_offsets[1:-1]), strict=True)
        return np.column_stack(
            [
                rng.choice(levels, count, p=probabilities / probabilities.sum())
                for levels, probabilities in columns
            ]
        )

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        summary = {}
        for index, (column, probabilities) in enumerate(
            zip(self.columns, np.split(parameters, self._column_offsets[1:-1], axis=1), strict=True)
        ):
            if self.ordered[index]:
                summary["mean", column] = mean = probabilities @ self.levels[index]
                summary["sd", column] = np.sqrt(
                    (probabilities * (np.array(self.levels[index]) - mean[:, None]) ** 2).sum(axis=1)
                )
            else:
                summary |= {
                    (f"p({label})", column): probability
                    for label, probability in zip(self.labels[index], probabilities.T, strict=True)
                }
        return summary
