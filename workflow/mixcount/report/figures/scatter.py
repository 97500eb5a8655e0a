"""The scatter plot of multivariate data, colored by group."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_count
from mixcount.report.colors import MUTED_COLOR, WARNING_COLOR
from mixcount.report.figures.axis import Axis, strip_common_affixes
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.column import (
    ColumnObservations,
    has_varying_trials,
    is_discrete_response,
    subsample_indices,
)
from mixcount.report.figures.figure import Figure, Panel, join_sentences, truncate_text
from mixcount.report.figures.group_style import PRIMARY_STYLE, GroupStyle
from mixcount.report.figures.projection import MAX_Z_SCORE, build_features, compute_projection
from mixcount.report.figures.scale import ColumnScale, choose_scale, compute_limits

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_POINTS = 1500
MIN_POINTS_PER_GROUP = 10  # so that a subsample does not omit a rare group
MIN_POINTS_FOR_CENTERED_BADGE = 25  # a badge would cover a smaller group
MIN_CONFIDENT_MEMBERSHIP = 0.8  # a row with a lower maximum membership probability is drawn paler


def plot_scatter(mixture: GroupedMixture, style: GroupStyle = PRIMARY_STYLE, title: str = "") -> Figure:
    """Return a scatter plot of two columns, or of the first two discriminant coordinates of more."""
    dataset, row_indices = mixture.dataset, select_rows(mixture)
    groups, column_count = mixture.assignments[row_indices], len(dataset.columns)
    columns = np.flatnonzero(~np.isnan(dataset.values[row_indices]).all(axis=0)).tolist()
    values, scales = prepare_columns(mixture, row_indices, columns)
    if len(columns) == column_count == 2:
        points = np.column_stack([scale.to_positions(x) for scale, x in zip(scales, values.T, strict=True)])
        x_axis, y_axis = map(build_column_axis, scales)
        caption = "Each point is a row, in its group's colour."
    else:
        features, names = build_features(values, scales, groups > 0)
        points = features @ compute_projection(features, groups)
        x_axis, y_axis = (
            _build_projection_axis(points[:, index], groups, features, names, index) for index in range(2)
        )
        caption = (
            "Each point is a row, in its group's colour, on the linear combinations of all "
            f"{column_count} columns that best separate the groups."
            if mixture.k > 1
            else "Each point is a row, on the first two principal components of the "
            f"{column_count} standardised columns."
        )

    panel = build_scatter_panel(
        mixture, row_indices, points, (x_axis, y_axis), style, title, 140 if title else 160
    )
    is_confident = mixture.memberships[row_indices].max(axis=1) >= MIN_CONFIDENT_MEMBERSHIP
    is_complete = ~np.isnan(points).any(axis=1)
    caption = join_sentences(
        {
            caption: True,
            f"Paler points have a membership probability under {MIN_CONFIDENT_MEMBERSHIP:.0%}.": (
                not is_confident[groups > 0].all()
            ),
            "Crosses are outliers.": not groups.all(),
            f"Shown for {len(points):,} of the {dataset.n:,} observations.": len(points) < dataset.n,
            "Rounded values are jittered within their intervals.": dataset.lower is not None,
            "Rows with a missing value are not drawn.": not is_complete.all(),
            "For this plot, missing values are imputed.": is_complete.all() and np.isnan(values).any(),
        }
    )
    return Figure([panel], caption)


def build_scatter_panel(
    mixture: GroupedMixture,
    row_indices: np.ndarray,
    points: np.ndarray,
    axes: tuple[Axis, Axis],
    style: GroupStyle,
    title: str,
    height: float,
) -> Panel:
    """Return the `points` (n, 2) of the rows at `row_indices` (n,), colored by group."""
    x_axis, y_axis = axes
    y_axis = replace(y_axis, high=y_axis.high + (y_axis.high - y_axis.low) / 20)  # space for a badge
    canvas = Canvas(x_axis, y_axis, title, height=height)
    is_confident = mixture.memberships[row_indices].max(axis=1) >= MIN_CONFIDENT_MEMBERSHIP
    _draw_points(canvas, points, mixture.assignments[row_indices], is_confident, style, mixture.k > 1)
    x, y = points[~np.isnan(points).any(axis=1)].T
    normalized = np.column_stack([x_axis.normalize_values(x), y_axis.normalize_values(y)])
    if off_axis_count := int(((normalized < 0) | (normalized > 1)).any(axis=1).sum()):
        canvas.add_footnote(f"{format_count(off_axis_count, 'outlying row')} off the axes", WARNING_COLOR)
    return canvas.build_panel(
        f"A scatter plot of {y_axis.name} against {x_axis.name}, coloured by group; K = {mixture.k}."
    )


def prepare_columns(
    mixture: GroupedMixture, row_indices: np.ndarray, columns: list[int]
) -> tuple[np.ndarray, list[ColumnScale]]:
    """Return the jittered values (n, len(columns)) of the rows at `row_indices`, and each column's scale."""
    scales = [
        choose_scale(ColumnObservations.from_mixture(mixture, column, row_indices), mixture.dataset, column)
        for column in columns
    ]
    return np.column_stack([_jitter_values(mixture, row_indices, column) for column in columns]), scales


