"""A greedy search over K and over models, by moves to neighboring K and to neighboring models."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from mixcount.errors import SkippedError
from mixcount.model.em import TruncationBounds
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.selection import initialization
from mixcount.selection.fit_cache import PRUNE_SCORE_MARGIN, FittedModelCache, ScoreFunction
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.large_k_search import merge_while_improving, search_large_k
from mixcount.selection.model_space import Model, list_models
from mixcount.selection.search_data import SearchData
from mixcount.selection.search_options import PRUNE_MARGIN_PER_ROW, SearchOptions, SelectionSettings
from mixcount.selection.work import FOLLOW_UP_BUDGET

_MAX_THOROUGH_MODELS = 12  # up to this many can each be fitted at every K; among more, the search is local
_K_WINDOW = 2  # a K within this distance of the best may still become the best
_MAX_COMPONENTS_WITHOUT_NEW_GROUP = 4
# Consecutive rounds of random restarts without improvement, in several columns, after which a model gets no more.
_MAX_FAILED_RESTARTS = 3
_MAX_FAILED_RESTARTS_IF_COMPETITIVE = 12
_LATENT_CLASS_RESTART_COUNT = 5  # each the better of two random starts

GroupCounter = Callable[[FittedModel], int]


class ModelSearch:
    """Fills `fits`. A thorough search initializes every model separately, and so completes the table of criteria."""

    def __init__(
        self,
        models: list[Model],
        rows: Rows,
        truncation: TruncationBounds | None,
        rng: np.random.Generator,
        score: ScoreFunction,
        is_thorough: bool,
        budget: float = math.inf,
    ) -> None:
        self.models = models
        self.score = score
        self.is_thorough = is_thorough and len(models) <= _MAX_THOROUGH_MODELS
        self.options = SearchOptions.for_data_size(rows.values.size, self.is_thorough)
        self.fits = FittedModelCache(rows, truncation, rng, score, self.options, budget)
        self._get_neighbors = cache(
            lambda center: [
                model for model in models if self.is_thorough or model.count_differences(center) == 1
            ]
        )
        self._simplest_per_family = list(
            {model.choices["families"]: model for model in reversed(models)}.values()
        )

    @classmethod
    def from_data(
        cls,
        dataset: Dataset,
        data: SearchData,
        settings: SelectionSettings,
        rng: np.random.Generator,
        score: ScoreFunction,
        is_thorough: bool = False,
        budget: float = math.inf,
    ) -> ModelSearch:
        """Return the search of `data.search_rows` over all the models that `dataset` and `settings` allow."""
        models = list_models(dataset, data.search_rows, data.rows, settings.allowed_values)
        if not models:
            condition = " with these options" if settings.allowed_values else ""
            raise SkippedError(f"no {dataset.distribution} model suits these columns{condition}.")
        return cls(models, data.search_rows, dataset.truncated, rng, score, is_thorough, budget)

    def run(self, min_k: int, max_k: int, count_groups: GroupCounter) -> None:
        """Search from K = 1 to at least `min_k`, and on to at most `max_k` while `count_groups` still rises."""
        fits, options = self.fits, self.options
        max_k = min(max_k, len(fits.rows))
        for model in self._select_models(
            *self._get_initialization_models(self.models[0]), *self._simplest_per_family
        ):
            fits.select_best_initialization(model, [fits.rows.weights[None]])
        if not fits.by_k:
            raise SkippedError("there are too few distinct rows for any model of these columns.")
        self._search_neighbor_models(1)
        largest_k = self._increase_k(1, min_k, max_k, count_groups)

        best = fits.get_best()
        large_fit = search_large_k(fits, self._get_initialization_models(best.model)[0], largest_k, max_k)
        if (
            large_fit
            and self.score(large_fit) > self.score(best)
            and count_groups(large_fit) > count_groups(best)
        ):
            fits.store_if_best(large_fit)
            fits.remaining_work = max(fits.remaining_work, FOLLOW_UP_BUDGET)
        if fits.get_best() is not best:
            self._search_neighbor_models(fits.get_best().k)
            if large_fit and fits.get_best().model is not large_fit.model:  # it may need fewer components
                fits.store_if_best(merge_while_improving(fits, fits.get_best(), largest_k))
            largest_k = self._increase_k(fits.get_best().k, min_k, max_k, count_groups)

        for k in range(largest_k - 1, 1, -1):
            best_k = fits.get_best().k
            is_near_best = k >= best_k - _K_WINDOW and not (options.share_initializations and k > best_k)
            if is_near_best or options.is_exhaustive or k not in fits.by_k:
                self._fit_adjacent_k(k + 1, k)
        for k in range(fits.get_best().k, largest_k):
            self._fit_adjacent_k(k, k + 1, use_kmeans=False)

        best = fits.get_best()
        if fits.remaining_work <= 0 and best.k == max(fits.by_k) < max_k:  # nothing larger was tried
            fits.remaining_work = FOLLOW_UP_BUDGET
            fits.fit_from_parent(best, best.model, best.k + 1)
            fits.remaining_work = 0.0

        if options.is_exhaustive:
            self._run_random_restarts(largest_k)
        elif fits.is_multivariate and not self.is_thorough:
            self._refit_base_model_neighbors()
            self._restart_latent_classes(max_k)

    def adopt_fits(self, other_fits: list[FittedModel]) -> None:
        """Store those of `other_fits` that score near the best, and try other models if one of them is the best."""
        fits, previous_best = self.fits, self.fits.get_best()
        min_score = max(map(self.score, [previous_best, *other_fits])) - PRUNE_SCORE_MARGIN
        for fit in other_fits:
            if self.score(fit) > min_score and (
                fit.k not in fits.by_k or self.score(fit) > self.score(fits.get_best(fit.k))
            ):
                fits.store_if_best(fit)
        if fits.get_best() is not previous_best:
            fits.remaining_work = FOLLOW_UP_BUDGET
            self._search_neighbor_models(fits.get_best().k)

    def select_normal_k(self, max_k: int) -> int | None:
        """Return the K that BIC selects among the base models on the raw scale, up to about three times the best K.

        Return None if there are no such models, or if that takes more than `FOLLOW_UP_BUDGET`.
        """
        fits, best = self.fits, self.fits.get_best()
        fits.remaining_work = FOLLOW_UP_BUDGET
        raw_models = [
            model
            for model in self.models
            if model.is_base_model
            and model.choices.get("scale") == "raw scale"
            and len(model.distribution.parts) == 1
        ]
        if not (raw_models and best.model.distribution.parts[0].is_continuous):
            return None

        def get_best_raw_fit() -> FittedModel | None:
            return max(
                (fit for fit in fits if fit.model in raw_models), key=lambda fit: fit.bic, default=None
            )

        for k in range(max(best.k - 1, 1), min(max_k, 3 * best.k + 3) + 1):
            if (
                k > best.k
                and (raw_fit := get_best_raw_fit())
                and k > raw_fit.k + _K_WINDOW - fits.is_multivariate
            ):
                break
            for model in self._get_initialization_models(raw_models[0]):
                if k <= best.k and k in fits.by_k:
                    fits.fit_from_parent(fits.get_best(k), model, k)
                elif not fits.get_fit(model, k) and (parent := fits.get_fit(model, k - 1)):
                    fits.fit_from_parent(parent, model, k, 1 if fits.is_multivariate else 2)
        return raw_fit.k if fits.remaining_work > 0 and (raw_fit := get_best_raw_fit()) else None

    def _select_models(self, *models: Model) -> list[Model]:
        """Return `models` without duplicates or, in a thorough search, all models."""
        return self.models if self.is_thorough else list(dict.fromkeys(models))

    def _get_initialization_models(self, reference: Model) -> list[Model]:
        """Return the simplest models of the family and scale of `reference`; their partitions initialize the others."""
        related = [model for model in self.models if model.family_scale_key == reference.family_scale_key]
        base_models = [model for model in related if model.is_base_model]
        return (base_models or related)[: 3 if self.fits.is_multivariate else 2]

    def _increase_k(self, k: int, min_k: int, max_k: int, count_groups: GroupCounter) -> int:
        """Add components from `k` on until neither the score nor the group count improves, and return the last K."""
        max_group_count, steps_without_new_group = count_groups(self.fits.get_best()), 0
        while k < max_k and k in self.fits.by_k:
            if k >= min_k and (
                k >= self._get_reference_k() + self.options.max_k_without_improvement
                or steps_without_new_group > _MAX_COMPONENTS_WITHOUT_NEW_GROUP
            ):
                break
            self._fit_adjacent_k(k, k + 1)
            k += 1
            group_count = count_groups(self.fits.get_best())
            steps_without_new_group = 0 if group_count > max_group_count else steps_without_new_group + 1
            max_group_count = max(max_group_count, group_count)
        return k

    def _get_reference_k(self) -> int:
        """Return the best K. If its model is expensive, allow for the other models, which may win at a larger K."""
        best = self.fits.get_best()
        others = [fit for fit in self.fits if not fit.model.is_expensive] if best.model.is_expensive else []
        return max(best.k, max(others, key=self.score, default=best).k - 1)

    def _fit_adjacent_k(self, source_k: int, k: int, use_kmeans: bool = True) -> None:
        """Fit `k` components from the splits or merges of the fits with `source_k` components."""
        fits, is_shared = self.fits, self.options.share_initializations
        if source_k not in fits.by_k:
            return
        source_best = fits.get_best(source_k)
        best_models = [source_best.model, fits.get_best().model]
        is_beyond_best = is_shared and k > source_k > fits.get_best().k
        other_models = []
        if not is_beyond_best:
            other_models += self._get_initialization_models(source_best.model)
            other_models += self._get_initialization_models(self.models[0]) + self._simplest_per_family
        for model in sorted(
            self._select_models(*other_models, *best_models), key=lambda model: model.is_expensive
        ):
            is_best = model in best_models
            if model.is_expensive and (
                cheap_fits := [fit for fit in fits.by_k.get(k, {}).values() if not fit.model.is_expensive]
            ):
                if is_best or not self._is_pruned(model, source_k):
                    fits.fit_from_parent(max(cheap_fits, key=self.score), model, k)
            elif self.is_thorough or is_best or source_k < 3 or not self._is_pruned(model, source_k):
                parent = fits.get_fit(model, source_k) or source_best
                # On large data, the partition of a best base model initializes the other models well enough.
                if is_beyond_best or (
                    is_shared and source_k > 1 and source_best.model.is_base_model and not is_best
                ):
                    fits.fit_from_parent(parent, model, k)
                else:
                    init_count = 3 + fits.is_multivariate - (k < source_k or not model.is_base_model)
                    init_count //= 2 if is_shared else 1
                    fits.fit_from_parent(parent, model, k, init_count, use_kmeans and model.is_base_model)
        if k in fits.by_k:
            self._search_neighbor_models(k)

    def _is_pruned(self, model: Model, k: int) -> bool:
        """Return whether `model` scores far below the best at `k`, and further below than at `k` - 1."""
        fits = self.fits
        if not fits.get_fit(model, k):
            return False
        deficits = [
            self.score(fits.get_best(other_k))
            - self.score(fits.get_fit(model, other_k) or fits.get_best(other_k))
            for other_k in (k, k - 1)
            if other_k in fits.by_k
        ]
        return deficits[0] > max(deficits[-1], PRUNE_MARGIN_PER_ROW * fits.n / 2)

    def _search_neighbor_models(self, k: int) -> None:
        """Fit the neighbors of the best model at `k` from its partition, until none is better (hill climbing)."""
        fits, current = self.fits, None
        while fits.get_best(k) is not current:
            current, best = fits.get_best(k), fits.get_best()
            # A model that helps beyond the best K would have helped at the best K too.
            is_beyond_best = k > best.k and current.model is best.model
            margin = PRUNE_SCORE_MARGIN if is_beyond_best else PRUNE_MARGIN_PER_ROW * fits.n
            if not self.is_thorough and self.score(current) < self.score(best) - margin:
                return
            for model in self._get_neighbors(current.model):
                stored = fits.get_fit(model, k)
                if stored is current or (
                    stored and (model.is_expensive or stored.has_same_partition(current))
                ):
                    continue
                if self.is_thorough or not (k > fits.get_best().k and self._is_pruned(model, k - 1)):
                    fits.fit_from_parent(current, model, k)

    def _refit_base_model_neighbors(self) -> None:
        """Try other shapes and scales at each base model's best K, since hill climbing can miss a better model."""
        fits = self.fits
        base_models = self._get_initialization_models(self.models[0])
        base_models += self._get_initialization_models(fits.get_best().model)
        for base_model in dict.fromkeys(base_models):
            base_fit = fits.get_best_of_model(base_model)
            if base_fit and base_fit.k != fits.get_best().k and not base_model.is_expensive:
                for model in self._get_neighbors(base_model):
                    if all(
                        model.choices.get(name) == base_model.choices.get(name)
                        for name in ("covariance", "families")
                    ):
                        fits.fit_from_parent(base_fit, model, base_fit.k)
                self._search_neighbor_models(base_fit.k)

    def _restart_latent_classes(self, max_k: int) -> None:
        """Give latent classes random starts near their best K, since splits often lead them to a local maximum."""
        fits = self.fits
        for model in (model for model in self.models if model.name == "categorical"):
            best = fits.get_best_of_model(model)
            for k in range(max(best.k, 2), min(best.k + _K_WINDOW, max_k) + 1) if best else ():
                for _ in range(_LATENT_CLASS_RESTART_COUNT if fits.remaining_work > 0 else 0):
                    draws = fits.rng.dirichlet(np.full(k, 0.3), (2, len(fits.rows)))
                    fits.select_best_initialization(model, [each.T * fits.rows.weights for each in draws])

    def _run_random_restarts(self, largest_k: int) -> None:
        """Restart each model around its best K, until its limit of consecutive rounds without improvement."""
        fits, failure_counts = self.fits, dict.fromkeys(self.models, 0)
        while pending := [
            fit
            for model, failure_count in failure_counts.items()
            if (fit := fits.get_best_of_model(model)) and failure_count < self._get_max_failed_restarts(fit)
        ]:
            for fit in pending:
                for k in range(max(fit.k - 1, 2), min(fit.k + 1, largest_k) + 1):
                    self._restart_model(fit.model, k)
                new_score = self.score(fits.get_best_of_model(fit.model) or fit)
                has_improved = new_score > self.score(fit) + 10 * fits.tolerance
                failure_counts[fit.model] = 0 if has_improved else failure_counts[fit.model] + 1

    def _get_max_failed_restarts(self, fit: FittedModel) -> int:
        """Return a limit that is higher in several columns, which have more local maxima, and near the best score."""
        is_competitive = self.score(fit) > self.score(self.fits.get_best()) - PRUNE_SCORE_MARGIN
        if not self.fits.is_multivariate:
            return int(is_competitive)
        return _MAX_FAILED_RESTARTS_IF_COMPETITIVE if is_competitive else _MAX_FAILED_RESTARTS

    def _restart_model(self, model: Model, k: int) -> None:
        """Refit `model` at `k` from random perturbations of its fit, and from its fits at `k` + 1 and `k` - 1."""
        fits = self.fits
        x, weights = fits.get_coordinates(model), fits.rows.weights
        if fit := fits.get_fit(model, k):
            current = fit.weighted_responsibilities
            fits.select_best_initialization(
                model,
                [initialization.perturb_by_delete_split(fits.rng, x, current, weights) for _ in range(k)],
            )
            fits.select_best_initialization(
                model, [initialization.perturb_by_reweighting(fits.rng, current) for _ in range(2)]
            )
        for source_k in (k + 1, k - 1):
            if parent := fits.get_fit(model, source_k):
                fits.fit_from_parent(parent, model, k, 3)
        if k in fits.by_k:
            self._search_neighbor_models(k)
