"""The features of a candidate that depend only on its partition of the rows. docs/verdict.md lists them."""

import numpy as np

from mixcount.selection.boundary_features import Features, compress_signed, compute_boundary_features
from mixcount.selection.geometry import StackedPartitions
from mixcount.selection.neighbor_graph import NeighborGraph

MIN_CONTAINED_SHARE = 0.8  # of a group's rows, for it to count as part of a group of another partition
MIN_SPLIT_SIZE = 5  # observations in either part of any split
MIN_MAJOR_SPLIT_SHARE = 0.15  # of the group, in either part of a major split
MIN_MAJOR_SPLIT_COVERAGE = 0.5  # of the group, in both parts together
NO_SPLIT = -1.0  # the least value of a split feature
SPLIT_SOURCES = ("valley_depth", "concavity_z", "euclidean_wide_valley_z", "mahalanobis_distance")
MAJOR_SPLIT_SOURCES = (
    "valley_z",
    "concavity_z",
    "euclidean_wide_valley_z",
    "mixture_gain",
    "euclidean_mixture_gain",
    "pair_flatness_z",
    "euclidean_pair_flatness_z",
    "pair_persistence",
)
COMPARED_FEATURES = (
    "min_mahalanobis_distance",
    "min_valley_z",
    "min_euclidean_wide_valley_z",
    "min_concavity_z",
    "silhouette",
    "common_covariance_gain",
    "free_covariance_gain",
    "diagonal_covariance_gain",
    "isolation",
    "local_isolation",
)


def compute_partition_features(
    partitions: StackedPartitions, graphs: list[NeighborGraph], multiplicities: np.ndarray
) -> Features:
    """Return the features (C,) by name, for partitions in ascending order of K.

    `graphs` is empty for one column. For several it has the standardized and the locally whitened graph.
    """
    by_group = compute_boundary_features(partitions) | compute_recurrence_features(partitions)
    by_group |= compute_split_features(partitions, by_group) | compute_size_features(partitions)
    features = compute_variance_features(partitions) | compute_agreement_features(partitions, multiplicities)
    for prefix, graph in zip(("", "local_"), graphs or (None, None), strict=True):
        graph_features, by_group[f"{prefix}edge_cut"] = compute_graph_features(partitions, graph)
        features |= {prefix + name: values for name, values in graph_features.items()}
    table = np.array(list(by_group.values()))
    summaries = {
        "min": partitions.reduce_groups(table, np.minimum, axis=1),
        "mean": partitions.reduce_groups(table, axis=1) / partitions.group_counts,
        "max": partitions.reduce_groups(table, np.maximum, axis=1),
    }
    for index, name in enumerate(by_group):
        features |= {f"{statistic}_{name}": values[index] for statistic, values in summaries.items()}
    return features | compare_with_other_partitions(features, partitions.group_counts)


def compute_split_features(partitions: StackedPartitions, by_group: Features) -> Features:
    """Return, for each group (G,), the clearest boundary between two groups of another partition inside it."""
    sizes, neighbors = partitions.sizes, partitions.neighbors
    contains = partitions.intersections > MIN_CONTAINED_SHARE * sizes
    parents, parts = np.nonzero(contains & contains[:, neighbors] & partitions.has_neighbor)
    smaller_sizes = np.minimum(sizes, sizes[neighbors])[parts]
    is_major = smaller_sizes > MIN_MAJOR_SPLIT_SHARE * sizes[parents]
    is_major &= (sizes + sizes[neighbors])[parts] > MIN_MAJOR_SPLIT_COVERAGE * sizes[parents]
    features = {}
    for prefix, is_split, sources in (
        ("split", smaller_sizes >= MIN_SPLIT_SIZE, SPLIT_SOURCES),
        ("major_split", is_major, MAJOR_SPLIT_SOURCES),
    ):
        split_parents, split_parts = parents[is_split], parts[is_split]
        for source in sources:
            features[f"{prefix}_{source}"] = largest = np.full(len(sizes), NO_SPLIT)
            np.maximum.at(largest, split_parents, by_group[source][split_parts])
    return features


