"""The moves that change k: split and combine, birth and death (Richardson and Green 1997, section 3.2).

The proposals are theirs, but the allocations are summed out (Cappe, Robert and Ryden 2003), so none is proposed and
a death may remove any component, not only an empty one. Each move and its reverse are attempted equally often, and
the prior on k is uniform, so both cancel. Each log ratio is that of the move from k to k + 1 components.
"""

import math

import numpy as np

from mixcount.mcmc.reversible_jump.gibbs import draw_truncated_gamma
from mixcount.mcmc.reversible_jump.state import (
    PRECISION_SHAPE,
    JumpPrior,
    JumpState,
    compute_log_likelihood,
    compute_log_truncation_mass,
    set_component,
)
from mixcount.numerics.jit import jit_inline

Component = tuple[float, float, float]  # weight, mean, variance


@jit_inline
def attempt_split(rng: np.random.Generator, state: JumpState, prior: JumpPrior) -> None:
    """Attempt to split a component into two adjacent ones that preserve its weight, mean and variance.

    u1, u2 ~ Beta(2, 2) and u3 ~ Uniform(0, 1) divide the weight, separate the means and divide the variance.
    """
    k = state.k[0]
    if k == prior.max_k:
        return
    j = int(rng.random() * k)
    weight, mean, variance = combined = _get_component(state, j)
    u1, u2, u3 = _draw_beta_2_2(rng), _draw_beta_2_2(rng), rng.random()
    between_sd, sqrt_weight_ratio = u2 * math.sqrt(variance), math.sqrt((1 - u1) / u1)
    within_variance = (1 - u2**2) * variance
    lower = (weight * u1, mean - between_sd * sqrt_weight_ratio, within_variance * u3 / u1)
    upper = (weight * (1 - u1), mean + between_sd / sqrt_weight_ratio, within_variance * (1 - u3) / (1 - u1))
    if not min(lower[2], upper[2]) * prior.max_precision > 1:
        return
    for other in range(k):
        if other != j and lower[1] <= state.means[other] <= upper[1]:
            return  # only adjacent components are combined, so this split would not be reversible
    _propose_scaled_weights(state, 1.0)
    state.proposed_weights[j] = 0.0
    _propose_component(state, k, lower)
    _propose_component(state, k + 1, upper)
    _accept_or_reject(
        rng, state, k + 2, _compute_split_log_ratio(prior, state.beta[0], k, combined, lower, upper)
    )


@jit_inline
def attempt_combine(rng: np.random.Generator, state: JumpState, prior: JumpPrior) -> None:
    """Attempt to combine two components with adjacent means, matching their first two moments."""
    k = state.k[0]
    if k == 1:
        return
    lower_index = upper_index = -1
    while upper_index < 0:  # the component with the largest mean has no upper neighbor
        lower_index = int(rng.random() * k)
        upper_index = _find_upper_neighbor(state, lower_index)
    lower, upper = _get_component(state, lower_index), _get_component(state, upper_index)
    weight, mean_difference = lower[0] + upper[0], upper[1] - lower[1]
    u1 = lower[0] / weight
    mean = upper[1] - u1 * mean_difference
    variance = u1 * lower[2] + (1 - u1) * upper[2] + u1 * (1 - u1) * mean_difference**2
    combined = (weight, mean, variance)
    _propose_scaled_weights(state, 1.0)
    state.proposed_weights[lower_index] = state.proposed_weights[upper_index] = 0.0
    _propose_component(state, k, combined)
    log_ratio = -_compute_split_log_ratio(prior, state.beta[0], k - 1, combined, lower, upper)
    _accept_or_reject(rng, state, k + 1, log_ratio)


@jit_inline
def _compute_split_log_ratio(
    prior: JumpPrior, beta: float, k: int, combined: Component, lower: Component, upper: Component
) -> float:
    """Return log(prior ratio * Jacobian / proposal density): the paper's equation 11 without the likelihood ratio."""
    weight, mean, variance = combined
    lower_weight, lower_mean, lower_variance = lower
    _, upper_mean, upper_variance = upper
    u1, mean_difference = lower_weight / weight, upper_mean - lower_mean
    u2 = mean_difference * math.sqrt(u1 * (1 - u1) / variance)
    within_variance = u1 * lower_variance + (1 - u1) * upper_variance  # (1 - u2^2) variance
    u3 = u1 * lower_variance / within_variance
    jacobian = (
        weight * mean_difference * lower_variance * upper_variance / (u2 * within_variance * u3 * (1 - u3))
    )
    proposal_density = 6 * u1 * (1 - u1) * 6 * u2 * (1 - u2)
    # The Dirichlet's normalizing constant gives the factor k, and the ordering of the means gives k + 1.
    normalizer_ratio = k * (k + 1) * beta**PRECISION_SHAPE / (math.sqrt(2 * math.pi) * prior.mean_sd)
    center = prior.mean_center
    squares_change = (lower_mean - center) ** 2 + (upper_mean - center) ** 2 - (mean - center) ** 2
    return (
        math.log(normalizer_ratio * jacobian / proposal_density)
        + (PRECISION_SHAPE + 1) * math.log(variance / (lower_variance * upper_variance))
        - beta * (1 / lower_variance + 1 / upper_variance - 1 / variance)
        - compute_log_truncation_mass(prior, beta)
        - squares_change / (2 * prior.mean_sd**2)
    )


