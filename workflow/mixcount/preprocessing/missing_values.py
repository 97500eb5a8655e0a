"""Replace missing-value codes, whether given with `--missing` or inferred, with missing values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import fold_text, format_cell, quote_cell, quote_cells
from mixcount.io.number_parsing import coerce_numbers
from mixcount.io.options import DataOptions
from mixcount.io.table import Column
from mixcount.preprocessing.missing_inference import (
    ValueFrequencies,
    find_suspected_codes,
    infer_conventional_codes,
)
from mixcount.preprocessing.parsed_column import ParsedColumn

MAX_COLUMNS_LISTED = 4


def mask_codes(
    column: Column, codes: Sequence[str], decimal: str | None, file_marks: frozenset[str]
) -> Column:
    """Return `column` with a missing cell for each that equals one of `codes`, as a number or as text."""
    if not codes:
        return column
    numeric_codes = coerce_numbers(np.array(codes, object), ".", frozenset())
    if column.cells.dtype.kind == "f":
        return replace(column, cells=np.where(np.isin(column.cells, numeric_codes), np.nan, column.cells))
    code_keys = {fold_text(code) for code in codes}
    cells = [format_cell(cell) for cell in column.cells.tolist()]
    is_code = np.isin(coerce_numbers(column.cells, decimal, file_marks), numeric_codes)
    # A censored value such as >99 is not a code.
    is_code[is_code] = [set(cells[row]).isdisjoint("<>≤≥⩽⩾") for row in np.flatnonzero(is_code)]
    matches = {cell for cell in set(cells) if fold_text(cell) in code_keys}
    is_code |= np.array([cell in matches for cell in cells], bool)
    return replace(column, cells=np.where(is_code, "", column.cells))


def mask_inferred_codes(
    columns: list[ParsedColumn], counts: np.ndarray | None, options: DataOptions
) -> tuple[list[ParsedColumn], list[tuple[str, ...]], list[str]]:
    """Return the columns with NaN for each inferred code, each column's codes, and the notes that report them.

    `counts` (rows,) are the rows' frequencies, if any. Raises MixcountError if another value may be a code.
    """
    frequencies = None if counts is None else np.nan_to_num(counts)
    value_counts = [_count_values(column, frequencies, options) for column in columns]
    codes = infer_conventional_codes(value_counts)
    for index, column in enumerate(columns):
        # A possible number of successes is never far outside its range.
        if trials := column.paired.get("trials"):
            impossible_values = column.values[(column.values < 0) | (column.values > trials.values)]
            codes[index] = [code for code in codes[index] if code in impossible_values]

    masked, cell_counts = list(columns), {}
    for index, column in enumerate(columns):
        for code in codes[index]:
            is_code = (column.values == code) & (column.censoring == 0)
            if is_code.any():
                masked[index] = replace(column, values=np.where(is_code, np.nan, masked[index].values))
                cell_counts[code, column.name] = int(is_code.sum())
                value_counts[index] = _count_values(masked[index], frequencies, options)
    inferred = sorted({code for code, _ in cell_counts})
    if len(columns) > 1 and (suspected := find_suspected_codes(value_counts)):
        names = [columns[index].name for index in sorted(set().union(*suspected.values()))]
        raise MixcountError(_describe_suspected_codes(list(suspected), inferred, names))
    notes = [
        _describe_inferred_code(
            code, {name: count for (value, name), count in cell_counts.items() if value == code}
        )
        for code in inferred
    ]
    return masked, [tuple(map(_format_code, column_codes)) for column_codes in codes], notes


def _count_values(
    column: ParsedColumn, frequencies: np.ndarray | None, options: DataOptions
) -> ValueFrequencies:
    """Return the column's uncensored values with their counts; none for labels, times of day and bins."""
    if column.labels or column.is_time_of_day or column.bin_ends is not None or options.edges:
        return ValueFrequencies(np.zeros(0), np.zeros(0))
    is_uncensored = ~np.isnan(column.values) & (column.censoring == 0)
    if frequencies is None:
        return ValueFrequencies(*np.unique(column.values[is_uncensored], return_counts=True))
    values, inverse = np.unique(column.values[is_uncensored], return_inverse=True)
    return ValueFrequencies(values, np.bincount(inverse, frequencies[is_uncensored], len(values)))


def _format_code(code: float) -> str:
    return repr(code).removesuffix(".0")


def _describe_inferred_code(code: float, cell_counts: dict[str, int]) -> str:
    """Return the note on an inferred `code`. `cell_counts` are its occurrences by column name."""
    names = quote_cells(cell_counts, MAX_COLUMNS_LISTED) if len(cell_counts) > 1 else quote_cell(*cell_counts)
    return (
        f"{_format_code(code)} lies far outside the other values of {names}, so it was read as a missing-value "
        f"code in {sum(cell_counts.values()):,} cell(s). If it is a real value, give --missing none."
    )


def _describe_suspected_codes(suspected: list[float], inferred: list[float], names: list[str]) -> str:
    """Return the error message for `suspected` codes in the columns `names`, with the flags that resolve it."""
    all_flags = " ".join(f"--missing {_format_code(code)}" for code in sorted({*suspected, *inferred}))
    inferred_flags = " ".join(f"--missing {_format_code(code)}" for code in inferred) or "--missing none"
    return (
        f"the value(s) {', '.join(map(_format_code, suspected))} repeat far outside the range of columns "
        f"{quote_cells(names, MAX_COLUMNS_LISTED)}; give {all_flags} if they are missing-value codes, "
        f"or {inferred_flags} if they are real values."
    )
