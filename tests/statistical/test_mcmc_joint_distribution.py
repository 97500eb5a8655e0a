"""Geweke's (2004) joint-distribution test: redrawing the data given the state, then sweeping, preserves the prior."""

import numpy as np
import pytest
from scipy import special, stats

from known_mixtures import unpack_skewed_parameters
from mixcount.distributions import _skewed_scores
from mixcount.mcmc.collapsed.chain import CollapsedChain
from mixcount.mcmc.conditional import intervals
from mixcount.mcmc.conditional.chain import ConditionalChain, ConditionalData
from mixcount.mcmc.conditional.target import JOINT_UPDATE_MASS
from mixcount.mcmc.prior_on_k import compute_k_prior
from mixcount.model.component_prior import ComponentPrior
from mixcount.model.partition_prior import build_dirichlet_process, build_finite_mixture_prior
from monte_carlo import assert_frequency, assert_posterior

ROW_COUNT = 6
SWEEP_COUNT = 20_000


def make_adaptive_prior(d, min_sd, noise=0.0):
    return ComponentPrior(
        True, 1.0, 2.0, 1.0, 3.0, 4.0, 1.0, 8.0, 2.0, np.full(d, 2.0), np.full(d, min_sd), noise
    )


def get_normal_moments(draws, d):
    mixtures = draws.to_normal_mixtures()
    return mixtures.means[0], mixtures.covariances[0]


def assert_prior_is_invariant(chain, redraw_data, prior, partition_prior, get_moments=get_normal_moments):
    """Assert that K has its prior distribution, and that each parameter's prior CDF value is uniform."""
    base, d = getattr(chain.state, "clusters", chain.state).base, len(prior.floor)
    trace = np.empty((SWEEP_COUNT, 6))
    for t in range(SWEEP_COUNT):
        draws = chain.advance(1, 1)
        j = chain.rng.integers(chain.cluster_count)
        mean, covariance = (part[j] for part in get_moments(draws, d))
        standardized_mean = mean[-1] * np.sqrt(base.kappa[0] / (covariance[-1, -1] + prior.noise))
        df = 2 * base.shape[0] + d - 1
        covariance_quantile = special.gammainc(
            df * d / 2, df * np.trace(np.linalg.solve(covariance, base.typical_covariance)) / 2
        )
        trace[t] = (
            chain.cluster_count,
            base.kappa[0],
            base.shape[0],
            base.typical_covariance[0, 0],
            standardized_mean,
            covariance_quantile,
        )
        redraw_data(draws)
    k, kappa, shape, typical, standardized_mean, covariance_quantile = trace[200:].T

    variance = stats.gamma(prior.typical_shape + (d - 1) / 2, scale=1 / prior.typical_rate[0])
    uniforms = {
        "kappa": special.gammainc(prior.kappa_shape, prior.kappa_rate * kappa),
        "shape": np.log(shape / prior.shape_low) / np.log(prior.shape_high / prior.shape_low),
        "typical": variance.sf(typical) / variance.sf(prior.floor[0] ** 2),
        "mean": special.ndtr(standardized_mean),
        "covariance": covariance_quantile,
    }
    assert_posterior(
        k,
        compute_k_prior(
            ROW_COUNT, partition_prior.discount, partition_prior.compute_log_v(ROW_COUNT, ROW_COUNT)
        ),
        0.015,
    )
    for name, uniform in uniforms.items():
        for probability in (0.1, 0.5, 0.9):
            assert_frequency(uniform < probability, probability, 0.02, name=name)


@pytest.mark.parametrize(("d", "min_sd"), [(1, 0.7), (2, 0.0)])
def test_collapsed_kernel_with_adaptive_prior(d, min_sd):
    rng, prior = np.random.default_rng(1), make_adaptive_prior(d, min_sd)
    partition_prior = build_finite_mixture_prior("poisson(2)", 1.0)
    y = rng.normal(size=(ROW_COUNT, d))
    chain = CollapsedChain(
        rng,
        y,
        np.zeros(ROW_COUNT, int),
        prior,
        partition_prior.discount,
        partition_prior.compute_log_v(ROW_COUNT, ROW_COUNT + 2),
    )

    def redraw_data(draws):
        z, mixture = chain.state.z, draws.to_normal_mixtures()
        noise = np.linalg.cholesky(mixture.covariances[0])[z] @ rng.normal(size=(ROW_COUNT, d, 1))
        chain.state.clusters.y.T[:ROW_COUNT] = mixture.means[0, z] + noise[..., 0]

    assert_prior_is_invariant(chain, redraw_data, prior, partition_prior)


