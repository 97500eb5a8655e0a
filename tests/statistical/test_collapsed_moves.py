"""Each move of the collapsed kernel in isolation."""

import numpy as np
import pytest
from scipy import stats

from exact_posteriors import (
    EIGHT_VALUES,
    compute_log_predictive,
    enumerate_posterior,
    make_pitman_yor_log_v,
    standardize_columns,
)
from mixcount.interface.observations import create_observations
from mixcount.mcmc.collapsed.chain import CollapsedChain
from mixcount.mcmc.collapsed.clusters import precompute_constants
from mixcount.mcmc.collapsed.gibbs import run_gibbs_sweep
from mixcount.mcmc.collapsed.split_merge import run_split_merge_move
from mixcount.mcmc.collapsed.state import recompute_clusters
from mixcount.mcmc.options import PriorOptions, build_component_prior
from mixcount.mcmc.prior_on_k import compute_k_prior
from mixcount.model.component_prior import ComponentPrior
from mixcount.model.partition_prior import build_dirichlet_process
from mixcount.numerics.jit import jit
from monte_carlo import assert_frequency, assert_posterior, load_dataset


@jit
def repeat_move(rng, state, prior, count, shrinkage, k):
    """Fill `k` by Gibbs sweeps if `shrinkage` is 0, and otherwise by split-merge moves with factors from it to 1."""
    precompute_constants(state.clusters)
    recompute_clusters(state, count)
    for t in range(len(k)):
        if shrinkage == 0:
            count = run_gibbs_sweep(rng, state, count)
        else:
            count = run_split_merge_move(rng, state, prior, count, shrinkage ** rng.random())
        k[t] = count
    return count


def make_fixed_prior_chain(values, z):
    data = create_observations(load_dataset(values))
    log_v = build_dirichlet_process(0.7, 0.3).compute_log_v(len(values), len(values) + 4)
    prior = build_component_prior(data, PriorOptions(prior="fixed"))
    return CollapsedChain(np.random.default_rng(0), standardize_columns(values), z, prior, 0.3, log_v)


@pytest.mark.parametrize("shrinkage", [0.0, 1.0], ids=["Gibbs", "split and merge"])
def test_each_move_preserves_the_posterior(shrinkage):
    chain, k = make_fixed_prior_chain(EIGHT_VALUES, np.zeros(8, int)), np.zeros(400_000, int)
    repeat_move(chain.rng, chain.state, chain.prior, 1, shrinkage, k)
    assert_posterior(k[100:], enumerate_posterior(EIGHT_VALUES, make_pitman_yor_log_v(0.7, 0.3), 0.3))


@pytest.mark.parametrize("d", [1, 2])
def test_blocked_gibbs_sweep_equals_row_by_row_sweep(d):
    """75 rows fill several blocks and part of another. Given the same uniforms, every row must make the same move."""
    rng = np.random.default_rng(d)
    y, z = standardize_columns(rng.standard_t(3, (75, d))), np.r_[np.arange(9), rng.integers(3, size=66)]
    chain, k_trace = make_fixed_prior_chain(y, z), []
    for _ in range(4):
        chain.cluster_count = repeat_move(
            chain.rng, chain.state, chain.prior, chain.cluster_count, 0.0, np.zeros(1, int)
        )
        for i, u in enumerate(chain.state.uniforms):
            source, count, z[i] = z[i], z.max() + 1, -1
            is_singleton, clusters = source not in z, [y[z == k] for k in range(count + 1)]
            sizes = [max(len(rows) - 0.3, 0) for rows in clusters[:-1]] + [0.7 + 0.3 * (count - is_singleton)]
            weights = sizes * np.exp([compute_log_predictive(y[i], rows) for rows in clusters])
            current = count if is_singleton else source
            move_probabilities = weights / (weights.sum() - np.minimum(weights, weights[current]))
            move_probabilities[current] = 0.0
            target = np.searchsorted(move_probabilities.cumsum(), u)
            z[i] = source if target > count else target
            if source not in z:
                z[z == count - 1] = source
            k_trace.append(z.max() + 1)
        np.testing.assert_array_equal(chain.state.z, z)
    assert {-1, 1} <= set(np.diff(k_trace))  # clusters were both deleted and created


@pytest.mark.parametrize("d", [1, 2])
def test_split_merge_with_shrinkage_preserves_the_joint_distribution(d):
    """Draw the typical covariance, a partition and rows from the model. The moves must preserve their law."""
    rng, n, sample_count, process = np.random.default_rng(d), 6, 5000, build_dirichlet_process(1.0)
    prior = ComponentPrior(True, 0.3, 2.0, 1.0, 3.0, 4.0, 1.0, 8.0, 2.0, np.full(d, 2.0), np.zeros(d), 0.0)
    chain = CollapsedChain(
        rng, rng.normal(size=(n, d)), np.zeros(n, int), prior, 0.0, process.compute_log_v(n, n + 2)
    )
    state, clusters = chain.state, chain.state.clusters
    initial_covariances = stats.wishart.rvs(d + 3, np.eye(d) / 4, sample_count, rng).reshape(-1, d, d)
    unit_covariances = stats.invwishart.rvs(d + 3, (d + 3) * np.eye(d), sample_count * n, rng).reshape(
        -1, n, d, d
    )
    initial_determinants, k, final_covariances = (
        np.linalg.det(initial_covariances),
        np.zeros((sample_count, 30), int),
        np.zeros((sample_count, d, d)),
    )
    for t, cholesky_factors in enumerate(
        np.linalg.cholesky(initial_covariances)[:, None] @ np.linalg.cholesky(unit_covariances)
    ):
        z = np.zeros(n, int)
        for i in range(1, n):
            z[i] = z[j] if (j := rng.integers(i + 1)) < i else z.max() + 1
        noise = rng.normal(size=(n, d, 1))[z] / np.sqrt(prior.kappa) + rng.normal(size=(n, d, 1))
        clusters.y.T[:n], clusters.base.typical_covariance[:], state.z[:] = (
            (cholesky_factors[z] @ noise)[..., 0],
            initial_covariances[t],
            z,
        )
        clusters.size[:] = np.bincount(z, minlength=len(clusters.size))
        repeat_move(rng, state, prior, z.max() + 1, 0.1, k[t])
        final_covariances[t] = clusters.base.typical_covariance
    assert np.mean(np.linalg.det(final_covariances) != initial_determinants) > 0.8
    assert_posterior(k[:, -1], compute_k_prior(n, 0.0, process.compute_log_v(n, n)), 0.01)
    uniform = stats.chi2.cdf(4 * final_covariances[:, -1, -1], d + 3)
    for probability in (0.1, 0.5, 0.9):
        assert_frequency(uniform < probability, probability, 0.01)
