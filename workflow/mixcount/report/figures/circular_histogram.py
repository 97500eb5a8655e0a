"""The circular histogram (rose diagram) of one column of angles."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mixcount.report.colors import GRAY, LIGHT_GRAY, MUTED_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import LEFT_MARGIN, RIGHT_MARGIN, Canvas
from mixcount.report.figures.column import ColumnObservations
from mixcount.report.figures.figure import PANEL_WIDTH, Figure
from mixcount.report.figures.group_style import PRIMARY_STYLE, GroupStyle
from mixcount.report.figures.histogram import NOISE_CAPTION, describe_multimodal_groups
from mixcount.report.figures.histogram_layers import HistogramLayers
from mixcount.report.figures.scale import choose_scale

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

PLOT_HEIGHT = 160  # points
# In units of the radius of the axis circle.
INNER_RADIUS = 0.3  # of height 0
OUTER_RADIUS = 0.95  # of the maximum height
Y_LIMIT = 1.22


def plot_circular_histogram(
    mixture: GroupedMixture, style: GroupStyle = PRIMARY_STYLE, title: str = ""
) -> Figure:
    """Return a circular histogram with each group's density. Angles run clockwise from the top."""
    observations = ColumnObservations.from_mixture(mixture, 0)
    period = mixture.dataset.period or 1.0
    scale = replace(choose_scale(observations, mixture.dataset, 0), low=0.0, high=period)
    (layers,) = HistogramLayers.from_mixtures([mixture], 0, [observations], scale)
    x_limit = Y_LIMIT * (PANEL_WIDTH - LEFT_MARGIN - RIGHT_MARGIN) / PLOT_HEIGHT  # equal aspect ratio
    canvas = Canvas(Axis(-x_limit, x_limit, scale.name), Axis(-Y_LIMIT, Y_LIMIT), title, height=PLOT_HEIGHT)

    def compute_radii(heights: np.ndarray | float) -> np.ndarray:
        """Return the radii at which a wedge's area is proportional to `heights`."""
        fractions = np.minimum(heights / layers.max_height, 1.05)
        return np.sqrt(INNER_RADIUS**2 + (OUTER_RADIUS**2 - INNER_RADIUS**2) * fractions)

    def to_cartesian(angles: np.ndarray | float, radii: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        radians = 2 * np.pi * angles / period
        return radii * np.sin(radians), radii * np.cos(radians)

    def fill_curve(angles: np.ndarray, heights: np.ndarray, color: str, alpha: float = 1.0) -> None:
        radii = np.r_[compute_radii(heights), np.full(len(angles), INNER_RADIUS)]
        canvas.draw_polygon(*to_cartesian(np.r_[angles, angles[::-1]], radii), color, alpha)

    circle_angles = np.linspace(0, period, 97)
    arc_angles = np.linspace(layers.edges[:-1], layers.edges[1:], 4).T.ravel()
    fill_curve(arc_angles, np.repeat(layers.bar_heights, 4), LIGHT_GRAY)
    canvas.draw_line(*to_cartesian(circle_angles, 1.0), GRAY, 0.5)
    tick_count = 12 if period == 12 else 8 if period % 8 == 0 else 7 if period == 7 else 4
    for angle in np.arange(tick_count) * period / tick_count:
        canvas.draw_line(*to_cartesian(np.full(2, angle), np.array([1, 1.04])), GRAY, 0.6)
        x, y = to_cartesian(angle, 1.15)
        canvas.draw_text(float(x) * 1.02, float(y), f"{angle:.4g}", y_offset=-2.5)

    angles, curves = layers.curves
    for group, curve in enumerate(curves):
        is_noise = group == 0
        if not curve.any() or (is_noise and not layers.has_visible_noise):
            continue
        color = style.get_color(group)
        fill_curve(angles, curve, color, 0.0 if is_noise else 0.15)
        is_visible = curve > min(layers.max_height / 400, curve.max() / 20)
        outline = to_cartesian(angles, np.where(is_visible, compute_radii(curve), np.nan))
        canvas.draw_line(*outline, color, 0.9 if is_noise else 1.3, dashes=(3, 2) if is_noise else ())
    canvas.draw_line(*to_cartesian(circle_angles, INNER_RADIUS), MUTED_COLOR, 0.5)
    if mixture.k > 1:
        for group, (angle, height) in layers.find_peaks().items():
            x, y = to_cartesian(angle, (INNER_RADIUS + compute_radii(height)) / 2)
            canvas.draw_badge(float(x), float(y), style.get_label(group), style.get_color(group))

    caption = (
        "Angles run clockwise from the top. The area of each grey wedge gives its count, and each coloured curve "
        "is a group."
    )
    if layers.has_visible_noise:
        caption += f" {NOISE_CAPTION}"
    alt = f"A circular histogram of {scale.name}, with the curve of each group; K = {mixture.k}."
    return Figure([canvas.build_panel(alt)], caption, note=describe_multimodal_groups(layers, style))
