"""The fixed-k moves (Richardson and Green 1997, section 3.2): allocations, weights, means, variances and beta."""

import math

import numpy as np

from mixcount.mcmc.reversible_jump.state import (
    PRECISION_SHAPE,
    JumpPrior,
    JumpState,
    compute_log_likelihood,
    compute_log_truncation_mass,
    recompute_densities,
)
from mixcount.numerics.jit import jit_inline


@jit_inline
def run_gibbs_sweep(rng: np.random.Generator, state: JumpState, prior: JumpPrior) -> int:
    """Draw the allocations, then the parameters given them, and return the number of occupied components.

    For a component with n_j values y:

        weights ~ Dirichlet(1 + n_j)
        mean ~ Normal((sum(y) / variance + mean_center / mean_sd^2) / p, 1 / p), p = n_j / variance + 1 / mean_sd^2
        1 / variance ~ Gamma(2 + n_j / 2, rate beta + sum((y - mean)^2) / 2), truncated at `max_precision`
    """
    k, occupied_count, weight_sum = state.k[0], 0, 0.0
    _draw_allocations(rng, state)
    for j in range(k):
        size, residual_sum, residual_squares = state.moments[j, 0], state.moments[j, 1], state.moments[j, 2]
        occupied_count += size > 0
        state.weights[j] = rng.standard_gamma(1 + size)
        weight_sum += state.weights[j]
        # The mean is drawn as a shift from its current value, about which the moments are centered.
        mean_precision = size / state.variances[j] + 1 / prior.mean_sd**2
        gradient = residual_sum / state.variances[j] + (prior.mean_center - state.means[j]) / prior.mean_sd**2
        shift = gradient / mean_precision + rng.standard_normal() / math.sqrt(mean_precision)
        state.means[j] += shift
        sum_of_squares = max(residual_squares - 2 * shift * residual_sum + size * shift**2, 0.0)
        state.variances[j] = 1 / draw_truncated_gamma(
            rng, PRECISION_SHAPE + size / 2, state.beta[0] + sum_of_squares / 2, prior.max_precision
        )
    for j in range(k):
        state.weights[j] /= weight_sum
    _update_beta(rng, state, prior)
    recompute_densities(state)
    return occupied_count


@jit_inline
def _draw_allocations(rng: np.random.Generator, state: JumpState) -> None:
    """Draw each value's label, and fill `state.moments` with each component's sums of 1, y - mean and (y - mean)^2."""
    k, remainders, labels, moments = state.k[0], state.mixture_density, state.labels, state.moments
    # Inverse-CDF sampling, vectorized over the values: each remainder starts at Uniform(0, mixture density).
    compute_log_likelihood(state, state.weights, k)
    for i in range(len(remainders)):
        remainders[i] *= rng.random()
        labels[i] = 0
    for j in range(k - 1):
        weight, density = state.weights[j], state.densities[j]
        for i in range(len(remainders)):
            remainders[i] -= weight * density[i]
            labels[i] += remainders[i] >= 0
    for j in range(k):
        mean, size, residual_sum, residual_squares = state.means[j], 0.0, 0.0, 0.0
        for i in range(len(remainders)):
            indicator = 1.0 if labels[i] == j else 0.0
            residual = indicator * (state.y[i] - mean)
            size += indicator
            residual_sum += residual
            residual_squares += residual**2
        moments[j, 0], moments[j, 1], moments[j, 2] = size, residual_sum, residual_squares


@jit_inline
def draw_truncated_gamma(rng: np.random.Generator, shape: float, rate: float, upper_bound: float) -> float:
    """Return a draw from Gamma(shape, rate) truncated to (0, `upper_bound`), by rejection sampling."""
    standard_bound = rate * upper_bound
    if standard_bound > shape - math.sqrt(shape) / 2:
        draw = rng.standard_gamma(shape)
        while draw > standard_bound:
            draw = rng.standard_gamma(shape)
        return draw / rate
    # Most of the mass is above the bound. t = log(upper_bound / draw) has a concave log density, so its tangent at 0
    # gives an exponential envelope.
    while True:
        t = rng.standard_exponential() / (shape - standard_bound)
        if rng.standard_exponential() > standard_bound * (math.expm1(-t) + t):
            return upper_bound * math.exp(-t)


@jit_inline
def _update_beta(rng: np.random.Generator, state: JumpState, prior: JumpPrior) -> None:
    """Update beta, whose conditional is Gamma(g + 2 k, rate h + sum(precisions)) / (truncation mass)^k.

    The first step is an independence proposal from that Gamma. Unless the values are tied or coarsely rounded, the
    truncation mass is 1 and this is a Gibbs step. The second, a random walk on log(beta), mixes in the other case.
    """
    k, beta = state.k[0], state.beta[0]
    shape, rate = prior.g + k * PRECISION_SHAPE, prior.h
    for j in range(k):
        rate += 1 / state.variances[j]
    proposed = rng.standard_gamma(shape) / rate
    if rng.standard_exponential() > k * (
        compute_log_truncation_mass(prior, proposed) - compute_log_truncation_mass(prior, beta)
    ):
        beta = proposed
    log_step = 3 * rng.standard_normal()
    proposed = beta * math.exp(log_step)
    log_ratio = shape * log_step - rate * (proposed - beta)
    log_ratio -= k * (compute_log_truncation_mass(prior, proposed) - compute_log_truncation_mass(prior, beta))
    state.beta[0] = proposed if rng.standard_exponential() > -log_ratio else beta
