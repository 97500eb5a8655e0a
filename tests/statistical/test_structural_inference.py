"""Effects of covariates and outcomes are unbiased, with valid intervals and tests, although the groups overlap."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from mixcount.errors import MixcountError
from mixcount.postprocessing import levels
from mixcount.postprocessing.samples import compute_pillai_test
from mixcount.selection.labeled_selection import select_labeled_model
from mixcount.selection.search_options import SelectionSettings
from monte_carlo import load_dataset
from structural_models import OUTCOME_MEANS, SLOPE, fit_structural_mixture, simulate_table

REPLICATE_COUNT = 30


def assert_valid_estimates(estimates, true_value):
    """Assert that the bias is within 3.5 Monte Carlo errors, and that standard errors match the spread."""
    values, errors = np.array([(estimate.value, estimate.se) for estimate in estimates]).T
    assert abs(values.mean() - true_value) < 3.5 * values.std() / np.sqrt(len(values))
    low, high = stats.chi2.ppf([0.0005, 0.9995], len(values))
    assert low < (((values - true_value) / errors) ** 2).sum() < high


@pytest.mark.parametrize("three_step", [False, True])
def test_slopes_and_outcome_means_are_valid(three_step):
    options = {"covariate": "dose", "outcome": "score", "three_step": three_step}
    results = [
        fit_structural_mixture(simulate_table(seed), **options).structure for seed in range(REPLICATE_COUNT)
    ]
    assert_valid_estimates([result.covariates.effects[1].estimate for result in results], SLOPE)
    for group, expected in enumerate(OUTCOME_MEANS):
        assert_valid_estimates([result.outcomes[0].means[0][group] for result in results], expected)


def test_the_joint_fit_matches_direct_maximization():
    table = simulate_table(0, 2000)
    mixture = fit_structural_mixture(table, column="x", covariate="dose")

    def compute_log_likelihoods(parameters):
        intercept, slope, first_mean, second_mean, sd = parameters
        share = expit(intercept + slope * table.dose.to_numpy())
        first, second = (stats.norm.pdf(table.x, mean, sd) for mean in (first_mean, second_mean))
        return np.log((1 - share) * first + share * second)

    optimum = optimize.minimize(lambda x: -compute_log_likelihoods(x).sum(), [0, 1, 0, 2, 1])
    scores = optimize.approx_fprime(optimum.x, compute_log_likelihoods)
    estimates = [effect.estimate for effect in mixture.structure.covariates.effects]
    assert mixture.log_likelihood == pytest.approx(-optimum.fun, abs=0.01)
    assert [estimate.value for estimate in estimates] == pytest.approx(optimum.x[:2], abs=0.005)
    expected_errors = np.sqrt(np.linalg.inv(scores.T @ scores).diagonal()[:2])
    assert [estimate.se for estimate in estimates] == pytest.approx(expected_errors, rel=0.02)


def test_nested_samples_are_the_unit():
    options = {"sample_id": "unit", "share_by": "arm", "covariate": "null", "outcome": "noise"}
    p_values = []
    for seed in range(10):
        mixture = fit_structural_mixture(simulate_table(seed, 1600, 16), **options)
        tests = (
            mixture.shares,
            mixture.structure.covariates.tests["null"],
            mixture.structure.outcomes[0].test,
        )
        p_values += [test.p_value for test in tests]
    assert (np.array(p_values) < 0.05).sum() <= stats.binom.ppf(0.999, len(p_values), 0.05)


def test_shares_of_samples_agree_if_the_components_are_not_refitted(monkeypatch):
    table = simulate_table(0, 4000, 8)
    joint = fit_structural_mixture(table, sample_id="unit").shares
    monkeypatch.setattr(levels, "MAX_JOINT_STEP_COST", 0)
    fixed = fit_structural_mixture(table, sample_id="unit")
    assert np.array_equal(fixed.mixture.parameters, fit_structural_mixture(table).mixture.parameters)
    for (actual, _), (expected, _) in zip(fixed.shares.shares, joint.shares, strict=True):
        assert actual.value == pytest.approx(expected.value, abs=expected.se)


def test_the_test_between_samples_is_the_t_test_for_two_groups():
    first, second = np.random.default_rng(0).normal(size=(2, 6))
    responses, conditions = np.outer(np.r_[first, second], [1, -1]), np.repeat([0, 1], 6)
    for samples, expected in ((np.arange(12), stats.ttest_ind), (np.arange(12) % 6, stats.ttest_rel)):
        p_value = compute_pillai_test(responses, conditions, samples)[3]
        assert p_value == pytest.approx(expected(first, second).pvalue)


@pytest.mark.parametrize("three_step", [False, True])
def test_separation_leaves_only_its_odds_ratio_blank(three_step):
    table = simulate_table(0)
    table["x"] += 6 * table.group
    table.loc[(table.group == 0) & (table.index < 100), "arm"] = "c"
    model = fit_structural_mixture(
        table, covariate=["arm", "dose"], three_step=three_step
    ).structure.covariates
    assert [effect.term for effect in model.effects if np.isnan(effect.estimate.value)] == ["arm=c"]
    assert model.notes[0].startswith("Separation")


def test_collinear_covariates_are_named():
    table = simulate_table(0).assign(double=lambda table: 2 * table.dose + 1)
    with pytest.raises(MixcountError, match=r"covariates .dose.* .double. are collinear"):
        load_dataset(table, column="x", covariate=["dose", "null", "double"])


def test_a_categorical_outcome_gives_proportions():
    table = simulate_table(0, 2000).assign(kind=lambda table: np.where(table.score > 11, "high", "low"))
    [outcome] = fit_structural_mixture(table, outcome="kind").structure.outcomes
    for mean, expected in zip(
        outcome.means[outcome.categories.index("high")], stats.norm.cdf([-0.5, 0.5]), strict=True
    ):
        assert abs(mean.value - expected) < 3.5 * mean.se
    assert outcome.test.degrees_of_freedom == 1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("means", [(0, 2.5), (0, 2.5, 9)])
def test_an_unlabeled_group_is_found_only_if_it_exists(seed, means):
    rng = np.random.default_rng(seed)
    groups = rng.integers(len(means), size=300)
    known = np.where(rng.random(300) < 0.2, np.array(["a", "b", ""])[groups], "")
    dataset = load_dataset({"x": rng.normal(np.array(means)[groups]), "known": known}, label="known")
    scores = select_labeled_model(dataset, SelectionSettings(), rng).k_scores
    assert max(scores, key=scores.get) == len(means)
