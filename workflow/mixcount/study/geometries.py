"""Simulated measurements whose means do not follow a random walk: scattered, many, rare, curved, or among outliers."""

import numpy as np
from scipy.spatial.distance import pdist

from mixcount.study.continuous import (
    Rng,
    sample_log_uniform,
    simulate_centers,
    simulate_labels,
    simulate_means,
    simulate_one_factor_model,
)
from mixcount.study.design import SimulationFamily
from mixcount.study.sample import LabeledSample


def draw_scattered_centers(rng: Rng, k: int, d: int, min_distance: float) -> np.ndarray:
    """Return (k, d) centers in general position, of which the closest two are `min_distance` apart."""
    centers = rng.normal(size=(1, d))
    for _ in range(k - 1):
        proposals = rng.normal(size=(10, d)) if d > 2 else rng.uniform(-2, 2, (30, d))
        distances = np.linalg.norm(proposals[:, None] - centers, axis=2).min(axis=1)
        centers = np.vstack([centers, proposals[distances.argmax()]])
    return centers * min_distance / pdist(centers).min(initial=np.inf if k > 1 else 1.0)


def simulate_scattered(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return normal groups in general position, with independent or correlated columns."""
    n = max(n, family.min_group_rows_per_column * k)
    labels = simulate_labels(rng, k, n, max(family.min_group_rows_per_column, min(3 * d, n // (2 * k))))
    is_correlated = d > 1 and rng.random() < 0.3
    noise = simulate_one_factor_model(rng, n, d) if is_correlated else rng.normal(size=(n, d))
    sds = np.exp(rng.normal(0, rng.choice([0.0, 0.15]), k))
    centers = draw_scattered_centers(rng, k, d, rng.uniform(*family.separation_range) * sds.max())
    settings = {"columns": "correlated" if is_correlated else "independent"}
    return LabeledSample(centers[labels] + sds[labels, None] * noise, labels, dict(settings))


def simulate_rare(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return large groups, followed along the random walk by a group of 15 to 60 rows."""
    rare_count = round(sample_log_uniform(rng, 15, 60))
    labels = np.append(simulate_labels(rng, k - 1, n - rare_count, n // 10), np.full(rare_count, k - 1))
    separations = np.append(rng.uniform(2.8, 6, k - 2), rng.uniform(*family.separation_range))
    return LabeledSample(simulate_centers(rng, separations, d)[labels] + rng.normal(size=(n, d)), labels)


def simulate_contaminated(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return normal groups with one or two outliers, or with 3 to 25% of uniform noise. Those rows have no label."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    values = simulate_means(rng, family, k, d)[labels] + rng.normal(size=(n, d))
    has_noise = rng.random() < 0.6
    count = round(n * rng.uniform(0.03, 0.25)) if has_noise else int(rng.integers(1, 3))
    margins = rng.uniform(3, 25, (2, d))
    replaced = rng.choice(n, count, replace=False)
    values[replaced] = rng.uniform(
        values.min(axis=0) - margins[0], values.max(axis=0) + margins[1], (count, d)
    )
    labels[replaced] = -1
    return LabeledSample(values, labels, {"contamination": "uniform noise" if has_noise else "outliers"})


def simulate_curved(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return one population along an arc of a quarter to a full circle, in the first two of d columns."""
    arc = min(rng.uniform(0.25, 1.3), 1.0)
    angles = 2 * np.pi * arc * rng.random(n)
    values = rng.normal(size=(n, d))
    values[:, :2] += rng.uniform(5, 15) * np.column_stack([np.cos(angles), np.sin(angles)])
    rotation = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return LabeledSample(values @ rotation, np.zeros(n, int), {"shape": "ring" if arc == 1 else "arc"})
