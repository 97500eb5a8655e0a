"""Simulated continuous measurements, optionally rounded, heaped or with missing values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from mixcount.study.design import SimulationFamily
from mixcount.study.sample import LabeledSample

Rng = np.random.Generator

# Each function draws a shape parameter and returns a frozen, unimodal scipy distribution.
_GROUP_SHAPES: dict[str, Callable[[Rng], Any]] = {
    "gamma": lambda rng: stats.gamma(rng.uniform(2, 8)),
    "log-normal": lambda rng: stats.lognorm(rng.uniform(0.25, 0.6)),
    "student": lambda rng: stats.t(rng.uniform(3, 8)),
    "laplace": lambda rng: stats.laplace(),
    "gumbel": lambda rng: stats.gumbel_l(),
    "beta": lambda rng: stats.beta(2, rng.uniform(2, 6)),
}
_POPULATION_SHAPES = _GROUP_SHAPES | {
    "exponential": lambda rng: stats.expon(),
    "half-normal": lambda rng: stats.halfnorm(),
    "weibull": lambda rng: stats.weibull_min(rng.uniform(1.2, 5)),
    "wide log-normal": lambda rng: stats.lognorm(rng.uniform(0.6, 1.2)),
    "log-logistic": lambda rng: stats.fisk(rng.uniform(3, 8)),
    "uniform": lambda rng: stats.uniform(),
    "triangular": lambda rng: stats.triang(rng.uniform(0, 1)),
    "cut normal": lambda rng: stats.truncnorm(-rng.uniform(0.5, 2), rng.uniform(1, 3)),
}


def simulate_measurements(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return values (n, d) from k groups whose means follow a random walk, or from a single population."""
    if family.shape == "any":
        return _simulate_population(rng, n, d)
    log_scale_sd = float(rng.choice([0.0, 0.3, 0.7]))
    concentration = float(rng.choice([1.0, 5.0]))
    settings: dict[str, float | str] = {
        "sd of log widths": log_scale_sd,
        "Dirichlet of weights": concentration,
    }
    sds = np.exp(rng.normal(0, log_scale_sd, k))
    distances = (sds[1:] + sds[:-1]) / 2 * rng.uniform(*family.separation_range, k - 1)
    distances *= np.where(rng.random(k - 1) < family.wide_separation_probability, 10, 1)
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d, concentration)

    means = simulate_centers(rng, distances, d)[labels]
    shape: str = family.shape
    if shape == "shaped":
        shape = settings["shape"] = str(rng.choice(list(_GROUP_SHAPES)))
    values = _apply_random_linear_map(rng, means + sds[labels, None] * _simulate_noise(rng, shape, labels, d))
    if family.rounding_step_range:
        step = sds.min() * rng.uniform(*family.rounding_step_range)
        values = np.round(values / step + rng.random())
    if family.is_heaped:
        heaped_fraction = settings["share heaped"] = float(rng.choice([0.2, 0.4, 0.6]))
        values = _apply_heaping(rng, values / sds.min(), heaped_fraction)
    if family.has_missing_values:
        missing_fraction = settings["share missing"] = float(rng.choice([0.05, 0.15, 0.3]))
        values = _insert_missing_values(rng, values, missing_fraction)
    return LabeledSample(values, labels, settings)


def sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    """Return exp(u), with u uniform on [log(low), log(high)]."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def simulate_labels(rng: Rng, k: int, n: int, min_group_size: int, concentration: float = 5.0) -> np.ndarray:
    """Return sorted labels (n,): min(min_group_size, n // k) rows per group, and the rest Dirichlet-multinomial."""
    min_group_size = min(min_group_size, n // k)
    extra_counts = rng.multinomial(n - min_group_size * k, rng.dirichlet(np.full(k, concentration)))
    return np.repeat(np.arange(k), min_group_size + extra_counts)


def simulate_centers(rng: Rng, distances: np.ndarray, d: int) -> np.ndarray:
    """Return the points (k, d) of a random walk from the origin, with step lengths `distances` (k - 1,).

    Every coordinate increases at each step, so the closest centers are consecutive.
    """
    directions = np.abs(rng.normal(size=(len(distances), d)))
    steps = distances[:, None] * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.vstack([np.zeros(d), np.cumsum(steps, axis=0)])


def simulate_means(rng: Rng, family: SimulationFamily, k: int, d: int) -> np.ndarray:
    """Return the means (k, d) of groups with unit SD, whose separations are uniform on the family's range."""
    return simulate_centers(rng, rng.uniform(*family.separation_range, k - 1), d)


def simulate_one_factor_model(rng: Rng, n: int, d: int) -> np.ndarray:
    """Return standard normal columns (n, d) with one common factor, and so correlations from 0.25 to 0.72."""
    loadings = rng.uniform(0.5, 0.85, d)
    return loadings * rng.normal(size=(n, 1)) + np.sqrt(1 - loadings**2) * rng.normal(size=(n, d))


def _simulate_noise(rng: Rng, shape: str, labels: np.ndarray, d: int) -> np.ndarray:
    """Return noise (n, d) with mean 0 and variance 1 in each group of the sorted `labels` (n,)."""
    size = (len(labels), d)
    if shape == "normal":
        return rng.normal(size=size)
    if shape == "skewed":
        return (rng.gamma(4, size=size) - 4) / 2
    if shape == "heavy-tailed":
        return rng.standard_t(5, size=size) / np.sqrt(5 / 3)
    group_sizes = np.bincount(labels)
    distributions = [_GROUP_SHAPES[shape](rng) for _ in group_sizes]
    return np.vstack(
        [
            (distribution.rvs((group_size, d), random_state=rng) - distribution.mean()) / distribution.std()
            for distribution, group_size in zip(distributions, group_sizes, strict=True)
        ]
    )


def _apply_random_linear_map(rng: Rng, values: np.ndarray) -> np.ndarray:
    """Return `values` (n, d) scaled, rotated and scaled again, so that columns are correlated and differ in units."""
    d = values.shape[1]
    if d == 1:
        return values
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return values * np.exp(rng.normal(0, 0.5, d)) @ rotation * np.exp(rng.normal(0, 2, d))


def _simulate_population(rng: Rng, n: int, d: int) -> LabeledSample:
    """Return one population (n, d): rotated independent columns, or the marginals of a Gaussian copula."""
    shape = str(rng.choice(list(_POPULATION_SHAPES)))
    marginals = [_POPULATION_SHAPES[shape](rng) for _ in range(d)]
    # With flat marginals a copula has modes in two opposite corners, so bounded shapes are only rotated.
    uses_copula = d > 1 and np.isinf(marginals[0].support()).any() and rng.random() < 0.5
    if uses_copula:
        uniforms = stats.norm.cdf(simulate_one_factor_model(rng, n, d))
        values = np.column_stack(
            [marginal.ppf(column) for marginal, column in zip(marginals, uniforms.T, strict=True)]
        )
    else:
        independent = np.column_stack([marginal.rvs(n, random_state=rng) for marginal in marginals])
        values = _apply_random_linear_map(rng, independent)
    # Half of the samples keep their origin, so that a log transform can apply.
    if is_shifted := rng.random() < 0.5:
        values = rng.choice([-1, 1], d) * values + rng.normal(0, 5, d) * values.std(axis=0)
    settings: dict[str, float | str] = {"shape": shape, "origin": "shifted" if is_shifted else "natural"}
    if d > 1:
        settings["dependence"] = "copula" if uses_copula else "rotation"
    return LabeledSample(values, np.zeros(n, int), settings)


def _apply_heaping(rng: Rng, values: np.ndarray, fraction: float) -> np.ndarray:
    """Return `values` scaled by 4 to 10 and rounded to integers, with `fraction` of them heaped.

    Two thirds of the heaped values are rounded to multiples of 5, and the others to multiples of 10.
    """
    values = (values - values.min()) * rng.uniform(4, 10) + rng.uniform(20, 150)
    steps = rng.choice([1, 5, 10], values.shape, p=[1 - fraction, fraction * 2 / 3, fraction / 3])
    return np.round(values / steps) * steps


def _insert_missing_values(rng: Rng, values: np.ndarray, fraction: float) -> np.ndarray:
    """Return `values` (n, d) with `fraction` missing completely at random, and at least one observed in each row."""
    n, d = values.shape
    is_missing = rng.random((n, d)) < fraction * d / (d - 1)
    is_missing[np.arange(n), rng.integers(d, size=n)] = False
    return np.where(is_missing, np.nan, values)
