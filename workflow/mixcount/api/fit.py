"""One backend's result on one dataset: what `mixcount.fit` returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mixcount.api import frames
from mixcount.errors import MixcountError
from mixcount.postprocessing.component_table import convert_to_component
from mixcount.postprocessing.density import evaluate_density
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.mixture_summarizer import MixtureSummarizer
from mixcount.postprocessing.structural_mixture import get_mixture_class
from mixcount.preprocessing.rows import Rows
from mixcount.storage import tables
from mixcount.storage.analysis import FitResult, FitSummary
from mixcount.storage.schema import FitDetails

if TYPE_CHECKING:
    import pandas as pd


class Fit:
    """The result of one backend. Summaries of its mixtures are computed lazily.

    If the backend returns groupings, K counts groups, and the components in the tables are those groups.
    """

    def __init__(self, result: FitResult) -> None:
        self.result, self.dataset, self.draws = result, result.dataset, result.draws
        self.record = record = result.record
        self.status, self.reason, self.counts = record.status, record.reason, record.counts
        self.k, self.k_posterior, self.k_scores = record.k, record.k_posterior, record.k_scores
        self.k_draws = result.draws.get("K")
        self.diagnostics, self.seconds = record.diagnostics, record.seconds
        self._grouped_by_k: dict[int, GroupedMixture] = {}

    @cached_property
    def details(self) -> FitDetails | None:
        """The contents of details.json; None unless the status is `ok`."""
        details = self.result.details
        if details is None or details.mixture is not None or self.result.mixture is None:
            return details
        return details.model_copy(update={"mixture": self.summarizer.build_summary()})

    @property
    def summary(self) -> FitSummary:
        """The record, details and log: the input of the verdict and the report."""
        return FitSummary(self.record, self.details, self.result.log)

    @cached_property
    def summarizer(self) -> MixtureSummarizer:
        """The object that summarizes this fit's mixtures."""
        if self.result.mixture is None:
            cause = "it returned no mixtures of its K" if self.status == "ok" else self.reason
            raise MixcountError(f"{self.record.backend} has no components to show: {cause}")
        return MixtureSummarizer(self.result)

    def components(self, k: int | None = None) -> "pd.DataFrame":
        """Return each component's weight, size and parameters, in the data's units, with their intervals."""
        if self.result.groupings:
            table = [
                convert_to_component(group, len(self.dataset.columns))
                for group in self._get_grouped_mixture(k).groups
            ]
        else:
            table = self.summarizer.tabulate_components(k)
        frame = frames.to_frame(tables.tabulate_components({len(table): table}, self.dataset.columns))
        return frame.drop(columns="k").set_index("component").dropna(axis="columns", how="all")

    def memberships(self, k: int | None = None) -> "pd.DataFrame":
        """Return a row per input row, indexed by id: its values, p_1 to p_K, `component` (argmax) and `cluster`."""
        columns = tables.tabulate_component_memberships(
            self.dataset.drop_sufficient_statistics(),
            self._get_grouped_mixture(k).memberships,
            self._clusters,
        )
        return frames.to_indexed_frame(columns, "component", "cluster")

    @property
    def partition(self) -> "pd.Series":
        """Each input row's cluster in the partition of minimum expected variation of information, or its group."""
        ids = self.dataset.ids
        columns = {
            "id": ids,
            "cluster": tables.expand_column(self._clusters, self.dataset.input_indices, len(ids)),
        }
        return frames.to_indexed_frame(columns, "cluster").rename_axis(self.dataset.id_name)["cluster"]

    def density(self, points: Any) -> np.ndarray:
        """Return the density or mass (m,) at `points`, in the data's units and averaged over a sampler's K."""
        mixture = (
            self._get_grouped_mixture().mixture
            if self.result.groupings
            else self.summarizer.predictive_mixtures
        )
        values, finite_indices = self._parse_points(points)
        result = np.where(np.isnan(values).any(axis=1), np.nan, 0.0)
        result[finite_indices] = evaluate_density(Rows.from_values(values[finite_indices]), mixture)
        return result

    def membership(self, points: Any, k: int | None = None) -> "pd.DataFrame":
        """Return p_1 to p_K and `component` (argmax) for `points`; NA if a point is missing or has density 0."""
        grouped = self._get_grouped_mixture(k)
        values, finite_indices = self._parse_points(points)
        probabilities = grouped.predict_memberships(Rows.from_values(values[finite_indices]))
        is_possible = ~np.isnan(probabilities[:, 0])
        columns = {
            name: tables.expand_column(column, finite_indices[is_possible], len(values))
            for name, column in tables.tabulate_probabilities(probabilities[is_possible]).items()
        }
        return frames.copy_index(points, frames.to_frame(columns).astype({"component": "Int64"}))

    @property
    def _clusters(self) -> np.ndarray:
        return self._get_grouped_mixture().assignments if self.result.groupings else self.summarizer.clusters

    def _get_grouped_mixture(self, k: int | None = None) -> GroupedMixture:
        """Return the groups at one K, or else the components. For groups, the default is the K that the user gave."""
        groupings = self.result.groupings
        if not groupings:
            return self.summarizer.group_components(k)
        k = k or self.dataset.k or self.k or 0
        if k not in groupings:
            raise MixcountError(
                f"This fit has no {k} groups: choose from {sorted(groupings)}, or fit with k={k}."
            )
        if k not in self._grouped_by_k:
            self._grouped_by_k[k] = get_mixture_class(self.dataset)(
                self.dataset, groupings[k], seed=self.record.seed
            )
        return self._grouped_by_k[k]

    def _parse_points(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `points` as an array (m, d), and the indices of its finite rows."""
        names = list(self.dataset.columns)
        error_message = f"Give the points as numbers in {len(names)} column(s): {', '.join(names)}."
        try:
            values = np.asarray(frames.select_columns(points, names), float)
        except TypeError, ValueError:
            raise MixcountError(error_message) from None
        values = values.reshape(-1, 1) if values.ndim < 2 and len(names) == 1 else np.atleast_2d(values)
        if values.shape[1:] != (len(names),):
            raise MixcountError(error_message)
        return values, np.flatnonzero(np.isfinite(values).all(axis=1))

    def __repr__(self) -> str:
        if self.status != "ok":
            return f"<Fit {self.record.backend}: {self.status}: {self.reason}>"
        probability = f", probability {self.k_posterior[self.k]:.2f}" if self.k_posterior and self.k else ""
        warning = "" if self.record.is_reliable else ", NOT CONVERGED"
        return f"<Fit {self.record.backend}: K = {self.k}{probability}, n = {self.record.n}{warning}>"

    def _repr_html_(self) -> str:
        from mixcount.report.page import render_fit

        return render_fit(self.record.backend, self.summary)
