"""Lists, arrays, pandas, Arrow and polars objects, and Parquet files."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_data import (
    NORMAL_TABLE,
    NORMAL_VALUES,
    ROW_COUNT,
    VALUES,
    load_single_dataset,
)
from mixcount.api.frames import select_columns
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import read_datasets
from mixcount.preprocessing.new_rows import read_new_rows


@pytest.mark.parametrize(
    "data",
    [
        [1.5, None, 2, 7, 3.25, 9],
        ("1.5", "NA", 2, 7, 3.25, 9),
        np.array([1.5, np.nan, 2, 7, 3.25, 9], np.float32)[:, None],
        np.ma.masked_equal([1.5, -999, 2, 7, 3.25, 9], -999),
        pd.Series([1.5, pd.NA, 2, 7, 3.25, 9], dtype="Float64"),
        {"x": [1.5, None, 2, 7, 3.25, 9], "name": list("abcdef"), "ok": [True] * 6},
    ],
)
def test_python_containers_give_the_same_values(data):
    dataset = load_single_dataset(data)
    assert dataset.values.tolist() == [[1.5], [2], [7], [3.25], [9]]
    assert (dataset.input_indices.tolist(), len(dataset.ids)) == ([0, 2, 3, 4, 5], 6)


def test_a_frame_is_multivariate_and_its_index_gives_the_ids():
    frame = pd.DataFrame(NORMAL_TABLE, pd.Index([f"s{i}" for i in range(300)], name="sample"), list("abc"))
    dataset = load_single_dataset(frame)
    assert (dataset.columns, dataset.id_name, dataset.ids[2]) == (("a", "b", "c"), "sample", "s2")
    assert not np.shares_memory(dataset.values, frame.to_numpy())
    assert load_single_dataset(pd.Series(NORMAL_VALUES)[100:]).ids[0] == 100
    assert (
        load_single_dataset(NORMAL_TABLE, column=[3, 1]).values.tolist() == NORMAL_TABLE[:, [2, 0]].tolist()
    )


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([], {}, "no values"),
        (3.0, {}, "shape"),
        (np.ones((6, 2, 2)), {}, "shape"),
        ([1, 2, 3, 4, None], {}, r"4 observation\(s\) \(1 more"),
        ([1, 2, "three", 4, 5], {}, "row 3.*'three'"),
        (NORMAL_VALUES + 1j, {}, "not a number"),
        (NORMAL_VALUES > 0, {}, "is categorical"),
        (pd.Series(pd.date_range("2020", periods=9)), {}, "not a number"),
        (pd.Series([*NORMAL_VALUES, np.inf]), {}, "index 300.*infinite"),
        (NORMAL_VALUES * 1e200, {}, "change the units"),
        (np.tile(NORMAL_TABLE, 67), {}, "201 columns are more than the 200"),
        (NORMAL_TABLE, {"column": [1], "error": [2, 3]}, "--error is given 2 times for 1 fitted column"),
        (NORMAL_TABLE, {"column": [1, 1]}, "named twice"),
        (NORMAL_VALUES, {"error_sigmas": 2}, "needs --error"),
    ],
)
def test_invalid_objects_are_rejected(data, options, cause):
    with pytest.raises(MixcountError, match=f"^data: .*{cause}"):
        load_single_dataset(data, **options)


@pytest.mark.parametrize("make_table", [pa.table, pa.record_batch, pl.DataFrame])
def test_arrow_and_polars_tables_keep_their_column_names(rng, measurements, make_table):
    other, ids = rng.normal(size=ROW_COUNT), [None, *range(2**60, 2**60 + ROW_COUNT - 1)]
    dataset = load_single_dataset(make_table({"tag": ids, "a": measurements, "b": other}), id="tag")
    assert dataset.columns == ("a", "b") and dataset.ids.tolist() == ["", *map(str, ids[1:])]
    swapped = make_table({"b": other, "a": measurements})
    assert np.array_equal(read_new_rows(swapped, ["a", "b"]).values, np.c_[measurements, other])
    assert np.array_equal(select_columns(swapped, ["a", "b"]), np.c_[measurements, other])
    assert load_single_dataset(pl.Series("a", measurements)).columns == ("a",)


def test_parquet_index_and_nulls_are_read(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame(
        {"len": [None, *VALUES], "site": "a"}, pd.Index([f"s{i}" for i in range(61)], name="tag")
    ).to_parquet(path)
    (dataset,) = read_datasets(path, DataOptions(id="tag"), "t")
    assert (dataset.values[:, 0].tolist(), dataset.ids[1]) == (VALUES, "s1")
    assert dataset.skipped_line_counts == (("row(s) with no usable value", 1),)
    path.write_text("len\n1\n")
    with pytest.raises(MixcountError, match="Parquet file cannot be opened"):
        read_datasets(path, DataOptions(), "t")


def test_parquet_integers_stay_exact(tmp_path, rng, measurements):
    ids = [None, *(2**60 + rng.permutation(ROW_COUNT - 1)).tolist()]
    pq.write_table(pa.table({"tag": ids, "x": measurements}), tmp_path / "table.parquet")
    assert load_single_dataset(tmp_path / "table.parquet", id="tag").ids.tolist() == ["", *map(str, ids[1:])]
