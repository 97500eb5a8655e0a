"""Initializations for EM. Each is a matrix (K, m) of responsibilities times the row weights.

Throughout, `x` (f, m) holds the standardized coordinates of m rows, and `weights` (m,) their weights.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.numerics.jit import jit

_BIN_COUNT = 48  # along a direction; the bin edges are the thresholds that are tried
_MAX_PRINCIPAL_AXES = 40  # a component's further axes are mostly noise
_KMEANS_ITERATIONS = 5
_KMEANS_SEED_TRIALS = 3


class SplitProposal(NamedTuple):
    """A hyperplane that divides a component: the rows with `direction @ x > threshold` form a new one."""

    priority: float
    direction: np.ndarray
    threshold: float


def standardize_coordinates(coordinates: np.ndarray, weights: np.ndarray, fill_value: float) -> np.ndarray:
    """Return `coordinates` (m, f) transposed, with weighted mean 0 and variance 1, and `fill_value` for NaN.

    Each is oriented to have a positive skew, so that negating a column changes nothing.
    """
    is_observed = ~np.isnan(coordinates.T)
    x = np.where(is_observed, coordinates.T, 0.0)
    x = (x - (x @ weights / (is_observed @ weights))[:, None]) * is_observed
    sds = np.sqrt(x**2 @ weights / weights.sum() + 1e-300)
    x /= sds[:, None]
    x *= np.copysign(1.0, x * x * x @ weights + 1e-9)[:, None]
    return np.ascontiguousarray(np.where(is_observed, x, fill_value))


class ComponentSplitter:
    """Splits components in two. Neighboring fits share most components, so the proposals are cached."""

    def __init__(self, x: np.ndarray, weights: np.ndarray) -> None:
        self._x = x
        self._weights = weights
        self._proposals: dict[tuple[bytes, float], list[SplitProposal]] = {}

    def propose_splits(self, responsibilities: np.ndarray, count: int, min_size: float) -> list[np.ndarray]:
        """Return up to `count` initializations (K + 1, m), best first, whose new components exceed `min_size`."""
        proposals = [
            (k, proposal)
            for k, component_weights in enumerate(responsibilities)
            for proposal in self._get_proposals(component_weights, min_size)[:count]
        ]
        return [
            _split_component(responsibilities, k, proposal.direction @ self._x > proposal.threshold)
            for k, proposal in sorted(proposals, key=lambda item: -item[1].priority)[:count]
        ]

    def _get_proposals(self, component_weights: np.ndarray, min_size: float) -> list[SplitProposal]:
        """Return one component's splits. The priority is gain / rank, since later splits often resemble the first."""
        probabilities = component_weights / self._weights
        key = np.packbits(probabilities > probabilities.max() / 2).tobytes(), min_size
        if key not in self._proposals:
            row_indices = np.flatnonzero(component_weights > 1e-3 * component_weights.max())
            x, weights = self._x.take(row_indices, axis=1), component_weights[row_indices]
            directions = _compute_split_directions(x, weights)
            gains, thresholds = _find_best_thresholds(directions @ x, weights, min_size + 0.5)
            self._proposals[key] = [
                SplitProposal(gains[index] / rank, directions[index], thresholds[index])
                for rank, index in enumerate(np.argsort(-gains).tolist(), start=1)
                if gains[index] > 0
            ]
        return self._proposals[key]


def _split_component(responsibilities: np.ndarray, k: int, is_moved: np.ndarray) -> np.ndarray:
    """Return responsibilities (K + 1, m) in which the rows `is_moved` (m,) of component `k` form the last one."""
    result = np.concatenate((responsibilities, responsibilities[k : k + 1] * is_moved))
    result[k] *= ~is_moved
    return result


