"""The main figure of a run of several methods: their answers, the posteriors of one model, and the BIC curves."""

from itertools import cycle

import numpy as np

from mixcount.report.colors import LIGHT_GRAY, MUTED_COLOR, TEXT_COLOR, WARNING_COLOR, WHITE
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, Panel, join_sentences, truncate_text
from mixcount.report.figures.k_distributions import compute_k_range, compute_max_error_bar, draw_error_bars
from mixcount.report.figures.scores import compute_score_limits
from mixcount.report.number_format import format_fixed, format_short_percent
from mixcount.report.views import DatasetView, FitView
from mixcount.selection.verdict.agreement import MAX_Z_SCORE
from mixcount.storage.schema import Agreement

# Lengths are in points.
ROW_HEIGHT = 26
MIN_PLOT_HEIGHT = 125
LEGEND_HEIGHT = 32  # below the plot of a secondary panel, which is shorter by this much
# In rows, above the baseline.
BAR_HEIGHT = 0.5
NAME_OFFSET = 0.63


def plot_comparison(view: DatasetView) -> Figure:
    """Return a panel of every method's answer, one for each pair of fits of one model, and one for each criterion."""
    if not view.is_comparison:
        return EMPTY_FIGURE
    fits = [fit for fit in view.attempted_fits if fit.succeeded]
    k_range = compute_k_range(fit.k_probabilities or {fit.record.k or 1: 1.0} for fit in fits)
    height = max(ROW_HEIGHT * len(fits), MIN_PLOT_HEIGHT)
    agreements = _select_disjoint_agreements(view.agreements)
    fits_by_criterion: dict[str, list[FitView]] = {}
    for fit in view.scored_fits:
        fits_by_criterion.setdefault(fit.details.about.criterion, []).append(fit)
    secondary_height = height - LEGEND_HEIGHT
    panels = [
        _build_answer_panel(fits, view.verdict.k, k_range, height),
        *(_build_overlay_panel(view, agreement, k_range, secondary_height) for agreement in agreements),
        *(_build_criterion_panel(scored, k_range, secondary_height) for scored in fits_by_criterion.values()),
    ]
    caption = join_sentences(
        {
            "Bars are probabilities of K, scaled to each method's mode, which is in full colour.": any(
                fit.k_probabilities for fit in fits
            ),
            "A dot is the K that a criterion selects.": view.scored_fits,
            "The dotted line is the answer.": view.verdict.k,
            "Error bars are two Monte Carlo standard errors each way. Two posteriors agree if z, their "
            f"difference over its error, is at most {MAX_Z_SCORE:g} at every K.": agreements,
            "A higher criterion is better, and a ring marks its best K.": view.scored_fits,
        }
    )
    return Figure(panels, caption)


def _select_disjoint_agreements(agreements: list[Agreement]) -> list[Agreement]:
    """Return agreements that share no fit, preferring those that fail, since m fits make m (m - 1) / 2 pairs."""
    selected: list[Agreement] = []
    for agreement in sorted(agreements, key=lambda agreement: agreement.agree):
        if not any({*agreement.labels} & {*other.labels} for other in selected):
            selected.append(agreement)
    return selected


