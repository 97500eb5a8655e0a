"""Covariates, outcomes, labels and sample ids are read beside the fitted values, and stored."""

import numpy as np
import pandas as pd

from mixcount.storage import datasets
from monte_carlo import load_dataset

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": [np.nan, *RNG.normal(size=59)],
        "age": [*RNG.integers(5, 60, 58), np.nan, -999],
        "sex": ["m", "f"] * 30,
        "band": ["10-19", "5-9", "20+"] * 20,
        "known": [2, 1, None] * 20,
    }
)
OPTIONS = {"covariate": ["age", "sex"], "outcome": "band", "label": "known"}


def test_columns_are_typed_and_aligned_with_the_usable_rows(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    for source in (TABLE, tmp_path / "table.csv"):
        dataset = load_dataset(source, **OPTIONS)
        age, sex = dataset.get_structural_columns("covariate")
        assert dataset.columns == ("x",)
        np.testing.assert_array_equal(age.values, TABLE.age.replace(-999, np.nan)[1:])
        assert (sex.labels, sex.codes[:2].tolist()) == (("f", "m"), [0, 1])
        assert dataset.get_structural_columns("outcome")[0].labels == ("5-9", "10-19", "20+")
        [known] = dataset.get_structural_columns("label")
        assert (known.labels, known.codes[:3].tolist()) == (("1", "2"), [0, -1, 1])


def test_columns_are_stored(tmp_path):
    dataset = load_dataset(TABLE, **OPTIONS)
    datasets.save_dataset(dataset, tmp_path / "data.npz")
    np.testing.assert_equal(vars(datasets.load_dataset(tmp_path / "data.npz")), vars(dataset))


def test_a_missing_code_inside_the_range_of_a_covariate_is_a_value():
    table = TABLE.assign(age=[*range(1, 60), 99])
    [age] = load_dataset(
        table, column="x", covariate="age", three_step=True, missing=[9, 99]
    ).get_structural_columns("covariate")
    np.testing.assert_array_equal(age.values, [*range(2, 60), np.nan])
