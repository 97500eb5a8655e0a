"""Each group's parameters, aggregated from those of its components."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, WrapSerializer

from mixcount.model.mixture import Grouping, Mixture, PointMass, UniformNoise
from mixcount.postprocessing.marginals import (
    ParameterTable,
    evaluate_truncated_marginals,
    simulate_quantiles,
    tabulate_parameters,
)
from mixcount.storage.schema import Estimate

# By name and column index. A JSON object cannot have such keys, so it is serialized as a list of pairs.
EstimatesByParameter = Annotated[
    dict[tuple[str, int], Estimate],
    WrapSerializer(lambda estimates, serialize: list(serialize(estimates).items())),
    BeforeValidator(lambda pairs: {tuple(key): estimate for key, estimate in pairs}),
]


@dataclass(frozen=True)
class Group:
    """One row of the table of groups, in the data's units. Number 0 is the outliers."""

    number: int
    share: Estimate  # the mixing proportion
    size: Estimate  # the number of observations
    parameters: EstimatesByParameter  # named as in `Distribution.summarize_parameters`
    point_mass: float | None = None  # its location, if the group is a point mass
    component_count: int = 1


def build_incidence_matrix(grouping: Grouping) -> np.ndarray:
    """Return the matrix (C, K + 1) that is 1 where a component belongs to a group. Column 0 is the outliers."""
    return np.eye(grouping.k + 1)[list(grouping.groups)]


def find_point_mass_groups(grouping: Grouping) -> dict[int, float]:
    """Return {group: location} for the groups whose only component is a point mass."""
    mixture = grouping.mixture
    fixed_component_groups = grouping.groups[mixture.parameters.shape[1] :]
    return {
        group: component.value
        for component, group in zip(mixture.fixed, fixed_component_groups, strict=True)
        if isinstance(component, PointMass) and group and grouping.groups.count(group) == 1
    }


def sort_groups(grouping: Grouping, period: float | None) -> Grouping:
    """Return `grouping` with its groups numbered by their mean in the first column, or else by the first parameter."""
    table = describe_groups(replace(grouping, mixture=grouping.mixture[:1]), period)
    sort_keys = table.get(("mean", 0), next(iter(table.values())))[0]
    if np.isnan(sort_keys).any():
        return grouping
    ranks = np.argsort(np.argsort(sort_keys, stable=True)) + 1
    new_numbers = [0, *ranks.tolist()]
    return replace(grouping, groups=tuple(new_numbers[group] for group in grouping.groups))


def describe_groups(grouping: Grouping, period: float | None) -> ParameterTable:
    """Return the groups' parameters (S, K). Directions are unwrapped to within `period` / 2 of the first draw's."""
    table = _aggregate_parameters(grouping, (period or 1.0) / (2 * math.pi))
    for (name, column), values in table.items():
        if name == "direction" and period:
            table[name, column] = values - period * ((values - values[0]) / period).round()
    return table


def compute_group_medians(grouping: Grouping) -> np.ndarray:
    """Return each group's median (S, K) in the first column; NaN for a group that includes a point mass."""
    mixture = grouping.mixture
    incidence = build_incidence_matrix(grouping)[:, 1:]
    quantiles = simulate_quantiles(mixture[:1], 400)[..., 0]
    free_count = mixture.parameters.shape[1]  # the components that are not fixed
    medians = np.full((len(mixture), grouping.k), np.nan)
    for group_index in np.flatnonzero(~incidence[free_count:].any(axis=0)):
        is_in_group = incidence[:free_count, group_index] > 0
        grid = np.unique(quantiles[is_in_group, 8::16])
        weights = mixture.weights[:, :free_count][:, is_in_group]
        weights = weights / weights.sum(axis=1, keepdims=True)
        group_mixture = Mixture(mixture.distribution, weights, mixture.parameters[:, is_in_group])
        cdfs = evaluate_truncated_marginals(group_mixture, 0, grid, None, cumulative=True).sum(axis=1)
        medians[:, group_index] = [np.interp(0.5, cdf, grid) for cdf in cdfs]
    return medians


def is_probability(name: str) -> bool:
    """Return whether the parameter `name` is the probability of a category or of a success."""
    return name.startswith(("p(", "probability"))


def _aggregate_parameters(grouping: Grouping, units_per_radian: float) -> ParameterTable:
    """Return each group's moments and probabilities (S, K), as those of the mixture of its components.

    Any other parameter is NaN for a group of several components.
    """
    mixture = grouping.mixture
    component_table = tabulate_parameters(mixture)
    if not mixture.fixed and grouping.groups == tuple(range(1, grouping.k + 1)):
        return component_table
    incidence = build_incidence_matrix(grouping)[:, 1:]
    within_group_weights = mixture.weights[..., None] * incidence / (mixture.weights @ incidence)[:, None]

    def average_by_group(values: np.ndarray, fixed_values: list[float]) -> np.ndarray:
        all_values = np.hstack([values, np.tile(fixed_values, (len(values), 1))])[..., None]
        return np.where(incidence > 0, within_group_weights * all_values, 0.0).sum(axis=1)

    fixed_means = [math.nan if isinstance(fixed, UniformNoise) else fixed.value for fixed in mixture.fixed]
    undefined = [math.nan] * len(fixed_means)
    group_table = {}
    for (name, column), values in component_table.items():
        if name == "mean":
            group_values = average_by_group(values, fixed_means)
        elif name == "sd":
            # The law of total variance, with moments about one of the means to avoid cancellation.
            means = component_table["mean", column]
            origin = means[0, 0]
            fixed_squares = [(mean - origin) ** 2 for mean in fixed_means]
            second_moments = average_by_group(values**2 + (means - origin) ** 2, fixed_squares)
            variances = second_moments - (average_by_group(means, fixed_means) - origin) ** 2
            group_values = np.sqrt(np.maximum(variances, 0.0))
        elif name in ("direction", "circular_sd"):
            # The first trigonometric moment is exp(i direction - circular_sd^2 / 2), in radians.
            log_moments = (
                1j * component_table["direction", column] / units_per_radian
                - (component_table["circular_sd", column] / units_per_radian) ** 2 / 2
            )
            resultants = average_by_group(np.exp(log_moments), undefined)
            if name == "direction":
                radians = np.angle(resultants) % (2 * math.pi)
            else:
                radians = np.sqrt(-2 * np.log(np.abs(resultants).clip(1e-300, 1)))
            group_values = units_per_radian * radians
        else:
            can_average = is_probability(name) | (incidence.sum(axis=0) == 1)
            group_values = np.where(can_average, average_by_group(values, undefined), np.nan)
        group_table[name, column] = group_values
    return group_table
