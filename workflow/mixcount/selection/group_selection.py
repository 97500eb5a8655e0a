"""The probability of each number of groups, and the fit that represents it."""

import math

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.calibration import compute_k_probabilities, load_calibration
from mixcount.selection.candidate_search import CandidateSet, fit_requested_k, search_candidates
from mixcount.selection.candidates import Candidate, is_same_partition
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.informative_columns import ColumnScreen
from mixcount.selection.merging import sum_by_group
from mixcount.selection.refitting import FullDataRefitter
from mixcount.selection.scored_grouping import ScoredGrouping, SelectionResult
from mixcount.selection.search_data import SearchData
from mixcount.selection.search_options import SelectionSettings
from mixcount.selection.work import MAX_TABLE_BUDGET, MIN_TABLE_BUDGET, REFIT_BUDGET

_MIN_PROBABILITY = 1e-12
_MIN_TABLE_PROBABILITY = 0.02  # of a K whose fit is in the table of criteria before those of other models
_MIN_TABLE_ROW_COUNT = 8  # that the budget allows for, at the cost of the reported fit
_MAX_FINAL_CYCLES = 300
_MIN_REFINED_OVERLAP = 0.6  # of each group with what it was: further EM must not lead to another partition


def select_groups(
    dataset: Dataset, data: SearchData, settings: SelectionSettings, rng: np.random.Generator
) -> SelectionResult:
    """Return the most probable candidate of each K, with P(K)."""
    screen = ColumnScreen(dataset, data)
    candidate_set = search_candidates(screen.dataset, screen.data, settings, rng)
    search, candidates = candidate_set.search, candidate_set.candidates
    probabilities = load_calibration(dataset.calibration).compute_probabilities(candidate_set.features)
    k_values = np.array([candidate.k for candidate in candidates])
    k_probabilities = compute_k_probabilities(k_values, probabilities).clip(_MIN_PROBABILITY)
    index_by_k = {candidates[index].k: int(index) for index in np.argsort(probabilities)}
    selected = {k: candidates[index] for k, index in index_by_k.items()}
    best_k, requested_k = int(k_probabilities.argmax()), (dataset.k or 0) - len(data.point_masses)
    if requested_k not in selected and (candidate := fit_requested_k(search, requested_k)):
        selected[requested_k] = candidate
    normal_k = search.select_normal_k(settings.max_k or dataset.n)

    def get_probability(k: int) -> float:
        return float(k_probabilities[k]) if k in index_by_k else _MIN_PROBABILITY

    refitter, best_fit = FullDataRefitter(search.fits, data), selected[best_k].fit
    full_fits = {
        selected[k].fit: refitter.refit_selected(
            screen.extend_fit(_converge_candidate(candidate_set, selected[k]))
        )
        for k in {best_k, requested_k} & set(selected)
    }
    by_probability = sorted(selected, key=get_probability, reverse=True)
    by_priority = [selected[k].fit for k in by_probability if get_probability(k) >= _MIN_TABLE_PROBABILITY]
    by_priority += [fit for fit in search.fits if fit.model is best_fit.model]
    by_priority += [*(selected[k].fit for k in by_probability), *search.fits]
    full_fits |= _evaluate_affordable_fits(by_priority, full_fits, refitter, screen)

    # Scores differ by twice the log odds of two K, and the best is the BIC of the reported fit.
    top_score = full_fits[best_fit].unconstrained_bic + 2 * data.density_offset
    scored_by_k = {
        k: ScoredGrouping(
            score=top_score + 2 * math.log(get_probability(k) / get_probability(best_k)),
            fit=full_fits.get(candidate.fit) or screen.extend_fit(candidate.fit),
            groups=candidate.groups,
            probability=get_probability(k),
            stabilities=candidate_set.compute_stabilities(index_by_k[k], probabilities)
            if k in index_by_k
            else None,
        )
        for k, candidate in selected.items()
    }
    return SelectionResult(
        search.fits,
        scored_by_k,
        [fit for fit in full_fits.values() if fit.optimum.log_likelihood > -math.inf],
        normal_k,
        candidate_set.trait_advantage if candidate_set.trait_advantage > -math.inf else None,
        screen.describe_noise_columns(),
    )


def _evaluate_affordable_fits(
    fits: list[FittedModel],
    reported: dict[FittedModel, FittedModel],
    refitter: FullDataRefitter,
    screen: ColumnScreen,
) -> dict[FittedModel, FittedModel]:
    """Return the first of `fits` for each model and K, on all rows, until the budget of the table is spent."""
    reported_cost = max(map(refitter.estimate_evaluation_cost, reported))
    budget = min(max(MIN_TABLE_BUDGET, _MIN_TABLE_ROW_COUNT * reported_cost), MAX_TABLE_BUDGET)
    evaluated, table_keys = {}, {(fit.model, fit.k) for fit in reported}
    for fit in fits:
        if (fit.model, fit.k) not in table_keys:
            if (budget := budget - refitter.estimate_evaluation_cost(fit)) < 0:
                break
            table_keys.add((fit.model, fit.k))
            evaluated[fit] = refitter.evaluate_fit(screen.extend_fit(fit))
    return evaluated


def _converge_candidate(candidate_set: CandidateSet, candidate: Candidate) -> FittedModel:
    """Return the candidate's fit at convergence on the search rows, unless that is another partition."""
    fits = candidate_set.search.fits
    cycle_count = int(REFIT_BUDGET / (3 * fits.estimate_step_cost(candidate.fit.model, candidate.fit.k)))
    refined = fits.refine_fit(candidate.fit, fits.tolerance / 30, min(cycle_count, _MAX_FINAL_CYCLES))
    if refined.optimum.log_likelihood < candidate.fit.optimum.log_likelihood:
        return candidate.fit
    by_group = sum_by_group(refined.optimum.weighted_responsibilities, candidate.groups)
    is_same = is_same_partition(
        candidate.labels, by_group.argmax(axis=0) - 1, fits.rows.weights, _MIN_REFINED_OVERLAP
    )
    return refined if is_same else candidate.fit
