"""The base of the distributions that have a location and a shape in each column."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np

from mixcount.distributions._base import Distribution, ParameterCount


@dataclass(frozen=True)
class LocationShape(Distribution):
    """A component is its location in each column, then its shape in each, which all components may share."""

    # The `min_component_size` if the shape is shared; an own shape adds 2.
    min_shared_size: ClassVar[float] = 0

    shape: Literal["shared", "own"] = field(default="own", kw_only=True)

    def list_shape_variants(self) -> list[Self]:
        """Return this distribution with a shared shape, and with each component's own."""
        return [replace(self, shape="shared"), self.remove_constraints()]

    @property
    def vector_length(self) -> int:
        return 2 * len(self.columns)

    def get_choices(self) -> dict[str, str]:
        return {"shape": f"{self.shape} shape"}

    def remove_constraints(self) -> Self:
        return replace(self, shape="own")

    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        d = len(self.columns)
        if self.shape == "shared":
            return ParameterCount(d, d, self.min_shared_size)
        return ParameterCount(0, 2 * d, self.min_shared_size + 2)
