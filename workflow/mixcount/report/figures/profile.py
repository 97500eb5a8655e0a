"""Profile plots: one line per group, across the columns or across the levels of --share-by."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_level
from mixcount.report.colors import LIGHT_GRAY, MUTED_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.column import get_column_type
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, Panel
from mixcount.report.figures.group_style import PRIMARY_STYLE, GroupStyle
from mixcount.report.figures.item_probabilities import collect_item_levels, plot_item_probabilities
from mixcount.report.group_parameters import (
    ParameterKey,
    compute_column_moments,
    label_probabilities,
    list_parameter_keys,
    parse_category,
)
from mixcount.storage.schema import Estimate

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_ERROR_BARS = 30  # per line; with more points, the intervals are drawn as a band
PERCENT_TICKS = {0.0: "0", 0.25: "25%", 0.5: "50%", 0.75: "75%", 1.0: "100%"}


def plot_profile(mixture: GroupedMixture, style: GroupStyle = PRIMARY_STYLE, title: str = "") -> Figure:
    """Return a panel of the groups' means and a panel of their probabilities, each if any column has them."""
    dataset, keys = mixture.dataset, set(list_parameter_keys(mixture))
    mean_columns = [
        column
        for column in range(len(dataset.columns))
        if get_column_type(dataset, column) != "angle" and ("mean", column) in keys
    ]
    figures = []
    if mean_columns:
        figures.append(_plot_means(mixture, mean_columns, style, title))
    polytomous_columns = {
        column for column, levels in collect_item_levels(mixture).items() if len(levels) > 2
    }
    labels = label_probabilities(mixture)
    if polytomous_columns:  # then every item is drawn as stacked bars
        labels = {key: label for key, label in labels.items() if parse_category(key[0]) is None}
    if labels:
        figures.append(_plot_probabilities(mixture, labels, style, title))
    sentences = [figure.caption for figure in figures]
    if figures:
        sentences.append(f"Each has its {format_level(dataset.confidence)} interval.")
    if polytomous_columns:
        figures.append(plot_item_probabilities(mixture, style, title))
        sentences.append(figures[-1].caption)
    return Figure([panel for figure in figures for panel in figure.panels], " ".join(sentences))


def _plot_means(mixture: GroupedMixture, columns: list[int], style: GroupStyle, title: str) -> Figure:
    """Return the profile of the means of `columns`, standardized unless the columns have a common scale."""
    means, sds = compute_column_moments(mixture, columns)
    has_common_scale = sds.max() < 2 * sds.min() and np.ptp(means) < 3 * sds.mean()
    estimates = _collect_estimates(mixture, [("mean", column) for column in columns])
    if not has_common_scale:
        estimates = (estimates - means) / sds
    # The axis spans at least one standard deviation, so that sampling noise is not magnified.
    min_limits = np.nanmean(estimates) + np.array([-0.5, 0.5]) * (sds.mean() if has_common_scale else 1)
    y_name = "mean" if has_common_scale else "mean, in SDs from that of all rows"
    y_axis = Axis.from_values(np.r_[estimates.ravel(), min_limits], y_name)
    x_axis = Axis.from_labels([mixture.dataset.columns[column] for column in columns])
    panel = _build_line_panel(estimates, x_axis, y_axis, style, title, has_zero_line=not has_common_scale)
    ending = "." if has_common_scale else ", standardised over all rows."
    return Figure([panel], f"Each group's mean in every column{ending}")


def _plot_probabilities(
    mixture: GroupedMixture, labels: dict[ParameterKey, str], style: GroupStyle, title: str
) -> Figure:
    """Return the profile of the probability parameters that are the keys of `labels`."""
    columns = [column for _, column in labels]
    categories = {parse_category(name) for name, _ in labels}
    if len(categories) == 1 and (category := categories.pop()) is not None:  # such as "yes" in every column
        x_labels = [mixture.dataset.columns[column] for column in columns]
        y_name, subject = f'probability of "{category}"', f'"{category}" in every column'
    else:
        x_labels = list(labels.values())
        y_name, subject = "probability within the group", "every response"
    x_axis, y_axis = Axis.from_labels(x_labels), Axis(-0.03, 1.03, y_name, PERCENT_TICKS)
    estimates = _collect_estimates(mixture, list(labels))
    panel = _build_line_panel(estimates, x_axis, y_axis, style, title)
    return Figure([panel], f"Each group's probability of {subject}.")


