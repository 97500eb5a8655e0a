"""The commands of docs/covariates.md give their tables, and the results load and predict."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

import mixcount
from mixcount.backends.fitting import run_backend
from mixcount.cli.application import app
from mixcount.paths import ROOT
from monte_carlo import load_dataset
from reports import ParsedPage

COMMANDS = re.findall(r"^mixcount (run .*--out (\w+))$", (ROOT / "docs/covariates.md").read_text(), re.M)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age, patient = rng.uniform(1, 60, 360).round(), np.arange(360) % 12
    is_positive = rng.random(360) < expit((age - 30) / 15 + 2 * (patient % 2) - 1)
    return pd.DataFrame(
        {
            "titre": rng.normal(10 + 5 * is_positive),
            "age": np.where(np.arange(360) < 3, np.nan, age),
            "sex": rng.choice(["f", "m"], 360),
            "symptoms": rng.normal(2 + is_positive),
            "patient": [f"p{number:02}" for number in patient],
            "arm": np.array(["placebo", "vaccine"])[patient % 2],
            "control": np.where(~is_positive & (rng.random(360) < 0.2), "negative", ""),
        }
    )


@pytest.fixture
def run_example(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("study.csv", index=False)

    def run_command(name):
        [command] = [command for command, output_directory in COMMANDS if output_directory == name]
        result = CliRunner().invoke(app, [*shlex.split(command), "--k", "2"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return mixcount.load(name), ParsedPage((tmp_path / name / "report.html").read_text())

    return run_command


def test_covariates(run_example, table):
    comparison, page = run_example("covariates")
    effects = pd.read_csv("covariates/covariates.csv").set_index("term")
    assert effects.index.tolist() == ["intercept", "age", "sex=m"]
    assert effects.odds_ratio_low["age"] > 1
    np.testing.assert_allclose(comparison.covariates().estimate, effects.estimate, rtol=1e-4)
    assert "by multinomial logit" in page.text
    assert "3 row(s) have a value but no covariate" in page.text
    assert any("share along age" in image["alt"] for image in page.images)
    np.testing.assert_allclose(comparison.predict(table).p_2[3:], comparison.memberships().p_2[3:], atol=1e-4)
    young, old = comparison.predict({"titre": [12.5, 12.5], "age": [5, 55], "sex": ["f", "f"]}).p_2
    assert young < comparison.predict([12.5]).p_2.iloc[0] < old


def test_outcomes(run_example):
    comparison, page = run_example("outcomes")
    for outcomes in (pd.read_csv("outcomes/outcomes.csv"), comparison.outcomes()):
        assert (abs(outcomes["mean"] - [2, 3]) < 3 * outcomes.mean_se).all()
        assert (outcomes.p_value < 0.001).all()
    assert "BCH correction" in page.text


def test_samples(run_example):
    comparison, page = run_example("samples")
    assert len(pd.read_csv("samples/samples.csv")) == len(comparison.samples()) == 12 * 2
    shares = comparison.shares()
    assert shares.level.unique().tolist() == ["placebo", "vaccine"]
    assert shares.p_value[0] < 0.01
    assert "on 1 and 10 degrees of freedom" in page.text


def test_labels(run_example, table):
    comparison, page = run_example("labels")
    assert pd.read_csv("labels/groups.csv").label.fillna("").tolist() == ["negative", ""]
    assert (comparison.memberships().p_1.to_numpy()[table.control == "negative"] == 1).all()
    assert comparison.verdict.k == 2
    assert comparison.verdict.support[2] > 0.8
    assert any("giving its titre" in image["alt"] for image in page.images)
    assert "group 1 is negative" in page.text
    assert comparison.predict([9.0, 16.0]).group.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"covariate": "age"}, "covariates"),
        ({"outcome": "symptoms"}, "outcomes"),
        ({"label": "control"}, "known labels"),
        ({"sample_id": "patient"}, "rows nested in samples"),
    ],
)
def test_a_backend_without_support_says_so(table, options, reason):
    with pytest.raises(mixcount.MixcountError, match=f"mfm does not support {reason}"):
        run_backend(load_dataset(table, column="titre", **options), "mfm", {})
