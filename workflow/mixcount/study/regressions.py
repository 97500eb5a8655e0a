"""Simulated mixtures of regressions and of trajectories."""

from itertools import combinations

import numpy as np
import pandas as pd

from mixcount.study.continuous import Rng, simulate_labels, simulate_means
from mixcount.study.design import SimulationFamily
from mixcount.study.sample import LabeledSample

_CANDIDATE_COUNT = 20  # of coefficient sets, of which the most evenly spaced is used
_VIOLATIONS = ("skewed", "heavy-tailed", "heteroscedastic", "curved", "heterogeneous")


def simulate_regressions(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return regressions on d - 1 predictors, which may cross. Half of the samples have unequal residual SDs.

    The separation of two groups is the root mean square distance of their means, in units of the largest SD.
    """
    labels, violation = (
        simulate_labels(rng, k, n, family.min_group_rows_per_column),
        _draw_violation(rng, family),
    )
    predictors = rng.uniform(-1.7, 1.7, (n, d - 1)) if rng.random() < 0.5 else rng.normal(size=(n, d - 1))
    terms = np.column_stack([np.ones(n), predictors])
    coefficients = _simulate_coefficients(rng, family, k, terms.T @ terms / n)
    has_equal_sds = rng.random() < 0.5
    sds = np.ones(k) if has_equal_sds else rng.uniform(0.4, 1, k)
    errors = _simulate_errors(rng, violation, predictors[:, 0], 1)
    if violation == "heterogeneous":  # each row has its own slope
        slope_sd = rng.uniform(0.3, 1)
        errors = (errors + rng.normal(0, slope_sd, n) * predictors[:, 0]) / np.hypot(1, slope_sd)
    response = (terms * coefficients[labels]).sum(axis=1) + sds[labels] * errors
    names = [f"x{index + 1}" for index in range(d - 1)]
    table = pd.DataFrame(10 + 2 * predictors, columns=names).assign(y=response)
    settings: dict[str, float | str] = {
        "variances": "equal" if has_equal_sds else "unequal",
        "violation": violation,
    }
    return LabeledSample(
        table.to_numpy(), labels, settings, table=table, extra_options={"column": "y", "predictor": names}
    )


def simulate_trajectories(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return linear or quadratic trajectories of n subjects, with up to 4 to 8 uneven visits and with dropout.

    The separation of two groups is the Mahalanobis distance of their means, for a subject who attends every visit.
    """
    labels, violation = (
        simulate_labels(rng, k, n, family.min_group_rows_per_column),
        _draw_violation(rng, family),
    )
    degree, visit_count = int(rng.integers(1, 3)), int(rng.integers(4, 9))
    random_effects = str(rng.choice(["none", "intercept", "all"] if family.max_k > 1 else ["all"]))
    random_count = {"none": 0, "intercept": 1, "all": degree + 1}[random_effects]
    loadings = np.tril(rng.normal(0, 0.3, (degree + 1, random_count)), -1)
    loadings += np.eye(degree + 1, random_count) * rng.uniform(0.5, 2, random_count)
    loadings[random_count:] = 0
    schedule = np.linspace(-1, 1, visit_count)
    basis = np.vander(schedule, degree + 1, increasing=True)
    covariance = np.eye(visit_count) + basis @ loadings @ loadings.T @ basis.T
    coefficients = _simulate_coefficients(rng, family, k, basis.T @ np.linalg.solve(covariance, basis))
    coefficients = coefficients[labels] + _simulate_noise(rng, violation, (n, random_count)) @ loadings.T

    visit_counts = 1 + rng.geometric(rng.uniform(0.01, 0.1), n)
    subjects, visits = np.nonzero(np.arange(visit_count) < visit_counts[:, None])
    times = schedule[visits] + rng.uniform(-0.6, 0.6, len(visits)) / (visit_count - 1)
    means = (np.vander(times, degree + 1, increasing=True) * coefficients[subjects]).sum(axis=1)
    errors = _simulate_errors(rng, violation, times / times.std(), degree)
    if violation == "heterogeneous":  # each subject has its own residual SD
        errors *= rng.lognormal(0, rng.uniform(0.15, 0.35), n)[subjects]
    table = pd.DataFrame({"subject": subjects + 1, "time": 6 * (times + 1), "y": means + errors})
    return LabeledSample(
        table[["time", "y"]].to_numpy(),
        labels[subjects],
        {"degree": degree, "random_effects": random_effects, "subjects": n, "violation": violation},
        table=table,
        extra_options={"column": "y", "subject": "subject", "time": "time", "degree": degree},
    )


def simulate_repeated_measures(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return 2 to 10 measurements in d columns of each of n subjects, whose means are separated as groups are."""
    labels, violation = (
        simulate_labels(rng, k, n, family.min_group_rows_per_column),
        _draw_violation(rng, family),
    )
    means = simulate_means(rng, family, k, d)[labels] + _simulate_noise(rng, violation, (n, d))
    subjects = np.repeat(np.arange(n), rng.integers(2, 11, n))
    values = means[subjects] + rng.uniform(0.1, 1) * _simulate_noise(rng, violation, (len(subjects), d))
    table = pd.DataFrame(values).add_prefix("y")
    return LabeledSample(
        values,
        labels[subjects],
        {"subjects": n},
        table=table.assign(subject=subjects + 1),
        extra_options={"column": list(table.columns), "subject": "subject"},
    )


def _draw_violation(rng: Rng, family: SimulationFamily) -> str:
    """Return the assumption of the model that a sample violates, or "none"."""
    return str(rng.choice(_VIOLATIONS)) if rng.random() < family.violation_probability else "none"


def _simulate_noise(rng: Rng, violation: str, size: tuple[int, ...]) -> np.ndarray:
    """Return noise with mean 0 and variance 1: gamma if `violation` is skewed, Student t if heavy-tailed, or normal."""
    if violation == "skewed":
        shape = rng.uniform(2, 8)
        return rng.choice([-1, 1]) * (rng.gamma(shape, size=size) - shape) / np.sqrt(shape)
    if violation == "heavy-tailed":
        degrees = rng.uniform(3, 8)
        return rng.standard_t(degrees, size) * np.sqrt(1 - 2 / degrees)
    return rng.normal(size=size)


def _simulate_errors(rng: Rng, violation: str, x: np.ndarray, degree: int) -> np.ndarray:
    """Return the deviations (n,) from a polynomial of `degree` in the standardized predictor `x` (n,)."""
    errors = _simulate_noise(rng, violation, x.shape)
    if violation == "heteroscedastic":
        sds = np.exp(rng.uniform(0.15, 0.45) * x)
        return errors * sds / np.sqrt(np.mean(sds**2))
    if violation == "curved":
        curve = x ** (degree + 1) - np.polyval(np.polyfit(x, x ** (degree + 1), degree), x)
        return errors + rng.uniform(0.2, 0.8) * curve / curve.std()
    return errors


def _simulate_coefficients(rng: Rng, family: SimulationFamily, k: int, metric: np.ndarray) -> np.ndarray:
    """Return coefficients (k, p) whose closest two have a distance, under `metric` (p, p), in the family's range."""
    points = rng.normal(size=(_CANDIDATE_COUNT, k, len(metric)))
    if k > 1:
        distances = np.array(
            [np.linalg.norm(points[:, i] - points[:, j], axis=1) for i, j in combinations(range(k), 2)]
        )
        points *= rng.uniform(*family.separation_range) / distances.min(axis=0)[:, None, None]
        points = points[np.argsort(distances.max(axis=0) / distances.min(axis=0))]
    return points[0] @ np.linalg.inv(np.linalg.cholesky(metric))
