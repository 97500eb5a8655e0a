"""The measurements and the fitted curves of a mixture of regressions or of trajectories."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.report.colors import MUTED_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.column import subsample_indices
from mixcount.report.figures.figure import Figure, Panel, join_sentences
from mixcount.report.figures.group_style import PRIMARY_STYLE, GroupStyle
from mixcount.report.figures.scatter import MAX_POINTS

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_RESPONSES = 4
MAX_SUBJECTS = 200
_CURVE_POINT_COUNT = 40


class _PlottedData(NamedTuple):
    """N measurements, ordered by unit and then by x, and K curves on a grid of G points."""

    x_axis: Axis
    x: np.ndarray  # (N,)
    y: np.ndarray  # (N, d)
    units: np.ndarray  # (N,) the row of the dataset
    grid: np.ndarray  # (G,)
    curves: np.ndarray  # (K, G, d)


def plot_regressions(mixture: GroupedMixture, style: GroupStyle = PRIMARY_STYLE, title: str = "") -> Figure:
    """Return a panel for each response, against the time, the first predictor, or else the subjects' rank."""
    distribution = mixture.distribution
    assert isinstance(distribution, LinearModel)
    design, data = distribution.design, _prepare_data(mixture, distribution)
    panels = [
        _build_panel(mixture, data, column, style, title, design.has_time)
        for column in range(min(len(design.responses), MAX_RESPONSES))
    ]
    unit_count, unit_name = len(np.unique(data.units)), "subjects" if design.subject else "observations"
    caption = {
        "Each thin line is a subject, in its group's colour.": design.has_time,
        "Each point is a measurement, in its group's colour.": not design.has_time,
        "The thick lines are the groups' fitted means.": True,
        "The responses are adjusted to the medians of the other predictors, or to their first levels.": (
            len(design.predictors) > 1
        ),
        "Crosses are outliers.": not mixture.assignments[data.units].all(),
        f"Shown for {unit_count:,} of the {mixture.dataset.n:,} {unit_name}.": unit_count < mixture.dataset.n,
        f"Shown for the first {MAX_RESPONSES} responses.": len(design.responses) > MAX_RESPONSES,
    }
    return Figure(panels, join_sentences(caption))


def _prepare_data(mixture: GroupedMixture, distribution: LinearModel) -> _PlottedData:
    """Return a subsample of the measurements, adjusted for all but the first predictor by their group's effects."""
    dataset, design, parameters = mixture.dataset, distribution.design, mixture.mixture.parameters[0]
    d, unit_count = len(design.responses), len(dataset.values)
    measurements, units = dataset.values, np.arange(unit_count)
    if dataset.measurements is not None and dataset.measurement_subjects is not None:
        measurements, units = (
            dataset.measurements,
            dataset.input_indices.searchsorted(dataset.measurement_subjects),
        )
    is_shown = np.isin(units, subsample_indices(unit_count, MAX_SUBJECTS if design.subject else MAX_POINTS))
    measurements, units = measurements[is_shown], units[is_shown]
    reference = np.where([bool(levels) for levels in design.categories], 0.0, np.median(measurements, axis=0))
    adjusted = np.tile(reference, (len(units), 1))

    if not design.predictors:
        x = dataset.values[:, 0].argsort().argsort()[units] + 1.0
        x_axis = Axis.from_values(x, f"subjects, by mean {design.responses[0]}", integer_ticks=True)
    elif levels := design.levels[0]:
        x = adjusted[:, d] = measurements[:, d]
        x_axis = Axis.from_labels(levels, design.predictors[0])
    else:
        x = adjusted[:, d] = measurements[:, d]
        x_axis = Axis.from_values(x, design.predictors[0])
    is_categorical = bool(design.predictors and design.levels[0])
    grid = np.unique(x) if is_categorical else np.linspace(x.min(), x.max(), _CURVE_POINT_COUNT)
    grid_points = np.tile(reference, (len(grid), 1))
    grid_points[:, d : d + 1] = grid[:, None]

    original_means = distribution.compute_means(parameters, measurements)
    shifts = distribution.compute_means(parameters, adjusted) - original_means
    y = measurements[:, :d] + shifts[mixture.memberships[units, 1:].argmax(axis=1), np.arange(len(units))]
    order = np.lexsort((x, units))
    curves = distribution.compute_means(parameters, grid_points)
    return _PlottedData(x_axis, x[order], y[order], units[order], grid, curves)


def _build_panel(
    mixture: GroupedMixture,
    data: _PlottedData,
    column: int,
    style: GroupStyle,
    title: str,
    joins_points: bool,
) -> Panel:
    """Return the panel of the response `column`. A group's curve spans its own members' range of x."""
    name, groups, y = mixture.dataset.columns[column], mixture.assignments[data.units], data.y[:, column]
    y_axis = Axis.from_values(y, name)
    canvas = Canvas(data.x_axis, y_axis, title, height=140 if title else 160)
    canvas.draw_markers(data.x[groups == 0], y[groups == 0], "cross", MUTED_COLOR, 3.4)
    shown_groups = np.unique(groups[groups > 0]).tolist()
    for group in shown_groups:
        is_member, color = groups == group, style.get_color(group)
        if joins_points:
            starts = np.flatnonzero(np.diff(data.units[is_member])) + 1
            x_path, y_path = (np.insert(values[is_member], starts, np.nan) for values in (data.x, y))
            canvas.draw_line(x_path, y_path, color, 0.4, alpha=0.4)
        canvas.draw_dots(data.x[is_member], y[is_member], color, 1.2 if joins_points else 2.6, 0.5)
    for group in shown_groups:
        x, curve = data.x[groups == group], data.curves[group - 1, :, column]
        grid = np.unique(data.grid.clip(x.min(), x.max()))
        means = np.interp(grid, data.grid, curve)
        canvas.draw_line(grid, means, "#ffffff", 3.2)
        canvas.draw_line(grid, means, style.get_color(group), 1.8)
    canvas.add_legend(style.list_legend_entries(mixture.k))
    return canvas.build_panel(
        f"{name} against {data.x_axis.name}, with each group's fitted mean; K = {mixture.k}."
    )
