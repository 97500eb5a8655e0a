"""Export of panels with matplotlib: as PDF and PNG at the width of one journal column, or as a pyplot figure."""

import io
import threading
import warnings
from functools import cache
from itertools import batched
from typing import Literal

import matplotlib.figure
import matplotlib.style
import matplotlib.text
import numpy as np
from matplotlib.artist import Artist
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from mixcount.report.figures.figure import PANEL_WIDTH, Panel
from mixcount.report.figures.marks import Anchor, Dots, Mark, Shape, Text, split_subpaths

DPI = 600  # the resolution that journals require for line art with shading
SCREEN_DPI = 150
POINTS_PER_INCH = 72
# The first installed font is the primary one; the others are fallbacks for missing glyphs.
FONT_FAMILIES = (
    *("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "Arial Unicode MS", "WenQuanYi Zen Hei"),
)
RC_PARAMS = {
    "pdf.fonttype": 42,  # TrueType, since journals reject Type 3 fonts
    "text.parse_math": False,
    "lines.scale_dashes": False,
}
ALIGNMENT_BY_ANCHOR: dict[Anchor, Literal["left", "center", "right"]] = {
    "start": "left",
    "middle": "center",
    "end": "right",
}
# Matplotlib's style is global, and `warm_up_export` may run in another thread.
_EXPORT_LOCK = threading.Lock()


def export_panels(panels: list[Panel], creator_by_format: dict[str, str]) -> dict[str, bytes]:
    """Return the vertically stacked `panels` in each format of `creator_by_format`, with that Creator metadata."""
    content_by_format = {}
    with _EXPORT_LOCK, matplotlib.style.context(["default", RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        panel_top = sum(panel.height for panel in panels)
        figure = matplotlib.figure.Figure((PANEL_WIDTH / POINTS_PER_INCH, panel_top / POINTS_PER_INCH))
        for panel in panels:
            _draw_panel(figure, panel, 0, panel_top)
            panel_top -= panel.height
        for file_format, creator in creator_by_format.items():
            metadata: dict[str, str | None] = {"Creator": creator}
            if file_format == "pdf":
                metadata["CreationDate"] = None  # for reproducible output
            buffer = io.BytesIO()
            figure.savefig(buffer, format=file_format, dpi=DPI, metadata=metadata)
            content_by_format[file_format] = buffer.getvalue()
    return content_by_format


def warm_up_export() -> None:
    """Load the modules and fonts that the first export would, by exporting a panel of text."""
    marks: list[Mark] = [Text(0, 8, "0", "black", 8, bold=bold) for bold in (False, True)]
    export_panels([Panel(marks, 8, "", (0, 0, 1, 1), (0, 1, 0, 1))], {"pdf": "", "png": ""})


def create_pyplot_figure(panels: list[Panel], column_count: int) -> matplotlib.figure.Figure:
    """Return `panels` in a grid. Each has a transparent Axes over its plot area, for adding to it."""
    from matplotlib import pyplot

    rows = list(batched(panels, column_count, strict=False))
    row_heights = [max(panel.height for panel in row) for row in rows]
    width, height = column_count * PANEL_WIDTH, sum(row_heights)
    figure = pyplot.figure(
        figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=SCREEN_DPI, layout="none"
    )
    with matplotlib.style.context(["default", RC_PARAMS]):
        for row_index, row in enumerate(rows):
            panel_top = height - sum(row_heights[:row_index])
            for column_index, panel in enumerate(row):
                panel_left = column_index * PANEL_WIDTH
                _draw_panel(figure, panel, panel_left, panel_top)
                left, top, area_width, area_height = panel.plot_area
                corner = (panel_left + left) / width, (panel_top - top - area_height) / height
                axes = figure.add_axes((*corner, area_width / width, area_height / height), zorder=2)
                axes.axis(panel.limits)
                axes.set_axis_off()
    return figure


def _draw_panel(figure: matplotlib.figure.Figure, panel: Panel, panel_left: float, panel_top: float) -> None:
    """Add the marks of `panel`, whose top left corner is at these offsets in points from the figure's bottom left."""
    to_inches = Affine2D().translate(panel_left, -panel_top).scale(1 / POINTS_PER_INCH, -1 / POINTS_PER_INCH)
    transform = to_inches + figure.dpi_scale_trans
    for mark in panel.marks:
        artist = figure.add_artist(_create_artist(mark))
        artist.set(transform=transform, zorder=1)
        if isinstance(mark, Shape) and mark.clip:
            left, top, width, height = mark.clip
            artist.set_clip_box(
                TransformedBbox(Bbox.from_bounds(left, top + height, width, -height), transform)
            )


def _create_artist(mark: Mark) -> Artist:
    if isinstance(mark, Text):
        return matplotlib.text.Text(
            mark.x,
            mark.y,
            mark.text,
            color=mark.color,
            size=mark.size,
            family=_list_installed_fonts(),
            weight="bold" if mark.bold else "normal",
            horizontalalignment=ALIGNMENT_BY_ANCHOR[mark.anchor],
            rotation=mark.angle,
            rotation_mode="anchor",
        )
    if isinstance(mark, Dots):
        x, y = mark.points.T
        return Line2D(x, y, ls="", marker="o", ms=mark.size, mew=0, color=mark.color, alpha=mark.alpha)
    vertices, is_start = split_subpaths(mark.points)
    path = Path(vertices, np.where(is_start, Path.MOVETO, Path.LINETO))
    if mark.width is None:
        return PathPatch(path, fc=mark.color, lw=0, alpha=mark.alpha, snap=False)
    line_style = {"lw": mark.width, "ls": (0, mark.dashes) if mark.dashes else "-", "joinstyle": "round"}
    return PathPatch(path, fill=False, ec=mark.color, alpha=mark.alpha, snap=False, **line_style)


@cache
def _list_installed_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [family for family in FONT_FAMILIES if family in installed]
