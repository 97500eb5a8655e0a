"""The scale on which a column is modeled."""

from dataclasses import dataclass

import numpy as np

from mixcount.distributions._gaussian import PreparedObservations, sum_log_widths
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import Transform

_CENSORED_OFFSET = 0.3  # sds beyond its limit, at which initialization puts a censored value

_MAX_ERROR = 1e12  # in sds; such a value has no information, and the square of a larger error could overflow


@dataclass(frozen=True)
class Scale(Transform):
    """z = (t - centre) / spread, where t is the transform of x; or, with `cuts`, an ordinal column's latent normal."""

    centre: float = 0.0
    spread: float = 1.0  # negative for a reflected column
    cuts: tuple[float, ...] = ()  # the midpoints of adjacent levels
    scores: tuple[float, ...] = ()  # the latent threshold at each cut
    levels: tuple[float, ...] = ()

    @classmethod
    def from_standardized_column(cls, rows: Rows, column: int, transform: Transform) -> Scale:
        """Return the scale on which the transformed column has mean 0 and variance 1."""
        is_observed = ~np.isnan(rows.values[:, column])
        x, weights = transform.apply(rows.values[is_observed, column]), rows.weights[is_observed]
        centre, value_range = weights @ x / weights.sum(), np.ptp(x) or 1.0
        spread = value_range * np.sqrt(weights @ ((x - centre) / value_range) ** 2 / weights.sum())
        return cls(float(centre), float(spread or 1.0), **vars(transform))

    @classmethod
    def from_ordinal_column(cls, rows: Rows, column: int) -> Scale:
        """Return the latent scale on which a standard normal gives each level its observed proportion."""
        from scipy.special import ndtri

        is_observed = ~np.isnan(rows.values[:, column])
        levels, level_indices = np.unique(rows.values[is_observed, column], return_inverse=True)
        cumulative_weights = np.cumsum(np.bincount(level_indices, rows.weights[is_observed]))
        cuts, scores = (levels[1:] + levels[:-1]) / 2, ndtri(cumulative_weights[:-1] / cumulative_weights[-1])
        return cls(cuts=tuple(cuts.tolist()), scores=tuple(scores.tolist()), levels=tuple(levels.tolist()))

    def transform_values(self, x: np.ndarray) -> np.ndarray:
        """Return z for values in the user's units; it is infinite outside the transform's domain."""
        return (self.apply(x) - self.centre) / self.spread

    def invert_values(self, z: np.ndarray) -> np.ndarray:
        """Return the values in the user's units for `z`."""
        if self.cuts:
            return np.array(self.levels)[np.searchsorted(self.scores, z)]
        return self.invert(z * self.spread + self.centre)

    def transform_intervals(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the intervals' bounds on this scale. A latent one spans the levels from `lower` to `upper`."""
        if self.cuts:
            edges = np.array([-np.inf, *self.scores, np.inf])
            first = np.searchsorted(self.levels, lower, side="left")
            return edges[first], edges[np.searchsorted(self.levels, upper, side="right")]
        low, high = self.transform_values(lower), self.transform_values(upper)
        return (low, high) if self.spread > 0 else (high, low)

    def compute_jacobian(self, x: np.ndarray) -> np.ndarray:
        """Return |dz / dx|."""
        return self.differentiate(x) / abs(self.spread)

    def compute_moments(
        self, weights: np.ndarray, means: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and sds (K,), in the user's units, of K mixtures (K, J) of normals on this scale."""
        if self.cuts:
            from scipy.special import ndtr

            cdfs = ndtr((np.array(self.scores) - means[..., None]) / np.sqrt(variances)[..., None])
            weights = np.diff((weights[..., None] * cdfs).sum(axis=1), prepend=0.0, append=1.0)
            means, variances = np.array([self.levels]), np.zeros(1)
        else:
            means, variances = self.invert_moments(
                means * self.spread + self.centre, variances * self.spread**2
            )
        mean = (weights * means).sum(axis=1)
        return mean, np.sqrt((weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1))


def transform_rows(rows: Rows, columns: tuple[int, ...], scales: tuple[Scale, ...]) -> PreparedObservations:
    """Return these `columns` of `rows` on their `scales`. A row with an impossible value gets a log offset of -inf."""
    shape, has_errors = (len(columns), len(rows)), rows.errors.any()
    is_all_exact = rows.lower is rows.values and not any(scale.cuts for scale in scales)
    lower, log_offsets = np.empty(shape), np.zeros(len(rows))
    upper, error_variances = lower if is_all_exact else np.empty(shape), np.zeros(shape)
    for j, (column, scale) in enumerate(zip(columns, scales, strict=True)):
        x = rows.values[:, column]
        if is_all_exact:
            lower[j] = scale.transform_values(x)
        else:
            lower[j], upper[j] = scale.transform_intervals(rows.lower[:, column], rows.upper[:, column])
        slopes = scale.compute_jacobian(x) if scale.log else 1 / abs(scale.spread)
        log_slopes = -np.inf if scale.cuts else np.log(slopes)  # a latent point lies between two levels
        log_offsets += log_slopes if is_all_exact else np.where(lower[j] == upper[j], log_slopes, 0.0)
        if has_errors:  # a small error e on x is an error e / x on its logarithm
            errors = np.where(np.isnan(x), 0.0, rows.errors[:, column] * slopes)
            error_variances[j] = np.minimum(errors, _MAX_ERROR) ** 2
    if (is_impossible := (lower == np.inf) | (upper == -np.inf)).any():
        log_offsets[is_impossible.any(axis=0)] = -np.inf
        lower[is_impossible] = upper[is_impossible] = 0.0
    midpoints = lower
    if not is_all_exact:
        log_offsets += sum_log_widths(upper - lower)
        is_left_open, is_right_open = np.isinf(lower), np.isinf(upper)
        starts = np.where(is_left_open, np.where(is_right_open, 0.0, upper - 2 * _CENSORED_OFFSET), lower)
        ends = np.where(is_right_open, np.where(is_left_open, 0.0, lower + 2 * _CENSORED_OFFSET), upper)
        midpoints = starts + (ends - starts) / 2
    points = PreparedObservations.from_points(midpoints, log_offsets)
    return (
        points if is_all_exact and not has_errors else points.replace_intervals(lower, upper, error_variances)
    )
