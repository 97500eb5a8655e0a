"""The probability of K for regressions, trajectories and known labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixcount
from mixcount.postprocessing.k_distribution import compute_credible_set, find_mode
from mixcount.selection.structural_calibration import compute_k_probabilities, load_coefficients
from mixcount.study.families import simulate
from mixcount.study.structural_training import StructuralTask, build_task, fit_coefficients, list_candidates


def compute_probabilities(data, **options):
    return mixcount.fit(data, "em", **options).details.selection_summary.probabilities


@pytest.mark.parametrize(
    "family", ["single-regressions", "small-regressions", "misspecified-trajectories", "known-labels"]
)
def test_answers_are_right_as_often_as_they_state(family):
    samples = [simulate(family, 1, replicate) for replicate in range(10)]
    supports = [compute_probabilities(sample.data, **sample.options) for sample in samples]
    assert [sum(support.values()) for support in supports] == pytest.approx([1] * len(samples))
    pairs = list(zip(samples, supports, strict=True))
    stated = np.mean([max(support.values()) for support in supports])
    assert stated > 0.7
    correct_count = sum(find_mode(support) == sample.k for sample, support in pairs)
    assert correct_count >= stats.binom.ppf(0.005, 10, stated)
    assert sum(sample.k in compute_credible_set(support) for sample, support in pairs) >= 7


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("violation", ["skewed", "curved", "heteroscedastic"])
def test_one_misspecified_regression_is_one_group_although_bic_splits_it(violation, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=800)
    errors = {
        "skewed": rng.gamma(3, size=800),
        "curved": rng.normal(0.6 * x**2),
        "heteroscedastic": rng.normal(0, np.exp(0.4 * x)),
    }[violation]
    details = mixcount.fit(pd.DataFrame({"x": x, "y": x + errors}), "em", column="y", predictor="x").details
    assert max(details.criteria, key=lambda row: row.bic).k > 1
    assert find_mode(details.selection_summary.probabilities) == 1


@pytest.mark.parametrize("seed", range(3))
def test_few_rows_are_not_interpolated_by_many_regressions(seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(25, 4)), columns=list("abcy"))
    assert max(compute_probabilities(table, column="y", predictor=list("abc"))) <= 3


def test_more_groups_than_any_simulation_has_are_found():
    rng, labels = np.random.default_rng(0), np.arange(420) % 7
    x = rng.uniform(-1, 1, 420)
    table = pd.DataFrame({"x": x, "y": rng.normal(12 * labels + (-1) ** labels * x)})
    assert compute_probabilities(table, column="y", predictor="x")[7] > 0.8


def test_training_recovers_the_coefficients_of_a_conditional_logit():
    rng, expected, tasks = np.random.default_rng(0), {"size": 0.7, "score_deficit": -1.5}, []
    for count in rng.integers(2, 5, 1000):
        features = dict(zip(expected, rng.normal(size=(2, count)), strict=True))
        tasks.append(
            StructuralTask(features, rng.multinomial(1, compute_k_probabilities(expected, features)) > 0, 1)
        )
    assert fit_coefficients(tasks) == pytest.approx(expected, abs=0.25)


def test_shipped_coefficients_are_those_of_the_training_features():
    sample = simulate("small-trajectories", 1, 0)
    task = build_task(list_candidates(sample), sample.k)
    assert list(task.features) == list(load_coefficients("trajectory"))
