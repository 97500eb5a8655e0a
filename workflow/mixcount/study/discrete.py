"""Simulated counts and questionnaire responses."""

import numpy as np
from scipy.spatial.distance import pdist

from mixcount.study.continuous import (
    Rng,
    sample_log_uniform,
    simulate_labels,
    simulate_means,
    simulate_one_factor_model,
)
from mixcount.study.design import SimulationFamily
from mixcount.study.sample import LabeledSample

_LEVEL_COUNTS = {"yes or no": 2, "categories": 4, "ratings": 5}


def simulate_counts(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return counts (n, d) from k Poisson or negative binomial groups.

    Separations apply on the variance-stabilizing scale: 2 sqrt(mean) for the Poisson, and
    2 sqrt(size) asinh(sqrt(mean / size)) for the negative binomial.
    """
    if family.shape == "any":
        return _simulate_count_population(rng, n, d)
    shape = str(rng.choice(["poisson", "negative binomial"]))
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    offsets = simulate_means(rng, family, k, d)[labels]
    base_means = np.array([sample_log_uniform(rng, 0.5, 10) for _ in range(d)])
    if shape == "poisson":
        rates = (np.sqrt(base_means) + offsets / 2) ** 2
    else:
        size = rng.uniform(10, 50)
        means = size * np.sinh(np.arcsinh(np.sqrt(base_means / size)) + offsets / (2 * np.sqrt(size))) ** 2
        rates = rng.gamma(size, means / size)
    return LabeledSample(rng.poisson(rates).astype(float), labels, {"shape": shape})


def _simulate_count_population(rng: Rng, n: int, d: int) -> LabeledSample:
    """Return counts (n, d) from one Poisson, negative binomial or zero-inflated Poisson population."""
    shape = str(rng.choice(["poisson", "negative binomial", "excess zeros"]))
    # With a larger mean, zero inflation would form a separate mode, which is a second group.
    max_mean = 2.5 if shape == "excess zeros" else 100
    means = np.array([sample_log_uniform(rng, 0.5, max_mean) for _ in range(d)])
    rates = np.tile(means, (n, 1))
    if shape == "negative binomial":
        size = sample_log_uniform(rng, 0.7, 10)
        rates = rng.gamma(size, rates / size)
    if shape == "excess zeros":
        rates *= rng.random((n, d)) > rng.uniform(0.1, 0.3)
    return LabeledSample(rng.poisson(rates).astype(float), np.zeros(n, int), {"shape": shape})


def simulate_responses(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return responses (n, d) from k latent classes. Ratings are coded from 1, and other responses from 0."""
    shape = str(rng.choice(list(_LEVEL_COUNTS)))
    level_count = _LEVEL_COUNTS[shape]
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    if family.shape == "any":
        values = _simulate_response_population(rng, level_count, n, d, is_correlated=shape == "ratings")
    elif shape == "ratings":
        class_means = np.array([0.5, 2, 3.5])[_simulate_class_profiles(rng, k, d, 3)]
        values = np.round(rng.normal(class_means[labels], rng.uniform(0.5, 0.8, d))).clip(0, level_count - 1)
    else:
        is_response_error = rng.random((n, d)) < rng.uniform(0.05, 0.2, (k, d))[labels]
        modal_responses = _simulate_class_profiles(rng, k, d, level_count)[labels]
        values = (modal_responses + is_response_error * rng.integers(1, level_count, (n, d))) % level_count
    return LabeledSample(values + float(shape == "ratings"), labels, {"shape": shape})


def _simulate_class_profiles(rng: Rng, k: int, d: int, level_count: int) -> np.ndarray:
    """Return modal responses (k, d), by rejection sampling until any two classes differ in at least d / 2 items."""
    while True:
        profiles = rng.integers(level_count, size=(k, d))
        if np.all(pdist(profiles, "hamming") >= 0.5):
            return profiles


def _simulate_response_population(
    rng: Rng, level_count: int, n: int, d: int, is_correlated: bool
) -> np.ndarray:
    """Return the responses (n, d) of one population: independent items, or a discretized one-factor model."""
    if not is_correlated:
        item_probabilities = rng.dirichlet(np.full(level_count, 3.0), d)
        return np.column_stack([rng.choice(level_count, n, p=p) for p in item_probabilities])
    item_means = (level_count - 1) / 2 + rng.uniform(-0.8, 0.8, d)
    latent_values = item_means + simulate_one_factor_model(rng, n, d) * rng.uniform(0.8, 1.2, d)
    return np.round(latent_values).clip(0, level_count - 1)


def simulate_uniform_integers(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return one population that is uniform on 6 to 30 consecutive integers."""
    values = rng.choice([0, 1, 1, 18]) + rng.integers(round(sample_log_uniform(rng, 6, 30)), size=(n, d))
    return LabeledSample(values.astype(float), np.zeros(n, int))


def simulate_close_counts(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return Poisson groups with small rates, whose mixture looks like one overdispersed population."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    offsets = simulate_means(rng, family, k, d)[labels]
    return LabeledSample(rng.poisson((rng.uniform(0.7, 2) + offsets / 2) ** 2).astype(float), labels)


def simulate_zero_inflated(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return one Poisson population with a small rate, and 10 to 45% of excess zeros."""
    counts = rng.poisson(rng.uniform(1, 3), (n, d)) * (rng.random((n, d)) > rng.uniform(0.1, 0.45))
    return LabeledSample(counts.astype(float), np.zeros(n, int))
