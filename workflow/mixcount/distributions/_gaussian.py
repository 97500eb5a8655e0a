"""The rows of the distributions x = location + w skew + sqrt(w) Normal(0, covariance). A normal has w = 1, skew = 0.

With x measured from the location and v = (x, 1, w), the weighted sum of E[v v' / w] is sufficient for all three.
The kernels call its lower triangle (d + 2, d + 2) `sums`. _exact_rows.py processes exact rows in blocks, and
_inexact_rows.py the others one by one.
"""

import math
from typing import NamedTuple

import numpy as np

LOG_2PI = math.log(2 * math.pi)
# An interval narrower than this many sds is replaced by its midpoint, which adds at most 1% to the sd. In one column
# that is the component's sd. In several, where intervals are expensive, it is the column's.
MAX_MIDPOINT_WIDTH = 0.5
MIN_RESPONSIBILITY = 1e-9  # a smaller one affects no estimate
BLOCK_SIZE = 416  # rows that fit the CPU cache; with a power of two the columns would evict each other


class PreparedObservations(NamedTuple):
    """m rows of d values on the modeled scale, stored by column.

    A value is inexact if it is missing, has a measurement error, or has an interval wider than `get_exact_width(d)`.
    The last three arrays are empty if no value is inexact.
    """

    midpoints: np.ndarray  # (d, m) for a censored value a point near its limit, and 0 for a missing value
    lower: np.ndarray  # (d, m)
    upper: np.ndarray  # (d, m)
    error_variances: np.ndarray  # (d, m) of the measurements
    # (m,) the log Jacobians of the points plus the log widths of the bounded intervals.
    log_offsets: np.ndarray
    max_widths: np.ndarray  # (m,) of each row's intervals; infinite with a measurement error
    overall_max_width: float
    exact_log_offsets: np.ndarray  # (m,) `log_offsets` without the widths of the inexact values
    # (m, d) the columns with missing values, then other inexact ones, then exact ones.
    column_orders: np.ndarray
    value_counts: np.ndarray  # (m, 2) the numbers of missing values and of all inexact values

    @classmethod
    def from_points(cls, points: np.ndarray, log_offsets: np.ndarray) -> PreparedObservations:
        """Return the exact rows `points` (d, m)."""
        no_indices = np.empty((0, 0), np.int32)
        errors, max_widths = np.zeros(points.shape), np.zeros(len(log_offsets))
        return cls(
            points,
            points,
            points,
            errors,
            log_offsets,
            max_widths,
            0.0,
            log_offsets[:0],
            no_indices,
            no_indices,
        )

    def replace_intervals(
        self, lower: np.ndarray, upper: np.ndarray, error_variances: np.ndarray
    ) -> PreparedObservations:
        """Return the same midpoints and log offsets with these bounds and error variances, each (d, m)."""
        widths, has_error = upper - lower, error_variances > 0
        max_widths = np.where(has_error.any(axis=0), np.inf, widths.max(axis=0))
        observations = self._replace(
            lower=lower,
            upper=upper,
            error_variances=error_variances,
            max_widths=max_widths,
            overall_max_width=float(max_widths.max(initial=0.0)),
        )
        exact_width = get_exact_width(len(lower))
        if observations.overall_max_width <= exact_width:
            return observations
        is_missing, is_inexact = np.isinf(lower) & np.isinf(upper), has_error | (widths > exact_width)
        categories = is_inexact.astype(np.int8) + is_missing
        return observations._replace(
            exact_log_offsets=self.log_offsets - sum_log_widths(widths, is_inexact),
            column_orders=categories.T.argsort(stable=True)[:, ::-1].astype(np.int32, order="C"),
            value_counts=np.column_stack([is_missing.sum(axis=0), is_inexact.sum(axis=0)]).astype(np.int32),
        )


def get_exact_width(d: int) -> float:
    """Return the width up to which every component replaces an interval among `d` columns by its midpoint."""
    return MAX_MIDPOINT_WIDTH if d > 1 else 0.0


def sum_log_widths(widths: np.ndarray, is_included: np.ndarray | bool = True) -> np.ndarray:
    """Return the sums (m,) of the logarithms of the included `widths` (d, m) that are positive and finite."""
    return np.log(np.where(is_included & (widths > 0) & (widths < np.inf), widths, 1.0)).sum(axis=0)
