"""Result tables as dicts of columns. A masked element is written as a blank cell."""

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.schema import Component, Estimate

Columns = dict[str, np.ndarray]
# The field of `Estimate` for each suffix of a column's name.
ESTIMATE_FIELDS = {"": "value", "_low": "low", "_high": "high", "_se": "se"}


def format_parameter_name(name: str, column: int, columns: tuple[str, ...]) -> str:
    """Return "mean" for data of one column, or "mean[length]" for several."""
    return f"{name}[{columns[column]}]" if len(columns) > 1 else name


def tabulate_estimates(rows: list[dict[str, Estimate]]) -> Columns:
    """Return the columns NAME, NAME_low, NAME_high and NAME_se for each name in any of `rows`."""
    columns = {}
    for name in dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row):
        for suffix, field in ESTIMATE_FIELDS.items():
            cells = [getattr(row.get(name), field, None) for row in rows]
            columns[name + suffix] = mask_nan(np.array(cells, float)) if None in cells else np.array(cells)
    return columns


def tabulate_components(tables: dict[int, list[Component]], names: tuple[str, ...]) -> Columns:
    """Return a table with a row for each K and component; `names` are those of the data columns."""
    rows = [
        {"weight": component.weight, "size": component.size}
        | {
            format_parameter_name(name, column, names): estimate
            for name, column, estimate in component.parameters
        }
        for table in tables.values()
        for component in table
    ]
    return {
        "k": np.repeat(list(tables), list(tables)),
        "component": np.concatenate([np.arange(1, k + 1) for k in tables]),
        **tabulate_estimates(rows),
    }


def tabulate_probabilities(probabilities: np.ndarray, assignment_name: str = "component") -> Columns:
    """Return p_1 to p_K and the argmax of `probabilities` (m, K + 1), whose column 0 is that of outliers."""
    columns = {f"p_{k}": column for k, column in enumerate(probabilities.T) if k}
    return {**columns, assignment_name: probabilities.argmax(axis=1)}


def tabulate_component_memberships(
    dataset: Dataset, probabilities: np.ndarray, clusters: np.ndarray
) -> Columns:
    """Return the id, values, `probabilities` (m, K + 1) and `clusters` (m,), with a row for every input row.

    A dropped row has only its id.
    """

    def expand_to_input_rows(column: np.ndarray) -> np.ndarray:
        return expand_column(column, dataset.input_indices, len(dataset.ids))

    result_columns = {}
    if dataset.censored is not None:
        result_columns["censored"] = np.array(["below", "", "above"])[dataset.censored + 1]
    if dataset.counts is not None:
        result_columns["count"] = dataset.counts
    result_columns |= {**tabulate_probabilities(probabilities), "cluster": clusters}

    input_columns: Columns = {}
    values = [expand_to_input_rows(_decode_column(dataset, index)) for index in range(len(dataset.columns))]
    for name, column in zip((dataset.id_name, *dataset.columns), (dataset.ids, *values), strict=True):
        input_columns[deduplicate_name(name, {*result_columns, *input_columns})] = column
    return input_columns | {name: expand_to_input_rows(column) for name, column in result_columns.items()}


def _decode_column(dataset: Dataset, index: int) -> np.ndarray:
    """Return column `index` of the values, (m,), with category codes replaced by their labels."""
    values = dataset.values[:, index]
    labels = dataset.categories[index] if dataset.categories else ()
    if labels:
        return np.array([*labels, None], object)[np.nan_to_num(values, nan=-1).astype(int)]
    return mask_nan(values)


def deduplicate_name(name: str, existing_names: set[str]) -> str:
    """Return `name` with underscores appended until it is not in `existing_names`."""
    return deduplicate_name(name + "_", existing_names) if name in existing_names else name


def mask_nan(column: np.ndarray) -> np.ndarray:
    """Return `column`, masked where it is not finite if it contains a NaN."""
    return np.ma.masked_invalid(column) if np.isnan(column).any() else column


def expand_column(column: np.ndarray, indices: np.ndarray, length: int) -> np.ndarray:
    """Return an array (length,) that has `column` at the ascending `indices` and is masked elsewhere."""
    if len(column) == length:
        return column
    result = np.ma.masked_array(np.zeros(length, column.dtype), mask=True)
    result[indices] = column
    return result
