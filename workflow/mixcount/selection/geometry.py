"""The geometry of many partitions of one point cloud, computed for all their groups at once.

Shapes: f coordinates, p points, C partitions, and G groups in all partitions together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MAX_COORDINATES = 30  # beyond this many, the leading principal components are used
MAX_REPLICATED_POINTS = 2000
DIAGONAL_SHRINKAGE = 0.3  # of a covariance with no rows; it falls as f / (f + n)
HISTOGRAM_RANGE = (-1.0, 2.0)  # on a line with one group's mean at 0 and the other's at 1
BIN_COUNT = 48
BIN_CENTERS = np.linspace(*HISTOGRAM_RANGE, 2 * BIN_COUNT + 1)[1::2]
PROFILE_POSITIONS = np.linspace(0, 1, 13)


@dataclass(frozen=True)
class PointCloud:
    """Weighted points that represent the m search rows."""

    points: np.ndarray  # (f, p)
    weights: np.ndarray  # (p,)
    row_indices: np.ndarray  # (p,) the row of each point

    @classmethod
    def from_coordinates(cls, coordinates: np.ndarray, weights: np.ndarray) -> PointCloud:
        """Return the cloud of standardized `coordinates` (f, m), with ties broken so that they leave no valleys.

        A row of large weight becomes several points, and each tied value is spread over its recording step.
        """
        copy_counts = np.round(weights * min(1.0, MAX_REPLICATED_POINTS / weights.sum())).clip(1).astype(int)
        row_indices, rng = np.repeat(np.arange(len(weights)), copy_counts), np.random.default_rng(0)
        points = coordinates[:, row_indices]
        for column, jittered in zip(coordinates, points, strict=True):
            values, value_indices = np.unique(column, return_inverse=True)
            if 1 < len(values) < len(jittered):
                gaps = np.diff(values)
                steps = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
                steps = np.minimum(steps, 2 * np.median(gaps)) / (1 if len(values) > 2 else 2)
                jittered += steps[value_indices][row_indices] * (rng.random(len(jittered)) - 0.5)
        point_weights = (weights / copy_counts)[row_indices]
        if len(points) > MAX_COORDINATES:
            points = np.linalg.eigh(points * point_weights @ points.T)[1][:, -MAX_COORDINATES:].T @ points
        return cls(points, point_weights, row_indices)

    @cached_property
    def covariance(self) -> np.ndarray:
        """(f, f), about the origin."""
        size = self.weights.sum()
        return shrink_covariances(self.points * self.weights @ self.points.T / size, size)


def shrink_covariances(covariances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return `covariances` (..., f, f) of `sizes` (...) observations, shrunk towards their diagonals."""
    identity = np.eye(covariances.shape[-1])
    shrinkage = (DIAGONAL_SHRINKAGE * len(identity) / (len(identity) + sizes))[..., None, None]
    return covariances * (1 - shrinkage + shrinkage * identity) + 1e-9 * identity


class Projection(NamedTuple):
    """Each group and its nearest neighbor on a line, with the group's mean at 0 and the neighbor's at 1."""

    groups: np.ndarray  # (e,) each group, once for every point that is in it or in its neighbor
    is_member: np.ndarray  # (e,) whether that point is in the group itself
    positions: np.ndarray  # (e,)
    weights: np.ndarray  # (e,)
    sds: np.ndarray  # (G,)
    neighbor_sds: np.ndarray  # (G,)
    histograms: np.ndarray  # (G, BIN_COUNT)


class Valley(NamedTuple):
    """How far a smoothed histogram falls between two means. Each field is (G,)."""

    depth: np.ndarray  # the log ratio of the lower of the two modes to the antimode
    z_score: np.ndarray  # the same difference in Poisson standard errors
    concavity_z_score: np.ndarray  # the deficit below the log-linear chord, which no log-concave density has


