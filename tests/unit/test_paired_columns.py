"""--trials and --error, once or once for each fitted column."""

import numpy as np
import pandas as pd
import pytest

from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.preprocessing.new_rows import read_new_rows


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    trials = {"n_a": rng.integers(20, 40, 60), "n_b": rng.integers(200, 400, 60)}
    successes = {name: rng.binomial(trials[f"n_{name}"], 0.4) for name in "ab"}
    measurements = {name: rng.uniform(1, 2, 60) for name in ("x", "y", "sd_x", "sd_y")}
    return pd.DataFrame(trials | successes | measurements | {"constant": 1.5, "color": ["red", "blue"] * 30})


def load_dataset(table, **options):
    (dataset,) = load_datasets(table, DataOptions(**options))
    return dataset


@pytest.mark.parametrize(
    ("options", "field", "expected_names"),
    [
        ({"column": ["b", "a"], "trials": ["n_b", "n_a"]}, "trials", ["n_b", "n_a"]),
        ({"column": ["a", "b"], "trials": ["n_b", "n_b"]}, "trials", ["n_b", "n_b"]),
        ({"column": ["a", "b"], "trials": "n_b"}, "trials", ["n_b", ""]),
        ({"column": ["a", "b"], "trials": "n_b", "distribution": "binomial"}, "trials", ["n_b", "n_b"]),
        ({"column": ["x", "b"], "trials": ["", "n_b"]}, "trials", ["", "n_b"]),
        ({"column": ["x", "y"], "error": "sd_x"}, "errors", ["sd_x", "sd_x"]),
        ({"column": ["color", "y"], "error": ["", "sd_y"]}, "errors", ["", "sd_y"]),
        ({"column": ["constant", "x", "y"], "error": ["n_a", "sd_x", "sd_y"]}, "errors", ["sd_x", "sd_y"]),
    ],
)
def test_each_fitted_column_gets_its_named_column_in_fitting_and_in_prediction(
    table, options, field, expected_names
):
    dataset = load_dataset(table, **options)
    expected = np.column_stack([table[name] if name else np.zeros(len(table)) for name in expected_names])
    np.testing.assert_equal(getattr(dataset, field), expected)
    new_rows = read_new_rows(
        table, dataset.columns, dataset.categories, DataOptions(**dict(dataset.reader_options))
    )
    np.testing.assert_equal(new_rows.auxiliary_values[field], expected)


def test_each_column_keeps_its_trials_as_a_separate_dataset(table):
    options = DataOptions(column=["a", "b"], trials=["n_a", "n_b"], each_column=True)
    trials = [dataset.trials[:, 0].tolist() for dataset in load_datasets(table, options)]
    assert trials == [table["n_a"].tolist(), table["n_b"].tolist()]


def test_a_value_without_trials_is_missing_and_the_rest_of_its_row_is_kept(table):
    table.loc[0, ["b", "n_b"]] = 0
    dataset = load_dataset(table, column=["a", "b"], trials=["n_a", "n_b"])
    np.testing.assert_equal(dataset.values[0], [table["a"][0], np.nan])
    assert any("1 value(s) of column 'b' have no trials" in note for note in dataset.notes)


def test_an_absent_error_column_leaves_the_other_errors_of_new_rows_in_position(table):
    options = DataOptions(error=["sd_x", "sd_y"], error_sigmas=2)
    errors = read_new_rows(table.drop(columns="sd_x"), ["x", "y"], options=options).auxiliary_values["errors"]
    np.testing.assert_equal(errors.T, [np.zeros(len(table)), table["sd_y"] / 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": ["a", "b", "x"], "trials": ["n_a", "n_b"]}, "--trials is given 2 times for 3 fitted"),
        ({"column": ["a", "b"], "trials": ["n_b", "n_a"]}, "column 'b'.*more than the row's trials"),
        ({"column": ["x", "color"], "error": "sd_x"}, "'color' is categorical"),
    ],
)
def test_a_mismatch_is_rejected(table, options, message):
    with pytest.raises(MixcountError, match=message):
        load_dataset(table, **options)
