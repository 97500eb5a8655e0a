"""Grouped mixtures of datasets with covariates, outcomes, known labels or samples."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.model.em import EMOptimizer, EMResult
from mixcount.model.label_weights import LabelWeights
from mixcount.model.mixture import Grouping
from mixcount.postprocessing import covariates
from mixcount.postprocessing.bch import BCHWeights
from mixcount.postprocessing.covariates import CovariateEffects
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.groups import build_incidence_matrix, sort_groups
from mixcount.postprocessing.influence import FittedLikelihood
from mixcount.postprocessing.intervals import WaldIntervals
from mixcount.postprocessing.outcomes import OutcomeComparison, compare_outcome
from mixcount.postprocessing.replicates import ReplicateFitter
from mixcount.postprocessing.samples import SampleCells, compare_conditions
from mixcount.postprocessing.serialization import decode_json, encode_json
from mixcount.postprocessing.shares import Shares, estimate_level_shares
from mixcount.preprocessing.dataset import Dataset, StructuralColumn


@dataclass(frozen=True)
class StructuralResults:
    """What the structural columns say about the groups."""

    covariates: CovariateEffects | None = None
    outcomes: list[OutcomeComparison] = field(default_factory=list)
    sample_shares: Shares | None = None
    labels: tuple[str, ...] = ()  # (K,) under --label; "" for a group without labeled rows
    joint_log_likelihood: float = math.nan  # of a joint fit with covariates


class StructuralMixture(GroupedMixture):
    """Groups that are related to outcomes and three-step covariates after they have been fitted."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays of a grouped mixture, and the structural results."""
        return super().to_arrays() | {"structure": encode_json(self.structure, StructuralResults)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], dataset: Dataset) -> GroupedMixture:
        """Return the mixture that `to_arrays` stored."""
        restored = super().from_arrays(arrays, dataset)
        vars(restored)["structure"] = decode_json(arrays["structure"], StructuralResults)
        return restored

    @cached_property
    def structure(self) -> StructuralResults:
        """The structural results."""
        return self._compute_structure()

    def _compute_structure(self) -> StructuralResults:
        """Return the results. With one group there are no covariate effects."""
        dataset = self.dataset
        has_effects = dataset.three_step and self.k > 1
        return StructuralResults(
            covariates.estimate_three_step_effects(dataset, self._bch) if has_effects else None,
            [
                compare_outcome(dataset, column, self._bch)
                for column in dataset.get_structural_columns("outcome")
            ],
        )

    @cached_property
    def _bch(self) -> BCHWeights:
        """The weights from the fitted columns alone, so that no covariate or level informs the assignments."""
        mixture, truncation = self.mixture, self.dataset.truncated
        optimizer = EMOptimizer(mixture.distribution, self.rows, mixture.fixed, truncation)
        fit = FittedLikelihood(optimizer, self.rows, truncation, mixture.weights, mixture.parameters[0])
        return BCHWeights(fit, build_incidence_matrix(self.grouping), np.zeros(len(self.rows), bool))


class CovariateMixture(StructuralMixture):
    """Groups that are fitted jointly with a multinomial logit of their proportions on the covariates."""

    @cached_property
    def grouping(self) -> Grouping:
        """The joint fit, with its proportions averaged over the rows."""
        return self._by_level

    @cached_property
    def memberships(self) -> np.ndarray:
        """The probabilities (m, K + 1) given each row's values and covariates."""
        marginal = self._distinct_memberships[self._distinct_rows.inverse]
        return self.condition_memberships(marginal, self.dataset.get_structural_columns("covariate"))

    @cached_property
    def assignments(self) -> np.ndarray:
        """The most probable group (m,) of each usable row; 0 for an outlier."""
        return self.memberships.argmax(axis=1)

    @cached_property
    def log_likelihood(self) -> float:
        """The log likelihood of all rows, given their covariates."""
        return self.structure.joint_log_likelihood

    def condition_memberships(self, memberships: np.ndarray, columns: list[StructuralColumn]) -> np.ndarray:
        """Return `memberships` (n, K + 1) under the pooled proportions, updated by the covariates `columns`."""
        if not (effects := self.structure.covariates):
            return memberships
        coefficients = np.array(effects.coefficients)
        return covariates.condition_memberships(
            memberships, self.weights, coefficients, self.dataset, columns
        )

    def _compute_structure(self) -> StructuralResults:
        effects = (
            covariates.estimate_joint_effects(self.dataset, self._covariate_fit[2]) if self.k > 1 else None
        )
        log_likelihood = self._covariate_fit[1] - float(self.rows.compute_log_widths() @ self.rows.weights)
        return replace(super()._compute_structure(), covariates=effects, joint_log_likelihood=log_likelihood)

    @cached_property
    def _covariate_fit(self) -> tuple[Grouping, float, FittedLikelihood]:
        return covariates.fit_jointly(self.dataset, self.rows, self._initial_grouping)

    @cached_property
    def _by_level(self) -> Grouping:
        return self._covariate_fit[0]