class StackedPartitions:
    """The groups of C partitions, one partition after another. `labels` (C, m) are from 0, and -1 for an outlier."""

    def __init__(self, cloud: PointCloud, labels: np.ndarray, group_counts: np.ndarray) -> None:
        self.cloud, self.labels, self.group_counts = cloud, labels, group_counts
        self.offsets = np.cumsum(group_counts) - group_counts  # (C,) each partition's first group
        self.partition_of_group = np.repeat(np.arange(len(labels)), group_counts)
        self.indicators = self.build_indicators(cloud.row_indices)
        self.weighted_indicators = self.indicators * cloud.weights
        self.sizes = self.weighted_indicators.sum(axis=1)
        self.assigned_sizes = self.reduce_groups(self.sizes)
        self.means = self.weighted_indicators @ cloud.points.T / self.sizes[:, None]

    def build_indicators(self, row_indices: np.ndarray) -> np.ndarray:
        """Return whether each of these search rows (r,) is in each group, (G, r)."""
        group_labels = np.arange(len(self.partition_of_group)) - self.offsets[self.partition_of_group]
        return self.labels[:, row_indices][self.partition_of_group] == group_labels[:, None]

    def reduce_groups(self, values: np.ndarray, operation: np.ufunc = np.add, axis: int = 0) -> np.ndarray:
        """Return `values` with their `axis` of G groups reduced to one of C partitions."""
        return operation.reduceat(values, self.offsets, axis=axis)

    @cached_property
    def scatters(self) -> np.ndarray:
        """(G, f, f): the sums of squares and products about each group's mean."""
        points = self.cloud.points
        first, second = np.triu_indices(len(points))
        moments = np.empty((len(self.sizes), len(points), len(points)))
        moments[:, first, second] = self.weighted_indicators @ (points[first] * points[second]).T
        moments[:, second, first] = moments[:, first, second]
        return moments - self.sizes[:, None, None] * self.means[:, :, None] * self.means[:, None, :]

    @cached_property
    def pooled_covariances(self) -> np.ndarray:
        """(C, f, f), within the groups of each partition."""
        degrees_of_freedom = np.maximum(self.assigned_sizes - self.group_counts, 1)[:, None, None]
        return shrink_covariances(self.reduce_groups(self.scatters) / degrees_of_freedom, self.assigned_sizes)

    @cached_property
    def covariances(self) -> np.ndarray:
        """(G, f, f): each group's own, with the pooled one as a prior of f + 2 observations, or of one if f = 1."""
        coordinate_count = self.means.shape[1]
        prior_size = coordinate_count + 2 if coordinate_count > 1 else 1
        prior = prior_size * self.pooled_covariances[self.partition_of_group]
        return (self.scatters + prior) / (self.sizes + prior_size)[:, None, None]

    @cached_property
    def log_volumes(self) -> np.ndarray:
        """(G,) the log determinants of `covariances`."""
        return np.linalg.slogdet(self.covariances)[1]

    @cached_property
    def squared_distances(self) -> np.ndarray:
        """(G, G) Mahalanobis distances between the means of one partition's groups; infinite for all other pairs."""
        precisions = np.linalg.inv(self.pooled_covariances)[self.partition_of_group]
        products = np.matvec(precisions, self.means) @ self.means.T
        distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        np.fill_diagonal(distances, np.inf)
        return np.where(self.partition_of_group[:, None] == self.partition_of_group, distances, np.inf)

    @cached_property
    def has_neighbor(self) -> np.ndarray:
        """(G,): false for the only group of its partition."""
        return self.group_counts[self.partition_of_group] > 1

    @cached_property
    def neighbors(self) -> np.ndarray:
        """(G,) the index of the nearest group in the same partition, or the group's own if there is none."""
        return np.where(self.has_neighbor, self.squared_distances.argmin(axis=1), np.arange(len(self.sizes)))

    @cached_property
    def intersections(self) -> np.ndarray:
        """(G, G) the observations that two groups have in common."""
        roots = self.indicators * np.sqrt(self.cloud.weights, dtype=np.float32)
        return (roots @ roots.T).astype(float)

    @cached_property
    def best_matches(self) -> np.ndarray:
        """(G, C) the largest Jaccard index between a group and those of each partition."""
        jaccard = self.intersections / (self.sizes[:, None] + self.sizes - self.intersections)
        return self.reduce_groups(jaccard, np.maximum, axis=1)

    @cached_property
    def pair_precisions(self) -> np.ndarray:
        """(G, f, f): the inverse of the mean of each group's covariance and its neighbor's."""
        return np.linalg.inv((self.covariances + self.covariances[self.neighbors]) / 2)

    @cached_property
    def pair_differences(self) -> np.ndarray:
        """(G, f): the mean of each group's neighbor, less its own."""
        return self.means[self.neighbors] - self.means

    @cached_property
    def _pair_members(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indices (e,) into (G, p) of the points in each group or its neighbor: flat, by group and by point."""
        flat_indices = np.flatnonzero(self.indicators | self.indicators[self.neighbors])
        return flat_indices, *np.divmod(flat_indices, self.indicators.shape[1])

    def project_pairs(self, is_discriminant: bool) -> Projection:
        """Return the projection on Fisher's discriminant of each pair, or else on the line between its means."""
        differences, (flat_indices, groups, points) = self.pair_differences, self._pair_members
        directions = np.matvec(self.pair_precisions, differences) if is_discriminant else differences
        directions = directions / (np.vecdot(directions, differences)[:, None] + 1e-12)
        positions = (directions @ self.cloud.points).take(flat_indices)
        positions -= np.vecdot(directions, self.means)[groups]
        covariances = self.scatters / self.sizes[:, None, None]
        sds, neighbor_sds = (
            np.sqrt(np.vecdot(directions, np.matvec(each, directions)).clip(1e-6))
            for each in (covariances, covariances[self.neighbors])
        )
        (low, high), weights = HISTOGRAM_RANGE, self.cloud.weights[points]
        bins = ((positions - low) * (BIN_COUNT / (high - low))).clip(0, BIN_COUNT - 1).astype(int)
        counts = np.bincount(groups * BIN_COUNT + bins, weights, len(sds) * BIN_COUNT)
        is_member, histograms = self.indicators.take(flat_indices), counts.reshape(-1, BIN_COUNT)
        return Projection(groups, is_member, positions, weights, sds, neighbor_sds, histograms)


def measure_valleys(histograms: np.ndarray, bandwidth: float) -> Valley:
    """Return the valleys of `histograms` (G, BIN_COUNT), smoothed by a normal kernel of sd `bandwidth`."""
    heights = histograms @ np.exp(-(((BIN_CENTERS[:, None] - PROFILE_POSITIONS) / bandwidth) ** 2) / 2) + 0.3
    left_modes = np.maximum.accumulate(heights, axis=1)
    right_modes = np.maximum.accumulate(heights[:, ::-1], axis=1)[:, ::-1]
    modes = np.minimum(left_modes, right_modes)
    # With no antimode the lower end replaces the mode, so that the depth is negative and not just 0.
    modes = np.where(modes > heights, modes, np.minimum(heights[:, :1], heights[:, -1:]))
    chords = heights[:, :1] ** (1 - PROFILE_POSITIONS) * heights[:, -1:] ** PROFILE_POSITIONS
    profiles = np.log(modes / heights), *(2 * (np.sqrt(top) - np.sqrt(heights)) for top in (modes, chords))
    return Valley(*(profile[:, 2:-2].max(axis=1) for profile in profiles))
