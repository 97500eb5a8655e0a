"""Bar charts of distributions over K: posteriors, prior sensitivity, alternative counts and the verdict's support."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mixcount.postprocessing.k_distribution import find_mode
from mixcount.report.colors import GRAY, LIGHT_GRAY, MUTED_COLOR, TEXT_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, Panel, truncate_text
from mixcount.report.number_format import format_probability, format_short_percent
from mixcount.report.views import DatasetView, FitView

Posterior = Mapping[int, float]
MIN_VISIBLE_FRACTION = 0.01  # of the tallest bar: about one pixel
ROW_HEIGHT = 30  # points, for each posterior in a panel of several


def compute_k_range(posteriors: Iterable[Posterior]) -> range:
    """Return a range that covers each K with visible probability in any of `posteriors`, with a margin of 1."""
    visible = [
        k
        for posterior in posteriors
        for k, probability in posterior.items()
        if probability >= MIN_VISIBLE_FRACTION * max(posterior.values())
    ] or [1]
    return range(1 if min(visible) < 5 else min(visible) - 1, max(*visible, 4) + 2)


def compute_max_error_bar(fit: FitView) -> float:
    """Return the maximum over K of P(K) + 2 Monte Carlo standard errors, capped at 1."""
    errors = fit.record.k_mcse or {}
    return max(min(probability + 2 * errors.get(k, 0), 1) for k, probability in fit.k_probabilities.items())


def draw_error_bars(canvas: Canvas, fit: FitView, k_range: range, x_offset: float = 0) -> None:
    """Draw P(K) +/- 2 Monte Carlo standard errors at each K + `x_offset`, if `fit` has such errors."""
    if errors := fit.record.k_mcse:
        x = np.array(k_range) + x_offset
        probabilities = np.array([fit.k_probabilities.get(k, 0) for k in k_range])
        half_widths = np.array([2 * errors.get(k, 0) for k in k_range])
        bounds = np.maximum(probabilities - half_widths, 0), np.minimum(probabilities + half_widths, 1)
        canvas.draw_segments((x, x), bounds, TEXT_COLOR, 1)


def plot_posteriors(view: DatasetView) -> Figure:
    """Return one panel per posterior of K, all on the same axes."""
    fits, scored_fits = view.posterior_fits, view.scored_fits
    selected_by_score = {fit.record.k: 1.0 for fit in scored_fits if fit.record.k}
    k_range = compute_k_range([*(fit.record.k_posterior or {} for fit in fits), selected_by_score])
    y_max = max(map(compute_max_error_bar, fits), default=1)
    caption = "The posterior probability of each K; the full colour marks the 90% set."
    if any(fit.record.k_mcse for fit in fits):
        caption += " Error bars, often too short to see, span two Monte Carlo standard errors each way."
    if any(fit.details.k_prior for fit in fits):
        caption += " The dotted line is the prior."
    if scored_fits:
        selections = "; ".join(f"{fit.display_name} selects {fit.record.k}" for fit in scored_fits)
        caption += f" Triangles mark each K selected by a score: {selections}."
    return Figure([build_posterior_panel(fit, scored_fits, k_range, y_max) for fit in fits], caption)


def build_posterior_panel(fit: FitView, scored_fits: list[FitView], k_range: range, y_max: float) -> Panel:
    """Return the posterior of `fit` over `k_range`, with the K of each of `scored_fits` marked above `y_max`."""
    posterior = {k: p for k, p in (fit.record.k_posterior or {}).items() if k in k_range}
    credible_set = fit.record.k_set or posterior
    y_axis = Axis.from_limits(0, min(1.1 * y_max, 1), "probability", 5)
    y_axis = replace(y_axis, high=y_max * (1.1 + 0.14 * len(scored_fits)))
    canvas = Canvas.from_fit(fit, Axis.from_integers(k_range, "K"), y_axis, height=90)
    canvas.draw_bars({k: p for k, p in posterior.items() if k in credible_set}, fit.color)
    canvas.draw_bars({k: p for k, p in posterior.items() if k not in credible_set}, fit.color, alpha=0.4)
    draw_error_bars(canvas, fit, k_range)
    if prior := fit.details.k_prior:
        prior_probabilities = [prior.get(k, 0) for k in k_range]
        canvas.draw_line(k_range, prior_probabilities, GRAY, 0.9, dashes=(1, 1.5))
        canvas.draw_dots(k_range, prior_probabilities, GRAY, 2.2)
    # Each marker has a separate height, so that markers at the same K do not overlap.
    for index, scored_fit in enumerate(scored_fits):
        k, y = scored_fit.record.k or 0, y_max * (1.14 + 0.14 * index)
        canvas.draw_markers(k, y, "triangle", scored_fit.color, 5)
        suffix = " (groups)" if scored_fit.short_count_description == "groups" else ""
        label = truncate_text(scored_fit.display_name + suffix, 32)
        direction = 1 if k < k_range[0] + 0.6 * len(k_range) else -1
        label_x = k + direction * 0.025 * len(k_range)
        canvas.draw_text(label_x, y, label, MUTED_COLOR, -2.3, anchor="start" if direction > 0 else "end")
    return canvas.build_panel(f"bar chart of the posterior of K. {_describe_posterior(posterior)}.")


def _describe_posterior(posterior: Posterior) -> str:
    """Return alternative text with the three most probable values."""
    most_probable = sorted(posterior, key=lambda k: -posterior[k])[:3]
    return ", ".join(f"{k} has probability {format_probability(posterior[k])}" for k in most_probable)


def plot_prior_sensitivity(view: DatasetView) -> Figure:
    """Return one panel per fit, with its posterior of K above those under alternative priors."""
    fits = [fit for fit in view.posterior_fits if fit.sensitivity_posteriors]
    k_range = compute_k_range(posterior for fit in fits for posterior in fit.sensitivity_posteriors.values())
    panels = []
    for fit in fits:
        rows = [("as fitted", fit.record.k_posterior or {}), *fit.sensitivity_posteriors.items()]
        x_axis, y_axis = Axis.from_integers(k_range, "K"), _build_row_axis(len(rows))
        canvas = Canvas.from_fit(fit, x_axis, y_axis, height=ROW_HEIGHT * len(rows))
        alt = _draw_posterior_rows(canvas, rows, fit.color, k_range)
        panels.append(canvas.build_panel(f"the posterior of K under {len(rows)} priors. {alt}"))
    caption = (
        "The posterior of K under other priors, with the most probable K in full colour and its probability on "
        "the right. Where the rows agree, the data determine K; where they differ, the prior does. A refit "
        "reruns the sampler; the other rows reweight the fit's draws."
    )
    return Figure(panels, caption)


def plot_alternative_counts(view: DatasetView) -> Figure:
    """Return one panel per fit, with its posterior of K above those of other counts, such as the number of modes."""
    rows_by_label = {
        fit.label: {f"K: {fit.count_description}": fit.record.k_posterior or {}} | posteriors
        for fit in view.posterior_fits
        if (posteriors := fit.alternative_count_posteriors)
    }
    k_range = compute_k_range(posterior for rows in rows_by_label.values() for posterior in rows.values())
    panels = []
    for label, rows in rows_by_label.items():
        fit = view.fits[label]
        x_axis, y_axis = Axis.from_integers(k_range, "count"), _build_row_axis(len(rows))
        canvas = Canvas(x_axis, y_axis, label, warning=", ".join(fit.flags), height=ROW_HEIGHT * len(rows))
        alt = _draw_posterior_rows(canvas, list(rows.items()), fit.color, k_range)
        panels.append(canvas.build_panel(f"the posterior of each count. {alt}"))
    caption = (
        "The same draws, counted in other ways, with the most probable count in full colour and its probability "
        "on the right. Components that overlap make one mode, so there can be fewer modes than components."
    )
    if any(fit.details.nonlocal_posterior for fit in view.posterior_fits):
        caption += " The non-local prior gives less weight to near-duplicate and tiny components."
    if (basis := view.fits.get(view.verdict.basis or "")) and basis.details.nonlocal_posterior:
        caption += f" The answer is based on the K of {basis.label} under that prior."
    return Figure(panels, caption)


def plot_support(view: DatasetView) -> Figure:
    """Return a bar chart of the verdict's probability of each number of groups, or of its weights from scores."""
    verdict, basis = view.verdict, view.fits.get(view.verdict.basis or "")
    if not verdict.support or basis is None:
        return EMPTY_FIGURE
    caption = "The black bar is the answer"
    caption += ", and the plausible numbers are shaded." if len(verdict.plausible) > 1 else "."
    if basis.is_calibrated:
        caption += (
            " The probabilities are calibrated on datasets with known classes: among such datasets, a number "
            "that is given 80% should be the true one about 80% of the time."
        )
    elif not basis.k_probabilities:
        caption += " The weights come from scores, and are not exact probabilities."
    title = f"{'Probability of' if basis.k_probabilities else 'Support for'} each number"
    return Figure([build_support_panel(verdict.support, verdict.k, verdict.plausible, title)], caption)


