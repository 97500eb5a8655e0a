"""The screen for noise columns, the dithering of intervals, and the latent trait's likelihood."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from mixcount.distributions._scale import Scale
from mixcount.distributions.normal import Normal
from mixcount.model.dithering import compute_dithered_coordinates, dither_intervals
from mixcount.preprocessing.rows import Rows
from mixcount.selection.latent_trait import compute_latent_trait_bic
from mixcount.selection.noise_columns import compute_anderson_darling, flag_noise_columns


def flag_columns(*columns):
    return flag_noise_columns(np.column_stack(columns), np.ones(len(columns), bool)).tolist()


def test_independent_normal_and_uniform_columns_are_noise_and_others_are_not():
    def is_correct(rng):
        bimodal, shared = rng.normal(5 * rng.integers(2, size=300)), rng.normal(size=300)
        correlated = [shared + rng.normal(size=300) for _ in range(2)]
        return flag_columns(bimodal, *correlated, rng.normal(size=300), rng.random(300)) == [0, 0, 0, 1, 1]

    assert sum(is_correct(np.random.default_rng(seed)) for seed in range(20)) >= 17


def test_no_column_is_noise_if_all_would_be():
    outcomes = [sum(flag_columns(*np.random.default_rng(seed).normal(size=(3, 200)))) for seed in range(20)]
    assert outcomes.count(0) >= 17


def test_the_anderson_darling_statistic_matches_scipy():
    values = np.sort(np.random.default_rng(0).gamma(3, size=80))
    expected = stats.goodness_of_fit(stats.norm, values, known_params={"loc": 3, "scale": 2}, n_mc_samples=2)
    assert compute_anderson_darling(stats.norm.cdf(values, 3, 2)) == pytest.approx(expected.statistic)


def test_dithered_intervals_estimate_their_probabilities_and_heavy_rows_keep_theirs():
    count, distribution = 4000, Normal((0, 1), (Scale(), Scale()))
    lower, upper = np.tile([-0.5, 0.8], (count, 1)), np.tile([1.0, np.inf], (count, 1))
    weights = np.append(10.0, np.ones(count - 1))
    rows = Rows(lower.copy(), lower, upper, np.zeros(lower.shape), np.zeros(lower.shape), weights)
    prepared = dither_intervals(distribution.prepare_rows(rows), weights)
    probabilities = np.exp(
        distribution.compute_log_likelihood(prepared, np.array([[0.3, 0.2, 1, 0, 0, 1]]))[0][0]
    )
    expected = np.diff(stats.norm.cdf([-0.5, 1.0], 0.3))[0] * stats.norm.sf(0.8, 0.2)
    assert probabilities[0] == pytest.approx(expected)
    assert probabilities[1:].mean() == pytest.approx(expected, rel=0.02)
    assert probabilities[1:].std() > 0


def test_the_latent_trait_reaches_the_likelihood_of_exact_pattern_frequencies():
    patterns = np.indices((2,) * 5).reshape(5, -1).T.astype(float)
    traits = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None, None]
    positive = expit(np.linspace(-1, 1, 5) + np.array([1.5, -1, 0.7, 1, 2]) * traits)
    frequencies = np.where(patterns, positive, 1 - positive).prod(axis=2).mean(axis=0)
    expected = 2 * 1000 * frequencies @ np.log(frequencies) - 10 * np.log(1000)
    assert compute_latent_trait_bic(patterns, 1000 * frequencies) == pytest.approx(expected, abs=0.05)


def test_censored_values_are_spread_below_their_limit_in_the_coordinates():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    is_censored = values < [-0.5, -np.inf]
    limited = np.where(is_censored, -0.5, values)
    rows = replace(Rows.from_values(limited), lower=np.where(is_censored, -np.inf, values), upper=limited)
    coordinates = compute_dithered_coordinates(Normal((0, 1), (Scale(), Scale())), rows)
    assert coordinates[~is_censored] == pytest.approx(values[~is_censored])
    assert stats.kstest(coordinates[:, 0], "norm").pvalue > 0.01
