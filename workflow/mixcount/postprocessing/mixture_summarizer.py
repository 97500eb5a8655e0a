"""Summaries of a fit's mixtures across K: relabelled draws, densities, modes, checks and the point partition."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.interface.observations import create_observations
from mixcount.interface.rawfit import Mixtures
from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.component_table import (
    build_component_table,
    estimate_max_log_likelihood,
    find_outlier_components,
)
from mixcount.postprocessing.density import compute_densities
from mixcount.postprocessing.grouped_mixture import GroupedMixture, get_modeled_rows
from mixcount.postprocessing.k_distribution import find_mode
from mixcount.postprocessing.likelihood import permute_components, remove_padding
from mixcount.postprocessing.modes import average_mode_counts, count_modes_by_k
from mixcount.postprocessing.partition import compute_coclustering, estimate_point_partition
from mixcount.postprocessing.predictive_check import run_predictive_check
from mixcount.postprocessing.relabeling import (
    RelabeledDraws,
    compute_sort_keys,
    relabel_draws,
    select_central_draw,
)
from mixcount.preprocessing.rows import Rows
from mixcount.storage import tables
from mixcount.storage.analysis import FitResult
from mixcount.storage.schema import Component, MixtureSummary, Outlier, Partition
from mixcount.storage.store import COMPONENTS, MEMBERSHIP_DECIMALS, MEMBERSHIPS, VERDICT_MEMBERSHIPS

MAX_TABULATED_K_COUNT = 5
MIN_DRAWS_PER_K = 20  # to summarize a K other than the `preferred_ks`


def summarize_fit(fit: FitResult) -> FitResult:
    """Return `fit` as it is stored: with the summary and the tables of its mixtures, if it has any."""
    return fit if fit.mixture is None else MixtureSummarizer(fit).build_summarized_fit()


class MixtureSummarizer:
    """Summarizes a fit's posterior draws of a mixture, or its best mixture at each K."""

    def __init__(self, fit: FitResult) -> None:
        record, mixture = fit.record, fit.mixture
        assert record.k is not None and mixture is not None
        self.fit = fit
        self.dataset = fit.dataset
        self.k = record.k
        nonlocal_posterior = fit.details.nonlocal_posterior if fit.details else {}
        self.preferred_ks = [record.k, find_mode(nonlocal_posterior)] if nonlocal_posterior else [record.k]
        self.is_posterior = record.k_posterior is not None
        if not self.is_posterior:
            mixture = mixture[np.unique(mixture.k, return_index=True)[1]]
        # Results must not depend on the order of components, which differs between a new fit and a stored one.
        sort_keys = np.where(mixture.weights > 0, compute_sort_keys(mixture), np.inf)
        self.mixtures = remove_padding(
            permute_components(mixture, np.argsort(sort_keys, axis=1, stable=True))
        )
        # Densities and partitions average over these. An information criterion gives all weight to one K.
        self.predictive_mixtures = self.mixtures if self.is_posterior else self._select_mixtures(self.k)
        ks, draw_counts = np.unique(self.mixtures.k, return_counts=True)
        has_enough_draws = draw_counts >= (MIN_DRAWS_PER_K if self.is_posterior else 1)
        self.available_ks: list[int] = ks[has_enough_draws | np.isin(ks, self.preferred_ks)].tolist()
        self._relabeled_by_k: dict[int, RelabeledDraws] = {}

    @property
    def uses_intervals(self) -> bool:
        """Whether the backend modeled values as intervals. Normal `Mixtures` do so only in one column."""
        dataset = self.dataset
        is_interval_column = len(dataset.columns) == 1 and (dataset.rounded or dataset.censored is not None)
        return is_interval_column or self.fit.scaling is None

    @cached_property
    def _merged_rows(self) -> tuple[Rows, np.ndarray]:
        return get_modeled_rows(self.dataset, self.uses_intervals).merge_duplicates()

    @property
    def rows(self) -> Rows:
        """The distinct rows."""
        return self._merged_rows[0]

    @property
    def distinct_row_indices(self) -> np.ndarray:
        """The index (m,) in `rows` of each row of the dataset."""
        return self._merged_rows[1]

    def get_relabeled_draws(self, k: int | None = None) -> RelabeledDraws:
        """Return the mixtures with `k` components, by default the fit's K, with consistent labels sorted by mean."""
        k = self.k if k is None else k
        if k not in self.available_ks:
            raise MixcountError(
                f"This fit has too few mixtures with K = {k}: choose from {self.available_ks}."
            )
        if k not in self._relabeled_by_k:
            self._relabeled_by_k[k] = relabel_draws(self.rows, self._select_mixtures(k))
        return self._relabeled_by_k[k]

    def build_initial_grouping(self, k: int) -> Grouping:
        """Return the mixtures with `k` components, in a distribution with which EM can refit them.

        Normal `Mixtures` do not record their covariance structure, so it is inferred from their covariances. The
        variance floor, 1/16 of the smallest conditional variance, prevents singular components.
        """
        grouping = self.get_relabeled_draws(k).grouping
        if self.fit.scaling is None:
            return grouping
        covariances = Mixtures.of_general(select_central_draw(grouping.mixture)).covariances[0]
        is_diagonal = not np.triu(covariances, 1).any()
        if np.allclose(covariances, covariances[0], atol=0):
            structure = "common-diagonal" if is_diagonal else "common"
        else:
            structure = "diagonal" if is_diagonal else "free"
        conditional_sds = np.diagonal(np.linalg.cholesky(covariances), axis1=1, axis2=2)
        variance_floor = conditional_sds.min(axis=0) ** 2 / 16
        settings: dict[str, Any] = {"covariance": structure, "floor": tuple(variance_floor.tolist())}
        distribution = replace(grouping.mixture.distribution, **settings)
        return replace(grouping, mixture=replace(grouping.mixture, distribution=distribution))

    def tabulate_components(self, k: int | None = None) -> list[Component]:
        """Return the estimates of each component at `k`, by default the fit's K."""
        return build_component_table(self.dataset, self.get_relabeled_draws(k), self.fit.scaling)

    def group_components(self, k: int | None = None) -> GroupedMixture:
        """Return the mixtures of one K as they were fitted, without levels, with each component a group."""
        draws = self.get_relabeled_draws(k)
        dataset = replace(self.dataset, levels=None)
        return GroupedMixture(dataset, draws.grouping, uses_intervals=self.uses_intervals, posterior=draws)

    @property
    def clusters(self) -> np.ndarray:
        """The point partition (m,) of the dataset's usable rows, numbered from 1 by mean."""
        return self._point_partition[0][self.distinct_row_indices]

    def build_summarized_fit(self) -> FitResult:
        """Return the fit with its summary and tables, and with its components numbered as in the tables."""
        assert self.fit.details is not None
        summary = self.build_summary()
        tables_by_file = {COMPONENTS: tables.tabulate_components(summary.components, self.dataset.columns)}
        for k in set(self.preferred_ks) & set(self.available_ks):
            file_name = MEMBERSHIPS if k == self.k else VERDICT_MEMBERSHIPS
            memberships = self.group_components(k).memberships.round(MEMBERSHIP_DECIMALS)
            tables_by_file[file_name] = tables.tabulate_component_memberships(
                self.dataset, memberships, self.clusters
            )
        weights, parameters = self.mixtures.weights.copy(), self.mixtures.parameters.copy()
        for k in summary.components:
            relabeled = self.get_relabeled_draws(k).apply_labels(self._select_mixtures(k))
            has_k = self.mixtures.k == k
            weights[has_k, :k] = relabeled.weights
            parameters[has_k, :k] = relabeled.parameters
        return replace(
            self.fit,
            details=self.fit.details.model_copy(update={"mixture": summary}),
            mixture=replace(self.mixtures, weights=weights, parameters=parameters),
            tables=tables_by_file,
        )

    def build_summary(self) -> MixtureSummary:
        """Return the statistics of the mixtures that the verdict and the report use."""
        draws_by_k = {k: self.get_relabeled_draws(k) for k in self._select_tabulated_ks()}
        central_draws = [select_central_draw(draws.mixture) for draws in draws_by_k.values()]
        modes_given_k = count_modes_by_k(self.dataset, self.mixtures)
        k_posterior = self.fit.record.k_posterior or {self.k: 1.0}
        labels, expected_vi = self._point_partition
        coclustering, coclustering_labels = compute_coclustering(
            self.rows, self.predictive_mixtures, labels, self._imputed_first_column
        )
        return MixtureSummary(
            densities=compute_densities(self.dataset, self.predictive_mixtures, central_draws),
            modes=average_mode_counts(modes_given_k, k_posterior) if modes_given_k else None,
            modes_given_k=modes_given_k,
            components={k: self.tabulate_components(k) for k in draws_by_k},
            outliers={k: self._list_outliers(draws) for k, draws in draws_by_k.items()},
            log_likelihood={
                k: estimate_max_log_likelihood(draws) + self._standardization_offset
                for k, draws in draws_by_k.items()
            },
            checks=[
                run_predictive_check(self.rows, self.predictive_mixtures, column, self.dataset.truncated)
                for column in range(len(self.dataset.columns))
            ],
            partition=Partition(
                sizes=np.bincount(labels, self.rows.weights)[1:].round().astype(int).tolist(),
                expected_vi=expected_vi,
                coclustering=coclustering.tolist(),
                coclustering_labels=coclustering_labels.tolist(),
            ),
        )

    def _select_mixtures(self, k: int) -> Mixture:
        return remove_padding(self.mixtures[self.mixtures.k == k])

    def _select_tabulated_ks(self) -> list[int]:
        """Return the `preferred_ks`, followed by the other K in the fit's set in order of decreasing support."""
        record = self.fit.record
        support = record.k_posterior or record.k_scores or {}
        ranked_ks = dict.fromkeys(self.preferred_ks + sorted(record.k_set or [], key=lambda k: -support[k]))
        return [k for k in ranked_ks if k in self.available_ks][:MAX_TABULATED_K_COUNT]

    def _list_outliers(self, draws: RelabeledDraws) -> list[list[Outlier]]:
        """Return the ids and values of the rows in each component that consists of outliers."""
        dataset = self.dataset
        return [
            [
                Outlier(id=str(dataset.ids[dataset.input_indices[row]]), values=dataset.values[row].tolist())
                for row in np.flatnonzero(np.isin(self.distinct_row_indices, distinct_indices))
            ]
            for distinct_indices in find_outlier_components(draws)
        ]

    @cached_property
    def _standardization_offset(self) -> float:
        """Minus the log Jacobian, which converts a log likelihood from the data's units to those of `Observations`."""
        rows = self.rows
        scaling = self.fit.scaling or create_observations(self.dataset).scaling
        offset = 0.0
        for column, derivatives in enumerate(scaling.differentiate(rows.values).T):
            is_continuous = self.mixtures.distribution.get_part(column).is_continuous
            has_density = (rows.lower[:, column] == rows.upper[:, column]) & is_continuous
            offset -= rows.weights[has_density] @ np.log(derivatives[has_density])
        return offset

    @property
    def _imputed_first_column(self) -> np.ndarray:
        values = self.rows.values[:, 0]
        return np.nan_to_num(values, nan=np.nanmean(values))

    @cached_property
    def _point_partition(self) -> tuple[np.ndarray, float]:
        """The cluster (r,) of each distinct row, numbered from 1 by mean, and the expected VI in bits."""
        labels, expected_vi = estimate_point_partition(
            self.rows, self.predictive_mixtures, self.get_relabeled_draws()
        )
        sizes = np.bincount(labels, self.rows.weights)
        occupied = np.flatnonzero(sizes)
        means = (
            np.bincount(labels, self.rows.weights * self._imputed_first_column)[occupied] / sizes[occupied]
        )
        new_labels = np.zeros(len(sizes), np.int64)
        new_labels[occupied[np.argsort(means)]] = np.arange(1, len(occupied) + 1)
        return new_labels[labels], expected_vi
