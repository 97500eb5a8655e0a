"""How clearly each group of a partition is separated from its nearest neighbor. docs/verdict.md lists the features.

Each is compressed, mostly by a logarithm, so that no dataset lies far outside the range of the training data.
"""

import numpy as np

from mixcount.selection.geometry import BIN_CENTERS, Projection, StackedPartitions, measure_valleys

Features = dict[str, np.ndarray]
NARROW_BANDWIDTH = 0.09  # of the distance between two means
WIDE_BANDWIDTH = 0.18
_MAX_STANDARD_SCORE = 4.0  # in the moments of a pair, which one outlier would otherwise decide
_TRUNCATION_FACTOR = 1.1  # on the sd of a group, whose tail the partition has cut off


def compress_signed(values: np.ndarray) -> np.ndarray:
    """Return sign(x) ln(1 + |x|)."""
    return np.sign(values) * np.log1p(np.abs(values))


def compute_boundary_features(partitions: StackedPartitions) -> Features:
    """Return the features (G,) by name. They are 0 for a group that has no neighbor."""
    projection = partitions.project_pairs(is_discriminant=True)
    features = along_means = compute_projection_features(partitions, projection)
    if partitions.means.shape[1] > 1:
        along_means = compute_projection_features(partitions, partitions.project_pairs(is_discriminant=False))
    features = features | {f"euclidean_{name}": values for name, values in along_means.items()}
    features |= compute_shape_features(partitions, projection)
    features |= compute_distance_features(partitions) | compute_column_features(partitions)
    return {name: np.where(partitions.has_neighbor, values, 0.0) for name, values in features.items()}


def compute_projection_features(partitions: StackedPartitions, projection: Projection) -> Features:
    """Return how far the union of each group (G,) and its neighbor is from one unimodal density, along a line."""
    groups, sds, neighbor_sds = projection.groups, projection.sds, projection.neighbor_sds
    pair_sizes = partitions.sizes + partitions.sizes[partitions.neighbors]
    shares = partitions.sizes / pair_sizes
    pair_means = 1 - shares
    pair_sds = np.sqrt(shares * sds**2 + pair_means * neighbor_sds**2 + shares * pair_means)
    z = (projection.positions - pair_means[groups]) / pair_sds[groups]
    skewness, kurtosis = _compute_higher_moments(
        groups, z.clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE), projection.weights, pair_sizes
    )
    # The excess kurtosis is 1.5 skewness^2 or more for a gamma or a log-normal, and skewness^2 - 2 for two points.
    excess_kurtosis = kurtosis - 1.3 * skewness**2 - 3 * (pair_sizes - 1) / (pair_sizes + 1)

    mixture = shares[:, None] * _bin_normals(np.zeros(1), _TRUNCATION_FACTOR * sds)
    mixture += pair_means[:, None] * _bin_normals(np.ones(1), _TRUNCATION_FACTOR * neighbor_sds)
    gains = np.vecdot(projection.histograms, np.log(mixture / _bin_normals(pair_means, pair_sds)))
    narrow, wide = (
        measure_valleys(projection.histograms, each) for each in (NARROW_BANDWIDTH, WIDE_BANDWIDTH)
    )
    return {
        "projected_distance": np.log1p((2 / (sds + neighbor_sds)).clip(0, 30)),
        "valley_z": compress_signed(narrow.z_score),
        "wide_valley_z": compress_signed(wide.z_score),
        "concavity_z": compress_signed(narrow.concavity_z_score),
        "valley_depth": compress_signed(3 * wide.depth),
        "pair_skewness": compress_signed(skewness),
        "pair_flatness_z": compress_signed(-excess_kurtosis * np.sqrt(pair_sizes / 24)),
        "mixture_gain": compress_signed(gains),
        "mixture_gain_per_row": compress_signed(10 * gains / pair_sizes),
    }


