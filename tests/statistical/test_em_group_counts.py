"""The number of groups that `em` selects, on data that make the search or the merging hard."""

import numpy as np
import pytest
from scipy import stats

from known_groups import assert_success_rate, compare_with_em, draw_normal_groups, fit_em


def assert_selects_k(draw_data, expected_k, **options):
    def run_trial(rng):
        assert fit_em(draw_data(rng), **options).k == expected_k

    assert_success_rate(run_trial)


def test_ties_make_no_degenerate_component():
    assert_selects_k(lambda rng: np.append(rng.normal(50, 1, 150), [50.123456] * 3), 1, distribution="normal")


def test_k_has_no_upper_limit():
    """One seed only, since the search up to 30 components is slow."""
    x = draw_normal_groups(np.random.default_rng(0), [25] * 30, 8.0 * np.arange(30))
    assert fit_em(x).k == 30


@pytest.mark.parametrize(
    "distribution",
    [stats.gamma(2), stats.t(3), stats.beta(2, 2), stats.uniform(), stats.expon()],
    ids=lambda distribution: distribution.dist.name,
)
@pytest.mark.parametrize(("n", "d"), [(50_000, 1), (1500, 3)])
def test_a_misspecified_shape_adds_no_groups(distribution, n, d):
    def draw_data(rng):
        x = distribution.rvs((n, d), random_state=rng) / distribution.std() + 7 * (rng.random((n, 1)) < 0.4)
        return x @ np.linalg.qr(rng.normal(size=(d, d)))[0]

    assert_selects_k(draw_data, 2)


def test_a_group_too_rare_for_the_subsample_is_recovered():
    def run_trial(rng):
        x = draw_normal_groups(rng, [60_000, 40_000, 40], [[0, 0, 0], [6, 0, 0], [0, 14, 0]])
        fit = fit_em(x)
        assert fit.k == 3
        assert fit.components()["size"].min() == pytest.approx(40, abs=1)

    assert_success_rate(run_trial)


def test_noise_columns_and_nearly_derived_columns_add_no_groups():
    def draw_data(rng):
        x = draw_normal_groups(rng, [200, 150], [[0, 0], [6, 3]]) - 40
        derived = x[:, :1] * x[:, 1:] + rng.normal(0, 0.5, (350, 1))
        return np.hstack([x, derived, rng.gamma(2, size=(350, 5))])

    assert_selects_k(draw_data, 2)


def test_groups_are_counted_in_two_hundred_columns():
    def draw_data(rng):
        x = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 200)) + rng.normal(size=(300, 200))
        return x + np.repeat(rng.normal(0, 0.8, (3, 200)), 100, axis=0)

    assert_selects_k(draw_data, 3)


@pytest.mark.parametrize(("low", "high", "n"), [(1, 10, 200), (20, 65, 2000), (1990, 2000, 2000)])
@pytest.mark.parametrize("seed", range(3))
def test_a_uniform_population_is_one_group(low, high, n, seed):
    assert fit_em(np.random.default_rng(seed).integers(low, high + 1, n)).k == 1


def test_two_uniform_populations_are_two_groups():
    assert_selects_k(lambda rng: np.append(rng.uniform(0, 10, 400), rng.uniform(13, 20, 400)), 2)


def test_a_hundred_separated_groups_are_counted():
    """One seed only, since so many components are slow."""
    rng = np.random.default_rng(0)
    x = rng.normal(0, 5, (100, 10)).repeat(12, axis=0) + rng.normal(size=(1200, 10))
    assert fit_em(x).k == 100


def test_a_hundred_groups_in_one_column_are_not_hidden_by_binning():
    assert fit_em(np.random.default_rng(0).normal(10 * np.arange(100).repeat(25))).k == 100


@pytest.mark.parametrize("centers", [[0, 10, 20], [[0, 0], [10, 0], [0, 10]]], ids=["1d", "2d"])
@pytest.mark.parametrize("seed", range(3))
def test_three_distant_groups_get_ninety_percent(centers, seed):
    verdict = compare_with_em(draw_normal_groups(np.random.default_rng(seed), [100] * 3, centers)).verdict
    assert verdict.support[3] >= 0.9
    assert sum(verdict.support.values()) == pytest.approx(1)


def test_one_group_is_plausible_for_a_ring():
    def run_trial(rng):
        angles = rng.uniform(0, 2 * np.pi, 400)
        x = 5 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.5, (400, 2))
        assert 1 in compare_with_em(x).verdict.plausible

    assert_success_rate(run_trial)


def test_noise_columns_are_named_and_change_neither_k_nor_the_groups():
    def run_trial(rng):
        x = draw_normal_groups(rng, [80, 70, 50], [[0, 0], [4.5, 3], [9, 0]])
        original, noisy = compare_with_em(x), compare_with_em(np.hstack([x, rng.normal(size=(200, 3))]))
        assert noisy.verdict.k == original.verdict.k == 3
        assert "column 3, column 4 and column 5" in " ".join(noisy.fits["em"].record.notes)
        assert (noisy.memberships()["group"] == original.memberships()["group"]).mean() > 0.98

    assert_success_rate(run_trial)


def test_a_k_beyond_the_candidates_can_be_requested_and_changes_no_probability():
    x = draw_normal_groups(np.random.default_rng(0), [100, 100], [[0, 0], [6, 0]])
    default, requested = compare_with_em(x), compare_with_em(x, k=16)
    assert len(requested.groups()) == 16
    assert requested.verdict.support[2] == pytest.approx(default.verdict.support[2])


def test_the_verdict_at_max_k_admits_more_groups():
    x = draw_normal_groups(np.random.default_rng(0), [60] * 4, [0, 10, 20, 30])
    verdict = compare_with_em(x, max_k=2).verdict
    assert max(verdict.plausible) > 2
    assert "no other number" not in verdict.text
