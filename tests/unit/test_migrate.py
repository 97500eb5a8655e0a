"""`migrate` and `rename_key`, on small documents."""

import json

import numpy as np
import pytest

from mixcount.storage.migrations import migrate, rename_key


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("old", {"new": 1, "rows": [{"old": 2}, {"inner": {"old": 3}}]}),
        ("rows.*.old", {"old": 1, "rows": [{"new": 2}, {"inner": {"old": 3}}]}),
        ("**.old", {"new": 1, "rows": [{"new": 2}, {"inner": {"new": 3}}]}),
        ("absent.old", {"old": 1, "rows": [{"old": 2}, {"inner": {"old": 3}}]}),
    ],
)
def test_a_key_is_renamed_only_at_its_path(path, expected):
    document = {"old": 1, "rows": [{"old": 2}, {"inner": {"old": 3}}]}
    assert rename_key(document, path.split("."), "new") == expected


@pytest.mark.parametrize("is_factor", [False, True])
def test_a_von_mises_of_format_1_keeps_its_maximum_concentration(is_factor):
    angle = {"name": "von_mises", "sharpest": [50.0]}
    stored = {"name": "product", "parts": [{"name": "poisson"}, angle]} if is_factor else angle
    settings = np.array(json.dumps({"distribution": stored, "fixed": []}))
    migrated = json.loads(migrate("mixtures", {"settings": settings})["settings"])["distribution"]
    assert (migrated["parts"][1] if is_factor else migrated)["max_concentrations"] == [50.0]


def test_the_trials_of_format_1_go_to_each_column_of_successes():
    stored = {
        "values": np.ones((2, 2)),
        "kinds": ["successes", "count"],
        "trials": np.array([5.0, 7.0]),
        "read_with": [["trials", "n"]],
    }
    dataset = migrate("dataset", stored)
    assert dataset["trials"].tolist() == [[5, 0], [7, 0]]
    assert dataset["reader_options"] == [["trials", ["n", ""]]]
    binomial = {"name": "binomial", "columns": [0, 1], "trials": 6}
    settings = migrate("mixture_settings", {"distribution": {"parts": [binomial]}})
    assert settings["distribution"]["parts"][0]["trials"] == [6, 6]


def test_the_errors_of_format_1_go_to_its_one_column():
    stored = {"errors": np.array([0.5, 2.0]), "read_with": [["error", "e"], ["error_sigmas", 2]]}
    dataset = migrate("dataset", stored)
    assert dataset["errors"].tolist() == [[0.5], [2.0]]
    assert dataset["reader_options"] == [["error", ["e"]], ["error_sigmas", 2]]
