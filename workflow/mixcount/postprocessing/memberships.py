"""Membership probabilities, and other posterior expectations over each row's component."""

import numpy as np

from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.groups import build_incidence_matrix
from mixcount.postprocessing.likelihood import (
    iterate_log_joint_blocks,
    normalize_log_joint,
    select_draws_within_budget,
)
from mixcount.postprocessing.marginals import build_column_grid
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.rows import Rows

MAX_DENSITY_EVALUATIONS = 1e7
MIN_DRAWS = 6
MAX_ROWS_WITHOUT_INTERPOLATION = 2000


def compute_memberships(rows: Rows, grouping: Grouping) -> np.ndarray:
    """Return the probabilities (m, K + 1) that each row is an outlier, and that it belongs to each group."""
    incidence = build_incidence_matrix(grouping)
    indicators = np.broadcast_to(incidence, (len(grouping.mixture), *incidence.shape))
    return compute_posterior_expectation(rows, grouping.mixture, indicators)


def compute_posterior_expectation(rows: Rows, mixture: Mixture, component_values: np.ndarray) -> np.ndarray:
    """Return (m, P): the mean over draws s of sum_c P(c | row, s) component_values[s, c], for values (S, C, P).

    In one column this is a smooth function of an exact value, and is interpolated if there are many rows. Other rows
    use fewer draws the more rows there are, since the posterior is then more concentrated.
    """
    if len(mixture) == 1 or rows.values.shape[1] > 1 or mixture.fixed:
        return _average_over_draws(rows, mixture, component_values)
    is_exact = ((rows.lower == rows.upper) & (rows.errors == 0) & (rows.trials == 0))[:, 0]
    if is_exact.sum() <= MAX_ROWS_WITHOUT_INTERPOLATION:
        return _average_over_draws(rows, mixture, component_values)
    x = rows.values[is_exact, 0]
    knots = _select_knots(np.sort(x), mixture)
    knot_expectations = _average_over_draws(Rows.from_values(knots[:, None]), mixture, component_values)
    expectations = np.empty((len(rows), component_values.shape[2]))
    for column, knot_values in zip(expectations.T, knot_expectations.T, strict=True):
        column[is_exact] = np.interp(x, knots, knot_values)
    expectations[~is_exact] = _average_over_draws(rows[~is_exact], mixture, component_values)
    return expectations


def _select_knots(x: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Return 200 quantiles of the sorted `x`, and its values adjacent to grid points, which include isolated values."""
    grid = np.append(build_column_grid(mixture, 0, 180), np.linspace(x[0], x[-1], 200))
    right_indices = np.searchsorted(x, grid)
    indices = np.concatenate([right_indices - 1, right_indices, select_spaced_indices(len(x), 200)])
    return np.unique(x[indices.clip(0, len(x) - 1)])


def _average_over_draws(rows: Rows, mixture: Mixture, component_values: np.ndarray) -> np.ndarray:
    draw_indices = select_draws_within_budget(mixture, rows.values.size, MAX_DENSITY_EVALUATIONS, MIN_DRAWS)
    scaled_values = component_values[draw_indices] / len(draw_indices)
    expectations = np.zeros((len(rows), scaled_values.shape[2]))
    for draw_slice, row_slice, log_joint in iterate_log_joint_blocks(rows, mixture[draw_indices]):
        responsibilities = normalize_log_joint(log_joint)[0]
        expectations[row_slice] += np.tensordot(
            responsibilities, scaled_values[draw_slice], axes=([0, 1], [0, 1])
        )
    return expectations
