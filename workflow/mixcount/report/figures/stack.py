"""The figure of several datasets, stacked vertically on a common x axis."""

from collections import Counter
from dataclasses import replace
from posixpath import commonpath, dirname
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_list
from mixcount.report.colors import GRAY, LIGHT_GRAY, MUTED_COLOR, WARNING_COLOR, get_group_color
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.column import ColumnObservations
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure, join_sentences
from mixcount.report.figures.group_style import PRIMARY_STYLE
from mixcount.report.figures.histogram import NOISE_CAPTION, describe_merge
from mixcount.report.figures.histogram_layers import HistogramLayers
from mixcount.report.figures.scale import choose_scale, describe_off_axis_values
from mixcount.report.group_parameters import list_parameter_keys, select_discriminating_parameters

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_RIDGELINE_DATASETS = 30  # more histograms would not fit on a page


def group_stackable_mixtures(mixtures: list[GroupedMixture]) -> dict[str, list[GroupedMixture]]:
    """Return each set of two or more datasets that come from one input and can share an axis, by name prefix."""
    mixtures_by_input: dict[str, list[GroupedMixture]] = {}
    for mixture in mixtures:
        input_name, _, subset_name = mixture.dataset.name.partition("/")
        if subset_name and not mixture.dataset.design:  # a linear model has no marginal density to plot
            mixtures_by_input.setdefault(input_name, []).append(mixture)
    stacks: dict[str, list[GroupedMixture]] = {}
    for input_name, input_mixtures in mixtures_by_input.items():
        can_share_axis = _can_share_axis(input_mixtures)
        mixtures_by_columns: dict[tuple[str, ...] | None, list[GroupedMixture]] = {}
        for mixture in input_mixtures:
            # The datasets of --each-column may be samples of one quantity, or unrelated quantities.
            dataset = mixture.dataset
            is_split_by_column = dataset.name.split("/")[1] == dataset.columns[0]
            key = dataset.columns if is_split_by_column and not can_share_axis else None
            mixtures_by_columns.setdefault(key, []).append(mixture)
        for members in mixtures_by_columns.values():
            if len(members) > 1:
                stacks[_find_name_prefix(members) or input_name] = members
    return stacks


def _can_share_axis(mixtures: list[GroupedMixture]) -> bool:
    """Return whether all datasets have the same columns, or the ranges of their first columns all overlap."""
    if len({mixture.dataset.columns for mixture in mixtures}) == 1:
        return True
    first_columns = [mixture.dataset.values[:, 0] for mixture in mixtures]
    return bool(max(map(np.nanmin, first_columns)) < min(map(np.nanmax, first_columns)))


def _find_name_prefix(mixtures: list[GroupedMixture]) -> str:
    return commonpath(dirname(mixture.dataset.name).lstrip("/") for mixture in mixtures)


def plot_stack(mixtures: list[GroupedMixture]) -> Figure:
    """Return a ridgeline plot of up to `MAX_RIDGELINE_DATASETS` datasets, or a dot plot of the locations of more.

    Of several columns, it shows the one that is the most discriminating in the most datasets.
    """
    column_count = len(mixtures[0].dataset.columns)
    if column_count > 1:
        # A dataset omits its constant columns, so only the datasets with the most common set of columns are plotted.
        ((columns, _),) = Counter(mixture.dataset.columns for mixture in mixtures).most_common(1)
        mixtures = [mixture for mixture in mixtures if mixture.dataset.columns == columns]
        column_count = len(columns)
    best_column_counts = Counter(
        column
        for mixture in mixtures[:MAX_RIDGELINE_DATASETS]
        if mixture.k > 1 and column_count > 1
        for _, column in select_discriminating_parameters(mixture, 1)
    )
    column = best_column_counts.most_common(1)[0][0] if best_column_counts else 0
    plot = _plot_ridgeline if len(mixtures) <= MAX_RIDGELINE_DATASETS else _plot_locations
    figure = plot(mixtures, column)
    caption = f"{figure.caption} Groups are numbered within each dataset."
    if best_column_counts:
        caption += f" Of the {column_count} columns, this one separates the groups best."
    return replace(figure, caption=caption)


def _get_axis_name(mixtures: list[GroupedMixture], column: int) -> str:
    names = {mixture.dataset.columns[column] for mixture in mixtures}
    return names.pop() if len(names) == 1 else "value"


