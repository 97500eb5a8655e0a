"""Missing-value codes: given with `--missing`, inferred, or rejected as ambiguous."""

import numpy as np
import pytest

from input_data import generate_coded_table, load_single_dataset
from mixcount.config import load_config
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.storage.datasets import load_dataset, save_dataset

SEEDS = range(5)


def assert_same_cells(dataset, expected):
    for field in ("values", "lower", "upper", "input_indices", "kinds", "categories", "point_masses"):
        np.testing.assert_equal(getattr(dataset, field), getattr(expected, field))


@pytest.mark.parametrize("column_count", [1, 4])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("ratings", [99]),
        ("ratings", [9]),
        ("ratings", [-9, 99, 999]),
        ("binary", [9]),
        ("measurements", [-9]),
        ("measurements", [999.9]),
        ("ages", [99]),
        ("incomes", [-99]),
        ("z_scores", [-9.99]),
    ],
)
def test_conventional_codes_are_missing_values(kind, codes, sign, column_count):
    for seed in SEEDS:
        coded, expected = generate_coded_table(kind, seed, codes, column_count)
        dataset = load_single_dataset(sign * coded)
        assert_same_cells(dataset, load_single_dataset(sign * expected))
        for code in codes:
            assert any(note.startswith(f"{sign * code} lies far outside") for note in dataset.notes)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_code_applies_to_columns_where_it_is_rare_but_not_where_it_is_in_range(seed):
    coded, expected = generate_coded_table("seven_point_ratings", seed, [9])
    for table, code in ((coded, 9), (expected, np.nan)):
        table["rare"] = [code, *np.random.default_rng(seed).integers(1, 8, 399)]
        table["age"] = np.arange(400) % 80
    assert_same_cells(load_single_dataset(coded), load_single_dataset(expected))


@pytest.mark.parametrize("seed", SEEDS)
def test_nines_that_are_measurements_are_not_masked(seed):
    rng = np.random.default_rng(seed)
    for values in (
        rng.poisson(3, (300, 20)),
        rng.negative_binomial(1, 0.5, (300, 20)),
        rng.normal(85, 10, (300, 3)).round().clip(max=99),
        rng.choice([1, 3, 9], (300, 3)),
        np.r_[rng.normal(20, 2, 200), rng.normal(98, 0.6, 100)].round(),
    ):
        dataset = load_single_dataset(values)
        assert dataset.values.shape[0] == 300 and not np.isnan(dataset.values).any()


def test_possible_numbers_of_successes_are_not_masked():
    successes = [0, 1, 2, 3] * 20 + [99] * 10
    assert load_single_dataset({"x": successes, "n": 100}, trials="n").n == 90
    assert load_single_dataset({"x": successes, "n": 10}, trials="n").n == 80


def test_a_frequency_table_has_its_code_removed_before_the_transform_is_checked():
    table = {"x": [-9, 1, 2, 3, 4, 5], "n": [30, 10, 40, 80, 40, 10]}
    assert load_single_dataset(table, count="n", transform="log").n == 180


@pytest.mark.parametrize(
    ("kind", "codes"), [("ratings", [77]), ("ratings", [-1]), ("ratings", [98, 99]), ("measurements", [-8])]
)
def test_an_unconventional_code_in_several_columns_requires_the_missing_option(kind, codes):
    for seed in SEEDS:
        coded, expected = generate_coded_table(kind, seed, codes)
        flags = " ".join(f"--missing {code}" for code in codes)
        with pytest.raises(MixcountError, match=f"give {flags} if .* or --missing none if"):
            load_single_dataset(coded)
        assert_same_cells(load_single_dataset(coded, missing=codes), load_single_dataset(expected))
        assert np.array_equal(load_single_dataset(coded, missing="none").values, coded)


def test_given_codes_match_numbers_and_text_but_not_censored_values(tmp_path):
    path = tmp_path / "answers.csv"
    rows = ["1,5;yes", "99,0;no", ">99;Refused", "refused;yes", "2,5;99", "3,5;no", "4,5;no", "0,5;yes"]
    path.write_text("\n".join(["x;answer", *rows]))
    dataset = load_single_dataset(path, column=["x", "answer"], missing=[99, "refused"])
    np.testing.assert_equal(
        dataset.values[:5], [[1.5, 1], [np.nan, 0], [99, np.nan], [np.nan, 1], [2.5, np.nan]]
    )
    save_dataset(dataset, tmp_path / "dataset.npz")
    assert load_dataset(tmp_path / "dataset.npz").missing_codes == (("99", "refused"),) * 2


def test_none_cannot_be_combined_with_a_code():
    with pytest.raises(ValueError, match="either `none` or codes"):
        DataOptions(missing=["none", 99])


@pytest.mark.parametrize(
    ("text", "expected"), [("-999", ("-999",)), ("[98, 99]", ("98", "99")), ("none", ())]
)
def test_the_config_key_takes_one_code_or_a_list(tmp_path, text, expected):
    (tmp_path / "a.csv").touch()
    (tmp_path / "config.yaml").write_text(f"datasets:\n  a:\n    path: a.csv\n    missing: {text}\n")
    options = load_config(tmp_path / "config.yaml").datasets["a"].options
    assert options.missing and options.missing_codes == expected
