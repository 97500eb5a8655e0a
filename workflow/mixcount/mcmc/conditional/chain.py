"""A chain over explicit components: for inexact values, for large n, and for distributions with no conjugate prior."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixcount.mcmc.base_measure import initialize_base_measure
from mixcount.mcmc.chains import ChainDraws, ClusterCapacityError
from mixcount.mcmc.conditional.intervals import IntervalRows
from mixcount.mcmc.conditional.prior import PriorConstants
from mixcount.mcmc.conditional.sweeps import run_sweeps
from mixcount.mcmc.conditional.target import ConditionalState
from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics import moments

_JOINT_UPDATE_MASS = 30.0  # a cluster with this many observations has an approximately normal posterior
_INITIAL_TEMPERED_SIZE = 400  # n times the inverse temperature at the start of tempering
_TEMPERING_SWEEPS_PER_LOG_UNIT = 60  # of the inverse temperature
_MAX_INITIAL_SQUARED_DISTANCE = 400  # Mahalanobis, of a row from its initial component


@dataclass(frozen=True)
class ConditionalData:
    """B rows in the form that a distribution's `evaluate_rows` takes, with their coordinates.

    `rows` is a named tuple that also has `shape_parameter_count`, and a method `convert_parameters` that converts
    component vectors to the distribution's parameter layout.
    """

    rows: Any
    points: np.ndarray  # (B, d)
    first_column: IntervalRows  # includes the rows' counts


def _compute_initial_moments(
    data: ConditionalData, z: np.ndarray, min_sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the masses (K,), means (K, d) and regularized covariances (K, d, d) of the partition `z` (B,)."""
    member_counts = (z == np.arange(z.max() + 1)[:, None]) * data.first_column.counts
    mass = member_counts.sum(axis=1)
    means = member_counts @ data.points / mass[:, None]
    residuals = data.points - means[z]
    covariances = (
        np.array([residuals.T * counts @ residuals for counts in member_counts]) / mass[:, None, None]
    )
    within_interval_variances = member_counts @ data.first_column.width**2 / 12 / mass
    covariances += np.diag(min_sd**2) + within_interval_variances[:, None, None]
    pooled = np.average(covariances, axis=0, weights=mass)
    covariances += (pooled + np.diag(pooled.diagonal()) / 1000) / 10
    # Inflate any covariance under which a member row's density, and so its gradient, would underflow.
    scaled_residuals = np.linalg.solve(covariances[z], residuals[..., None])[..., 0]
    squared_distances = (residuals * scaled_residuals).sum(axis=1)
    inflation = np.ones(len(mass))
    np.maximum.at(inflation, z, squared_distances / _MAX_INITIAL_SQUARED_DISTANCE)
    return mass, means, covariances * inflation[:, None, None]


class ConditionalChain:
    """A chain over mixtures for `data`, from the partition `z` (B,), for at most len(log_v) - 2 clusters."""

    def __init__(
        self,
        rng: np.random.Generator,
        data: ConditionalData,
        z: np.ndarray,
        prior: ComponentPrior,
        discount: float,
        log_v: np.ndarray,
    ) -> None:
        row_count, d = data.points.shape
        first_column = data.first_column
        n = first_column.counts.sum()
        capacity, cluster_count = len(log_v) - 1, int(z.max()) + 1
        slot_count = 2 * capacity + 2
        slot_padding = (0, slot_count - cluster_count)
        mass, means, covariances = _compute_initial_moments(data, z, prior.floor)
        component = np.pad(
            moments.pack_moments(means, covariances), (slot_padding, (0, data.rows.shape_parameter_count))
        )
        anchor = np.unique(z, return_index=True)[1]
        cluster_dimension = 1 + component.shape[1]  # the log mass and the component vector
        max_block_dimension = cluster_dimension * (capacity if d == 1 else 1)
        is_censored = np.isinf(first_column.upper - first_column.lower).any()

        self.rng, self.prior, self.cluster_count = rng, prior, cluster_count
        self.scratch = np.zeros(capacity + row_count, np.int64), np.zeros((capacity, d + 1, d))
        # At large n the posterior is too concentrated for local moves to reach its mode, so the likelihood is tempered.
        tempering_sweeps = int(_TEMPERING_SWEEPS_PER_LOG_UNIT * max(0, np.log(n / _INITIAL_TEMPERED_SIZE)))
        self.tempering_schedule = np.geomspace(_INITIAL_TEMPERED_SIZE / n, 1, tempering_sweeps)
        self.state = ConditionalState(
            rows=copy.deepcopy(data.rows),  # it may contain scratch arrays, which chains must not share
            points=np.ascontiguousarray(np.vstack([data.points.T, first_column.noise])),
            n=n,
            base=initialize_base_measure(prior),
            prior=PriorConstants(
                d=None if d == 1 else d,
                noise=prior.noise,
                scalars=np.zeros(3),
                scale_cholesky=np.zeros((d, d)),
                scratch=np.zeros((d + 2, d)),
            ),
            discount=float(discount),
            prior_birth_probability=0.5 * float(is_censored),
            log_v=log_v,
            scalars=np.array([1.0, _JOINT_UPDATE_MASS]),
            order=np.arange(slot_count),
            proposed_order=np.arange(slot_count),
            mass=np.pad(mass, slot_padding),
            auxiliary=np.zeros(slot_count),
            component=component,
            anchor=np.pad(anchor, slot_padding),
            row_terms=np.zeros((slot_count, cluster_dimension, row_count)),
            unanchored_counts=first_column.counts - np.bincount(anchor, minlength=row_count),
            inverse_density=np.zeros(row_count),
            scores=np.zeros((max_block_dimension, row_count)),
            metric=np.zeros((max_block_dimension, max_block_dimension)),
            scratch_vectors=np.zeros((3, max_block_dimension)),
        )
        if prior.adaptive:
            self.state.base.typical_covariance[:] = np.average(covariances, axis=0, weights=mass)

    def advance(self, sweep_count: int, mixture_count: int) -> ChainDraws:
        """Return the draws of `sweep_count` more sweeps; see `Chain.advance`. Tempering precedes the first sweep."""
        state, capacity = self.state, len(self.state.log_v) - 1
        k_trace, log_likelihood_trace = np.zeros(sweep_count, np.int32), np.zeros(sweep_count)
        weights = np.zeros((mixture_count, capacity))
        components = np.zeros((mixture_count, capacity, state.component.shape[1]))
        tempering_sweeps = len(self.tempering_schedule) if sweep_count else 0
        inverse_temperatures, self.tempering_schedule = np.split(self.tempering_schedule, [tempering_sweeps])
        self.cluster_count = run_sweeps(
            self.rng,
            state,
            self.prior,
            self.cluster_count,
            inverse_temperatures,
            k_trace,
            log_likelihood_trace,
            weights,
            components,
            *self.scratch,
            state.prior.d,
        )
        if self.cluster_count == capacity:
            raise ClusterCapacityError
        traces: dict[str, np.ndarray] = {"k": k_trace, "log_posterior": log_likelihood_trace}
        return ChainDraws.from_components(
            traces, weights, state.rows.convert_parameters(components[weights > 0])
        )