def compute_size_features(partitions: StackedPartitions) -> Features:
    """Return each group's (G,) size and spread, against those of its partition."""
    partition_of_group, sizes = partitions.partition_of_group, partitions.sizes
    covariances, pooled = partitions.covariances, partitions.pooled_covariances
    log_volumes = partitions.log_volumes - np.linalg.slogdet(pooled)[1][partition_of_group]
    variances = partitions.scatters.diagonal(axis1=1, axis2=2).clip(0) / sizes[:, None]
    variance_ratios = variances / pooled.diagonal(axis1=1, axis2=2)[partition_of_group]
    return {
        "size": np.log(sizes.clip(1, 1e4)),
        "relative_size": np.log(
            sizes * (partitions.group_counts / partitions.assigned_sizes)[partition_of_group]
        ),
        "relative_volume": (log_volumes / partitions.means.shape[1]).clip(-6, 6),
        "least_column_variance": np.log(variance_ratios.min(axis=1) + 0.003),
        "elongation": np.linalg.norm(covariances, axis=(1, 2)) / covariances.trace(axis1=1, axis2=2),
    }


def compute_recurrence_features(partitions: StackedPartitions) -> Features:
    """Return how often each group (G,), or its union with its neighbor, is a group of the other partitions."""
    sizes, neighbors, intersections = partitions.sizes, partitions.neighbors, partitions.intersections
    first_of_each_k = partitions.offsets[np.unique(partitions.group_counts, return_index=True)[1]]

    def count_matching_ks(overlaps: np.ndarray, own_sizes: np.ndarray) -> np.ndarray:
        jaccard = overlaps / (own_sizes[:, None] + sizes - overlaps)
        return np.log1p((np.maximum.reduceat(jaccard, first_of_each_k, axis=1) ** 6).sum(axis=1))

    persistence = count_matching_ks(intersections, sizes)
    union_persistence = count_matching_ks(intersections + intersections[neighbors], sizes + sizes[neighbors])
    return {
        "recurrence": (partitions.best_matches**2).mean(axis=1),
        "persistence": persistence,
        "pair_persistence": np.minimum(persistence, persistence[neighbors]),
        "union_persistence": union_persistence * partitions.has_neighbor,
    }


def compute_graph_features(
    partitions: StackedPartitions, graph: NeighborGraph | None
) -> tuple[Features, np.ndarray]:
    """Return the spectral features (C,), and the log share (G,) of each group's edges that leave the group."""
    group_counts = partitions.group_counts
    if graph is None:
        names = "isolation", "eigenvalue", "eigenvalue_ratio", "eigengap"
        return dict.fromkeys(names, np.zeros(len(group_counts))), np.zeros(len(partitions.sizes))
    labels, indicators = (
        partitions.labels[:, graph.row_indices],
        partitions.build_indicators(graph.row_indices),
    )
    cut_shares = (labels[:, graph.neighbors.T] != labels[:, None]).mean(axis=1)
    node_counts = indicators.sum(axis=1)
    chance_cut = 1 - partitions.reduce_groups((node_counts / labels.shape[1]) ** 2)
    last, following = (graph.eigenvalues.take(group_counts + shift, mode="clip").clip(0) for shift in (-1, 0))
    features = {
        "isolation": -np.log(cut_shares.mean(axis=1) / (chance_cut + 0.01) + 0.003),
        "eigenvalue": np.log(last + 0.002),
        "eigenvalue_ratio": np.log((following + 0.002) / (last + 0.002)),
        "eigengap": np.sqrt((following - last).clip(0)),
    }
    group_cuts = (indicators * cut_shares[partitions.partition_of_group]).sum(axis=1)
    return features, np.log((group_cuts + 0.1) / (node_counts + 1) + 0.003)


