"""The study's figure: each method's accuracy in each family."""

import pandas as pd

from mixcount.report.colors import LIGHT_GRAY, MUTED_COLOR, TEXT_COLOR, assign_fit_colors
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import Figure
from mixcount.report.figures.profile import PERCENT_TICKS
from mixcount.study.accuracy import CONFIDENCE, estimate_rate, tabulate_correctness
from mixcount.study.scores import VERDICT_METHOD

ROW_HEIGHT = 13  # points


def plot_accuracy(scores_by_family: dict[str, pd.DataFrame]) -> Figure:
    """Return a panel for each family, with a row for each method: how often its K is right, and the interval."""
    methods = list(dict.fromkeys(method for scores in scores_by_family.values() for method in scores.method))
    colors = assign_fit_colors(methods) | {VERDICT_METHOD: TEXT_COLOR}
    x_axis = Axis(-0.03, 1.03, "samples with the right K", PERCENT_TICKS)
    y_axis = Axis(0.4 - len(methods), 0.6, ticks={-row: method for row, method in enumerate(methods)})
    panels = []
    for family, scores in scores_by_family.items():
        is_correct = tabulate_correctness(scores)
        title = f"{family} (n = {len(is_correct):,})"
        canvas = Canvas(x_axis, y_axis, title, height=ROW_HEIGHT * len(methods), y_spine=False)
        positions = list(PERCENT_TICKS)
        canvas.draw_segments((positions, positions), (y_axis.low, y_axis.high), LIGHT_GRAY, 0.4)
        for y, method in y_axis.ticks.items():
            if method in is_correct:
                rate = estimate_rate(is_correct[method])
                canvas.draw_segments((rate.low, rate.high), (y, y), colors[method], 1.3)
                canvas.draw_dots(rate.value, y, colors[method], 5)
            else:
                canvas.draw_text(0, y, "not run", MUTED_COLOR, -2.5, anchor="start")
        panels.append(canvas.build_panel("each method's accuracy."))
    return Figure(
        panels, f"How often each method finds the true K, with its {CONFIDENCE:.0%} Wilson interval."
    )
