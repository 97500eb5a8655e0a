"""The separation of clusters of components, and their agglomerative merging in the order of that separation.

The separation is the Mahalanobis distance of two equal normals with the same Bhattacharyya coefficient. Components
that approximate one flat or sharp-edged unimodal density can have large separations too, but then the rows show no
log-concavity deficit between them: such a density is log-concave along every line, also after kernel smoothing.

Shapes: f coordinates, m rows and C components.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.numerics.elementary import exp
from mixcount.numerics.jit import jit, jit_no_refcount
from mixcount.numerics.matrices import factorize_cholesky, solve_lower, solve_transposed

# In sds. Two equal normals are bimodal from 2; the components of one skewed density have separations up to this.
MERGE_SEPARATION_THRESHOLD = 2.35
SEPARATION_STANDARD_ERROR = 0.3  # for groups of about fifty rows
# The most that approximating a unimodal density adds to a separation: the halves of a uniform are 3.5 apart.
_MAX_UNIMODAL_CORRECTION = 1.5
_FULL_CORRECTION_ROWS_PER_COLUMN = 50  # fewer rows show neither a density's edges nor a log-concavity deficit
_MIN_TESTED_SEPARATION = MERGE_SEPARATION_THRESHOLD - 3 * SEPARATION_STANDARD_ERROR
_MAX_TESTED_SEPARATION = 9.0  # no components of one unimodal density have been observed this far apart
# The log-concavity deficit of two equal normals at the threshold, and its slope in the separation.
_DEFICIT_AT_THRESHOLD = 0.03
_DEFICIT_PER_SEPARATION = 0.25
_BANDWIDTH = 1 / 7  # of the distance between two centers: under half an sd wherever the deficit decides
_HALF_GRID_STEPS = 6
_GRID_SIZE = 2 * _HALF_GRID_STEPS + 1  # points on the line between two centers
_MIN_RESPONSIBILITY = 1e-9  # a smaller one affects no moment


class Clusters(NamedTuple):
    """The rows, the clusters that `merge_hierarchically` overwrites as it merges them, and its scratch space."""

    coordinates: np.ndarray  # (f, m)
    row_weights: np.ndarray  # (m,)
    resolutions: np.ndarray  # (m,) in one column, a row's interval width / sqrt(3); otherwise 0
    responsibilities: np.ndarray  # (C, m) times the row weights
    moments: np.ndarray  # (C, f + 1, f + 1) the lower triangle of the sum of v v', for v = (x, 1)
    cholesky_factor: np.ndarray  # (f, f)
    vectors: np.ndarray  # (2, f + 1)
    row_values: np.ndarray  # (f + 3, m)
    profiles: np.ndarray  # (2, 2, _GRID_SIZE) densities and their variances, of all rows and of the pair's

    @classmethod
    def from_responsibilities(
        cls,
        coordinates: np.ndarray,
        row_weights: np.ndarray,
        resolutions: np.ndarray,
        responsibilities: np.ndarray,
    ) -> Clusters:
        """Return one cluster for each component."""
        f, m = coordinates.shape
        return cls(
            np.ascontiguousarray(coordinates),
            np.ascontiguousarray(row_weights),
            resolutions,
            responsibilities.copy(),
            np.zeros((len(responsibilities), f + 1, f + 1)),
            np.empty((f, f)),
            np.ones((2, f + 1)),
            np.empty((f + 3, m)),
            np.empty((2, 2, _GRID_SIZE)),
        )


@jit
def merge_hierarchically(clusters: Clusters, free_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels (C, C) at each level of merging, and the separations (C - 1,) of the pairs that were merged.

    Components from index `free_count` on are point masses.
    """
    count, moments, responsibilities = len(clusters.moments), clusters.moments, clusters.responsibilities
    labels, merged_separations = np.empty((count, count), np.int64), np.empty(count - 1)
    separations = np.empty((count, count))
    for index in range(count):
        labels[0, index] = index
        _accumulate_moments(
            clusters.coordinates, responsibilities[index], clusters.vectors[0], moments[index]
        )
    kept = removed = 0
    for level in range(count - 1):
        current, changed, merged_separations[level] = labels[level], kept, math.inf
        for b in range(count):
            for a in range(b if current[b] == b else 0):
                if current[a] == a and (level == 0 or changed in (a, b)):
                    separations[a, b] = _compute_pair_separation(clusters, a, b, b >= free_count)
                if current[a] == a and not separations[a, b] >= merged_separations[level]:
                    kept, removed, merged_separations[level] = a, b, separations[a, b]
        for index in range(count):
            labels[level + 1, index] = kept if current[index] == removed else current[index]
        for i in range(responsibilities.shape[1]):
            responsibilities[kept, i] += responsibilities[removed, i]
        for j in range(moments.shape[1]):
            for h in range(j + 1):
                moments[kept, j, h] += moments[removed, j, h]
    return labels, merged_separations


