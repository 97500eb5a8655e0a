"""The table of fit indices: one model at each K, as latent class and latent profile papers print it."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mixcount.interface.criteria import FitIndexRow, FitIndexTable
from mixcount.model.em import EMResult
from mixcount.model.step_cost import estimate_component_cost
from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.blrt import BootstrapTest, BootstrapTestResult
from mixcount.selection.criteria import CriteriaCalculator
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.multistart import MultistartFitter, MultistartOptions
from mixcount.selection.refitting import FullDataRefitter
from mixcount.selection.scored_grouping import SelectionResult
from mixcount.selection.search_data import SearchData
from mixcount.selection.search_options import SelectionSettings

_DEFAULT_MAX_K = 6
_MAX_DEFAULT_ROWS = 16
# Budgets in units of work, for all K together.
_MULTISTART_BUDGET = 0.1e9
_CONVERGENCE_BUDGET = 0.4e9
_MAX_TABLE_WORK = 5e9  # beyond which the table ends at a smaller K
_UNIVARIATE_TEST_BUDGET = 0.13e9
_MULTIVARIATE_TEST_BUDGET = 0.3e9
_REQUESTED_BUDGET_FACTOR = 30  # of the first three, if `max_k` or `bootstrap` is set

_MIN_MULTISTART_STEP_COUNT = 10  # at each K
_STEPS_PER_INITIALIZATION = 30  # with its share of the finalists' steps
_MAX_RANDOM_INITIALIZATIONS = 60
_MAX_CYCLE_COUNT = 100  # at each K, scaled as the budgets are
_TOLERANCE_PER_ROW = 2e-8  # of the gain in log likelihood; a flat ridge is slow to climb
_MAX_CONVERGED_BIC_DEFICIT = 0.1  # of EM's result against another known fit
# For K that the search has already explored: on large data, or in each of the many datasets of --by.
_MINIMAL_OPTIONS = MultistartOptions(
    split_count=1, random_count=0, short_cycle_count=0, finalist_count=1, max_cycle_count=20
)

_DEFAULT_REPLICATE_COUNT = 24  # the smallest p-value is then 0.04
_SIGNIFICANCE_LEVEL = 0.05
_MIN_STEPS_PER_REPLICATE = 30
_DEFAULT_TEST_OPTIONS = MultistartOptions(
    split_count=2, random_count=1, short_cycle_count=1, finalist_count=1, max_cycle_count=20
)
_REQUESTED_TEST_OPTIONS = MultistartOptions(
    split_count=3, random_count=3, short_cycle_count=2, finalist_count=2, max_cycle_count=60
)


def compute_fit_indices(
    dataset: Dataset,
    data: SearchData,
    result: SelectionResult,
    settings: SelectionSettings,
    rng: np.random.Generator,
) -> FitIndexTable:
    """Return the indices of the reported model from K = 1 to `max_k`.

    By default the table ends one beyond the reported or the best K, and not before 6 unless the dataset is one of --by.
    The search of a subsample under a named distribution has fitted each K, and its fits are reused unless tested.
    """
    reported = result.scored_by_k.get((dataset.k or 0) - len(data.point_masses), result.best).fit
    model = reported.model
    fitter = MultistartFitter(model, data.search_rows, dataset.truncated, rng)
    refitter = FullDataRefitter(fitter.cache, data)
    is_requested = bool(settings.max_k or settings.bootstrap_replicate_count)
    reuses_fits = (
        data.is_subsampled and dataset.distribution != "auto" and not settings.bootstrap_replicate_count
    )
    is_abridged = bool(dataset.by) and not is_requested
    budget_factor = _REQUESTED_BUDGET_FACTOR if is_requested else 1

    # The work of one EM step at every K up to each K, on the search rows and on all rows.
    selected_k = max(reported.k, result.best.fit.k if result.best.fit.model is model else 0)
    last_k = settings.max_k or max(
        0 if is_abridged else _DEFAULT_MAX_K, min(selected_k + 1, _MAX_DEFAULT_ROWS)
    )
    ks = range(1, min(last_k, len(data.search_rows)) + 1)
    search_costs = np.cumsum([fitter.cache.estimate_step_cost(model, k) for k in ks])
    full_costs = np.cumsum([refitter.estimate_step_cost(model, k) for k in ks])
    min_work = _MIN_MULTISTART_STEP_COUNT * search_costs + full_costs
    max_k = max(1, int((min_work <= budget_factor * _MAX_TABLE_WORK).sum()))
    step_count = budget_factor * _MULTISTART_BUDGET / search_costs[max_k - 1]
    options = _choose_multistart_options(step_count, is_requested or fitter.cache.is_multivariate)
    options = _MINIMAL_OPTIONS if is_abridged or reuses_fits else options
    fits = list(_fit_each_k(fitter, result, max_k, options, reuses_fits))
    tests = _run_tests(fitter, fits, dataset, data, settings.bootstrap_replicate_count, selected_k)

    # Binning loses too little to justify EM on all rows.
    step_cost = (search_costs if data.bin_width else full_costs)[max_k - 1]
    cycle_count = int(budget_factor * min(_CONVERGENCE_BUDGET / (3 * step_cost), _MAX_CYCLE_COUNT))
    calculator, table_rows = CriteriaCalculator(data), []
    previous: FittedModel | None = None
    for fit in fits:
        searched = [other for other in result.table_fits if other.model is model and other.k == fit.k]
        if data.bin_width:
            fit = fitter.cache.refine_fit(fit, _TOLERANCE_PER_ROW * fit.n, cycle_count)
        if reuses_fits:
            full_fit = searched[0] if searched else refitter.refit_to_full_data(fit, 1)
        else:
            full_fit = refitter.refit_to_full_data(
                fit, 0 if data.bin_width else cycle_count, _TOLERANCE_PER_ROW
            )
        # On all rows, the best fit to a subsample can be worse than the search's own, or than that with K - 1.
        nested: list[FittedModel] = [_duplicate_largest_component(previous)] if previous else []
        known_fits = [full_fit, *searched, *nested]
        previous = max(known_fits, key=lambda other: other.bic)
        if previous.bic == -math.inf:
            break
        min_bic = previous.bic - _MAX_CONVERGED_BIC_DEFICIT
        is_converged = any(other.is_converged for other in known_fits if other.bic > min_bic)
        table_rows.append(build_fit_index_row(calculator, previous, is_converged, tests.get(fit.k)))
    return FitIndexTable(model=model.label, n=calculator.n, rows=table_rows)


def _choose_multistart_options(step_count: float, needs_random_starts: bool) -> MultistartOptions:
    """Return options that take about `step_count` EM steps. In one column the best splits rarely miss the maximum."""
    count = int(step_count / _STEPS_PER_INITIALIZATION)
    random_count = min(max(count - 2, 0), _MAX_RANDOM_INITIALIZATIONS if needs_random_starts else 1)
    return MultistartOptions(
        split_count=1 + (count > 0) + min(random_count // 4, 3),
        random_count=random_count,
        short_cycle_count=min(count, 2) + (random_count > 6),
        finalist_count=1 + random_count // 2,
        max_cycle_count=min(max(int(step_count / 6), 2), 60),
    )


def _fit_each_k(
    fitter: MultistartFitter,
    result: SelectionResult,
    max_k: int,
    options: MultistartOptions,
    reuses_fits: bool,
) -> Iterator[FittedModel]:
    """Yield the best fit to the search rows at K = 1, 2, ..., until `max_k` or a K without an admissible fit."""
    rows, fit = fitter.cache.rows, None
    searched = dict.fromkeys([*result.table_fits, *(scored.fit for scored in result.scored_by_k.values())])
    for k in range(1, max_k + 1):
        if reuses_fits and (stored := result.fits.get_fit(fitter.model, k)):
            yield (fit := stored)
            continue
        initializations = fitter.propose_initializations(fit, options) if fit else [rows.weights[None]]
        if result.fits.rows is rows and k > 1 and k in result.fits.by_k:
            best_of_any_model = result.fits.get_best(k)
            if best_of_any_model.model is not fitter.model:
                initializations.append(best_of_any_model.weighted_responsibilities)
        previous_fits = [other for other in searched if other.model is fitter.model and other.k == k]
        if (fit := fitter.maximize_likelihood(initializations, previous_fits, options)) is None:
            return
        yield fit


def _duplicate_largest_component(fit: FittedModel) -> FittedModel:
    """Return the fit with K + 1 components and the same likelihood, which bounds the maximum at K + 1 from below."""
    optimum = fit.optimum
    repeats = 1 + (np.arange(optimum.weights.shape[1]) == fit.sizes.argmax())
    duplicated = EMResult(
        (optimum.weights / repeats).repeat(repeats, axis=1),
        optimum.parameters.repeat(repeats[: fit.k], axis=0),
        optimum.log_likelihood,
        (optimum.weighted_responsibilities / repeats[:, None]).repeat(repeats, axis=0),
    )
    return FittedModel(fit.model, duplicated, fit.n)


def _run_tests(
    fitter: MultistartFitter,
    fits: list[FittedModel],
    dataset: Dataset,
    data: SearchData,
    replicate_count: int | None,
    selected_k: int,
) -> dict[int, BootstrapTestResult]:
    """Return the test of K - 1 against K, by K.

    If `replicate_count` is None, the tests end at the first that is not affordable, or that is beyond `selected_k`
    and not significant. The datasets of --by then get none.
    """
    cache = fitter.cache
    # A subsample is drawn in proportion to the weights, so its rows are unweighted.
    survey_weights = None if data.is_subsampled else dataset.survey_weights
    arguments = cache.rows, cache.truncation, survey_weights, cache.rng
    if replicate_count:
        test = BootstrapTest(*arguments, _REQUESTED_TEST_OPTIONS, replicate_count)
    else:
        # Replicates are neither binned nor rounded, so they can have a row for each observation.
        row_cost = estimate_component_cost(cache.rows, 0.0, False) / len(cache.rows)
        step_cost = max(cache.estimate_step_cost(fitter.model, 2), 2 * cache.n * row_cost)
        min_work = _DEFAULT_REPLICATE_COUNT * _MIN_STEPS_PER_REPLICATE * step_cost
        budget = _MULTIVARIATE_TEST_BUDGET if cache.is_multivariate else _UNIVARIATE_TEST_BUDGET
        if replicate_count == 0 or dataset.by or data.is_subsampled or min_work > budget:
            return {}
        test = BootstrapTest(*arguments, _DEFAULT_TEST_OPTIONS, _DEFAULT_REPLICATE_COUNT, budget)
    results = {}
    for null_fit, alternative_fit in pairwise(fits):
        if (outcome := test.run(null_fit, alternative_fit)) is None:
            break
        results[alternative_fit.k] = outcome
        if not replicate_count and alternative_fit.k > selected_k and outcome.p_value > _SIGNIFICANCE_LEVEL:
            break
    return results


def build_fit_index_row(
    calculator: CriteriaCalculator, fit: FittedModel, is_converged: bool, test: BootstrapTestResult | None
) -> FitIndexRow:
    """Return the row of `fit`, which is on all rows. Its components are ordered by decreasing assigned size."""
    criterion, weights = calculator.compute_criteria(fit), calculator.data.rows.weights
    responsibilities = fit.optimum.weighted_responsibilities
    labels = responsibilities.argmax(axis=0)
    sizes, probability_sums = (
        np.bincount(labels, summands, len(responsibilities))[: fit.k]
        for summands in (weights, responsibilities.max(axis=0))
    )
    order = np.argsort(-sizes, stable=True).tolist()
    return FitIndexRow(
        k=fit.k,
        log_likelihood=criterion.log_likelihood,
        parameters=criterion.parameters,
        aic=-criterion.aic,
        bic=-criterion.bic,
        sabic=-2 * criterion.log_likelihood + criterion.parameters * math.log((calculator.n + 2) / 24),
        icl=-criterion.icl,
        entropy=criterion.entropy,
        smallest=criterion.smallest,
        blrt_p=test.p_value if test else None,
        blrt_replicates=test.replicate_count if test else None,
        converged=is_converged,
        assigned_sizes=sizes[order].tolist(),
        average_probabilities=[probability_sums[j] / sizes[j] if sizes[j] else None for j in order],
    )
