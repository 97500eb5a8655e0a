"""A fit's predictive density: on a grid with a pointwise credible band, and at new points."""

import numpy as np

from mixcount.model.mixture import Mixture
from mixcount.postprocessing.estimates import compute_interval
from mixcount.postprocessing.likelihood import (
    iterate_log_joint_blocks,
    normalize_log_joint,
    select_draws_within_budget,
)
from mixcount.postprocessing.marginals import (
    build_adaptive_grid,
    evaluate_truncated_marginals,
    simulate_quantiles,
)
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import get_requested_transform
from mixcount.storage.schema import Density

UNIFORM_GRID_POINT_COUNT = 300
POINTS_PER_NARROW_COMPONENT = 30


def compute_densities(dataset: Dataset, mixture: Mixture, central_draws: list[Mixture]) -> list[Density]:
    """Return each column's marginal density on the scale of --transform, averaged over the draws of `mixture`.

    The grid resolves every component of the `central_draws`.
    """
    quantiles = np.concatenate([simulate_quantiles(draw) for draw in central_draws])
    weights = np.concatenate([draw.weights[0, : draw.parameters.shape[1]] for draw in central_draws])
    is_major = weights >= min(max(0.05, 3 / dataset.n), weights.max())
    densities = []
    for column, values in enumerate(dataset.values.T):
        data_range = np.array([np.nanmin(values), np.nanmax(values)])
        transform = get_requested_transform(dataset, column)
        column_quantiles = np.nan_to_num(transform.apply(quantiles[..., column]), neginf=-700.0)
        grid = _build_grid(transform.apply(data_range), column_quantiles, is_major)
        if not mixture.distribution.get_part(column).is_continuous:
            grid = np.unique(grid.round().clip(min(data_range[0], 0)))
        x = transform.invert(grid)
        draws = mixture[select_draws_within_budget(mixture, len(x) * len(dataset.columns), 3e6, 200)]
        by_component = evaluate_truncated_marginals(draws, column, x, dataset.truncated)
        by_draw = by_component.sum(axis=1) / transform.differentiate(x)
        low, high = compute_interval(by_draw, dataset.confidence).tolist() if len(draws) > 1 else (None, None)
        densities.append(Density(x=grid.tolist(), mean=by_draw.mean(axis=0).tolist(), low=low, high=high))
    return densities


def _build_grid(data_range: np.ndarray, quantiles: np.ndarray, is_major: np.ndarray) -> np.ndarray:
    """Return a uniform grid over the data and the tails of the major components, refined at narrow components.

    `quantiles` is (C, count), and `is_major` is (C,).
    """
    minimum, maximum = data_range
    span = maximum - minimum
    low = np.clip(quantiles[is_major, 1].min(), minimum - span / 2, minimum - span / 20)
    high = np.clip(quantiles[is_major, -2].max(), maximum + span / 20, maximum + span / 2)
    outer_deciles = quantiles[:, [quantiles.shape[1] // 10, -quantiles.shape[1] // 10]]
    is_narrow = np.ptp(outer_deciles, axis=1) < span / 15
    fine_grid = build_adaptive_grid(quantiles[is_narrow], POINTS_PER_NARROW_COMPONENT)
    uniform_grid = np.linspace(low, high, UNIFORM_GRID_POINT_COUNT)
    return np.union1d(uniform_grid, fine_grid[(low < fine_grid) & (fine_grid < high)])


def evaluate_density(rows: Rows, mixture: Mixture) -> np.ndarray:
    """Return the density or probability mass (m,) of the exact `rows`, averaged over the draws of `mixture`."""
    draws = mixture[select_draws_within_budget(mixture, rows.values.size, 5e7, 100)]
    total = np.zeros(len(rows))
    for _, row_slice, log_joint in iterate_log_joint_blocks(rows, draws):
        total[row_slice] += np.exp(normalize_log_joint(log_joint)[1]).sum(axis=0)
    return total / len(draws)
