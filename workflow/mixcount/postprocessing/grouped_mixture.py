"""A fitted mixture at one K, with its groups' estimates, memberships, cut-offs and predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mixcount.model.em import EMResult
from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing import prediction
from mixcount.postprocessing.alternative_fits import fit_alternatives
from mixcount.postprocessing.cutoffs import Cutoff, find_cutoffs
from mixcount.postprocessing.group_table import GroupTable, build_group_table
from mixcount.postprocessing.groups import Group, build_incidence_matrix, find_point_mass_groups
from mixcount.postprocessing.intervals import IntervalEstimator, PosteriorIntervals, WaldIntervals
from mixcount.postprocessing.levels import DistinctRows, compute_log_likelihood, merge_equal_rows, pool_levels
from mixcount.postprocessing.marginals import evaluate_truncated_marginals
from mixcount.postprocessing.memberships import compute_memberships
from mixcount.postprocessing.relabeling import RelabeledDraws, select_central_draw
from mixcount.postprocessing.replicates import ReplicateFitter
from mixcount.postprocessing.serialization import decode_json, decode_mixture, encode_json, encode_mixture
from mixcount.postprocessing.shares import Shares, estimate_shares, fit_by_level
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

MAX_DENSITY_DRAWS = 100


def get_modeled_rows(dataset: Dataset, uses_intervals: bool) -> Rows:
    """Return the dataset's usable rows, with every cell exact unless `uses_intervals`."""
    rows = Rows.from_dataset(dataset)
    if uses_intervals:
        return rows
    return replace(Rows.from_values(rows.values), errors=rows.errors, weights=rows.weights)


@dataclass(frozen=True)
class _StoredFields:
    """The fields that `GroupedMixture.to_arrays` stores as JSON."""

    label: str
    notes: tuple[str, ...]
    component_groups: tuple[int, ...]
    uses_intervals: bool
    interval_method: str
    table: GroupTable
    cutoffs: list[Cutoff]
    shares: Shares | None
    stabilities: tuple[float, ...] = ()
    seed: int = 1


