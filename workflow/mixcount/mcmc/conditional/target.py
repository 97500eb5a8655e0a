"""The state and target density of the conditional kernel. Its cost is linear in the B distinct rows, not in n.

Each of the K clusters has a component with density f, a mass h (approximately its size) and an anchor: one of its
observations, chosen uniformly, which ensures that it is not empty. A cluster of m observations has the prior factor
Gamma(m - discount) / Gamma(1 - discount), and its anchor has probability 1 / m. Since

    Gamma(m - discount) / m = integral over h, x > 0 of h^(m - 1) (h + x)^(-discount - 1) exp(-h - x),

the allocations of the unanchored observations can be summed out, which gives the target

    V(n, K) * product over clusters of prior(component) f(anchor) (h + x)^(-discount - 1) exp(-h - x)
            / Gamma(1 - discount)^K * product over unanchored observations of (sum over clusters of h f).

Every proposal for a cluster redraws its auxiliary variable x. K has exactly the collapsed kernel's posterior.

A component is a vector: its mean and covariance as in numerics/moments.py, then any shape parameters, which are
standard normal under the prior. A distribution only has to implement `evaluate_rows` and, in several columns,
`hamiltonian.evaluate_points`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mixcount.mcmc.base_measure import BaseMeasure
from mixcount.mcmc.conditional.prior import (
    PriorConstants,
    compute_covariance_log_prior,
    compute_mean_log_prior,
)
from mixcount.numerics.dispatch import dispatch_on_record
from mixcount.numerics.elementary import log
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.records import pass_by_reference

DENSITY = 0  # the index of the densities in the output of `evaluate_rows`; the scores follow

# Indices into `ConditionalState.scalars`.
INVERSE_TEMPERATURE = 0  # the exponent of the likelihood; below 1 only during the initial tempering
JOINT_UPDATE_MASS = 1  # clusters above this mass also take a joint Langevin step


@dispatch_on_record
def evaluate_rows(rows: Any, vector: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (1 + vector length, B) with each row's average density under a component, then its scores.

    The scores are the derivatives of the log density. They only guide proposals, so they may be approximate, and in
    several columns they are not read. This dispatches to the module that defines the named tuple `rows`.
    """


@pass_by_reference
class ConditionalState(NamedTuple):
    """The arrays of one chain. A proposal is built in unused slots, so a rejection has no parameters to restore."""

    rows: Any
    points: np.ndarray  # (d + 1, B) the rows' coordinates, then their measurement-error variances
    n: float
    base: BaseMeasure
    prior: PriorConstants
    discount: float
    # Of drawing a birth's mean from the prior. A cluster beyond a censoring limit need not be near any row.
    prior_birth_probability: float
    log_v: np.ndarray  # (capacity + 1,) log V(n, K)
    scalars: np.ndarray  # (2,)

    order: np.ndarray  # (slots,) the K slots in use, then the unused ones
    proposed_order: np.ndarray  # (slots,)
    mass: np.ndarray  # (slots,) h
    auxiliary: np.ndarray  # (slots,) x
    component: np.ndarray  # (slots, vector length)
    anchor: np.ndarray  # (slots,) a row index
    row_terms: np.ndarray  # (slots, 1 + vector length, B) the output of `evaluate_rows`
    unanchored_counts: np.ndarray  # (B,) each row's observations that are not anchors

    inverse_density: np.ndarray  # (B,) 1 / sum(h f), from the last call of `compute_log_likelihood`
    scores: np.ndarray  # (max block dimension, B) scratch
    metric: np.ndarray  # (max block dimension, max block dimension) scratch
    scratch_vectors: np.ndarray  # (3, max block dimension)


@jit_inline
def _compute_log_uniform_probability(discount: float, mass: float) -> float:
    """Return the probability of proposing h + x log-uniformly on (h, h + 1), instead of x ~ Exponential(1).

    In an infinite mixture, the conditional density of a small cluster's x is concentrated near 0.
    """
    return 0.7 / (1 + mass) ** 2 if discount > -0.5 else 0.0