def compute_variance_features(partitions: StackedPartitions) -> Features:
    """Return how much of the cloud's variance each partition (C,) explains, under several covariance models."""
    cloud, sizes, assigned = partitions.cloud, partitions.sizes, partitions.assigned_sizes
    total, pooled, has_several = cloud.covariance, partitions.pooled_covariances, partitions.group_counts > 1
    entropy = np.log(assigned) - partitions.reduce_groups(sizes * np.log(sizes)) / assigned
    total_volume, pooled_volume = np.linalg.slogdet(total)[1], np.linalg.slogdet(pooled)[1]
    free_volume = partitions.reduce_groups(sizes * partitions.log_volumes) / assigned
    total_diagonal = np.log(total.diagonal()).sum()
    pooled_diagonal = np.log(pooled.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def compute_gain(log_volume_ratio: np.ndarray) -> np.ndarray:
        """Return the gain in classification log likelihood for each observation, against one group."""
        return compress_signed(3 * (log_volume_ratio / 2 - entropy))

    return {
        "silhouette": np.where(has_several, compute_silhouettes(partitions), 0.0),
        "within_variance": np.log((pooled.trace(axis1=1, axis2=2) / total.trace()).clip(1e-3)),
        "balance": np.where(has_several, entropy / np.log(partitions.group_counts.clip(2)), 1.0),
        "common_covariance_gain": compute_gain(total_volume - pooled_volume),
        "free_covariance_gain": compute_gain(total_volume - free_volume),
        "diagonal_covariance_gain": compute_gain(total_diagonal - pooled_diagonal),
        "within_correlation": compress_signed(pooled_diagonal - pooled_volume),
        "total_correlation": np.full(len(assigned), compress_signed(total_diagonal - total_volume)),
        "outlier_share": np.sqrt((1 - assigned / cloud.weights.sum()).clip(0)),
    }


def compute_silhouettes(partitions: StackedPartitions) -> np.ndarray:
    """Return the mean (C,) of (b - a) / max(a, b), for a point's distances a to its mean and b to the next nearest."""
    points, means, weights = partitions.cloud.points, partitions.means, partitions.cloud.weights
    squares = (points**2).sum(axis=0) - 2 * means @ points + (means**2).sum(axis=1)[:, None]
    silhouettes = np.zeros(len(partitions.offsets))
    for index, (offset, count) in enumerate(zip(partitions.offsets, partitions.group_counts, strict=True)):
        block, is_member = squares[offset : offset + count], partitions.indicators[offset : offset + count]
        inner = np.sqrt((block * is_member).sum(axis=0).clip(1e-12))
        outer = np.sqrt((block + 1e12 * is_member).min(axis=0).clip(1e-12))
        silhouettes[index] = (outer - inner) / np.maximum(inner, outer) @ weights / weights.sum()
    return silhouettes


def compute_agreement_features(partitions: StackedPartitions, multiplicities: np.ndarray) -> Features:
    """Return how far each partition (C,) agrees with the others, which `multiplicities` (C,) fits each gave."""
    intersections, group_counts = partitions.intersections, partitions.group_counts
    total = partitions.cloud.weights.sum()
    joint_pairs = partitions.reduce_groups(partitions.reduce_groups(intersections**2), axis=1)
    pairs = partitions.reduce_groups(partitions.sizes**2)
    chance_pairs = np.outer(pairs, pairs) / total**2
    rand_indices = (joint_pairs - chance_pairs) / (
        (pairs[:, None] + pairs) / 2 - chance_pairs + 1e-3 * total**2
    )
    same_k = (group_counts[:, None] == group_counts) * multiplicities
    purities = partitions.reduce_groups(partitions.reduce_groups(intersections, np.maximum), axis=1) / total
    return {
        "agreement": rand_indices @ multiplicities / multiplicities.sum(),
        "agreement_at_k": (rand_indices * same_k).sum(axis=1) / same_k.sum(axis=1),
        "multiplicity": np.log(multiplicities),
        "multiplicity_share": multiplicities / same_k.sum(axis=1),
        "nestedness": (purities * (group_counts[:, None] + 1 == group_counts)).max(axis=1),
    }


def compare_with_other_partitions(features: Features, group_counts: np.ndarray) -> Features:
    """Return, for the main measures of separation, the best among finer partitions and the deficit to the best."""
    has_several, is_finer, compared = group_counts > 1, group_counts[:, None] < group_counts, {}
    for name in COMPARED_FEATURES:
        values = features[name]
        alternatives = values[has_several] if has_several.any() else np.zeros(1)
        compared[f"finer_{name}"] = np.where(is_finer, values, alternatives.min()).max(axis=1)
        compared[f"relative_{name}"] = (values - alternatives.max()) * has_several
    return compared