def _draw_points(
    canvas: Canvas,
    points: np.ndarray,
    groups: np.ndarray,
    is_confident: np.ndarray,
    style: GroupStyle,
    with_badges: bool,
) -> None:
    """Draw `points` (n, 2) as dots colored by `groups` (n,), with small groups on top, and outliers as crosses."""
    dot_size = float(np.clip(13 / len(points) ** 0.25, 2, 3.8))
    groups_by_size = sorted(
        np.unique(groups[groups > 0]).tolist(), key=lambda group: -np.count_nonzero(groups == group)
    )
    for alpha, mask in ((0.35, ~is_confident), (0.85, is_confident)):
        for group in groups_by_size:
            x, y = points[mask & (groups == group)].T
            canvas.draw_dots(x, y, style.get_color(group), dot_size, alpha)
    canvas.draw_markers(points[groups == 0, 0], points[groups == 0, 1], "cross", MUTED_COLOR, 3.4)
    is_complete = ~np.isnan(points).any(axis=1)
    for group in groups_by_size if with_badges else ():
        if len(members := points[is_complete & (groups == group)]):
            is_small = len(members) < MIN_POINTS_FOR_CENTERED_BADGE
            x, y = members[members[:, 1].argmax()] if is_small else np.median(members, axis=0)
            canvas.draw_badge(x, y, style.get_label(group), style.get_color(group), 9 if is_small else 0)


def select_rows(mixture: GroupedMixture) -> np.ndarray:
    """Return the indices of the rows to plot: about `MAX_POINTS` at most, repeated in proportion to their weights."""
    weights, groups = mixture.rows.weights, mixture.assignments
    if np.ptp(weights):  # systematic resampling
        count = min(mixture.dataset.n, MAX_POINTS)
        row_indices = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) * weights.sum() / count)
    else:
        row_indices = subsample_indices(len(weights), MAX_POINTS)
    point_counts = np.bincount(groups[row_indices], minlength=mixture.k + 1)
    extra_indices = [
        np.setdiff1d(np.flatnonzero(groups == group)[:MIN_POINTS_PER_GROUP], row_indices)
        for group in np.flatnonzero(point_counts < MIN_POINTS_PER_GROUP)
    ]
    return np.concatenate([row_indices, *extra_indices])


def _jitter_values(mixture: GroupedMixture, row_indices: np.ndarray, column: int) -> np.ndarray:
    """Return the values (n,) of `column`, jittered within their intervals, and divided by any unequal trials."""
    rows = mixture.rows
    values = rows.values[row_indices, column]
    widths = rows.upper[row_indices, column] - rows.lower[row_indices, column]
    if is_discrete_response(mixture.dataset, column):
        widths = np.ones(len(values))
    if widths.any():
        jitter = np.random.default_rng(column).uniform(-0.35, 0.35, len(values))
        values = values + np.where(np.isfinite(widths), widths, 0) * jitter
    return (
        values / rows.trials[row_indices, column] if has_varying_trials(mixture.dataset, column) else values
    )


def build_column_axis(scale: ColumnScale) -> Axis:
    margin = 0.05 * (scale.high - scale.low)
    if scale.is_integer and scale.is_linear:
        margin += 0.4  # space for the jitter
    return scale.build_axis(scale.low - margin, scale.high + margin)


def _build_projection_axis(
    coordinates: np.ndarray, groups: np.ndarray, features: np.ndarray, names: list[str], axis_index: int
) -> Axis:
    """Return the axis of `coordinates` (n,), named after the `features` (n, p) that covary most with them."""
    names, _ = strip_common_affixes(names)
    centered = (coordinates - np.median(coordinates)).clip(-10, 10)
    loadings = features.clip(-MAX_Z_SCORE, MAX_Z_SCORE).T @ centered
    descriptions = dict.fromkeys(
        ("lower " if loadings[index] < 0 else "higher ") + truncate_text(names[index], 16)
        for index in np.argsort(-abs(loadings), kind="stable")[:2]
        if abs(loadings[index]) >= 0.6 * abs(loadings).max()
    )
    max_descriptions = 2 if axis_index == 0 else 1  # the y axis is shorter
    name = f"axis {axis_index + 1}: {', '.join(list(descriptions)[:max_descriptions])}"
    return Axis.from_values(compute_limits(coordinates, groups > 0), name)
