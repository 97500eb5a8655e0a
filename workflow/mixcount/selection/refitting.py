"""Run the reported fits to convergence, and refit them from the search rows to the full data."""

from dataclasses import replace
from functools import cache, lru_cache, partial

import numpy as np

from mixcount.model.em import EMOptimizer
from mixcount.model.step_cost import STEP_OVERHEAD, estimate_component_cost
from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model
from mixcount.selection.search_data import SearchData
from mixcount.selection.work import REFIT_BUDGET

# Up to this many values every fit is refitted to the full data; above it, only the best fit of each K.
MAX_VALUES_TO_REFIT_ALL = 25_000
# Occam's window, at odds of 1 to 3,000. Further below the best score only the best fit of each K matters.
MAX_SCORE_DIFFERENCE = 16.0
_FINAL_TOLERANCE = 1e-6  # the gain in log likelihood at which a reported fit has converged
_MAX_REFIT_ITERATIONS = 25


class FullDataRefitter:
    """Refits the models in `fits`, which were fitted to `data.search_rows`, to `data.rows`."""

    def __init__(self, fits: FittedModelCache, data: SearchData) -> None:
        self._fits = fits
        self._data = data
        # Only one optimizer is cached, since each has a copy of all rows.
        self._get_optimizer = lru_cache(1)(
            lambda model: EMOptimizer(model.distribution, data.rows, model.fixed, fits.truncation)
        )
        self._get_component_cost = cache(partial(estimate_component_cost, data.rows))

    def refit_all(self) -> list[FittedModel]:
        """Return the admissible fits on the full data; for large data, only the best of each K."""
        fits, rows = self._fits, self._data.rows
        searched_full_data = fits.rows is rows
        min_score = fits.score(fits.get_best()) - MAX_SCORE_DIFFERENCE
        if searched_full_data or rows.values.size <= MAX_VALUES_TO_REFIT_ALL:
            selected = list(fits)
        else:
            selected = [fits.get_best(k) for k in fits.by_k]
        refitted = []
        for fit in selected:
            is_in_window = fits.score(fit) > min_score
            if not searched_full_data:
                fit = self.refit_to_full_data(
                    fit, self._count_affordable_cycles(fit, 2) if is_in_window else 1
                )
            elif is_in_window:
                fit = self._refine_on_search_rows(fit, fit.k <= fits.get_best().k)
            refitted.append(fit)
        return [fit for fit in refitted if fit.bic > -np.inf]

    def refit_selected(self, fit: FittedModel) -> FittedModel:
        """Return the final version of a selected fit. Binning loses too little to justify EM on all rows."""
        if self._is_on_full_data(fit):
            return fit
        return self.refit_to_full_data(
            fit, 0 if self._data.bin_width else self._count_affordable_cycles(fit, 0)
        )

    def evaluate_fit(self, fit: FittedModel) -> FittedModel:
        """Return `fit` with its log likelihood on the full data, after one cycle of EM if that is cheap."""
        return (
            fit
            if self._is_on_full_data(fit)
            else self.refit_to_full_data(fit, self._count_evaluation_cycles(fit))
        )

    def estimate_evaluation_cost(self, fit: FittedModel) -> float:
        """Return the work of `evaluate_fit`."""
        if self._is_on_full_data(fit):
            return 0.0
        return (1 + 3 * self._count_evaluation_cycles(fit)) * self.estimate_step_cost(fit.model, fit.k)

    def refit_to_full_data(
        self, fit: FittedModel, max_cycles: int, tolerance_per_row: float = 1e-6
    ) -> FittedModel:
        """Return `fit` after EM on the full data or, if that makes a component degenerate, evaluated on them."""
        n = self._data.rows.n
        optimum = self._get_optimizer(fit.model).run_em(
            fit.optimum.weights,
            fit.optimum.parameters,
            max(_FINAL_TOLERANCE, tolerance_per_row * n),
            max_cycles,
        )
        if self._data.bin_width and not max_cycles:  # the bins have the maximum of the values that they count
            optimum = replace(optimum, last_gain=fit.optimum.last_gain)
        refitted = FittedModel(fit.model, optimum, n)
        return self.refit_to_full_data(fit, 0) if refitted.bic == -np.inf and max_cycles else refitted

    def estimate_step_cost(self, model: Model, k: int) -> float:
        """Return the work of one EM step on the full data, with `k` components."""
        return STEP_OVERHEAD + k * self._get_component_cost(model.interval_share, model.has_quadrature)

    def _is_on_full_data(self, fit: FittedModel) -> bool:
        return self._fits.rows is self._data.rows and not fit.model.is_dithered

    def _count_affordable_cycles(self, fit: FittedModel, min_count: int) -> int:
        return max(
            min_count,
            min(int(REFIT_BUDGET / (3 * self.estimate_step_cost(fit.model, fit.k))), _MAX_REFIT_ITERATIONS),
        )

    def _count_evaluation_cycles(self, fit: FittedModel) -> int:
        return int(
            not self._data.bin_width and self._count_affordable_cycles(fit, 0) >= _MAX_REFIT_ITERATIONS
        )

    def _refine_on_search_rows(self, fit: FittedModel, is_precise: bool) -> FittedModel:
        refined = self._fits.refine_fit(fit, _FINAL_TOLERANCE if is_precise else self._fits.tolerance / 30)
        return refined if refined.bic >= fit.bic else fit
