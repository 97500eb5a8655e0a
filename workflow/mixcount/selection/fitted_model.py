"""One model's maximum-likelihood fit at one K."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcount.model.em import EMResult
from mixcount.model.mixture import Mixture, UniformNoise
from mixcount.selection.model_space import Model

_MIN_PARTITION_AGREEMENT = 0.95
# A fit has converged if its last EM cycle gained less log likelihood than the larger of these.
_CONVERGED_GAIN = 0.03
_CONVERGED_GAIN_PER_ROW = 1e-5


def count_free_parameters(mixture: Mixture) -> int:
    """Return the number of free parameters of one mixture, with its proportions and the bounds of uniform noise."""
    parameters = mixture.parameters[0]
    shared, per_component, _ = mixture.distribution.count_parameters(parameters)
    bound_count = sum(
        2 * len(component.low) for component in mixture.fixed if isinstance(component, UniformNoise)
    )
    proportion_count = len(parameters) + len(mixture.fixed) - 1
    return shared + len(parameters) * per_component + proportion_count + bound_count


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A local maximum of the likelihood of n observations, which are stored as m weighted rows."""

    model: Model
    optimum: EMResult
    n: float

    @property
    def k(self) -> int:
        """The number of components, excluding fixed ones."""
        return len(self.optimum.parameters)

    @property
    def weighted_responsibilities(self) -> np.ndarray:
        """The responsibilities times the row weights (K, m), excluding fixed components."""
        return self.optimum.weighted_responsibilities[: self.k]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The expected number of observations in each component (K,)."""
        return self.weighted_responsibilities.sum(axis=1)

    @cached_property
    def parameter_count(self) -> int:
        """The number of free parameters."""
        return count_free_parameters(self.mixture)

    @property
    def mixture(self) -> Mixture:
        """The fit as one mixture."""
        return Mixture(
            self.model.distribution, self.optimum.weights, self.optimum.parameters[None], self.model.fixed
        )

    @property
    def is_converged(self) -> bool:
        """Whether EM had stopped improving the fit, at what may be a local maximum."""
        return self.optimum.last_gain < max(_CONVERGED_GAIN, _CONVERGED_GAIN_PER_ROW * self.n)

    @property
    def unconstrained_bic(self) -> float:
        """2 log likelihood - parameters ln n."""
        return 2 * self.optimum.log_likelihood - self.parameter_count * math.log(self.n)

    @cached_property
    def bic(self) -> float:
        """`unconstrained_bic`, or -inf if the fit or a component has too few rows for its parameters."""
        if self.optimum.log_likelihood == -math.inf:
            return -math.inf
        min_size = self.model.distribution.count_parameters(self.optimum.parameters).min_component_size
        if not self.sizes.min() > max(min_size, 0.5):
            return -math.inf
        value_count = self.n * len(self.model.distribution.columns)
        if self.parameter_count > value_count / 2 and not (self.k == 1 and self.model.is_base_model):
            return -math.inf
        return self.unconstrained_bic

    def has_same_partition(self, other: FittedModel) -> bool:
        """Return whether the components of the two fits match one to one, on nearly all rows."""
        other_maxima = other.weighted_responsibilities.max(axis=0)
        contingency = self.weighted_responsibilities @ (other.weighted_responsibilities == other_maxima).T
        is_one_to_one = len(set(contingency.argmax(axis=1).tolist())) == self.k
        matched_weight = contingency.max(axis=1).sum()
        return bool(is_one_to_one and matched_weight > _MIN_PARTITION_AGREEMENT * other_maxima.sum())
