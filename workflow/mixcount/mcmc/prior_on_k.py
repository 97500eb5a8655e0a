"""The prior on the number of clusters that a partition prior implies.

P(K) = V(n, K) S(n, K), where the generalized Stirling number S(n, K) is the sum, over all partitions of n
observations into K clusters, of the product of the clusters' factors.
"""

import math
from typing import Any

import numpy as np

from mixcount.interface import Run
from mixcount.model.partition_prior import PartitionPrior
from mixcount.numerics.jit import jit

_MAX_OBSERVATIONS = 5_000_000  # the recursion takes time linear in n, and a frequency table's n is unbounded


@jit
def _compute_stirling_ratios(n: int, discount: float, ratios: np.ndarray) -> None:
    """Set ratios[K] = S(n, K) / S(n, K - 1), by the recursion S(m + 1, K) = S(m, K - 1) + (m - K discount) S(m, K)."""
    for m in range(1, n):
        for k in range(min(m + 1, len(ratios) - 1), 1, -1):
            previous_inverse = 1 / ratios[k - 1] if k > 2 else 0.0
            ratios[k] = (1 + (m - k * discount) * ratios[k]) / (previous_inverse + m - (k - 1) * discount)


def compute_k_prior(n: int, discount: float, log_v: np.ndarray) -> dict[int, float]:
    """Return {K: V(n, K) S(n, K)} for K = 1, ..., min(n, len(log_v) - 1)."""
    ratios = np.zeros(min(n + 1, len(log_v)))
    _compute_stirling_ratios(n, float(discount), ratios)
    log_single_cluster = math.lgamma(n - discount) - math.lgamma(1 - discount)
    log_stirling = log_single_cluster + np.cumsum(np.r_[0.0, np.log(ratios[2:])])
    return dict(enumerate(np.exp(log_stirling + log_v[1 : len(ratios)]).tolist(), start=1))


def compute_k_prior_fields(
    partition_prior: PartitionPrior,
    alternative_priors: list[PartitionPrior],
    n: int,
    k_draws: np.ndarray,
    run: Run,
) -> dict[str, Any]:
    """Return the `RawFit` fields `k_prior` and `reweightings`.

    For each of `alternative_priors`, which must have the same discount, the log importance weight of a sampled K
    is the difference in log V(n, K).
    """
    sampled_k, max_k = np.unique(k_draws), max(int(k_draws.max()), 12)
    log_v = partition_prior.compute_log_v(n, max_k)
    with run.untimed():  # compile the recursion
        compute_k_prior(1, partition_prior.discount, log_v)
    reweightings = {}
    for alternative in alternative_priors:
        log_ratios = alternative.compute_log_v(n, max_k)[sampled_k] - log_v[sampled_k]
        reweightings[alternative.name] = dict(zip(sampled_k.tolist(), log_ratios.tolist(), strict=True))
    return {
        "k_prior": compute_k_prior(n, partition_prior.discount, log_v) if n <= _MAX_OBSERVATIONS else None,
        "reweightings": reweightings,
    }
