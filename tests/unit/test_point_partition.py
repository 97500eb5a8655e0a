"""The partition that minimizes the expected variation of information (VI), and the co-clustering matrix."""

import numpy as np
import pytest
from scipy import stats

from known_mixtures import make_known_fit
from mixcount.postprocessing.partition import compute_expected_vi, minimize_expected_vi


def enumerate_partitions(row_count):
    partitions = [[0]]
    for _ in range(row_count - 1):
        partitions = [[*labels, label] for labels in partitions for label in range(max(labels) + 2)]
    return np.array(partitions)


def compute_entropy(*labelings):
    return stats.entropy(np.unique(labelings, axis=1, return_counts=True)[1], base=2)


def compute_vi(first, second):
    return 2 * compute_entropy(first, second) - compute_entropy(first) - compute_entropy(second)


def test_greedy_search_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    partitions = enumerate_partitions(6)
    for _ in range(20):
        draws = np.where(rng.random((30, 6)) < 0.4, rng.integers(0, 4, (30, 6)), rng.integers(0, 3, 6))
        allocations = np.eye(4)[draws.T]
        labels = minimize_expected_vi(allocations, list(draws[:12]))
        min_vi = min(compute_expected_vi(allocations, partition) for partition in partitions)
        assert compute_expected_vi(allocations, labels) == pytest.approx(min_vi)
    assert min_vi == pytest.approx(np.mean([compute_vi(labels, draw) for draw in draws]))


def test_partition_of_many_rows_matches_best_threshold():
    fit = make_known_fit([12_000, 8000], [0, 3], [0.7, 1.2])
    allocations = fit.summarizer.group_components().memberships[:, None, 1:]
    min_vi = min(
        compute_expected_vi(allocations, (fit.dataset.values[:, 0] > threshold).astype(int))
        for threshold in np.linspace(0, 3, 61)
    )
    assert compute_expected_vi(allocations, fit.summarizer.clusters - 1) < min_vi + 0.002


def test_coclustering_of_separated_groups_is_block_diagonal():
    partition = make_known_fit([200, 100], [20, 0], [1, 1]).details.mixture.partition
    labels = np.array(partition.coclustering_labels)
    assert labels.tolist() == [1] * 40 + [2] * 80
    assert np.array_equal(partition.coclustering, 100 * (labels[:, None] == labels))
    assert partition.expected_vi == pytest.approx(0, abs=1e-9)
