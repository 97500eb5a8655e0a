"""The builder of one panel: a title, two axes, and marks positioned in data coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixcount.report.colors import MUTED_COLOR, TEXT_COLOR, WARNING_COLOR, WHITE, choose_text_color
from mixcount.report.figures.axis import MAX_LABEL_LENGTH, Axis
from mixcount.report.figures.figure import PANEL_WIDTH, Panel, truncate_text
from mixcount.report.figures.marks import Anchor, Dots, Mark, Shape, Text
from mixcount.report.views import FitView

# Lengths are in points.
FONT_SIZE = 8.0
SMALL_FONT_SIZE = 7.0
TITLE_FONT_SIZE = 9.5
LINE_HEIGHT = 10.5
LEFT_MARGIN = 8
RIGHT_MARGIN = 8
TICK_LENGTH = 2.5
BADGE_DIAMETER = 10
# The offsets to try, in order, until a badge overlaps no earlier one.
BADGE_OFFSETS = [(0, 0), (0, -11), (11, 0), (-11, 0), (0, 11), (11, -11), (-11, -11)]
CHARACTER_WIDTH_RATIO = 0.56  # mean character width / font size
MAX_NORMALIZED_COORDINATE = 50  # in axis lengths; SVG viewers can fail on huge coordinates
PATH_BREAK = (np.nan, np.nan)
MARKER_PATHS: dict[str, list[tuple[float, float]]] = {
    "cross": [(-1, -1), (1, 1), PATH_BREAK, (-1, 1), (1, -1)],
    "triangle": [(-1, -0.9), (1, -0.9), (0, 0.9)],
}


def estimate_text_width(text: str, font_size: float = FONT_SIZE) -> float:
    """Return the approximate width of `text` in points."""
    return CHARACTER_WIDTH_RATIO * font_size * len(text)


class Canvas:
    """A panel whose plot area is `height` points tall. Marks are clipped to that area and painted in order.

    The `draw_` methods take data coordinates. Without `y_spine`, the y axis has labels but no line.
    """

    def __init__(
        self,
        x_axis: Axis,
        y_axis: Axis,
        title: str = "",
        subtitle: str = "",
        warning: str = "",
        height: float = 105,
        y_spine: bool = True,
    ) -> None:
        self.x_axis, self.y_axis = x_axis, y_axis
        self.marks: list[Mark] = []
        self.title = f"{title} ({warning})" if warning else title
        self._y_spine = y_spine
        self._footer_line_count = 0

        x_labels, y_labels = _truncate_tick_labels(x_axis), _truncate_tick_labels(y_axis)
        x_label_width = max(map(estimate_text_width, x_labels), default=0)
        y_label_width = max(map(estimate_text_width, y_labels), default=0)
        self.left = LEFT_MARGIN + LINE_HEIGHT * bool(y_axis.name) + y_label_width + 2 * bool(y_labels)
        self._rotate_x_labels = x_label_width * len(x_labels) > PANEL_WIDTH - self.left - RIGHT_MARGIN
        x_label_height = 0.57 * x_label_width + 11 if self._rotate_x_labels else 13 * bool(x_labels)
        if self._rotate_x_labels:
            self.left = max(self.left, 0.6 * estimate_text_width(x_labels[0]))
        self.top = 7 + 15 * bool(title) + LINE_HEIGHT * bool(subtitle)
        self.bottom = self.top + height
        self.plot_area = (self.left, self.top, PANEL_WIDTH - self.left - RIGHT_MARGIN, height)
        self._footer_top = self.bottom + x_label_height + 13 * bool(x_axis.name) + 3

        max_title_length = 44 - len(warning) * 3 // 4
        self._add_text(4, 12, truncate_text(title, max_title_length), TEXT_COLOR, TITLE_FONT_SIZE, bold=True)
        self._add_text(PANEL_WIDTH - RIGHT_MARGIN, 12, warning, WARNING_COLOR, anchor="end")
        self._add_text(4, 12 + LINE_HEIGHT, truncate_text(subtitle, 60), MUTED_COLOR)

    @classmethod
    def from_fit(
        cls, fit: FitView, x_axis: Axis, y_axis: Axis, subtitle: str = "", height: float = 105
    ) -> Canvas:
        """Return a canvas titled with the fit's label and flags. The default subtitle says what its K counts."""
        subtitle = subtitle or f"K: {fit.count_description}"
        return cls(x_axis, y_axis, fit.label, subtitle, ", ".join(fit.flags), height)

    def to_panel_coordinates(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Return the positions (n, 2), in points from the top left corner, of the data coordinates `x` and `y`."""
        limit = MAX_NORMALIZED_COORDINATE
        x_fractions, y_fractions = np.broadcast_arrays(
            self.x_axis.normalize_values(x).clip(-limit, limit),
            self.y_axis.normalize_values(y).clip(-limit, limit),
        )
        _, _, width, height = self.plot_area
        return np.column_stack(
            [self.left + width * x_fractions.ravel(), self.bottom - height * y_fractions.ravel()]
        )

    def draw_line(self, x: ArrayLike, y: ArrayLike, color: str, width: float = 1.2, **style: Any) -> None:
        """Draw a polyline, with a break at each NaN."""
        self._add_mark(Shape(self.to_panel_coordinates(x, y), color, width, clip=self.plot_area, **style))

    def draw_polygon(self, x: ArrayLike, y: ArrayLike, color: str, alpha: float = 1.0) -> None:
        """Draw filled polygons, separated by NaN."""
        self._add_mark(Shape(self.to_panel_coordinates(x, y), color, None, alpha, clip=self.plot_area))

    def draw_band(
        self, x: ArrayLike, low: ArrayLike, high: ArrayLike, color: str, alpha: float = 1.0
    ) -> None:
        """Fill the area between the curves `low` and `high`."""
        x, low, high = np.broadcast_arrays(x, low, high)
        self.draw_polygon(np.r_[x, x[::-1]], np.r_[low, high[::-1]], color, alpha)

    def draw_rectangles(self, x: tuple[Any, Any], y: tuple[Any, Any], color: str, alpha: float = 1.0) -> None:
        """Draw filled rectangles as one shape; `x` is (left, right) and `y` is (bottom, top), all broadcast."""
        left, right, bottom, top, separator = np.broadcast_arrays(*x, *y, np.nan)
        corner_x = np.stack([left, left, right, right, separator], -1)
        corner_y = np.stack([bottom, top, top, bottom, separator], -1)
        self.draw_polygon(corner_x, corner_y, color, alpha)

    def draw_bars(
        self, heights: Mapping[int, float], color: str, baseline: float = 0, alpha: float = 1.0
    ) -> None:
        """Draw a bar from `baseline` at each integer key of `heights`."""
        positions = np.array(list(heights))
        tops = baseline + np.array(list(heights.values()))
        self.draw_rectangles((positions - 0.4, positions + 0.4), (baseline, tops), color, alpha)

    def draw_segments(
        self, x: tuple[Any, Any], y: tuple[Any, Any], color: str, width: float, **style: Any
    ) -> None:
        """Draw line segments as one shape; `x` and `y` are each (start, end), all broadcast."""
        x_start, x_end, y_start, y_end, separator = np.broadcast_arrays(*x, *y, np.nan)
        path_x = np.stack([x_start, x_end, separator], -1)
        path_y = np.stack([y_start, y_end, separator], -1)
        self.draw_line(path_x, path_y, color, width, **style)

    def draw_dots(self, x: ArrayLike, y: ArrayLike, color: str, size: float = 3, alpha: float = 1.0) -> None:
        """Draw a circle of diameter `size` at each point inside the plot area."""
        self._add_mark(Dots(self._select_visible_points(x, y), color, size, alpha))

    def draw_markers(self, x: ArrayLike, y: ArrayLike, marker: str, color: str, size: float = 4) -> None:
        """Draw `marker`, a key of `MARKER_PATHS`, at each point inside the plot area."""
        path = np.vstack([MARKER_PATHS[marker], PATH_BREAK]) * size / 2
        points = (self._select_visible_points(x, y)[:, None] + path).reshape(-1, 2)
        self._add_mark(Shape(points, color, 0.7 if marker == "cross" else None))

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        color: str = TEXT_COLOR,
        y_offset: float = 0,
        anchor: Anchor = "middle",
    ) -> None:
        """Draw `text` with its baseline `y_offset` points above (x, y)."""
        panel_x, panel_y = self.to_panel_coordinates(x, y)[0]
        self._add_text(panel_x, panel_y - y_offset, text, color, SMALL_FONT_SIZE, anchor)

    def draw_badge(self, x: float, y: float, text: str, color: str, y_offset: float = 0) -> None:
        """Draw `text` in a filled circle `y_offset` points above (x, y), shifted to avoid edges and other badges."""
        left, top, width, height = self.plot_area
        radius = BADGE_DIAMETER / 2
        center = (self.to_panel_coordinates(x, y)[0] - [0, y_offset]).clip(
            [left + radius, top], [left + width - radius, top + height - radius]
        )
        other_centers = [
            mark.points[0] for mark in self.marks if isinstance(mark, Dots) and mark.size == BADGE_DIAMETER
        ]
        for candidate in center + np.array(BADGE_OFFSETS):
            has_clearance = all(np.hypot(*(candidate - other)) > BADGE_DIAMETER for other in other_centers)
            if has_clearance and candidate[1] >= top:
                center = candidate
                break
        self.marks += [Dots(center[None], WHITE, 11.4), Dots(center[None], color, BADGE_DIAMETER)]
        text_color = choose_text_color(color)
        self._add_text(center[0], center[1] + 2.5, text, text_color, SMALL_FONT_SIZE, "middle", bold=True)

    def add_legend(self, entries: list[tuple[str, str]]) -> None:
        """Add the (label, color) `entries` below the plot, wrapped to the panel's width."""
        self._footer_line_count += bool(entries)
        x = self.left
        for label, color in entries:
            label = truncate_text(label, 56)
            width = 14 + estimate_text_width(label, SMALL_FONT_SIZE)
            if x + width > PANEL_WIDTH and x > self.left:
                x = self.left
                self._footer_line_count += 1
            y = self._footer_baseline
            self.marks.append(Dots(np.array([[x + 2.5, y - 2.5]]), color, 5))
            self._add_text(x + 7.5, y, label, TEXT_COLOR, SMALL_FONT_SIZE)
            x += width

    def add_footnote(self, text: str, color: str = MUTED_COLOR) -> None:
        """Add a right-aligned line below the plot, unless `text` is empty."""
        self._footer_line_count += bool(text)
        right = PANEL_WIDTH - RIGHT_MARGIN
        self._add_text(right, self._footer_baseline, truncate_text(text, 72), color, SMALL_FONT_SIZE, "end")

    def build_panel(self, alt: str) -> Panel:
        """Draw the axes and return the panel, whose alternative text is the title followed by `alt`."""
        self._draw_x_axis()
        self._draw_y_axis()
        height = round(self._footer_top + LINE_HEIGHT * self._footer_line_count)
        limits = (self.x_axis.low, self.x_axis.high, self.y_axis.low, self.y_axis.high)
        return Panel(
            self.marks, height, f"{self.title}: {alt}" if self.title else alt, self.plot_area, limits
        )

    @property
    def _footer_baseline(self) -> float:
        """The y coordinate of the last line below the plot."""
        return self._footer_top + LINE_HEIGHT * self._footer_line_count - 4

    def _draw_x_axis(self) -> None:
        y, right = self.bottom, PANEL_WIDTH - RIGHT_MARGIN
        spine = [(self.left, y), (right, y)]
        tick_positions = self.to_panel_coordinates(list(self.x_axis.ticks), 0)[:, 0]
        for x, label in zip(tick_positions, _truncate_tick_labels(self.x_axis), strict=True):
            spine += [PATH_BREAK, (x, y), (x, y + TICK_LENGTH)]
            if self._rotate_x_labels:
                self._add_text(x + 2, y + 8, label, TEXT_COLOR, SMALL_FONT_SIZE, "end", angle=45)
            else:
                half_width = estimate_text_width(label) / 2
                label_x = min(max(x, half_width), PANEL_WIDTH - half_width)
                self._add_text(label_x, y + 11, label, TEXT_COLOR, anchor="middle")
        if self.x_axis.ticks:
            self._add_mark(Shape(np.array(spine), MUTED_COLOR, 0.6))
        name = truncate_text(self.x_axis.name, 54)
        self._add_text((self.left + right) / 2, self._footer_top - 5, name, TEXT_COLOR, anchor="middle")

    def _draw_y_axis(self) -> None:
        x = self.left
        spine = [(x, self.top), (x, self.bottom)]
        tick_positions = self.to_panel_coordinates(0, list(self.y_axis.ticks))[:, 1]
        for y, label in zip(tick_positions, _truncate_tick_labels(self.y_axis), strict=True):
            spine += [PATH_BREAK, (x, y), (x - TICK_LENGTH, y)]
            self._add_text(x - 4.5, y + 2.8, label, TEXT_COLOR, anchor="end")
        if self.y_axis.ticks and self._y_spine:
            self._add_mark(Shape(np.array(spine), MUTED_COLOR, 0.6))
        _, _, _, height = self.plot_area
        name = truncate_text(self.y_axis.name, int((height + 30) / (0.5 * FONT_SIZE)))
        self._add_text(10, (self.top + self.bottom) / 2, name, TEXT_COLOR, anchor="middle", angle=90)

    def _select_visible_points(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Return the panel coordinates (n, 2) of the points that lie inside the plot area."""
        points = self.to_panel_coordinates(x, y)
        corner, size = np.array(self.plot_area[:2]), np.array(self.plot_area[2:])
        return points[(abs(points - corner - size / 2) <= size / 2 + 0.01).all(axis=1)]

    def _add_mark(self, mark: Shape | Dots) -> None:
        """Append `mark`, unless it has no point to draw."""
        if not np.isnan(mark.points).any(axis=1).all():
            self.marks.append(mark)

    def _add_text(
        self,
        x: float,
        y: float,
        text: str,
        color: str,
        size: float = FONT_SIZE,
        anchor: Anchor = "start",
        **style: Any,
    ) -> None:
        """Append `text` at the panel coordinates (x, y), unless it is empty."""
        if text:
            self.marks.append(Text(x, y, truncate_text(text, 80), color, size, anchor, **style))


def _truncate_tick_labels(axis: Axis) -> list[str]:
    return [truncate_text(label, MAX_LABEL_LENGTH) for label in axis.ticks.values()]
