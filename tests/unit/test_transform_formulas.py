"""Densities, moments and binned likelihoods on a transformed scale."""

import numpy as np
import pytest
from scipy import stats

from mixcount.distributions import deserialize_distribution
from mixcount.distributions._scale import Scale
from mixcount.distributions.normal import Normal
from mixcount.numerics.binned_mixture import compute_binned_deviances


@pytest.mark.parametrize(
    "settings", [{"origin": -3.0}, {"origin": 4.0, "mirrored": True}, {"origin": 1.0, "cofactor": 2.0}]
)
def test_the_density_and_the_moments_match_the_draws(settings):
    distribution = Normal((0,), (Scale(0.4, 0.5, log=True, parameter_count=1, **settings),))
    parameters, draw_count = np.array([[0.3, 0.8]]), 40_000
    draws = distribution.sample(np.random.default_rng(0), parameters[0], draw_count)[:, 0]
    x = np.linspace(*np.quantile(draws, [0.1, 0.8]), 500)
    probability = np.trapezoid(distribution.compute_density(parameters, 0, x)[0], x)
    assert probability == pytest.approx(np.ptp(distribution.compute_cdf(parameters, 0, x)), abs=1e-4)
    assert probability == pytest.approx(0.7, abs=2.5 / draw_count**0.5)
    table, squares = distribution.summarize_parameters(parameters), (draws - draws.mean()) ** 2
    assert table["mean", 0][0] == pytest.approx(draws.mean(), abs=5 * draws.std() / draw_count**0.5)
    assert table["sd", 0][0] ** 2 == pytest.approx(draws.var(), abs=5 * squares.std() / draw_count**0.5)
    assert (
        distribution.count_parameters(parameters).shared
        == Normal((0,), (Scale(),)).count_parameters(parameters).shared + 1
    )
    assert deserialize_distribution(distribution.to_dict()) == distribution


def test_a_stored_scale_without_an_origin_is_the_unshifted_logarithm():
    scale = {"centre": 1.0, "spread": 2.0, "log": True, "cuts": [], "scores": [], "levels": []}
    stored = {"name": "normal", "columns": [0], "scales": [scale], "covariance": "free", "floor": [0.0]}
    assert deserialize_distribution(stored).scales[0].transform_values(np.exp([5.0])) == pytest.approx([2.0])


@pytest.mark.parametrize("component_count", [1, 2, 3])
def test_the_binned_deviance_is_zero_for_the_generating_mixture(component_count):
    component_means, edges = 8.0 * np.arange(component_count), np.arange(-5, 8 * component_count - 2.9, 0.25)
    probabilities = np.diff(stats.norm.cdf(edges[:, None], component_means).mean(axis=1))
    counts, midpoints = 1000 * probabilities, (edges[1:] + edges[:-1]) / 2
    points = np.concatenate([midpoints, edges])[None]
    deviances = compute_binned_deviances(
        points, np.zeros((1, len(counts))), counts, np.arange(1, component_count + 1)
    )[:, 0]
    # The expected counts have the generating mixture as their maximum, and fewer components fit far worse.
    assert deviances[-1] == pytest.approx(0, abs=0.1)
    assert (deviances[:-1] > 200).all()
