"""Standard errors and intervals against closed forms."""

import numpy as np
import pytest
from scipy import stats

from fitted_mixtures import build_comparison, fit_from_labels, fit_normal_groups
from known_mixtures import make_dataset
from mixcount.postprocessing.estimates import summarize_draws
from mixcount.postprocessing.intervals import CUTOFF_ALLOWANCE
from mixcount.report.tables import build_group_table

NORMAL_SCORES = stats.zscore(stats.norm.ppf(np.linspace(0, 1, 2001)[1:-1]), ddof=1)


@pytest.mark.parametrize("confidence", [0.8, 0.95, 0.99])
def test_posterior_interval_has_requested_level(confidence):
    value, standard_error, interval = summarize_draws(5 + 2 * NORMAL_SCORES, confidence)
    assert (value, standard_error) == pytest.approx((5, 2))
    assert interval == pytest.approx(stats.norm.interval(confidence, 5, 2), rel=0.02, abs=0.02)


def test_share_of_separated_groups_gets_wilson_interval():
    share = build_comparison(*fit_normal_groups((20, 180), (0, 100))).groups().loc[1]
    expected = stats.binomtest(20, 200).proportion_ci(method="wilson")
    assert [share.share_low, share.share_high] == pytest.approx(expected, rel=1e-3)


def test_probability_of_zero_gets_wilson_interval_of_its_group():
    labels = np.repeat([0, 1], [40, 60])
    dataset = make_dataset(np.tile(labels[:, None], 3), kinds=("category",) * 3, categories=(("a", "b"),) * 3)
    group = (
        build_comparison(dataset, fit_from_labels(dataset, labels, "categorical", 0))
        .get_grouped_mixture()
        .groups[0]
    )
    estimate = group.parameters["p(b)", 0]
    expected = stats.binomtest(0, 40).proportion_ci(method="wilson")
    assert [estimate.low, estimate.high] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("difference", "expected"),
    [(0, [-1, 1]), (-0.25, [-1.25, 1]), (1, [-(10**0.5) / 1.5, 10**0.5]), (100, [-10 / 1.5, 10])],
)
def test_alternative_widens_its_side_within_limits(difference, expected):
    estimator = build_comparison(*fit_normal_groups()).get_grouped_mixture()._wald_estimator
    values = estimator.evaluate(lambda batch: batch.mixture.weights[:, :1])
    values[-2:] = values[0]
    standard_error = estimator.summarize(values).standard_errors
    values[-1] += difference * standard_error
    intervals = estimator.summarize(values, allowance=CUTOFF_ALLOWANCE).intervals
    assert ((intervals - values[0]) / standard_error)[:, 0] == pytest.approx(
        1.96 * np.array(expected), rel=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_confidence_scales_intervals_but_not_standard_errors(seed):
    narrow, wide = (
        build_comparison(*fit_normal_groups(seed=seed, confidence=level)).groups() for level in (0.8, 0.99)
    )
    for name in ("share", "mean", "sd"):
        assert narrow[f"{name}_se"].tolist() == wide[f"{name}_se"].tolist()
        ordered = [
            wide[f"{name}_low"],
            narrow[f"{name}_low"],
            narrow[name],
            narrow[f"{name}_high"],
            wide[f"{name}_high"],
        ]
        assert (np.diff(ordered, axis=0) > 0).all()


def test_certain_size_is_shown_without_interval():
    grouped = build_comparison(*fit_normal_groups(means=(0, 100))).get_grouped_mixture()
    assert [row[2].inline_text for row in build_group_table(grouped).rows] == ["120", "80"]