def _compute_split_directions(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return directions (any, f): the first principal axes, the axes of extreme kurtosis, and the coordinate axes.

    Two groups of similar size give low kurtosis, whatever the correlations, and a small group gives high kurtosis.
    """
    coordinate_axes = np.eye(len(x))
    if len(x) == 1:
        return coordinate_axes
    proportions = weights / weights.sum()
    centered = x - (x @ proportions)[:, None]
    variances, principal_axes = np.linalg.eigh(centered * proportions @ centered.T)
    retained = np.flatnonzero(variances > 1e-8 * variances[-1])[-_MAX_PRINCIPAL_AXES:]
    if len(retained) < 2:
        return coordinate_axes
    whitening = (principal_axes[:, retained] / np.sqrt(variances[retained])).T
    z = whitening @ centered
    kurtosis_axes = np.linalg.eigh(z * (proportions * (z**2).sum(axis=0)) @ z.T)[1]
    return np.concatenate((whitening[-3:], kurtosis_axes[:, [0, 1, -1]].T @ whitening, coordinate_axes))


@jit
def _find_best_thresholds(
    projections: np.ndarray, weights: np.ndarray, min_size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain and the threshold (A,) of the best split into two normals of each of `projections` (A, m).

    The gain is in classification log likelihood. Halving one normal loses 0.19 per row, so 0.3 per row and bit of
    entropy is added, which makes every direction eligible.
    """
    gains, thresholds = np.zeros(len(projections)), np.zeros(len(projections))
    bin_moments = np.empty((3, _BIN_COUNT))
    for direction in range(len(projections)):
        x = projections[direction]
        size, total, square_total, max_weight = 1e-300, 0.0, 0.0, 0.0
        for i in range(len(x)):
            size += weights[i]
            total += weights[i] * x[i]
            square_total += weights[i] * x[i] ** 2
            max_weight = max(max_weight, weights[i])
        mean, low, high = total / size, math.inf, -math.inf
        variance = square_total / size - mean * mean
        for i in range(len(x)):
            if weights[i] > min(max_weight / 2, 0.3):
                low, high = min(low, x[i]), max(high, x[i])
        if not (high > low and variance > 0):
            continue

        for b in range(_BIN_COUNT):
            bin_moments[0, b] = bin_moments[1, b] = bin_moments[2, b] = 0.0
        bin_width = (high - low) / _BIN_COUNT
        for i in range(len(x)):
            b, deviation = int(min(max((x[i] - low) / bin_width, 0), _BIN_COUNT - 1)), x[i] - mean
            bin_moments[0, b] += weights[i]
            bin_moments[1, b] += weights[i] * deviation
            bin_moments[2, b] += weights[i] * deviation * deviation

        left_size = left_sum = left_squares = 0.0
        for b in range(_BIN_COUNT - 1):
            left_size += bin_moments[0, b]
            left_sum += bin_moments[1, b]
            left_squares += bin_moments[2, b]
            right_size = size - left_size
            if min(left_size, right_size) < min_size:
                continue
            left_scatter = left_squares - left_sum * left_sum / left_size
            right_scatter = size * variance - left_squares - left_sum * left_sum / right_size
            pooled = max((left_scatter + right_scatter) / size, 1e-6 * variance)
            # Shrinkage toward the pooled variance keeps a few close rows from giving a spurious gain.
            left_variance = (left_scatter + (4 + left_size / 4) * pooled) / (4 + 1.25 * left_size)
            right_variance = (right_scatter + (4 + right_size / 4) * pooled) / (4 + 1.25 * right_size)
            entropy = left_size * math.log(size / left_size) + right_size * math.log(size / right_size)
            gain = left_size * math.log(left_size / size * math.sqrt(variance / left_variance))
            gain += right_size * math.log(right_size / size * math.sqrt(variance / right_variance))
            gain += 0.3 * entropy / math.log(2)
            if gain > gains[direction]:
                gains[direction], thresholds[direction] = gain, low + (b + 1) * bin_width
    return gains, thresholds


def propose_merges(
    x: np.ndarray, responsibilities: np.ndarray, weights: np.ndarray, count: int
) -> list[np.ndarray]:
    """Return up to `count` initializations (K - 1, m), each of which merges one pair of components.

    The order is: the largest overlap, the smallest Ward distance, the smallest component with its nearest
    neighbor, and the other pairs by overlap.
    """
    sizes = responsibilities.sum(axis=1) + 1e-9
    overlaps = responsibilities / weights @ responsibilities.T / np.sqrt(np.outer(sizes, sizes))
    centers = responsibilities @ x.T / sizes[:, None]
    ward_matrix = ((centers[:, None] - centers) ** 2).sum(axis=2) / (1 / sizes[:, None] + 1 / sizes)
    first, second = np.triu_indices(len(responsibilities), 1)
    ward_distances = ward_matrix[first, second]
    has_smallest = (first == sizes.argmin()) | (second == sizes.argmin())
    smallest_pair = np.where(has_smallest, ward_distances, np.inf).argmin()
    by_overlap = np.argsort(-overlaps[first, second])
    pairs = dict.fromkeys([by_overlap[0], ward_distances.argmin(), smallest_pair, *by_overlap[1:]])
    initializations = []
    for pair in list(pairs)[:count]:
        merged = np.delete(responsibilities, second[pair], axis=0)
        merged[first[pair]] += responsibilities[second[pair]]
        initializations.append(merged)
    return initializations


def initialize_kmeans(rng: np.random.Generator, x: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """Return the hard partition (k, m) of k-means with greedy k-means++ seeding (Arthur and Vassilvitskii 2007)."""
    return _run_kmeans(x, weights, rng.random((k, _KMEANS_SEED_TRIALS)))


@jit
def _run_kmeans(x: np.ndarray, weights: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Return the partition (K, m). The first iteration seeds the centers, from `uniforms` (K, trials)."""
    (f, m), center_count = x.shape, len(uniforms)
    sums = np.zeros((center_count, f + 1))  # of each cluster's coordinates, and then its weight
    min_distances, distances = np.full(m, 1e100), np.empty(m)  # squared
    labels, responsibilities = np.zeros(m, np.int64), np.zeros((center_count, m))
    for iteration in range(_KMEANS_ITERATIONS):
        for k in range(center_count):
            # Each trial draws a row as the center. A last pass computes the distances to the best of them.
            min_inertia, best_row = math.inf, 0
            trial_count = uniforms.shape[1] if iteration == 0 else 0
            for trial in range(trial_count + 1):
                if trial < trial_count:
                    remaining, row = 0.0, 0
                    for i in range(m):
                        remaining += weights[i] * min_distances[i]
                    remaining *= uniforms[k, trial]
                    while row < m - 1 and (remaining := remaining - weights[row] * min_distances[row]) > 0:
                        row += 1
                else:
                    row = best_row
                for i in range(m):
                    distances[i] = 0.0
                for j in range(f):
                    center = x[j, row] if iteration == 0 else sums[k, j] / max(sums[k, f], 1e-300)
                    for i in range(m):
                        distances[i] += (x[j, i] - center) ** 2
                inertia = 0.0
                for i in range(m):
                    inertia += weights[i] * min(distances[i], min_distances[i])
                if inertia < min_inertia:
                    min_inertia, best_row = inertia, row
            for i in range(m):
                if distances[i] < min_distances[i] or k == 0:
                    min_distances[i], labels[i] = distances[i], k
        for k in range(center_count):
            for j in range(f + 1):
                sums[k, j] = 0.0
        for i in range(m):
            for j in range(f + 1):
                sums[labels[i], j] += weights[i] * (x[j, i] if j < f else 1.0)
    for i in range(m):
        responsibilities[labels[i], i] = weights[i]
    return responsibilities


def perturb_by_delete_split(
    rng: np.random.Generator, x: np.ndarray, responsibilities: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return an initialization (K, m) with one random component deleted, and one split by a coordinate or a radius."""
    remaining = np.delete(responsibilities, rng.integers(len(responsibilities)), axis=0) + 1e-12 * weights
    remaining *= weights / remaining.sum(axis=0)
    k = rng.choice(len(remaining), p=remaining.sum(axis=1) / weights.sum())
    row_probabilities = remaining[k] / remaining[k].sum()
    is_by_coordinate = rng.random() < 0.6
    projection = (
        x[rng.integers(len(x))] if is_by_coordinate else ((x.T - x @ row_probabilities) ** 2).sum(axis=1)
    )
    threshold = projection[rng.choice(len(row_probabilities), p=row_probabilities)]
    return _split_component(remaining, k, projection > threshold)


def perturb_by_reweighting(rng: np.random.Generator, responsibilities: np.ndarray) -> np.ndarray:
    """Return `responsibilities` with random row weights, so that a small component can lose a row that it overfits."""
    return responsibilities * rng.gamma(0.5, 2.0, responsibilities.shape[1])


def remove_widest_component(x: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """Return `responsibilities` (K - 1, m) without the component of the largest total variance."""
    normalized = responsibilities / responsibilities.sum(axis=1, keepdims=True)
    total_variances = (normalized @ (x**2).T - (normalized @ x.T) ** 2).sum(axis=1)
    return np.delete(responsibilities, total_variances.argmax(), axis=0)


def find_nearest_neighbors(x: np.ndarray, count: int) -> np.ndarray:
    """Return the indices (m, count) of the nearest other rows to each of `x` (f, m), in no order."""
    distances = (x**2).sum(axis=0) - 2 * x.T @ x
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, count - 1, axis=1)[:, :count]


def expand_labels(labels: np.ndarray, row_indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the hard partition (K, m) in which the rows at `row_indices` have `labels`, and others no component."""
    responsibilities = np.zeros((labels.max() + 1, len(weights)))
    responsibilities[labels, row_indices] = weights[row_indices]
    return responsibilities
