"""Log densities and responsibilities of many rows under many mixtures, computed in blocks of bounded size."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixcount.model.mixture import Mixture
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.rows import Rows

MAX_BLOCK_ROW_COUNT = 8192
MAX_BLOCK_SIZE = 2**18  # values; a block fits in the CPU cache
# `exp` is many times slower where it underflows, and a responsibility this small changes no sum.
MIN_LOG_RESPONSIBILITY = -100.0
LOG_IMPOSSIBLE = -1e300  # replaces log(0)


def iterate_log_joint_blocks(rows: Rows, mixture: Mixture) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Yield a slice of s draws, a slice of r rows, and their log weight + log density (s, C, r), for all blocks."""
    rows_per_block = max(1, min(len(rows), MAX_BLOCK_ROW_COUNT))
    draws_per_block = max(1, MAX_BLOCK_SIZE // (rows_per_block * mixture.weights.shape[1]))
    for row_start in range(0, len(rows), rows_per_block):
        row_slice = slice(row_start, row_start + rows_per_block)
        block_rows = rows[row_slice]
        for draw_start in range(0, len(mixture), draws_per_block):
            draw_slice = slice(draw_start, draw_start + draws_per_block)
            yield draw_slice, row_slice, mixture[draw_slice].compute_log_terms(block_rows)


def normalize_log_joint(log_joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the softmax (s, C, r) and log-sum-exp (s, r) over components: responsibilities and log densities."""
    maxima = np.maximum(log_joint.max(axis=1, keepdims=True), LOG_IMPOSSIBLE)
    responsibilities = log_joint - maxima
    np.maximum(responsibilities, MIN_LOG_RESPONSIBILITY, out=responsibilities)
    np.exp(responsibilities, out=responsibilities)
    totals = responsibilities.sum(axis=1, keepdims=True)
    responsibilities /= totals
    return responsibilities, (maxima + np.log(totals))[:, 0]


def compute_responsibilities(rows: Rows, mixture: Mixture) -> np.ndarray:
    """Return P(component | row) as a dense array (S, C, m), so S or m must be small."""
    responsibilities = np.empty((*mixture.weights.shape, len(rows)))
    for draw_slice, row_slice, log_joint in iterate_log_joint_blocks(rows, mixture):
        responsibilities[draw_slice, :, row_slice] = normalize_log_joint(log_joint)[0]
    return responsibilities


def compute_log_densities(rows: Rows, mixture: Mixture) -> np.ndarray:
    """Return each row's log density under each mixture as a dense array (S, m), so S or m must be small."""
    log_densities = np.empty((len(mixture), len(rows)))
    for draw_slice, row_slice, log_joint in iterate_log_joint_blocks(rows, mixture):
        log_densities[draw_slice, row_slice] = normalize_log_joint(log_joint)[1]
    return log_densities


def flag_rows_in_support(rows: Rows, mixture: Mixture) -> np.ndarray:
    """Return a mask (m,) of the rows that have positive density under the first mixture."""
    return compute_log_densities(rows, mixture[:1])[0] > LOG_IMPOSSIBLE / 2


def select_draws_within_budget(
    mixture: Mixture, point_count: int, max_evaluations: float, min_draws: int
) -> np.ndarray:
    """Return evenly spaced draw indices with draws * components * point_count <= max_evaluations, or `min_draws`."""
    evaluations_per_draw = max(point_count, 1) * max(mixture.k.mean(), 1)
    return select_spaced_indices(len(mixture), max(min_draws, int(max_evaluations / evaluations_per_draw)))


def remove_padding(mixture: Mixture) -> Mixture:
    """Return `mixture` with zero-weight components moved last, and truncated to the largest K among its draws."""
    is_padding = mixture.weights[:, : mixture.parameters.shape[1]] <= 0
    return permute_components(mixture, np.argsort(is_padding, axis=1, stable=True)[:, : mixture.k.max()])


def permute_components(mixture: Mixture, order: np.ndarray) -> Mixture:
    """Return the mixtures whose component j in draw s is the original order[s, j]. Fixed components stay last."""
    indices = (np.arange(len(mixture))[:, None], order)
    fixed_weights = mixture.weights[:, mixture.parameters.shape[1] :]
    weights = np.hstack([mixture.weights[indices], fixed_weights])
    return replace(mixture, weights=weights, parameters=mixture.parameters[indices])
