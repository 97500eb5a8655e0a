"""The interface of a distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mixcount.preprocessing.dataset import ColumnType, Dataset
from mixcount.preprocessing.rows import Rows


class ParameterCount(NamedTuple):
    """The number of free parameters of a mixture, excluding its mixing proportions."""

    shared: int
    per_component: int
    min_component_size: float = 1.0  # a component needs more observations than this


@dataclass(frozen=True)
class Distribution(ABC):
    """A model of some columns. Its fields are settings, and a component is a vector of `vector_length` parameters.

    Rows and results are in the user's units. `parameters` is (K, vector_length), with a row for each component.
    """

    name: ClassVar[str]
    display_name: ClassVar[str]  # completes "the groups are ..."
    column_types: ClassVar[frozenset[ColumnType]]  # that it supports
    is_continuous: ClassVar[bool] = True  # False for a probability mass function on the integers
    extends: ClassVar[str | None] = None  # the name of a simpler distribution that is its limit

    columns: tuple[int, ...]

    @classmethod
    @abstractmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        """Return the settings to try on `rows`, simplest first; none if the distribution cannot model them."""

    @property
    @abstractmethod
    def vector_length(self) -> int:
        """The length of a component's parameter vector."""

    @abstractmethod
    def count_parameters(self, parameters: np.ndarray) -> ParameterCount:
        """Return the number of free parameters."""

    @abstractmethod
    def prepare_rows(self, rows: Rows) -> Any:
        """Return `rows` in the form that `compute_log_likelihood` and `m_step` take."""

    @abstractmethod
    def compute_log_likelihood(self, prepared: Any, parameters: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the log likelihoods (K, m), NaN for infeasible parameters, and a cache for `m_step`.

        An exact value contributes its density or mass, an interval its probability, and a missing value 1.
        """

    @abstractmethod
    def m_step(
        self,
        prepared: Any,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        """Return parameters whose likelihood, under `weighted_responsibilities` (K, m), is at least that of `previous`.

        If `previous` is None, return an initial estimate.
        """

    @abstractmethod
    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        """Return random values (count, columns) from the component with the parameter vector `component`."""

    @abstractmethod
    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        """Return descriptive parameters (K,) by (name, column), with "mean" and "sd" where those are meaningful."""

    def get_choices(self) -> dict[str, str]:
        """Return the settings that distinguish this variant from the others, as text by name."""
        return {}

    def compute_log_variances(self, parameters: np.ndarray) -> np.ndarray | None:
        """Return each component's log variance (K,), averaged over its axes; None if the variance is not free."""
        return None

    def remove_constraints(self) -> Self:
        """Return the univariate variant, with the same vectors, whose variances and shapes are all free."""
        return self

    def compute_coordinates(self, rows: Rows) -> np.ndarray:
        """Return coordinates (m, any) in which similar rows are close, for initialization; NaN where missing."""
        return rows.values[:, self.columns]

    @property
    def parts(self) -> tuple[Distribution, ...]:
        """The independent distributions of which this one is the product."""
        return (self,)

    @property
    def label(self) -> str:
        """The name and the choices, for the table of criteria."""
        return ", ".join([self.name, *self.get_choices().values()])

    def get_part(self, column: int) -> Distribution:
        """Return the part that models `column`."""
        return next(part for part in self.parts if column in part.columns)

    def compute_log_density(self, rows: Rows, parameters: np.ndarray) -> np.ndarray:
        """Return the log likelihoods (K, m) of `rows`, as `compute_log_likelihood` defines them."""
        parameters = np.ascontiguousarray(parameters, float)
        return self.compute_log_likelihood(self.prepare_rows(rows), parameters)[0]

    def compute_density(self, parameters: np.ndarray, column: int, x: np.ndarray) -> np.ndarray:
        """Return the marginal density or mass (K, len(x)) of `column`."""
        points = Rows.from_column_intervals(max(self.columns) + 1, column, x, x)
        return np.exp(self.compute_log_density(points, parameters))

    def compute_cdf(self, parameters: np.ndarray, column: int, x: np.ndarray) -> np.ndarray:
        """Return the marginal cdf (K, len(x)) of `column`."""
        intervals = Rows.from_column_intervals(max(self.columns) + 1, column, np.full(len(x), -np.inf), x)
        return np.minimum(np.exp(self.compute_log_density(intervals, parameters)), 1.0)

    def compute_closed_form_cdf(
        self, get_summary: Callable[[], dict], rows: Rows, column: int, x: np.ndarray
    ) -> np.ndarray | None:
        """Return the cdf (K, m) at `x` (m,), or None if it has no closed form. `get_summary` gives the parameters."""
        return None

    def to_dict(self) -> dict[str, Any]:
        """Return the name and the settings, for JSON."""
        return {"name": self.name, **asdict(self)}
