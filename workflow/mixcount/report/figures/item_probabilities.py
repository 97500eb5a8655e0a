"""The response probabilities of categorical items, as stacked bars: a row for each item, a column for each group."""

from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from mixcount.report.colors import MUTED_COLOR, choose_text_color, list_level_colors
from mixcount.report.figures.axis import Axis, strip_common_affixes
from mixcount.report.figures.canvas import SMALL_FONT_SIZE, Canvas, estimate_text_width
from mixcount.report.figures.figure import Figure, truncate_text
from mixcount.report.figures.group_style import GroupStyle
from mixcount.report.group_parameters import get_parameter_values, list_parameter_keys, parse_category

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

# Both axes are in points, and y decreases down the panel.
PLOT_WIDTH = 234
HEADER_HEIGHT = 16
BAR_HEIGHT = 9.5
ROW_HEIGHT = 12
LINE_HEIGHT = 10
COLUMN_GAP = 4
MAX_SIDE_NAME_WIDTH = 60  # longer item names are written above their bars
MIN_LABELED_WIDTH = 11
FONT_SIZE_FOR_CAPITALS = 9.5  # at which the estimated width covers a name in small capital letters


def collect_item_levels(mixture: GroupedMixture) -> dict[int, tuple[str, ...]]:
    """Return the levels of each column that has response probabilities."""
    levels: dict[int, tuple[str, ...]] = {}
    for name, column in list_parameter_keys(mixture):
        if (level := parse_category(name)) is not None:
            levels[column] = (*levels.get(column, ()), level)
    return levels


def plot_item_probabilities(mixture: GroupedMixture, style: GroupStyle, title: str = "") -> Figure:
    """Return one panel of all items. Consecutive items with the same levels share a legend."""
    levels_by_column = collect_item_levels(mixture)
    short_names, common_affixes = strip_common_affixes([mixture.dataset.columns[j] for j in levels_by_column])
    names = dict(zip(levels_by_column, short_names, strict=True))
    name_width = max(estimate_text_width(name, FONT_SIZE_FOR_CAPITALS) for name in short_names) + COLUMN_GAP
    has_side_names = name_width <= MAX_SIDE_NAME_WIDTH
    left = name_width if has_side_names else 0.0
    row_height = ROW_HEIGHT if has_side_names else ROW_HEIGHT + LINE_HEIGHT
    blocks = [
        (levels, list(columns), _lay_out_legend(levels, left))
        for levels, columns in groupby(levels_by_column, levels_by_column.__getitem__)
    ]
    height = HEADER_HEIGHT + sum(
        row_height * len(columns) + legend[-1][1] + COLUMN_GAP for _, columns, legend in blocks
    )
    canvas = Canvas(Axis(0, PLOT_WIDTH), Axis(-height, 0), title, common_affixes, height=height)
    pitch = (PLOT_WIDTH - left + COLUMN_GAP) / mixture.k
    cell_lefts, cell_width = left + pitch * np.arange(mixture.k), pitch - COLUMN_GAP
    for group, x in enumerate(cell_lefts + cell_width / 2, 1):
        canvas.draw_badge(x, -HEADER_HEIGHT / 2 + 2, style.get_label(group), style.get_color(group))
    y = -float(HEADER_HEIGHT)
    for levels, columns, legend in blocks:
        colors = list_level_colors(len(levels))
        for column in columns:
            y -= row_height
            name_y = y + (4.5 if has_side_names else ROW_HEIGHT + 2)
            canvas.draw_text(0, name_y, truncate_text(names[column], 64), anchor="start")
            probabilities = np.array(
                [get_parameter_values(mixture, (f"p({level})", column)) for level in levels]
            )
            _draw_stacked_bars(
                canvas, probabilities, colors, cell_lefts, cell_width, y + ROW_HEIGHT - BAR_HEIGHT
            )
        for level, color, (x, depth) in zip(levels, colors, legend, strict=True):
            canvas.draw_rectangles((x, x + 6), (y - depth + 1.5, y - depth + 7.5), color)
            canvas.draw_text(x + 8, y - depth + 2, truncate_text(level, 44), MUTED_COLOR, anchor="start")
        y -= legend[-1][1] + COLUMN_GAP
    alt = (
        f"Stacked bars of each group's probability of every response to {len(names)} items; K = {mixture.k}."
    )
    caption = (
        "Each group's probability of every response, in percent: a row per item, and a column per group."
    )
    return Figure([canvas.build_panel(alt)], caption)


def _lay_out_legend(levels: tuple[str, ...], left: float) -> list[tuple[float, float]]:
    """Return the x of each level's legend entry, and the depth of its line, with lines that start at `left`."""
    positions, x, depth = [], left, float(LINE_HEIGHT)
    for level in levels:
        width = 12 + estimate_text_width(truncate_text(level, 44), SMALL_FONT_SIZE)
        if x + width > PLOT_WIDTH and x > left:
            x, depth = left, depth + LINE_HEIGHT
        positions.append((x, depth))
        x += width
    return positions


def _draw_stacked_bars(
    canvas: Canvas, probabilities: np.ndarray, colors: list[str], lefts: np.ndarray, width: float, y: float
) -> None:
    """Draw the `probabilities` (levels, K) of one item, in bars of `width` that start at `lefts` (K,)."""
    ends = lefts + width * probabilities.cumsum(axis=0)
    for level_probabilities, level_ends, color in zip(probabilities, ends, colors, strict=True):
        canvas.draw_rectangles(
            (level_ends - width * level_probabilities, level_ends), (y, y + BAR_HEIGHT), color
        )
        for probability, end in zip(level_probabilities, level_ends, strict=True):
            if width * probability >= MIN_LABELED_WIDTH:
                x = end - width * probability / 2
                canvas.draw_text(x, y + 2.2, f"{100 * probability:.0f}", choose_text_color(color))