@jit_no_refcount
def initialize_slot(rng: np.random.Generator, state: ConditionalState, slot: int, mass: float) -> None:
    """Set the mass of `slot`, draw its x and evaluate the rows under its component. Its anchor is not set."""
    if rng.random() < _compute_log_uniform_probability(state.discount, mass):
        auxiliary = mass * math.expm1(rng.random() * math.log1p(1 / mass))
    else:
        auxiliary = rng.standard_exponential()
    state.mass[slot], state.auxiliary[slot] = mass, auxiliary
    evaluate_rows(state.rows, state.component[slot], state.row_terms[slot])


@jit_no_refcount
def compute_log_likelihood(state: ConditionalState, slots: np.ndarray, cluster_count: int) -> float:
    """Return the tempered sum of log(sum(h f)) over the unanchored observations, for the first `cluster_count` slots.

    Also updates `state.inverse_density`.
    """
    mixture_density = state.inverse_density
    for b in range(len(mixture_density)):
        mixture_density[b] = 1e-290
    for k in range(cluster_count):
        mass, density = state.mass[slots[k]], state.row_terms[slots[k], DENSITY]
        for b in range(len(mixture_density)):
            mixture_density[b] += mass * density[b]
    log_likelihood = 0.0
    for b in range(len(mixture_density)):
        log_likelihood += state.unanchored_counts[b] * log(mixture_density[b])
        mixture_density[b] = 1 / mixture_density[b]
    return state.scalars[INVERSE_TEMPERATURE] * log_likelihood


@jit_no_refcount
def compute_cluster_log_prior(state: ConditionalState, slot: int) -> float:
    """Return the log of a cluster's factor in the target, without f(anchor), over the proposal density of its x.

    The prior of the shape parameters is omitted, because it cancels in the transdimensional moves.
    """
    mass, auxiliary = state.mass[slot], state.auxiliary[slot]
    log_prior = (
        -(state.discount + 1) * math.log(mass + auxiliary)
        - state.scalars[INVERSE_TEMPERATURE] * mass
        - math.lgamma(1 - state.discount)
    )
    p_log_uniform = _compute_log_uniform_probability(state.discount, mass)
    if p_log_uniform > 0:
        # The log-uniform density of x over its Exponential(1) density.
        density_ratio = (
            math.exp(auxiliary) / (mass + auxiliary) / math.log1p(1 / mass) if auxiliary < 1 else 0.0
        )
        log_prior -= math.log(1 - p_log_uniform + p_log_uniform * density_ratio)
    return (
        log_prior
        + compute_mean_log_prior(state.prior, state.component[slot])
        + compute_covariance_log_prior(state.prior, state.component[slot])
    )


@jit_no_refcount
def reserve_anchor(rng: np.random.Generator, state: ConditionalState, slot: int, redraw: bool) -> float:
    """Remove a cluster's anchor from the unanchored observations. If `redraw`, first draw it from its conditional.

    That conditional is proportional to unanchored_counts f / sum(h f). Returns the log of its normalizing constant,
    which is the anchor's factor in the target once it is summed out.
    """
    density, normalizer = state.row_terms[slot, DENSITY], 0.0
    for b in range(len(density)):
        normalizer += state.unanchored_counts[b] * density[b] * state.inverse_density[b]
    if redraw:
        remainder = rng.random() * normalizer
        for b in range(len(density)):
            if state.unanchored_counts[b] > 0:
                state.anchor[slot] = b
                remainder -= state.unanchored_counts[b] * density[b] * state.inverse_density[b]
                if remainder < 0:
                    break
    state.unanchored_counts[state.anchor[slot]] -= 1
    return math.log(normalizer)


@jit_inline
def release_anchors(state: ConditionalState, slots: np.ndarray, start: int, stop: int) -> None:
    """Add the anchors of slots[start:stop] back to the unanchored observations."""
    for k in range(start, stop):
        state.unanchored_counts[state.anchor[slots[k]]] += 1


@jit_inline
def swap_slots(slots: np.ndarray, i: int, j: int) -> None:
    """Swap slots[i] and slots[j]."""
    slots[i], slots[j] = slots[j], slots[i]


@jit_inline
def copy_vector(target: np.ndarray, source: np.ndarray) -> None:
    """Copy `source` into `target` without allocating memory."""
    for i in range(len(source)):
        target[i] = source[i]
