"""Inference of column types, and the options that override it."""

import numpy as np
import pandas as pd
import pytest

from mixcount.backends.compatibility import check_distribution
from mixcount.errors import MixcountError
from mixcount.interface.observations import create_observations
from mixcount.preprocessing.new_rows import read_new_rows
from monte_carlo import load_dataset

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(300, 4))
X = Z[:, 0]
COUNTS = RNG.poisson(2, 300)
AGREEMENT_SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
LEVELS = RNG.integers(0, 5, 300)


def load_with_second_column(column, **options):
    return load_dataset({"x": column, "z": Z[:, 1]}, column=["x", "z"], **options)


@pytest.mark.parametrize(
    ("column", "column_type", "labels"),
    [
        (COUNTS, "count", ()),
        ((170 + 7 * X).round(), "count", ()),
        ((7 * X).round(), "measurement", ()),
        (5 * (30 + 3 * X).round(), "measurement", ()),
        (LEVELS, "rating", ()),
        (LEVELS - 2, "rating", ()),
        (np.array(AGREEMENT_SCALE)[LEVELS], "rating", tuple(AGREEMENT_SCALE)),
        (np.array(["none", "mild", "severe"])[LEVELS % 3], "rating", ("none", "mild", "severe")),
        (pd.Categorical.from_codes(LEVELS % 3, list("cab"), ordered=True), "rating", tuple("cab")),
        (np.array(["red", "Red ", "blue", "green", "blue"])[LEVELS], "category", ("blue", "green", "Red")),
        (pd.cut(X, [-9, -1, 0, 0.5, 9]), "measurement", ()),
        (X > 0, "category", ("False", "True")),
        (np.where(X > 0, 2, 1), "category", ("1", "2")),
    ],
)
def test_the_type_and_labels_are_inferred(column, column_type, labels):
    dataset = load_with_second_column(column)
    assert (dataset.kinds or ["measurement"])[0] == column_type and (dataset.categories or [()])[0] == labels
    if labels:
        decoded = [labels[int(code)].lower() for code in dataset.values[:, 0]]
        assert decoded == [str(cell).strip().lower() for cell in column]
    if column_type in ("count", "rating"):
        assert set((dataset.upper - dataset.values)[:, 0]) == {0.5}


def test_a_single_integer_column_is_counts_if_it_has_over_three_values():
    assert [load_dataset(x).kinds for x in (LEVELS + 1, LEVELS % 3, LEVELS % 2)] == [("count",), (), ()]


def test_rarely_tied_integers_are_exact_for_normal_components():
    dataset = load_dataset((5000 + 900 * X).round())
    data = create_observations(dataset)
    assert dataset.kinds == ("count",) and not data.features and np.array_equal(data.lower, data.upper)


def test_the_distribution_overrides_the_column_types():
    assert load_dataset(LEVELS % 2, distribution="poisson").kinds == ("count",)
    assert load_dataset(np.c_[LEVELS, COUNTS], distribution="categorical").kinds == ("category", "category")
    assert "category" not in load_with_second_column(LEVELS % 2, distribution="normal").kinds
    assert load_dataset(Z[:, :2], period=2, distribution="von_mises").kinds == ("angle", "angle")


def test_angles_and_times_are_wrapped():
    angles = load_dataset([-10, 360, 725, 90, 180.5], period=360)
    assert angles.values[:, 0].tolist() == [350, 0, 5, 90, 180.5]
    times = ["13:45", "0:30", "24:00", "11:15:36 pm", "12:30 AM"]
    assert load_dataset(times).values[:, 0] == pytest.approx([13.75, 0.5, 0, 23.26, 0.5])
    assert (load_dataset(times).period, load_dataset(times, period=1440).values[0, 0]) == (24, 825)


def test_new_rows_accept_times_and_bins():
    new_rows = read_new_rows({"time": ["6:30", None], "size": ["10-15", "40+"]}, ["time", "size"])
    np.testing.assert_equal(
        (new_rows.values, new_rows.censoring), ([[6.5, 12.5], [np.nan, 40]], [[0, 0], [0, 1]])
    )


def test_successes_with_zero_trials_are_dropped():
    dataset = load_dataset(
        {"successes": [0, 3, 5, 0, 2, 7, 1], "trials": [4, 5, 5, 0, 9, 8, 2]}, trials="trials"
    )
    assert (dataset.kinds, dataset.trials[:, 0].tolist()) == (("successes",), [4, 5, 5, 9, 8, 2])


def test_equivalent_spellings_are_one_category():
    answers = ["caf\xe9", "Cafe\u0301", "caf\xe9.", "tea", "\uff54ea", "milk"] * 50
    dataset = load_with_second_column(answers)
    assert len(dataset.categories[0]) == 3 and dataset.values[:6, 0].tolist() == [0, 0, 0, 2, 2, 1]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            {"x": [*LEVELS[1:], "refused"], "z": X},
            {"column": ["x", "z"]},
            "row 300.*'refused' is not a number",
        ),
        ({"x": [f"s{i}" for i in range(300)], "z": X}, {"column": ["x", "z"]}, "'s0' is not a number"),
        (np.where(X > 0, "yes", "no"), {}, "one such column cannot identify groups"),
        (["9:00", "10:30", "noon", "7:15", "8:00"], {}, "row 3.*not a time of day"),
        (["1-5", "9-5", "5-9", "1-5", "5-9"], {}, "row 2.*ends before it starts"),
        (X, {"distribution": "poisson"}, "row 1.*is not a count"),
        (Z, {"distribution": "categorical"}, "contains measurements"),
        (COUNTS, {"distribution": "binomial"}, "needs --trials"),
        (X, {"distribution": "von_mises"}, "needs --period"),
        (X, {"distribution": "gaussian"}, "no distribution 'gaussian'; choose from auto, .*normal"),
        (X, {"distribution": "skewed", "period": 7}, "is for measurements and counts, but data \\w+ angles"),
        ({"x": COUNTS, "n": 4}, {"trials": "n"}, "more than the row's trials"),
        (X, {"truncated": "0:"}, "lies outside --truncated 0:"),
        (Z, {"truncated": "-9:9"}, "one column"),
        (X, {"period": 7, "transform": "log"}, "cannot be used together"),
        ({"x": X, "w": [1e6] + [1] * 299}, {"weight": "w"}, "count for 1.0.* observations.*--sample-size"),
        ({"x": X, "n": 2.5}, {"count": "n"}, "not an integer.*--sample-size"),
    ],
)
def test_invalid_values_and_option_conflicts_are_rejected(data, options, message):
    with pytest.raises(MixcountError, match=message):
        check_distribution(load_dataset(data, **options))