def _plot_ridgeline(mixtures: list[GroupedMixture], column: int) -> Figure:
    """Return one histogram of `column` per dataset, with its baseline at y = -index."""
    first_dataset, dataset_count = mixtures[0].dataset, len(mixtures)
    samples = [ColumnObservations.from_mixture(mixture, column) for mixture in mixtures]
    pooled = ColumnObservations.concatenate(samples)
    scale = choose_scale(pooled, first_dataset, column, _get_axis_name(mixtures, column))
    histograms = HistogramLayers.from_mixtures(mixtures, column, samples, scale)
    prefix_length = len(_find_name_prefix(mixtures)) + 1
    names = [mixture.dataset.name[prefix_length:] for mixture in mixtures]

    x_limits = [limit for histogram in histograms for limit in histogram.x_limits]
    x_min, x_max = min(x_limits), max(x_limits)
    label_x = x_max + 0.16 * (x_max - x_min)  # space for the sample sizes
    x_axis = replace(scale.build_axis(x_min, x_max), high=label_x)
    y_axis = Axis(
        1 - dataset_count, 1, first_dataset.by, {0.3 - index: name for index, name in enumerate(names)}
    )
    row_height = float(np.clip(260 / dataset_count, 17, 55))
    canvas = Canvas(x_axis, y_axis, height=row_height * dataset_count, y_spine=False)
    for index, histogram in enumerate(histograms):
        canvas.draw_segments((x_min, x_max), (-index, -index), GRAY, 0.4)
        histogram.draw(canvas, PRIMARY_STYLE, baseline=-index, y_scale=0.8 / histogram.max_height)
        canvas.draw_text(
            label_x, 0.2 - index, f"n = {histogram.mixture.dataset.n:,}", MUTED_COLOR, anchor="end"
        )
    canvas.add_legend(PRIMARY_STYLE.list_legend_entries(max(mixture.k for mixture in mixtures)))
    canvas.add_footnote(
        describe_off_axis_values(pooled.values[~scale.contains(pooled.values)]), WARNING_COLOR
    )

    caption = join_sentences(
        {
            "Each dataset in grey, scaled to its own height, with its groups in colour.": True,
            "A thin line is their sum.": any(histogram.has_overlap for histogram in histograms),
            NOISE_CAPTION: any(histogram.has_visible_noise for histogram in histograms),
        }
    )
    note = ""
    multimodal_names = [
        name for name, histogram in zip(names, histograms, strict=True) if histogram.multimodal_groups
    ]
    if multimodal_names:
        datasets = f"{first_dataset.by} {format_list(multimodal_names)}".strip()
        note = f"In {datasets}, a group has more than one mode: {describe_merge(first_dataset.k is None)}."
    alt = (
        f"Histograms of {scale.name} in {dataset_count} datasets, one above another, with each group's curve."
    )
    return Figure([canvas.build_panel(alt)], caption, note=note)


def _plot_locations(mixtures: list[GroupedMixture], column: int) -> Figure:
    """Return one row per dataset, at y = -index, with a dot at each group's location parameter in `column`."""
    key = next((key for key in list_parameter_keys(mixtures[0]) if key[1] == column), None)
    if key is None:
        return EMPTY_FIGURE
    parameter_name, dataset_count = key[0], len(mixtures)
    rows = [
        [group.parameters[key].value if key in group.parameters else np.nan for group in mixture.groups]
        for mixture in mixtures
    ]
    rows.sort(key=lambda locations: (len(locations), np.nanmean([*locations, 0])))
    group_counts = [len(locations) for locations in rows]
    x = np.concatenate(rows)
    y = -np.repeat(np.arange(dataset_count), group_counts)
    groups = np.concatenate([np.arange(1, k + 1) for k in group_counts])
    # The datasets with the same K form a block, which is labeled if it is tall enough.
    k_values, block_starts, block_sizes = np.unique(group_counts, return_index=True, return_counts=True)
    ticks = {
        -(start + (size - 1) / 2): f"K = {k}"
        for k, start, size in zip(k_values, block_starts, block_sizes, strict=True)
        if size >= dataset_count / 25
    }

    name = f"{parameter_name} of {_get_axis_name(mixtures, column)}"
    observations = ColumnObservations(x, x, x, np.ones(len(x)), np.zeros(len(x), int))[~np.isnan(x)]
    scale = choose_scale(observations, mixtures[0].dataset, column, name)
    margin = 0.05 * (scale.high - scale.low) or 1.0
    x_axis = scale.build_axis(scale.low - margin, scale.high + margin)
    y_axis = Axis(
        0.5 - 1.01 * dataset_count, 0.5 + 0.01 * dataset_count, f"{dataset_count:,} datasets", ticks
    )
    canvas = Canvas(x_axis, y_axis, height=220, y_spine=False)
    separators = 0.5 - block_starts[1:]
    canvas.draw_segments((x_axis.low, x_axis.high), (separators, separators), LIGHT_GRAY, 0.6)
    dot_size = float(np.clip(26 / dataset_count**0.4, 1.5, 3.5))
    for group in range(1, k_values[-1] + 1):
        mask = groups == group
        canvas.draw_dots(scale.to_positions(x[mask]), y[mask], get_group_color(group), dot_size, 0.85)
    canvas.add_legend(PRIMARY_STYLE.list_legend_entries(max(mixture.k for mixture in mixtures)))
    off_axis_values = observations.values[~scale.contains(observations.values)]
    canvas.add_footnote(describe_off_axis_values(off_axis_values), WARNING_COLOR)
    caption = (
        f"One row per dataset, with a dot at each group's {parameter_name}, sorted by K and then by location."
    )
    return Figure([canvas.build_panel(f"The {name} in each group of {dataset_count:,} datasets.")], caption)
