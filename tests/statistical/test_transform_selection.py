"""Selection of a column's log-like transform, and the invariance that it gives `em`."""

import numpy as np
import pytest

from known_groups import fit_em
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import Transform
from mixcount.preprocessing.transform_selection import select_transform

for_each_seed = pytest.mark.parametrize("seed", range(3))


def select_for_values(values):
    return select_transform(Rows.from_values(values[:, None]), 0)


def draw_titers(rng):
    return np.exp(np.r_[rng.normal(2, 0.6, 100), rng.normal(6.3, 1, 900)])


def draw_fluorescence(rng, row_count=800):
    is_positive = rng.random((row_count, 2)) < 0.5
    return is_positive * rng.lognormal(8.5, 0.7, (row_count, 2)) + rng.normal(0, 80, (row_count, 2))


@for_each_seed
@pytest.mark.parametrize("sign", [1, -1])
def test_a_shifted_log_normal_recovers_its_origin(seed, sign):
    transform = select_for_values(sign * np.random.default_rng(seed).lognormal(0, 1, 1000) - 7)
    assert (transform.name, transform.mirrored, transform.parameter_count) == ("shifted-log", sign < 0, 1)
    assert transform.origin == pytest.approx(-7, abs=0.08)


@for_each_seed
@pytest.mark.parametrize("group_count", [1, 2, 8])
def test_log_normal_groups_select_the_unshifted_logarithm(seed, group_count):
    rng = np.random.default_rng(seed)
    values = np.exp(0.5 * (rng.normal(size=600) + 6 * rng.integers(group_count, size=600)))
    assert select_for_values(values) == Transform(log=True)


@for_each_seed
def test_unequal_separated_normal_groups_select_the_identity(seed):
    rng = np.random.default_rng(seed)
    assert select_for_values(rng.normal(size=600) + 12 * (rng.random(600) < 0.15)) == Transform()


@for_each_seed
@pytest.mark.parametrize(("factor", "shift"), [(1e-150, 0), (-3, 11), (1e150, -1e152)])
def test_the_selection_is_equivariant(seed, factor, shift):
    values = draw_fluorescence(np.random.default_rng(seed))[:, 0]
    original = select_for_values(values).apply(values)
    mapped = select_for_values(factor * values + shift).apply(factor * values + shift)
    assert abs(np.corrcoef(original, values)[0, 1]) < 0.95
    assert abs(np.corrcoef(original, mapped)[0, 1]) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("variant", ["original", "added_zeros", "standardized", "negated"])
def test_two_log_normal_groups_are_recovered(variant):
    def estimate_k(seed):
        titers = draw_titers(np.random.default_rng(seed))
        standardized = (titers - titers.mean()) / titers.std()
        variants = {
            "original": titers,
            "added_zeros": np.r_[np.zeros(3), titers.round()],
            "standardized": standardized,
            "negated": -standardized,
        }
        return fit_em(variants[variant]).k

    assert [estimate_k(seed) for seed in range(3)] == [2, 2, 2]


def test_raw_fluorescence_has_four_quadrants():
    samples = [draw_fluorescence(np.random.default_rng(seed)) for seed in range(3)]
    assert [fit_em(values).k for values in samples] == [4, 4, 4]
