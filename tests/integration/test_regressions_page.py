"""The commands and the Python example of docs/regressions.md."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import mixcount
from mixcount.paths import ROOT
from projects import Project

PAGE = (ROOT / "docs" / "regressions.md").read_text()
COMMANDS = re.findall(r"^    mixcount (run .*)$", PAGE, re.MULTILINE)


@pytest.fixture(autouse=True)
def write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, patients = np.random.default_rng(1), np.repeat(np.arange(40), 4)
    x = rng.uniform(0, 10, len(patients))
    y = rng.normal(np.where(patients % 2, 30 - 2 * x, 10 + x))
    pd.DataFrame({"dose": x, "response": y}).to_csv("doses.csv", index=False)
    visits = pd.DataFrame({"patient": [f"P{patient}" for patient in patients], "month": x, "score": y})
    visits.to_csv("visits.csv", index=False)


@pytest.mark.parametrize(("index", "term", "membership_count"), [(0, "dose", 160), (1, "month", 40)])
def test_command_writes_coefficients_that_load_and_predict(tmp_path, index, term, membership_count):
    arguments = shlex.split(COMMANDS[index])
    Project(tmp_path).run_in_process(*arguments)
    coefficients = pd.read_csv("results/coefficients.csv")
    assert coefficients["term"].tolist() == ["intercept", term] * 2
    assert (abs(coefficients["estimate"] - [10, 1, 30, -2]) < 4 * coefficients["estimate_se"]).all()
    assert f"for {term}" in (tmp_path / "results" / "report.html").read_text()

    comparison = mixcount.load("results")
    assert comparison.coefficients()["estimate_se"].tolist() == pytest.approx(
        coefficients["estimate_se"], rel=1e-3
    )
    expected_groups = pd.read_csv("results/memberships.csv")["group"].tolist()
    assert len(expected_groups) == membership_count
    assert comparison.predict(arguments[1])["group"].tolist() == expected_groups


def test_python_example_runs_and_other_backends_decline():
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], namespace)
    comparison = namespace["comparison"]
    assert len(comparison.coefficients()) == 4
    assert {label for label, fit in comparison.fits.items() if fit.status != "skipped"} == {"em"}
    with pytest.raises(mixcount.MixcountError, match="mfm does not support --subject"):
        mixcount.fit("visits.csv", "mfm", column="score", subject="patient")
