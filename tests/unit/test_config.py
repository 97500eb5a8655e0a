"""Parsing and validating the config, and resolving its fits."""

from pathlib import Path

import pytest

from mixcount.backends.discovery import BUILT_IN, discover_backends
from mixcount.cli.arguments import split_setting
from mixcount.config import Config, load_config, parse_config
from mixcount.errors import MixcountError
from mixcount.paths import ROOT


def make_config(**values):
    return parse_config(values, Path("/project/config.yaml"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sead": 1}, r"sead \(did you mean seed"),
        ({"datasets": {"a": {"path": "a", "colum": "x"}}}, r"datasets.a.colum \(did you mean column"),
        ({"datasets": {"a": {"column": "x"}}}, "datasets.a.path is missing"),
        ({"fits": {"mfm": {"option": {}}}}, r"fits.mfm.option \(did you mean options"),
        ({"fits": {"mfn": None}}, "no backend 'mfn'"),
        ({"backends": ["mfn"]}, "no backend 'mfn'"),
        ({"timeout": 0}, "timeout: .* greater than 0"),
    ],
)
def test_error_names_the_invalid_key_or_value(values, message):
    with pytest.raises(MixcountError, match=message):
        make_config(**values).resolve_fits()


def test_paths_are_relative_to_the_config():
    assert make_config(datasets={2020: {"path": "a.csv"}}).datasets["2020"].path == Path("/project/a.csv")


def test_unconfigured_backends_are_included_unless_backends_is_set():
    fits = {"stock": {"backend": "mclust", "options": {"starts": 0}}}
    assert set(make_config(fits=fits).resolve_fits()) == set(discover_backends()) - {"mclust"} | {"stock"}
    assert list(make_config(fits=fits, backends=["mclust"]).resolve_fits()) == ["stock"]


def test_with_option_changes_only_the_named_label():
    galaxy = load_config(ROOT / "config.yaml").with_option("mclust", "starts", 5)
    fits = galaxy.with_option("dp_gibbs", "alpha", 1).resolve_fits()
    assert (fits["mclust"].options, fits["mclust_stock"].options) == ({"starts": 5}, {"starts": 0})
    assert fits["dp_gibbs"].options == {"prior": "fixed", "alpha": 1}


def test_with_option_requests_only_the_named_fit():
    config = Config().with_option("rjmcmc", "chains", 2)
    assert config.is_requested("rjmcmc")
    assert not config.is_requested("pymc_dp")


def test_galaxy_config_names_every_built_in_backend():
    config = load_config(ROOT / "config.yaml")
    assert {fit.backend or label for label, fit in config.fits.items()} == BUILT_IN


@pytest.mark.parametrize("key", ["samples", "output", "outdir", "data", "threads", "reference", 7])
def test_keys_of_user_rules_are_ignored(tmp_path, key):
    assert parse_config({key: 1, "seed": 3}, tmp_path / "config.yaml").seed == 3


@pytest.mark.parametrize("key", ["dataset", "backend", "sead", "Seed", "timout", "fit", "transform"])
def test_misspelt_or_misplaced_key_is_an_error(key):
    with pytest.raises(MixcountError, match=rf"unknown key {key}\b"):
        make_config(**{key: 1})


def test_mixcount_section_is_strict_and_all_other_keys_are_ignored():
    assert make_config(seed="not a number", mixcount={"seed": 3}).seed == 3
    with pytest.raises(MixcountError, match="samples"):
        make_config(mixcount={"samples": 3})


def write_config(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    return tmp_path / "config.yaml"


@pytest.mark.parametrize(
    "name", ["NO", "on", "true", "010", "18:1", "2024_05", "1.10", "1e4", "2024-05-01", "NULL", "0x1F"]
)
def test_names_are_parsed_as_strings(tmp_path, name):
    text = (
        f"datasets:\n  {name}:\n    path: {name}\n    column: [{name}, b]\n    by: {name}\n    step: 1e-2\n"
    )
    entry = load_config(write_config(tmp_path, text)).datasets[name]
    assert (entry.path.name, entry.column, entry.by, entry.step) == (name, [name, "b"], name, 0.01)


def test_ranges_booleans_and_merge_keys(tmp_path):
    text = "datasets:\n  a: &a {path: a, truncated: 10:30, each_column: yes, id: }\n  b: {<<: *a, path: b}\n"
    entry = load_config(write_config(tmp_path, text)).datasets["b"]
    assert (entry.path.name, entry.truncated, entry.each_column, entry.id) == ("b", "10:30", True, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets:\n  a: {path: x}\n  a: {path: y}\n", "'a' is repeated on line 3"),
        ("a: &a {seed: 1}\n<<: *a\nout: x\nout: y\n", "'out' is repeated on line 4"),
        ("a: &a [*a]", "refers to itself"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: [1", "not valid YAML"),
    ],
)
def test_invalid_yaml_is_an_error(tmp_path, text, message):
    with pytest.raises(MixcountError, match=message):
        load_config(write_config(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("010", 10),
        ("1:30", "1:30"),
        ("NO", "NO"),
        ("2024-05-01", "2024-05-01"),
        ("", None),
        ("1e4", 10000),
        ("1e-3", 0.001),
        ("10_000", 10000),
        ("false", False),
        ("[EII, 2]", ["EII", 2]),
    ],
)
def test_setting_values_are_parsed_as_yaml(text, expected):
    assert repr(split_setting(f"draws={text}", "")) == repr(("draws", expected))
