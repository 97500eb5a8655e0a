"""Point masses, censoring limits and LOD substitutes are inferred from tied values."""

import numpy as np
import pytest

from monte_carlo import load_dataset
from rounding import (
    AFFINE_MAPS,
    generate_samples,
    list_unique_intervals,
)

POINT_MASS_CASES = {
    "zeros": (
        lambda rng: (rng.lognormal(2, rng.uniform(0.3, 0.7), 400) * (rng.random(400) > 0.3)).round(2),
        (0,),
    ),
    "rainfall": (
        lambda rng: (rng.exponential(8, 600) * (rng.random(600) > rng.uniform(0.1, 0.3))).round(2),
        (0,),
    ),
    "integers": (
        lambda rng: (rng.normal(45, 9, 400) * (rng.random(400) > rng.uniform(0.1, 0.5))).round(),
        (0,),
    ),
    "interior": (lambda rng: (rng.normal(size=400) * (rng.random(400) > 0.2)).round(2), (0,)),
    "codes": (lambda rng: np.r_[rng.normal(20, 2, 300), [-888] * 9, [0] * 30, [77] * 8], (-888, 0, 77)),
}


@pytest.mark.parametrize("case", POINT_MASS_CASES)
def test_an_isolated_point_mass_is_detected_and_exact(case):
    generate, expected = POINT_MASS_CASES[case]
    for dataset in map(load_dataset, generate_samples(generate, case)):
        assert dataset.point_masses == expected and dataset.censored is None
        is_point_mass = np.isin(dataset.values, expected)
        assert dataset.lower is None or np.array_equal(
            dataset.lower[is_point_mass], dataset.upper[is_point_mass]
        )


@pytest.mark.parametrize("name", AFFINE_MAPS)
@pytest.mark.parametrize("case", ["zeros", "integers", "interior"])
def test_a_point_mass_is_detected_after_an_affine_map(name, case):
    for x in generate_samples(POINT_MASS_CASES[case][0], case):
        y = AFFINE_MAPS[name](x)
        assert load_dataset(y).point_masses == pytest.approx((y[x == 0][0],))


@pytest.mark.parametrize("name", AFFINE_MAPS)
def test_semicontinuous_and_censored_data_are_distinguished_after_an_affine_map(name):
    amounts = generate_samples(
        lambda rng: (rng.gamma(2, 4, 600) * (rng.random(600) > 0.3)).round(2), "amounts"
    )
    has_point_mass = [bool(load_dataset(x).point_masses) for x in amounts]
    assert np.mean(has_point_mass) >= 0.8
    assert [bool(load_dataset(AFFINE_MAPS[name](x)).point_masses) for x in amounts] == has_point_mass
    censored_samples = generate_samples(
        lambda rng: rng.lognormal(2, 0.7, 600).clip(5).round(2), "censored_samples"
    )
    assert all(load_dataset(AFFINE_MAPS[name](x)).censored is not None for x in censored_samples)


def test_an_lod_substitute_is_detected_after_negation():
    x = np.random.default_rng(0).lognormal(2, 0.7, 600).round(2)
    x[x < 5] = 2.5
    assert np.isneginf(load_dataset(x).lower).any()
    assert load_dataset(-x).upper == pytest.approx(-load_dataset(x).lower)


def test_a_normal_clipped_at_zero_is_censored():
    samples = generate_samples(lambda rng: rng.normal(rng.uniform(-0.5, 1.3), 1, 600).clip(0).round(2), "cut")
    assert sum(load_dataset(x).censored is None for x in samples) <= 1


def test_inferred_limits_give_the_intervals_of_explicit_limits():
    x = np.random.default_rng(0).lognormal(1, 0.8, 400)
    explicit = load_dataset([f"<{1.5}" if value < 1.5 else f">{9}" if value > 9 else value for value in x])
    inferred = load_dataset(x.clip(1.5, 9))
    assert list_unique_intervals(inferred) == list_unique_intervals(explicit)
    assert np.array_equal(inferred.censored, explicit.censored)
    assert (explicit.has_explicit_limits, inferred.has_explicit_limits) == (True, False)
    substituted = load_dataset(np.where(x < 1.5, 0.75, x))
    assert list_unique_intervals(substituted)[0] == [-np.inf, x[x >= 1.5].min()]
    exact = load_dataset(x.clip(1.5, 9), step=0)
    assert (exact.lower, exact.point_masses) == (None, (1.5, 9))


@pytest.mark.parametrize("width", [1, 2])
def test_a_last_bin_that_contains_the_tail_is_censored(width):
    for rng in generate_samples(lambda rng: rng, "plus"):
        x = rng.normal(rng.choice([20, 36], 1000), 4.5).clip(max=rng.integers(36, 40))
        midpoints, counts = np.unique((x // width + 0.5) * width, return_counts=True)
        dataset = load_dataset({"x": midpoints, "n": counts}, column="x", count="n")
        assert dataset.censored.tolist() == [0] * (len(midpoints) - 1) + [1]
