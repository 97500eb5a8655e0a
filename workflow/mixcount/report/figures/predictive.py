"""The figure of predictive checks: each fit's distribution function against the empirical one."""

import numpy as np

from mixcount.report.colors import LIGHT_GRAY
from mixcount.report.figures.axis import MINUS, Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.densities import MAX_PLOTTED_COLUMNS, describe_dashed_lines, draw_fit_line
from mixcount.report.figures.figure import Figure
from mixcount.report.views import DatasetView


def plot_predictive_checks(view: DatasetView) -> Figure:
    """Return one panel per column, with each fit's (fitted CDF - empirical CDF) / half-width of its band."""
    fits = [fit for fit in view.mixture_fits if fit.mixture.checks]
    panels = []
    for column, name in enumerate(view.dataset.columns[:MAX_PLOTTED_COLUMNS] if fits else []):
        checks = [fit.mixture.checks[column] for fit in fits]
        failed_labels = ", ".join(fit.label for fit in fits if not fit.mixture.checks[column].passed)
        # The bands differ between fits; dividing by them gives all fits a common y axis.
        residuals = [np.divide(check.cdf_differences, np.maximum(check.band, 1e-12)) for check in checks]
        y_limit = min(max(1.3, 1.05 * abs(np.concatenate(residuals)).max(initial=0)), 6)
        x_axis = Axis.from_limits(0, 1, "observed cumulative proportion")
        y_axis = Axis(-y_limit, y_limit, f"fitted {MINUS} observed", {-1: f"{MINUS}1", 0: "0", 1: "1"})
        subtitle = f"outside the band: {failed_labels}" if failed_labels else "all inside the band"
        canvas = Canvas(x_axis, y_axis, name, subtitle, height=90)
        canvas.draw_rectangles((0, 1), (-1, 1), LIGHT_GRAY, 0.5)
        for fit, check, fit_residuals in zip(fits, checks, residuals, strict=True):
            draw_fit_line(canvas, fit, check.empirical_cdf, fit_residuals)
        canvas.add_legend([(fit.display_name, fit.color) for fit in fits])
        panels.append(canvas.build_panel(f"a predictive check. Outside the band: {failed_labels or 'none'}."))
    caption = (
        "The fitted minus the observed cumulative proportion, in units of the grey band. The band contains the "
        "entire line for 95% of samples simulated from the fit, so a line that leaves it shows lack of fit."
    )
    return Figure(panels, caption + describe_dashed_lines(fits))
