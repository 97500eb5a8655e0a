"""The figures of a dataset at each detail level, by name."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from mixcount.formatting import format_count
from mixcount.report.figures import k_distributions
from mixcount.report.figures.circular_histogram import plot_circular_histogram
from mixcount.report.figures.coclustering import plot_coclustering
from mixcount.report.figures.column import get_column_type
from mixcount.report.figures.comparison import plot_comparison
from mixcount.report.figures.densities import plot_densities
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, Panel
from mixcount.report.figures.group_style import RUNNER_UP_STYLE
from mixcount.report.figures.histogram import plot_histogram
from mixcount.report.figures.marker_pairs import plot_marker_pairs
from mixcount.report.figures.pairs import plot_pairs
from mixcount.report.figures.predictive import plot_predictive_checks
from mixcount.report.figures.profile import plot_profile, plot_shares
from mixcount.report.figures.regressions import plot_regressions
from mixcount.report.figures.scatter import plot_scatter
from mixcount.report.figures.scores import build_score_panel, plot_scores
from mixcount.report.figures.splits import plot_splits
from mixcount.report.figures.structure import plot_covariates, plot_labels, plot_outcomes, plot_samples
from mixcount.report.figures.traces import plot_parameter_posteriors, plot_traces
from mixcount.report.views import DatasetView, FitView

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

DetailLevel = Literal["full", "brief", "table"]
PlotFunctions = dict[str, Callable[[DatasetView], Figure]]


def _choose_plot_function(mixture: GroupedMixture) -> Callable[..., Figure]:
    """Return the function that plots the data and the groups for the column types of `mixture`."""
    dataset = mixture.dataset
    if dataset.design:
        return plot_regressions
    column_types = [get_column_type(dataset, column) for column in range(len(dataset.columns))]
    if len(column_types) == 1:
        return plot_circular_histogram if column_types == ["angle"] else plot_histogram
    is_discrete = not any(part.is_continuous for part in mixture.distribution.parts)
    return plot_profile if is_discrete and set(column_types) <= {"category", "rating"} else plot_scatter


def _is_projected(mixture: GroupedMixture) -> bool:
    """Return whether the figure of the groups is a projection of more than two columns."""
    return _choose_plot_function(mixture) is plot_scatter and len(mixture.dataset.columns) > 2


def _plot_groups(view: DatasetView) -> Figure:
    mixture = view.grouped_mixture
    return _choose_plot_function(mixture)(mixture) if mixture else EMPTY_FIGURE


def _plot_profile(view: DatasetView) -> Figure:
    """Return the profile plot, unless the figure of the groups already shows every column."""
    mixture = view.grouped_mixture
    return plot_profile(mixture) if mixture and _is_projected(mixture) else EMPTY_FIGURE


def _plot_marker_pairs(view: DatasetView) -> Figure:
    """Return the plots of pairs of columns, unless the figure of the groups is in the columns' own units."""
    mixture = view.grouped_mixture
    return plot_marker_pairs(mixture) if mixture and _is_projected(mixture) else EMPTY_FIGURE


def _plot_shares(view: DatasetView) -> Figure:
    return plot_shares(view.grouped_mixture) if view.grouped_mixture else EMPTY_FIGURE


def _plot_runner_up(view: DatasetView) -> Figure:
    """Return the figure of the groups for the runner-up, which under --k may be the verdict's K."""
    if not (mixture := view.runner_up):
        return EMPTY_FIGURE
    role = "The answer" if mixture.k == view.verdict.k else "The runner-up"
    group_count = format_count(mixture.k, "group")
    figure = _choose_plot_function(mixture)(mixture, RUNNER_UP_STYLE, f"{role}: {group_count}")
    caption = f"The same data, fitted as {group_count}."
    if mixture.k > 1:
        caption += " They have letters, since they are not the groups above."
    if _is_projected(mixture):
        caption += " The axes are chosen for this fit."
    return replace(figure, panels=figure.panels[:1], caption=caption)


# A figure's file is named DATASET-KEY, so a key must not contain a hyphen.
RESULT_FIGURES: PlotFunctions = {
    "groups": _plot_groups,
    "profile": _plot_profile,
    "shares": _plot_shares,
    "labels": plot_labels,
    "covariates": plot_covariates,
    "outcomes": plot_outcomes,
    "samples": plot_samples,
}
EVIDENCE_FIGURES: PlotFunctions = {
    "comparison": plot_comparison,
    "markers": _plot_marker_pairs,
    "splits": plot_splits,
    "support": k_distributions.plot_support,
    "rival": _plot_runner_up,
    "posterior": k_distributions.plot_posteriors,
    "scores": plot_scores,
    "counts": k_distributions.plot_alternative_counts,
    "sensitivity": k_distributions.plot_prior_sensitivity,
    "density": plot_densities,
    "pairs": plot_pairs,
    "coclustering": plot_coclustering,
    "predictive": plot_predictive_checks,
    "traces": plot_traces,
    "parameters": plot_parameter_posteriors,
}
EXPORTED_FIGURES = frozenset({*RESULT_FIGURES, "comparison"})  # also written as PDF and PNG
FIGURES_BY_DETAIL_LEVEL: dict[DetailLevel, PlotFunctions] = {
    "full": RESULT_FIGURES | EVIDENCE_FIGURES,
    "brief": RESULT_FIGURES,
    "table": {},
}


def plot_dataset(view: DatasetView, detail_level: DetailLevel) -> dict[str, Figure]:
    """Return the figures of `detail_level` by name, omitting those for which no fit has results."""
    figures = {name: plot(view) for name, plot in FIGURES_BY_DETAIL_LEVEL[detail_level].items()}
    return {name: figure for name, figure in figures.items() if figure.panels}


def plot_main_figure(view: DatasetView) -> Figure:
    """Return the figure that opens the report: the methods' comparison if there is one, and otherwise the groups."""
    return plot_comparison(view) if view.is_comparison else _plot_groups(view)


def plot_fit(fit: FitView) -> Panel | None:
    """Return a panel of the fit's probabilities of K or of its scores, or None if the fit has no results."""
    if not fit.succeeded:
        return None
    if posterior := fit.record.k_posterior:
        k_range = k_distributions.compute_k_range([posterior])
        y_max = k_distributions.compute_max_error_bar(fit)
        return k_distributions.build_posterior_panel(fit, [], k_range, y_max)
    if fit.is_calibrated:
        return k_distributions.build_support_panel(
            fit.k_probabilities, fit.record.k, [], "Probability of each number"
        )
    return build_score_panel(fit, [fit])
