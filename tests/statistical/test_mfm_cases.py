"""The samplers, and the verdict of `mfm` alone, on data whose correct result is known by construction."""

import numpy as np
import pytest

from known_groups import assert_success_rate
from mixcount.api.fit import Fit
from mixcount.backends.fitting import run_backend
from mixcount.errors import SkippedError
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis
from monte_carlo import CASES, GALAXY, fit_values, load_dataset


def fit_mfm(data, **options):
    """Return the verdict and the fit of `mfm` for values, or for the name of a file in tests/cases."""
    dataset = load_dataset(CASES / f"{data}.csv" if isinstance(data, str) else data, **options)
    fit = Fit(run_backend(dataset, "mfm", {}))
    return decide_verdict(Analysis(describe_dataset(dataset), {"mfm": fit.summary})), fit


def get_means(fit):
    return [component.mean[0].value for component in fit.details.mixture.components[fit.k]]


@pytest.mark.parametrize("column", ["x_tiny", "x_huge", "x_offset", "x_negated"])
def test_k_is_invariant_to_units(column):
    verdict, fit = fit_mfm("units", column=column)
    assert verdict.k == fit.k == 2
    assert "clearly more than one group" in verdict.text


def test_an_extreme_outlier_gets_a_component_and_a_caveat():
    verdict, fit = fit_mfm("sentinel", missing="none")
    assert "outlying row, at (-999)" in verdict.text
    assert get_means(fit) == pytest.approx([-999, 10, 20], abs=0.5)


@pytest.mark.parametrize("point_mass", [-888, 0])
def test_a_point_mass_does_not_merge_the_groups(point_mass):
    rng = np.random.default_rng(0)
    _, fit = fit_mfm(np.r_[rng.normal(10, 1, 60), rng.normal(20, 1, 60), np.full(40, point_mass)].round(3))
    assert get_means(fit) == pytest.approx([point_mass, 10, 20], abs=0.5)


def test_twelve_groups_are_counted():
    verdict, _ = fit_mfm("twelve_groups")
    assert verdict.k == 12


def test_a_group_of_one_percent_is_recovered():
    verdict, fit = fit_mfm("rare_group")
    smallest = min(fit.details.mixture.components[3], key=lambda component: component.weight.value)
    assert verdict.k == 3
    assert smallest.weight.low < 0.01 < smallest.weight.high
    assert smallest.mean[0].value == pytest.approx(6, abs=0.3)


def test_two_components_with_one_mode_get_a_caveat():
    verdict, _ = fit_mfm("two_components_one_mode")
    assert verdict.k == 2
    assert "only 1 mode" in verdict.text


def test_a_skewed_group_is_not_evidence_of_several():
    assert "clearly more than one group" not in fit_mfm("skewed")[0].text
    assert fit_mfm("skewed", transform="log")[0].k == 1


def test_rounding_adds_no_components():
    verdict, _ = fit_mfm("rounded")
    assert verdict.k == 1


def test_a_frequency_table_is_fitted():
    verdict, fit = fit_mfm("length_counts", column="mid_cm", count="count")
    assert (fit.record.n, verdict.k) == (601, 3)
    assert get_means(fit) == pytest.approx([12, 21, 30], abs=0.5)


def test_censored_values_add_no_components():
    verdict, fit = fit_mfm("detection_limit", transform="log")
    assert (fit.record.n, np.count_nonzero(fit.dataset.censored), verdict.k) == (400, 100, 1)


def test_the_chain_mixes_over_clusters_of_only_censored_rows():
    dataset = load_dataset(CASES / "detection_limit.csv", transform="log")
    record = run_backend(dataset, "dp_gibbs", {"mcse": 0.02}).record
    assert record.diagnostics.converged
    assert record.k_posterior[2] > 0.01


def test_measurement_errors_add_no_components():
    verdict, fit = fit_mfm("ages_with_errors", error="err_2s_Ma", error_sigmas=2)
    assert verdict.k == 1
    assert get_means(fit) == pytest.approx([250.0], abs=0.1)


@pytest.mark.parametrize("d", [2, 5, 10])
def test_separated_groups_are_counted_in_several_columns(d):
    def run_trial(rng):
        centers = np.vstack([np.zeros(d), 10 * np.linalg.qr(rng.normal(size=(d, d)))[0][:2]])
        values = centers.repeat([40, 30, 20], axis=0) + rng.normal(size=(90, d))
        assert fit_mfm(values * 10.0 ** rng.integers(-3, 4, d))[0].k == 3

    assert_success_rate(run_trial)


def test_chains_that_start_at_large_k_keep_groups_that_differ_in_one_column_of_twenty():
    values = np.random.default_rng(0).normal(size=(200, 20))
    values[:100, 7] += 10
    assert (fit_values(values, "mfm", draws=50, burn=200).raw.k_draws[1:] == 2).all()


@pytest.mark.parametrize("d", [2, 10])
def test_a_correlated_normal_is_one_component(d):
    def run_trial(rng):
        assert fit_mfm(rng.normal(size=(100, d)) + 3 * rng.normal(size=(100, 1)))[0].k == 1

    assert_success_rate(run_trial)


def test_ties_in_several_columns_add_no_components():
    def run_trial(rng):
        assert fit_mfm(rng.normal(size=(200, 2)).round())[0].k == 1

    assert_success_rate(run_trial)


def test_the_chains_converge_on_a_hundred_thousand_rows():
    rng = np.random.default_rng(0)
    z = rng.choice(3, 100_000, p=[0.7, 0.29, 0.01])
    record = fit_values(rng.normal(np.array([0, 3, 9])[z], np.array([1, 0.7, 1.5])[z]), "mfm").record
    assert record.k == 3
    assert record.diagnostics.converged


def test_a_small_sample_gets_a_caveat():
    assert "too small to tell" in fit_mfm(GALAXY[20:60:3])[0].text


def test_a_backend_reports_the_features_that_it_cannot_model():
    with_errors = load_dataset(CASES / "ages_with_errors.csv", error="err_2s_Ma", error_sigmas=2)
    with pytest.raises(SkippedError, match="does not support measurement errors"):
        run_backend(with_errors, "rjmcmc", {})
    assert run_backend(load_dataset(CASES / "rounded.csv"), "rjmcmc", {"draws": 100}).record.treated_as_exact
