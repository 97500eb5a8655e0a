"""The default verdict on data whose correct result is known by construction."""

import numpy as np
import pandas as pd
import pytest

from case_generators import GENERATORS
from known_groups import Case, TrueParameter, assert_recovers_case, assert_success_rate, compare_with_em
from mixcount.backends.fitting import run_backend
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from monte_carlo import CASES


def build_file_case(name, k, options=None, means=None, **expected):
    """Return the case of a file in tests/cases. `means` is {group: (true mean, standard error)}."""
    parameters = [TrueParameter(group, "mean", *pair) for group, pair in (means or {}).items()]
    return Case(CASES / f"{name}.csv", k, options or {}, parameters, **expected)


FILE_CASES = [
    build_file_case("skewed", 1, expected_text="no good evidence of more than one group"),
    build_file_case("sentinel", 2, means={1: (10, 0.15), 2: (20, 0.15)}, n=100),
    build_file_case("sentinel", 2, {"missing": "none"}, expected_text="outlier set aside: -999"),
    build_file_case("twelve_groups", 12, means={12: (110, 0.2)}),
    build_file_case("rare_group", 3, means={3: (6, 0.07)}),
    build_file_case("two_components_one_mode", 2, {"distribution": "normal"}),
    build_file_case("rounded", 1),
    build_file_case("length_counts", 3, {"column": "mid_cm", "count": "count"}, {2: (21, 0.15)}, n=601),
    build_file_case("detection_limit", 1, n=400),
    build_file_case("ages_with_errors", 1, {"error": "err_2s_Ma", "error_sigmas": 2}, {1: (250, 0.05)}),
    *(
        build_file_case("units", 2, {"column": column}, expected_text="clearly more")
        for column in ("x_tiny", "x_huge", "x_offset", "x_negated")
    ),
]


@pytest.mark.parametrize("name", GENERATORS)
def test_generated_case_is_recovered(name):
    assert_success_rate(lambda rng: assert_recovers_case(GENERATORS[name](rng)))


@pytest.mark.parametrize("case", FILE_CASES, ids=lambda case: case.data.stem)
def test_file_case_is_recovered(case):
    assert_recovers_case(case)


def test_each_column_of_a_wide_table_is_fitted_separately():
    def run_trial(rng):
        names = ("padded_column_two_groups", "padded_column_three_groups")
        table = pd.DataFrame({name: pd.Series(GENERATORS[name](rng).data) for name in names})
        datasets = load_datasets(table, DataOptions(each_column=True))
        assert [dataset.n for dataset in datasets] == table.count().tolist()
        assert [run_backend(dataset, "em", {}).record.k for dataset in datasets] == [2, 3]

    assert_success_rate(run_trial)


def test_two_groups_are_plausible_for_a_unimodal_mixture_of_two():
    assert 2 in compare_with_em(CASES / "two_components_one_mode.csv").verdict.plausible


def test_heavy_tails_are_one_group():
    assert_success_rate(lambda rng: assert_recovers_case(Case(rng.standard_t(3, 500), 1)))


@pytest.mark.parametrize("seed", range(3))
def test_weights_above_one_add_no_groups(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=400), "w": rng.uniform(3, 5, 400)})
    assert compare_with_em(table, column="x", weight="w").verdict.k == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_point_mass_is_a_group_after_standardization(seed):
    pytest.importorskip("sklearn")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from mixcount.sklearn import Groups

    doses = np.r_[np.zeros(200), np.random.default_rng(seed).normal(100, 4, 200).round(1)]
    labels = make_pipeline(StandardScaler(), Groups()).fit_predict(doses[:, None])
    assert labels.tolist() == [0] * 200 + [1] * 200


@pytest.mark.parametrize("seed", range(3))
def test_derived_columns_and_standardized_heaped_values_add_no_groups(seed):
    rng = np.random.default_rng(seed)
    before, temperature = rng.normal(50, 8, 400).round(1), rng.normal(size=400).round(2)
    after = (before + rng.normal(0, 6, 400)).round(1)
    step = rng.choice([1, 5, 10], 1000)
    weights = step * np.round(rng.normal(75, 12, 1000) / step)
    for data in (
        np.c_[before, np.log(before).round(3), temperature],
        np.c_[before, after, (100 * (after / before - 1)).round(1)],
        (weights - weights.mean()) / weights.std(),
    ):
        assert compare_with_em(data).verdict.k == 1
