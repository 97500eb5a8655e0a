"""Properties of the convergence diagnostics, the credible set and the non-local weights that the verdict uses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.interface import Mixtures
from mixcount.postprocessing.diagnostics import compute_mean_mcse, diagnose_chains
from mixcount.postprocessing.k_distribution import compute_credible_set
from mixcount.postprocessing.nonlocal_prior import compute_nonlocal_weights


def test_convergence_requires_several_chains_that_agree():
    rng = np.random.default_rng(0)
    constant_k, log_posterior = np.full((4, 1000), 3), rng.normal(size=(4, 1000))
    varying_k, chain_offsets = rng.integers(3, 6, (4, 1000)), np.arange(4)[:, None]
    cases = [
        (varying_k, log_posterior, True),
        (constant_k, log_posterior, True),
        (constant_k, None, False),
        (constant_k + chain_offsets, log_posterior, False),
        (varying_k, log_posterior + chain_offsets, False),
        (varying_k[:1], None, False),
    ]
    results = [diagnose_chains(k_draws, trace, None, ()) for k_draws, trace, _ in cases]
    assert [result.converged for result in results] == [expected for _, _, expected in cases]
    assert results[1].rhat is results[1].mcse is results[1].ess is None


def test_the_mcse_of_a_two_state_chain_matches_theory():
    """A two-state chain that switches with probability s has the autocorrelation time (1 - s) / s."""
    chain = np.cumsum(np.random.default_rng(0).random((4, 100_000)) < 0.02, axis=1) % 2
    assert compute_mean_mcse(chain) == pytest.approx(np.sqrt(0.25 * 49 / chain.size), rel=0.1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=12))
def test_a_credible_set_is_the_smallest_set_with_its_mass(weights):
    posterior = {k: weight / sum(weights) for k, weight in enumerate(weights, start=1)}
    included = [posterior[k] for k in compute_credible_set(posterior)]
    largest_mass_of_a_smaller_set = sum(sorted(posterior.values(), reverse=True)[: len(included) - 1])
    assert sum(included) >= 0.9 - 1e-9
    assert largest_mass_of_a_smaller_set < 0.9


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 3))
def test_nonlocal_weights_are_invariant_to_affine_maps_and_labels(seed, k, d):
    rng = np.random.default_rng(seed)
    weights, means = rng.dirichlet(np.ones(k)), rng.normal(0, 2, (k, d))
    factors = rng.normal(size=(k, d, d + 2))
    matrix, order = rng.normal(size=(d, d)) + 3 * np.eye(d), rng.permutation(k)
    mapped_factors = matrix @ factors[order]
    original = weights, means, factors @ factors.mT
    mapped = weights[order], means[order] @ matrix.T + 5, mapped_factors @ mapped_factors.mT
    original_weight, mapped_weight = compute_nonlocal_weights(Mixtures.stack([original, mapped]), 50)
    assert 0 < original_weight <= 1
    assert mapped_weight == pytest.approx(original_weight)
