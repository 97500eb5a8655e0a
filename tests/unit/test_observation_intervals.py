"""The intervals of explicit limits, bins and significant figures."""

import numpy as np
import pandas as pd
import pytest

from monte_carlo import load_dataset
from rounding import (
    list_unique_intervals,
)


def test_a_few_values_below_a_power_of_ten_identify_significant_figures():
    x = np.repeat([93, 96, 99, 100, 110, 120, 130, 140, 150], [1, 1, 2, 30, 200, 350, 300, 100, 20])
    assert list_unique_intervals(load_dataset(x))[2:5] == [[98.5, 99.5], [99.5, 105], [105, 115]]


def test_only_an_inclusive_limit_contains_its_value():
    dataset = load_dataset(["<2", "<=2", ">5", "5+", "<1.2", *[2, 3, 4, 5] * 6])
    assert dataset.upper[[0, 1, 4], 0].tolist() == [1.5, 2.5, 1.2]
    assert dataset.lower[[2, 3], 0].tolist() == [5.5, 4.5]


INF = np.inf
BINNED_TABLES = [
    ([16, 18, 20, 25, "inf"], {"edges": "upper"}, [-INF, 16, 18, 20, 25, INF]),
    ([16, 18, 20, 25, ">25"], {"edges": "upper"}, [-INF, 16, 18, 20, 25, INF]),
    ([0, 10, 20, 50, 100], {"edges": "lower"}, [0, 10, 20, 50, 100, INF]),
    (["<10", "10-15", "15 to 20", "20-40", "40+"], {}, [-INF, 10, 15, 20, 40, INF]),
    (["under 10", "10-14", "15-19", "20-39", ">39"], {}, [-INF, 9.5, 14.5, 19.5, 39.5, INF]),
    (["(-Inf,-1]", "(-1,0]", "(0, 0.5]", "(0.5,2]", "(2,Inf]"], {}, [-INF, -1, 0, 0.5, 2, INF]),
    (["0", "1", "2", "3-5", "6 or more"], {}, [-0.5, 0.5, 1.5, 2.5, 5.5, INF]),
    ([7.5, 8.5, 9.5, 12.5, 17.5, 25], {}, [7, 8, 9, 10, 15, 20, 30]),
    (["<=1", 2, 4, 8, 16, ">16"], {}, [-INF, *(2**0.5 * 2.0 ** np.arange(5)), INF]),
]


@pytest.mark.parametrize(("bins", "options", "edges"), BINNED_TABLES)
def test_bin_labels_give_the_expected_edges(bins, options, edges):
    dataset = load_dataset(
        {"x": bins, "n": [20, 35, 50, 40, 30, 12][: len(bins)]}, column="x", count="n", **options
    )
    assert dataset.lower[:, 0] == pytest.approx(edges[:-1])
    assert dataset.upper[:, 0] == pytest.approx(edges[1:])
    assert np.isfinite(dataset.values).all() and dataset.rounded


def test_an_empty_bin_defines_an_edge():
    dataset = load_dataset({"x": [1, 2, 3, 4, 5], "n": [0, 9, 0, 9, 9]}, column="x", count="n", edges="upper")
    assert list_unique_intervals(dataset) == [[1, 2], [3, 4], [4, 5]]


def test_empty_bins_identify_a_sparse_dilution_series():
    table = {"mic": [0.03, 0.06, 0.12, 0.25, 0.5, 1, 2], "n": [0, 0, 30, 200, 12, 0, 0]}
    edges = np.ravel(list_unique_intervals(load_dataset(table, column="mic", count="n")))
    assert edges == pytest.approx(np.sqrt([0.0072, 0.03, 0.03, 0.125, 0.125, 0.5]))


def test_intervals_are_inferred_per_column():
    z = np.random.default_rng(0).normal(size=(400, 4))
    frame = pd.DataFrame(
        {"exact": z[:, 0], "coarse": (2 * z[:, 1]).round() / 2, "saturated": z[:, 2].clip(max=1)}
    )
    frame["explicit_limit"] = ["<-1" if value < -1 else value for value in z[:, 3]]
    frame.loc[7, "exact"] = np.nan
    dataset = load_dataset(frame)
    assert dataset.n == 400 and (dataset.lower[7, 0], dataset.upper[7, 0]) == (-INF, INF)
    assert np.delete((dataset.lower <= z) & (z <= dataset.upper), 7, axis=0).all()
    widths = np.delete(dataset.upper - dataset.lower, 7, axis=0)
    assert [set(column) for column in widths.T] == [{0}, {0.5}, {0, INF}, {0, INF}]