@jit_no_refcount
def _accumulate_moments(x: np.ndarray, weights: np.ndarray, v: np.ndarray, moments: np.ndarray) -> None:
    """Add the weighted sum of v v' to the lower triangle of `moments`. `v` is scratch space that ends in 1."""
    for i in range(len(weights)):
        if weights[i] > _MIN_RESPONSIBILITY:
            for j in range(len(v)):
                v[j] = x[j, i] if j < len(x) else 1.0
                for h in range(j + 1):
                    moments[j, h] += weights[i] * v[j] * v[h]
    moments[-1, -1] += _MIN_RESPONSIBILITY


@jit_no_refcount
def _compute_pair_separation(clusters: Clusters, a: int, b: int, is_point_mass: bool) -> float:
    """Return the Bhattacharyya separation of two clusters, reduced to what the log-concavity deficit supports."""
    d, first_size, second_size = (
        len(clusters.coordinates),
        clusters.moments[a, -1, -1],
        clusters.moments[b, -1, -1],
    )
    overlap = 0.0
    for i in range(len(clusters.row_weights)):
        overlap += math.sqrt(clusters.responsibilities[a, i] * clusters.responsibilities[b, i])
    coefficient = min(max(overlap / math.sqrt(first_size * second_size), 1e-300), 1.0)
    separation = math.sqrt(-8 * math.log(coefficient)) - math.sqrt(d / first_size + d / second_size)
    if is_point_mass:
        # Zero inflation always leaves a deficit. The zeros are a group only if the other components predict few.
        return separation - _MAX_UNIMODAL_CORRECTION
    if not _MIN_TESTED_SEPARATION < separation < _MAX_TESTED_SEPARATION:
        return separation

    # A narrow component on top of a wide one has a small overlap with it, although their centers are close.
    separation = min(separation, 1 + 2 / (_smooth_along_discriminant(clusters, a, b) + 1e-300))
    all_rows, pair_rows = clusters.profiles[0], clusters.profiles[1]
    # EM chose the line, and the selection bias grows with d, so sqrt(d - 1) standard errors are subtracted.
    supported = estimate_separation_from_deficit(all_rows, 0, _GRID_SIZE, -math.sqrt(d - 1))
    if d == 1:  # a small group in the tail of a large one leaves a deficit only in its half of the line
        start = _HALF_GRID_STEPS - 1 if first_size > second_size else 0
        supported = max(
            supported, estimate_separation_from_deficit(all_rows, start, _HALF_GRID_STEPS + 2, -1.0)
        )
    size_factor = min(math.sqrt((first_size + second_size) / d / _FULL_CORRECTION_ROWS_PER_COLUMN), 1.0)
    corrected = separation - _MAX_UNIMODAL_CORRECTION * size_factor
    if supported >= corrected:
        return min(separation, supported)
    # A larger reduction must be significant, both on all rows and without any third group that lies between the two.
    for profile in (all_rows, pair_rows):
        supported = max(supported, estimate_separation_from_deficit(profile, 0, _GRID_SIZE, 2.0))
    return min(corrected, supported)


@jit_no_refcount
def _compute_covariance(moments: np.ndarray, j: int, h: int) -> float:
    """Return a cluster's covariance of the coordinates j >= h."""
    size = moments[-1, -1]
    return (moments[j, h] - moments[-1, j] * moments[-1, h] / size) / size


