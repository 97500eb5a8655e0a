"""Models of the mixing proportions, each with its own M-step."""

from abc import ABC, abstractmethod

import numpy as np

from mixcount.numerics.jit import jit

MIN_PROPORTION = 1e-100  # keeps the logarithm finite


class WeightModel(ABC):
    """The mixing proportions of C components in S strata, as a function of a two-dimensional array of parameters.

    A stratum is a set of rows with equal proportions: a level, a pattern of covariates or a known label.
    `strata` (m,) contains each row's index, from 0. The M-step needs only the expected counts in each stratum.
    """

    def __init__(self, strata: np.ndarray) -> None:
        self.strata = strata.astype(np.int64, copy=False)
        self.stratum_count = int(self.strata.max()) + 1

    @abstractmethod
    def initialize(self, proportions: np.ndarray) -> np.ndarray:
        """Return the parameters that give every stratum these `proportions` (C,)."""

    @abstractmethod
    def compute_proportions(self, parameters: np.ndarray) -> np.ndarray:
        """Return the mixing proportions (S, C). A zero excludes the component from the stratum."""

    @abstractmethod
    def m_step(self, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return the parameters that maximize sum(counts * log(proportions)), for expected `counts` (S, C).

        An iterative method starts from the current `parameters`.
        """

    def project(self, extrapolated: np.ndarray, feasible: np.ndarray) -> np.ndarray:
        """Return valid parameters near `extrapolated`, which may be overwritten. `feasible` is the last EM iterate."""
        return extrapolated


class LevelWeights(WeightModel):
    """Free proportions in each level of a factor. The parameters (S, C) are the proportions."""

    def initialize(self, proportions: np.ndarray) -> np.ndarray:
        """Return `proportions` once for each level."""
        return np.repeat(proportions[None], self.stratum_count, axis=0)

    def compute_proportions(self, parameters: np.ndarray) -> np.ndarray:
        """Return the parameters."""
        return parameters

    def m_step(self, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return each level's counts divided by their sum."""
        return _normalize_counts(counts)

    def project(self, extrapolated: np.ndarray, feasible: np.ndarray) -> np.ndarray:
        """Return `extrapolated`, raised to at least a tenth of `feasible` and normalized."""
        _project_to_simplex(extrapolated, feasible)
        return extrapolated


class ConstantWeights(LevelWeights):
    """The same proportions (1, C) for all rows."""

    def __init__(self, row_count: int) -> None:
        super().__init__(np.zeros(row_count, np.int64))


@jit
def _normalize_counts(counts: np.ndarray) -> np.ndarray:
    proportions = np.empty(counts.shape)
    for stratum in range(len(counts)):
        total = 0.0
        for k in range(counts.shape[1]):
            total += counts[stratum, k]
        for k in range(counts.shape[1]):
            proportions[stratum, k] = max(counts[stratum, k] / total, MIN_PROPORTION)
    return proportions


@jit
def _project_to_simplex(proportions: np.ndarray, feasible: np.ndarray) -> None:
    for stratum in range(len(proportions)):
        total = 0.0
        for k in range(proportions.shape[1]):
            proportions[stratum, k] = max(proportions[stratum, k], feasible[stratum, k] / 10)
            total += proportions[stratum, k]
        for k in range(proportions.shape[1]):
            proportions[stratum, k] /= total
