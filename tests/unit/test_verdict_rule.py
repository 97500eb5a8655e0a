"""The verdict's rule, on synthetic fits."""

import numpy as np
import pytest

from mixcount.interface import About, Mixtures, RawFit
from mixcount.interface.criteria import ModelSelectionSummary, SelectedModelSummary
from mixcount.postprocessing import posterior
from mixcount.selection.verdict.agreement import compare_all_posteriors
from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis, FitSummary
from mixcount.storage.schema import DatasetRecord, FitDetails, FitRecord

DATASET = DatasetRecord(
    name="x", source="", columns=["x"], n=200, dropped=0, step=[0], histograms=[], points=[]
)


def build_fit(backend, raw_fit, **record_fields):
    record = FitRecord(
        backend=backend, status="ok", seed=1, **posterior.summarize_k(raw_fit), **record_fields
    )
    about = About(title=backend, counts="clusters")
    detail_fields = posterior.build_detail_fields(raw_fit, DATASET.n, None)
    return FitSummary(record, FitDetails(about=about, model=raw_fit.model, **detail_fields))


def build_sampler_fit(backend, k_posterior, seed=0, record_fields=None, **raw_fields):
    k_draws = np.random.default_rng(seed).choice(list(k_posterior), (4, 2000), p=list(k_posterior.values()))
    return build_fit(backend, RawFit(k_draws=k_draws, **raw_fields), **(record_fields or {}))


def build_em_fit(probabilities, **summary_fields):
    models = {
        k: SelectedModelSummary(distribution="normal", display_name="normal", model="", components=k)
        for k in probabilities
    }
    summary = ModelSelectionSummary(
        counts_groups=True, selected_models=models, probabilities=probabilities, **summary_fields
    )
    k_scores = {k: 2 * np.log(probability) for k, probability in probabilities.items()}
    return build_fit("em", RawFit(k_scores=k_scores, selection_summary=summary))


def build_mixture(*means):
    """Return the weights, means and variances of equally weighted normals with unit variance."""
    return np.ones(len(means)), np.array(means, float), np.ones(len(means))


def decide_on_fits(**fits):
    return decide_verdict(Analysis(DATASET, fits))


def test_the_highest_ranked_fit_decides_against_a_majority():
    others = {name: build_sampler_fit(name, {5: 0.8, 6: 0.2}) for name in ("dp_gibbs", "pymc_dp", "rjmcmc")}
    verdict = decide_on_fits(**others, mfm=build_sampler_fit("mfm", {2: 0.8, 3: 0.2}))
    assert (verdict.k, verdict.plausible, verdict.basis) == (2, [2, 3], "mfm")
    assert "mfm gives 2; dp_gibbs, pymc_dp and rjmcmc give 5" in verdict.text


@pytest.mark.parametrize(
    "defect",
    [{"problems": ("the chains do not mix",)}, {"record_fields": {"treated_as_exact": True}}],
    ids=["unconverged", "treated_as_exact"],
)
def test_an_unusable_fit_is_excluded(defect):
    mfm = build_sampler_fit("mfm", {2: 0.8, 3: 0.2}, **defect)
    verdict = decide_on_fits(mfm=mfm, mclust=build_fit("mclust", RawFit(k_scores={3: -20, 4: -10, 5: -14})))
    assert (verdict.k, verdict.plausible, verdict.basis) == (4, [4, 5], "mclust")
    assert "mfm" in verdict.warnings[0]
    assert decide_on_fits(mfm=mfm).k is None


def test_a_tie_is_reported_only_within_monte_carlo_error():
    assert (
        "in a near tie with" in decide_on_fits(mfm=build_sampler_fit("mfm", {3: 0.45, 4: 0.45, 5: 0.1})).text
    )
    assert "tie" not in decide_on_fits(mfm=build_sampler_fit("mfm", {3: 0.5, 4: 0.4, 5: 0.1})).text


@pytest.mark.parametrize(("third_mean", "expected_k"), [(10.5, 2), (15.0, 3)])
def test_only_nearly_identical_components_are_downweighted(third_mean, expected_k):
    mixtures = Mixtures.stack([build_mixture(0, 10), build_mixture(0, 10, third_mean)] * 10)
    assert decide_on_fits(mfm=build_sampler_fit("mfm", {2: 0.4, 3: 0.6}, mixtures=mixtures)).k == expected_k


@pytest.mark.parametrize(("separation", "expected"), [(5.0, [2]), (2.0, [1, 2, 3])])
def test_overlapping_components_widen_the_plausible_set(separation, expected):
    mixtures = Mixtures.stack([build_mixture(0, separation)] * 10)
    log_posterior = np.random.default_rng(0).normal(size=(4, 2000))
    mfm = build_sampler_fit("mfm", {2: 1.0}, mixtures=mixtures, log_posterior=log_posterior)
    assert decide_on_fits(mfm=mfm).plausible == expected


def test_a_k_with_few_stored_mixtures_keeps_its_probability():
    mixtures = Mixtures.stack([build_mixture(0, 10)] * 3 + [build_mixture(0, 10, 20)] * 4)
    verdict = decide_on_fits(custom=build_sampler_fit("custom", {2: 0.9, 3: 0.1}, mixtures=mixtures))
    assert verdict.k == 2
    assert verdict.support[3] == pytest.approx(0.1, abs=0.02)


