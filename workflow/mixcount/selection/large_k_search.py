"""Overfit with a much larger K, then merge. With many equally spaced groups, the score rises only near the true K."""

import math

import numpy as np

from mixcount.selection import initialization
from mixcount.selection.fit_cache import MAX_EM_ITERATIONS, FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model

_K_MULTIPLIER = 3  # from the largest K so far to the first trial, and from each trial to the next
_MIN_ROWS_PER_COMPONENT = 8
_MAX_GRAPH_ROWS = 2000
_NEIGHBOR_COUNT = 3  # with fewer, the graph of one group falls into many pieces
_MIN_CONNECTED_K = 13  # up to which the quick partitions find separated groups
_MAX_MERGES_WITHOUT_IMPROVEMENT = 2


def search_large_k(fits: FittedModelCache, model: Model, largest_k: int, max_k: int) -> FittedModel | None:
    """Return a fit of `model` with more than `largest_k` components, or None if overfitting shows no gain."""
    k_limit = int(min(max_k, fits.n / _MIN_ROWS_PER_COMPONENT, len(fits.rows) / 3))
    if k_limit <= largest_k + 1 or model.is_expensive:
        return None
    baseline, x, weights = fits.get_best(), fits.get_coordinates(model), fits.rows.weights

    def run_trial(responsibilities: np.ndarray) -> tuple[float, FittedModel]:
        fit = fits.fit_from_responsibilities(model, responsibilities, 1.0, 1)
        # Half of the extra components may be redundant, so they get half of BIC's penalty.
        penalty = max(fit.parameter_count - baseline.parameter_count, 0) / 2 * math.log(fits.n)
        return 2 * (fit.optimum.log_likelihood - baseline.optimum.log_likelihood) - penalty, fit

    best_gain, best_fit, k = 0.0, None, largest_k
    if fits.is_multivariate:
        connected = _partition_by_connectivity(x, weights)
        if (
            max(largest_k, _MIN_CONNECTED_K) < len(connected) <= k_limit
            and (trial := run_trial(connected))[0] > 0
        ):
            (best_gain, best_fit), k = trial, len(connected) // 2
    while k < k_limit:
        k = min(_K_MULTIPLIER * k, k_limit)
        gain, fit = run_trial(initialization.initialize_kmeans(fits.rng, x, weights, k))
        if gain > best_gain:
            best_gain, best_fit = gain, fit
        elif best_fit or fits.is_multivariate:  # in several columns each extra group does raise the score
            break
    return best_fit and merge_while_improving(fits, best_fit, largest_k)


def _partition_by_connectivity(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the connected components (K, m) of the nearest-neighbor graph of evenly spaced rows of `x` (f, m)."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    row_indices = np.arange(0, len(weights), math.ceil(len(weights) / _MAX_GRAPH_ROWS))
    neighbors = initialization.find_nearest_neighbors(x[:, row_indices].astype(np.float32), _NEIGHBOR_COUNT)
    edges = np.arange(len(row_indices)).repeat(_NEIGHBOR_COUNT), neighbors.ravel()
    graph = coo_array((np.ones(neighbors.size), edges), shape=(len(row_indices),) * 2)
    return initialization.expand_labels(connected_components(graph, directed=False)[1], row_indices, weights)


def merge_while_improving(fits: FittedModelCache, fit: FittedModel, largest_k: int) -> FittedModel:
    """Return the best fit with more than `largest_k` components along a sequence of pairwise merges of `fit`.

    Many pairs are merged at once, and half as many after each step that lowers the score.
    """
    x, weights, pair_count = fits.get_coordinates(fit.model), fits.rows.weights, fit.k // 4
    while (pair_count := min(pair_count, (fit.k - largest_k) // 2)) > 1:
        merged = _merge_closest_pairs(x, fit.weighted_responsibilities, pair_count)
        trial = fits.fit_from_responsibilities(fit.model, merged, 1.0, 1)
        if trial.optimum.log_likelihood > -math.inf and trial.unconstrained_bic > fit.unconstrained_bic:
            fit, pair_count = trial, min(pair_count, trial.k // 4)
        else:
            pair_count //= 2
    best = fit
    while fit.k > largest_k + 1 and (
        best.bic == -math.inf or fit.k + _MAX_MERGES_WITHOUT_IMPROVEMENT > best.k
    ):
        merged = initialization.propose_merges(x, fit.weighted_responsibilities, weights, 1)[0]
        fit = fits.fit_from_responsibilities(fit.model, merged, 1.0, 1)
        if fit.optimum.log_likelihood == -math.inf:
            break
        if fits.score(fit) >= fits.score(best):
            best = fit
    return fits.refine_fit(best, fits.tolerance, MAX_EM_ITERATIONS)


def _merge_closest_pairs(x: np.ndarray, responsibilities: np.ndarray, pair_count: int) -> np.ndarray:
    """Return `responsibilities` (K, m) with up to `pair_count` of the closest mutual nearest neighbors merged."""
    centers = x @ responsibilities.T / (responsibilities.sum(axis=1) + 1e-9)
    nearest = initialization.find_nearest_neighbors(centers, 1)[:, 0]
    indices = np.arange(len(nearest))
    kept = indices[(nearest[nearest] == indices) & (indices < nearest)]
    kept = kept[np.argsort(np.linalg.norm(centers[:, kept] - centers[:, nearest[kept]], axis=0))[:pair_count]]
    merged = responsibilities.copy()
    merged[kept] += merged[nearest[kept]]
    return np.delete(merged, nearest[kept], axis=0)
