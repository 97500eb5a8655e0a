"""Read new rows or subjects, for prediction from a mixture of regressions or of trajectories."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import is_missing, quote_cell
from mixcount.io.options import DataOptions
from mixcount.preprocessing.design import Design
from mixcount.preprocessing.new_rows import NewRows, read_new_rows


def read_new_units(data: Any, design: Design, options: DataOptions) -> NewRows:
    """Return a row for each measurement or, if `design` has subjects, for each subject in order of appearance.

    As in fitting, only complete measurements are used. A row that has none is NaN.
    """
    if design.subject:
        options = options.model_copy(update={"id": design.subject})
    rows = read_new_rows(data, design.variables, design.categories, options, design.missing_codes)
    is_usable = ~(np.isnan(rows.values) | (rows.censoring != 0)).any(axis=1)
    if not design.subject:
        values = np.where(is_usable[:, None], rows.values, np.nan)
        return replace(rows, values=values, censoring=np.zeros(values.shape, np.int8))
    if rows.id_name.casefold() != design.subject.casefold():
        raise MixcountError(
            f"The new rows need their subjects too, in a column {quote_cell(design.subject)}."
        )
    index_by_id = {
        label: index
        for index, label in enumerate(label for label in dict.fromkeys(rows.ids) if not is_missing(label))
    }
    subjects = np.array([index_by_id.get(label, -1) for label in rows.ids], np.int64)
    is_usable &= subjects >= 0
    used_subjects, inverse = np.unique(subjects[is_usable], return_inverse=True)
    values = np.full((len(index_by_id), len(design.list_summary_columns())), np.nan)
    values[used_subjects] = design.summarize_subjects(rows.values[is_usable], inverse)
    return NewRows(
        design.subject, np.array([*index_by_id], object), values, np.zeros(values.shape, np.int8), {}
    )
