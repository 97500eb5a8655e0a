"""The figures of known labels, covariates, outcomes and samples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_level
from mixcount.postprocessing.structural_mixture import StructuralResults, get_structure
from mixcount.report.colors import MUTED_COLOR, get_group_color
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.column import ColumnObservations, get_column_type
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, Panel
from mixcount.report.figures.group_style import PRIMARY_STYLE
from mixcount.report.figures.profile import PERCENT_TICKS
from mixcount.report.structure import compute_label_counts, flag_labeled_rows, has_conditions
from mixcount.report.views import DatasetView
from mixcount.storage.schema import Estimate

if TYPE_CHECKING:
    from mixcount.postprocessing.covariates import ShareCurve

_SHARE_AXIS = Axis(-0.03, 1.03, "share", PERCENT_TICKS)
_MAX_LABEL_COLUMNS = 3


def plot_labels(view: DatasetView) -> Figure:
    """Return each group's share of the labeled and the unlabeled rows, and their quartiles in the first columns."""
    mixture, labels = view.grouped_mixture, _get_structure(view)[0].labels
    if not (mixture and labels):
        return EMPTY_FIGURE
    is_labeled, dataset = flag_labeled_rows(mixture), mixture.dataset
    row_sets = [indices for mask in (is_labeled, ~is_labeled) if len(indices := np.flatnonzero(mask))]
    set_names = ["labelled rows", "unlabelled rows"][: len(row_sets)]
    group_names = [label or f"group {group}" for group, label in enumerate(labels, 1)]
    shares = [
        [Estimate(value=share) for share in counts / counts.sum()]
        for counts in compute_label_counts(mixture)[: len(row_sets)]
    ]
    panels = [_build_interval_panel(shares, set_names, _SHARE_AXIS, group_names=group_names)]
    caption = "Each group's share of the labelled and of the unlabelled rows."
    columns = [
        j for j in range(len(dataset.columns)) if get_column_type(dataset, j) not in ("category", "angle")
    ]
    for column in columns[:_MAX_LABEL_COLUMNS]:
        samples = [ColumnObservations.from_mixture(mixture, column, indices) for indices in row_sets]
        quartiles = [
            [_compute_quartiles(sample[sample.groups == group]) for group in range(1, mixture.k + 1)]
            for sample in samples
        ]
        y_axis = _fit_axis(quartiles, dataset.columns[column])
        panels.append(_build_interval_panel(quartiles, set_names, y_axis, group_names=group_names))
    if columns:
        caption += " Then the median and quartiles of its rows, which agree if the labelled rows are typical."
    return Figure(panels, caption)


def plot_covariates(view: DatasetView) -> Figure:
    """Return the curve of the only numeric covariate, and the log odds ratios unless that is the only term."""
    structure, level = _get_structure(view)
    if not (model := structure.covariates):
        return EMPTY_FIGURE
    slopes = [effect for effect in model.effects if effect.covariate]
    terms = list(dict.fromkeys(effect.term for effect in slopes))
    panels, captions = [], []
    if curve := model.curve:
        panels.append(_build_curve_panel(curve))
        others = ", with the other covariates at their means" if len(terms) > 1 else ""
        captions.append(f"Each group's share along {curve.covariate}{others}.")
    by_term = [[effect.estimate for effect in slopes if effect.term == term] for term in terms]
    if (len(terms) > 1 or not curve) and any(np.isfinite(effect.estimate.value) for effect in slopes):
        y_axis = _fit_axis(by_term, "log odds ratio", [0.0])
        panels.append(_build_interval_panel(by_term, terms, y_axis, first_group=2))
        captions.append("Each term's log odds ratio against group 1.")
    return Figure(panels, " ".join([*captions, f"Intervals are at {level}."]))


def plot_outcomes(view: DatasetView) -> Figure:
    """Return a panel for each outcome."""
    structure, level = _get_structure(view)
    panels = [
        _build_interval_panel(outcome.means, outcome.categories, _SHARE_AXIS, title=outcome.name)
        if outcome.categories
        else _build_interval_panel(outcome.means, [""], _fit_axis(outcome.means, "mean"), title=outcome.name)
        for outcome in structure.outcomes
        if any(np.isfinite(mean.value) for mean in outcome.means[0])
    ]
    return Figure(panels, f"Each outcome in every group, with its {level} interval.")


