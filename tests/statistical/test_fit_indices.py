"""The table of fit indices, its bootstrap test, and the log likelihood of a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

import mixcount
from known_groups import draw_normal_groups
from mixcount.backends.fitting import run_backend


def compare_with_em(data, **options):
    fit = mixcount.fit(data, "em", **options)
    return mixcount.Comparison(fit.dataset, {"em": fit})


@pytest.mark.parametrize("seed", range(2))
def test_indices_match_gaussian_mixture(seed):
    x = draw_normal_groups(np.random.default_rng(seed), [90, 60, 50], [[0, 0], [4, 0], [0, 4]])
    comparison = compare_with_em(x, distribution="normal", covariance="common", k=3, bootstrap=0)
    row = comparison.fit_indices().set_index("k").loc[3]
    expected = GaussianMixture(
        3, covariance_type="tied", n_init=3, tol=1e-9, max_iter=1000, random_state=0
    ).fit(x)
    probabilities, labels = expected.predict_proba(x), expected.predict(x)
    entropy = stats.entropy(probabilities, axis=1).sum()
    averages = [probabilities[labels == label, label].mean() for label in range(3)]
    assert comparison.log_likelihood == pytest.approx(200 * expected.score(x), abs=0.01)
    assert [row.aic, row.bic] == pytest.approx([expected.aic(x), expected.bic(x)], abs=0.01)
    assert row.sabic == pytest.approx(expected.bic(x) + 11 * np.log(202 / 24 / 200), abs=0.01)
    assert [row.icl, row.smallest] == pytest.approx(
        [expected.bic(x) + 2 * entropy, 200 * expected.weights_.min()], abs=0.1
    )
    assert [row.entropy, row.min_average_probability, row.max_average_probability] == pytest.approx(
        [1 - entropy / (200 * np.log(3)), min(averages), max(averages)], abs=1e-3
    )
    assert row.converged


@pytest.mark.parametrize("seed", range(3))
def test_with_max_k_latent_classes_reach_the_maximum_of_many_random_starts(seed):
    rng = np.random.default_rng(seed)
    x = 1.0 * (rng.random((150, 6)) < rng.beta(0.5, 0.5, (3, 6)).clip(0.1, 0.9)[rng.integers(3, size=150)])
    item_probabilities, weights = rng.uniform(0.1, 0.9, (30, 3, 6)), np.full((30, 3, 1), 1 / 3)
    for _ in range(500):
        joint = weights * np.exp(np.log(item_probabilities) @ x.T + np.log1p(-item_probabilities) @ (1 - x.T))
        posterior = joint / joint.sum(axis=1, keepdims=True)
        weights = posterior.mean(axis=2, keepdims=True)
        item_probabilities = (posterior @ x / (150 * weights)).clip(1e-12, 1 - 1e-12)
    indices = compare_with_em(x, max_k=3, bootstrap=0).fit_indices()
    assert indices.log_likelihood[2] > np.log(joint.sum(axis=1)).sum(axis=1).max() - 0.01


def test_the_test_is_on_the_row_of_the_alternative_and_leaves_the_selection_unchanged():
    x = draw_normal_groups(np.random.default_rng(0), [90, 60], [0, 6])
    disabled, default, requested = (compare_with_em(x, bootstrap=count) for count in (0, None, 9))
    assert disabled.fit_indices().blrt_p.isna().all()
    assert default.fit_indices().blrt_p[1] == 1 / 25
    p_values = requested.fit_indices().blrt_p
    assert np.isnan(p_values[0]) and p_values[1] == 1 / 10 and p_values[1:].notna().all()
    assert disabled.fits["em"].k_scores == default.fits["em"].k_scores == requested.fits["em"].k_scores
    split_fit = run_backend(replace(default.dataset, by="site"), "em", {})
    split_rows = split_fit.details.selection_summary.fit_indices.rows
    assert [row.blrt_p for row in split_rows] == [None] * 3
    assert [row.bic for row in split_rows[:2]] == pytest.approx(default.fit_indices().bic[:2], abs=0.01)


def test_p_values_are_uniform_under_the_null_hypothesis():
    rng, options = np.random.default_rng(0), {"distribution": "normal", "covariance": "common", "max_k": 2}
    rows = pd.DataFrame(
        compare_with_em(rng.normal(size=80), bootstrap=19, **options).fit_indices().iloc[1] for _ in range(40)
    )
    # P(p <= level) = level at each attainable value. These lie below the p-value 1 of a ratio of 0.
    for level in (0.05, 0.25, 0.5):
        assert stats.binomtest(int((rows.blrt_p <= level).sum()), 40, level).pvalue > 0.001
    assert (rows.blrt_replicates[rows.blrt_p > 0.3] < 19).all()


def test_the_table_of_subsampled_data_is_on_all_rows_and_increases_with_k():
    x = draw_normal_groups(np.random.default_rng(0), [12_000, 8_000], [[0, 0], [5, 5]])
    comparison = compare_with_em(x, k=2)
    indices = comparison.fit_indices()
    assert len(indices) >= 6 and indices.blrt_p.isna().all()
    assert indices.log_likelihood.is_monotonic_increasing
    assert indices.log_likelihood[1] == pytest.approx(comparison.log_likelihood, abs=1)


def test_the_log_likelihood_uses_the_proportions_of_each_level():
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1], 100)
    x = rng.normal(5.0 * (rng.random(200) < 0.2 + 0.6 * site))
    table = pd.DataFrame({"x": x, "site": site})
    comparison = compare_with_em(table, column="x", share_by="site", distribution="normal", k=2, bootstrap=0)
    groups, shares = comparison.groups(), comparison.shares().share.to_numpy().reshape(2, 2)
    densities = shares[site] * stats.norm.pdf(x[:, None], groups["mean"], groups.sd)
    assert comparison.log_likelihood == pytest.approx(np.log(densities.sum(axis=1)).sum(), abs=1e-3)


def test_criteria_mark_the_fits_that_the_search_left_before_convergence():
    x = draw_normal_groups(np.random.default_rng(0), [120, 90, 90], [[0, 0], [5, 0], [0, 5]])
    criteria = compare_with_em(x, k=3, bootstrap=0).criteria()
    assert criteria.converged[criteria.groups == 3].all()
    assert not criteria.converged.all()
