"""The figure of model-selection scores against K."""

import numpy as np

from mixcount.report.colors import GRAY, TEXT_COLOR, WHITE
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import Figure, Panel, truncate_text
from mixcount.report.number_format import format_fixed
from mixcount.report.views import DatasetView, FitView


def plot_scores(view: DatasetView) -> Figure:
    """Return one panel of scores against K for each fit that has scores."""
    caption = (
        "Scores against K; higher is better, and the ring marks the selected K. Scores are not probabilities. "
        "Any far below the best are off the axis."
    )
    if any(len(fit.details.score_table) > 1 for fit in view.scored_fits):
        caption += " The thick line is the best at each K, and each grey line is one model."
    if any(fit.degenerate_fits for fit in view.scored_fits):
        caption += (
            " Crosses are degenerate fits, which were excluded; any on the top edge score higher still."
        )
    return Figure([build_score_panel(fit, view.scored_fits) for fit in view.scored_fits], caption)


def build_score_panel(fit: FitView, scored_fits: list[FitView]) -> Panel:
    """Return the scores of `fit`, on a y axis shared with the `scored_fits` that use the same criterion."""
    best_scores = dict(sorted((fit.record.k_scores or {}).items()))
    degenerate_k_values = [k for _, k, _ in fit.degenerate_fits]
    fitted_k_values = [*best_scores, *degenerate_k_values]
    k_range = range(min(fitted_k_values), max(fitted_k_values) + 1)
    criterion, scores_by_model = fit.details.about.criterion, fit.details.score_table
    selected_k, max_score = fit.record.k or 0, max(best_scores.values())
    best_models = [model for model, scores in scores_by_model.items() if scores.get(selected_k) == max_score]
    model_prefix = f"{truncate_text(best_models[0], 24)}, " if best_models else ""
    low, high = compute_score_limits(
        [other for other in scored_fits if other.details.about.criterion == criterion]
    )
    x_axis = Axis.from_integers(k_range, f"K (best: {model_prefix}{format_fixed(max_score, 1)})")
    canvas = Canvas.from_fit(fit, x_axis, Axis.from_limits(low, high, criterion, 5), height=90)

    for scores in scores_by_model.values():
        canvas.draw_line(k_range, [scores.get(k, np.nan) for k in k_range], GRAY, 0.6)
    for color, size in ((TEXT_COLOR, 8.5), (WHITE, 7)):  # a ring
        canvas.draw_dots(selected_k, best_scores.get(selected_k, np.nan), color, size)
    canvas.draw_line(list(best_scores), list(best_scores.values()), fit.color)
    canvas.draw_dots(list(best_scores), list(best_scores.values()), fit.color, 3.5)
    degenerate_scores = [min(score, high) for _, _, score in fit.degenerate_fits]
    canvas.draw_markers(degenerate_k_values, degenerate_scores, "cross", TEXT_COLOR)
    return canvas.build_panel(f"{criterion} against K, which is best at K = {fit.record.k}.")


def compute_score_limits(fits: list[FitView]) -> tuple[float, float]:
    """Return y limits that resolve the scores near the maximum, clipping very low and very high degenerate ones."""
    scores_by_fit = [list((fit.record.k_scores or {}).values()) for fit in fits]
    scores = np.concatenate(scores_by_fit)
    max_score = scores.max()
    min_selected_score = min(map(max, scores_by_fit))
    max_span = max(20, 3 * (max_score - np.median(scores)), 1.5 * (max_score - min_selected_score))
    span = min(max_score - scores.min(), max_span) or 1.0
    max_degenerate = max((score for fit in fits for _, _, score in fit.degenerate_fits), default=max_score)
    return max_score - 1.08 * span, np.clip(max_degenerate, max_score, max_score + span) + 0.1 * span
