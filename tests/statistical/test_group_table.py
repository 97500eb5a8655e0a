"""The groups' estimates and densities, from fits that are initialized at the true labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fitted_mixtures import (
    build_comparison,
    find_normal_crossing,
    fit_from_labels,
    fit_normal_groups,
)
from known_mixtures import make_dataset, make_known_fit, simulate_groups
from mixcount import Comparison, MixcountError
from mixcount.model.mixture import PointMass, UniformNoise
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.storage.schema import Verdict


def test_intervals_are_invariant_to_row_order_and_units():
    dataset, grouping = fit_normal_groups()
    transformed = replace(dataset, values=1e6 + 1e3 * dataset.values[::-1])
    labels = GroupedMixture(dataset, grouping).assignments[::-1] - 1
    expected = build_comparison(dataset, grouping).groups()
    actual = build_comparison(transformed, fit_from_labels(transformed, labels)).groups()
    assert actual.share_low.tolist() == pytest.approx(expected.share_low.tolist(), abs=0.005)
    assert ((actual.mean_high - 1e6) / 1e3).tolist() == pytest.approx(expected.mean_high.tolist(), abs=0.02)


def test_merged_components_point_mass_and_outliers():
    rng = np.random.default_rng(0)
    samples = [rng.normal(10, 1, 200), rng.normal(12, 1, 100), rng.normal(30, 1, 150), np.zeros(50)]
    samples.append(np.array([50.0, 62, 75, 88, 100]))
    labels = np.repeat(np.arange(5), list(map(len, samples)))
    dataset = make_dataset(np.concatenate(samples), levels=np.arange(505) % 2, level_names=("a", "b"))
    fixed = PointMass(0.0), UniformNoise((0.0,), (100.0,))
    grouping = fit_from_labels(dataset, labels, variant=0, fixed=fixed, groups=(2, 2, 3, 1, 0))
    comparison = build_comparison(dataset, grouping)
    groups, grouped = comparison.groups(), comparison.get_grouped_mixture()
    merged = np.concatenate(samples[:2])
    assert groups["size"].tolist() == [50, 300, 150]
    assert grouped.outliers.size.value == 5
    assert groups.distribution.tolist() == ["pile", "normal", "normal"]
    assert groups.loc[1, ["mean", "sd"]].tolist() == [0, 0]
    assert groups.loc[2, ["mean", "sd"]].tolist() == pytest.approx([merged.mean(), merged.std()], abs=0.05)
    assert comparison.cutoffs().cutoff[0] == merged.min() / 2

    # Levels differ only in the groups' proportions, so the weight ratio within a group is constant.
    assert grouped.shares.degrees_of_freedom == 3
    level_weights = grouped._by_level.mixture.weights
    assert level_weights[0, 0] / level_weights[0, 1] == pytest.approx(
        level_weights[1, 0] / level_weights[1, 1]
    )

    x = np.linspace(-1, 101, 5001)
    assert grouped.compute_group_cdfs(0, x)[:, -1] == pytest.approx(grouped.weights)
    integrals = np.trapezoid(grouped.compute_group_densities(0, x), x)
    assert integrals == pytest.approx(grouped.weights * [1, 0, 1, 1], abs=1e-4)
    predictions = comparison.predict([0, 11, 30, 70, 9999])
    assert predictions.group.tolist() == [1, 2, 3, 0, 0]
    assert predictions.unusual.tolist() == [False, False, False, True, True]


def test_circular_moments_of_group_that_wraps_around_zero():
    labels = np.repeat([0, 1, 2], 200)
    angles = np.random.default_rng(0).normal(np.array([180, -12, 12])[labels], 10)
    dataset = make_dataset(angles % 360, kinds=("angle",), period=360.0)
    grouping = fit_from_labels(dataset, labels, "von_mises", 0, groups=(1, 2, 2))
    group = build_comparison(dataset, grouping).groups().loc[2]
    assert group.direction == pytest.approx(stats.circmean(angles[200:], 360), abs=0.1)
    assert group.circular_sd == pytest.approx(stats.circstd(angles[200:], 360), abs=0.1)
    assert group.direction_high - group.direction_low == pytest.approx(3.92 * group.circular_sd / 20, rel=0.3)


def test_median_on_log_scale_is_geometric_mean():
    log_values, labels = simulate_groups([100, 100], [0, 8], [0.5, 1])
    dataset = make_dataset(np.exp(log_values), transform="log")
    groups = build_comparison(dataset, fit_from_labels(dataset, labels)).groups()
    assert groups["median"].tolist() == pytest.approx(
        np.exp(log_values.reshape(2, -1).mean(axis=1)), rel=0.005
    )


def test_truncated_densities_integrate_to_observed_proportions():
    values, labels = simulate_groups([600, 400], [0, 5], [1, 1])
    is_observed = values[:, 0] > -0.5
    dataset = make_dataset(values[is_observed], truncated=(-0.5, None))
    grouped = GroupedMixture(dataset, fit_from_labels(dataset, labels[is_observed]))
    x = np.linspace(-3, 12, 15001)
    observed_proportions = grouped.sizes[1:] / is_observed.sum()
    integrals = np.trapezoid(grouped.compute_group_densities(0, x), x)
    assert integrals[1:] == pytest.approx(observed_proportions, abs=0.01)
    assert grouped.groups[0].share.value > observed_proportions[0] + 0.03


def test_negative_mean_of_left_censored_positive_data_is_omitted():
    values, labels = simulate_groups([300, 100], [-1, 12], [2, 1])
    dataset = make_dataset(np.maximum(values, 0.5), censored=-(values[:, 0] < 0.5).astype(int))
    groups = build_comparison(dataset, fit_from_labels(dataset, labels)).groups()
    assert groups[["mean", "sd"]].isna().to_numpy().tolist() == [[True, True], [False, False]]


def test_value_outside_support_is_unusual_and_other_columns_predict_group():
    values, labels = simulate_groups([100, 100], [[0, 0], [3, 3]], [0.3, 0.3])
    dataset = make_dataset(np.exp(values), transform="log")
    comparison = build_comparison(dataset, fit_from_labels(dataset, labels))
    predictions = comparison.predict(pd.DataFrame({"x1": [20, 20], "x0": [20, 0]}))
    assert predictions[["group", "unusual"]].to_numpy().tolist() == [[2, False], [2, True]]


def test_groups_of_sampler_equal_its_components():
    fit = make_known_fit([200, 100], [10, 0], [1, 2])
    comparison = Comparison(fit.dataset, {"known": fit}, verdict=Verdict(k=2, plausible=[2], text=""))
    columns = ["mean", "mean_low", "sd_high"]
    assert comparison.groups()[columns].to_numpy() == pytest.approx(fit.components()[columns].to_numpy())
    assert comparison.memberships().group.tolist() == fit.memberships().component.tolist()
    expected = fit.membership([5, 10]).p_2
    assert comparison.predict([[5.0], [10.0]]).p_2.tolist() == pytest.approx(expected, abs=1e-4)
    (row,) = comparison.cutoffs().itertuples()
    assert row.cutoff_low < find_normal_crossing([1, 2], [0, 10], [2, 1]) < row.cutoff_high
    with pytest.raises(MixcountError, match="--k 5"):
        comparison.groups(k=5)


@pytest.mark.parametrize("seed", range(2))
def test_extrapolated_moments_are_replaced_by_those_of_the_members(seed):
    values = np.exp(np.random.default_rng(seed).uniform(0, 40, 200))
    dataset = make_dataset(values, transform="log")
    grouped = GroupedMixture(dataset, fit_from_labels(dataset, np.zeros(200, int)))
    mean, sd = (grouped.groups[0].parameters[name, 0] for name in ("mean", "sd"))
    assert "those of the recorded values" in grouped.estimate_notes[0]
    assert [mean.value, sd.value, mean.se] == pytest.approx(
        [values.mean(), values.std(), stats.sem(values, ddof=0)]
    )
