"""The result tables satisfy their invariants, and violations are detected."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from fitted_mixtures import (
    fit_from_labels,
    fit_normal_groups,
)
from known_mixtures import make_dataset, simulate_groups
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.invariants import find_violations
from mixcount.selection.merging import has_empty_group
from mixcount.storage.schema import Estimate

SEEDS = range(3)


def get_moments(grouped, group):
    parameters = grouped.groups[group - 1].parameters
    return parameters["mean", 0], parameters["sd", 0]


@pytest.mark.parametrize("seed", SEEDS)
def test_heavy_tails_on_log_scale_give_empirical_moments(seed):
    values = np.exp(np.random.default_rng(seed).standard_t(3, 2000)).clip(1e-4, 1e4)
    dataset = make_dataset(values, transform="log")
    grouped = GroupedMixture(dataset, fit_from_labels(dataset, np.zeros(2000, int), "skewed", 0))
    mean, sd = get_moments(grouped, 1)
    assert find_violations(grouped) == []
    assert (mean.value, sd.value) == pytest.approx((values.mean(), values.std()))
    assert (mean.high - mean.low) / 3.92 == pytest.approx(stats.sem(values), rel=0.3)
    assert sd.high < np.ptp(values) / 2
    assert len(grouped.estimate_notes) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_mean_at_bound_of_scale_stays_within_scale(seed):
    latent, labels = simulate_groups([300, 200], [0.8, 3.2], [0.5, 0.25], seed)
    values = latent.clip(1)
    dataset = make_dataset(values, censored=-(latent[:, 0] < 1).astype(int), has_explicit_limits=False)
    grouped = GroupedMixture(dataset, fit_from_labels(dataset, labels))
    mean, sd = get_moments(grouped, 1)
    assert find_violations(grouped) == []
    assert 1 <= mean.low < values[:300].mean() < mean.high
    variance = np.cov(values[:, 0], aweights=grouped.memberships[:, 1], ddof=0)
    assert sd.value == pytest.approx(np.sqrt(variance))


@pytest.mark.parametrize("seed", SEEDS)
def test_sd_below_recording_step_is_zero_with_upper_bound(seed):
    values, labels = simulate_groups([40, 200], [0, 12], [0.01, 2], seed)
    labels[-1] = 0  # an initial variance of zero would be degenerate
    dataset = make_dataset(values.round(), step=np.ones(1), rounded=True)
    grouped = GroupedMixture(dataset, fit_from_labels(dataset, labels))
    mean, sd = get_moments(grouped, 1)
    assert find_violations(grouped) == []
    assert (sd.value, sd.low, sd.high) == (0, 0, 0.5)
    assert mean.high - mean.low >= 0.49


def test_sd_below_measurement_error_is_zero_with_upper_bound():
    grouped = GroupedMixture(*fit_normal_groups([30, 30], [20, 60], [1.5, 8], errors=np.full((60, 1), 3.0)))
    _, sd = get_moments(grouped, 1)
    assert find_violations(grouped) == []
    assert sd.value == sd.low == 0
    assert 1 < sd.high < 3


def test_group_is_empty_unless_summed_responsibility_is_largest_for_some_row():
    responsibilities = np.array([[0.4, 0.8], [0.3, 0.1], [0.3, 0.1]])
    assert has_empty_group(responsibilities, np.array([1, 1, 2]))
    assert not has_empty_group(responsibilities, np.array([1, 2, 2]))


@pytest.mark.parametrize(
    ("name", "estimate", "message"),
    [
        ("sd", Estimate(value=1e16), "sd exceeds"),
        ("mean", Estimate(value=-50), "mean lies outside the data"),
        ("mean", Estimate(value=0, low=1, high=2), "outside its interval"),
        ("sd", Estimate(value=0.01, low=0.009, high=0.011), "sd is precise"),
    ],
)
def test_invalid_estimate_is_detected(name, estimate, message):
    grouped = GroupedMixture(*fit_normal_groups(step=np.full(1, 0.1)))
    assert find_violations(grouped) == []
    grouped.groups[0].parameters[name, 0] = estimate
    (violation,) = find_violations(grouped)
    assert message in violation


def test_empty_group_is_detected():
    dataset, grouping = fit_normal_groups()
    mixture = replace(grouping.mixture, weights=np.array([[1e-9, 1 - 1e-9]]))
    grouped = GroupedMixture(dataset, Grouping(mixture, (1, 2)))
    assert find_violations(grouped) == ["groups: a group is empty (index [0])"]
    assert find_violations(grouped, allow_empty_groups=True) == []
