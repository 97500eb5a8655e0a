"""The benchmarks' input data."""

from collections.abc import Callable, Sequence

import numpy as np

from mixcount.paths import ROOT
from mixcount.study.continuous import simulate_centers

GALAXY_ROW_COUNT = 82
OVERLAPPING_WEIGHTS = np.array([0.4, 0.3, 0.2, 0.1])
OVERLAPPING_MEANS = np.array([0.0, 4, 7, 14])
OVERLAPPING_SDS = np.array([1, 0.7, 1.2, 1])
DEFAULT_PROPORTIONS = (0.5, 0.3, 0.2)
SEPARATION_RANGE = (6, 9)  # in SDs; the benchmarks check K, so it must be unambiguous


def load_galaxy() -> np.ndarray:
    """Return the galaxy velocities (82,)."""
    return np.loadtxt(ROOT / "data" / "galaxy_data.csv", skiprows=1)


def simulate_overlapping_groups(rng: np.random.Generator, n: int) -> np.ndarray:
    """Return values (n,) from four normal groups, two of which overlap."""
    labels = rng.choice(len(OVERLAPPING_WEIGHTS), n, p=OVERLAPPING_WEIGHTS)
    return rng.normal(OVERLAPPING_MEANS[labels], OVERLAPPING_SDS[labels])


def simulate_separated_groups(
    rng: np.random.Generator,
    n: int,
    d: int,
    proportions: Sequence[float] = DEFAULT_PROPORTIONS,
    sample_noise: Callable[[tuple[int, int]], np.ndarray] | None = None,
) -> np.ndarray:
    """Return values (n, d) from groups with different covariances. `sample_noise` defaults to standard normal."""
    k = len(proportions)
    labels = rng.choice(k, n, p=np.divide(proportions, sum(proportions)))
    values = (sample_noise or rng.standard_normal)((n, d))
    for group, center in enumerate(simulate_centers(rng, rng.uniform(*SEPARATION_RANGE, k - 1), d)):
        linear_map = rng.uniform(0.6, 1.2, (d, 1)) * np.linalg.qr(rng.normal(size=(d, d)))[0]
        values[labels == group] = center + values[labels == group] @ linear_map
    return values
