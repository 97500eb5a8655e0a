"""Category labels, and their distinction from missing-value tokens."""

import numpy as np
import pandas as pd
import pytest

from input_data import (
    ROW_COUNT,
    get_labels,
    join_notes,
    load_single_dataset,
)
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.preprocessing.new_rows import read_new_rows


@pytest.mark.parametrize(
    "levels",
    [("-", "+"), ("\N{EN DASH}", "+"), ("-", "+/-", "+", "++"), ("-", "1+", "2+"), ("0", "1+", "2+", "3+")],
)
def test_signs_are_levels(write_csv, rng, measurements, levels):
    signs = rng.choice(levels, ROW_COUNT).tolist()
    dataset = load_single_dataset(write_csv({"marker": signs, "x": measurements}), column="*")
    assert dataset.categories[0] == levels and get_labels(dataset) == signs
    assert len(load_datasets({"marker": signs, "x": measurements}, DataOptions(by="marker"))) == len(levels)


def test_missing_value_tokens_in_a_categorical_column_are_counted(write_csv, rng, measurements):
    regions = rng.choice(["EU", "AS", "NA", "-"], ROW_COUNT)
    dataset = load_single_dataset(write_csv({"region": regions, "x": measurements}), column="*")
    missing = np.isin(regions, ["NA", "-"])
    assert np.array_equal(np.isnan(dataset.values[:, 0]), missing)
    assert f"{missing.sum()} cell(s) with '-' or 'NA' in column(s) 'region' as missing" in join_notes(dataset)


def test_na_is_missing_in_by_and_share_by(write_csv, rng, measurements):
    drugs = rng.choice(["A", "None", "NA"], ROW_COUNT)
    path, missing = write_csv({"drug": drugs, "x": measurements}), drugs == "NA"
    datasets = load_datasets(path, DataOptions(by="drug"))
    assert {dataset.name for dataset in datasets} == {"table/A", "table/None"}
    assert dict(datasets[0].skipped_line_counts) == {"row(s) with no group": missing.sum()}
    shared = load_single_dataset(path, share_by="drug")
    assert set(shared.level_names) == {"A", "None"} and np.array_equal(shared.levels < 0, missing)
    assert f"{missing.sum()} row(s) have a missing value in column 'drug'" in join_notes(shared)
    declared = load_single_dataset({"drug": pd.Categorical(drugs), "x": measurements}, share_by="drug")
    assert set(declared.level_names) == {"A", "None", "NA"}


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "categories", [[3, 1, 2], [10, 20, 50], ["low", "medium", "high"], ["AA", "Aa", "aa"], ["EU", "NA", "-"]]
)
def test_a_categorical_keeps_its_type(rng, measurements, categories, ordered):
    column = pd.Categorical.from_codes(rng.integers(0, 3, ROW_COUNT), categories, ordered)
    dataset = load_single_dataset(pd.DataFrame({"c": column, "x": measurements}), column="*")
    assert dataset.kinds[0] == ("rating" if ordered else "category")
    assert dataset.categories[0] == tuple(map(str, categories))
    assert np.array_equal(dataset.values[:, 0], column.codes)
    assert np.array_equal(
        read_new_rows({"c": column}, ["c"], dataset.categories[:1]).values[:, 0], column.codes
    )
