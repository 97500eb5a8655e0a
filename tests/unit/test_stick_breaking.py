"""The importance weights, the resampling and the likelihood of the stick-breaking sampler."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mixcount.interface import Mixtures
from mixcount.interface.observations import create_observations
from mixcount.io.options import DataOptions
from mixcount.mcmc.options import DirichletOptions, build_component_prior
from mixcount.mcmc.stick_breaking import reweighting
from mixcount.preprocessing.loading import load_datasets


@pytest.mark.parametrize("d", [1, 2])
def test_importance_weights_equal_the_prior_ratio_with_kappa_integrated_out(d):
    rng = np.random.default_rng(d)
    data = create_observations(load_datasets(rng.normal(size=(20, d)), DataOptions())[0])
    sampling_prior, target_prior = (
        build_component_prior(data, DirichletOptions(), use_kappa_divisor)
        for use_kappa_divisor in (False, True)
    )
    draws = [(np.ones(k), rng.normal(size=(k, d)), [0.05 * (np.eye(d) + 0.5)] * k) for k in (1, 2, 4)]
    kappas = np.geomspace(1e-12, 10, 200)

    def integrate_kappa(prior, means, covariances):
        means_pdf = [np.prod(stats.multivariate_normal(cov=covariances[0] / k).pdf(means)) for k in kappas]
        return (
            means_pdf * kappas * stats.gamma.pdf(kappas, prior.kappa_shape, scale=1 / prior.kappa_rate)
        ).sum()

    expected = np.log(
        [
            integrate_kappa(target_prior, *draw[1:]) / integrate_kappa(sampling_prior, *draw[1:])
            for draw in draws
        ]
    )
    log_weights = reweighting.compute_log_weights(Mixtures.stack(draws), sampling_prior, target_prior)
    assert np.diff(log_weights) == pytest.approx(np.diff(expected), abs=1e-6)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-30, 30), min_size=1, max_size=50))
def test_systematic_resampling_counts_are_proportional_to_the_weights(log_weights):
    (indices,) = reweighting.resample_systematic(np.array([log_weights]))
    expected_counts = len(log_weights) * np.exp(log_weights) / np.exp(log_weights).sum()
    assert (np.diff(indices) >= 0).all()
    assert np.abs(np.bincount(indices, minlength=len(log_weights)) - expected_counts).max() <= 1


def test_likelihood_and_gradient_match_scipy():
    from mixcount.mcmc.stick_breaking.likelihood import compute_value_and_gradient
    from mixcount.numerics.jit import jit

    rng = np.random.default_rng(0)
    y, weights = rng.normal(0, 3, 50), rng.dirichlet(np.ones(6))
    means, sds = rng.normal(0, 3, 6), rng.gamma(2, 0.3, 6)
    features = np.array([np.ones(50), y, y**2])
    coefficients = np.array(
        [np.log(weights) + stats.norm.logpdf(0, means, sds), means / sds**2, -0.5 / sds**2]
    )
    terms = weights * stats.norm.pdf(y[:, None], means, sds)
    value, gradient = jit(compute_value_and_gradient)(features, coefficients)
    assert value == pytest.approx(np.log(terms.sum(axis=1)).sum(), abs=1e-9)
    assert gradient == pytest.approx(features @ (terms / terms.sum(axis=1, keepdims=True)), abs=1e-9)
