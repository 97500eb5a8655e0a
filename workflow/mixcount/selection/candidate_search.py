"""From a dataset to its candidate groupings and their features: all that the calibration model sees."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.boundary_features import Features
from mixcount.selection.candidates import Candidate, collect_candidates, compute_group_count_scores
from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.geometry import PointCloud, StackedPartitions
from mixcount.selection.initialization import initialize_kmeans
from mixcount.selection.latent_trait import compute_latent_trait_bic
from mixcount.selection.merging import ComponentMerge, compute_resolutions, enumerate_merges, impute_missing
from mixcount.selection.model_space import Model
from mixcount.selection.neighbor_graph import NeighborGraph, whiten_locally
from mixcount.selection.partition_features import compute_partition_features
from mixcount.selection.penalized_score import compute_penalized_score, compute_uniform_score
from mixcount.selection.quick_partitions import (
    fit_partition,
    fit_quick_partitions,
    select_quick_model,
)
from mixcount.selection.score_features import (
    compute_dataset_features,
    compute_elbow_features,
    compute_interaction_features,
    compute_score_features,
    separate_latent_class_features,
)
from mixcount.selection.search import ModelSearch
from mixcount.selection.search_data import SearchData
from mixcount.selection.search_options import SelectionSettings
from mixcount.selection.work import SEARCH_BUDGET

_MIN_COLUMNS_FOR_TRAIT = 3  # with fewer, a latent trait is not identified
_MIN_MATCHING_JACCARD = 0.75  # for two partitions to have found the same group (Hennig 2007)


@dataclass(frozen=True)
class CandidateSet:
    """The C candidates of one search."""

    search: ModelSearch
    candidates: list[Candidate]
    partitions: StackedPartitions
    features: Features
    trait_advantage: float  # the BIC of one latent trait less that of the best latent classes, or -inf

    def compute_stabilities(self, index: int, probabilities: np.ndarray) -> np.ndarray:
        """Return, for each group (K,) of candidate `index`, the probability of the candidates that have it too."""
        groups = self.partitions.partition_of_group == index
        return (self.partitions.best_matches[groups] >= _MIN_MATCHING_JACCARD) @ probabilities


def search_candidates(
    dataset: Dataset, data: SearchData, settings: SelectionSettings, rng: np.random.Generator
) -> CandidateSet:
    """Return the candidates of `data.search_rows`. They do not depend on the K that the user asks to have described."""
    search = ModelSearch.from_data(
        dataset, data, settings, rng, cache(compute_penalized_score), budget=SEARCH_BUDGET
    )
    fits, max_k = search.fits, settings.max_k or dataset.n

    @cache
    def get_resolutions(model: Model) -> np.ndarray:
        return compute_resolutions(fits.rows, fits.get_coordinates(model))

    @cache
    def get_merges(fit: FittedModel) -> dict[int, ComponentMerge]:
        coordinates = fits.get_coordinates(fit.model, fill_value=np.nan)
        return enumerate_merges(fit, coordinates, fits.rows.weights, get_resolutions(fit.model))

    def count_groups(fit: FittedModel) -> int:
        return min(get_merges(fit), key=lambda k: get_merges(fit)[k].penalty, default=fit.k)

    search.run(1, max_k, count_groups)
    model, weights = select_quick_model(fits, search.models), fits.rows.weights
    coordinates = impute_missing(
        fits.get_coordinates(model, fill_value=np.nan),
        fits.get_best().optimum.weighted_responsibilities,
        weights,
    )
    metrics = [coordinates, whiten_locally(coordinates, weights)] if fits.is_multivariate else []
    graphs = [NeighborGraph.from_coordinates(metric, weights) for metric in metrics]
    quick_fits = fit_quick_partitions(fits, search.models, model, graphs, max_k)
    search.adopt_fits(quick_fits)
    candidates = collect_candidates(fits, get_merges, quick_fits)

    group_count_scores = compute_group_count_scores(fits, get_merges)
    if 1 in group_count_scores and {*dataset.kinds} <= {"measurement", "count"}:
        uniform_score = compute_uniform_score(fits.get_best())
        group_count_scores[1] = 2 * float(np.logaddexp(group_count_scores[1] / 2, uniform_score / 2))
    k_values = np.array([candidate.k for candidate in candidates])
    labels = np.array([candidate.labels for candidate in candidates])
    partitions = StackedPartitions(PointCloud.from_coordinates(coordinates, weights), labels, k_values)
    trait_advantage = _compute_trait_advantage(fits)

    multiplicities = np.array([candidate.multiplicity for candidate in candidates])
    features = compute_partition_features(partitions, graphs, multiplicities)
    features |= compute_score_features(candidates, fits, group_count_scores)
    same_model_fits = [fit for fit in (*fits, *quick_fits) if fit.model is model]
    features |= compute_elbow_features(k_values, same_model_fits, len(coordinates))
    shared = compute_dataset_features(fits, group_count_scores, len(coordinates), trait_advantage)
    shared["has_point_mass"] = bool(data.point_masses)
    features |= {name: np.full(len(candidates), float(value)) for name, value in shared.items()}
    features |= compute_interaction_features(features)
    has_latent_classes = fits.get_best().model.name == "categorical" and trait_advantage > -math.inf
    features = separate_latent_class_features(features, has_latent_classes)
    return CandidateSet(search, candidates, partitions, features, trait_advantage)


def fit_requested_k(search: ModelSearch, k: int) -> Candidate | None:
    """Return a candidate with `k` groups, however small or close they are, or None if the rows allow none."""
    fits, model = search.fits, select_quick_model(search.fits, search.models)
    if not 1 <= k <= len(fits.rows):
        return None
    start = initialize_kmeans(fits.rng, fits.get_coordinates(model), fits.rows.weights, k)
    fit = fit_partition(fits, model, start, cycle_count=20)
    return None if fit is None else Candidate.from_fit(fit)


def _compute_trait_advantage(fits: FittedModelCache) -> float:
    """Return the BIC of one population with a latent trait, less that of the best model with several classes."""
    class_bics = [fit.bic for fit in fits if fit.model.name == "categorical" and fit.k > 1]
    if not class_bics or fits.rows.values.shape[1] < _MIN_COLUMNS_FOR_TRAIT:
        return -math.inf
    ordinal_bics = [fit.bic for fit in fits.by_k[1].values() if fit.model.is_latent]
    trait_bic = compute_latent_trait_bic(fits.rows.values, fits.rows.weights)
    return max([trait_bic, *ordinal_bics]) - max(class_bics)