def build_support_panel(support: Posterior, best_k: int | None, plausible: list[int], title: str) -> Panel:
    """Return a bar for each K of `support`, with `best_k` in black and a shaded background behind `plausible`."""
    k_range = compute_k_range([support, dict.fromkeys(plausible, 1.0)])
    support = {k: weight for k, weight in support.items() if k in k_range}
    x_axis, y_axis = Axis.from_integers(k_range, "number of groups"), Axis(0, 1.12 * max(support.values()))
    canvas = Canvas(x_axis, y_axis, title, height=111)
    # The background is shaded, since a plausible K may have too little support for a visible bar.
    shaded = np.array(plausible if len(plausible) > 1 else [])
    canvas.draw_rectangles((shaded - 0.5, shaded + 0.5), (y_axis.low, y_axis.high), LIGHT_GRAY, 0.4)
    canvas.draw_bars(support, GRAY)
    canvas.draw_bars({k: weight for k, weight in support.items() if k == best_k}, TEXT_COLOR)
    for k, weight in support.items():
        if k == best_k or (len(k_range) <= 12 and (weight >= 0.01 or k in plausible)):
            canvas.draw_text(k, weight, format_short_percent(weight), y_offset=3)
    alt = ", ".join(f"{k} has {format_short_percent(weight)}" for k, weight in support.items())
    return canvas.build_panel(f"{alt}.")


