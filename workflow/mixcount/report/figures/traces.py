"""MCMC trace plots, and histograms of the posteriors of hyperparameters such as alpha."""

import numpy as np

from mixcount.formatting import format_count, format_level
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.figure import Figure, Panel
from mixcount.report.number_format import format_interval, format_measurement
from mixcount.report.views import DatasetView, FitView
from mixcount.storage.schema import Histogram

MAX_CHAINS = 8
MAX_TRACE_DRAWS = 400  # over all chains: about two per point of the panel's width


def plot_traces(view: DatasetView) -> Figure:
    """Return the trace plots of K and of the log posterior, for each fit that has them."""
    panels = [
        _build_trace_panel(fit, name, chains[:MAX_CHAINS])
        for fit in view.successful_fits
        for name in ("K", "log posterior")
        if (chains := fit.details.traces.get(name))
    ]
    caption = (
        "Thinned traces, with the chains end to end in alternating shades. Chains that have converged fluctuate "
        "around the same level; one that stays higher or lower than the others has not converged."
    )
    return Figure(panels, caption, is_paired=True)


def _build_trace_panel(fit: FitView, name: str, chains: list[list[float]]) -> Panel:
    draws, is_k = np.concatenate(chains), name == "K"
    y_values = (max(draws.min() - 1, 0), draws.max() + 1) if is_k else draws[np.isfinite(draws)]
    x_axis = Axis.from_integers(range(1, len(chains) + 1), "chain")
    y_axis = Axis.from_values(y_values, name, max_ticks=4, integer_ticks=is_k)
    canvas = Canvas.from_fit(fit, x_axis, y_axis, "" if is_k else name, height=55)
    for index, chain in enumerate(chains):
        thinned = chain[:: max(len(chain) * len(chains) // MAX_TRACE_DRAWS, 1)]
        x = index + np.linspace(0.53, 1.47, len(thinned))
        canvas.draw_line(x, thinned, fit.color, 0.6, alpha=0.55 if index % 2 else 1)
    return canvas.build_panel(f"the trace of {name} in {format_count(len(chains), 'chain')}.")


def plot_parameter_posteriors(view: DatasetView) -> Figure:
    """Return a histogram of the posterior of each parameter that a backend traces, such as alpha."""
    panels = [
        _build_parameter_panel(fit, name, histogram)
        for fit in view.successful_fits
        for name, histogram in fit.details.histograms.items()
    ]
    level = format_level(view.dataset.confidence)
    caption = (
        f"Posteriors of the models' hyperparameters, each with its estimate and central {level} interval."
    )
    if any("alpha" in fit.details.histograms for fit in view.successful_fits):
        caption += " A larger alpha, the Dirichlet process's concentration, favours more clusters."
    return Figure(panels, caption)


def _build_parameter_panel(fit: FitView, name: str, histogram: Histogram) -> Panel:
    edges, heights = histogram.edges, histogram.density
    x_axis, y_axis = Axis.from_values(edges, name), Axis(0, 1.05 * max(heights) or 1)
    canvas = Canvas.from_fit(fit, x_axis, y_axis, f"posterior of {name}", height=65)
    canvas.draw_rectangles((edges[:-1], edges[1:]), (0, heights), fit.color, 0.75)
    footnote = ""
    if estimate := fit.details.parameters.get(name):
        uncertainty = ((estimate.high or 0) - (estimate.low or 0)) / 3
        interval = format_interval(estimate, uncertainty)
        footnote = format_measurement(estimate.value, uncertainty) + (f" ({interval})" if interval else "")
    canvas.add_footnote(footnote)
    return canvas.build_panel(f"a histogram of {name}. {footnote}")
