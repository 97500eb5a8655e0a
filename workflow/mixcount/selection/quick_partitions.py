"""Fits that start from classical clustering methods. They reach every K, wherever the greedy search stops."""

from collections.abc import Iterator

import numpy as np

from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.initialization import expand_labels, initialize_kmeans
from mixcount.selection.merging import has_empty_group
from mixcount.selection.model_space import Model
from mixcount.selection.neighbor_graph import NeighborGraph, whiten_globally, whiten_locally
from mixcount.selection.work import QUICK_FIT_BUDGET

MAX_QUICK_K = 13
_MIN_ROWS_PER_GROUP = 4
_MAX_EM_CYCLES = 3  # of three steps each
_MULTIVARIATE_START_COUNT = 8
_MAX_HEAVY_TAILED_COST_RATIO = 2  # to the normal model; beyond it, integrals would take most of the budget
_TOLERANCE_PER_ROW = 1e-3


def select_quick_model(fits: FittedModelCache, models: list[Model]) -> Model:
    """Return the base model with a shared covariance, in the family and on the scale that have scored best."""
    base_models = [model for model in models if model.is_base_model] or models
    cheap_models = [model for model in base_models if not model.is_expensive] or base_models
    best = max((fit for fit in fits if fit.model in cheap_models), key=fits.score, default=None)
    reference = best.model if best else cheap_models[0]
    return _find_variant(cheap_models, reference.family_scale_key, ("common", "low-rank")) or reference


def fit_quick_partitions(
    fits: FittedModelCache, models: list[Model], model: Model, graphs: list[NeighborGraph], max_k: int
) -> list[FittedModel]:
    """Return fits with 2 to `max_k` components, each after as many EM cycles as `QUICK_FIT_BUDGET` allows."""
    largest_k = int(min(max_k, MAX_QUICK_K, max(fits.n // _MIN_ROWS_PER_GROUP, 2), len(fits.rows)))
    k_values = range(2, largest_k + 1)
    step_cost = sum(fits.estimate_step_cost(model, k) for k in k_values)
    start_count = _MULTIVARIATE_START_COUNT if graphs else 1
    cycle_count = min(_MAX_EM_CYCLES, int(QUICK_FIT_BUDGET / (3 * start_count * step_cost + 1)))
    starts = _generate_starts(fits, models, model, graphs, k_values)
    results = (fit_partition(fits, *start, cycle_count) for start in starts)
    return [fit for fit in results if fit]


def fit_partition(
    fits: FittedModelCache, model: Model, responsibilities: np.ndarray, cycle_count: int
) -> FittedModel | None:
    """Return the fit from `responsibilities` (K, m), without EM if EM empties a group; None if that does too."""
    tolerance, groups = max(0.05, _TOLERANCE_PER_ROW * fits.n), np.arange(1, len(responsibilities) + 1)
    for cycles in dict.fromkeys((cycle_count, 0)) if responsibilities.any(axis=1).all() else ():
        fit = fits.fit_from_responsibilities(model, responsibilities, tolerance, cycles)
        if fit.optimum.log_likelihood > -np.inf and not has_empty_group(
            fit.weighted_responsibilities, groups
        ):
            return fit
    return None


def _generate_starts(
    fits: FittedModelCache, models: list[Model], model: Model, graphs: list[NeighborGraph], k_values: range
) -> Iterator[tuple[Model, np.ndarray]]:
    """Yield models with initial responsibilities (K, m): from k-means and, in several columns, from other methods.

    `graphs` is empty for one column. For several it has the standardized and the locally whitened graph.
    """
    coordinates, weights, rng = fits.get_coordinates(model), fits.rows.weights, fits.rng
    yield from ((model, initialize_kmeans(rng, coordinates, weights, k)) for k in k_values)
    if not graphs or len(graphs[0].row_indices) <= 2:
        return
    from scipy.cluster.hierarchy import fcluster, ward

    def cluster_spectrally(graph: NeighborGraph, k: int) -> np.ndarray:
        """Return k-means of the first k eigenvectors, on the unit sphere (Ng, Jordan and Weiss 2002)."""
        embedding = graph.eigenvectors[:k] / np.linalg.norm(graph.eigenvectors[:k], axis=0).clip(1e-12)
        partition = initialize_kmeans(rng, np.ascontiguousarray(embedding), weights[graph.row_indices], k)
        return expand_labels(partition.argmax(axis=0), graph.row_indices, weights)

    cheap_models = [other for other in models if not (other.fixed or other.is_expensive)]
    max_cost = _MAX_HEAVY_TAILED_COST_RATIO * fits.estimate_step_cost(model, MAX_QUICK_K)
    symmetric = [
        other
        for other in cheap_models
        if other.choices.get("shape") == "symmetric shape"
        and fits.estimate_step_cost(other, MAX_QUICK_K) <= max_cost
    ]
    heavy_tailed = _find_variant(symmetric, model.family_scale_key, ("proportional", "low-rank"))
    base_models = [other for other in cheap_models if other.is_base_model]
    diagonal = _find_variant(base_models, model.family_scale_key, ("common-diagonal",))
    standardized_graph, local_graph = graphs
    tree = ward(local_graph.coordinates[:, local_graph.row_indices].T)
    whitened = whiten_globally(coordinates, weights)
    for k in k_values:
        spectral = cluster_spectrally(standardized_graph, k)
        local_spectral = cluster_spectrally(local_graph, k)
        starts = [
            (model, spectral),
            (diagonal, spectral),
            (model, local_spectral),
            (heavy_tailed, local_spectral),
            (model, expand_labels(fcluster(tree, k, "maxclust") - 1, local_graph.row_indices, weights)),
            (model, initialize_kmeans(rng, whitened, weights, k)),
        ]
        yield from ((each, start) for each, start in starts if each)

    for other in (other for other in cheap_models if _differs_only_in_scale(other, model)):
        graph = NeighborGraph.from_coordinates(whiten_locally(fits.get_coordinates(other), weights), weights)
        yield from ((other, cluster_spectrally(graph, k)) for k in k_values)


def _differs_only_in_scale(model: Model, reference: Model) -> bool:
    return {name for name, _ in model.choices.items() ^ reference.choices.items()} == {"scale"}


def _find_variant(
    models: list[Model], family_scale_key: object, covariances: tuple[str, ...]
) -> Model | None:
    """Return the first of `models` with this family and scale, and with the earliest possible of `covariances`."""
    related = [model for model in reversed(models) if model.family_scale_key == family_scale_key]
    by_covariance = {model.choices.get("covariance", "common").split()[0]: model for model in related}
    return next((by_covariance[name] for name in covariances if name in by_covariance), None)