@jit_no_refcount
def _project_on_discriminant(clusters: Clusters, a: int, b: int) -> None:
    """Project the rows on Fisher's discriminant, scaled so that the centers of the clusters `a` and `b` are at 0 and 1.

    The positions go to `row_values[f]`, the squared distances from the line to `row_values[f + 1]`, and the
    discriminant's coefficients to `vectors[0]`.
    """
    d, first, second = len(clusters.coordinates), clusters.moments[a], clusters.moments[b]
    factor, direction = clusters.cholesky_factor, clusters.vectors[0, :d]
    for j in range(d):
        direction[j] = second[-1, j] / second[-1, -1] - first[-1, j] / first[-1, -1]
        for h in range(j + 1):
            factor[j, h] = (_compute_covariance(first, j, h) + _compute_covariance(second, j, h)) / 2
        # The ridge matters only where two small groups have too few rows for their columns.
        factor[j, j] += factor[j, j] * d / (first[-1, -1] + second[-1, -1]) / 10 + 1e-10
    factorize_cholesky(factor)
    solve_lower(factor, direction)
    squared_length = 1e-300
    for j in range(d):
        squared_length += direction[j] ** 2

    positions, squared_distances = clusters.row_values[d], clusters.row_values[d + 1]
    for j in range(d):
        whitened, column, center = (
            clusters.row_values[j],
            clusters.coordinates[j],
            first[-1, j] / first[-1, -1],
        )
        for i in range(len(whitened)):
            whitened[i] = (column[i] - center) / factor[j, j]
        for h in range(j):
            earlier, coefficient = clusters.row_values[h], factor[j, h] / factor[j, j]
            for i in range(len(whitened)):
                whitened[i] -= coefficient * earlier[i]
        direction[j] /= squared_length
        for i in range(len(whitened)):
            positions[i] = (positions[i] if j else 0.0) + direction[j] * whitened[i]
            squared_distances[i] = (squared_distances[i] if j else 0.0) + whitened[i] ** 2
    for i in range(len(positions)):
        squared_distances[i] -= positions[i] ** 2 * squared_length
    solve_transposed(factor, direction)


@jit_no_refcount
def _smooth_along_discriminant(clusters: Clusters, a: int, b: int) -> float:
    """Fill `profiles` with kernel density estimates between two clusters' centers, and return the sum of their sds."""
    _project_on_discriminant(clusters, a, b)
    d, direction = len(clusters.coordinates), clusters.vectors[0]
    first, second, weights = clusters.responsibilities[a], clusters.responsibilities[b], clusters.row_weights
    positions, factors, bandwidths = (
        clusters.row_values[d],
        clusters.row_values[d + 1],
        clusters.row_values[d + 2],
    )
    for i in range(len(positions)):
        # Nothing can be resolved within a row's interval. Rows far from the line are downweighted.
        bandwidths[i] = max(_BANDWIDTH, clusters.resolutions[i] * abs(direction[0]))
        factors[i] = exp(-factors[i] / (2 * math.sqrt(d))) * _BANDWIDTH / bandwidths[i]
    for point in range(_GRID_SIZE):
        density = variance = pair_density = pair_variance = 1e-3
        for i in range(len(positions)):
            kernel = factors[i] * exp(-(((positions[i] - point / (_GRID_SIZE - 1)) / bandwidths[i]) ** 2) / 2)
            density += kernel * weights[i]
            variance += kernel * kernel * weights[i]
            pair_density += kernel * (first[i] + second[i])
            pair_variance += kernel * kernel * (first[i] + second[i])
        clusters.profiles[0, 0, point], clusters.profiles[0, 1, point] = density, variance
        clusters.profiles[1, 0, point], clusters.profiles[1, 1, point] = pair_density, pair_variance

    sd_sum = 0.0
    for center, cluster in enumerate((a, b)):
        squares, responsibilities = 0.0, clusters.responsibilities[cluster]
        for i in range(len(positions)):
            squares += responsibilities[i] * (
                (positions[i] - center) ** 2 + (clusters.resolutions[i] * direction[0]) ** 2
            )
        sd_sum += math.sqrt(squares / clusters.moments[cluster, -1, -1])
    return sd_sum


@jit_no_refcount
def estimate_separation_from_deficit(profile: np.ndarray, start: int, count: int, z_score: float) -> float:
    """Return the separation implied by the log density's largest deficit below its chord, plus `z_score` errors.

    `profile` (2, any) has the densities and their variances, of which `count` from `start` are used.
    """
    densities, variances, last = profile[0, start:], profile[1, start:], count - 1
    max_ratio = error = 0.0
    for index in range(2, count - 2):
        left_peak = right_peak = densities[index]
        for other in range(count):
            left_peak = max(left_peak, densities[min(other, index)])
            right_peak = max(right_peak, densities[max(other, index)])
        position = index / last
        # The center of a merged cluster may itself lie at an antimode, so the unimodal envelope bounds the chord below.
        chord = max(densities[0] ** (1 - position) * densities[last] ** position, min(left_peak, right_peak))
        if chord / densities[index] > max_ratio:
            max_ratio = chord / densities[index]
            error = math.sqrt(
                variances[index] / densities[index] / chord
                + variances[0] * ((1 - position) / densities[0]) ** 2
                + variances[last] * (position / densities[last]) ** 2
            )
    deficit = math.log(max_ratio) + z_score * error
    return MERGE_SEPARATION_THRESHOLD + (deficit - _DEFICIT_AT_THRESHOLD) / _DEFICIT_PER_SEPARATION
