"""The stored fit indices of a dataset, as the columns of fit_indices.csv."""

import numpy as np

from mixcount.interface.criteria import FitIndexRow, FitIndexTable
from mixcount.storage.analysis import Analysis, FitSummary
from mixcount.storage.tables import Columns, mask_nan

_INDEX_NAMES = (
    "k",
    "log_likelihood",
    "parameters",
    "aic",
    "bic",
    "sabic",
    "icl",
    "entropy",
    "smallest",
)
FIT_INDEX_HEADER = [*_INDEX_NAMES, "blrt_p"]


def get_fit_index_table(fit: FitSummary) -> FitIndexTable | None:
    """Return the fit indices of `fit`, or None if it has none."""
    selection = fit.details.selection_summary if fit.details else None
    return selection.fit_indices if selection else None


def build_fit_index_columns(analysis: Analysis) -> Columns:
    """Return the columns of fit_indices.csv, with a row for each K of each fit that has fit indices."""
    entries = [
        (label, table.model, row)
        for label, fit in analysis.fits.items()
        if (table := get_fit_index_table(fit))
        for row in table.rows
    ]
    if not entries:
        return {name: np.empty(0) for name in FIT_INDEX_HEADER}
    labels, models, rows = zip(*entries, strict=True)
    probabilities = list(map(_list_average_probabilities, rows))
    return {
        **{name: np.array([getattr(row, name) for row in rows]) for name in _INDEX_NAMES},
        "blrt_p": mask_nan(np.array([row.blrt_p for row in rows], float)),
        "blrt_replicates": np.array([row.blrt_replicates or 0 for row in rows]),
        "min_average_probability": np.array(list(map(min, probabilities))),
        "max_average_probability": np.array(list(map(max, probabilities))),
        "converged": np.array([row.converged for row in rows]),
        "model": np.array(models, object),
        "fit": np.array(labels, object),
    }


def _list_average_probabilities(row: FitIndexRow) -> list[float]:
    return [value for value in row.average_probabilities if value is not None] or [np.nan]
