"""Splitting an input into datasets, their validation, and the input summary."""

from pathlib import Path

import numpy as np
import pytest

from input_data import (
    LONG_VALUES,
    NORMAL_TABLE,
    SHORT_VALUES,
    VALUES,
    format_rows,
    format_short_rows,
    load_single_dataset,
)
from mixcount.config import load_config
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.paths import ROOT
from mixcount.preprocessing.input_summary import format_input_summary
from mixcount.preprocessing.loading import load_datasets, read_datasets

CASES_DIRECTORY = Path(__file__).parents[1] / "cases"


def test_by_splits_the_rows_and_skips_a_small_group(write_csv):
    text = "site,x\n" + format_short_rows("a,{x}\nb,{x}1") + "b,\nc,4\n,5\n"
    first, second = read_datasets(write_csv(text), DataOptions(by="site"), "data")
    assert (first.name, second.name) == ("data/a", "data/b")
    assert first.values[:, 0].tolist() == SHORT_VALUES
    assert (second.ids.tolist(), second.n) == ([2, 4, 6, 8, 10, 12, 14, 15], 7)
    assert "'c': too few rows" in first.notes[0]
    assert "1 row(s) with a missing value" in first.notes[1]
    with pytest.raises(MixcountError, match=r"no group.*too few rows"):
        load_single_dataset(write_csv("site,x\n" + format_short_rows("s{i},{x}")), by="site")


def test_each_column_gives_datasets_of_different_lengths(write_csv):
    lines = [
        f"{i + 1},{VALUES[i] if i < 20 else ''},{x},{'' if i else 1.5}"
        for i, x in enumerate(LONG_VALUES[100:160])
    ]
    first, second = load_datasets(write_csv("id,A,B,C\n" + "\n".join(lines)), DataOptions(each_column=True))
    assert (first.name, first.values[:, 0].tolist()) == ("table/A", VALUES[:20])
    assert first.skipped_line_counts == ()
    assert (second.name, second.values[:, 0].tolist()) == ("table/B", LONG_VALUES[100:160])
    assert "Left out the column 'C': too few rows" in first.notes[-1]


def test_too_many_groups_are_rejected():
    with pytest.raises(MixcountError, match="50,001 datasets"):
        load_datasets({"x": np.arange(50_001) / 7, "gene": np.arange(50_001)}, DataOptions(by="gene"))


def test_coarse_or_mostly_censored_or_well_separated_data_are_accepted():
    assert load_single_dataset([24] * 280 + [23] * 8 + [25] * 12).rounded
    assert load_single_dataset({"x": [0, 1, 2], "n": [99000, 400, 30]}, count="n").n == 99430
    assert load_single_dataset(["<2"] * 995 + [2.1, 2.5, 3.2, 2.2, 4.7]).n == 1000
    assert load_single_dataset((NORMAL_TABLE + 1000 * (np.arange(300) % 2)[:, None]).round(2)).n == 300


def test_case_files_are_loaded():
    assert load_single_dataset(CASES_DIRECTORY / "decimal_comma.csv").values[:2, 0].tolist() == [1.028, 0.527]
    missing = load_single_dataset(CASES_DIRECTORY / "missing_rows.csv", id="id")
    assert missing.n == 97
    assert np.delete(missing.ids, missing.input_indices).tolist() == ["s002", "s040", "s077"]
    censored = load_single_dataset(CASES_DIRECTORY / "detection_limit.csv", transform="log")
    assert (censored.n, censored.censored.sum(), censored.rounded) == (400, -100, False)
    frequency_table = load_single_dataset(
        CASES_DIRECTORY / "length_counts.csv", column="mid_cm", count="count"
    )
    assert (frequency_table.n, frequency_table.step[0], frequency_table.rounded) == (601, 2, True)
    assert len(frequency_table.ids) == len(frequency_table.input_indices)
    ages = load_single_dataset(CASES_DIRECTORY / "ages_with_errors.csv", error="err_2s_Ma", error_sigmas=2)
    assert (ages.columns, ages.errors[0, 0], ages.rounded) == (("age_Ma",), 0.5, False)
    assert load_single_dataset(CASES_DIRECTORY / "rounded.csv").rounded
    for column, step in {
        "x": 1e-3,
        "x_tiny": 1e-12,
        "x_huge": 1e6,
        "x_offset": 1e-3,
        "x_negated": 1e-3,
    }.items():
        dataset = load_single_dataset(CASES_DIRECTORY / "units.csv", column=column)
        assert (dataset.n, dataset.step[0], dataset.rounded) == (100, step, False)


@pytest.mark.parametrize(
    ("case", "cause"),
    [("one_row", "too few rows"), ("constant_but_for_rounding", "no spread"), ("mostly_zero", "999 of its")],
)
def test_degenerate_case_files_are_rejected(case, cause):
    with pytest.raises(MixcountError, match=f"{case}.csv: .*{cause}"):
        load_single_dataset(CASES_DIRECTORY / f"{case}.csv")


def test_shipped_examples_are_loaded():
    galaxy = load_single_dataset(ROOT / "data" / "galaxy_data.csv")
    assert (galaxy.n, galaxy.values.sum(), galaxy.rounded) == (82, pytest.approx(1707.910), False)
    actual = {}
    for name, entry in load_config(ROOT / "data" / "examples.yaml").datasets.items():
        (dataset,) = read_datasets(entry.path, entry.options, name)
        actual[name] = dataset.n, dataset.step.tolist(), dataset.rounded
    assert actual == {
        "faithful": (272, [pytest.approx(1 / 60, rel=1e-2), 1], False),
        "iris": (150, [0.1] * 4, False),
        "enzyme": (245, [0.001], False),
        "stamps": (485, [0.001], True),
    }


def test_the_input_summary_gives_the_range_and_the_excluded_rows(write_csv):
    dataset = load_single_dataset(
        write_csv(
            "Survey\n\nname,len\n"
            + format_rows("s{i},{x}", [3.5, 1.25, "", "NA", 7, 9.5, 2])
            + "Total,23.25\n"
        )
    )
    assert format_input_summary(dataset) == (
        "Fitted 'len' (1.25 to 9.5). 5 rows used; 5 left out: 2 rows with no usable value, "
        "1 line above the data, 1 blank line, 1 summary row."
    )
