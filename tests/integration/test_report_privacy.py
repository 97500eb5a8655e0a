"""The report and the summary files, which users share, contain no row IDs."""

import numpy as np
import pandas as pd
import pytest

from projects import Project


@pytest.mark.parametrize("seed", range(2))
def test_report_and_summaries_contain_no_row_id(tmp_path, seed):
    values = np.random.default_rng(seed).normal(20, 1, 60)
    values[10] = 41.5
    ids = [f"PATIENT-{index:03}" for index in range(len(values))]
    pd.DataFrame({"patient": ids, "value": values}).to_csv(tmp_path / "a.csv", index=False)
    project = Project(tmp_path)
    options = ("--column", "value", "--id", "patient", "--distribution", "normal")
    options += ("--backend", "dp_gibbs")  # a fit other than the verdict's basis has a component table
    project.run_in_process("run", "a.csv", *options, "--backend", "mfm", "--cores", 1)
    assert "outlying row, at (41.5)" in project.load_datasets()["a"]["verdict"]["text"]
    assert "only the row at" in (project.results / "report.html").read_text()
    for name in ("report.html", "summary.json", "summary.csv"):
        assert "PATIENT" not in (project.results / name).read_text()
    assert "PATIENT-010" in (project.results / "memberships.csv").read_text()
