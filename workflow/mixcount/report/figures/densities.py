"""Histograms of the data with each fit's marginal density."""

import numpy as np
from numpy.typing import ArrayLike

from mixcount.formatting import format_count, format_level
from mixcount.report.colors import LIGHT_GRAY, MUTED_COLOR, WARNING_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.density_range import DensityRange, compute_density_range
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, join_sentences
from mixcount.report.figures.histogram import MAX_RUG_VALUES
from mixcount.report.figures.scale import OFF_AXIS_CAPTION
from mixcount.report.views import DatasetView, FitView

MAX_PLOTTED_COLUMNS = 5


def plot_densities(view: DatasetView) -> Figure:
    """Return one panel per fit for univariate data, and otherwise one panel per column with all fits overlaid."""
    if not view.mixture_fits:
        # The data alone are plotted only if there is no figure of the groups.
        return EMPTY_FIGURE if view.grouped_mixture else _plot_by_column(view)
    return _plot_by_column(view) if len(view.dataset.columns) > 1 else _plot_by_fit(view)


def _plot_by_fit(view: DatasetView) -> Figure:
    (column_range,) = compute_column_ranges(view)
    y_max = _compute_y_max(column_range, view.mixture_fits, 0)
    panels = []
    for fit in view.mixture_fits:
        subtitle = f"K = {fit.record.k}: {fit.count_description}"
        canvas = Canvas.from_fit(fit, column_range.axis, Axis(-0.06 * y_max, y_max), subtitle, height=90)
        _draw_histogram(canvas, column_range, y_max)
        _draw_density(canvas, fit, 0, column_range, with_band=True)
        panels.append(canvas.build_panel(f"its density over a histogram of {column_range.name}."))
    caption = "The data, in grey, and each method's density."
    if any(fit.mixture.densities[0].low for fit in view.mixture_fits):
        level = format_level(view.dataset.confidence)
        caption += f" A sampler's density averages over K and has a pointwise {level} credible band."
    return Figure(panels, caption, note=describe_data_caveats(view, [column_range]))


def _plot_by_column(view: DatasetView) -> Figure:
    column_ranges = compute_column_ranges(view)
    fits, primary_fit = view.mixture_fits, view.primary_fit
    panels = []
    for column, column_range in enumerate(column_ranges):
        y_max = _compute_y_max(column_range, fits, column)
        canvas = Canvas(column_range.axis, Axis(-0.06 * y_max, y_max), height=90)
        _draw_histogram(canvas, column_range, y_max)
        canvas.add_legend([(fit.display_name, fit.color) for fit in fits])
        for fit in sorted(fits, key=lambda fit: fit is primary_fit):  # the primary fit is drawn on top
            _draw_density(canvas, fit, column, column_range, with_band=fit is primary_fit)
        alt = f"A histogram of {column_range.name}, with the densities of {format_count(len(fits), 'fit')}."
        panels.append(canvas.build_panel(alt))
    caption = "The data, in grey" + (", and each method's density in its colour." if fits else ".")
    if primary_fit and primary_fit.mixture.densities[0].low:
        level = format_level(view.dataset.confidence)
        caption += f" The band is the pointwise {level} credible interval of {primary_fit.label}."
    return Figure(
        panels, caption + describe_dashed_lines(fits), note=describe_data_caveats(view, column_ranges)
    )


def compute_column_ranges(view: DatasetView) -> list[DensityRange]:
    """Return the plotted range of each of the first `MAX_PLOTTED_COLUMNS` columns."""
    return [
        compute_density_range(
            view.dataset, column, [fit.mixture.densities[column] for fit in view.mixture_fits]
        )
        for column in range(min(len(view.dataset.columns), MAX_PLOTTED_COLUMNS))
    ]


def _compute_y_max(column_range: DensityRange, fits: list[FitView], column: int) -> float:
    """Return the upper limit of the y axis. Densities are clipped at twice the tallest bar, so bars stay legible."""
    max_bar_height = max(column_range.histogram.density)
    densities = [fit.mixture.densities[column] for fit in fits]
    curve_heights = [
        y
        for density in densities
        for x, y in zip(density.x, density.high or density.mean, strict=True)
        if column_range.low < x < column_range.high
    ]
    if column_range.is_censored and curve_heights:  # the bar at a censoring limit is clipped too
        max_bar_height = min(max_bar_height, 1.4 * max(curve_heights))
    return 1.12 * min(max([max_bar_height, *curve_heights]), 2 * max_bar_height)


def _draw_histogram(canvas: Canvas, column_range: DensityRange, y_max: float) -> None:
    edges, heights = column_range.histogram.edges, column_range.histogram.density
    canvas.draw_rectangles((edges[:-1], edges[1:]), (0, heights), LIGHT_GRAY)
    if len(rug := np.unique(column_range.inliers)) <= MAX_RUG_VALUES:
        canvas.draw_segments((rug, rug), (-0.05 * y_max, -0.01 * y_max), MUTED_COLOR, 0.5)
    canvas.add_footnote(column_range.off_axis_note, WARNING_COLOR)


def _draw_density(
    canvas: Canvas, fit: FitView, column: int, column_range: DensityRange, with_band: bool
) -> None:
    density = fit.mixture.densities[column]
    x = np.array(density.x)
    start, stop = np.searchsorted(x, [column_range.low, column_range.high]).tolist()
    visible = slice(max(start - 1, 0), stop + 1)  # one point beyond each limit, so that the line reaches it
    if with_band and density.low and density.high:
        canvas.draw_band(x[visible], density.low[visible], density.high[visible], fit.color, 0.2)
    draw_fit_line(canvas, fit, x[visible], density.mean[visible])


def draw_fit_line(canvas: Canvas, fit: FitView, x: ArrayLike, y: ArrayLike) -> None:
    """Draw a line in the color of `fit`, dashed if the fit has flags."""
    canvas.draw_line(x, y, fit.color, 1.1, dashes=(4, 2) if fit.flags else ())


def describe_dashed_lines(fits: list[FitView]) -> str:
    """Return a sentence to append to a caption if `draw_fit_line` dashes any of `fits`, and otherwise ""."""
    return " A dashed line is a fit that carries a warning." if any(fit.flags for fit in fits) else ""


def describe_data_caveats(view: DatasetView, column_ranges: list[DensityRange]) -> str:
    """Return caption sentences on omitted columns, off-axis values, censoring and measurement error."""
    dataset = view.dataset
    plotted_count, column_count = len(column_ranges), len(dataset.columns)
    return join_sentences(
        {
            f"Shown for {plotted_count} of the {column_count} columns.": plotted_count < column_count,
            OFF_AXIS_CAPTION: any(column_range.off_axis_note for column_range in column_ranges),
            "Censored values are plotted at their limit, in a bar that may be clipped.": dataset.censored,
            "The densities exclude measurement error, so they are narrower than the data.": (
                "errors" in dataset.features and view.mixture_fits
            ),
        }
    )
