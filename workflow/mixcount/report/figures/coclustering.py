"""The heat map of the co-clustering (posterior similarity) matrix."""

from itertools import pairwise

import numpy as np

from mixcount.formatting import format_count
from mixcount.report.colors import TEXT_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure
from mixcount.report.views import DatasetView

SHADE_COUNT = 10


def plot_coclustering(view: DatasetView) -> Figure:
    """Return a heat map of the probability that two rows are in the same cluster, under the primary fit."""
    fit = view.primary_fit
    if fit is None or not fit.mixture.partition.coclustering:
        return EMPTY_FIGURE
    partition = fit.mixture.partition
    row_count = len(partition.coclustering)
    x_axis = Axis(-0.19 * row_count, 1.19 * row_count, "rows, sorted by cluster and value")
    canvas = Canvas.from_fit(fit, x_axis, Axis(row_count + 1, -1), height=170)
    # Each translucent layer covers the runs of cells above its threshold. Under m layers, the opacity is
    # m / SHADE_COUNT.
    for level in range(SHADE_COUNT):
        is_above = np.greater(partition.coclustering, 100 * (level + 0.5) / SHADE_COUNT)
        rows, run_bounds = np.nonzero(np.diff(is_above, axis=1, prepend=False, append=False))
        run_rows, run_starts, run_stops = rows[::2], run_bounds[::2], run_bounds[1::2]
        alpha = 1 / (SHADE_COUNT - level)
        canvas.draw_rectangles((run_starts, run_stops), (run_rows, run_rows + 1), fit.color, alpha)
    block_edges = np.r_[0, np.flatnonzero(np.diff(partition.coclustering_labels)) + 1, row_count]
    for start, stop in pairwise(block_edges):
        canvas.draw_line(
            [start, stop, stop, start, start], [start, start, stop, stop, start], TEXT_COLOR, 0.7
        )
    caption = (
        f"How often two rows share a cluster, from never (white) to always (full colour), for {row_count} rows. "
        "The squares are the point partition's clusters; colour outside them, or white inside, shows uncertainty."
    )
    alt = f"a co-clustering matrix with {format_count(len(block_edges) - 1, 'block')}."
    return Figure([canvas.build_panel(alt)], caption)