def plot_samples(view: DatasetView) -> Figure:
    """Return each sample's shares, unless the figure of the shares shows them."""
    structure, level = _get_structure(view)
    mixture, shares = view.grouped_mixture, structure.sample_shares
    if not (mixture and shares) or mixture.k == 1 or not has_conditions(mixture):
        return EMPTY_FIGURE
    panel = _build_interval_panel(shares.shares, shares.levels, _SHARE_AXIS)
    return Figure([panel], f"Each group's share of every sample, with its {level} interval.")


def _get_structure(view: DatasetView) -> tuple[StructuralResults, str]:
    """Return the structural results, and the confidence level as text."""
    if not (mixture := view.grouped_mixture):
        return StructuralResults(), ""
    return get_structure(mixture), format_level(mixture.dataset.confidence)


def _compute_quartiles(sample: ColumnObservations) -> Estimate:
    """Return the median with the quartiles as its interval; NaN for an empty `sample`."""
    if not len(sample.values):
        return Estimate(value=np.nan)
    low, median, high = np.quantile(
        sample.values, [0.25, 0.5, 0.75], weights=sample.weights, method="inverted_cdf"
    )
    return Estimate(value=median, low=low, high=high)


def _convert_to_array(estimates: list[list[Estimate]]) -> np.ndarray:
    """Return n lists of m estimates as an array (n, m, 3) of values, lower bounds and upper bounds."""
    return np.array([[(item.value, item.low, item.high) for item in row] for row in estimates], float)


def _fit_axis(estimates: list[list[Estimate]], name: str, included: Sequence[float] = ()) -> Axis:
    return Axis.from_values(np.r_[_convert_to_array(estimates).ravel(), included], name)


def _build_curve_panel(curve: ShareCurve) -> Panel:
    canvas = Canvas(Axis.from_limits(curve.x[0], curve.x[-1], curve.covariate), _SHARE_AXIS, height=120)
    for group, points in enumerate(_convert_to_array(curve.shares), 1):
        canvas.draw_band(curve.x, points[:, 1], points[:, 2], get_group_color(group), 0.2)
        canvas.draw_line(curve.x, points[:, 0], get_group_color(group), 1.2)
    canvas.add_legend(PRIMARY_STYLE.list_legend_entries(len(curve.shares)))
    return canvas.build_panel(f"A curve for each group, giving its share along {curve.covariate}.")


def _build_interval_panel(
    estimates: list[list[Estimate]],
    labels: Sequence[str],
    y_axis: Axis,
    first_group: int = 1,
    title: str = "",
    group_names: Sequence[str] = (),
) -> Panel:
    """Return a panel with a point and an interval for each of `estimates`, which are by label and then by group."""
    x_axis = Axis.from_labels(labels)
    canvas = Canvas(x_axis, y_axis, title, height=120)
    if first_group > 1:  # the reference group is at 0
        canvas.draw_segments((x_axis.low, x_axis.high), (0.0, 0.0), MUTED_COLOR, 0.5)
    by_group = _convert_to_array(estimates).transpose(1, 2, 0)
    for index, (values, low, high) in enumerate(by_group):
        x = np.arange(len(labels)) + 0.6 * ((index + 0.5) / len(by_group) - 0.5)
        canvas.draw_segments((x, x), (low, high), get_group_color(first_group + index), 0.8)
        canvas.draw_dots(x, values, get_group_color(first_group + index), 4 if len(labels) <= 12 else 3)
    groups = range(first_group, first_group + len(by_group))
    names = group_names or [f"group {group}" for group in groups]
    canvas.add_legend(list(zip(names, map(get_group_color, groups), strict=True)) if groups[-1] > 1 else [])
    return canvas.build_panel(f"A point for each group, giving its {y_axis.name}.")
