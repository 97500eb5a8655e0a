"""Detection of a frequency table that is given without `--count`."""

import numpy as np
import pandas as pd
import pytest

from input_data import load_single_dataset
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets


def make_frequency_table(rng):
    lengths = np.concatenate([rng.normal(18, 2, 300), rng.normal(32, 3, 300)]).round().astype(int)
    return pd.DataFrame({"length": np.arange(10, 45), "fish": np.bincount(lengths, minlength=45)[10:45]})


FREQUENCY_TABLES = {
    "unmodified": lambda table: table,
    "empty bins omitted": lambda table: table[table.fish > 0],
    "empty cells": lambda table: table.replace({"fish": {0: None}}),
    "descending": lambda table: table[::-1],
    "from zero": lambda table: table.assign(length=table.length - 10),
    "ranges": lambda table: table.assign(length=[f"{2 * x}-{2 * x + 2}" for x in table.length]),
    "dilutions": lambda table: table.assign(length=2.0 ** (table.length - 14)),
    "percentages": lambda table: table.assign(fish=100 * table.fish / table.fish.sum()),
    "long format": lambda table: pd.concat([table, table]),
    "wide format": lambda table: table.assign(june=table.fish[::-1].to_numpy()),
    "sorted by count": lambda table: table.sort_values("fish").rename(columns={"fish": "count"}),
}


@pytest.mark.parametrize("layout", FREQUENCY_TABLES)
def test_a_frequency_table_requires_count(write_csv, rng, layout):
    table = FREQUENCY_TABLES[layout](make_frequency_table(rng))
    path = write_csv(table)
    for options in ({"column": "length"}, {"column": "*"}, {"each_column": True}):
        with pytest.raises(MixcountError, match="--column 'length' --count '"):
            load_datasets(path, DataOptions(**options))
    assert load_single_dataset(path, column="length", count=table.columns[1], sample_size=600).n == 600


def test_samples_of_integers_are_not_frequency_tables(rng):
    for row_count in (8, 15, 40, 300):
        table = pd.DataFrame({"length": rng.poisson(30, row_count), "count": rng.poisson(9, row_count)})
        for data in (table, table.sort_values("length")) if row_count > 8 else (table,):
            assert load_single_dataset(data).columns == ("length", "count")
    yearly = {"year": range(1900, 2000), "count": rng.poisson(3, 100)}
    assert load_single_dataset(yearly, column="count").n == 100
