"""The coefficients of a mixture of regressions or of trajectories."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.storage.schema import Estimate
from mixcount.storage.tables import ESTIMATE_FIELDS, Columns, tabulate_estimates

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

COEFFICIENT_HEADER = ["group", "term", *("estimate" + suffix for suffix in ESTIMATE_FIELDS), "response"]


class Coefficient(NamedTuple):
    """The effect of one term on one response in one group, in the data's units."""

    group: int
    response: str
    term: str
    estimate: Estimate


def list_coefficients(grouped: GroupedMixture) -> list[Coefficient]:
    """Return the coefficients by group, response and term; none unless the groups are linear models."""
    distribution = grouped.distribution
    if not isinstance(distribution, LinearModel):
        return []
    return [
        Coefficient(group.number, response, term, group.parameters[name, column])
        for group in grouped.groups
        for column, response in enumerate(distribution.design.responses)
        for term, name in distribution.list_coefficient_names().items()
    ]


def build_coefficient_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of coefficients.csv, with a row for each group, response and term."""
    if not (coefficients := list_coefficients(grouped)):
        return {name: np.empty(0) for name in COEFFICIENT_HEADER}
    return {
        "group": np.array([coefficient.group for coefficient in coefficients]),
        "term": np.array([coefficient.term for coefficient in coefficients], object),
        **tabulate_estimates([{"estimate": coefficient.estimate} for coefficient in coefficients]),
        "response": np.array([coefficient.response for coefficient in coefficients], object),
    }
