"""`mixcount calibrate`, and the use of its model by `--calibration`."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import mixcount
from mixcount.cli.application import app
from mixcount.selection.calibration import SHIPPED_MODEL


def simulate_two_peaks(rng):
    return pd.DataFrame({"x": rng.normal(20 + 9 * (np.arange(80) % 2))})


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    """Return a model of a field in which two peaks are one class, as two sexes are one species."""
    directory, rng = tmp_path_factory.mktemp("labelled"), np.random.default_rng(0)
    for number in range(6):
        simulate_two_peaks(rng).assign(**{"class": "a"}).to_csv(directory / f"set{number}.csv", index=False)
    (directory / "index.tsv").write_text("name\tfamily\nset0\tlake\nset1\tlake\n")
    file = directory / "out" / "field.tsv"
    options = ["--out", str(file), "--derived", "0", "--replicates", "0", "--cores", "1"]
    result = CliRunner().invoke(app, ["calibrate", str(directory), *options], catch_exceptions=False)
    assert "6 of 6" in result.stdout
    return file


def test_the_files_are_listed_with_their_families_and_held_out_answers(model_file):
    sources = pd.read_csv(model_file.with_name("field-sources.csv"))
    assert sources["k"].tolist() == [1] * 6
    assert sources["family"].fillna("").tolist() == ["lake"] * 2 + [""] * 4


def test_the_model_replaces_the_shipped_one(model_file):
    data = simulate_two_peaks(np.random.default_rng(1))
    assert mixcount.fit(data, "em").k == 2
    assert mixcount.fit(data, "em", calibration=model_file).k == 1


def test_the_shipped_model_has_the_features_that_are_computed(model_file):
    shipped, fitted = (
        pd.read_csv(file, sep="\t", usecols=[0], index_col=False) for file in (SHIPPED_MODEL, model_file)
    )
    assert shipped["feature"].tolist() == fitted["feature"].tolist()


@pytest.mark.parametrize("text", [None, "x\n1\n"])
def test_a_missing_or_damaged_model_stops_the_run(tmp_path, text):
    file = tmp_path / "model.tsv"
    if text:
        file.write_text(text)
    with pytest.raises(mixcount.MixcountError, match="calibration file"):
        mixcount.compare(simulate_two_peaks(np.random.default_rng(0)), calibration=file)
