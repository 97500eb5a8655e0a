"""The histogram of one column, with each group's fitted curve and the cut-offs."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_list
from mixcount.report.colors import TEXT_COLOR, WARNING_COLOR
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.canvas import Canvas, estimate_text_width
from mixcount.report.figures.figure import Figure, join_sentences
from mixcount.report.figures.group_style import PRIMARY_STYLE, GroupStyle
from mixcount.report.figures.histogram_layers import HistogramLayers
from mixcount.report.figures.scale import OFF_AXIS_CAPTION, ColumnScale, describe_off_axis_values
from mixcount.report.number_format import format_estimate

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_RUG_VALUES = 300  # more ticks would merge into a solid bar
MIN_RUG_UNIQUE_FRACTION = 0.6  # a rug misrepresents data with many ties
MAX_MASS_BAR_LABELS = 3
NOISE_CAPTION = "The dashed line is the uniform noise component."


def plot_histogram(mixture: GroupedMixture, style: GroupStyle = PRIMARY_STYLE, title: str = "") -> Figure:
    """Return a histogram with each group's curve and, in `PRIMARY_STYLE`, the cut-offs."""
    layers = HistogramLayers.from_mixture(mixture)
    scale, max_height, binned = layers.scale, layers.max_height, layers.binned_observations
    rug = binned[np.unique(binned.values, return_index=True)[1]]
    has_rug = (
        layers.is_continuous
        and MIN_RUG_UNIQUE_FRACTION * binned.weights.sum() < len(rug.values) <= MAX_RUG_VALUES
    )
    has_equal_bins = np.ptp(np.diff(layers.edges)) < 0.01 * layers.bin_width
    y_name = "observations" if has_equal_bins else "observations per typical bin"
    y_axis = Axis.from_limits(0, 1.1 * max_height, y_name, 5, integer_ticks=max_height >= 1)
    y_axis = replace(y_axis, low=-0.06 * max_height if has_rug else 0.0, high=1.25 * max_height)
    canvas = Canvas(scale.build_axis(*layers.x_limits), y_axis, title, height=111 if title else 125)

    layers.draw(canvas, style)
    if has_rug:
        rug_y = (-0.05 * max_height, -0.012 * max_height)
        for group in np.unique(rug.groups).tolist():
            positions = scale.to_positions(rug.values[rug.groups == group])
            canvas.draw_segments((positions, positions), rug_y, style.get_color(group), 0.5)
    has_cutoffs = False
    if style is PRIMARY_STYLE and not layers.is_stacked:
        has_cutoffs = _draw_cutoffs(canvas, mixture, scale, 1.17 * max_height)
    if mixture.k > 1:
        for group, (position, height) in layers.find_peaks().items():
            canvas.draw_badge(position, height, style.get_label(group), style.get_color(group), y_offset=8)
    for bar in sorted(layers.mass_bars, key=lambda bar: -bar.height)[:MAX_MASS_BAR_LABELS]:
        canvas.add_footnote(bar.label)
    values = layers.observations.values
    off_axis_note = describe_off_axis_values(values[~scale.contains(values)])
    canvas.add_footnote(off_axis_note, WARNING_COLOR)

    model_key = "set of dots is a group's expected counts" if layers.has_unit_bins else "curve is a group"
    has_censored_bars = any(bar.group is None for bar in layers.mass_bars)
    has_clipped_bars = any(bar.height > layers.clip_height for bar in layers.mass_bars)
    caption = join_sentences(
        {
            "The bars are the data, coloured by each row's most probable group.": layers.is_stacked,
            f"Grey bars are the data, and each coloured {model_key}.": not layers.is_stacked,
            "The thin line is their sum.": layers.has_overlap,
            NOISE_CAPTION: layers.has_visible_noise,
            "Dotted lines are cut-offs.": has_cutoffs,
            "Each tick beneath is a value, in its group's colour.": has_rug,
            "The bins are unequal, so a bar's area gives its count.": not has_equal_bins,
            "Dark grey bars are censored values.": has_censored_bars,
            "A broken bar is too tall for the axis.": has_clipped_bars,
            "The curves exclude measurement error, so they are narrower than the data.": (
                mixture.dataset.errors is not None
            ),
            "The curves stop where the data were truncated.": mixture.dataset.truncated,
            OFF_AXIS_CAPTION: off_axis_note,
        }
    )
    alt = f"A histogram of {scale.name}, with the curve of each group; K = {mixture.k}."
    return Figure([canvas.build_panel(alt)], caption, note=describe_multimodal_groups(layers, style))


def describe_multimodal_groups(layers: HistogramLayers, style: GroupStyle) -> str:
    """Return a sentence on the groups whose curve has more than one mode, or "" if there are none."""
    labels = [style.get_label(group) for group in layers.multimodal_groups]
    if not labels:
        return ""
    subject = f"Each of groups {format_list(labels)}" if len(labels) > 1 else f"Group {labels[0]}"
    is_selected_k = style is PRIMARY_STYLE and layers.mixture.dataset.k is None
    return f"{subject} has more than one mode: {describe_merge(is_selected_k)}."


def describe_merge(is_selected_k: bool) -> str:
    """Return why a group is multimodal. Unless the verdict selected K, its components may be well separated."""
    if is_selected_k:
        return "it merges components that the data do not clearly separate"
    return "it merges components to make this number of groups"


def _draw_cutoffs(canvas: Canvas, mixture: GroupedMixture, scale: ColumnScale, height: float) -> bool:
    """Draw the cut-offs within the limits, labeled if no labels overlap, and return whether there are any."""
    estimates = [cutoff.value for cutoff in mixture.cutoffs if scale.contains(np.array(cutoff.value.value))]
    positions = scale.to_positions(np.array([estimate.value for estimate in estimates]))
    labels = [format_estimate(estimate).text for estimate in estimates]
    canvas.draw_segments((positions, positions), (0, height), TEXT_COLOR, 0.7, dashes=(1, 1.6))
    min_spacing = np.diff(canvas.to_panel_coordinates(positions, 0)[:, 0]).min(initial=np.inf)
    if min_spacing > max(map(estimate_text_width, labels), default=0):
        for position, label in zip(positions, labels, strict=True):
            canvas.draw_text(position, height, label, y_offset=3)
    return bool(estimates)
