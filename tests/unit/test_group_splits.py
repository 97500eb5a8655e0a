"""The chain of nested partitions."""

import numpy as np
import pytest

from mixcount.postprocessing.group_splits import build_split_levels

CELLS = np.repeat(np.arange(6), 10)  # three species, each of two sexes
NESTED = {2: np.where(CELLS < 4, 1, 2), 3: CELLS // 2 + 1, 6: np.array([1, 4, 2, 5, 3, 6])[CELLS]}


@pytest.mark.parametrize("described_k", NESTED)
def test_nested_partitions_form_a_chain(described_k):
    levels = build_split_levels(NESTED, np.ones(60), described_k)
    assert [level.parents for level in levels] == [[], [1, 1, 2], [1, 2, 3, 1, 2, 3]]
    assert levels[0].shares == pytest.approx([2 / 3, 1 / 3])


def test_partition_that_crosses_the_described_one_is_omitted():
    crossing = {4: np.arange(60) % 4 + 1}
    assert [len(level.shares) for level in build_split_levels(NESTED | crossing, np.ones(60), 3)] == [2, 3, 6]
    assert build_split_levels({3: NESTED[3]} | crossing, np.ones(60), 3) == []


def test_rows_count_by_weight_and_outliers_not_at_all():
    assignments = {2: np.array([1, 1, 2, 2, 0]), 3: np.array([1, 2, 3, 2, 3])}
    assert build_split_levels(assignments, np.ones(5), 2) == []
    coarse, fine = build_split_levels(assignments, np.array([10.0, 10, 19, 1, 50]), 2)
    assert fine.parents == [1, 1, 2] and coarse.shares == [0.5, 0.5]


def test_one_group_and_its_split_are_not_a_chain():
    assert build_split_levels({1: np.ones(60, int), 2: NESTED[2]}, np.ones(60), 1) == []
