"""mixcount.load and `mixcount predict`."""

import io

import numpy as np
import pandas as pd
import pytest

import mixcount
from mixcount import MixcountError
from projects import Project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stored"))
    rng = np.random.default_rng(0)
    trial_counts = rng.integers(30, 200, 240)
    success_counts = rng.binomial(trial_counts, np.tile([0.2, 0.7], 120))
    table = {
        "plot": [f"p{i}" for i in range(240)],
        "site": np.repeat(["a", "b"], 120),
        "successes": success_counts,
        "trials": trial_counts,
    }
    pd.DataFrame(table | {"year": np.tile([1, 1, 2], 80)}).to_csv(project / "seeds.csv", index=False)
    options = "--column successes --trials trials --id plot --by site --share-by year --backend em --cores 1"
    project.run_in_process("run", "seeds.csv", *options.split())
    return project


def test_loaded_tables_equal_the_csv_files(project):
    comparison = mixcount.load(project.results, "b")
    assert comparison.verdict.k == 2
    assert comparison.groups().probability.tolist() == pytest.approx([0.2, 0.7], abs=0.02)
    for name in ("groups", "memberships", "cutoffs", "shares", "criteria"):
        expected = (
            pd.read_csv(project.results / f"{name}.csv").query("dataset == 'seeds/b'").select_dtypes("number")
        )
        actual = getattr(comparison, name)()[expected.columns].astype(float)
        assert len(actual) and actual.to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)


def test_predict_reads_the_id_and_the_trials_as_they_were_fitted(project):
    (project / "new.csv").write_text("trials,plot,successes\n1000,=x,200\n10,y,7\n1000,z,450\n5,blank,\n")
    output = project.run_in_process("predict", "results", "new.csv", "--dataset", "seeds/a")
    table = pd.read_csv(io.StringIO(output))
    assert list(table) == ["plot", "p_1", "p_2", "group", "unusual"]
    assert table["plot"].tolist() == ["'=x", "y", "z", "blank"]
    assert table.group[:2].tolist() == [1, 2] and table.group.isna().tolist() == [False, False, False, True]
    assert table.unusual.tolist() == [False, False, True, False]


def test_predict_classifies_rows_with_far_more_trials_than_were_fitted(project):
    comparison = mixcount.load(project.results, "a")
    expected_successes = round(comparison.groups().probability[2] * 10**8)
    rows = pd.DataFrame({"successes": [expected_successes, 45 * 10**6, 3], "trials": [10**8, 10**8, None]})
    table = comparison.predict(rows)
    assert table.unusual.tolist() == [False, True, False]
    assert table.group[0] == 2 and table.group.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("dataset", "points", "message"),
    [
        (None, None, "several datasets: choose seeds/a or seeds/b"),
        ("c", None, "no dataset 'c'"),
        ("a", pd.DataFrame({"successes": [3]}), "'trials'"),
        ("a", pd.DataFrame({"successes": [3], "trials": [10**9]}), "more than 100,000,000 trials"),
        ("a", pd.DataFrame({"failures": [3], "trials": [9]}), "'successes'"),
    ],
)
def test_invalid_input_is_named_in_the_error(project, dataset, points, message):
    with pytest.raises(MixcountError, match=message):
        mixcount.load(project.results, dataset).predict(points)


def test_a_directory_without_results_is_rejected(tmp_path):
    with pytest.raises(MixcountError, match="no summary"):
        mixcount.load(tmp_path)
