"""Panels, and figures made of them. The page lays panels out with CSS; an SVG file lays them out in a grid."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape

from mixcount.formatting import sanitize_text
from mixcount.report.figures.marks import FONT_FAMILY, Box, Mark, render_svg

PANEL_WIDTH = 250  # points: 88 mm, one column of a journal
SVG_NAMESPACE = 'xmlns="http://www.w3.org/2000/svg"'


def truncate_text(text: str, max_length: int) -> str:
    """Return `text` as one line of at most `max_length` characters that are all valid in XML."""
    text = sanitize_text(text)
    return text if len(text) <= max_length else text[: max_length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def join_sentences(conditions: Mapping[str, object]) -> str:
    """Return a caption made of the sentences (keys) whose condition (value) is true."""
    return " ".join(sentence for sentence, applies in conditions.items() if applies)


@dataclass(frozen=True, eq=False)
class Panel:
    """One plot, `PANEL_WIDTH` by `height` points, with its alternative text."""

    marks: list[Mark]
    height: int
    alt: str
    plot_area: Box
    limits: tuple[float, float, float, float]  # of the plot area's axes: left, right, bottom, top

    @cached_property
    def svg(self) -> str:
        """The panel as a standalone SVG image."""
        size = f'width="{PANEL_WIDTH}" height="{self.height}" viewBox="0 0 {PANEL_WIDTH} {self.height}"'
        return f'<svg {SVG_NAMESPACE} {size} font-family="{FONT_FAMILY}">{render_svg(self.marks)}</svg>'

    @property
    def uri(self) -> str:
        """The SVG image as a data URI."""
        return "data:image/svg+xml;base64," + b64encode(self.svg.encode()).decode()


@dataclass(frozen=True)
class Figure:
    """Panels with one caption."""

    panels: list[Panel]
    caption: str
    is_paired: bool = False  # consecutive pairs of panels must share a row
    note: str = ""  # follows the caption, and remains if the caption is replaced

    @property
    def full_caption(self) -> str:
        """The caption, followed by the note."""
        return f"{self.caption} {self.note}".strip()

    @property
    def column_count(self) -> int:
        """The number of panels per row at full width."""
        return min(len(self.panels), 2 if self.is_paired or len(self.panels) == 4 else 3)

    def to_svg(self, file_name: str) -> str:
        """Return the panels as one SVG document, with the caption and the signature of `file_name`."""
        elements, height = [], 0
        for start in range(0, len(self.panels), self.column_count):
            row = self.panels[start : start + self.column_count]
            for index, panel in enumerate(row):
                elements.append(f'<g transform="translate({index * PANEL_WIDTH} {height})">{panel.svg}</g>')
            height += max(panel.height for panel in row)
        width = self.column_count * PANEL_WIDTH
        size = f'width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
        return (
            f"<svg {SVG_NAMESPACE} {format_signature(file_name)} {size}>\n"
            f"<desc>{escape(truncate_text(self.full_caption, 2000))}</desc>\n"
            f'<rect width="100%" height="100%" fill="white"/>\n{"".join(elements)}</svg>\n'
        )


EMPTY_FIGURE = Figure([], "")


def format_signature(file_name: str) -> str:
    """Return the text that identifies a generated file. It contains `file_name`, so a renamed copy does not match."""
    return f'data-mixcount="{escape(file_name)}"'
