"""Inferred rounding intervals fit the true population, and regular data give few false positives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from monte_carlo import load_dataset
from rounding import (
    AFFINE_MAPS,
    generate_samples,
    list_unique_intervals,
    round_to_significant_figures,
    round_with_heaping,
)


def round_to_random_step(rng, x):
    step = 10 ** np.floor(np.log10(x.std() * rng.choice([0.01, 0.1, 0.3]))) * rng.choice([1, 2, 5])
    return np.round(x / step) * step


def compute_fit_p_value(dataset, transform=np.asarray):
    """Return the p-value of Pearson's test of the maximum-likelihood normal, with sparse intervals pooled."""
    bounds, observed = np.unique(transform(np.c_[dataset.lower, dataset.upper]), axis=0, return_counts=True)

    def compute_expected_counts(parameters):
        mean, log_sd = parameters
        return dataset.n * np.diff(stats.norm.cdf(bounds, mean, np.exp(log_sd)))[:, 0] + 1e-300

    x = transform(dataset.values)
    optimum = optimize.minimize(
        lambda parameters: -observed @ np.log(compute_expected_counts(parameters)),
        [x.mean(), np.log(x.std())],
        method="Nelder-Mead",
    )
    expected = compute_expected_counts(optimum.x)
    is_dense = expected >= 8
    observed, expected = (
        np.r_[counts[is_dense], dataset.n - counts[is_dense].sum()] for counts in (observed, expected)
    )
    return stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), len(observed) - 3)


def generate_right_censored(rng):
    x = rng.normal(80, 10, 1000)
    return np.minimum(x, np.quantile(x, rng.uniform(0.65, 0.9)).round()).round()


def generate_left_censored(rng):
    x = rng.lognormal(3, rng.uniform(0.3, 0.6), 1000)
    return np.maximum(x, np.quantile(x, rng.uniform(0.1, 0.4)).round()).round()


def generate_heights(rng, n=1000):
    return rng.normal(rng.uniform(160, 180), rng.uniform(5, 10), n)


# Each is a generator of one rounded normal population, a keyword of the expected note, and its normalizing transform.
ROUNDING_SCHEMES = {
    "fives": (
        lambda rng: round_with_heaping(
            rng, generate_heights(rng), {1: (p := rng.uniform(0.4, 0.8)), 5: 1 - p}
        ),
        "heap",
        np.asarray,
    ),
    "tens": (
        lambda rng: round_with_heaping(rng, generate_heights(rng, 5000) * 1.5, {1: 0.5, 5: 0.3, 10: 0.2}),
        "heap",
        np.asarray,
    ),
    "few tens": (
        lambda rng: round_with_heaping(
            rng, rng.normal(rng.uniform(60, 150), 5, 3000), {1: 0.6, 5: 0.27, 10: 0.13}
        ),
        "heap",
        np.asarray,
    ),
    "decimals": (
        lambda rng: round_with_heaping(rng, generate_heights(rng) / 6, {0.1: 0.6, 1: 0.4}),
        "heap",
        np.asarray,
    ),
    "figures": (
        lambda rng: round_to_significant_figures(rng.normal(rng.uniform(90, 115), 18, 1000), 2),
        "significant",
        np.asarray,
    ),
    "inches": (lambda rng: ((generate_heights(rng) / 2.54).round() * 2.54).round(), "converted", np.asarray),
    "pounds": (lambda rng: ((generate_heights(rng) - 100).round() * 2.2046).round(), "converted", np.asarray),
    "logarithms": (
        lambda rng: np.log(rng.lognormal(rng.uniform(2, 3), 0.5, 1000).round()),
        "logar",
        np.asarray,
    ),
    "dilutions": (lambda rng: 10 * 2 ** rng.normal(5, rng.uniform(1, 2), 1000).round(), "dilution", np.log),
    "right-censored": (generate_right_censored, "or more", np.asarray),
    "left-censored": (generate_left_censored, "or less", lambda x: np.log(np.maximum(x, 1e-300))),
}


@pytest.mark.parametrize("scheme", ROUNDING_SCHEMES)
def test_one_population_fits_its_inferred_intervals(scheme):
    generate, keyword, transform = ROUNDING_SCHEMES[scheme]
    datasets = [load_dataset(x) for x in generate_samples(generate, scheme)]
    assert all(len(dataset.notes) == 1 and keyword in dataset.notes[0] for dataset in datasets)
    # The p-values of a correct model are uniform, so Fisher's combination of them is too.
    assert (
        stats.combine_pvalues([compute_fit_p_value(dataset, transform) for dataset in datasets]).pvalue
        > 0.001
    )


