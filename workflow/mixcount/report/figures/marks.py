"""Drawing primitives, positioned in points from a panel's top left corner, and their rendering as SVG.

A page has dozens of panels. Direct SVG takes about 1 ms per panel, against 30 ms for matplotlib's axes.
`export.py` renders the same marks with matplotlib for PDF and PNG.
"""

from collections.abc import Iterable
from html import escape
from typing import Literal, NamedTuple

import numpy as np

Box = tuple[float, float, float, float]  # left, top, width, height
Anchor = Literal["start", "middle", "end"]
FONT_FAMILY = "Arial,Helvetica,sans-serif"


class Shape(NamedTuple):
    """Polylines or filled polygons through `points` (n, 2). A row with NaN starts a new subpath."""

    points: np.ndarray
    color: str
    width: float | None  # the stroke width; None to fill
    alpha: float = 1.0
    dashes: tuple[float, ...] = ()
    clip: Box | None = None


class Dots(NamedTuple):
    """Filled circles at `points` (n, 2)."""

    points: np.ndarray
    color: str
    size: float  # the diameter
    alpha: float = 1.0


class Text(NamedTuple):
    """One line of text, whose baseline passes through (x, y)."""

    x: float
    y: float
    text: str
    color: str
    size: float
    anchor: Anchor = "start"
    bold: bool = False
    angle: float = 0.0  # degrees, counterclockwise


Mark = Shape | Dots | Text


def render_svg(marks: Iterable[Mark]) -> str:
    """Return `marks` as SVG elements. Text is not converted to paths, so the browser's fonts cover any script."""
    return "".join(map(_render_mark, marks))


def split_subpaths(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows (m, 2) of `points` that have no NaN, and a mask (m,) of those that start a subpath."""
    is_vertex = ~np.isnan(points).any(axis=1)
    follows_break = np.r_[True, ~is_vertex[:-1]][: len(is_vertex)]
    return points[is_vertex], follows_break[is_vertex]


def _render_mark(mark: Mark) -> str:
    if isinstance(mark, Text):
        return _render_text(mark)
    return _render_dots(mark) if isinstance(mark, Dots) else _render_shape(mark)


def _render_shape(mark: Shape) -> str:
    vertices, is_start = split_subpaths(mark.points)
    commands = zip(np.where(is_start, "M", " ").tolist(), vertices.round(2).tolist(), strict=True)
    path_data = "".join(f"{command}{x:g} {y:g}" for command, (x, y) in commands)
    style = f'fill="{mark.color}"'
    if mark.width is not None:
        style = f'fill="none" stroke="{mark.color}" stroke-width="{mark.width:g}" stroke-linejoin="round"'
    if mark.dashes:
        style += f' stroke-dasharray="{" ".join(map(str, mark.dashes))}"'
    path = f'<path d="{path_data}" {style}{_format_opacity(mark.alpha)}/>'
    if mark.clip is None:
        return path
    # A nested viewport clips, and unlike a clipPath it needs no id that could collide with another panel's.
    x, y, width, height = (f"{length:.2f}" for length in mark.clip)
    viewport = f'x="{x}" y="{y}" width="{width}" height="{height}"'
    return f'<svg {viewport} viewBox="{x} {y} {width} {height}">{path}</svg>'


def _render_dots(mark: Dots) -> str:
    # A near-zero-length segment with round caps is a circle, in fewer bytes than a <circle> element.
    path_data = "".join(f"M{x:g} {y:g}h.01" for x, y in mark.points.round(1).tolist())
    style = f'stroke="{mark.color}" stroke-width="{mark.size:.2f}" stroke-linecap="round"'
    return f'<path d="{path_data}" {style}{_format_opacity(mark.alpha)}/>'


def _render_text(mark: Text) -> str:
    x, y = f"{mark.x:.1f}", f"{mark.y:.1f}"
    style = f'font-size="{mark.size:g}" fill="{mark.color}" text-anchor="{mark.anchor}"'
    if mark.bold:
        style += ' font-weight="bold"'
    if mark.angle:
        style += f' transform="rotate({-mark.angle:g} {x} {y})"'
    return f'<text x="{x}" y="{y}" {style}>{escape(mark.text, quote=False)}</text>\n'


def _format_opacity(alpha: float) -> str:
    return f' opacity="{alpha:.2g}"' if alpha < 1 else ""