def compute_shape_features(partitions: StackedPartitions, projection: Projection) -> Features:
    """Return the shape of each group (G,) itself, along the line to its neighbor."""
    groups, positions, weights = (
        each[projection.is_member] for each in (projection.groups, projection.positions, projection.weights)
    )
    skewness, kurtosis = _compute_higher_moments(
        groups, positions / projection.sds[groups], weights, partitions.sizes
    )
    return {
        "sd_ratio": np.abs(np.log(projection.sds / projection.neighbor_sds)).clip(0, 4),
        "skewness": compress_signed(skewness),
        "kurtosis": np.log(kurtosis.clip(1, 50) / 3),
    }


def compute_distance_features(partitions: StackedPartitions) -> Features:
    """Return the Mahalanobis distance from each group (G,) to its neighbor, and where the next nearest group lies."""
    sizes, neighbors, coordinate_count = partitions.sizes, partitions.neighbors, partitions.means.shape[1]
    assigned, indices = partitions.assigned_sizes, np.arange(len(sizes))
    shrinkage = assigned / (assigned + coordinate_count + partitions.group_counts)
    bias = coordinate_count * (1 / sizes + 1 / sizes[neighbors])
    squares = partitions.squared_distances.clip(1e-6, 1e12)
    nearest = squares[indices, neighbors]
    squares[indices, neighbors] = 1e12
    next_neighbors = squares.argmin(axis=1)
    next_nearest = squares[indices, next_neighbors]
    between = partitions.squared_distances[neighbors, next_neighbors].clip(0, 1e12)
    cosines = (nearest + next_nearest - between) / (2 * np.sqrt(nearest * next_nearest))
    has_two = partitions.group_counts[partitions.partition_of_group] > 2
    debiased = (nearest * shrinkage[partitions.partition_of_group] - bias).clip(0, 1e4)
    return {
        "mahalanobis_distance": np.log1p(np.sqrt(debiased)),
        "next_neighbor_ratio": np.where(has_two, np.log(next_nearest / nearest).clip(0, 4), 2.0),
        "neighbor_cosine": np.where(has_two, cosines.clip(-1, 1), 0.5),
        "pair_share": np.log(((sizes + sizes[neighbors]) / partitions.cloud.weights.sum()).clip(0.1)),
        "smaller_size": np.log(np.minimum(sizes, sizes[neighbors]).clip(1, 1e4)),
    }


def compute_column_features(partitions: StackedPartitions) -> Features:
    """Return how many coordinates separate each group (G,) from its neighbor. A gap in one is often an artifact."""
    differences, precisions = partitions.pair_differences, partitions.pair_precisions
    variances = partitions.covariances.diagonal(axis1=1, axis2=2)
    squares = differences**2 / (variances + variances[partitions.neighbors])
    coefficients = np.matvec(precisions, differences)
    largest_contribution = (coefficients**2 / precisions.diagonal(axis1=1, axis2=2)).max(axis=1)
    remaining = (np.vecdot(coefficients, differences) - largest_contribution).clip(0, 1e4)
    return {
        "effective_column_count": np.log(
            (squares.sum(axis=1) ** 2 + 1e-9) / (np.vecdot(squares, squares) + 1e-9)
        ),
        "distance_without_best_column": np.log1p(np.sqrt(remaining)),
    }


def _compute_higher_moments(
    groups: np.ndarray, z: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of z^3 and of z^4 (G,) over the points (e,) of each group."""
    cubes = weights * z * z * z
    return np.bincount(groups, cubes) / sizes, np.bincount(groups, cubes * z) / sizes


def _bin_normals(means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Return the probabilities (G, bins) of normals, with a floor for outliers."""
    heights = (
        np.exp(-(((BIN_CENTERS - means[:, None]) / sds.clip(0.04)[:, None]) ** 2).clip(max=50) / 2) + 1e-4
    )
    return heights / heights.sum(axis=1, keepdims=True)
