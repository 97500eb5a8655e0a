"""Multistart EM at each K, for mixtures of regressions and of trajectories."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import nlargest

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.model.em import EMOptimizer
from mixcount.model.mixture import UniformNoise
from mixcount.preprocessing.rows import Rows
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model

# The likelihood of free variances is unbounded, and has spurious maxima near its poles (Hathaway 1985).
MAX_SD_RATIO = 20.0
_INITIALIZATION_COUNT = 12  # of each of the two kinds
_SHORT_RUN_COUNT = 3  # of each kind, by their initial likelihood
_SHORT_EM_CYCLES = 1
_STARTS_PER_CONVERGED_RUN = 4  # the best of the admissible short runs are converged
_SEARCH_TOLERANCE = 0.01
_MAX_SEARCH_CYCLES = 60
_INITIAL_NOISE_RESPONSIBILITY = 0.05
_MAX_SPLIT_THRESHOLD = 1.6  # in SDs from the mean, beyond which are 5% of a normal component


@dataclass(frozen=True, eq=False)
class LinearFit(FittedModel):
    """A fit whose distribution is a `LinearModel`."""

    @property
    def distribution(self) -> LinearModel:
        """The distribution of the components."""
        assert isinstance(self.model.distribution, LinearModel)
        return self.model.distribution

    @cached_property
    def parameter_count(self) -> int:
        """The number of free parameters. Uniform noise has bounds only in the responses."""
        return super().parameter_count - 2 * len(self.model.fixed) * len(self.distribution.design.predictors)

    @cached_property
    def bic(self) -> float:
        """`unconstrained_bic`, or -inf if a component is too small, or too narrow by `MAX_SD_RATIO`."""
        parameters = self.optimum.parameters
        if self.optimum.log_likelihood == -math.inf:
            return -math.inf
        variances = self.distribution.split_parameters(parameters)[1].diagonal(axis1=1, axis2=2)
        is_narrow = (variances.max(axis=0) > MAX_SD_RATIO**2 * variances.min(axis=0)).any()
        is_small = self.sizes.min() < self.distribution.count_parameters(parameters).min_component_size
        is_noisy = self.sizes.sum() < self.n / 2
        return -math.inf if is_noisy or (self.k > 1 and (is_narrow or is_small)) else self.unconstrained_bic


def build_response_noise(rows: Rows, response_count: int) -> UniformNoise:
    """Return noise that is uniform in the responses given the predictors, whose intervals have length 1."""
    responses, predictor_count = rows.values[:, :response_count], rows.values.shape[1] - response_count
    return UniformNoise(
        (*responses.min(axis=0).tolist(), *[0.0] * predictor_count),
        (*responses.max(axis=0).tolist(), *[1.0] * predictor_count),
    )


class RegressionSearch:
    """Fits `models` to `rows`, one K at a time."""

    def __init__(self, models: list[Model], rows: Rows, rng: np.random.Generator) -> None:
        self.rows, self.rng = rows, rng
        self.optimizers = {model: EMOptimizer(model.distribution, rows, model.fixed) for model in models}
        distribution = models[0].distribution
        assert isinstance(distribution, LinearModel)
        self._least_squares = replace(distribution, covariance="common", random_terms=())
        self.products = self._least_squares.prepare_rows(rows)

    def fit_models(self, k: int, parent: LinearFit | None, explored: list[Model]) -> list[LinearFit]:
        """Return the best admissible fit of each model with `k` components.

        The `explored` models start from the random subsets and the splits of `parent`, which has k - 1 components,
        that suit the last of them best; a model with noise does so only if `parent` has noise. Every model then
        starts from the other models' results.
        """
        fits: dict[Model, LinearFit] = {}
        partitions = [self.rows.weights[None]]
        if parent:
            deviations = [self._compute_deviations(parent, component) for component in range(parent.k)]
            components = [index % parent.k for index in range(_INITIALIZATION_COUNT)]
            subsets = [self._draw_subset_partition(k) for _ in range(_INITIALIZATION_COUNT)]
            splits = [self._draw_split(parent, component, deviations[component]) for component in components]
            partitions = self._screen_partitions(explored[-1], subsets)
            partitions += self._screen_partitions(explored[-1], splits)
            explored = [model for model in explored if parent.model.fixed or not model.fixed]
            fits = {model: fit for model in explored if (fit := self._fit_best(model, partitions))}
        sources = list(fits.values())
        for model in self.optimizers:
            starts = [source.weighted_responsibilities for source in sources if source.model is not model]
            fit = self._fit_best(model, starts if sources else partitions)
            if fit and (model not in fits or fit.bic > fits[model].bic):
                fits[model] = fit
        return list(fits.values())

    def refine_fit(self, fit: LinearFit, tolerance: float, max_cycles: int) -> LinearFit:
        """Return `fit` after further EM on these rows."""
        optimum = self.optimizers[fit.model].run_em(
            fit.optimum.weights, fit.optimum.parameters, tolerance, max_cycles
        )
        return LinearFit(fit.model, optimum, self.rows.n)

    def _initialize_model(self, model: Model, partition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the initial weights and parameters of `model`, from `partition` (K, m)."""
        if model.fixed:
            partition = np.concatenate([partition, _INITIAL_NOISE_RESPONSIBILITY * self.rows.weights[None]])
        return self.optimizers[model].initialize(partition)

    def _screen_partitions(self, model: Model, partitions: list[np.ndarray]) -> list[np.ndarray]:
        """Return the `partitions` (K, m) that give `model` the highest initial likelihood.

        With random effects all are returned, since their initial variances are too crude to rank by.
        """
        assert isinstance(model.distribution, LinearModel)
        if model.distribution.random_terms:
            return partitions

        def compute_log_likelihood(partition: np.ndarray) -> float:
            return self.optimizers[model].e_step(*self._initialize_model(model, partition)).log_likelihood

        return nlargest(_SHORT_RUN_COUNT, partitions, key=compute_log_likelihood)

    def _fit_best(self, model: Model, partitions: list[np.ndarray]) -> LinearFit | None:
        """Run short EM from each of `partitions` (K, m), and the best to convergence. Return the best of those."""
        optimizer, short_runs = self.optimizers[model], []
        for partition in partitions:
            optimum = optimizer.run_em(
                *self._initialize_model(model, partition), _SEARCH_TOLERANCE, _SHORT_EM_CYCLES
            )
            short_runs.append(LinearFit(model, optimum, self.rows.n))
        ranked = sorted((fit for fit in short_runs if fit.bic > -math.inf), key=lambda fit: -fit.bic)
        converged, run_count = [], max(2, len(partitions) // _STARTS_PER_CONVERGED_RUN)
        for short_run in ranked[: 3 * run_count]:
            if (fit := self.refine_fit(short_run, _SEARCH_TOLERANCE, _MAX_SEARCH_CYCLES)).bic > -math.inf:
                converged.append(fit)
            if len(converged) == run_count:
                break
        return max(converged, key=lambda fit: fit.bic, default=None)

    def _draw_subset_partition(self, k: int) -> np.ndarray:
        """Return weights (k, m) that assign each unit to the nearest of k regressions on small random subsets."""
        distribution, m = self._least_squares, len(self.rows)
        subset_size = math.ceil(distribution.dimensions[0] / self.products[0, 0].mean())
        weights = np.full((k, m), 1e-3 / m)
        weights[np.arange(k)[:, None], self.rng.integers(m, size=(k, subset_size))] = 1.0
        parameters = distribution.m_step(self.products, weights, None, None)
        log_likelihoods = distribution.compute_log_likelihood(self.products, parameters)[0]
        return np.where(
            log_likelihoods == log_likelihoods.max(axis=0), self.rows.weights, 1e-3 * self.rows.weights
        )

    def _compute_deviations(self, fit: LinearFit, component: int) -> np.ndarray:
        """Return each unit's ridge regression (X'X + I)^-1 X'R (m, p d) of its residuals R from `component`."""
        p, _, d = fit.distribution.dimensions
        coefficients = fit.distribution.split_parameters(fit.optimum.parameters)[0][component]
        products = self.products.transpose(2, 0, 1)
        scores = products[:, :p, p:] - products[:, :p, :p] @ coefficients
        return (self._ridge_inverses @ scores).reshape(-1, p * d)

    @cached_property
    def _ridge_inverses(self) -> np.ndarray:
        p = self._least_squares.dimensions[0]
        return np.linalg.inv(self.products[:p, :p].T + np.eye(p))

    def _draw_split(self, parent: LinearFit, component: int, deviations: np.ndarray) -> np.ndarray:
        """Return weights (K + 1, m) that split `component` along a random direction of its units' `deviations`."""
        projections = deviations @ self.rng.standard_normal(deviations.shape[1])
        weights = parent.weighted_responsibilities + 1e-6
        probabilities = weights[component] / weights[component].sum()
        projections -= probabilities @ projections
        threshold = self.rng.uniform(0, _MAX_SPLIT_THRESHOLD) * math.sqrt(probabilities @ projections**2)
        moved = weights[component] * np.where(projections > threshold, 0.999, 0.001)
        weights[component] -= moved
        return np.vstack([weights, moved])