@jit_inline
def attempt_birth(rng: np.random.Generator, state: JumpState, prior: JumpPrior) -> None:
    """Attempt to add a component drawn from the prior, with a Beta(1, b) weight."""
    k = state.k[0]
    if k == prior.max_k:
        return
    b = _draw_weight_shape(rng, state, k)
    weight = -math.expm1(-rng.standard_exponential() / b)
    mean = prior.mean_center + prior.mean_sd * rng.standard_normal()
    variance = 1 / draw_truncated_gamma(rng, PRECISION_SHAPE, state.beta[0], prior.max_precision)
    _propose_scaled_weights(state, 1 - weight)
    _propose_component(state, k, (weight, mean, variance))
    _accept_or_reject(rng, state, k + 1, _compute_birth_log_ratio(k, b, weight))


@jit_inline
def attempt_death(rng: np.random.Generator, state: JumpState) -> None:
    """Attempt to remove a uniformly drawn component, and renormalize the other weights."""
    k = state.k[0]
    if k == 1:
        return
    j = int(rng.random() * k)
    weight = state.weights[j]
    _propose_scaled_weights(state, 1 / (1 - weight))
    state.proposed_weights[j] = 0.0
    b = _draw_weight_shape(rng, state, k - 1)
    _accept_or_reject(rng, state, k, -_compute_birth_log_ratio(k - 1, b, weight))


@jit_inline
def _draw_weight_shape(rng: np.random.Generator, state: JumpState, k: int) -> float:
    """Return b for a birth's Beta(1, b) weight: the paper's k with probability 1/4, and otherwise k + n / 2.

    The latter gives a weight of about 2 / n. A component from the prior is seldom accepted with a larger one.
    """
    return k + (0.0 if rng.random() < 0.25 else len(state.y) / 2)


@jit_inline
def _compute_birth_log_ratio(k: int, b: float, weight: float) -> float:
    """Return the log of the Dirichlet's factor k times the Jacobian (1 - weight)^(k - 1) over the Beta(1, b) pdf."""
    return math.log(k / b) + (k - b) * math.log1p(-weight)


@jit_inline
def _accept_or_reject(rng: np.random.Generator, state: JumpState, slot_count: int, log_ratio: float) -> None:
    """Apply the Metropolis-Hastings test to the first `slot_count` slots with `state.proposed_weights`.

    `log_ratio` excludes the likelihood ratio. On acceptance, the components with weight 0 are removed.
    """
    log_likelihood = compute_log_likelihood(state, state.proposed_weights, slot_count)
    # The negated comparison also rejects NaN.
    if not rng.standard_exponential() > state.log_likelihood[0] - log_likelihood - log_ratio:
        return
    for j in range(slot_count - 1, -1, -1):
        state.weights[j] = state.proposed_weights[j]
        if state.weights[j] == 0:  # overwrite it with the last component
            slot_count -= 1
            state.weights[j] = state.weights[slot_count]
            state.means[j], state.variances[j] = state.means[slot_count], state.variances[slot_count]
            density, last_density = state.densities[j], state.densities[slot_count]
            for i in range(len(density)):
                density[i] = last_density[i]
    state.k[0], state.log_likelihood[0] = slot_count, log_likelihood


@jit_inline
def _propose_scaled_weights(state: JumpState, factor: float) -> None:
    """Set the proposed weights of the k current components to `factor` times their weights."""
    for j in range(state.k[0]):
        state.proposed_weights[j] = factor * state.weights[j]


@jit_inline
def _propose_component(state: JumpState, j: int, component: Component) -> None:
    """Write a proposed component to the unused slot j."""
    state.proposed_weights[j] = component[0]
    set_component(state, j, component[1], component[2])


@jit_inline
def _get_component(state: JumpState, j: int) -> Component:
    """Return the weight, mean and variance in slot j."""
    return state.weights[j], state.means[j], state.variances[j]


@jit_inline
def _find_upper_neighbor(state: JumpState, j: int) -> int:
    """Return the index of the component with the next larger mean after component j, or -1 if there is none."""
    neighbor, neighbor_mean = -1, math.inf
    for other in range(state.k[0]):
        if state.means[j] < state.means[other] < neighbor_mean:
            neighbor, neighbor_mean = other, state.means[other]
    return neighbor


@jit_inline
def _draw_beta_2_2(rng: np.random.Generator) -> float:
    """Return a Beta(2, 2) draw, as the median of three uniforms."""
    a, b = rng.random(), rng.random()
    return max(min(a, b), min(max(a, b), rng.random()))
