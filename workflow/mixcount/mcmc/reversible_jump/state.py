"""The model of Richardson and Green (1997), and the state and likelihood of its reversible-jump sampler.

    k ~ Uniform{1..max_k}    weights ~ Dirichlet(1)    mean ~ Normal(mean_center, mean_sd^2)
    1 / variance ~ Gamma(2, rate beta), truncated at `max_precision`    beta ~ Gamma(g, rate h)

In the paper's notation, `mean_center` is xi, `mean_sd` is kappa^(-1/2) and `PRECISION_SHAPE` is alpha.
The state has no allocations. It caches each component's density at each value, so a jump computes only one or two
new rows of densities, and its acceptance ratio uses the mixture likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.numerics.elementary import exp
from mixcount.numerics.jit import jit_inline
from mixcount.numerics.records import pass_by_reference

PRECISION_SHAPE = 2.0  # `compute_log_truncation_mass` is valid for this value only

_LOG_2 = math.log(2.0)
# Keeps every density positive. A state with a value 24 sds from every component has negligible posterior probability.
_MIN_EXPONENT = -300.0


class JumpPrior(NamedTuple):
    """The constants of the model."""

    max_k: int
    mean_center: float
    mean_sd: float
    g: float
    h: float
    max_precision: float


@pass_by_reference
class JumpState(NamedTuple):
    """The arrays of one chain. The components are unordered in the first k slots; proposals use the next two."""

    y: np.ndarray  # (n,)
    k: np.ndarray  # (1,)
    beta: np.ndarray  # (1,)
    log_likelihood: np.ndarray  # (1,) without the constant -n log(2 pi) / 2
    weights: np.ndarray  # (max_k + 2,)
    means: np.ndarray  # (max_k + 2,)
    variances: np.ndarray  # (max_k + 2,)
    densities: np.ndarray  # (max_k + 2, n) without the factor 1 / sqrt(2 pi)
    # Scratch arrays.
    proposed_weights: np.ndarray  # (max_k + 2,)
    mixture_density: np.ndarray  # (n,)
    labels: np.ndarray  # (n,)
    moments: np.ndarray  # (max_k, 3)


def initialize_state(y: np.ndarray, prior: JumpPrior, means: np.ndarray, variance: float) -> JumpState:
    """Return a state with these `means` (k,) and equal weights and variances. `recompute_densities` completes it."""
    n, k, slot_count = len(y), len(means), prior.max_k + 2
    return JumpState(
        y=np.array(y, float),
        k=np.array([k]),
        beta=np.array([PRECISION_SHAPE * variance]),
        log_likelihood=np.zeros(1),
        weights=np.full(slot_count, 1 / k),
        means=np.pad(means, (0, slot_count - k)),
        variances=np.full(slot_count, max(variance, 1 / prior.max_precision)),
        densities=np.zeros((slot_count, n)),
        proposed_weights=np.zeros(slot_count),
        mixture_density=np.zeros(n),
        labels=np.zeros(n, np.int64),
        moments=np.zeros((prior.max_k, 3)),
    )


@jit_inline
def compute_log_truncation_mass(prior: JumpPrior, beta: float) -> float:
    """Return log P(precision < max_precision) = log(1 - (1 + x) exp(-x)), where x = beta max_precision."""
    x = beta * prior.max_precision
    if x < 1e-4:  # a series, since the exact formula suffers from cancellation
        return 2 * math.log(x) - _LOG_2 - 2 * x / 3
    return math.log1p(-(1 + x) * math.exp(-x)) if x < 50 else 0.0


@jit_inline
def set_component(state: JumpState, j: int, mean: float, variance: float) -> None:
    """Write a mean, a variance and the resulting density at each value to slot j."""
    state.means[j], state.variances[j] = mean, variance
    inverse_sd, coefficient = 1 / math.sqrt(variance), -0.5 / variance
    y, density = state.y, state.densities[j]
    for i in range(len(y)):
        density[i] = inverse_sd * exp(max(coefficient * (y[i] - mean) ** 2, _MIN_EXPONENT))


@jit_inline
def compute_log_likelihood(state: JumpState, weights: np.ndarray, slot_count: int) -> float:
    """Return sum_i log(sum_j weights[j] densities[j, i]) for j < `slot_count`. Also fills `state.mixture_density`."""
    mixture_density = state.mixture_density
    for i in range(len(mixture_density)):
        mixture_density[i] = 0.0
    for j in range(slot_count):
        weight, density = weights[j], state.densities[j]
        if weight > 0:
            for i in range(len(mixture_density)):
                mixture_density[i] += weight * density[i]
    return _sum_logs(mixture_density)


@jit_inline
def _sum_logs(values: np.ndarray) -> float:
    """Return sum(log(values)) with one logarithm per 1,000 values: add the binary exponents, multiply the mantissas."""
    log_sum = 0.0
    for start in range(0, len(values), 1000):
        block = values[start : start + 1000]
        exponent_sum, mantissa_product = np.int64(0), 1.0
        for i in range(len(block)):
            bits = np.float64(block[i]).view(np.int64)
            exponent_sum += (bits >> 52) - 1023
            mantissa_product *= np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
        log_sum += exponent_sum * _LOG_2 + math.log(mantissa_product)
    return log_sum


@jit_inline
def recompute_densities(state: JumpState) -> None:
    """Recompute `state.densities` and `state.log_likelihood` from the current parameters."""
    for j in range(state.k[0]):
        set_component(state, j, state.means[j], state.variances[j])
    state.log_likelihood[0] = compute_log_likelihood(state, state.weights, state.k[0])
