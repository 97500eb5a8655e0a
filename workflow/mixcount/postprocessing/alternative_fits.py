"""Fits of the same univariate groups with other variances or shapes, which show the bias from model selection."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.distributions.normal import Normal
from mixcount.distributions.skewed import Skewed
from mixcount.model.em import EMOptimizer, EMResult
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.likelihood import compute_responsibilities
from mixcount.postprocessing.replicate_cost import MAX_SUBSAMPLE_ROW_COUNT, count_affordable_rows
from mixcount.postprocessing.subsampling import subsample_stratified
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

MIN_COMPONENT_SIZE = 10  # observations, for a variance and a shape of its own
# Below this expected number of misclassified observations, the data carry no information on where two tails cross.
MIN_MISCLASSIFIED_COUNT = 0.5
EM_TOLERANCE = 0.01
MAX_EM_CYCLES = 30
STEP_BUDGET = 6e5  # the rows are subsampled until an EM step of the costliest model takes this much work
# The weight of a model whose log likelihood is further than this below the selected one's falls as
# 1 / sqrt(deficit), and so with the sample size as a standard error does.
PLAUSIBLE_DEFICIT = 3.0


class AlternativeFit(NamedTuple):
    """A maximum-likelihood fit with the components and groups of the selected one."""

    grouping: Grouping
    # From 0 to 1: of its difference from the selected model, as an estimate of that model's bias.
    weight: float


def fit_alternatives(
    dataset: Dataset, selected: Grouping, rows: Rows, memberships: np.ndarray
) -> list[AlternativeFit]:
    """Return the `selected` model refitted to a subsample of `rows`, and then its alternatives on that subsample.

    These have no equality constraints. Unless --distribution is set they are skewed and, for skewed groups, normal.
    Their differences from the first fit are due to the model alone. The list is empty if there are no alternatives.
    """
    mixture, base = selected.mixture, selected.mixture.distribution
    models = [model for model in _list_models(dataset, base) if model != base]
    has_overlap = rows.weights @ (1 - memberships.max(axis=1)) > MIN_MISCLASSIFIED_COUNT
    if not (
        models
        and rows.values.shape[1] == 1
        and selected.k > 1
        and mixture.weights[0, : mixture.parameters.shape[1]].min() * rows.n >= MIN_COMPONENT_SIZE
        and (has_overlap or len(rows) <= MAX_SUBSAMPLE_ROW_COUNT)
    ):
        return []
    row_count = count_affordable_rows(replace(mixture, distribution=models[-1]), rows, STEP_BUDGET)
    if len(rows) > row_count:
        indices, counts = subsample_stratified(
            rows.weights, memberships.argmax(axis=1), rows.values[:, 0], row_count
        )
        rows = rows[indices].replace_weights(counts)
    responsibilities = compute_responsibilities(rows, mixture)[0] * rows.weights

    def fit_model(model: Distribution) -> tuple[Grouping, EMResult]:
        optimizer = EMOptimizer(model, rows, mixture.fixed, dataset.truncated)
        is_same_family = type(model) is type(base)
        weights, parameters = (
            (mixture.weights, mixture.parameters[0])
            if is_same_family
            else optimizer.initialize(responsibilities)
        )
        result = optimizer.run_em(weights, parameters, EM_TOLERANCE, MAX_EM_CYCLES)
        return replace(selected, mixture=optimizer.build_mixture(result)), result

    reference, reference_result = fit_model(base)
    if not np.isfinite(reference_result.log_likelihood):
        return []
    alternatives = [AlternativeFit(reference, 0.0)]
    for grouping, result in map(fit_model, models):
        if np.isfinite(deficit := reference_result.log_likelihood - result.log_likelihood):
            alternatives.append(AlternativeFit(grouping, max(deficit / PLAUSIBLE_DEFICIT, 1) ** -0.5))
    return alternatives


def _list_models(dataset: Dataset, base: Distribution) -> list[Distribution]:
    """Return the models without constraints, on the scale of `base`. The costliest is last."""
    if dataset.distribution != "auto" or not isinstance(base, Normal | Skewed):
        return [base.remove_constraints()]
    families = [Skewed] if isinstance(base, Normal) else [Normal, Skewed]
    return [family(base.columns, base.scales, floor=base.floor).remove_constraints() for family in families]