def round_and_censor(y, step, censoring_limit, errors=0.0):
    rounded = np.round(y / step) * step if step else y
    lower = np.where(y < -censoring_limit, -np.inf, np.minimum(rounded - step / 2, censoring_limit))
    upper = np.where(y > censoring_limit, np.inf, np.maximum(rounded + step / 2, -censoring_limit))
    return intervals.make_interval_rows(lower, upper, errors * np.ones(len(y)), np.ones(len(y)))


def make_conditional_chain(rng, data, prior, partition_prior):
    chain = ConditionalChain(
        rng,
        data,
        np.zeros(ROW_COUNT, int),
        prior,
        partition_prior.discount,
        partition_prior.compute_log_v(ROW_COUNT, ROW_COUNT + 2),
    )
    # Even with six rows, most clusters then take the joint Langevin step.
    chain.state.scalars[JOINT_UPDATE_MASS] = 0.5
    return chain


def draw_allocations(chain):
    """Return each row's cluster label, drawn given the masses and the anchors."""
    state = chain.state
    slots = state.order[: chain.cluster_count]
    cumulative_mass = np.cumsum(state.mass[slots])
    z = np.searchsorted(cumulative_mass, cumulative_mass[-1] * chain.rng.random(ROW_COUNT))
    z[state.anchor[slots]] = np.arange(chain.cluster_count)
    return z


@pytest.mark.parametrize(
    ("step", "censoring_limit", "error", "partition_prior"),
    [
        (1.0, 2.5, 0.0, build_dirichlet_process(1.0, 0.2)),
        (0.0, np.inf, 1.0, build_finite_mixture_prior("poisson(2)", 2.0)),
    ],
    ids=["rounded and censored", "error bars"],
)
def test_conditional_kernel_with_inexact_values(step, censoring_limit, error, partition_prior):
    rng, prior = np.random.default_rng(1), make_adaptive_prior(1, 0.5, error**2)
    errors = error * np.linspace(0.3, 2, ROW_COUNT)
    initial_rows = round_and_censor(np.linspace(-3, 3, ROW_COUNT), step, censoring_limit, errors)
    chain = make_conditional_chain(
        rng, ConditionalData(initial_rows, initial_rows.value[:, None], initial_rows), prior, partition_prior
    )

    def redraw_data(draws):
        means, variances = draws.parameters[0, draw_allocations(chain)].T
        new_rows = round_and_censor(
            rng.normal(means, np.sqrt(variances + errors**2)), step, censoring_limit, errors
        )
        for old, new in zip(chain.state.rows, new_rows, strict=True):
            old[:] = new
        chain.state.points[0] = new_rows.value

    assert_prior_is_invariant(chain, redraw_data, prior, partition_prior)


def compute_skewed_moments(draws, d):
    location, dispersion, skew, tail = unpack_skewed_parameters(draws.parameters[0], d)
    return location + skew, dispersion + skew[:, :, None] * (skew / tail)[:, None]


@pytest.mark.parametrize(("d", "step", "censoring_limit"), [(1, 1.0, 2.5), (3, 0.0, np.inf)])
def test_conditional_kernel_with_skewed_components(d, step, censoring_limit):
    rng, prior = np.random.default_rng(1), make_adaptive_prior(d, 0.5 * (d == 1))
    partition_prior = build_finite_mixture_prior("poisson(2)", 1.0)
    # The clusters then overlap, so that K mixes quickly.
    prior = prior._replace(kappa_rate=prior.kappa_rate / d**2)
    y = rng.normal(size=(ROW_COUNT, d))
    first_column = round_and_censor(y[:, 0], step, censoring_limit)
    y[:, 0] = first_column.value
    rows = _skewed_scores.make_rows(y.T.copy(), first_column.lower, first_column.upper)
    chain, shape_draws = (
        make_conditional_chain(rng, ConditionalData(rows, y, first_column), prior, partition_prior),
        [],
    )
    state = chain.state

    def redraw_data(draws):
        location, dispersion, skew, tail = unpack_skewed_parameters(
            draws.parameters[0, draw_allocations(chain)], d
        )
        w = rng.wald(1.0, tail)
        y = (
            location
            + w * skew
            + np.sqrt(w) * (np.linalg.cholesky(dispersion) @ rng.normal(size=(ROW_COUNT, d, 1)))[..., 0]
        )
        if step:
            first_column = round_and_censor(y[:, 0], step, censoring_limit)
            state.rows.ends[:], y[:, 0] = (first_column.lower, first_column.upper), first_column.value
        state.rows.points[:] = state.points[:d] = y.T
        shape_draws.append(state.component[state.order[rng.integers(chain.cluster_count)], -2:].copy())

    assert_prior_is_invariant(chain, redraw_data, prior, partition_prior, compute_skewed_moments)
    for uniform in special.ndtr(shape_draws).T:
        for probability in (0.1, 0.5, 0.9):
            assert_frequency(uniform < probability, probability, 0.02, name="shape")
