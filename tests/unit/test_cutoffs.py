"""Cut-offs between adjacent groups, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fitted_mixtures import build_comparison, find_normal_crossing, fit_from_labels, fit_normal_groups
from known_mixtures import make_dataset
from mixcount.report.cutoff_text import describe_cutoffs


def fit_poisson_groups(rates, **fields):
    labels = np.repeat([0, 1], 200)
    counts = np.random.default_rng(0).poisson(np.array(rates)[labels])
    dataset = make_dataset(counts, kinds=("count",), step=np.ones(1), rounded=True, **fields)
    return build_comparison(dataset, fit_from_labels(dataset, labels, "poisson", 0))


@pytest.mark.parametrize("distance", [4, 40, 4e4])
def test_cutoff_is_crossing_of_weighted_densities(distance):
    comparison = build_comparison(*fit_normal_groups(means=(0, distance)))
    groups = comparison.groups()
    (row,) = comparison.cutoffs().itertuples()
    expected = find_normal_crossing(groups.share, groups["mean"], groups.sd)
    assert row.cutoff == pytest.approx(expected, abs=1e-4 * distance)
    cdfs = stats.norm.cdf(row.cutoff, groups["mean"], groups.sd)
    assert (row.specificity, row.sensitivity) == pytest.approx((cdfs[0], 1 - cdfs[1]))
    assert row.cutoff_low < row.cutoff < row.cutoff_high
    assignments = comparison.memberships().group
    assert assignments.tolist() == (1 + (comparison.dataset.values[:, 0] > row.cutoff)).tolist()
    assert assignments.value_counts().to_dict() == groups["size"].to_dict()


def test_cutoff_of_counts_lies_between_integers():
    comparison = fit_poisson_groups([2, 12])
    (row,) = comparison.cutoffs().itertuples()
    assert row.cutoff == 5.5
    assert row.sensitivity == pytest.approx(stats.poisson.sf(5, comparison.groups()["mean"][2]))
    predictions = comparison.predict([0, 5, 6, 40, 10**7, -3, None])
    assert predictions.group.tolist() == [1, 1, 2, 2, 2, 0, pd.NA]
    assert predictions.unusual.tolist() == [False, False, False, True, True, True, False]


def test_specificity_of_large_counts_matches_poisson_cdf():
    comparison = fit_poisson_groups([5e7, 5.003e7])
    (row,) = comparison.cutoffs().itertuples()
    expected = stats.poisson.cdf(row.cutoff, comparison.groups()["mean"][1])
    assert row.specificity == pytest.approx(expected, abs=1e-4)
    assert comparison.predict([5e7, 4.9e7]).unusual.tolist() == [False, True]


def test_cutoff_is_proportion_if_trials_vary():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [200, 100, 100])
    trials = rng.integers(20, 200, 400)
    successes = rng.binomial(trials, np.array([0.2, 0.75, 0.85])[labels])
    dataset = make_dataset(successes, kinds=("successes",), trials=trials[:, None] * 1.0)
    comparison = build_comparison(dataset, fit_from_labels(dataset, labels, "binomial", 0, groups=(1, 2, 2)))
    assert comparison.groups().probability.tolist() == pytest.approx([0.2, 0.8], abs=0.02)
    # The proportion at which the likelihoods of p = 0.2 and p = 0.75 are equal.
    expected = np.log(0.8 / 0.25) / np.log(0.75 * 0.8 / (0.25 * 0.2))
    assert comparison.cutoffs().cutoff.tolist() == pytest.approx([expected], abs=0.02)


@pytest.mark.parametrize("specificity", [0.5, 0.99, 0.99999])
def test_specificity_adds_quantile_of_lower_group(specificity):
    comparison = build_comparison(*fit_normal_groups(specificity=specificity))
    groups, cutoffs = comparison.groups(), comparison.cutoffs()
    assert cutoffs.rule.tolist() == ["equal probability", "specificity"]
    row = cutoffs.iloc[1]
    assert row.cutoff == pytest.approx(stats.norm.ppf(specificity, groups["mean"][1], groups.sd[1]), abs=1e-3)
    assert row.specificity == pytest.approx(specificity, abs=1e-5)
    assert row.cutoff_low < row.cutoff < row.cutoff_high
    assert row.equivocal_low <= row.cutoff <= row.equivocal_high


def test_specificity_of_counts_is_at_least_that_requested():
    comparison = fit_poisson_groups([2, 12], specificity=0.999)
    row = comparison.cutoffs().iloc[1]
    assert row.cutoff == stats.poisson.ppf(0.999, comparison.groups()["mean"][1]) + 0.5
    assert row.specificity >= 0.999


@pytest.mark.parametrize("seed", range(3))
def test_equivocal_zone_ends_where_a_group_has_probability_0_9(seed):
    comparison = build_comparison(*fit_normal_groups(seed=seed))
    (row,) = comparison.cutoffs().itertuples()
    probabilities = comparison.predict([row.equivocal_low, row.equivocal_high]).p_1
    assert probabilities.tolist() == pytest.approx([0.9, 0.1], abs=1e-3)


@pytest.mark.parametrize("seed", range(2))
def test_cutoff_of_normal_groups_is_stated_as_alternative_to_skewed_groups(seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1], [6000, 9000])
    dataset = make_dataset(np.where(labels, 8 + rng.gumbel(0, 1.5, 15000), rng.normal(0, 0.7, 15000) + 2))
    comparison = build_comparison(dataset, fit_from_labels(dataset, labels, "skewed", 5))
    normal = build_comparison(dataset, fit_from_labels(dataset, labels))
    (row,) = comparison.cutoffs().itertuples()
    assert row.alternative_model == "normal groups on the raw scale"
    assert row.alternative == pytest.approx(normal.cutoffs().cutoff[0], abs=0.02)
    assert row.alternative_low < row.alternative < min(row.alternative_high, row.cutoff_low)
    sentences = describe_cutoffs(comparison.get_grouped_mixture())
    assert sentences[1].startswith(f"It depends on the model: {row.alternative_model} give ")
