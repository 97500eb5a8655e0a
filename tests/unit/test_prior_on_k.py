"""The prior on the number of clusters that a partition prior implies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.mcmc.prior_on_k import compute_k_prior
from mixcount.model.partition_prior import build_dirichlet_process, build_finite_mixture_prior


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 40), st.floats(0.1, 5), st.floats(0, 0.9))
def test_prior_on_k_sums_to_one(n, alpha, discount):
    for partition_prior in (
        build_dirichlet_process(alpha, discount),
        build_finite_mixture_prior("geometric(0.3)", alpha),
    ):
        k_prior = compute_k_prior(n, partition_prior.discount, partition_prior.compute_log_v(n, n))
        assert sum(k_prior.values()) == pytest.approx(1)
