"""The commands of docs/latent-classes.md give the table of fit indices, in the report, the CSV file and Python."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixcount
from projects import Project

PAGE = (Path(__file__).parents[2] / "docs/latent-classes.md").read_text("utf-8")
CLASS_COMMAND, PROFILE_COMMAND = re.findall(r"^    mixcount (.*)", PAGE.replace("\\\n", ""), flags=re.M)


def run_recipe(directory, command, table):
    """Return fit_indices.csv after `command` on `table`, and assert that the report and `load` agree with it."""
    arguments = shlex.split(command)
    table.to_csv(directory / arguments[1], index=False)
    Project(directory).run_in_process(*arguments)
    indices = pd.read_csv(directory / "results/fit_indices.csv")
    assert indices.k.tolist()[:6] == [1, 2, 3, 4, 5, 6]
    report = (directory / "results/report.html").read_text("utf-8")
    assert all(
        f"{row.log_likelihood:,.3f}<" in report and f"{row.bic:,.2f}<" in report
        for row in indices.itertuples()
    )
    comparison = mixcount.load(directory / "results")
    assert comparison.fit_indices().bic.tolist() == pytest.approx(indices.bic.tolist())
    assert comparison.log_likelihood == pytest.approx(
        indices.log_likelihood[comparison.verdict.k - 1], abs=0.05
    )
    return indices


def test_the_latent_class_recipe(tmp_path):
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(1 + (rng.random((200, 5)) < rng.choice([0.15, 0.85], (200, 1)))).add_prefix("q")
    indices = run_recipe(tmp_path, CLASS_COMMAND, answers)
    expected = -200 * sum(stats.entropy(answers[name].value_counts()) for name in answers)
    assert indices.log_likelihood[0] == pytest.approx(expected)
    assert indices.parameters.tolist()[:3] == [5, 11, 17]


def test_the_latent_profile_recipe_fits_the_complete_rows_as_exact(tmp_path):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(120, 3)) + rng.choice([5, 8], (120, 1))).round(1)
    values[:9, 1] = np.nan
    scores = pd.DataFrame(values, columns=["interest", "enjoyment", "efficacy"])
    indices, complete = run_recipe(tmp_path, PROFILE_COMMAND, scores), values[9:]
    expected = stats.norm.logpdf(complete, complete.mean(axis=0), complete.std(axis=0)).sum()
    assert indices.bic[0] == pytest.approx(-2 * expected + 6 * np.log(111))
    assert (
        pd.read_csv(tmp_path / "results/memberships.csv").group.isna().tolist() == [True] * 9 + [False] * 111
    )
