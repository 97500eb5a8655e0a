"""Model selection when the group of some rows is known: one component for each label, and any further groups."""

import math
from dataclasses import replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.formatting import format_count
from mixcount.interface.criteria import ModelSelectionSummary
from mixcount.interface.rawfit import RawFit
from mixcount.model.em import EMOptimizer
from mixcount.model.label_weights import LabelWeights
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.groups import sort_groups
from mixcount.postprocessing.k_distribution import find_mode
from mixcount.postprocessing.levels import DistinctRows, merge_equal_rows
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.selection.criteria import tabulate_criteria
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model, list_models
from mixcount.selection.scored_grouping import ScoredGrouping, summarize_selected_model
from mixcount.selection.search_data import SUBSAMPLE_SIZE, SearchData
from mixcount.selection.search_options import SelectionSettings
from mixcount.selection.structural_calibration import KCandidate, calibrate_scores

_MIN_SUBSAMPLE_ROWS_PER_LABEL = 100
_INITIALIZATION_COUNT = 5  # at each K with unlabeled groups
_LLOYD_ITERATIONS = 5
_MAX_CHOICE_DIFFERENCES = 2  # between the best base model and the extended models that are tried
_EM_TOLERANCE = 0.02
_MAX_EM_CYCLES = 50


class LabeledSearch:
    """Fits of the models to the distinct rows of a dataset whose levels are its labels."""

    def __init__(
        self, dataset: Dataset, distinct: DistinctRows, models: list[Model], rng: np.random.Generator
    ) -> None:
        self.rows, self._rng = distinct.rows, rng
        self.input_row_count = len(dataset.values)
        self.fits_by_k: dict[int, list[FittedModel]] = {}  # in decreasing order of BIC
        self._labels, self._label_count = distinct.level_codes[distinct.levels], len(dataset.level_names)
        weight_model = LabelWeights(distinct.levels, distinct.level_codes)
        self._optimizers = {
            model: EMOptimizer(model.distribution, distinct.rows, (), dataset.truncated, weight_model)
            for model in models
        }
        self._base_models = [model for model in models if model.is_base_model] or models
        coordinates = models[0].distribution.compute_coordinates(distinct.rows)
        scales = np.nanstd(coordinates, axis=0).clip(1e-300)
        self._coordinates = np.nan_to_num((coordinates - np.nanmean(coordinates, axis=0)) / scales)

    def fit_models(self, k: int) -> list[FittedModel]:
        """Return the fits with `k` components that are not degenerate, in decreasing order of BIC."""
        partitions = [
            self._draw_partition(k) for _ in range(_INITIALIZATION_COUNT if k > self._label_count else 1)
        ]
        starts = [self._fit_model(self._base_models[0], partition) for partition in partitions]
        partition = partitions[int(np.argmax([start.bic for start in starts]))]
        fits = [self._fit_model(model, partition) for model in self._base_models]
        best = max(fits, key=lambda fit: fit.bic)
        if best.bic > -math.inf:
            fits += [
                self._fit_model(model, best.weighted_responsibilities)
                for model in self._optimizers
                if model not in self._base_models
                and model.count_differences(best.model) <= _MAX_CHOICE_DIFFERENCES
            ]
        return sorted((fit for fit in fits if fit.bic > -math.inf), key=lambda fit: -fit.bic)

    def compute_score(self, fit: FittedModel) -> float:
        """Return the BIC less the entropy of membership in the unlabeled groups, which must be separate populations."""
        counts = self._merge_labeled_groups(fit)
        entropy = -float(np.vdot(counts, np.log(counts / self.rows.weights + 1e-300)))
        return fit.bic - entropy - 2 * float(self.rows.compute_log_widths() @ self.rows.weights)

    def list_candidates(self) -> list[KCandidate]:
        """Return the fit with the best BIC at each K."""
        return [
            KCandidate(fit, fit.parameter_count, self._merge_labeled_groups(fit))
            for fit, *_ in self.fits_by_k.values()
        ]

    def _merge_labeled_groups(self, fit: FittedModel) -> np.ndarray:
        """Return the weighted responsibilities of all labeled groups together, and then of each unlabeled group."""
        counts = fit.weighted_responsibilities
        return np.vstack([counts[: self._label_count].sum(axis=0), counts[self._label_count :]])

    def _fit_model(self, model: Model, weighted_responsibilities: np.ndarray) -> FittedModel:
        optimizer = self._optimizers[model]
        result = optimizer.run_em(
            *optimizer.initialize(weighted_responsibilities), _EM_TOLERANCE, _MAX_EM_CYCLES
        )
        return FittedModel(model, result, self.rows.n)

    def _draw_partition(self, k: int) -> np.ndarray:
        """Return responsibilities (k, m) from k-means++, with each label's center fixed at the mean of its rows."""
        points, weights, labels = self._coordinates, self.rows.weights, self._labels

        def compute_center(is_member: np.ndarray) -> np.ndarray:
            return np.average(points[is_member], 0, weights[is_member])

        def compute_distances() -> np.ndarray:
            return np.array([((points - center) ** 2).sum(axis=1) for center in centers])

        centers = [compute_center(labels == label) for label in range(self._label_count)]
        while len(centers) < k:
            odds = (compute_distances().min(axis=0) + 1e-12) * weights * (labels < 0)
            centers.append(points[self._rng.choice(len(points), p=odds / odds.sum())])
        for _ in range(_LLOYD_ITERATIONS):
            assignments = np.where(labels < 0, compute_distances().argmin(axis=0), labels)
            for index in np.unique(assignments[assignments >= self._label_count]):
                centers[index] = compute_center(assignments == index)
        return (np.eye(k)[assignments].T + 1e-9) * weights