def test_the_verdict_counts_groups_unless_normal_components_are_requested():
    fits = {
        "mfm": build_sampler_fit("mfm", {5: 0.8, 6: 0.2}),
        "em": build_em_fit({1: 0.001, 2: 0.959, 3: 0.04}),
    }
    verdict = decide_on_fits(**fits)
    assert (verdict.k, verdict.plausible, verdict.basis) == (2, [2], "em")
    assert "clearly more than one" in verdict.headline
    assert "em" not in verdict.headline.split()
    assert "Counting normal components, mfm gives 5" in verdict.text
    assert decide_verdict(Analysis(DATASET.model_copy(update={"distribution": "normal"}), fits)).k == 5


def test_calibrated_probabilities_give_the_mode_and_the_smallest_set_whatever_else_ran():
    probabilities = {1: 0.01, 2: 0.25, 3: 0.06, 4: 0.6, 5: 0.08}
    em, mclust = build_em_fit(probabilities), build_fit("mclust", RawFit(k_scores={6: -9, 7: 0, 8: -9}))
    for verdict in decide_on_fits(em=em), decide_on_fits(em=em, mclust=mclust):
        assert (verdict.k, verdict.plausible, verdict.support) == (4, [2, 4, 5], probabilities)
        assert "60%" in verdict.headline


@pytest.mark.parametrize(("one_group_probability", "is_clear"), [(0.019, True), (0.021, False), (0.3, False)])
def test_more_than_one_group_is_clear_only_below_two_percent(one_group_probability, is_clear):
    verdict = decide_on_fits(em=build_em_fit({1: one_group_probability, 2: 1 - one_group_probability}))
    assert ("clearly more than one" in verdict.headline) == is_clear


@pytest.mark.parametrize(
    "fit",
    [
        build_em_fit({1: 0.001, 2: 0.001, 3: 0.998}, is_at_limit=True),
        build_fit("mclust", RawFit(k_scores={1: -900, 2: -400, 3: 0})),
        build_sampler_fit("rjmcmc", {2: 0.02, 3: 0.98}, record_fields={"options": {"max_k": 3}}),
    ],
    ids=["calibrated", "scores", "posterior"],
)
def test_a_larger_k_is_plausible_at_the_limit_of_a_search(fit):
    verdict = decide_on_fits(only=fit)
    assert (verdict.k, verdict.plausible) == (3, [3, 4])
    assert "no other number" not in verdict.text


@pytest.mark.parametrize(("advantage", "is_reported"), [(None, False), (-20, False), (-3, True), (20, True)])
def test_a_latent_trait_is_reported_unless_latent_classes_fit_clearly_better(advantage, is_reported):
    verdict = decide_on_fits(em=build_em_fit({1: 0.3, 2: 0.7}, trait_advantage=advantage))
    assert ("latent trait" in verdict.text) == is_reported


def test_a_set_of_component_counts_contains_only_fitted_k_within_ten_of_the_best_bic():
    scores = {1: -90, 2: -11, 3: 0, 4: -9, 5: -20}
    assert decide_on_fits(mclust=build_fit("mclust", RawFit(k_scores=scores))).plausible == [3, 4]


@pytest.mark.parametrize(("separation", "expected"), [(2.5, [1, 2, 3]), (6.0, [3])])
def test_components_exclude_one_group_only_if_well_separated(separation, expected):
    mixtures = Mixtures.stack([build_mixture(0, separation, 2 * separation)])
    verdict = decide_on_fits(
        mclust=build_fit("mclust", RawFit(k_scores={1: -900, 3: 0, 4: -30}, mixtures=mixtures))
    )
    assert verdict.plausible == expected
    assert ("clearly" in verdict.text) == (1 not in expected)


def test_the_plausible_set_includes_the_credible_set_of_a_flat_prior():
    verdict = decide_on_fits(mfm=build_sampler_fit("mfm", {2: 0.93, 3: 0.07}, k_prior={2: 0.21, 3: 0.063}))
    assert (verdict.k, verdict.plausible) == (2, [2, 3])


@pytest.mark.parametrize(("log_prior_ratio", "is_sensitive"), [(1.5, True), (0.3, False)])
def test_sensitivity_to_the_prior_is_reported(log_prior_ratio, is_sensitive):
    mfm = build_sampler_fit("mfm", {2: 0.7, 3: 0.3}, reweightings={"flat": {2: 0, 3: log_prior_ratio}})
    assert ("sensitive to the prior" in decide_on_fits(mfm=mfm).text) == is_sensitive


@pytest.mark.parametrize(
    ("k_posterior", "model", "expected"),
    [({3: 0.6, 4: 0.4}, "m", [True]), ({3: 0.55, 4: 0.45}, "m", [False]), ({3: 0.1, 4: 0.9}, "another", [])],
)
def test_only_fits_of_the_same_model_are_compared(k_posterior, model, expected):
    fits = {
        "a": build_sampler_fit("dp_gibbs", {3: 0.6, 4: 0.4}, model="m"),
        "b": build_sampler_fit("pymc_dp", k_posterior, seed=1, model=model),
    }
    assert [agreement.agree for agreement in compare_all_posteriors(Analysis(DATASET, fits))] == expected
