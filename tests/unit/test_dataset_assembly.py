"""Weights, counts, truncation, levels and excluded columns in an assembled `Dataset`."""

import numpy as np
import pytest

from mixcount.io.options import DataOptions
from monte_carlo import load_dataset

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(300, 4))
X = Z[:, 0]
COUNTS = RNG.poisson(2, 300)
LEVELS = RNG.integers(0, 5, 300)


def test_scaled_frequencies_give_the_original_counts():
    midpoints, counts = np.unique((3 * X).round() + 0.5, return_counts=True)
    reference = load_dataset({"x": midpoints, "n": counts}, count="n")
    for frequencies, role in (
        (counts * 41.7, "count"),
        ([f"{n / 3}%" for n in counts], "count"),
        (counts / 7, "weight"),
    ):
        dataset = load_dataset({"x": midpoints, "n": frequencies}, sample_size=300, **{role: "n"})
        assert dataset.weights == pytest.approx(counts) and (dataset.n, dataset.counts) == (300, None)
        assert np.array_equal(dataset.lower, reference.lower)


def test_large_weights_are_not_ties():
    dataset = load_dataset(
        {"x": X.round(3), "w": np.random.default_rng(1).uniform(50, 900, 300)}, weight="w", sample_size=1e5
    )
    assert (dataset.lower, dataset.point_masses, dataset.notes) == (None, (), ())


@pytest.mark.parametrize(("scale", "expected_size"), [(500, 240), (2, 240), (0.25, 150), (1 / 600, 240)])
def test_weights_sum_to_at_most_the_effective_sample_size(scale, expected_size):
    rows = {"x": X, "w": scale * np.tile([1, 3], 150)}
    dataset = load_dataset(rows, column="x", weight="w")
    assert dataset.weights == pytest.approx(np.tile([1, 3], 150) * expected_size / 600)
    assert any("effective sample size" in note for note in dataset.notes) == (expected_size == 240)
    explicit = load_dataset(rows, column="x", weight="w", sample_size=1000)
    assert explicit.n == 1000 and not explicit.notes


def test_counts_are_replicates_and_weights_are_not():
    table = {"x": np.arange(12), "n": 500, "w": np.tile([10, 30], 6)}
    assert load_dataset(table, column="x", count="n").n == 6000
    assert load_dataset(table, column="x", count="n", weight="w").n == 4800
    weighted = load_dataset(table, column="x", weight="n")
    assert weighted.n == 12 and "--count" in weighted.notes[0]


@pytest.mark.parametrize("separator", ",.")
def test_counts_with_thousands_separators_are_integers(separator):
    counts = ["353", f"1{separator}715", f"2{separator}040", "980", "12"]
    dataset = load_dataset({"x": np.arange(5), "n": counts}, count="n")
    assert dataset.counts.tolist() == [353, 1715, 2040, 980, 12]


def test_truncation_bounds_contain_the_interval_of_a_boundary_value():
    assert load_dataset(X[X > -0.5], truncated="-0.5:").truncated == (-0.5, None)
    assert load_dataset(COUNTS[COUNTS > 0], truncated=(1, 50)).truncated == (0.5, 50)


@pytest.mark.parametrize("text", ["30", ":", "9:3", "a:b", "nan:", "1:2:3"])
def test_invalid_truncation_bounds_are_rejected(text):
    with pytest.raises(ValueError, match="LOW:HIGH"):
        DataOptions(truncated=text)


def test_numeric_levels_are_sorted_by_value():
    dataset = load_dataset(
        {"x": X, "age": np.array(["10-19", "", "5-9", "<5", "20+"])[LEVELS]}, column="x", share_by="age"
    )
    assert dataset.level_names == ("<5", "5-9", "10-19", "20+")
    assert np.array_equal(dataset.levels, np.array([2, -1, 1, 0, 3])[LEVELS])


@pytest.mark.parametrize(
    ("extra_column", "message"),
    [
        (np.ones(300), "no spread"),
        (X - 2 * Z[:, 2], "follows from 'column 1', 'column 3'"),
        (X * 2.54, "follows"),
    ],
)
def test_a_constant_or_linear_column_is_excluded(extra_column, message):
    dataset = load_dataset(np.c_[Z, extra_column].round(2))
    assert len(dataset.columns) == 4 and "'column 5'" in dataset.notes[0] and message in dataset.notes[0]


def test_correlated_sparse_and_wide_data_retain_all_columns():
    assert load_dataset(np.c_[X, X + 0.01 * Z[:, 1], np.arange(300) < 2]).values.shape == (300, 3)
    assert load_dataset(np.random.default_rng(2).normal(size=(30, 200))).values.shape == (30, 200)
