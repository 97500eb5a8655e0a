"""Selection and labeling of the group parameters that figures and short tables show."""

from typing import TYPE_CHECKING

import numpy as np

from mixcount.report.figures.column import MAX_HISTOGRAM_ROWS, subsample_indices

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

ParameterKey = tuple[str, int]  # (parameter name, column index), as in `Distribution.summarize_parameters`


def list_parameter_keys(mixture: GroupedMixture) -> list[ParameterKey]:
    """Return the keys of the parameters that any group has, ordered by column."""
    keys = dict.fromkeys(key for group in mixture.groups for key in group.parameters)
    return sorted(keys, key=lambda key: key[1])


def parse_category(parameter_name: str) -> str | None:
    """Return "yes" for the category probability "p(yes)", and None for any other kind of parameter."""
    return parameter_name[2:-1] if parameter_name.startswith("p(") else None


def is_probability(key: ParameterKey) -> bool:
    """Return whether the parameter is a success probability or a category probability."""
    name, _ = key
    return name == "probability" or parse_category(name) is not None


def label_probabilities(mixture: GroupedMixture) -> dict[ParameterKey, str]:
    """Return a label for each probability parameter, omitting the redundant first category of a binary column."""
    keys = [key for key in list_parameter_keys(mixture) if is_probability(key)]
    labels = {}
    for column in dict.fromkeys(column for _, column in keys):
        column_name = mixture.dataset.columns[column]
        names = [name for name, key_column in keys if key_column == column]
        for name in names[1:] if len(names) == 2 else names:
            category = parse_category(name)
            labels[name, column] = column_name if category is None else f"{column_name}: {category}"
    return labels


def compute_column_moments(mixture: GroupedMixture, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted means (d,) and standard deviations (d,) of `columns`, excluding outliers.

    A standard deviation of 0 is replaced by 1, so that it can be divided by.
    """
    row_indices = subsample_indices(len(mixture.rows), MAX_HISTOGRAM_ROWS // len(columns))
    values = mixture.rows.values[np.ix_(row_indices, columns)]
    row_weights = mixture.rows.weights[row_indices] * (mixture.assignments[row_indices] > 0)
    weights = row_weights[:, None] * ~np.isnan(values)
    weights = weights / np.maximum(weights.sum(axis=0), 1e-300)
    means = np.nansum(weights * values, axis=0)
    sds = np.sqrt(np.nansum(weights * (values - means) ** 2, axis=0))
    return means, np.where(sds > 0, sds, 1.0)


def select_discriminating_parameters(
    mixture: GroupedMixture, count: int, columns: list[int] | None = None
) -> list[ParameterKey]:
    """Return one parameter for each of the `count` columns in which the groups differ most, ordered by column.

    The candidates are a column's location parameter and its probabilities. They are ranked by the correlation
    ratio: between-group variance / total variance. If `columns` is given, only those are considered.
    """
    if mixture.dataset.design:  # the coefficients of the first response
        return list_parameter_keys(mixture)[:count]
    proportions = mixture.weights[1:] / mixture.weights[1:].sum()
    best_by_column: dict[int, tuple[float, ParameterKey]] = {}
    for key in list_parameter_keys(mixture):
        _, column = key
        if columns is not None and column not in columns:
            continue
        if column in best_by_column and not is_probability(key):
            continue  # a column's first parameter is its location
        values = get_parameter_values(mixture, key)
        mean = proportions @ values
        between_variance = proportions @ (values - mean) ** 2
        within_variance = proportions @ get_parameter_values(mixture, ("sd", column)) ** 2
        total_variance = mean * (1 - mean) if is_probability(key) else between_variance + within_variance
        correlation_ratio = round(between_variance / (total_variance or 1), 9)
        best_by_column[column] = max(best_by_column.get(column, (-1.0, key)), (correlation_ratio, key))
    selected = sorted(best_by_column.values(), key=lambda entry: -entry[0])[:count]
    return sorted((key for _, key in selected), key=lambda key: key[1])


def get_parameter_values(mixture: GroupedMixture, key: ParameterKey) -> np.ndarray:
    """Return each group's estimate (K,) of the parameter `key`, or 0 if the group lacks it."""
    return np.array(
        [group.parameters[key].value if key in group.parameters else 0.0 for group in mixture.groups]
    )