def _build_answer_panel(fits: list[FitView], verdict_k: int | None, k_range: range, height: float) -> Panel:
    """Return a row for each of `fits` on one axis of K. Row i has its baseline at y = -i."""
    x_axis, y_axis = Axis.from_integers(k_range, "K"), Axis(1 - len(fits), 0.95)
    canvas = Canvas(x_axis, y_axis, "Each method's answer", height=height)
    baselines = -np.arange(len(fits))
    if verdict_k:  # the line is interrupted at each name
        y = (baselines, baselines + BAR_HEIGHT)
        canvas.draw_segments((verdict_k, verdict_k), y, TEXT_COLOR, 0.7, dashes=(1, 1.5))
    canvas.draw_segments((x_axis.low, x_axis.high), (baselines, baselines), LIGHT_GRAY, 0.6)
    sentences = []
    for baseline, fit in zip(baselines.tolist(), fits, strict=True):
        k, probabilities = fit.record.k or 0, fit.k_probabilities
        answer = f"K = {k}"
        if probabilities:
            heights = {other: BAR_HEIGHT * p / probabilities[k] for other, p in probabilities.items()}
            visible = {other: bar_height for other, bar_height in heights.items() if other in k_range}
            canvas.draw_bars(visible, fit.color, baseline, alpha=0.4)
            canvas.draw_bars({k: BAR_HEIGHT}, fit.color, baseline)
            answer += f" ({format_short_percent(probabilities[k])})"
        else:
            canvas.draw_dots(k, baseline + BAR_HEIGHT / 2, fit.color, 7)
        name_y = baseline + NAME_OFFSET
        canvas.draw_text(x_axis.low, name_y, truncate_text(fit.title, 56), anchor="start")
        canvas.draw_text(x_axis.high, name_y, answer, MUTED_COLOR, anchor="end")
        canvas.draw_text(x_axis.high, baseline, ", ".join(fit.flags), WARNING_COLOR, 4, anchor="end")
        sentences.append(f"{fit.title}: {answer}.")
    return canvas.build_panel(" ".join(sentences))


def _build_overlay_panel(view: DatasetView, agreement: Agreement, k_range: range, height: float) -> Panel:
    """Return the two posteriors of `agreement` as paired bars, with the result of its test."""
    fits = [view.fits[label] for label in agreement.labels]
    is_dirichlet = all("dirichlet_process" in fit.record.traits for fit in fits)
    result = "agree" if agreement.agree else "differ"
    title = f"The {'Dirichlet-process' if is_dirichlet else 'two'} posteriors {result}"
    y_axis = Axis.from_limits(0, min(1.08 * max(map(compute_max_error_bar, fits)), 1), "probability", 5)
    canvas = Canvas(Axis.from_integers(k_range, "K"), y_axis, title, height=height)
    for fit, offset in zip(fits, (-0.21, 0.21), strict=True):
        x = np.array(k_range) + offset
        probabilities = np.array([fit.k_probabilities.get(k, 0.0) for k in k_range])
        canvas.draw_rectangles((x - 0.21, x + 0.21), (0, probabilities), fit.color)
        draw_error_bars(canvas, fit, k_range, offset)
        canvas.add_legend([(fit.title, fit.color)])
    test = (
        f"Largest z: {abs(agreement.difference) / agreement.error:.1f}, at K = {agreement.k} "
        f"(difference {abs(agreement.difference):.3f}, Monte Carlo error {agreement.error:.3f})"
    )
    canvas.add_footnote(test, MUTED_COLOR if agreement.agree else WARNING_COLOR)
    return canvas.build_panel(f"{fits[0].title} and {fits[1].title}. {test}.")


def _build_criterion_panel(fits: list[FitView], k_range: range, height: float) -> Panel:
    """Return the scores of `fits`, which have the same criterion, against K."""
    criterion = fits[0].details.about.criterion
    title = f"{criterion} of {' and '.join(dict.fromkeys(fit.record.backend for fit in fits))}"
    y_axis = Axis.from_limits(*compute_score_limits(fits), criterion, 5)
    canvas = Canvas(Axis.from_integers(k_range, "K"), y_axis, title, height=height)
    entries = []
    for fit, dashes in zip(fits, cycle([(), (3, 2), (1, 1.5)]), strict=False):
        scores, k = fit.record.k_scores or {}, fit.record.k or 0
        y = [scores.get(other, np.nan) for other in k_range]
        for color, size in ((TEXT_COLOR, 8.5), (WHITE, 7)):  # a ring
            canvas.draw_dots(k, scores[k], color, size)
        canvas.draw_line(k_range, y, fit.color, dashes=dashes)
        canvas.draw_dots(k_range, y, fit.color, 3.5)
        entries.append((f"{fit.title}: {format_fixed(scores[k], 1)}", fit.color))
    canvas.add_legend(entries)
    return canvas.build_panel(" ".join(f"{fit.title} is best at K = {fit.record.k}." for fit in fits))
