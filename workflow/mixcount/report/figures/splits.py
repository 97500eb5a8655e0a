"""The figure of how the groups split as K grows."""

from typing import TYPE_CHECKING

import numpy as np

from mixcount.report.colors import GRAY, choose_text_color, get_group_color
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure
from mixcount.report.number_format import format_short_percent
from mixcount.report.views import DatasetView

if TYPE_CHECKING:
    from mixcount.postprocessing.group_splits import SplitLevel

ROW_HEIGHT = 30  # points
HALF_BAR_HEIGHT = 0.2  # in rows
TOTAL_GAP = 0.25  # between the groups of the finest partition, as a fraction of the axis
MIN_LABELED_WIDTH = 0.035


def plot_splits(view: DatasetView) -> Figure:
    """Return a row of bars for each nested partition, with a band from each group to the one that contains it."""
    levels, mixture = view.splits, view.grouped_mixture
    if not levels or mixture is None:
        return EMPTY_FIGURE
    k_values = [len(level.shares) for level in levels]
    ticks: dict[float, str] = {
        -row: f"K = {k} ({format_short_percent(view.verdict.support.get(k, 0.0))})"
        for row, k in enumerate(k_values)
    }
    x_axis, y_axis = Axis(0, 1), Axis(0.7 - len(levels), 0.3, ticks=ticks)
    canvas = Canvas(x_axis, y_axis, "How the groups split", height=ROW_HEIGHT * len(levels), y_spine=False)
    gap = TOTAL_GAP / max(k_values[-1], 8)
    colors: list[str] = []
    parent_extents = np.empty((0, 2))
    for row, (level, order) in enumerate(zip(levels, order_groups(levels), strict=True)):
        k, shares, parents = len(order), np.array(level.shares), np.array(level.parents, int) - 1
        widths = shares * (1 - gap * (k - 1))
        lefts = np.empty(k)
        lefts[order] = np.cumsum(widths[order] + gap) - widths[order] - gap
        if k == mixture.k:
            colors = [get_group_color(group + 1) for group in range(k)]
        else:
            colors = [colors[parent] for parent in parents] if k > mixture.k else [GRAY] * k
        # Each parent's bar is divided among its children, from its left end.
        offsets = np.zeros(len(parent_extents))
        for group in order:
            left, right = lefts[group], lefts[group] + widths[group]
            if row:
                parent = parents[group]
                start, width = parent_extents[parent]
                fraction = shares[group] / shares[parents == parent].sum()
                top_x = start + width * (offsets[parent] + np.array([0, fraction]))
                offsets[parent] += fraction
                y = np.repeat([1 - HALF_BAR_HEIGHT, HALF_BAR_HEIGHT], 2) - row
                canvas.draw_polygon([*top_x, right, left], y, colors[group], 0.25)
            y_limits = (-row - HALF_BAR_HEIGHT, -row + HALF_BAR_HEIGHT)
            canvas.draw_rectangles((left, right), y_limits, colors[group], 1 if k == mixture.k else 0.65)
            if k == mixture.k and widths[group] > MIN_LABELED_WIDTH:
                text_color = choose_text_color(colors[group])
                canvas.draw_text((left + right) / 2, -row, str(group + 1), text_color, -2.5)
        parent_extents = np.column_stack([lefts, widths])
    caption = (
        "These plausible answers nest: each group lies mostly within one group of the row above. A bar's width "
        "is its share of the rows, and the numbered bars are the tables' groups. Beside each K is its probability."
    )
    return Figure(
        [canvas.build_panel(f"nested partitions, from {k_values[0]} groups to {k_values[-1]}.")], caption
    )


def order_groups(levels: list[SplitLevel]) -> list[np.ndarray]:
    """Return each level's group indices (K,) from left to right, so that children are in their parents' order."""
    orders = [np.arange(len(levels[0].shares))]
    for level in levels[1:]:
        parent_positions = np.argsort(orders[-1])[np.array(level.parents) - 1]
        orders.append(np.argsort(parent_positions, kind="stable"))
    return orders
