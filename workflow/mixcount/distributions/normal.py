"""The normal distribution, in one column or several."""

from dataclasses import dataclass

import numpy as np

from mixcount.distributions._continuous import Continuous


@dataclass(frozen=True)
class Normal(Continuous):
    """A component is its mean and its flattened covariance. Ordinal columns are a thresholded latent normal."""

    name = "normal"
    display_name = "normal"
    column_types = frozenset({"measurement", "count", "rating", "category"})

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        return self._invert_scales(component[: self.d] + self._sample_centered_normal(rng, component, count))

    def _decompose_marginal(
        self, parameters: np.ndarray, j: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return np.ones((len(parameters), 1)), parameters[:, [j]], parameters[:, [self.d + j * (self.d + 1)]]
