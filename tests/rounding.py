"""Simulated rounding of true values, and seeded samples for the tests of interval inference."""

import numpy as np

SAMPLE_COUNT = 10


def generate_samples(generate, name):
    """Return `SAMPLE_COUNT` results of `generate(rng)`, with seeds that depend on `name`."""
    return [generate(np.random.default_rng([seed, *name.encode()])) for seed in range(SAMPLE_COUNT)]


def round_with_heaping(rng, x, step_probabilities):
    """Return `x` with each value rounded to a step drawn from `step_probabilities`, {step: probability}."""
    steps = rng.choice(list(step_probabilities), len(x), p=list(step_probabilities.values()))
    return (np.round(x / steps) * steps).round(6)


def round_to_significant_figures(x, digit_count):
    return np.array([float(f"{value:.{digit_count}g}") for value in x])


def list_unique_intervals(dataset):
    """Return the unique [lower, upper] pairs of a univariate `dataset`, in ascending order."""
    return np.unique(np.c_[dataset.lower, dataset.upper], axis=0).tolist()


AFFINE_MAPS = {
    "shift": lambda x: x + 3,
    "negation": lambda x: -x,
    "fahrenheit": lambda x: 1.8 * x + 32,
    "z_score": lambda x: (x - x.mean()) / x.std(),
}
