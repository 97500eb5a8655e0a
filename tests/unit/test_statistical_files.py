"""SPSS, Stata and SAS files."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from input_data import get_labels, load_single_dataset

VALUE_LABELS = {
    "region": {1: "North", 2: "South", 3: "East"},
    "often": {1: "Never", 2: "Sometimes", 3: "Always"},
    "pain": {1: "No pain", 7: "Worst"},
}


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_value_labels_become_categories(tmp_path, survey, suffix, write):
    write(survey, path := tmp_path / f"survey.{suffix}", variable_value_labels=VALUE_LABELS)
    dataset = load_single_dataset(path, column="*")
    assert dataset.kinds == ("category", "rating", "rating", "measurement")
    assert get_labels(dataset) == survey.region.map(VALUE_LABELS["region"]).tolist()
    assert dataset.categories[1] == ("Never", "Sometimes", "Always")
    assert np.array_equal(dataset.values[:, 2:], survey[["pain", "x"]])
    assert load_single_dataset(path, column="x", share_by="region").level_names == ("North", "South", "East")


def test_spss_missing_codes_and_measurement_levels(tmp_path, survey):
    survey.loc[:4, "x"], survey.loc[5:9, "region"] = 77, 8
    pyreadstat.write_sav(
        survey,
        path := tmp_path / "survey.sav",
        variable_value_labels={"region": VALUE_LABELS["region"] | {8: "Refused"}},
        missing_ranges={"x": [77], "region": [{"lo": 7, "hi": 9}]},
        variable_measure={"region": "ordinal"},
    )
    dataset = load_single_dataset(path, column=["x", "region"])
    assert np.argwhere(np.isnan(dataset.values)).tolist() == [[row, row // 5] for row in range(10)]
    assert (dataset.kinds[1], dataset.categories[1]) == ("rating", ("North", "South", "East"))


def test_stata_extended_missing_values(tmp_path, survey):
    table = pd.DataFrame({"x": ["a", *survey.x]})
    pyreadstat.write_dta(table, path := tmp_path / "survey.dta", missing_user_values={"x": ["a"]})
    dataset = load_single_dataset(path)
    assert dataset.values[:, 0].tolist() == survey.x.tolist() and dataset.input_indices[0] == 1


@pytest.mark.parametrize(
    ("suffix", "write"),
    [("xpt", pyreadstat.write_xport), ("sas7bdat", pyreadstat.write_sas7bdat), ("por", pyreadstat.write_por)],
)
def test_sas_and_portable_files(tmp_path, survey, suffix, write):
    write(survey, path := tmp_path / f"survey.{suffix}")
    assert load_single_dataset(path, column="x").values[:, 0] == pytest.approx(survey.x)
