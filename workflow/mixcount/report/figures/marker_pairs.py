"""Scatter plots of the most discriminating columns against each other, in their own units."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from mixcount.report.figures.column import get_column_type
from mixcount.report.figures.figure import EMPTY_FIGURE, Figure
from mixcount.report.figures.group_style import PRIMARY_STYLE
from mixcount.report.figures.scatter import (
    build_column_axis,
    build_scatter_panel,
    prepare_columns,
    select_rows,
)
from mixcount.report.group_parameters import select_discriminating_parameters

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MAX_COLUMNS = 4  # which make six pairs


def plot_marker_pairs(mixture: GroupedMixture) -> Figure:
    """Return a panel for each pair of the `MAX_COLUMNS` numeric columns in which the groups differ most."""
    dataset, row_indices = mixture.dataset, select_rows(mixture)
    has_values = ~np.isnan(dataset.values[row_indices]).all(axis=0)
    numeric_columns = [
        column
        for column in np.flatnonzero(has_values).tolist()
        if get_column_type(dataset, column) != "category"
    ]
    columns = [
        column for _, column in select_discriminating_parameters(mixture, MAX_COLUMNS, numeric_columns)
    ]
    if len(columns) < 2:
        return EMPTY_FIGURE
    values, scales = prepare_columns(mixture, row_indices, columns)
    positions = np.column_stack([scale.to_positions(x) for scale, x in zip(scales, values.T, strict=True)])
    axes = list(map(build_column_axis, scales))
    panels = [
        build_scatter_panel(
            mixture, row_indices, positions[:, [x, y]], (axes[x], axes[y]), PRIMARY_STYLE, "", 150
        )
        for x, y in combinations(range(len(columns)), 2)
    ]
    subject = "The columns"
    if len(columns) < len(numeric_columns):
        subject = (
            f"The {len(columns)} columns in which the groups differ most"
            if mixture.k > 1
            else "The first columns"
        )
    return Figure(
        panels,
        f"{subject}, against each other in their own units. The points are those of the groups' figure.",
    )
