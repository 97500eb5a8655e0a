"""The work of one EM step, in units of roughly a nanosecond. Budgets use it instead of a clock."""

from typing import Any

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.distributions._discrete import DiscreteObservations
from mixcount.distributions._gaussian import MAX_MIDPOINT_WIDTH, PreparedObservations
from mixcount.preprocessing.rows import Rows

STEP_OVERHEAD = 30_000  # of one EM step, whatever its size
SUPPORT_VALUE_COST = 120  # of the special functions in a probability mass
QUADRATURE_NODE_COUNT = 20  # typical, for a skewed component's integral over an interval


def flag_interval_rows(distribution: Distribution, rows: Rows) -> np.ndarray:
    """Return a mask (m,) of the rows with an error bar, or an interval too wide to be taken at its midpoint."""
    is_interval_row = rows.has_error
    for part in distribution.parts if rows.lower is not rows.values else ():
        if part.is_continuous and isinstance(prepared := part.prepare_rows(rows), PreparedObservations):
            is_missing = np.isinf(prepared.lower) & np.isinf(prepared.upper)
            is_interval_row |= ((prepared.upper - prepared.lower > MAX_MIDPOINT_WIDTH) & ~is_missing).any(
                axis=0
            )
    return is_interval_row


def estimate_component_cost(rows: Rows, interval_share: float, has_quadrature: bool) -> float:
    """Return the work of one EM step for each component, if `interval_share` of `rows` need an integral.

    The cost of an exact row lies between that of a shared covariance, which whitens it once, and that of a free one.
    """
    d, missing_counts = rows.values.shape[1], np.isnan(rows.values).sum(axis=1)
    missing_counts = missing_counts[missing_counts > 0].astype(float)
    elimination_cost = 200 + 8 * d**2 + 0.25 * d**3
    precision_costs = 350 + 2 * d * (missing_counts + 2) + missing_counts**3
    integration_cost = (elimination_cost + 100 * d) * (QUADRATURE_NODE_COUNT if has_quadrature else 1)
    row_cost = 10 + d + 0.08 * d**2 + interval_share * integration_cost
    return float(len(rows) * row_cost + np.minimum(precision_costs, elimination_cost).sum() + 0.2 * d**3)


def estimate_support_cost(prepared: Any) -> float:
    """Return the further work for each component on the values that `prepared` discrete observations may have."""
    parts = prepared if isinstance(prepared, list) else [prepared]
    return sum(
        SUPPORT_VALUE_COST * len(part.support.value)
        for part in parts
        if isinstance(part, DiscreteObservations)
    )
