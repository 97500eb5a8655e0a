"""The posterior of K under a non-local prior (Fuquene, Steel and Rossell 2019), by importance weighting.

Any mixture can be approximated by one with more components, by duplicating a component or adding a very small one.
Such draws bias the posterior of K upwards, and a non-local prior penalizes them. Weighting the draws applies it to any
sampler that returns mixtures.
"""

import numpy as np

from mixcount.interface import Mixtures
from mixcount.postprocessing.k_distribution import reweight_posterior

MIN_UNPENALIZED_SEPARATION = 2.5  # the Mahalanobis distance between two means
MIN_UNPENALIZED_SIZE = 5.0  # the observations in a component
MIN_PENALTY_FACTOR = 0.1  # bounds each penalty, so that strong evidence can override it
MIN_DRAWS_PER_K = 4  # a K with fewer draws uses the weights of the nearest K that has enough
# The two halves of a uniform distribution have a separation of 3.46, and those of other unimodal ones less.
MAX_UNIMODAL_SEPARATION = 3.6
_GROUP_COUNT_DRAWS_PER_K = 25


def _compute_squared_separations(
    mixtures: Mixtures, draw_indices: np.ndarray, first: np.ndarray, second: np.ndarray | int
) -> np.ndarray:
    """Return the squared Mahalanobis distances between components `first` and `second`, in their mean covariance."""
    differences = mixtures.means[draw_indices, first] - mixtures.means[draw_indices, second]
    covariances = (mixtures.covariances[draw_indices, first] + mixtures.covariances[draw_indices, second]) / 2
    return (differences * np.linalg.solve(covariances, differences[..., None])[..., 0]).sum(axis=1)


def compute_nonlocal_weights(mixtures: Mixtures, n: int) -> np.ndarray:
    """Return the weight (S,) of each draw: a product of factors, each clipped to [MIN_PENALTY_FACTOR, 1].

    Each component contributes size / MIN_UNPENALIZED_SIZE, and each pair (separation / MIN_UNPENALIZED_SEPARATION)^2.
    """
    is_active = mixtures.weights > 0
    size_factors = np.clip(mixtures.weights * n / MIN_UNPENALIZED_SIZE, MIN_PENALTY_FACTOR, 1)
    weights = np.where(is_active, size_factors, 1).prod(axis=1)
    for second in range(1, is_active.shape[1]):
        draw_indices, first = np.nonzero(is_active[:, :second] & is_active[:, [second]])
        squared_separations = _compute_squared_separations(mixtures, draw_indices, first, second)
        pair_factors = np.clip(squared_separations / MIN_UNPENALIZED_SEPARATION**2, MIN_PENALTY_FACTOR, 1)
        np.multiply.at(weights, draw_indices, pair_factors)
    return weights


def compute_nonlocal_posterior(
    posterior: dict[int, float], mixtures: Mixtures, n: int
) -> dict[str, dict[int, float]]:
    """Return the `nonlocal_*` fields of `FitDetails`: P(K) E[weight | K] normalized, those means, and their errors."""
    draw_weights = compute_nonlocal_weights(mixtures, n) + 1e-150
    draw_ks = mixtures.k
    frequent_ks = [k for k in posterior if (draw_ks == k).sum() >= MIN_DRAWS_PER_K]
    if not frequent_ks:
        return {}
    mean_weights, relative_errors = {}, {}
    for k in posterior:
        nearest_k = min(frequent_ks, key=lambda other_k: (abs(other_k - k), -other_k))
        weights = draw_weights[draw_ks == nearest_k]
        mean_weights[k] = float(weights.mean())
        relative_errors[k] = float(weights.std() / weights.mean() / len(weights) ** 0.5)
    log_ratios = {k: float(np.log(mean)) for k, mean in mean_weights.items()}
    return {
        "nonlocal_posterior": reweight_posterior(posterior, log_ratios),
        "nonlocal_mean_weights": mean_weights,
        "nonlocal_relative_errors": relative_errors,
    }


def count_separated_groups(mixtures: Mixtures, n: int) -> dict[int, int]:
    """Return, for each K, the median number of single-linkage clusters of components at `MAX_UNIMODAL_SEPARATION`.

    Components smaller than `MIN_UNPENALIZED_SIZE` are ignored, except for the largest of a draw.
    """
    group_counts = {}
    for k in np.unique(mixtures.k).tolist():
        indices = np.flatnonzero(mixtures.k == k)
        draws = mixtures[indices[:: len(indices) // _GROUP_COUNT_DRAWS_PER_K + 1]]
        sizes = draws.weights * n
        is_large = sizes >= np.minimum(MIN_UNPENALIZED_SIZE, sizes.max(axis=1, keepdims=True))
        pairs = np.nonzero(np.tril(is_large[:, :, None] & is_large[:, None], -1))
        is_linked = _compute_squared_separations(draws, *pairs) < MAX_UNIMODAL_SEPARATION**2
        labels = np.tile(np.arange(is_large.shape[1]), (len(draws), 1))
        for draw, first, second in np.transpose(pairs)[is_linked]:
            labels[draw, labels[draw] == labels[draw, first]] = labels[draw, second]
        counts = [len(set(draw_labels[mask])) for draw_labels, mask in zip(labels, is_large, strict=True)]
        group_counts[k] = int(np.median(counts))
    return group_counts
