"""Cut-offs between adjacent groups in one column, with their error rates, equivocal zones and alternatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.crossings import (
    GroupPair,
    compute_group_cdfs,
    get_modeled_transform,
    is_discrete,
)
from mixcount.postprocessing.estimates import EstimateArrays, build_estimates
from mixcount.postprocessing.groups import find_point_mass_groups
from mixcount.postprocessing.intervals import CUTOFF_ALLOWANCE, IntervalEstimator
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.schema import Estimate

EQUIVOCAL_PROBABILITY = 0.9  # a classification with a lower posterior probability is equivocal

CutoffRule = Literal["equal probability", "specificity"]
# Returns the cut-off (S,) in each mixture of the batches, or NaN if the pair's best fit has none.
_CutoffFinder = Callable[[GroupPair, list[Mixture]], np.ndarray]


@dataclass(frozen=True)
class AlternativeCutoff:
    """The cut-off by the same rule under another model, which lies outside the interval of the selected one."""

    model: str  # such as "normal groups on the log scale"
    value: Estimate


@dataclass(frozen=True)
class Cutoff:
    """Values above `value` are assigned to group `above`, which is the positive class."""

    below: int
    above: int
    value: Estimate
    sensitivity: Estimate  # P(x > value | group `above`)
    specificity: Estimate  # P(x <= value | group `below`)
    rule: CutoffRule = "equal probability"
    # The values whose assignment has less than `EQUIVOCAL_PROBABILITY`; None for an unbounded side.
    equivocal_zone: tuple[float | None, float | None] = (None, None)
    alternative: AlternativeCutoff | None = None


def find_cutoffs(best_fit: Mixture, estimator: IntervalEstimator, dataset: Dataset) -> list[Cutoff]:
    """Return, for each two adjacent groups, any crossing of their weighted densities and the --specificity cut-off.

    A point mass has a cut-off only if it is the minimum or maximum of the data, midway to the next value. Binomial
    data are evaluated at the median number of trials, and if that number varies, the cut-off is a proportion of it.
    """
    point_masses = find_point_mass_groups(estimator.fit)
    unique_values = np.unique(dataset.values)
    extremes = (unique_values[0], unique_values[-1])
    ordered_groups = [
        group
        for group in range(1, estimator.fit.k + 1)
        if group not in point_masses or point_masses[group] in extremes
    ]
    cutoffs = []
    for below, above in pairwise(ordered_groups):
        builder = _CutoffBuilder(best_fit, estimator, dataset, below, above)
        if below in point_masses or above in point_masses:
            adjacent_values = (
                unique_values[:2] if point_masses.get(below) == extremes[0] else unique_values[-2:]
            )
            cutoffs.append(builder.build_at_value(adjacent_values.mean()))
            continue
        cutoffs += builder.build_by_rule("equal probability", GroupPair.find_equal_probabilities)
        if dataset.specificity:
            cutoffs += builder.build_by_rule("specificity", builder.find_specificity_cutoffs)
    return cutoffs


class _CutoffBuilder:
    """Estimates the cut-offs between the groups `below` and `above`."""

    def __init__(
        self, best_fit: Mixture, estimator: IntervalEstimator, dataset: Dataset, below: int, above: int
    ) -> None:
        self.estimator, self.dataset, self.groups = estimator, dataset, (below, above)
        self.masks = [np.array(estimator.fit.groups) == group for group in self.groups]
        self.pair = GroupPair(best_fit, *self.masks)
        self.is_discrete = is_discrete(best_fit)
        has_varying_trials = dataset.trials is not None and np.ptp(dataset.trials)
        self.trials = best_fit.distribution.to_dict()["trials"][0] if has_varying_trials else None

    def find_specificity_cutoffs(self, pair: GroupPair, batches: list[Mixture]) -> np.ndarray:
        """Return the cut-offs (S,) with at least the dataset's `specificity`. A count's is rounded down later."""
        assert self.dataset.specificity is not None
        return pair.find_lower_quantiles(batches, self.dataset.specificity) + self.is_discrete

    def build_at_value(self, value: float) -> Cutoff:
        """Return the exact cut-off `value`, whose equivocal zone is empty."""
        by_mixture = self.estimator.evaluate(lambda batch: np.full((len(batch.mixture), 1), value))
        estimate = self._build_estimate(self.estimator.summarize(by_mixture))
        return Cutoff(
            *self.groups, estimate, *self._estimate_rates(value), equivocal_zone=(estimate.value,) * 2
        )

    def build_by_rule(self, rule: CutoffRule, find: _CutoffFinder) -> list[Cutoff]:
        """Return [the cut-off that `find` locates], or [] if there is none."""
        by_mixture = find(self.pair, [batch.mixture for batch in self.estimator.batches])
        if np.isnan(by_mixture[0]):
            return []
        arrays = self._summarize_cutoffs(self.estimator, by_mixture)
        estimate = self._build_estimate(arrays)
        sensitivity, specificity = self._estimate_rates(arrays.values[0])
        zone = self._find_equivocal_zone(estimate.value)
        alternative = self._select_alternative(find, by_mixture, arrays.intervals[:, 0])
        return [Cutoff(*self.groups, estimate, sensitivity, specificity, rule, zone, alternative)]

    def _summarize_cutoffs(self, estimator: IntervalEstimator, by_mixture: np.ndarray) -> EstimateArrays:
        """Return the estimate (1,), whose interval is computed on the modeled scale."""
        transform = get_modeled_transform(estimator.fit.mixture)
        transformed = estimator.summarize(transform.apply(by_mixture[:, None]), allowance=CUTOFF_ALLOWANCE)
        values = transform.invert(transformed.values)
        standard_errors = transformed.standard_errors / transform.differentiate(values)
        return EstimateArrays(values, standard_errors, transform.invert(transformed.intervals))

    def _convert_to_reported(self, values: np.ndarray) -> np.ndarray:
        """Return `values` as proportions if the trials vary, or else midway between two counts."""
        if self.trials:
            return values / self.trials
        return np.floor(values) + 0.5 if self.is_discrete else values

    def _build_estimate(self, arrays: EstimateArrays) -> Estimate:
        values, intervals = map(self._convert_to_reported, (arrays.values, arrays.intervals))
        reported = EstimateArrays(values, arrays.standard_errors / (self.trials or 1), intervals)
        minimum = 0.0 if np.nanmin(self.dataset.values) >= 0 else -np.inf
        return build_estimates(reported, minimum, 1.0 if self.trials else np.inf)[0]

    def _estimate_rates(self, cutoff: float) -> tuple[Estimate, Estimate]:
        """Return the sensitivity and the specificity of the fixed value `cutoff`."""

        def compute_rates(grouping: Grouping) -> np.ndarray:
            lower, upper = compute_group_cdfs(grouping.mixture, np.array(self.masks), np.array([cutoff]))
            return np.hstack([1 - upper, lower])

        rates = self.estimator.summarize(self.estimator.evaluate(compute_rates), "proportion")
        sensitivity, specificity = build_estimates(rates, 0, 1)
        return sensitivity, specificity

    def _find_equivocal_zone(self, cutoff: float) -> tuple[float | None, float | None]:
        """Return the range between the values at which either group has `EQUIVOCAL_PROBABILITY`, and `cutoff`."""
        crossings = self.pair.find_probability_crossings([1 - EQUIVOCAL_PROBABILITY, EQUIVOCAL_PROBABILITY])
        low, high = self._convert_to_reported(crossings).tolist()
        return None if math.isnan(low) else min(low, cutoff), None if math.isnan(high) else max(high, cutoff)

    def _select_alternative(
        self, find: _CutoffFinder, by_mixture: np.ndarray, interval: np.ndarray
    ) -> AlternativeCutoff | None:
        """Return the alternative's cut-off that lies farthest outside `interval`, if any does."""
        by_model = by_mixture[len(by_mixture) - len(self.estimator.alternatives) :]
        distances = np.fmax(interval[0] - by_model[1:], by_model[1:] - interval[1])
        if not (distances > 0).any():
            return None
        estimator = self.estimator.build_alternative_estimator(1 + int(np.nanargmax(distances)))
        mixture = estimator.fit.mixture
        by_replicate = find(GroupPair(mixture, *self.masks), [batch.mixture for batch in estimator.batches])
        if np.isnan(by_replicate[0]):
            return None
        distribution = mixture.distribution
        scale = distribution.get_choices().get("scale")
        model = f"{distribution.display_name} groups " + (
            f"on the {scale}" if scale else "with separate dispersions"
        )
        return AlternativeCutoff(
            model, self._build_estimate(self._summarize_cutoffs(estimator, by_replicate))
        )