class SampleMixture(StructuralMixture):
    """One set of groups with free proportions in each sample. The levels of its `dataset` are the samples."""

    def __init__(self, dataset: Dataset, *arguments: Any, **keywords: Any) -> None:
        self._cells = SampleCells.from_dataset(dataset)
        super().__init__(self._cells.dataset, *arguments, **keywords)

    @cached_property
    def shares(self) -> Shares | None:
        """The mean shares of the samples at each level of --share-by or, without it, the shares of each sample."""
        return (
            compare_conditions(self._cells, self._cell_shares)
            if self._cells.condition_names
            else self._cell_shares
        )

    @cached_property
    def interval_method(self) -> str:
        """A sentence that describes how the intervals were computed."""
        return f"{self._interval_estimator.describe_method()} The bootstrap reweights whole samples."

    def _compute_structure(self) -> StructuralResults:
        return replace(super()._compute_structure(), sample_shares=self._cell_shares)

    @cached_property
    def _cell_shares(self) -> Shares:
        """Each sample's shares, whose intervals take its rows as the units."""
        fitter = replace(self._build_replicate_fitter(), draw_level_factors=None)
        estimator = WaldIntervals(
            self.grouping, fitter, self.dataset.confidence, self._wald_estimator.alternatives
        )
        return estimate_level_shares(self.dataset, self._distinct_rows, self._by_level, estimator)

    def _build_replicate_fitter(self) -> ReplicateFitter:
        return replace(super()._build_replicate_fitter(), draw_level_factors=self._cells.draw_factors)


class LabeledMixture(StructuralMixture):
    """Groups of which some are known on some rows. The levels of its `dataset` are the labels.

    Component j of the grouping belongs to label j, and any further components are unlabeled groups.
    """

    def __init__(self, dataset: Dataset, *arguments: Any, **keywords: Any) -> None:
        [column] = dataset.get_structural_columns("label")
        super().__init__(
            replace(dataset, levels=column.codes, level_names=column.labels), *arguments, **keywords
        )

    @cached_property
    def shares(self) -> Shares | None:
        """None, since a label determines the shares."""
        return None

    def _compute_structure(self) -> StructuralResults:
        names = dict(zip(self.component_groups, self.dataset.level_names, strict=False))
        labels = tuple(names.get(group, "") for group in range(1, self.k + 1))
        return replace(super()._compute_structure(), labels=labels)

    @cached_property
    def _joint_fit(self) -> tuple[Grouping, EMResult]:
        distinct, initial = self._distinct_rows, self._initial_grouping
        model, mixture = LabelWeights(distinct.levels, distinct.level_codes), initial.mixture
        optimizer = EMOptimizer(mixture.distribution, distinct.rows, (), self.dataset.truncated, model)
        result = optimizer.run_em(model.initialize(mixture.weights[0]), mixture.parameters[0])
        if not np.isfinite(result.log_likelihood):
            raise MixcountError(
                f"One of the {self.k} groups became degenerate on all rows: try a smaller --k."
            )
        fitted = optimizer.build_mixture(result)
        pooled = replace(fitted[:1], weights=mixture.weights)
        groups = sort_groups(replace(initial, mixture=pooled), self.dataset.period).groups
        return replace(initial, mixture=fitted, groups=groups), result

    def _build_replicate_fitter(self) -> ReplicateFitter:
        labels = self._distinct_rows.level_codes
        fitter = super()._build_replicate_fitter()
        return replace(fitter, build_weight_model=lambda levels, _: LabelWeights(levels, labels))

    @cached_property
    def _bch(self) -> BCHWeights:
        distinct, mixture, truncation = self._distinct_rows, self._by_level.mixture, self.dataset.truncated
        model = LabelWeights(distinct.levels[distinct.inverse], distinct.level_codes)
        optimizer = EMOptimizer(mixture.distribution, self.rows, (), truncation, model)
        fit = FittedLikelihood(optimizer, self.rows, truncation, mixture.weights, mixture.parameters[0])
        return BCHWeights(fit, build_incidence_matrix(self.grouping), distinct.level_codes[model.strata] >= 0)


def get_mixture_class(dataset: Dataset) -> type[GroupedMixture]:
    """Return the class of grouped mixture that uses the structural columns of `dataset`."""
    if dataset.get_structural_columns("label"):
        return LabeledMixture
    if dataset.get_structural_columns("sample_id"):
        return SampleMixture
    if dataset.get_structural_columns("covariate") and not dataset.three_step:
        return CovariateMixture
    return (
        StructuralMixture
        if dataset.three_step or dataset.get_structural_columns("outcome")
        else GroupedMixture
    )


def get_structure(grouped: GroupedMixture) -> StructuralResults:
    """Return the structural results of `grouped`, which are empty if its dataset has no structural columns."""
    return grouped.structure if isinstance(grouped, StructuralMixture) else StructuralResults()
