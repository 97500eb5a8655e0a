"""The fields of a `Dataset` can be set from the command line, stored and migrated."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from mixcount.cli.application import app
from mixcount.io.options import DataOptions
from mixcount.storage import datasets
from monte_carlo import load_dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=300)
AGREEMENT_SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
LEVELS = RNG.integers(0, 5, 300)


def test_every_field_is_stored(tmp_path):
    table = {"a": np.array(AGREEMENT_SCALE)[LEVELS], "x": [None, *X[1:]], "w": 0.7, "site": LEVELS % 2}
    dataset = load_dataset(table, column=["a", "x"], weight="w", share_by="site", k=2)
    datasets.save_dataset(dataset, tmp_path / "data.npz")
    np.testing.assert_equal(vars(datasets.load_dataset(tmp_path / "data.npz")), vars(dataset))


def test_a_dataset_of_format_1_is_migrated_with_intervals(tmp_path):
    description = {"name": "old", "source": "", "columns": ["x"], "id_name": "row", "rounded": True}
    np.savez(
        tmp_path / "old.npz",
        values=np.array([[2.0], [2], [4], [7]]),
        censored=np.array([-1, 0, 0, 1], np.int8),
        step=np.array([2.0]),
        ids=np.arange(1, 5),
        kept=np.arange(4),
        description=np.frombuffer(json.dumps(description).encode(), np.uint8),
    )
    dataset = datasets.load_dataset(tmp_path / "old.npz")
    assert np.c_[dataset.lower, dataset.upper].tolist() == [[-np.inf, 1], [1, 3], [3, 5], [7, np.inf]]


@pytest.mark.parametrize("command", ["run", "fit"])
def test_every_data_option_is_a_flag(command):
    text = CliRunner().invoke(app, [command, "--help"]).output
    assert all(f"--{name.replace('_', '-')} " in text for name in DataOptions.model_fields)
