"""From a dataset to a fit for each number of groups or, under a named distribution, of components."""

import math
from functools import cache, partial

import numpy as np

from mixcount.interface.criteria import Criterion, FitIndexTable, ModelSelectionSummary
from mixcount.interface.rawfit import RawFit
from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.criteria import tabulate_criteria
from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fit_indices import compute_fit_indices
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.group_selection import select_groups
from mixcount.selection.refitting import MAX_VALUES_TO_REFIT_ALL, FullDataRefitter
from mixcount.selection.scored_grouping import (
    ScoredGrouping,
    SelectionResult,
    build_grouping,
    summarize_selected_model,
)
from mixcount.selection.search import ModelSearch
from mixcount.selection.search_data import SearchData, find_low_density_rows, prepare_search_data
from mixcount.selection.search_options import SelectionSettings

_MIN_PENALTY_PER_PARAMETER = 3.0  # a redundant component, whose location is free, gains up to this much


def select_model(dataset: Dataset, settings: SelectionSettings, rng: np.random.Generator) -> RawFit:
    """Return the score and the best fit for each K."""
    counts_groups = dataset.distribution == "auto"
    select = select_groups if counts_groups else _select_components
    data = prepare_search_data(dataset, counts_groups)
    result = select(dataset, data, settings, rng)
    if data.is_subsampled and len(
        low_density_rows := find_low_density_rows(data, result.best.fit.mixture, rng)
    ):
        data = data.add_search_rows(low_density_rows)
        result = select(dataset, data, settings, rng)

    # The keys of `scored_by_k` exclude the point masses, each of which is one more group.
    scored_by_k = {k + len(data.point_masses): scored for k, scored in sorted(result.scored_by_k.items())}
    best_k = max(scored_by_k, key=lambda k: scored_by_k[k].score)
    groupings = {k: build_grouping(scored, data) for k, scored in scored_by_k.items()}
    summaries = {k: summarize_selected_model(groupings[k], scored_by_k[k], data, dataset) for k in groupings}
    criteria = tabulate_criteria(result.table_fits, scored_by_k, data)
    # Last to use `rng`, so that the selection does not depend on it.
    fit_indices = compute_fit_indices(dataset, data, result, settings, rng)
    if settings.bootstrap_replicate_count:
        criteria = _add_p_values(criteria, fit_indices)
    bic_table: dict[str, dict[int, float]] = {}
    for row in () if counts_groups else criteria:
        bic_table.setdefault(row.model, {})[row.k] = row.bic

    largest_k = max(*result.fits.by_k, *(scored.fit.k for scored in scored_by_k.values()))
    is_at_limit = result.best.fit.k == largest_k or settings.max_k == result.fits.get_best().k
    return RawFit(
        k_scores={k: scored.score for k, scored in scored_by_k.items()},
        groupings=groupings,
        criteria=tuple(criteria),
        score_table=bic_table,
        selection_summary=ModelSelectionSummary(
            counts_groups=counts_groups,
            selected_models=summaries,
            normal_k=result.normal_k,
            probabilities={k: scored.probability for k, scored in scored_by_k.items() if scored.probability},
            is_at_limit=is_at_limit,
            trait_advantage=result.trait_advantage,
            fit_indices=fit_indices,
        ),
        method=_describe_method(
            result.fits, summaries[best_k].components, summaries[best_k].model, counts_groups
        ),
        notes=(*_describe_search_rows(data, counts_groups), *result.notes),
    )


def _select_components(
    dataset: Dataset, data: SearchData, settings: SelectionSettings, rng: np.random.Generator
) -> SelectionResult:
    """Return the fit with the best BIC at each K, with each component as a group."""
    is_thorough = data.rows.values.size <= MAX_VALUES_TO_REFIT_ALL or not data.is_subsampled
    score = cache(partial(_estimate_full_data_bic, data))
    search = ModelSearch.from_data(dataset, data, settings, rng, score, is_thorough=is_thorough)
    # With `max_k`, the table of criteria covers every K up to it.
    search.run(max(dataset.k or 0, settings.max_k or 0), settings.max_k or dataset.n, lambda fit: fit.k)
    table_fits = FullDataRefitter(search.fits, data).refit_all()
    scored_by_k = {
        fit.k: ScoredGrouping(fit.bic + 2 * data.density_offset, fit, np.arange(1, fit.k + 1))
        for fit in sorted(table_fits, key=lambda fit: fit.bic)
    }
    return SelectionResult(search.fits, scored_by_k, table_fits)


def _estimate_full_data_bic(data: SearchData, fit: FittedModel) -> float:
    """Return the BIC that `fit` would have on all rows, scaled to the size of the subsample.

    A parameter adds about 1 to twice the in-sample log likelihood, and subtracts 1 from twice the out-of-sample one.
    """
    if not data.is_subsampled:
        return fit.bic
    penalty = max(1 + (math.log(data.rows.n) - 1) * fit.n / data.rows.n, _MIN_PENALTY_PER_PARAMETER)
    return fit.bic + fit.parameter_count * (math.log(fit.n) - penalty)


def _add_p_values(criteria: list[Criterion], fit_indices: FitIndexTable) -> list[Criterion]:
    """Return `criteria` with the p-values of `fit_indices`, each on the row of its null hypothesis."""
    p_values = {(fit_indices.model, row.k - 1): row.blrt_p for row in fit_indices.rows}
    return [row.model_copy(update={"p_value": p_values.get((row.model, row.k))}) for row in criteria]


def _describe_method(fits: FittedModelCache, component_count: int, label: str, counts_groups: bool) -> str:
    model_count = len({fit.model for fit in fits})
    opening = (
        f"Mixtures were fitted under {model_count} model{'s' * (model_count > 1)} by accelerated EM, in a greedy "
        "search that starts from k-means and from the splits and merges of neighbouring fits."
    )
    if not counts_groups:
        return f"{opening} Among 1 to {max(fits.by_k)} components, BIC chose {component_count} ({label})."
    return (
        f"{opening} The fits, their merges and further fits from classical clusterings were the candidates. A "
        "conditional logit model, calibrated on labelled data, gave each a probability from its penalized likelihood "
        f"and the separation of its groups. The reported fit has {component_count} "
        f"component{'s' * (component_count > 1)} ({label})."
    )


def _describe_search_rows(data: SearchData, counts_groups: bool) -> list[str]:
    if data.is_subsampled:
        action = "searched and scored" if counts_groups else "searched"
        return [f"Models were {action} on {len(data.search_rows):,} rows, and the best was refitted to all."]
    if data.bin_width and counts_groups:
        return [
            f"For speed the search counted the {data.rows.n:,.0f} values in {len(data.search_rows)} intervals."
        ]
    return []
