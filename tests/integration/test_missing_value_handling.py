"""Missing-value codes on the command line, in the model search and in predictions."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from input_data import generate_coded_table, load_single_dataset
from known_groups import compare_with_em
from mixcount.cli.application import app
from mixcount.selection.search_data import prepare_search_data

SEEDS = range(5)


def test_the_flag_takes_a_negative_code(tmp_path):
    path = tmp_path / "values.csv"
    path.write_text("x\n1\n2\n-8\n-8\n-7\n3\n")
    result = CliRunner().invoke(
        app, ["fit", str(path), "--backend", "em", "--missing", "-8", "--missing", "-7"]
    )
    assert "3 observation(s) (3 more had a missing value)" in str(result.exception)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_group_that_skipped_a_question_keeps_its_rows(seed):
    values = (
        np.random.default_rng(seed).normal(np.repeat([90, 50], [120, 180])[:, None], 5, (300, 4)).round(1)
    )
    values[:120, 3], values[0, 0] = -999, 99
    dataset = load_single_dataset(values)
    assert np.isnan(dataset.values).sum(axis=0).tolist() == [0, 0, 0, 120]
    assert prepare_search_data(dataset, counts_groups=True).rows.n == 300


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sign", [1, -1])
def test_point_masses_and_outliers_do_not_depend_on_the_sign(seed, sign):
    rng = np.random.default_rng(seed)
    values = np.r_[rng.normal(21, 1.5, 200).round(1), [-20] * 100]
    assert prepare_search_data(load_single_dataset(sign * values), counts_groups=True).point_masses == {
        -20 * sign: 100
    }
    long_tail = np.r_[np.geomspace(1, 100, 200), 500, 1e6]
    assert prepare_search_data(
        load_single_dataset(sign * long_tail), counts_groups=True
    ).outliers.values.tolist() == [[sign * 1e6]]


def test_the_estimator_excludes_codes_from_its_moments_and_predictions():
    estimator = pytest.importorskip("mixcount.sklearn").Groups(1)
    coded, expected = generate_coded_table("measurements", 0, [-999], column_count=2, fraction=0.02)
    estimator.fit(coded)
    assert estimator.means_[0] == pytest.approx(expected.mean().to_numpy(), abs=0.1)
    np.testing.assert_equal(estimator.score_samples(coded), estimator.score_samples(expected))


@pytest.mark.parametrize(("code", "options"), [(99, {}), (77, {"missing": 77})])
def test_new_rows_are_read_with_the_fitted_codes(code, options):
    coded, expected = generate_coded_table("binary", 0, [code])
    comparison = compare_with_em(coded, k=2, **options)
    pd.testing.assert_frame_equal(comparison.predict(coded), comparison.predict(expected))
