"""From a dataset with a design to a fit for each number of regressions or trajectories."""

import math
from dataclasses import dataclass, field

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.distributions.regression import Regression
from mixcount.distributions.trajectory import Trajectory
from mixcount.errors import MixcountError
from mixcount.formatting import format_count
from mixcount.interface.criteria import FitIndexTable, ModelSelectionSummary
from mixcount.interface.rawfit import RawFit
from mixcount.postprocessing.k_distribution import find_mode
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.design import Design
from mixcount.preprocessing.rows import Rows
from mixcount.selection.criteria import CriteriaCalculator, tabulate_criteria
from mixcount.selection.fit_indices import build_fit_index_row
from mixcount.selection.model_space import Model
from mixcount.selection.regression_misfit import compute_misfit
from mixcount.selection.regression_search import LinearFit, RegressionSearch, build_response_noise
from mixcount.selection.scored_grouping import ScoredGrouping, build_grouping, summarize_selected_model
from mixcount.selection.search_data import SUBSAMPLE_SIZE, SearchData
from mixcount.selection.search_options import SelectionSettings
from mixcount.selection.structural_calibration import (
    KCandidate,
    ModelKind,
    calibrate_scores,
    compute_tempering,
)

_MAX_K_WITHOUT_IMPROVEMENT = 2
_SCORE_MARGIN = 10.0  # a K this far below the best is not plausible, and ends the search
_FINAL_TOLERANCE = 1e-4
_MAX_CONVERGED_GAIN = 0.01
_MAX_FINAL_CYCLES = 300
_MAX_TABLE_CYCLES = 10  # on all rows, for a fit to a subsample


@dataclass(frozen=True)
class RegressionFits:
    """The admissible fits of each model at each K, on all rows."""

    dataset: Dataset
    search: RegressionSearch  # of the distinct rows
    row_indices: np.ndarray  # of each row of `dataset` among the distinct rows
    richest: LinearModel  # the variant with the most random effects
    fits_by_k: dict[int, list[LinearFit]] = field(default_factory=dict)

    def compute_score(self, fit: LinearFit) -> float:
        """Return the consistent AIC (Bozdogan 1987), 2 log likelihood - parameters (ln n + 1).

        BIC's penalty of ln n admits spurious groups in samples of a few dozen.
        """
        return 2 * fit.optimum.log_likelihood - self._count_parameters(fit) * (math.log(fit.n) + 1)

    def list_candidates(self) -> list[KCandidate]:
        """Return the fit with the best score at each K."""
        return [
            self._build_candidate(sorted(fits, key=self.compute_score)) for fits in self.fits_by_k.values()
        ]

    def _build_candidate(self, ranked: list[LinearFit]) -> KCandidate:
        """Return the last of the `ranked` fits. Noise may hide a tail, so the last without noise is extended too."""
        best = ranked[-1]
        misfit = max(
            compute_tempering(fit.n) * (self.compute_score(fit) - self.compute_score(best))
            + compute_misfit(fit, self.dataset, self.search.products, self.row_indices)
            for fit in {best, *[fit for fit in ranked if not fit.model.fixed][-1:]}
        )
        return KCandidate(best, self._count_parameters(best), best.weighted_responsibilities, misfit)

    def _count_parameters(self, fit: LinearFit) -> float:
        """Return the number of parameters that the score of `fit` penalizes.

        It includes the random effects that `fit` lacks, or further groups would replace the variation between subjects.
        With d > 1 responses it has the small-sample factor n / (n - d - K - 1) of Bedrick and Tsai (1994).
        """
        d = self.richest.dimensions[2]
        own_count, full_count = (
            math.comb(len(model.random_terms) * d + 1, 2) for model in (fit.distribution, self.richest)
        )
        inflation = fit.n / max(fit.n - d - fit.k - 1, 1) if d > 1 else 1.0
        return inflation * (fit.parameter_count + full_count - own_count)


