"""Scatter plots of pairs of columns, with a probability ellipse for each normal component."""

from itertools import combinations

import numpy as np

from mixcount.report.colors import GRAY
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.densities import compute_column_ranges, describe_data_caveats, draw_fit_line
from mixcount.report.figures.density_range import DensityRange
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, Panel
from mixcount.report.views import DatasetView, FitView
from mixcount.storage.schema import Component

ELLIPSE_RADIUS = np.sqrt(-2 * np.log(0.1))  # the Mahalanobis radius that contains 90% of a bivariate normal


def plot_pairs(view: DatasetView) -> Figure:
    """Return one panel per fit for two columns, and otherwise one panel per pair of columns for the primary fit."""
    column_count = len(view.dataset.columns)
    if column_count == 1 or (view.grouped_mixture and not view.primary_fit):
        return EMPTY_FIGURE
    column_ranges = compute_column_ranges(view)
    fits = view.mixture_fits if column_count == 2 and view.mixture_fits else [view.primary_fit]
    points = np.array(view.dataset.points, float)
    panels = [
        _build_pair_panel(view, points, column_ranges, list(columns), fit)
        for fit in fits
        for columns in combinations(range(len(column_ranges)), 2)
    ]
    caption = "The data, two columns at a time."
    if view.primary_fit:
        caption += " Each ellipse contains 90% of a component, and is numbered as in the component tables."
    if len(points) < view.dataset.n:
        caption += f" The points are {len(points):,} of the {view.dataset.n:,} observations."
    return Figure(panels, caption, note=describe_data_caveats(view, column_ranges))


def _build_pair_panel(
    view: DatasetView,
    points: np.ndarray,
    column_ranges: list[DensityRange],
    columns: list[int],
    fit: FitView | None,
) -> Panel:
    """Return a scatter plot of two `columns` of `points` (n, d), with the ellipses of `fit` unless it is None."""
    x_column, y_column = columns
    x_range, y_range = column_ranges[x_column], column_ranges[y_column]
    alt = f"{y_range.name} against {x_range.name}"
    if fit is None:
        canvas = Canvas(x_range.axis, y_range.axis, "The data", height=140)
        canvas.draw_dots(points[:, x_column], points[:, y_column], GRAY, 2.4)
        return canvas.build_panel(f"{alt}.")
    k = (view.primary_k if fit is view.primary_fit else fit.record.k) or 0
    canvas = Canvas.from_fit(fit, x_range.axis, y_range.axis, f"K = {k}: {fit.count_description}", height=140)
    canvas.draw_dots(points[:, x_column], points[:, y_column], GRAY, 2.4)
    for number, component in enumerate(fit.mixture.components.get(k, []), 1):
        if component.center:
            draw_fit_line(canvas, fit, *compute_ellipse(component, columns))
            canvas.draw_badge(component.center[x_column], component.center[y_column], str(number), fit.color)
    return canvas.build_panel(f"{alt}, with an ellipse for each component.")


def compute_ellipse(component: Component, columns: list[int]) -> np.ndarray:
    """Return points (2, 49) on the contour that contains 90% of the component's marginal in two `columns`."""
    covariance = np.array(component.covariance)[np.ix_(columns, columns)]
    sds = np.sqrt(np.diag(covariance))
    angles = np.linspace(0, 2 * np.pi, 49)
    # (cos t, cos(t - arccos r)) traces the unit contour of a standard bivariate normal with correlation r.
    phase = np.arccos(np.clip(covariance[0, 1] / sds[0] / sds[1], -1, 1))
    center = np.array(component.center)[columns, None]
    return center + ELLIPSE_RADIUS * sds[:, None] * np.cos([angles, angles - phase])
