"""The size and power of the test of equal shares, and the coverage of the shares' intervals."""

import numpy as np
import pytest
from scipy import stats

import mixcount
from fitted_mixtures import assert_nominal_coverage, fit_from_labels, fit_levels
from known_mixtures import make_dataset
from mixcount.postprocessing.grouped_mixture import GroupedMixture


def estimate_survey_shares(seed, design, level_count=3, level_size=150, effect=0.0):
    """Return the shares of two groups whose log odds are log(0.3 / 0.7) + effect * level in the population."""
    rng = np.random.default_rng([seed, level_count])
    levels = np.repeat(np.arange(level_count), level_size)
    oversampling = np.where(levels == 0, 4.0, 1.0) if design == "informative" else np.ones(len(levels))
    odds = 0.3 / 0.7 * oversampling * np.exp(effect * levels)
    labels = (rng.random(len(levels)) < odds / (1 + odds)).astype(int)
    weights = {
        "none": None,
        "random": rng.lognormal(0, 0.8, len(levels)),
        "by level": rng.uniform(0.5, 1.5, len(levels)) * 3.0**levels if level_count < 9 else None,
        "informative": np.where(labels == 1, 1 / oversampling, 1.0),
    }[design]
    if weights is not None:
        weights *= weights.sum() / (weights @ weights)  # they then sum to the effective sample size
    level_names = tuple(map(str, range(level_count)))
    dataset = make_dataset(
        rng.normal(4 * labels), levels=levels, level_names=level_names, weights=weights, distribution="normal"
    )
    return GroupedMixture(dataset, fit_from_labels(dataset, labels)).shares


def assert_uniform_p_values(results):
    assert stats.kstest([result.p_value for result in results], "uniform").pvalue > 0.001


def test_p_values_are_uniform_and_intervals_cover():
    results = [GroupedMixture(*fit_levels(seed, [0.3] * 3)).shares for seed in range(100)]
    assert_uniform_p_values(results)
    assert_nominal_coverage([result.shares[0][1] for result in results], 0.3)


@pytest.mark.parametrize("design", ["random", "by level", "informative"])
def test_p_values_are_uniform_and_intervals_cover_under_survey_weights(design):
    results = [estimate_survey_shares(seed, design) for seed in range(80)]
    assert {result.method for result in results} == {"survey-weighted score statistic"}
    assert_uniform_p_values(results)
    for level in (0, 2):
        assert_nominal_coverage([result.shares[level][1] for result in results], 0.3)


def test_p_values_are_uniform_with_many_small_levels():
    assert_uniform_p_values(
        [estimate_survey_shares(seed, "none", level_count=60, level_size=6) for seed in range(60)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_unequal_shares_are_detected_under_survey_weights(seed):
    assert estimate_survey_shares(seed, "random", effect=1.5).p_value < 0.001


def test_bootstrap_likelihood_ratio_test_has_nominal_size_under_survey_weights():
    p_values = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        table = {"x": rng.normal(size=100), "w": rng.lognormal(2, 1, 100)}
        options = {"distribution": "normal", "covariance": "common", "bootstrap": 9}
        fit = mixcount.fit(table, "em", column="x", weight="w", **options)
        p_values += [row.p_value for row in fit.details.criteria if row.k == 1 and row.p_value]
    assert len(p_values) == 12
    assert np.sum(np.array(p_values) <= 0.1) <= stats.binom.ppf(0.999, 12, 0.1)
