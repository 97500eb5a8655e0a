"""Encode the labels of a `by` or `share_by` column as integer levels."""

import numpy as np

from mixcount.io.cells import find_missing_labels, format_cell, normalize_text, quote_cell
from mixcount.io.table import Column


def encode_levels(column: Column) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's level (rows,), -1 if it is missing, and the level names in order of first appearance."""
    cells = column.cells.tolist()
    codes_by_name: dict[str, int] = {}
    names_by_casefold: dict[str, str] = {}
    codes_by_cell = dict.fromkeys(cells, -1)
    names_by_cell = {cell: normalize_text(format_cell(cell)) for cell in codes_by_cell if cell == cell}
    missing_names = {""} if column.categories else find_missing_labels({"", *names_by_cell.values()})
    for cell, name in names_by_cell.items():
        if name in missing_names:
            continue
        # Case is ambiguous: Lake and lake are one site, but Aa and aa are two genotypes.
        if (first_spelling := names_by_casefold.setdefault(name.casefold(), name)) != name:
            column.reject_cell(
                cells.index(cell),
                f"differs from {quote_cell(first_spelling)} only in letter case; spell them alike or, "
                "if they are different groups, rename one.",
            )
        codes_by_cell[cell] = codes_by_name.setdefault(name, len(codes_by_name))
    return np.fromiter(map(codes_by_cell.__getitem__, cells), np.int64, len(cells)), tuple(codes_by_name)
