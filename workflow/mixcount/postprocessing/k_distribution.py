"""Operations on distributions over K, represented as {K: probability}."""

import math
from collections.abc import Mapping

import numpy as np

# On the scale of BIC, a difference "not worth more than a bare mention" (Kass and Raftery 1995).
BIC_TIE_THRESHOLD = 2.0


def compute_frequencies(draws: np.ndarray) -> dict[int, float]:
    """Return the relative frequency of each value that occurs in the non-negative integer `draws`."""
    counts = np.bincount(draws.ravel())
    return {int(k): float(counts[k] / draws.size) for k in np.flatnonzero(counts)}


def find_mode(values: Mapping[int, float]) -> int:
    """Return the K with the largest value, and the smallest such K in a tie."""
    return max(sorted(values), key=values.__getitem__)


def compute_credible_set(posterior: dict[int, float], mass: float = 0.9) -> list[int]:
    """Return the smallest set of K whose total probability is at least `mass`, in ascending order."""
    credible_set = []
    cumulative_mass = 0.0
    for k in sorted(posterior, key=lambda k: (-posterior[k], k)):
        credible_set.append(k)
        cumulative_mass += posterior[k]
        if cumulative_mass >= mass - 1e-12:
            break
    return sorted(credible_set)


def reweight_posterior(posterior: dict[int, float], log_ratios: dict[int, float]) -> dict[int, float]:
    """Return the posterior under the prior times exp(log_ratios[K]). A K that `log_ratios` lacks is dropped."""
    log_masses = {k: math.log(p) + log_ratios.get(k, -math.inf) for k, p in posterior.items()}
    log_normalizer = np.logaddexp.reduce(list(log_masses.values()))
    return {k: math.exp(value - log_normalizer) for k, value in log_masses.items() if value > -math.inf}