class GroupedMixture:
    """Groups numbered from 1 by the first column, with 0 for outliers. Estimates are lazy and in the data's units.

    `grouping` is either a maximum-likelihood fit or the draws of `posterior`. If the dataset has levels, it only
    initializes a joint fit to all levels.
    """

    def __init__(
        self,
        dataset: Dataset,
        grouping: Grouping,
        label: str = "",
        seed: int = 1,
        uses_intervals: bool = True,
        posterior: RelabeledDraws | None = None,
    ) -> None:
        self.dataset = dataset
        self.label = label
        self.k = grouping.k
        self.notes = grouping.notes
        # For each group, the probability that it is found at any K; empty unless the fit is calibrated.
        stability_by_group = dict(zip(grouping.groups, grouping.stabilities, strict=False))
        self.stabilities = tuple(value for group, value in sorted(stability_by_group.items()) if group)
        self.distribution = grouping.mixture.distribution
        self.rows = get_modeled_rows(dataset, uses_intervals)
        self.uses_intervals = uses_intervals
        self._initial_grouping = grouping
        self._seed = seed
        self._posterior = posterior if dataset.levels is None else None

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Compute all estimates, and return them and the mixtures as arrays without pickled objects or data rows."""
        fields = _StoredFields(
            self.label,
            self.notes,
            self.component_groups,
            self.uses_intervals,
            self.interval_method,
            self._table,
            self.cutoffs,
            self.shares,
            stabilities=self.stabilities,
            seed=self._seed,
        )
        return {
            "fields": encode_json(fields, _StoredFields),
            **encode_mixture("point", self.mixture),
            **encode_mixture("by_level", self._by_level.mixture),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], dataset: Dataset) -> GroupedMixture:
        """Return the grouped mixture of `dataset` that `to_arrays` stored. Nothing is refitted."""
        fields: _StoredFields = decode_json(arrays["fields"], _StoredFields)
        by_level = Grouping(decode_mixture("by_level", arrays), fields.component_groups, fields.notes)
        restored = cls(dataset, by_level, fields.label, fields.seed, fields.uses_intervals)
        vars(restored).update(
            mixture=decode_mixture("point", arrays),
            interval_method=fields.interval_method,
            cutoffs=fields.cutoffs,
            shares=fields.shares,
            stabilities=fields.stabilities,
            _table=fields.table,
            _by_level=by_level,
        )
        return restored

    @cached_property
    def grouping(self) -> Grouping:
        """The posterior draws, or the maximum-likelihood fit with its levels pooled."""
        if self.dataset.levels is None:
            return self._initial_grouping
        pooled = pool_levels(self._by_level.mixture, self._distinct_rows.level_sizes)
        return replace(self._by_level, mixture=pooled)

    @cached_property
    def mixture(self) -> Mixture:
        """The maximum-likelihood fit, or the posterior draw closest to the median."""
        return select_central_draw(self.grouping.mixture) if self._posterior else self.grouping.mixture

    @property
    def component_groups(self) -> tuple[int, ...]:
        """The group of each component."""
        return self.grouping.groups

    @property
    def weights(self) -> np.ndarray:
        """The mixing proportions (K + 1,) of the outliers and the groups."""
        return self.grouping.mixture.weights.mean(axis=0) @ build_incidence_matrix(self.grouping)

    @property
    def point_masses(self) -> dict[int, float]:
        """The location of each group that is a point mass."""
        return find_point_mass_groups(self.grouping)

    @cached_property
    def log_likelihood(self) -> float:
        """The log likelihood of `mixture` on all rows, with the proportions of each level."""
        by_level = (
            replace(self.grouping, mixture=self.mixture) if self.dataset.levels is None else self._by_level
        )
        return compute_log_likelihood(by_level, self._distinct_rows, self.dataset.truncated)

    @cached_property
    def memberships(self) -> np.ndarray:
        """The probabilities (m, K + 1) that each usable row is an outlier, and that it belongs to each group."""
        return self._distinct_memberships[self._distinct_rows.inverse]

    @cached_property
    def assignments(self) -> np.ndarray:
        """The most probable group (m,) of each usable row; 0 for an outlier."""
        return self._distinct_memberships.argmax(axis=1)[self._distinct_rows.inverse]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of observations (K + 1,) that are assigned to the outliers and to each group."""
        return np.bincount(self.assignments, self.rows.weights, self.k + 1).round(2)

    @property
    def groups(self) -> list[Group]:
        """The estimates of each group."""
        return self._table.rows[1:]

    @property
    def outliers(self) -> Group | None:
        """The estimates of the outliers, or None if the model has no outlier component."""
        return self._table.rows[0] if 0 in self.component_groups else None

    @cached_property
    def interval_method(self) -> str:
        """A sentence that describes how the intervals were computed."""
        return self._interval_estimator.describe_method()

    @property
    def estimate_notes(self) -> tuple[str, ...]:
        """Notes on empty groups, and on estimates in `groups` that are not model-based."""
        return self._table.notes

    def compute_group_densities(self, column: int, x: np.ndarray) -> np.ndarray:
        """Return each group's weighted marginal density (K + 1, len(x)) in `column`; 0 for a point mass."""
        return self._evaluate_group_marginals(column, x, cumulative=False)

    def compute_group_cdfs(self, column: int, x: np.ndarray) -> np.ndarray:
        """Return each group's weighted marginal CDF (K + 1, len(x)) in `column`."""
        return self._evaluate_group_marginals(column, x, cumulative=True)

    def predict_memberships(self, rows: Rows, allow_outliers: bool = True) -> np.ndarray:
        """Return the memberships (m, K + 1) of new `rows` under the pooled proportions; NaN if no value is usable."""
        return prediction.predict_memberships(rows, self.grouping, allow_outliers)

    def predict(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict_memberships` and `flag_unusual_rows`. A row outside the support is an outlier."""
        probabilities, is_unusual = self.predict_memberships(rows), self.flag_unusual_rows(rows)
        probabilities[np.isnan(probabilities[:, 0]) & is_unusual] = np.arange(self.k + 1) == 0
        return probabilities, is_unusual

    def flag_unusual_rows(self, rows: Rows) -> np.ndarray:
        """Return a mask (m,) of the new `rows` that are improbable under every group."""
        rows, is_unsupported = prediction.mask_unsupported_values(rows, self.mixture)
        best_fit = replace(self.grouping, mixture=self.mixture)
        return is_unsupported | prediction.flag_unusual_rows(
            self.dataset, rows, best_fit, lambda: self._draws
        )

    @cached_property
    def cutoffs(self) -> list[Cutoff]:
        """The cut-offs between adjacent groups; empty unless the data are one ordered column."""
        dataset = self.dataset
        if self.k == 1 or len(dataset.columns) > 1 or {"category", "angle"} & {*dataset.kinds}:
            return []
        return find_cutoffs(self.mixture, self._interval_estimator, dataset)

    @cached_property
    def shares(self) -> Shares | None:
        """The groups' mixing proportions at each level of --share-by."""
        if self.dataset.levels is None:
            return None
        return estimate_shares(self.dataset, self._distinct_rows, *self._joint_fit, self._wald_estimator)

    def _evaluate_group_marginals(self, column: int, x: np.ndarray, cumulative: bool) -> np.ndarray:
        draws = self.grouping.mixture[select_spaced_indices(len(self.grouping.mixture), MAX_DENSITY_DRAWS)]
        marginals = evaluate_truncated_marginals(
            draws, column, np.asarray(x, float), self.dataset.truncated, cumulative
        )
        return build_incidence_matrix(self.grouping).T @ marginals.mean(axis=0)

    @cached_property
    def _distinct_rows(self) -> DistinctRows:
        return merge_equal_rows(self.dataset, self.rows)

    @cached_property
    def _joint_fit(self) -> tuple[Grouping, EMResult]:
        initial = replace(self._initial_grouping, mixture=select_central_draw(self._initial_grouping.mixture))
        return fit_by_level(self.dataset, self._distinct_rows, initial)

    @cached_property
    def _by_level(self) -> Grouping:
        """A mixture for each level."""
        if self.dataset.levels is None:
            return self._initial_grouping
        # The last E-step has the memberships, so only a restored mixture has to evaluate the rows for them.
        by_level, result = self._joint_fit
        responsibilities = result.weighted_responsibilities / self._distinct_rows.rows.weights
        vars(self)["_distinct_memberships"] = responsibilities.T @ build_incidence_matrix(by_level)
        return by_level

    @cached_property
    def _distinct_memberships(self) -> np.ndarray:
        """The memberships (r, K + 1) of the distinct rows, each under the proportions of its level."""
        distinct, by_level = self._distinct_rows, self._by_level
        if self.dataset.levels is None:
            return compute_memberships(distinct.rows, self.grouping)
        offsets = distinct.levels.searchsorted(np.arange(len(distinct.level_codes) + 1))
        return np.vstack(
            [
                compute_memberships(
                    distinct.rows[start:stop], replace(by_level, mixture=by_level.mixture[level : level + 1])
                )
                for level, (start, stop) in enumerate(pairwise(offsets))
            ]
        )

    def _build_replicate_fitter(self) -> ReplicateFitter:
        return ReplicateFitter(
            self._by_level,
            self._distinct_rows,
            self.dataset.truncated,
            self._distinct_memberships,
            self._seed,
        )

    @cached_property
    def _wald_estimator(self) -> WaldIntervals:
        dataset, alternatives = self.dataset, []
        # The alternatives are fitted to the values alone, which need not identify groups that labels do.
        if not dataset.get_structural_columns("label"):
            alternatives = fit_alternatives(
                dataset, self.grouping, self._distinct_rows.rows, self._distinct_memberships
            )
        return WaldIntervals(self.grouping, self._build_replicate_fitter(), dataset.confidence, alternatives)

    @cached_property
    def _interval_estimator(self) -> IntervalEstimator:
        if self._posterior:
            return PosteriorIntervals(self._posterior, self.dataset.confidence)
        return self._wald_estimator

    @cached_property
    def _draws(self) -> Mixture:
        """The posterior draws, or the maximum-likelihood fit followed by its bootstrap replicates."""
        if len(mixture := self.grouping.mixture) > 1:
            return mixture
        replicates = self._build_replicate_fitter().run_bootstrap()
        return replace(mixture, weights=replicates.pooled_weights, parameters=replicates.parameters)

    @cached_property
    def _table(self) -> GroupTable:
        # On a log-like scale the upper tail dominates the mean, so the median is reported too.
        scale = self.distribution.get_choices().get("scale")
        with_medians = len(self.dataset.columns) == 1 and scale not in (None, "raw scale")
        return build_group_table(
            self.dataset, self._interval_estimator, self.weights, self.sizes, with_medians
        )
