"""Several fits of one dataset, with their verdict: what `mixcount.compare` and `mixcount.load` return."""

import html
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mixcount.api import frames
from mixcount.api.fit import Fit
from mixcount.errors import MixcountError
from mixcount.execution.evaluation import add_alternatives, evaluate_analysis
from mixcount.io.options import DataOptions
from mixcount.postprocessing import structural_tables, tables
from mixcount.postprocessing.coefficients import build_coefficient_columns
from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.postprocessing.fit_indices import build_fit_index_columns
from mixcount.postprocessing.fit_selection import select_grouped_mixture
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.prediction import assign_dataset_intervals
from mixcount.postprocessing.structural_mixture import CovariateMixture
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.new_rows import read_new_rows
from mixcount.preprocessing.new_units import read_new_units
from mixcount.progress import show_interactive_status
from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis
from mixcount.storage.files import write_text
from mixcount.storage.schema import DatasetRecord, Verdict
from mixcount.storage.tables import Columns

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd


class Comparison:
    """The `fits` of one dataset by label, and their `verdict`. A method's `k` selects another number of groups."""

    def __init__(
        self,
        dataset: Dataset,
        fits: dict[str, Fit],
        description: DatasetRecord | None = None,
        verdict: Verdict | None = None,
    ) -> None:
        self.dataset, self.fits = dataset, fits
        summaries = {label: fit.summary for label, fit in fits.items()}
        description = description or describe_dataset(dataset)
        results = {label: fit.result for label, fit in fits.items()}
        self.analysis = Analysis(description, summaries, results.__getitem__)
        self.verdict = verdict or decide_verdict(self.analysis)
        self.stored_result: DatasetResult | None = None  # set by `load`
        self._grouped_by_k: dict[int | None, GroupedMixture] = {}

    def get_grouped_mixture(self, k: int | None = None) -> GroupedMixture:
        """Return the mixture with `k` groups from which the tables are computed; by default, the verdict's."""
        stored = self.stored_result.grouped_mixture if self.stored_result else None
        if stored is not None and k in (None, stored.k):
            return stored
        if k not in self._grouped_by_k:
            self._grouped_by_k[k] = select_grouped_mixture(self.analysis, self.verdict, k)
        return self._grouped_by_k[k]

    def _tabulate(self, build_columns: Callable[[GroupedMixture], Columns], k: int | None) -> Columns:
        """Return a table of the mixture with `k` groups, whose estimates are computed at their first use."""
        with show_interactive_status("computing the estimates"):
            return build_columns(self.get_grouped_mixture(k))

    def groups(self, k: int | None = None) -> "pd.DataFrame":
        """Return a row per group, numbered from 1 by the first column: its share, size and parameters."""
        table = frames.to_frame(self._tabulate(tables.build_group_columns, k))
        return table.set_index(table["group"].to_numpy())

    def memberships(self, k: int | None = None) -> "pd.DataFrame":
        """Return a row per input row, indexed by id: p_1 to p_K and `group`, which is 0 for an outlier."""
        return frames.to_indexed_frame(self._tabulate(tables.build_membership_columns, k), "group")

    def predict(self, points: Any, k: int | None = None) -> "pd.DataFrame":
        """Return p_1 to p_K, `group` and `unusual` for new rows, given like `data`. Columns are matched by name."""
        table = frames.to_indexed_frame(self.tabulate_predictions(points, k), "group")
        has_id_column = table.index.name == self.dataset.id_name != "row"
        return table if has_id_column else frames.copy_index(points, table)

    def tabulate_predictions(self, points: Any, k: int | None = None, **overrides: Any) -> Columns:
        """Return the columns of `predict` as arrays. `overrides` replace data options of the fitted dataset."""
        dataset = self.dataset
        options = DataOptions.model_validate(
            dict(dataset.reader_options) | {"id": dataset.id_name, "period": dataset.period} | overrides
        )
        points = frames.ensure_rows(points, len(dataset.columns))
        if dataset.design:
            new_rows = read_new_units(points, dataset.design, options)
        else:
            new_rows = read_new_rows(
                points,
                dataset.columns,
                dataset.categories,
                options,
                dataset.missing_codes,
                dataset.input_columns,
                dataset.get_structural_columns("covariate"),
            )
        grouped = self.get_grouped_mixture(k)
        probabilities, is_unusual = grouped.predict(assign_dataset_intervals(dataset, new_rows))
        if new_rows.covariates and isinstance(grouped, CovariateMixture):
            probabilities = grouped.condition_memberships(probabilities, list(new_rows.covariates))
        valid_indices = np.flatnonzero(~np.isnan(probabilities[:, 0]))
        columns = tables.build_assignment_columns(
            probabilities[valid_indices], new_rows.id_name, new_rows.ids, valid_indices
        )
        return columns | {"unusual": is_unusual}

    def cutoffs(self, k: int | None = None) -> "pd.DataFrame":
        """Return the cut-off between each two adjacent groups of univariate data, with sensitivity and specificity."""
        return frames.to_frame(self._tabulate(tables.build_cutoff_columns, k))

    def shares(self, k: int | None = None) -> "pd.DataFrame":
        """Return each group's mixing proportion at each level of `share_by`, with a test of homogeneity."""
        return frames.to_frame(self._tabulate(tables.build_share_columns, k))

    def covariates(self, k: int | None = None) -> "pd.DataFrame":
        """Return each term's effect on the log odds of each group against group 1, with its odds ratio and p-value."""
        return frames.to_frame(self._tabulate(structural_tables.build_covariate_columns, k))

    def outcomes(self, k: int | None = None) -> "pd.DataFrame":
        """Return each outcome's mean in each group under the BCH correction, with a test of equality."""
        return frames.to_frame(self._tabulate(structural_tables.build_outcome_columns, k))

    def samples(self, k: int | None = None) -> "pd.DataFrame":
        """Return each group's mixing proportion in each sample of `sample_id`."""
        return frames.to_frame(self._tabulate(structural_tables.build_sample_columns, k))

    def coefficients(self, k: int | None = None) -> "pd.DataFrame":
        """Return a row per group and term of a regression or a trajectory, with standard errors and intervals."""
        return frames.to_frame(self._tabulate(build_coefficient_columns, k))

    def criteria(self) -> "pd.DataFrame":
        """Return a row per model and K: log likelihood, parameters, AIC, BIC, ICL, entropy and smallest size."""
        return frames.to_frame(tables.build_criterion_columns(self.analysis)).infer_objects()

    def fit_indices(self) -> "pd.DataFrame":
        """Return a row per K of the reported model: log likelihood, criteria (smaller is better), entropy and BLRT."""
        return frames.to_frame(build_fit_index_columns(self.analysis))

    @property
    def log_likelihood(self) -> float:
        """The log likelihood, on all rows, of the fit that the tables describe."""
        return self.get_grouped_mixture().log_likelihood

    def plot(self) -> "matplotlib.figure.Figure":
        """Return the figure that opens the report: every method's answer if several were named, else the groups."""
        from mixcount.report.figures.export import create_pyplot_figure
        from mixcount.report.figures.registry import plot_main_figure
        from mixcount.report.page import build_views

        with show_interactive_status("plotting"):
            (view,) = build_views([self._result])
            figure = plot_main_figure(view)
        if not figure.panels:
            raise MixcountError(view.failure_reason)
        return create_pyplot_figure(figure.panels, figure.column_count)

    @cached_property
    def _result(self) -> DatasetResult:
        return self.stored_result or evaluate_analysis(self.analysis, self.verdict, include_runner_up=False)

    @cached_property
    def _report_html(self) -> str:
        from mixcount.report.page import render_page

        with show_interactive_status("writing the report"):
            return render_page([add_alternatives(self._result)])  # a run of many datasets stores none

    def to_html(self, path: Path | str) -> Path:
        """Write the report as one self-contained page, and return its path."""
        path = Path(path).expanduser()
        write_text(self._report_html, path)
        return path

    def __repr__(self) -> str:
        return "\n".join([self.verdict.text, *(f"  {label}: {fit!r}" for label, fit in self.fits.items())])

    def _repr_html_(self) -> str:
        # The iframe isolates the report's CSS from the notebook's.
        style = "width:100%;height:720px;border:0;background:white"
        page = html.escape(self._report_html)
        return f'<iframe title="mixcount report" sandbox style="{style}" srcdoc="{page}"></iframe>'
