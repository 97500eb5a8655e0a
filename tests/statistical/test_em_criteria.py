"""The maxima, the table of criteria and the bootstrap test of the backend `em`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from known_groups import assert_success_rate, compare_with_em, draw_normal_groups, fit_em
from mixcount.distributions.categorical import Categorical
from mixcount.model.em import EMOptimizer
from mixcount.paths import ROOT
from mixcount.preprocessing.rows import Rows

# Hasselblad (1969): death notices per day in The Times, 1910 to 1912.
DEATH_NOTICES = pd.DataFrame({"deaths": range(10), "days": [162, 267, 271, 185, 111, 61, 27, 8, 3, 1]})


def get_criteria(fit):
    return pd.DataFrame([row.model_dump() for row in fit.details.criteria]).set_index(["model", "k"])


@pytest.mark.parametrize(
    ("file", "columns", "model", "k", "mclust_bic"),
    [
        ("galaxy_data", "velocity", "free variance", 3, -441.61),
        ("faithful", ["eruptions", "waiting"], "common covariance", 3, -2314.316),
    ],
)
def test_bic_reaches_that_of_mclust(file, columns, model, k, mclust_bic):
    fit = fit_em(ROOT / "data" / f"{file}.csv", column=columns, distribution="normal", step=0)
    assert get_criteria(fit).bic[f"normal, {model}, raw scale", k] > mclust_bic - 0.02


def test_the_poisson_mixture_matches_hasselblad():
    fit = fit_em(DEATH_NOTICES, column="deaths", count="days", distribution="poisson")
    assert fit.k == 2
    assert get_criteria(fit).log_likelihood["poisson", 2] == pytest.approx(-1989.946, abs=0.001)
    assert fit.components()["mean"].tolist() == pytest.approx([1.2561, 2.6634], abs=0.002)
    assert fit.components().weight[1] == pytest.approx(0.3599, abs=0.002)


def test_one_negative_binomial_fits_the_death_notices():
    fit = fit_em(DEATH_NOTICES, column="deaths", count="days", distribution="negative_binomial")
    assert fit.k == 1
    assert get_criteria(fit).log_likelihood.xs(1, level="k").max() == pytest.approx(-1990.829, abs=0.001)


def test_one_and_two_groups_are_plausible_for_the_death_notices():
    verdict = compare_with_em(DEATH_NOTICES, column="deaths", count="days").verdict
    assert verdict.k == 1
    assert 2 in verdict.plausible


def test_the_criteria_match_their_formulas():
    x = draw_normal_groups(np.random.default_rng(0), [120, 80], [0, 3.5])[:, 0]
    fit = fit_em(x, distribution="normal", covariance="free", max_k=4)
    criteria, components = get_criteria(fit).droplevel("model"), fit.components(2)
    densities = components.weight.to_numpy() * stats.norm.pdf(x[:, None], components["mean"], components.sd)
    classification_entropy = stats.entropy(densities, axis=1).sum()
    assert list(criteria.index[:2]) == [1, 2]
    assert criteria.parameters[2] == 5
    assert criteria.log_likelihood[2] == pytest.approx(np.log(densities.sum(axis=1)).sum(), abs=1e-3)
    assert criteria.bic[2] == pytest.approx(2 * criteria.log_likelihood[2] - 5 * np.log(200))
    assert criteria.aic[2] == pytest.approx(2 * criteria.log_likelihood[2] - 10)
    assert criteria.icl[2] == pytest.approx(criteria.bic[2] - 2 * classification_entropy, abs=0.01)
    assert criteria.entropy[2] == pytest.approx(1 - classification_entropy / 200 / np.log(2), abs=1e-3)
    assert criteria.smallest[2] == pytest.approx(200 * components.weight.min(), abs=0.1)


def test_the_bootstrap_test_rejects_one_component_and_not_two():
    def run_trial(rng):
        x = draw_normal_groups(rng, [60, 40], [0, 5])
        fit = fit_em(x, distribution="normal", covariance="common", bootstrap=19)
        p_values = get_criteria(fit).p_value.dropna().tolist()
        assert len(p_values) == 5  # of K = 1 to 5, each against K + 1
        assert p_values[0] == 1 / 20 < p_values[1]

    assert_success_rate(run_trial)


@pytest.mark.parametrize("covariance", ["common", "proportional", "free", "diagonal", "low-rank"])
def test_the_covariance_option_restricts_the_models(covariance):
    def run_trial(rng):
        x = draw_normal_groups(rng, [80, 60], np.outer([0, 4], np.ones(5)))
        fit = fit_em(x, distribution="normal", covariance=covariance)
        assert fit.k == 2
        assert set(get_criteria(fit).index.unique("model")) == {f"normal, {covariance} covariance, raw scale"}

    assert_success_rate(run_trial)


@pytest.mark.parametrize("distribution", ["normal", "skewed"])
def test_measurement_errors_are_deconvolved(distribution):
    rng, n = np.random.default_rng(2), 600
    errors = rng.uniform(0.5, 2, n)
    table = pd.DataFrame({"x": rng.normal(50, 1, n) + errors * rng.normal(size=n), "e": errors})
    fit = fit_em(table, column="x", error="e", distribution=distribution, scale="raw", max_k=1)
    standard_error = (2 * ((1 + errors**2) ** -2.0).sum()) ** -0.5  # of the sd, from the Fisher information
    assert fit.components().sd[1] == pytest.approx(1, abs=4 * standard_error)


def test_a_subsample_selects_the_model_of_the_full_data_at_every_k():
    """On the 4,000 rows of the subsample alone, BIC would reject free covariances from five components on."""
    rng = np.random.default_rng(6)
    x = np.vstack([12 * k + rng.normal(size=(4000, 10)) * rng.uniform(0.8, 1.2, 10) for k in range(3)])
    fit = fit_em(x, distribution="normal", covariance=["common", "free"], max_k=6)
    assert fit.k == 3
    assert (np.diff(get_criteria(fit).log_likelihood) > 0).all()


def test_latent_classes_initialized_by_one_item_reach_the_maximum():
    rng = np.random.default_rng(7)
    z = rng.integers(2, size=20_000)
    rows = Rows.from_values(1.0 * (rng.random((len(z), 6)) < np.array([[0.15], [0.85]])[z]))
    optimizer = EMOptimizer(Categorical(tuple(range(6)), ((0.0, 1.0),) * 6), rows)
    from_true_labels, from_first_item = (
        optimizer.run_em(*optimizer.initialize(np.eye(2)[labels].T), tolerance=1.0).log_likelihood
        for labels in (z, rows.values[:, 0].astype(int))
    )
    assert from_first_item == pytest.approx(from_true_labels, abs=2)