def _build_row_axis(row_count: int) -> Axis:
    """Return a y axis on which row i has its baseline at y = -i."""
    return Axis(1 - row_count, 0.9)


def _draw_posterior_rows(
    canvas: Canvas, rows: Sequence[tuple[str, Posterior]], color: str, k_range: range
) -> str:
    """Draw each (title, posterior) of `rows` as bars scaled to its mode, and return the alternative text."""
    left, right = canvas.x_axis.low, canvas.x_axis.high
    baselines = -np.arange(len(rows))
    canvas.draw_segments((left, right), (baselines, baselines), LIGHT_GRAY, 0.6)
    sentences = []
    for index, (title, posterior) in enumerate(rows):
        title_y = 0.64 - index
        canvas.draw_text(left, title_y, truncate_text(title, 56), anchor="start")
        if posterior:
            mode = find_mode(posterior)
            heights = {k: 0.52 * p / posterior[mode] for k, p in posterior.items() if k in k_range}
            canvas.draw_bars(heights, color, -index, alpha=0.4)
            canvas.draw_bars({mode: 0.52}, color, -index)
            probability = format_probability(posterior[mode])
            canvas.draw_text(right, title_y, probability, MUTED_COLOR, anchor="end")
            sentences.append(f"{title}: the mode is {mode}, with probability {probability}.")
    return " ".join(sentences)