@pytest.mark.parametrize("scheme", ["fives", "figures", "inches", "right-censored"])
def test_a_uniform_step_is_rejected(scheme):
    x = generate_samples(ROUNDING_SCHEMES[scheme][0], scheme)[0]
    dataset = load_dataset(x, step=1, truncated="-1000:1000")
    assert compute_fit_p_value(dataset) < 1e-6


REGULAR_GENERATORS = {
    "normal": lambda rng, n: round_to_random_step(
        rng, rng.normal(rng.uniform(0, 100), rng.uniform(1, 10), n)
    ),
    "continuous": lambda rng, n: rng.normal(size=n),
    "repeated": lambda rng, n: rng.normal(size=n).round(5).repeat(rng.integers(5, 9, n)),
    "exponential": lambda rng, n: round_to_random_step(rng, rng.exponential(rng.uniform(1, 20), n)),
    "binned exponential": lambda rng, n: np.floor(rng.exponential(rng.uniform(1, 20), n)) + 0.5,
    "half-normal": lambda rng, n: round_to_random_step(rng, abs(rng.normal(0, rng.uniform(1, 9), n))),
    "log-normal": lambda rng, n: round_to_random_step(rng, rng.lognormal(2, rng.uniform(0.3, 1.3), n)),
    "uniform": lambda rng, n: round_to_random_step(rng, rng.uniform(0, 10, n)),
    "heavy tails": lambda rng, n: round_to_random_step(rng, rng.standard_t(3, n)),
    "Poisson": lambda rng, n: rng.poisson(rng.uniform(1, 30), n),
    "two Poissons": lambda rng, n: rng.poisson(rng.choice([rng.uniform(0.2, 2), rng.uniform(8, 20)], n)),
    "negative binomial": lambda rng, n: rng.negative_binomial(rng.uniform(0.3, 3), rng.uniform(0.05, 0.5), n),
    "excess zeros": lambda rng, n: rng.poisson(rng.uniform(2, 4), n) * (rng.random(n) > 0.3),
    "groups on tens": lambda rng, n: rng.normal(10 * rng.integers(2, 7, n), rng.uniform(0.5, 2)).round(),
}


@pytest.mark.parametrize("case", REGULAR_GENERATORS)
def test_regular_data_rarely_get_a_note(case):
    samples = [
        x
        for n in (150, 600, 4000)
        for x in generate_samples(lambda rng, n=n: REGULAR_GENERATORS[case](rng, n), case)
    ]
    assert sum(bool(load_dataset(x).notes) for x in samples) <= 1  # of 30


@settings(derandomize=True, max_examples=30, deadline=None)
@given(scheme=st.sampled_from(list(ROUNDING_SCHEMES)), seed=st.integers(0, 1000))
def test_intervals_are_disjoint_and_invariant_to_row_order(scheme, seed):
    rng = np.random.default_rng(seed)
    x = ROUNDING_SCHEMES[scheme][0](rng)[:400]
    order = rng.permutation(len(x))
    dataset, shuffled = load_dataset(x), load_dataset(x[order])
    table = load_dataset(
        pd.Series(x).value_counts().rename_axis("x").reset_index(), column="x", count="count"
    )
    assert np.array_equal(dataset.lower[order], shuffled.lower)
    assert list_unique_intervals(table) == list_unique_intervals(dataset)
    bounds = np.array(list_unique_intervals(dataset))
    assert (np.diff(bounds.ravel()) > -1e-9).all()


@pytest.mark.parametrize("name", AFFINE_MAPS)
@pytest.mark.parametrize("steps", [(1, 5, 10), (1, 5), (1, 2)])
def test_heaping_is_detected_after_an_affine_map(name, steps):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        step = rng.choice(steps, 2000)
        x = step * np.round(rng.normal(75, 12, 2000) / step)
        y = AFFINE_MAPS[name](x)
        original, mapped, inverse_map = load_dataset(x), load_dataset(y), np.polyfit(y, x, 1)
        assert "heap on round numbers" in mapped.notes[0]
        restored = np.sort(np.polyval(inverse_map, np.c_[mapped.lower, mapped.upper]))
        # A grid of tens with a negligible proportion may or may not be selected.
        assert np.abs(restored - np.c_[original.lower, original.upper]).mean() < 0.1
