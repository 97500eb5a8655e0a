"""Formatted tables of the groups, shared by the page and the terminal so that both show the same numbers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mixcount.formatting import align_columns, sanitize_text
from mixcount.postprocessing.structural_mixture import get_structure
from mixcount.report.cutoff_text import build_cutoff_rows
from mixcount.report.group_parameters import (
    ParameterKey,
    is_probability,
    list_parameter_keys,
    parse_category,
    select_discriminating_parameters,
)
from mixcount.report.number_format import (
    MISSING_TEXT,
    TableCell,
    format_estimate,
    format_fixed,
    format_proportion_estimate,
    format_short_percent,
    format_size_estimate,
)

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture
    from mixcount.postprocessing.groups import Group

MAX_MAIN_PARAMETERS = 3  # the group table must fit beside the figure
MAX_STACK_PARAMETERS = 2
PARAMETER_DISPLAY_NAMES = {"sd": "SD", "circular_sd": "circular SD", "nb_size": "NB size"}
OUTLIERS_CELL = TableCell("outliers")


@dataclass(frozen=True)
class TextTable:
    """A table of formatted cells. The first cell of each row is its label."""

    header: list[TableCell]
    rows: list[list[TableCell]]

    def to_text(self) -> str:
        """Return the table in aligned columns, with each interval in parentheses."""
        header = [cell._replace(text=f"Group {cell.text}") if cell.group else cell for cell in self.header]
        lines = [[sanitize_text(cell.inline_text) for cell in row] for row in (header, *self.rows)]
        return "\n".join("  " + "  ".join(line).rstrip() for line in align_columns(lines))


def build_group_table(mixture: GroupedMixture, keys: list[ParameterKey] | None = None) -> TextTable:
    """Return one row per group, and one for any outliers: mixing proportion, size and the parameters `keys`.

    Without `keys`, it has the main parameters and any stabilities.
    """
    stabilities = mixture.stabilities if keys is None else ()
    keys = select_main_parameters(mixture) if keys is None else keys
    header = [
        *map(TableCell, ("Group", "Share", "Size")),
        *(_format_parameter_heading(mixture, key) for key in keys),
    ]
    rows = [
        [
            _format_group_label(group),
            format_proportion_estimate(group.share),
            format_size_estimate(group.size),
            *(_format_parameter(group, key) for key in keys),
        ]
        for group in (*mixture.groups, *filter(None, [mixture.outliers]))
    ]
    for row, label in zip(rows, get_structure(mixture).labels, strict=False):
        row[0] = row[0]._replace(detail=label or "unlabelled")
    if stabilities:
        header.append(TableCell("Stability"))
        for row, text in zip(rows, [*map(format_short_percent, stabilities), MISSING_TEXT], strict=False):
            row.append(TableCell(text))
    return TextTable(header, rows)


def select_main_parameters(mixture: GroupedMixture) -> list[ParameterKey]:
    """Return the first parameters of a single column, or one from each of the most discriminating columns."""
    if len(mixture.dataset.columns) == 1:
        return list_parameter_keys(mixture)[:MAX_MAIN_PARAMETERS]
    return select_discriminating_parameters(mixture, MAX_MAIN_PARAMETERS)


def build_parameter_table(mixture: GroupedMixture) -> TextTable | None:
    """Return one row per parameter and one column per group, or None if the group table shows every parameter."""
    keys = list_parameter_keys(mixture)
    if len(keys) == len(select_main_parameters(mixture)):
        return None
    rows = [
        [
            TableCell(f"{mixture.dataset.columns[column]}, {_format_parameter_name(name)}"),
            *(_format_parameter(group, (name, column)) for group in mixture.groups),
        ]
        for name, column in keys
    ]
    return TextTable([TableCell("Column"), *map(_format_group_label, mixture.groups)], rows)


def build_cutoff_table(mixture: GroupedMixture) -> TextTable | None:
    """Return one row per cut-off and per alternative, or None if there are no cut-offs."""
    header = list(map(TableCell, ("Between", "Cut-off", "Sensitivity", "Specificity", "Equivocal")))
    rows = build_cutoff_rows(mixture)
    return TextTable(header, rows) if rows else None


def build_share_table(mixture: GroupedMixture) -> TextTable | None:
    """Return the mixing proportions, one row per level of --share-by, or None without levels or with one group."""
    if not (shares := mixture.shares) or mixture.k == 1:
        return None
    header = [
        TableCell(mixture.dataset.share_by or "Level"),
        TableCell("n"),
        *map(_format_group_label, mixture.groups),
    ]
    if shares.outliers:
        header.append(OUTLIERS_CELL)
    rows = [
        [
            TableCell(level),
            TableCell(format_fixed(shares.sizes[index], 0)),
            *map(format_proportion_estimate, shares.shares[index] + shares.outliers[index : index + 1]),
        ]
        for index, level in enumerate(shares.levels)
    ]
    return TextTable(header, rows)


def build_stack_table(name_prefix: str, mixtures: list[GroupedMixture]) -> TextTable:
    """Return the concatenated group tables of one or more datasets, whose names start with `name_prefix` and "/"."""
    largest_mixture = max(mixtures, key=lambda mixture: mixture.k)
    column_sets = {mixture.dataset.columns for mixture in mixtures}
    # A key contains a column index, which is comparable only if the columns are the same or there is just one.
    are_keys_comparable = len(column_sets) == 1 or all(len(columns) == 1 for columns in column_sets)
    keys = select_main_parameters(largest_mixture)[:MAX_STACK_PARAMETERS] if are_keys_comparable else []
    header = [
        TableCell(largest_mixture.dataset.by or "Dataset"),
        *build_group_table(largest_mixture, keys).header,
    ]
    rows = [
        [TableCell(mixture.dataset.name[len(name_prefix) + 1 :] if index == 0 else ""), *row]
        for mixture in mixtures
        for index, row in enumerate(build_group_table(mixture, keys).rows)
    ]
    return TextTable(header, rows)


def _format_group_label(group: Group) -> TableCell:
    if not group.number:
        return OUTLIERS_CELL
    detail = "" if group.point_mass is None else f"all at {group.point_mass:g}"
    return TableCell(str(group.number), detail, group.number)


def _format_parameter_name(name: str) -> str:
    if (category := parse_category(name)) is not None:
        return f'share of "{category}"'
    return PARAMETER_DISPLAY_NAMES.get(name, name.replace("_", " "))


def _format_parameter_heading(mixture: GroupedMixture, key: ParameterKey) -> TableCell:
    name, column = key
    display_name = _format_parameter_name(name)
    if len(mixture.dataset.columns) > 1:
        return TableCell(mixture.dataset.columns[column], display_name)
    return TableCell(display_name[0].upper() + display_name[1:])


def _format_parameter(group: Group, key: ParameterKey) -> TableCell:
    if key not in group.parameters:
        return TableCell(MISSING_TEXT)
    if is_probability(key):
        return format_proportion_estimate(group.parameters[key])
    sd = group.parameters.get(("sd", key[1]))
    return format_estimate(group.parameters[key], sd.value if sd else 0.0)
