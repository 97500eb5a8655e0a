"""The best fit so far of each model at each K, and the EM runs that produce the fits."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from mixcount.model.dithering import MAX_DITHERED_WEIGHT, compute_dithered_coordinates, dither_intervals
from mixcount.model.em import EMOptimizer, TruncationBounds
from mixcount.model.step_cost import (
    STEP_OVERHEAD,
    estimate_component_cost,
    estimate_support_cost,
)
from mixcount.preprocessing.rows import Rows
from mixcount.selection import initialization
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model
from mixcount.selection.search_options import SearchOptions
from mixcount.selection.work import SEARCH_BUDGET

# Twice the score window of a plausible K, and more than convergence adds to a short EM run.
PRUNE_SCORE_MARGIN = 20.0
MAX_EM_ITERATIONS = 60
_MAX_EXPENSIVE_EM_ITERATIONS = 6
_MAX_WIDE_COMPONENTS = 13  # in one column, more are so narrow that every interval needs an integral
_INITIAL_FIXED_RESPONSIBILITY = 0.05  # of a fixed component, for every row

ScoreFunction = Callable[[FittedModel], float]


class FittedModelCache:
    """`by_k[k][model]` is the fit with the highest `score` so far."""

    def __init__(
        self,
        rows: Rows,
        truncation: TruncationBounds | None,
        rng: np.random.Generator,
        score: ScoreFunction,
        options: SearchOptions,
        budget: float,
    ) -> None:
        self.rows = rows
        self.truncation = truncation
        self.rng = rng
        self.score = score
        self.options = options
        self.remaining_work = budget
        self.n = rows.n
        self.is_multivariate = rows.values.shape[1] > 1
        self.by_k: dict[int, dict[Model, FittedModel]] = {}
        self.tolerance = max(0.03, (5e-5 if self.is_multivariate else 3e-6) * self.n)
        self.get_optimizer = cache(self._build_optimizer)
        self._get_component_cost = cache(self._estimate_component_cost)
        self._coordinates: dict[object, np.ndarray] = {}
        self._splitters: dict[object, initialization.ComponentSplitter] = {}
        self._attempts: set[tuple[Model, FittedModel, int]] = set()
        self._best_by_k: dict[int, FittedModel] = {}

    def __iter__(self) -> Iterator[FittedModel]:
        return (fit for by_model in self.by_k.values() for fit in by_model.values())

    def estimate_step_cost(self, model: Model, k: int) -> float:
        """Return the work of one EM step of `model` with `k` components."""
        return STEP_OVERHEAD + k * self._get_component_cost(model, k > _MAX_WIDE_COMPONENTS)

    def get_fit(self, model: Model, k: int) -> FittedModel | None:
        """Return the best fit of `model` with `k` components, if there is one."""
        return self.by_k.get(k, {}).get(model)

    def get_best(self, k: int | None = None) -> FittedModel:
        """Return the best fit with `k` components or, by default, with any number."""
        return self._best_by_k[k] if k else max(self._best_by_k.values(), key=self.score)

    def get_best_of_model(self, model: Model) -> FittedModel | None:
        """Return the best fit of `model` at any K, if there is one."""
        fits = (by_model[model] for by_model in self.by_k.values() if model in by_model)
        return max(fits, key=self.score, default=None)

    def get_coordinates(self, model: Model, fill_value: float = 0.0) -> np.ndarray:
        """Return the rows' standardized coordinates (f, m) under `model`, with `fill_value` for missing values."""
        key = model.family_scale_key, str(fill_value)
        if key not in self._coordinates:
            self._coordinates[key] = initialization.standardize_coordinates(
                compute_dithered_coordinates(model.distribution, self.rows), self.rows.weights, fill_value
            )
        return self._coordinates[key]

    def fit_from_parent(
        self, parent: FittedModel, model: Model, k: int, init_count: int = 1, use_kmeans: bool = False
    ) -> None:
        """Fit `model` with `k` components from the partition of `parent`, or from `init_count` splits or merges of it.

        With `use_kmeans`, k-means initializations compete with the splits.
        """
        # Half of the budget is reserved for the cheap models, which reach a larger K with it.
        reserve = SEARCH_BUDGET / 2 if model.is_expensive and k > 1 and self.is_multivariate else 0
        if (model, parent, k) in self._attempts or self.remaining_work <= reserve:
            return
        is_unaffordable = k > _MAX_WIDE_COMPONENTS and self.estimate_step_cost(model, k) > self.remaining_work
        if is_unaffordable and model is not parent.model:
            return
        self._attempts.add((model, parent, k))
        x, weights = self.get_coordinates(model), self.rows.weights
        responsibilities = parent.weighted_responsibilities
        if parent.model.fixed and not model.fixed:
            positive = responsibilities + 1e-300
            responsibilities = positive / positive.sum(axis=0) * weights
        if k == parent.k:
            initializations = [responsibilities]
        elif k > parent.k:
            placeholder = np.zeros((1, model.distribution.vector_length))
            min_size = model.distribution.count_parameters(placeholder).min_component_size
            splitter = self._splitters.setdefault(
                model.family_scale_key, initialization.ComponentSplitter(x, weights)
            )
            initializations = splitter.propose_splits(responsibilities, init_count, min_size)
            for _ in range(self.options.kmeans_init_count if use_kmeans else 0):
                initializations.append(initialization.initialize_kmeans(self.rng, x, weights, k))
        else:
            initializations = initialization.propose_merges(x, responsibilities, weights, init_count)
            if model.fixed:  # the widest component may have been fitting the uniform noise
                initializations.append(initialization.remove_widest_component(x, responsibilities))
        self.select_best_initialization(model, initializations)

    def select_best_initialization(self, model: Model, initializations: list[np.ndarray]) -> None:
        """Run short EM from each initialization (K, m), then run the best to convergence and store it (emEM)."""
        options = self.options
        is_ranked_without_em = options.share_initializations and len(initializations) > 1
        iterations = 0 if is_ranked_without_em else options.short_em_iterations
        short_runs = [
            self.fit_from_responsibilities(model, responsibilities, self.tolerance, iterations)
            for responsibilities in initializations
        ]
        admissible = (fit for fit in short_runs if fit.bic > -math.inf)
        margin = PRUNE_SCORE_MARGIN
        if options.is_exhaustive or not model.is_expensive:
            margin += options.init_margin_per_row * self.n
        for rank, fit in enumerate(sorted(admissible, key=lambda fit: fit.bic, reverse=True), start=1):
            min_score = self.score(self.get_best()) - margin if self.by_k else -math.inf
            if not iterations and self.score(fit) < min_score:
                fit = self.refine_fit(fit, self.tolerance, 1)
            if self.score(fit) >= min_score:
                fit = self.refine_fit(fit, self.tolerance, MAX_EM_ITERATIONS)
            if self.score(fit) > -math.inf:
                self.store_if_best(fit)
                if rank >= options.converged_init_count:
                    return

    def fit_from_responsibilities(
        self, model: Model, weighted_responsibilities: np.ndarray, tolerance: float, max_iterations: int
    ) -> FittedModel:
        """Return the fit after at most `max_iterations` of EM from `weighted_responsibilities` (K, m)."""
        optimizer, weights = self.get_optimizer(model), self.rows.weights
        if model.fixed:
            unassigned = weights - weighted_responsibilities.sum(axis=0)
            fixed = np.maximum(unassigned, _INITIAL_FIXED_RESPONSIBILITY * weights)
            weighted_responsibilities = np.vstack([weighted_responsibilities, fixed])
        return self._run_em(
            model, *optimizer.initialize(weighted_responsibilities), tolerance, max_iterations
        )

    def refine_fit(self, fit: FittedModel, tolerance: float, max_iterations: int = 300) -> FittedModel:
        """Return `fit` after further iterations of EM."""
        if fit.model.is_expensive:
            max_iterations = min(max_iterations, _MAX_EXPENSIVE_EM_ITERATIONS)
        return self._run_em(fit.model, fit.optimum.weights, fit.optimum.parameters, tolerance, max_iterations)

    def store_if_best(self, fit: FittedModel) -> None:
        """Store `fit` if it improves on the stored fit of its model and K by more than the convergence error."""
        stored = self.by_k.setdefault(fit.k, {}).get(fit.model)
        if stored is None or self.score(fit) > self.score(stored) + 2 * self.tolerance:
            self.by_k[fit.k][fit.model] = fit
            self._best_by_k[fit.k] = max(self.by_k[fit.k].values(), key=self.score)

    def _run_em(
        self, model: Model, weights: np.ndarray, parameters: np.ndarray, tolerance: float, max_iterations: int
    ) -> FittedModel:
        """Return the result of EM, and deduct its work from the budget."""
        optimizer = self.get_optimizer(model)
        previous_step_count = optimizer.step_count
        optimum = optimizer.run_em(weights, parameters, tolerance, max_iterations)
        step_count = optimizer.step_count - previous_step_count
        self.remaining_work -= step_count * self.estimate_step_cost(model, len(parameters))
        return FittedModel(model, optimum, self.n)

    def _build_optimizer(self, model: Model) -> EMOptimizer:
        optimizer = EMOptimizer(model.distribution, self.rows, model.fixed, self.truncation)
        if model.is_dithered:
            optimizer.prepared = dither_intervals(optimizer.prepared, self.rows.weights)
        return optimizer

    def _estimate_component_cost(self, model: Model, is_narrow: bool) -> float:
        rows, interval_share = self.rows, model.interval_share
        if model.is_dithered:
            interval_share *= float(np.mean(rows.weights > MAX_DITHERED_WEIGHT))
        elif is_narrow and not self.is_multivariate and model.distribution.parts[0].is_continuous:
            interval_share = float(np.mean(rows.has_error | (rows.lower < rows.upper)[:, 0]))
        support_cost = estimate_support_cost(self.get_optimizer(model).prepared)
        return support_cost + estimate_component_cost(rows, interval_share, model.has_quadrature)
