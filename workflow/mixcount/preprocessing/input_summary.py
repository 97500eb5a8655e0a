"""A one-line summary of the input, printed before the result so that a wrong column or dropped rows are noticed."""

from dataclasses import replace

import numpy as np

from mixcount.formatting import format_count
from mixcount.io.cells import quote_cell
from mixcount.preprocessing.dataset import Dataset

MAX_COLUMNS_LISTED = 4


def format_input_summary(dataset: Dataset) -> str:
    """Return the fitted columns with their ranges, the number of rows used, and the excluded rows by reason."""
    subjects_text = ""
    if (design := dataset.design) and dataset.measurements is not None:
        subjects_text = f", for {dataset.n:,} subjects"
        dataset = replace(
            dataset, columns=design.variables, values=dataset.measurements, categories=design.categories
        )
    column_count = len(dataset.columns)
    columns_text = ", ".join(
        f"{quote_cell(name)} ({_format_range(dataset, index)})"
        for index, name in enumerate(dataset.columns[:MAX_COLUMNS_LISTED])
    )
    if column_count > MAX_COLUMNS_LISTED:
        columns_text += f" and {format_count(column_count - MAX_COLUMNS_LISTED, 'more column')}"
    row_count = len(dataset.values)
    used_text = f"{row_count:,} rows used{subjects_text}"
    if dataset.n != row_count:
        used_text += f", for {dataset.n:,} observations"
    reasons = [
        f"{count:,} {reason.replace('(s)', 's' * (count > 1))}"
        for reason, count in dataset.skipped_line_counts
    ]
    excluded_count = sum(count for _, count in dataset.skipped_line_counts)
    excluded_text = (
        f"{excluded_count:,} left out: {', '.join(reasons)}" if excluded_count else "none left out"
    )
    return f"Fitted {columns_text}. {used_text}; {excluded_text}."


def _format_range(dataset: Dataset, index: int) -> str:
    """Return the minimum and maximum of the column at `index`, or its number of categories."""
    if dataset.categories and dataset.categories[index]:
        return f"{len(dataset.categories[index])} categories"
    low, high = np.nanmin(dataset.values[:, index]), np.nanmax(dataset.values[:, index])
    # Six significant digits, or more if the values share their leading digits.
    digits = max(6, 3 + int(np.log10(max(abs(low), abs(high)) / (high - low)))) if high > low else 6
    return f"{low:.{digits}g} to {high:.{digits}g}"