def search_regressions(
    dataset: Dataset, settings: SelectionSettings, rng: np.random.Generator
) -> RegressionFits:
    """Return the fits from K = 1 until the score has stopped improving, or to the K that the options ask for."""
    rows, row_indices = Rows.from_dataset(dataset).merge_duplicates()
    variants = _list_variants(dataset, rows, settings.allowed_values)
    models = [Model(variant) for variant in variants]
    explored = [models[0], *[model for model in models[1:] if _is_explored(model, variants)]]
    if isinstance(variants[0], Regression):
        noise = build_response_noise(rows, variants[0].dimensions[2])
        models += [Model(variant, (noise,)) for variant in variants]
        explored.append(models[len(variants)])
    search = full_search = RegressionSearch(models, rows, rng)
    if len(rows) > SUBSAMPLE_SIZE:
        search = RegressionSearch(models, rows[rng.choice(len(rows), SUBSAMPLE_SIZE, replace=False)], rng)

    result = RegressionFits(dataset, full_search, row_indices, variants[-1])
    parent, scores = None, {}
    for k in range(1, max(settings.max_k or len(rows), dataset.k or 0) + 1):
        if not (fits := search.fit_models(k, parent, explored)):
            break
        parent = max(fits, key=lambda fit: fit.bic)
        fits = [_converge_fit(full_search, fit, fit is parent, search is full_search) for fit in fits]
        if not (fits := [fit for fit in fits if fit.bic > -math.inf]):
            break
        result.fits_by_k[k], scores[k] = fits, max(map(result.compute_score, fits))
        best_k = find_mode(scores)
        is_past_best = k >= best_k + _MAX_K_WITHOUT_IMPROVEMENT or scores[k] < scores[best_k] - _SCORE_MARGIN
        if is_past_best and k >= max(dataset.k or 0, settings.max_k or 0):
            break
    return result


def select_regressions(dataset: Dataset, settings: SelectionSettings, rng: np.random.Generator) -> RawFit:
    """Return the score of each K, and its fit with the best BIC.

    The scores are calibrated if the simulations cover the models, and are otherwise the consistent AIC.
    """
    if settings.bootstrap_replicate_count:
        raise MixcountError("em.bootstrap cannot be used with --predictor or --subject.")
    result = search_regressions(dataset, settings, rng)
    scored_by_k = {
        k: ScoredGrouping(
            max(map(result.compute_score, fits)), *_number_groups(max(fits, key=lambda fit: fit.bic))
        )
        for k, fits in result.fits_by_k.items()
    }
    if kind := _get_calibrated_kind(result.richest.design, settings):
        scored_by_k = calibrate_scores(kind, scored_by_k, result.list_candidates())
    scores = {k: scored.score for k, scored in scored_by_k.items()}
    best_k, rows = find_mode(scores), result.search.rows

    data = SearchData(rows, rows, rows[:0], {})
    groupings = {k: build_grouping(scored, data) for k, scored in scored_by_k.items()}
    summaries = {k: summarize_selected_model(groupings[k], scored_by_k[k], data, dataset) for k in groupings}
    table_fits = [fit for fits in result.fits_by_k.values() for fit in fits]
    reported_model = scored_by_k.get(dataset.k or 0, scored_by_k[best_k]).fit.model
    reported_fits = [fit for fit in table_fits if fit.model is reported_model]
    note = f"Models were searched on {SUBSAMPLE_SIZE:,} rows or subjects, and refitted to all."
    return RawFit(
        k_scores=scores,
        groupings=groupings,
        criteria=tuple(tabulate_criteria(list(table_fits), scored_by_k, data)),
        selection_summary=ModelSelectionSummary(
            counts_groups=True,
            selected_models=summaries,
            probabilities={k: scored.probability for k, scored in scored_by_k.items() if scored.probability},
            is_at_limit=best_k == settings.max_k,
            fit_indices=_tabulate_fit_indices(result.search, reported_fits, data),
        ),
        method=_describe_method(result, kind is not None, best_k, summaries[best_k].model),
        notes=(note,) if len(rows) > SUBSAMPLE_SIZE else (),
    )


