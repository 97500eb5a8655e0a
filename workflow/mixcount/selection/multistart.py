"""The maximum likelihood of one model at one K, by EM from several initializations."""

import math
from dataclasses import dataclass

import numpy as np

from mixcount.model.em import TruncationBounds
from mixcount.preprocessing.rows import Rows
from mixcount.selection import initialization
from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model
from mixcount.selection.search_options import SearchOptions


@dataclass(frozen=True)
class MultistartOptions:
    """Each initialization gets `short_cycle_count` EM cycles; the best `finalist_count` get `max_cycle_count`."""

    split_count: int
    random_count: int
    short_cycle_count: int
    finalist_count: int
    max_cycle_count: int


class MultistartFitter:
    """Fits `model` to `rows`, and counts the work."""

    def __init__(
        self, model: Model, rows: Rows, truncation: TruncationBounds | None, rng: np.random.Generator
    ) -> None:
        self.model = model
        self.cache = FittedModelCache(rows, truncation, rng, lambda fit: fit.bic, SearchOptions(), 0.0)

    @property
    def spent_work(self) -> float:
        """The work of all EM steps so far."""
        return -self.cache.remaining_work

    def propose_initializations(self, parent: FittedModel, options: MultistartOptions) -> list[np.ndarray]:
        """Return responsibilities (K + 1, m) for a `parent` with K components: its best splits, then random ones.

        The random ones are in turn k-means, a random split of a random component, and a random soft partition.
        """
        rng, weights = self.cache.rng, self.cache.rows.weights
        x, k = self.cache.get_coordinates(self.model), parent.k + 1
        min_size = self.model.distribution.count_parameters(parent.optimum.parameters).min_component_size
        responsibilities = parent.weighted_responsibilities
        initializations = initialization.ComponentSplitter(x, weights).propose_splits(
            responsibilities, options.split_count, min_size
        )
        for index in range(options.random_count):
            if index % 3 == 0:
                initializations.append(initialization.initialize_kmeans(rng, x, weights, k))
            elif index % 3 == 1:
                shuffled = rng.permutation(responsibilities)
                moved = shuffled[:1] * rng.beta(0.3, 0.3, len(weights))
                initializations.append(np.vstack([shuffled[:1] - moved, moved, shuffled[1:]]))
            else:
                initializations.append(rng.dirichlet(np.full(k, 0.3), len(weights)).T * weights)
        return initializations

    def maximize_likelihood(
        self, initializations: list[np.ndarray], previous_fits: list[FittedModel], options: MultistartOptions
    ) -> FittedModel | None:
        """Return the best admissible fit from `initializations` (K, m) and the parameters of `previous_fits`."""
        cache = self.cache
        short_runs = [
            cache.fit_from_responsibilities(self.model, initial, cache.tolerance, options.short_cycle_count)
            for initial in initializations
        ]
        finalists = [cache.refine_fit(fit, cache.tolerance, 0) for fit in previous_fits]
        finalist_count = len(finalists) + options.finalist_count
        for fit in sorted(short_runs, key=lambda fit: fit.bic, reverse=True):
            if len(finalists) < finalist_count and fit.bic > -math.inf:
                fit = cache.refine_fit(fit, cache.tolerance / 3, options.max_cycle_count)
                finalists += [fit] if fit.bic > -math.inf else []
        admissible = (fit for fit in finalists if fit.bic > -math.inf)
        return max(admissible, key=lambda fit: fit.bic, default=None)