def search_labeled_models(
    dataset: Dataset, settings: SelectionSettings, rng: np.random.Generator
) -> LabeledSearch:
    """Return a search with the fits from K = the number of labels to one beyond the best score."""
    [column] = dataset.get_structural_columns("label")
    labeled = replace(dataset, levels=column.codes, level_names=column.labels)
    subsample = labeled.take_rows(_select_search_rows(column.codes))
    distinct = merge_equal_rows(subsample, Rows.from_dataset(subsample))
    rows, label_count = distinct.rows, len(column.labels)
    models = list_models(dataset, rows, Rows.from_dataset(dataset), settings.allowed_values)
    models = [model for model in models if not model.fixed]
    search = LabeledSearch(
        labeled, distinct, [model for model in models if not model.is_expensive] or models, rng
    )
    max_k = max(settings.max_k or dataset.n, label_count) if (column.codes < 0).any() else label_count

    scores: dict[int, float] = {}
    for k in range(label_count, max_k + 1):
        if (scores and k > max(find_mode(scores) + 1, dataset.k or 0)) or not (fits := search.fit_models(k)):
            break
        search.fits_by_k[k], scores[k] = fits, search.compute_score(fits[0])
    if not scores:
        raise MixcountError(
            f"Every model of the {label_count} labeled groups is degenerate: merge the rare labels."
        )
    return search


def select_labeled_model(dataset: Dataset, settings: SelectionSettings, rng: np.random.Generator) -> RawFit:
    """Return the score and the best fit for each K. The scores are calibrated unless the distribution is named."""
    search = search_labeled_models(dataset, settings, rng)
    scored_by_k = {
        k: ScoredGrouping(search.compute_score(fit), fit, np.arange(1, k + 1))
        for k, (fit, *_) in search.fits_by_k.items()
    }
    criterion = "the BIC less the entropy of their memberships"
    if dataset.distribution == "auto":
        scored_by_k = calibrate_scores("labels", scored_by_k, search.list_candidates())
        criterion = "a conditional logit model of information criteria and overlap, calibrated on simulations"
    scores = {k: scored.score for k, scored in scored_by_k.items()}
    best_k, data = find_mode(scores), SearchData(search.rows, search.rows, search.rows[:0], {})
    groupings = {k: _build_grouping(scored.fit, dataset) for k, scored in scored_by_k.items()}
    summaries = {k: summarize_selected_model(groupings[k], scored_by_k[k], data, dataset) for k in groupings}
    table_fits = [fit for fits in search.fits_by_k.values() for fit in fits]
    note = f"Models were searched and scored on {search.input_row_count:,} rows, and the best was refitted to all."
    return RawFit(
        k_scores=scores,
        groupings=groupings,
        criteria=tuple(tabulate_criteria(table_fits, scored_by_k, data)),
        selection_summary=ModelSelectionSummary(
            counts_groups=True,
            selected_models=summaries,
            probabilities={k: scored.probability for k, scored in scored_by_k.items() if scored.probability},
            is_at_limit=best_k == settings.max_k,
        ),
        method=(
            f"Mixtures were fitted by EM with one component for each of {min(scores)} labels, and the labeled rows "
            f"fixed in theirs. The number of unlabeled groups was chosen by {criterion}. The reported fit has "
            f"{format_count(best_k, 'component')} ({summaries[best_k].model})."
        ),
        notes=(note,) if search.input_row_count < len(dataset.values) else (),
    )


def _select_search_rows(labels: np.ndarray) -> np.ndarray:
    """Return the indices of at most SUBSAMPLE_SIZE unlabeled rows, and about as many labeled ones."""
    per_label = max(SUBSAMPLE_SIZE // (labels.max() + 1), _MIN_SUBSAMPLE_ROWS_PER_LABEL)
    selected = []
    for label in np.unique(labels):
        indices = np.flatnonzero(labels == label)
        selected.append(
            indices[select_spaced_indices(len(indices), SUBSAMPLE_SIZE if label < 0 else per_label)]
        )
    return np.sort(np.concatenate(selected))


def _build_grouping(fit: FittedModel, dataset: Dataset) -> Grouping:
    """Return `fit` with the proportions of all rows. The components keep the order of the labels."""
    mixture = replace(fit.mixture, weights=(fit.sizes / fit.sizes.sum())[None])
    return sort_groups(Grouping(mixture, tuple(range(1, fit.k + 1))), dataset.period)
