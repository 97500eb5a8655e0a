"""The values in one column at which the posterior odds of two groups, or a group's CDF, reach a given level."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixcount.distributions._continuous import Continuous
from mixcount.model.mixture import Mixture
from mixcount.postprocessing.marginals import evaluate_marginals, simulate_quantiles
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import IDENTITY, Transform

GRID_POINT_COUNT = 48
_MIN_LOG_DENSITY = -1e12
_MIN_TAIL_PROBABILITY = 1e-15


def get_modeled_transform(mixture: Mixture) -> Transform:
    """Return the transform on whose scale `mixture` models its first column."""
    part = mixture.distribution.parts[0]
    return part.scales[0] if isinstance(part, Continuous) else IDENTITY


def is_discrete(mixture: Mixture) -> bool:
    """Return whether `mixture` models its first column as counts."""
    return not mixture.distribution.parts[0].is_continuous


def compute_group_cdfs(mixture: Mixture, masks: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the CDFs (G, S, len(x)) of the groups that consist of the components in each of the `masks` (G, C)."""
    weights = masks[:, None] * mixture.weights
    cdfs = np.einsum("gsc,scx->gsx", weights, evaluate_marginals(mixture, 0, x, cumulative=True))
    return (cdfs / weights.sum(axis=2, keepdims=True)).clip(0, 1)


@dataclass(frozen=True)
class GroupPair:
    """Two adjacent groups of `best_fit`, as masks (C,) of its components.

    The `batches` of a method are S mixtures with the same components. Its result is NaN if `best_fit` has no crossing.
    """

    best_fit: Mixture
    is_below: np.ndarray
    is_above: np.ndarray

    def find_equal_probabilities(self, batches: list[Mixture]) -> np.ndarray:
        """Return the values (S,) at which the upper group becomes more probable than the lower."""
        return _find_crossings(self._compute_log_odds, self.best_fit, batches, self._grid, [0.5])[0]

    def find_probability_crossings(self, probabilities: list[float]) -> np.ndarray:
        """Return where P(upper group | x, one of the two) rises through each of the `probabilities` in `best_fit`."""
        return _find_crossings(
            self._compute_log_odds, self.best_fit, [self.best_fit], self._grid, probabilities
        )[:, 0]

    def find_lower_quantiles(self, batches: list[Mixture], probability: float) -> np.ndarray:
        """Return the quantile (S,) of the lower group at `probability`."""

        def compute_cdf_logits(mixture: Mixture, x: np.ndarray) -> np.ndarray:
            cdfs = compute_group_cdfs(mixture, self.is_below[None], x)[0]
            return _compute_logits(cdfs.clip(_MIN_TAIL_PROBABILITY, 1 - _MIN_TAIL_PROBABILITY))

        transform = get_modeled_transform(self.best_fit)
        low, high = transform.apply(np.array([self._grid.min(), self._grid.max()]))
        offsets = max(high - low, float(is_discrete(self.best_fit))) * 2.0 ** np.arange(-4, 4)
        tails = transform.invert(np.append(low - offsets, high + offsets))
        grid = np.append(self._grid, tails[np.isfinite(tails)])
        return _find_crossings(compute_cdf_logits, self.best_fit, batches, grid, [probability])[0]

    def _compute_log_odds(self, mixture: Mixture, x: np.ndarray) -> np.ndarray:
        """Return the log odds (S, len(x)) of the upper group against the lower."""
        log_joint = mixture.compute_log_terms(Rows.from_values(x[:, None]))
        lower_group, upper_group = (
            np.logaddexp.reduce(log_joint[:, mask], axis=1).clip(_MIN_LOG_DENSITY)
            for mask in (self.is_below, self.is_above)
        )
        return upper_group - lower_group

    @cached_property
    def _grid(self) -> np.ndarray:
        """Every 12th of 200 quantiles of each component, and a uniform grid without the outer 2% tails."""
        weights = self.best_fit.weights * (self.is_below | self.is_above)
        quantiles = simulate_quantiles(replace(self.best_fit, weights=weights), 200)[..., 0]
        uniform_grid = np.linspace(quantiles[:, 4].min(), quantiles[:, -5].max(), GRID_POINT_COUNT)
        return np.append(quantiles[:, 4::12], uniform_grid)


def _compute_logits(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities / (1 - probabilities))


def _find_crossings(
    compute_logits: Callable[[Mixture, np.ndarray], np.ndarray],
    best_fit: Mixture,
    batches: list[Mixture],
    grid: np.ndarray,
    probabilities: list[float],
) -> np.ndarray:
    """Return the first x (P, S) at which `compute_logits(mixture, x)` rises through the logit of each probability.

    `grid` is refined around the crossings of `best_fit`, and the logits are interpolated linearly. A mixture with no
    crossing gets an end of the grid, or NaN if `best_fit` has none either.
    """
    levels = _compute_logits(np.array(probabilities))[:, None, None]

    def locate_crossings(mixtures: list[Mixture], x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the sorted `x`, the logits minus their targets (P, S, len(x)), and a mask of their upcrossings."""
        x = np.unique(x.round() if is_discrete(best_fit) else x)
        excesses = np.concatenate([compute_logits(mixture, x) for mixture in mixtures]) - levels
        return x, excesses, (excesses[..., :-1] < 0) & (excesses[..., 1:] >= 0)

    grid, _, is_crossing = locate_crossings([best_fit], grid)
    has_crossing = is_crossing.any(axis=2)
    if not has_crossing.any():
        return np.full((len(probabilities), sum(map(len, batches))), np.nan)
    indices = is_crossing.argmax(axis=2)
    refinement = np.linspace(grid[indices], grid[indices + 1], GRID_POINT_COUNT)
    grid, excesses, is_crossing = locate_crossings(batches, np.append(grid, refinement))
    indices = is_crossing.argmax(axis=2)
    bracket_indices = np.stack([indices, indices + 1], axis=2)
    left, right = np.take_along_axis(excesses, bracket_indices, axis=2).transpose(2, 0, 1)
    increases = np.maximum(right - left, 1e-300).clip(np.abs(left))
    interpolated = grid[indices] - np.diff(grid)[indices] * left / increases
    grid_ends = np.where(excesses[..., -1] < 0, grid[-1], grid[0])
    return np.where(has_crossing, np.where(is_crossing.any(axis=2), interpolated, grid_ends), np.nan)
