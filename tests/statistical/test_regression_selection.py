"""The number of regressions and of trajectories, and their estimates, on known groups."""

import numpy as np
import pandas as pd
import pytest

import mixcount
from mixcount.api.comparison import Comparison

SEEDS = [1, 2]


def compare_em(table, **options):
    fit = mixcount.fit(table, "em", **options)
    return Comparison(fit.dataset, {"em": fit})


def simulate_growth(rng, slopes, slope_sd):
    subjects = np.repeat(np.arange(len(slopes)), rng.integers(2, 7, len(slopes)))
    times = rng.uniform(0, 10, len(subjects))
    means = rng.normal(30, 2, len(slopes))[subjects] + rng.normal(slopes, slope_sd)[subjects] * times
    return pd.DataFrame({"subject": subjects, "time": times, "y": rng.normal(means)})


@pytest.mark.parametrize("seed", SEEDS)
def test_crossing_lines_are_two_groups_with_the_standard_errors_of_least_squares(seed):
    rng = np.random.default_rng(seed)
    x, labels = rng.uniform(0, 10, 300), np.arange(300) % 2
    table = pd.DataFrame({"x": x, "y": rng.normal(np.where(labels, 20 - 2 * x, 2 * x))})
    comparison = compare_em(table, column="y", predictor="x")
    coefficients = comparison.coefficients()
    assert comparison.verdict.k == 2 and comparison.verdict.support[2] > 0.9
    assert coefficients["term"].tolist() == ["intercept", "x"] * 2
    assert (abs(coefficients["estimate"] - [0, 2, 20, -2]) < 4 * coefficients["estimate_se"]).all()
    assert coefficients["estimate_se"][1::2].tolist() == pytest.approx([1 / x.std() / 150**0.5] * 2, rel=0.3)
    predictions = comparison.predict(pd.DataFrame({"x": [1, 1, 1, None], "y": [2, 18, 10, 3]}))
    assert predictions["group"][:2].tolist() == [1, 2] and pd.isna(predictions["group"][3])
    assert predictions["unusual"].tolist() == [False, False, True, False]


@pytest.mark.parametrize("seed", SEEDS)
def test_outliers_and_clustered_predictors_add_no_regression(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(np.arange(150) % 2 * 10)
    y = rng.normal(1 + 0.5 * x)
    y[:3] += [40, -25, 30]
    comparison = compare_em(pd.DataFrame({"x": x, "y": y}), column="y", predictor="x")
    assert comparison.verdict.k == 1
    assert comparison.memberships()["group"].iloc[:3].tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", SEEDS)
def test_varying_slopes_are_one_group_unless_random_effects_are_excluded(seed):
    table = simulate_growth(np.random.default_rng(seed), np.ones(60), 0.7)
    options = {"column": "y", "subject": "subject", "time": "time"}
    comparison = compare_em(table, **options)
    assert comparison.verdict.k == 1
    assert comparison.groups()["slope(time)_sd[y]"].item() == pytest.approx(0.7, abs=0.25)
    restricted = compare_em(table, **options, random_effects="none", max_k=2).verdict
    assert restricted.k == 2 and "not probabilities" in restricted.text


@pytest.mark.parametrize("seed", SEEDS)
def test_two_trajectories_are_found_with_a_membership_for_each_subject(seed):
    labels = np.arange(60) % 2
    table = simulate_growth(np.random.default_rng(seed), 3.0 * labels, 0.1).sample(frac=1, random_state=seed)
    comparison = compare_em(table, column="y", subject="subject", time="time")
    memberships = comparison.memberships()
    assert comparison.verdict.k == 2 and memberships.index.tolist() == [str(index) for index in range(60)]
    assert pd.crosstab(labels, memberships["group"].to_numpy()).max().sum() >= 57
    predictions = comparison.predict(table).loc[memberships.index]
    assert predictions["p_1"].tolist() == pytest.approx(memberships["p_1"].tolist(), abs=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_repeated_measurements_of_one_population_are_one_group(seed):
    rng, subjects = np.random.default_rng(seed), np.repeat(np.arange(30), 10)
    table = pd.DataFrame(rng.normal(rng.normal(50, 10, (30, 3))[subjects], 2)).add_prefix("v")
    assert compare_em(table.assign(subject=subjects), column="v*", subject="subject").verdict.k == 1


def test_covariate_recorded_at_the_first_visit_predicts_the_trajectory():
    rng = np.random.default_rng(3)
    ages = rng.normal(size=120)
    table = simulate_growth(rng, 3.0 * (rng.logistic(size=120) < 1.5 * ages), 0.1)
    table["age"] = np.where(table["subject"].duplicated(), np.nan, ages[table["subject"]])
    comparison = compare_em(table, column="y", subject="subject", time="time", covariate="age", max_k=2, k=2)
    effect = comparison.covariates().set_index("term").loc["age"]
    assert abs(abs(effect["estimate"]) - 1.5) < 3 * effect["estimate_se"] < 1.5
    assert len(comparison.memberships().dropna()) == 120


def test_search_on_a_subsample_is_refitted_to_all_rows():
    rng = np.random.default_rng(4)
    x = rng.normal(size=5000)
    table = pd.DataFrame({"x": x, "y": rng.normal(x)})
    [row, *_] = mixcount.fit(table, "em", column="y", predictor="x", max_k=1).details.criteria
    residual_variance = np.polyfit(x, table["y"], 1, full=True)[1].item() / 5000
    assert row.log_likelihood == pytest.approx(-2500 * np.log(2 * np.pi * np.e * residual_variance))
