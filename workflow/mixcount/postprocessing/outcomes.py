"""The means of outcomes in each group, corrected for classification error."""

from dataclasses import dataclass

import numpy as np

from mixcount.postprocessing.bch import BCHWeights
from mixcount.postprocessing.wald import SamplingUnits, WaldTest
from mixcount.preprocessing.dataset import Dataset, StructuralColumn
from mixcount.storage.schema import Estimate

_MIN_GROUP_SIZE = 1.5  # a mean of one observation has no standard error


@dataclass(frozen=True)
class OutcomeComparison:
    """One outcome's mean in each group or, if it is categorical, the proportion of each category."""

    name: str
    categories: tuple[str, ...]  # empty for a numeric outcome
    means: list[list[Estimate]]  # by category, then group; NaN for a group in which it was not observed
    test: WaldTest | None  # that all groups are equal; None if fewer than two have a mean

    @property
    def terms(self) -> list[str]:
        """The name of each row of `means`."""
        return [f"{self.name}={category}" for category in self.categories] or [self.name]


def compare_outcome(dataset: Dataset, column: StructuralColumn, bch: BCHWeights) -> OutcomeComparison:
    """Return the means of `column` under the BCH weights, on the rows where it is not missing."""
    units, is_used = SamplingUnits.from_dataset(dataset), ~np.isnan(column.values)
    values = np.nan_to_num(column.values)[:, None]
    if column.labels:
        values = (values == np.arange(len(column.labels))).astype(float)
    multipliers = units.compute_multipliers(is_used)[:, None]
    counts = bch.values * multipliers * units.weights[:, None]
    is_observed = counts.sum(axis=0) > _MIN_GROUP_SIZE
    counts = counts[:, is_observed]
    means = values.T @ counts / counts.sum(axis=0)
    term_count, group_count = means.shape

    def compute_scores(weights: np.ndarray) -> np.ndarray:
        residuals = values[:, :, None] - means
        return (residuals * (weights * multipliers)[:, None, is_observed]).reshape(len(values), -1)

    estimate = units.estimate_sandwich(
        means.ravel(),
        bch.compute_corrected_scores(compute_scores),
        lambda indices: np.diag(np.tile(counts[indices].sum(axis=0), term_count)),
        is_used,
        1,
    )
    # The proportions of the categories add up to 1, so the first is redundant.
    contrasts = np.kron(np.eye(term_count)[bool(column.labels) :], np.diff(np.eye(group_count), axis=0))
    test = estimate.transform(contrasts).test_zero() if len(contrasts) else None
    estimates = iter(estimate.build_estimates(dataset.confidence, *((0, 1) if column.labels else ())))
    table = [
        [next(estimates) if has_mean else Estimate(value=np.nan) for has_mean in is_observed]
        for _ in range(term_count)
    ]
    return OutcomeComparison(column.name, column.labels, table, test)
