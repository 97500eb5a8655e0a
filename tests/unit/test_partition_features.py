"""Each feature of a partition, on point clouds whose geometry is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mixcount.selection.geometry import PointCloud, StackedPartitions
from mixcount.selection.neighbor_graph import NeighborGraph, whiten_locally
from mixcount.selection.partition_features import (
    COMPARED_FEATURES,
    MAJOR_SPLIT_SOURCES,
    SPLIT_SOURCES,
    compute_partition_features,
)

GROUP_SIZE = 300
ONE, MERGED, TRUE, OVERSPLIT = range(4)
DISTANCE = 6.0


def compute_features(points, labels, multiplicities=None):
    weights, labels = np.ones(points.shape[1]), np.array(labels)
    partitions = StackedPartitions(
        PointCloud.from_coordinates(points, weights), labels, labels.max(axis=1) + 1
    )
    metrics = [points, whiten_locally(points, weights)] if len(points) > 1 else []
    graphs = [NeighborGraph.from_coordinates(metric, weights) for metric in metrics]
    return compute_partition_features(partitions, graphs, np.array(multiplicities or [1] * len(labels)))


def simulate_three_groups(seed, column_count=2):
    """Return three unit normals in a row, and partitions into one group, two, the true three, and four."""
    true_labels = np.arange(3).repeat(GROUP_SIZE)
    points = np.random.default_rng(seed).normal(size=(column_count, len(true_labels)))
    oversplit = np.where((true_labels == 2) & (points[0] > 0), 3, true_labels)
    points[0] += DISTANCE * (true_labels - 1)
    return points, [0 * true_labels, 1 * (true_labels > 0), true_labels, oversplit]


@pytest.fixture(scope="module", params=range(3))
def sample(request):
    return simulate_three_groups(request.param)


@pytest.fixture(scope="module")
def features(sample):
    return compute_features(*sample, [1, 1, 3, 1])


@pytest.mark.parametrize(
    "name", ["mahalanobis_distance", "projected_distance", "euclidean_projected_distance"]
)
def test_distances_estimate_the_separation_in_sds(features, name):
    name = f"mean_{name}"
    assert np.expm1(features[name][TRUE]) == pytest.approx(DISTANCE, abs=0.5)
    assert features[name][ONE] == 0


@pytest.mark.parametrize("prefix", ["min_", "min_euclidean_"])
@pytest.mark.parametrize(
    "name", ["valley_z", "wide_valley_z", "concavity_z", "valley_depth", "pair_flatness_z", "mixture_gain"]
)
def test_a_valley_separates_true_groups_and_not_the_halves_of_one(features, prefix, name):
    assert features[prefix + name][TRUE] > 1.5
    assert features[prefix + name][OVERSPLIT] < 1.2


@pytest.mark.parametrize("prefix", ["mean_", "mean_euclidean_"])
def test_moments_and_gain_of_a_pair_of_distant_groups(features, prefix):
    # Two equal normals gain ln(the pair's sd / 2) a row over one normal.
    expected_gain = np.log(np.hypot(1, DISTANCE / 2) / 2)
    assert np.expm1(features[f"{prefix}mixture_gain_per_row"][TRUE]) / 10 == pytest.approx(
        expected_gain, abs=0.07
    )
    assert features[f"{prefix}pair_skewness"][TRUE] == pytest.approx(0, abs=0.06)


def test_a_pair_is_skewed_toward_its_smaller_group():
    labels = np.arange(2).repeat([800, 200])
    points = np.random.default_rng(0).normal(DISTANCE * labels)[None]
    skewness = np.expm1(compute_features(points, [labels])["max_pair_skewness"][0])
    assert skewness == pytest.approx(stats.skew(points[0]), abs=0.01)


@pytest.mark.parametrize(
    "name",
    [
        *(f"split_{each}" for each in SPLIT_SOURCES),
        *(f"major_split_{each}" for each in MAJOR_SPLIT_SOURCES if each != "pair_persistence"),
    ],
)
def test_a_merged_group_has_a_clearer_split_than_a_true_one(features, name):
    assert features[f"max_{name}"][MERGED] > features[f"max_{name}"][TRUE] + 0.3


def test_the_middle_group_lies_between_its_two_neighbors(features):
    assert features["min_neighbor_cosine"][TRUE] == pytest.approx(-1, abs=0.01)
    assert features["max_neighbor_cosine"][TRUE] == pytest.approx(1, abs=0.01)
    assert features["min_next_neighbor_ratio"][TRUE] == pytest.approx(0, abs=0.15)
    assert features["max_next_neighbor_ratio"][TRUE] == pytest.approx(np.log(4), abs=0.15)


def test_a_separation_in_one_column_or_in_both(sample, features):
    points, labels = sample
    rotated = compute_features(np.array([[1, 1], [1, -1]]) @ points / np.sqrt(2), labels)
    for each, count, distance in ((features, 1, 0), (rotated, 2, DISTANCE / np.sqrt(2))):
        assert np.exp(each["mean_effective_column_count"][TRUE]) == pytest.approx(count, abs=0.05)
        assert np.expm1(each["mean_distance_without_best_column"][TRUE]) == pytest.approx(distance, abs=0.4)


def test_elongation_and_the_least_column_variance(features):
    assert features["mean_elongation"][TRUE] == pytest.approx(np.sqrt(1 / 2), abs=0.01)
    assert features["mean_elongation"][ONE] > 0.95
    assert (
        features["min_least_column_variance"][OVERSPLIT] < -0.5 < features["min_least_column_variance"][TRUE]
    )


def test_local_whitening_recovers_the_covariance_within_parallel_groups():
    rng, labels = np.random.default_rng(0), np.arange(2).repeat(GROUP_SIZE)
    points = rng.normal(size=(2, len(labels))) * [[1], [0.1]] + [0 * labels, 2 * labels]
    mixed = np.array([[1, 1], [1, -1]]) @ points
    whitened = whiten_locally(mixed, np.ones(len(labels)))
    assert (
        np.linalg.cond(np.cov(whitened[:, labels == 0])) < np.linalg.cond(np.cov(mixed[:, labels == 0])) / 3
    )


def test_sizes_and_balance(features):
    assert features["min_size"][MERGED] == pytest.approx(np.log(GROUP_SIZE))
    assert features["max_relative_size"][MERGED] == pytest.approx(np.log(4 / 3))
    assert features["max_smaller_size"][MERGED] == pytest.approx(np.log(GROUP_SIZE))
    assert features["mean_pair_share"][TRUE] == pytest.approx(np.log(2 / 3))
    assert features["balance"][MERGED] == pytest.approx(stats.entropy([1, 2]) / np.log(2))
    assert features["balance"][TRUE] == pytest.approx(1)


def test_shapes_along_the_discriminant(features):
    merged_sd = np.hypot(1, DISTANCE / 2)
    assert features["max_sd_ratio"][MERGED] == pytest.approx(np.log(merged_sd), abs=0.15)
    assert features["min_kurtosis"][MERGED] < -0.6 < features["min_kurtosis"][TRUE]
    # The half of a normal is skewed away from the other half.
    assert features["min_skewness"][OVERSPLIT] < -0.4 < features["min_skewness"][TRUE]
    assert features["min_relative_volume"][MERGED] < -0.7 < features["min_relative_volume"][TRUE]


def test_true_groups_persist_over_k(features):
    assert features["max_persistence"][TRUE] == pytest.approx(np.log1p(3), abs=0.01)
    assert features["min_persistence"][OVERSPLIT] == pytest.approx(np.log1p(1), abs=0.03)
    assert features["max_pair_persistence"][TRUE] == pytest.approx(np.log1p(2), abs=0.07)
    assert features["max_major_split_pair_persistence"][MERGED] == features["min_pair_persistence"][TRUE]
    assert features["mean_union_persistence"][MERGED] == pytest.approx(np.log1p(1), abs=0.05)
    # The first group is one of three partitions, and a third of the other's only group.
    assert features["max_recurrence"][TRUE] == pytest.approx((3 + 1 / 9) / 4)


@pytest.mark.parametrize("metric", ["", "local_"])
def test_graph_features_change_once_a_group_is_cut(features, metric):
    for name in (f"max_{metric}edge_cut", f"{metric}eigenvalue"):
        assert features[name][OVERSPLIT] > features[name][TRUE] + 0.5
    assert features[f"{metric}isolation"][OVERSPLIT] < features[f"{metric}isolation"][TRUE] - 0.5
    assert features[f"{metric}eigengap"].argmax() == TRUE
    assert features[f"{metric}eigenvalue_ratio"][:-1] == pytest.approx(
        np.diff(features[f"{metric}eigenvalue"])
    )


@pytest.mark.parametrize(
    "name",
    ["silhouette", "common_covariance_gain", "free_covariance_gain", "diagonal_covariance_gain"],
)
def test_the_true_partition_is_the_best_by(features, name):
    assert features[name].argmax() == TRUE


def test_within_variance_is_the_log_share_of_the_total(features):
    assert features["within_variance"][TRUE] == pytest.approx(np.log(2 / (2 + DISTANCE**2 * 2 / 3)), abs=0.12)


def test_correlation_between_groups_is_not_correlation_within_them(sample):
    points, labels = sample
    features = compute_features(np.array([[1, 1], [1, -1]]) @ points / np.sqrt(2), labels)
    assert features["total_correlation"][TRUE] > 1 > 0.02 > features["within_correlation"][TRUE]


def test_agreement_is_the_weighted_mean_adjusted_rand_index(sample, features):
    labels = sample[1]
    expected = np.average(
        [adjusted_rand_score(labels[TRUE], other) for other in labels], weights=[1, 1, 3, 1]
    )
    assert features["agreement"][TRUE] == pytest.approx(expected, abs=0.01)
    assert features["agreement_at_k"][TRUE] == pytest.approx(1, abs=0.01)
    assert features["multiplicity"][TRUE] == pytest.approx(np.log(3))
    assert features["multiplicity_share"] == pytest.approx(np.ones(4))
    assert features["nestedness"] == pytest.approx([1, 1, 1, 0])


@pytest.mark.parametrize("name", COMPARED_FEATURES)
def test_comparisons_with_finer_and_with_all_partitions(features, name):
    assert features[f"finer_{name}"][MERGED] == max(features[name][[TRUE, OVERSPLIT]])
    assert features[f"relative_{name}"][OVERSPLIT] == features[name][OVERSPLIT] - features[name][1:].max()


def test_outliers_are_in_no_group(sample):
    points, labels = sample
    with_outliers = np.where(np.arange(points.shape[1]) < 36, -1, labels[TRUE])
    assert compute_features(points, [with_outliers])["outlier_share"] == pytest.approx([np.sqrt(36 / 900)])


def test_the_ties_of_rounded_values_leave_no_valley():
    points = np.random.default_rng(0).normal(0, 1.2, (1, 2000)).round()
    assert compute_features(points, [1 * (points[0] > 0)])["min_valley_z"][0] < 1


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 4))
def test_features_are_finite_and_depend_on_neither_signs_nor_group_numbers(seed, column_count):
    points, labels = simulate_three_groups(seed, column_count)
    original = compute_features(points, labels)
    mirrored = compute_features(-points, [each.max() - each for each in labels])
    for name, values in original.items():
        assert np.isfinite(values).all(), name
        assert mirrored[name] == pytest.approx(values, abs=1e-4), name
