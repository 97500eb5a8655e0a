"""Rows stratified by the levels of --share-by, and EM with separate mixing proportions in each level."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixcount.model.covariate_weights import CovariateWeights
from mixcount.model.em import EMOptimizer, EMResult, TruncationBounds, WeightOptimizer
from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.replicate_cost import estimate_step_cost
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

MAX_JOINT_STEP_COST = 1e8  # a joint fit takes about a hundred steps


class DistinctRows(NamedTuple):
    """A dataset's m rows merged into r that are distinct within each of its L levels, and sorted by level."""

    rows: Rows
    levels: np.ndarray  # (r,) index into `level_codes`
    weight_variances: np.ndarray  # (r,) the count, or the sum of squared survey weights
    inverse: np.ndarray  # (m,) the index of each original row in `rows`
    level_codes: np.ndarray  # (L,) as in `Dataset.levels`, where -1 is missing

    @property
    def level_sizes(self) -> np.ndarray:
        """The number of observations (L,) in each level."""
        return np.bincount(self.levels, self.rows.weights)

    @property
    def effective_level_sizes(self) -> np.ndarray:
        """Kish's effective sample size (L,) of each level: sum(w)^2 / sum(w^2)."""
        return self.level_sizes**2 / np.bincount(self.levels, self.weight_variances)


def merge_equal_rows(dataset: Dataset, rows: Rows) -> DistinctRows:
    """Return the dataset's `rows` with duplicates merged within each level. Without levels, L is 1."""
    merged, inverse = rows.merge_duplicates()
    levels = np.zeros(len(merged), np.int64)
    level_codes = np.zeros(1, np.int64)
    if dataset.levels is not None:
        level_codes, row_levels = np.unique(dataset.levels, return_inverse=True)
        pair_codes, inverse = np.unique(row_levels * len(merged) + inverse, return_inverse=True)
        levels, indices = np.divmod(pair_codes, len(merged))
        merged = merged[indices].replace_weights(np.bincount(inverse, rows.weights))
    variances = merged.weights if dataset.survey_weights is None else np.bincount(inverse, rows.weights**2)
    return DistinctRows(merged, levels, variances, inverse, level_codes)


def fit_weight_model(
    mixture: Mixture, rows: Rows, truncation: TruncationBounds | None, weight_model: CovariateWeights
) -> EMResult:
    """Return the maximum-likelihood fit of `weight_model` and the components, initialized at `mixture`.

    If EM steps are too slow, the components stay those of `mixture`, whose fit to all levels pooled is consistent too.
    """
    is_joint = estimate_step_cost(mixture, rows, is_dithered=False) <= MAX_JOINT_STEP_COST
    optimizer_class = EMOptimizer if is_joint else WeightOptimizer
    optimizer = optimizer_class(mixture.distribution, rows, mixture.fixed, truncation, weight_model)
    return optimizer.run_em(weight_model.initialize(mixture.weights[0]), mixture.parameters[0])


def compute_log_likelihood(
    by_level: Grouping, distinct: DistinctRows, truncation: TruncationBounds | None
) -> float:
    """Return the log likelihood under a mixture for each level. A bounded interval counts by its average density."""
    rows, mixture = distinct.rows, by_level.mixture
    model = CovariateWeights(distinct.levels, by_level.groups)
    optimizer = EMOptimizer(mixture.distribution, rows, mixture.fixed, truncation, model)
    expectations = optimizer.e_step(mixture.weights, mixture.parameters[0])
    return expectations.log_likelihood - float(rows.compute_log_widths() @ rows.weights)


def pool_levels(mixture: Mixture, level_sizes: np.ndarray) -> Mixture:
    """Return one mixture whose weights are the mean of the L levels' weights, weighted by `level_sizes` (L,)."""
    return replace(mixture[:1], weights=(level_sizes @ mixture.weights / level_sizes.sum())[None])