def plot_shares(mixture: GroupedMixture) -> Figure:
    """Return the profile of the mixing proportions across the levels of --share-by."""
    if not (shares := mixture.shares) or mixture.k == 1:
        return EMPTY_FIGURE
    estimates = _stack_estimates([list(group_shares) for group_shares in zip(*shares.shares, strict=True)])
    x_axis = Axis.from_labels(shares.levels, mixture.dataset.share_by)
    y_axis, is_joined = Axis(-0.03, 1.03, "share", PERCENT_TICKS), are_levels_ordered(shares.levels)
    panel = _build_line_panel(estimates, x_axis, y_axis, PRIMARY_STYLE, "", is_joined=is_joined)
    level = format_level(mixture.dataset.confidence)
    return Figure([panel], f"Each group's share of every level, with its {level} interval.")


def are_levels_ordered(levels: Sequence[str]) -> bool:
    """Return whether `levels` start with numbers that never decrease, as in "<5", "5-14" and "15+"."""
    matches = [re.match(r"[<>≤≥= (\[]*(-?\d+(?:\.\d+)?)", level) for level in levels]
    numbers = [float(match[1]) for match in matches if match]
    return len(numbers) == len(levels) and numbers == sorted(numbers)


def _collect_estimates(mixture: GroupedMixture, keys: list[ParameterKey]) -> np.ndarray:
    """Return the estimates (K, 3, len(keys)) of the parameters `keys`, with NaN where a group lacks one."""
    missing = Estimate(value=np.nan)
    return _stack_estimates(
        [[group.parameters.get(key, missing) for key in keys] for group in mixture.groups]
    )


def _stack_estimates(estimates: list[list[Estimate]]) -> np.ndarray:
    """Return K lists of m estimates as an array (K, 3, m) of values, lower bounds and upper bounds."""
    triples = [[(estimate.value, estimate.low, estimate.high) for estimate in row] for row in estimates]
    return np.array(triples, float).transpose(0, 2, 1)


def _build_line_panel(
    estimates: np.ndarray,
    x_axis: Axis,
    y_axis: Axis,
    style: GroupStyle,
    title: str,
    has_zero_line: bool = False,
    is_joined: bool = True,
) -> Panel:
    """Return a panel of `estimates` (K, 3, m) with their intervals and, if `is_joined`, a line for each group."""
    k, _, point_count = estimates.shape
    positions = np.arange(point_count)
    has_error_bars = point_count <= MAX_ERROR_BARS or not is_joined
    canvas = Canvas(x_axis, y_axis, title, height=120)
    if has_error_bars:
        canvas.draw_segments((positions, positions), (y_axis.low, y_axis.high), LIGHT_GRAY, 0.4)
    if has_zero_line:
        canvas.draw_segments((x_axis.low, x_axis.high), (0.0, 0.0), MUTED_COLOR, 0.5)
    for group, (values, low, high) in enumerate(estimates, 1):
        color = style.get_color(group)
        if has_error_bars:
            # Offset against overlap.
            x = positions + (group - (k + 1) / 2) * min(0.012 * point_count, 0.5 / k)
            canvas.draw_segments((x, x), (low, high), color, 0.8)
            canvas.draw_dots(x, values, color, 4 if point_count <= 12 else 3)
        else:
            x = positions.astype(float)
            low, high = (np.where(np.isnan(bound), values, bound) for bound in (low, high))
            canvas.draw_band(x, low, high, color, 0.2)
        if is_joined:
            canvas.draw_line(x, values, color, 1.1 if point_count < 80 else 0.7)
    canvas.add_legend(style.list_legend_entries(k))
    return canvas.build_panel(f"A profile plot of each group's {y_axis.name}; K = {k}.")
