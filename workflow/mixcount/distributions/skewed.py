"""The normal-inverse-Gaussian: unimodal, with skew and heavy tails, in one column or several.

    x = location + w skew + sqrt(w) Normal(0, spread)        w ~ InverseGaussian(mean 1, shape tail)

It becomes the normal as `tail` grows.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from mixcount.distributions._base import ParameterCount
from mixcount.distributions._continuous import Continuous
from mixcount.distributions._covariance import center_sums
from mixcount.distributions._skewed_m_step import update_shared_shape, update_skews, update_tails
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

Shape = Literal["symmetric", "shared", "own-skew", "own"]
_INITIAL_TAIL = 3.0
# The upper tail of w that a mean on the log scale omits, since it might otherwise be infinite.
_TRIMMED_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Skewed(Continuous):
    """A component is its location (d), flattened spread (d * d), skew (d) and log tail.

    The tail is common unless `shape` is "own". A "shared" skew is proportional to the component's sd.
    """

    name = "skewed"
    display_name = "skewed or heavy-tailed"
    column_types = frozenset({"measurement", "count"})
    extends = "normal"
    has_skew = True

    shape: Shape = "own"

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        # A tail takes hundreds of rows to estimate, so it varies by component only if this distribution is named.
        shapes = [shape for shape in get_args(Shape) if shape != "own" or dataset.distribution == cls.name]
        return [
            replace(variant, shape=shape)
            for variant in super().list_variants(dataset, rows, columns)
            for shape in shapes
            if shape != "shared" or variant.covariance in ("common", "proportional")
        ]

    @property
    def vector_length(self) -> int:
        return super().vector_length + self.d + 1

    def get_choices(self) -> dict[str, str]:
        return {"shape": f"{self.shape} shape"} | super().get_choices()

    def remove_constraints(self) -> Self:
        return replace(super().remove_constraints(), shape="own")

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        shared, per_component, min_size = super().count_parameters(parameters)
        if self.shape == "own":
            return ParameterCount(shared, per_component + self.d + 1, min_size + 2)
        if self.shape == "own-skew":
            return ParameterCount(shared + 1, per_component + self.d, min_size + 1)
        return ParameterCount(shared + 1 + self.d * (self.shape == "shared"), per_component, min_size)

    def update_parameters(self, sums: np.ndarray, parameters: np.ndarray, is_initial: bool) -> None:
        if is_initial:
            parameters[:, self.d * (self.d + 2)] = math.log(_INITIAL_TAIL)
            return super().update_parameters(sums, parameters, is_initial)
        update_tails(sums, parameters, self.shape == "own")
        center_sums(sums, parameters)
        if self.shape == "shared":
            return update_shared_shape(sums, parameters, self.covariance == "proportional", self._floors)
        if self.shape != "symmetric":
            update_skews(sums, parameters)
        return self._update_covariances(sums, parameters, is_initial)

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        tail_index = self.d * (self.d + 2)
        w = rng.wald(1.0, math.exp(component[tail_index]), (count, 1))
        noise = np.sqrt(w) * self._sample_centered_normal(rng, component, count)
        return self._invert_scales(
            component[: self.d] + w * component[tail_index - self.d : tail_index] + noise
        )

    def _decompose_marginal(
        self, parameters: np.ndarray, j: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        d = self.d
        tail = np.exp(parameters[:, [d * (d + 2)]])
        w = np.exp(np.linspace(-1, 1, 41) * np.arccosh(1 + 20 / tail))
        weights = np.exp(-tail * (w + 1 / w - 2) / 2) / np.sqrt(w)
        if self.scales[j].log:
            upper_tails = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
            weights *= upper_tails > _TRIMMED_PROBABILITY * weights.sum(axis=1, keepdims=True)
        means = parameters[:, [j]] + w * parameters[:, [d * (d + 1) + j]]
        return weights / weights.sum(axis=1, keepdims=True), means, w * parameters[:, [d + j * (d + 1)]]