def _get_calibrated_kind(design: Design, settings: SelectionSettings) -> ModelKind | None:
    """Return the kind of simulations that cover `design`. None have restricted models, or regress several responses."""
    if {"random_effects", "covariance"} & set(settings.allowed_values):
        return None
    if not design.predictors:
        return "repeated"
    if len(design.responses) > 1:
        return None
    return "trajectory" if design.subject else "regression"


def _list_variants(dataset: Dataset, rows: Rows, allowed_values: dict[str, list[str]]) -> list[LinearModel]:
    """Return the variants that the options allow, in increasing order of their number of random effects."""
    assert dataset.design is not None
    family = Trajectory if dataset.design.subject else Regression
    variants: list[LinearModel] = [*family.list_variants(dataset, rows, ())]
    max_count = len(variants[-1].random_terms)
    default = ["none", "intercept", "all"] if dataset.design.predictors else ["intercept"]
    counts = {"none": 0, "intercept": min(1, max_count), "all": max_count}
    allowed_counts = {counts[name] for name in allowed_values.get("random_effects", default)}
    covariances = {
        "common" if name.startswith("common") else "free"
        for name in allowed_values.get("covariance", ["common", "free"])
    }
    return [
        variant
        for variant in variants
        if len(variant.random_terms) in allowed_counts and variant.covariance in covariances
    ]


def _is_explored(model: Model, variants: list[LinearModel]) -> bool:
    """Return whether `model` has the most random effects and, if it has any, the first kind of covariance."""
    distribution, richest = model.distribution, variants[-1]
    assert isinstance(distribution, LinearModel)
    return distribution.random_terms == richest.random_terms and (
        not richest.random_terms or distribution.covariance == variants[0].covariance
    )


def _converge_fit(search: RegressionSearch, fit: LinearFit, is_best: bool, has_same_rows: bool) -> LinearFit:
    """Return `fit` on the rows of `search`. If those are its own rows, it stays admissible."""
    max_cycles = _MAX_FINAL_CYCLES if is_best and has_same_rows else _MAX_TABLE_CYCLES
    refined = search.refine_fit(fit, _FINAL_TOLERANCE, max_cycles)
    return fit if has_same_rows and refined.bic < fit.bic else refined


def _tabulate_fit_indices(search: RegressionSearch, fits: list[LinearFit], data: SearchData) -> FitIndexTable:
    """Return the indices of one model's `fits`. A fit has converged if a further cycle of EM gains almost nothing."""
    calculator, rows = CriteriaCalculator(data), []
    for fit in fits:
        gain = search.refine_fit(fit, 0.0, 1).optimum.log_likelihood - fit.optimum.log_likelihood
        rows.append(build_fit_index_row(calculator, fit, gain < _MAX_CONVERGED_GAIN, None))
    return FitIndexTable(model=fits[0].model.label, n=calculator.n, rows=rows)


def _number_groups(fit: LinearFit) -> tuple[LinearFit, np.ndarray]:
    """Return `fit` and the group of each component: its own, or 0 for uniform noise."""
    return fit, np.array([*range(1, fit.k + 1), *[0] * len(fit.model.fixed)])


def _describe_method(result: RegressionFits, is_calibrated: bool, best_k: int, label: str) -> str:
    criterion = "the consistent AIC" + (" on the number of subjects" if result.richest.design.subject else "")
    if is_calibrated:
        criterion = f"a conditional logit model of {criterion} and other features, calibrated on simulations,"
    return (
        f"Mixtures of {result.richest.display_name} were fitted under "
        f"{format_count(len(result.search.optimizers), 'model')} by accelerated EM, from random subsets and from "
        f"splits of smaller fits. Among 1 to {max(result.fits_by_k)} groups, {criterion} chose {best_k}, and BIC "
        f"chose the model ({label})."
    )
