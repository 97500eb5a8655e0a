"""Results of released versions load without loss, keep their verdicts and are not modified by loading.

stored/format_1 was written by version 0.1.0 (mfm and mclust), and stored/format_1_extended by 0.2.0 (em).
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mixcount
from mixcount import MixcountError
from mixcount.config import Config
from mixcount.execution.manifests import FitManifest, ReportContents
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.reporting import build_report, load_stored_contents
from mixcount.execution.workers import WorkerPool
from mixcount.storage import migrations, store
from mixcount.storage.migrations import FORMAT, migrate
from mixcount.storage.schema import DatasetRecord, FitDetails, FitRecord
from projects import Project

STORED = Path(__file__).parents[1] / "stored"
VERSION_0_1 = STORED / "format_1"
VERSION_0_2 = STORED / "format_1_extended"
parametrize_versions = pytest.mark.parametrize("source", [VERSION_0_1, VERSION_0_2], ids=["0.1.0", "0.2.0"])


def copy_results(source, directory, *ignored):
    project = Project(directory)
    shutil.copytree(source, project.results, ignore=shutil.ignore_patterns(*ignored))
    return project


def read_files(directory):
    return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def replace_verdicts(results):
    """Store verdicts that the decision rule cannot produce from these fits, and return them by dataset."""
    summary = json.loads((results / "summary.json").read_bytes())
    for entry in summary["datasets"].values():
        entry["verdict"] |= {"plausible": [1, 2, 7], "text": "The stored sentence."}
        entry["verdict"] |= {"headline": "The stored sentence."} if "headline" in entry["verdict"] else {}
    (results / "summary.json").write_text(json.dumps(summary))
    return {name: entry["verdict"] for name, entry in summary["datasets"].items()}


def test_results_of_version_0_1_load_without_loss():
    comparison = mixcount.load(VERSION_0_1)
    assert (comparison.verdict.k, comparison.verdict.basis) == (2, "mfm")
    assert comparison.fits["mfm"].k_draws.shape == (2, 1000)
    assert comparison.fits["mfm"].record.traits == ["adaptive_prior"]
    for label, fit in comparison.fits.items():
        directory = VERSION_0_1 / "fits" / "two" / label
        expected = pd.read_csv(directory / "components.csv").query("k == 2").dropna(axis="columns")
        columns = ["weight", "size", "mean", "sd"]
        assert fit.components()[columns].to_numpy() == pytest.approx(expected[columns].to_numpy())
        component = fit.details.mixture.components[2][0]
        assert component.parameters == [("mean", 0, component.mean[0]), ("sd", 0, component.sd[0])]
        expected = pd.read_csv(directory / "memberships.csv", index_col="id")
        pd.testing.assert_frame_equal(
            fit.memberships().astype(float), expected, atol=1e-4, check_index_type=False
        )
    assert comparison.groups()["size"].tolist() == [23, 16]
    assert comparison.predict([9, 21, 9999]).unusual.tolist() == [False, False, True]
    with pytest.raises(MixcountError, match="em among the backends"):
        comparison.groups(30)


@pytest.mark.parametrize(("name", "table"), [("both", "shares"), ("length", "cutoffs")])
def test_results_of_version_0_2_give_the_estimates_that_they_stored(name, table):
    comparison = mixcount.load(VERSION_0_2, name)
    for method in ("groups", "memberships", "criteria", table):
        expected = pd.read_csv(VERSION_0_2 / f"{method}.csv").query("dataset == @name")
        # Format 1 stored no bootstrap replicates, so the intervals are estimated again.
        expected = expected.select_dtypes("number").filter(regex="(?<!_low)(?<!_high)$")
        expected = expected.dropna(axis="columns", how="all")
        actual = getattr(comparison, method)()[expected.columns].astype(float)
        assert len(actual) and actual.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-4, nan_ok=True)


@parametrize_versions
def test_load_and_to_html_keep_the_verdict_and_modify_no_file(source, tmp_path):
    results = copy_results(source, tmp_path).results
    expected, before = replace_verdicts(results), read_files(results)
    for name in expected:
        comparison = mixcount.load(results, name)
        assert comparison.verdict.plausible == [1, 2, 7]
        assert "The stored sentence." in comparison.to_html(tmp_path / "page.html").read_text("utf-8")
    assert read_files(results) == before


@parametrize_versions
@pytest.mark.parametrize("ignored", [(), (".*",)], ids=["all files", "without hidden files"])
def test_the_report_keeps_the_verdict_and_the_fits(source, ignored, tmp_path):
    project = copy_results(source, tmp_path, *ignored)
    expected, fit_files = replace_verdicts(project.results), read_files(project.results / "fits")
    for _ in range(2):  # the second report reads what the first has stored
        assert "The stored sentence." in project.run_in_process("report")
        for name, entry in project.load_datasets().items():
            assert entry["verdict"].items() >= expected[name].items()
            assert mixcount.load(project.results, name).verdict.plausible == [1, 2, 7]
    assert project.load_datasets().keys() == expected.keys()
    assert read_files(project.results / "fits").items() >= fit_files.items()
    assert pd.read_csv(project.results / "groups.csv")["size"].tolist() in ([23, 16], [33, 27, 33, 27])


@pytest.mark.parametrize("ignored", [(), (".*",)], ids=["all files", "without hidden files"])
@pytest.mark.parametrize(
    ("missing", "expected_path"),
    [("mfm", "two/mfm"), ("two.npz", "two.npz"), ("mixtures.npz", "mixtures.npz")],
)
def test_a_missing_file_is_named_and_the_summary_is_kept(missing, expected_path, ignored, tmp_path):
    project = copy_results(VERSION_0_1, tmp_path, missing, *ignored)
    with pytest.raises(MixcountError, match=f"{expected_path}.* is missing"):
        mixcount.load(project.results)
    with pytest.raises(MixcountError, match=f"{expected_path}.* is missing"):
        project.run_in_process("report")
    assert (project.results / "summary.json").read_bytes() == (VERSION_0_1 / "summary.json").read_bytes()


@parametrize_versions
def test_a_report_of_fewer_datasets_or_fits_keeps_every_stored_verdict(source, tmp_path):
    project = copy_results(source, tmp_path)
    expected, output_directory = replace_verdicts(project.results), OutputDirectory(project.results)
    first_name = next(iter(expected))
    config = Config(datasets={first_name: {"path": "absent.csv"}}, backends=["em", "mclust"])
    with WorkerPool(1) as workers:
        build_report(load_stored_contents(output_directory, config), output_directory, workers)
    assert {name: len(entry["fits"]) for name, entry in project.load_datasets().items()} == {first_name: 1}
    project.run_in_process("report")
    assert {name: entry["verdict"]["plausible"] for name, entry in project.load_datasets().items()} == {
        name: [1, 2, 7] for name in expected
    }


def test_a_users_table_in_a_copy_of_version_0_1_is_not_overwritten(tmp_path):
    project = copy_results(VERSION_0_1, tmp_path, ".*")
    (project.results / "groups.csv").write_text("user data")
    with pytest.raises(MixcountError, match=r"groups\.csv, which mixcount did not write"):
        project.run_in_process("report")


def test_a_rename_applies_to_the_arrays_and_nested_records_of_format_1_only(monkeypatch):
    monkeypatch.setitem(migrations.RENAMED_IN_FORMAT_2, "draws", {"log_posterior": "lp"})
    monkeypatch.setitem(migrations.RENAMED_IN_FORMAT_2, "record", {"diagnostics.ess": "bulk_ess"})
    monkeypatch.setitem(migrations.RENAMED_IN_FORMAT_2, "mixture_settings", {"**.name": "family"})
    draws = mixcount.load(VERSION_0_1).fits["mfm"].draws
    assert "lp" in draws and "log_posterior" not in draws
    summary = migrate("summary", json.loads((VERSION_0_1 / "summary.json").read_bytes()))
    diagnostics = summary["datasets"]["two"]["fits"]["mfm"]["diagnostics"]
    assert diagnostics["bulk_ess"] == pytest.approx(315.94, abs=0.01)
    settings = np.array(json.dumps({"distribution": {"name": "poisson"}}))
    assert json.loads(migrate("mixtures", {"settings": settings})["settings"]) == {
        "distribution": {"family": "poisson"}
    }
    current = {"format": FORMAT, "diagnostics": {"ess": 1}}
    assert migrate("record", current) == current


def test_a_summary_of_a_newer_format_is_refused(tmp_path):
    (tmp_path / store.SUMMARY).write_text(json.dumps({"format": FORMAT + 1, "datasets": {}}))
    with pytest.raises(MixcountError, match=f"has format {FORMAT + 1}.*upgrade"):
        mixcount.load(tmp_path)


def list_key_paths(node, prefix=()):
    """Return the path of every key in a JSON document."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    paths = {(*prefix, key) for key in node} if isinstance(node, dict) else set()
    return paths.union(*(list_key_paths(child, (*prefix, key)) for key, child in children))


@parametrize_versions
@pytest.mark.parametrize(
    ("pattern", "kind", "record_type"),
    [
        ("fits/*/*/record.json", "record", FitRecord),
        ("fits/*/*/details.json", "details", FitDetails),
        ("datasets/*.json", "description", DatasetRecord),
    ],
)
def test_the_schema_reads_every_migrated_key(source, pattern, kind, record_type):
    """A record ignores an unknown key, so a field renamed without a migration would get its default."""
    files = list(source.glob(pattern))
    assert files
    for file in files:
        document = migrate(kind, json.loads(file.read_bytes()))
        document.pop("shapes", None)  # single-component fits that only version 0.1.0 used
        round_trip = record_type.model_validate(document).model_dump(mode="json")
        assert list_key_paths(document) - list_key_paths(round_trip) == set()


@pytest.mark.parametrize(
    ("path", "record_type"),
    [("fits/both/em/.stamp", FitManifest), (".mixcount/contents.json", ReportContents)],
)
def test_hidden_files_keep_their_keys_and_values(path, record_type, tmp_path):
    """These files are not migrated."""
    record_type.load(VERSION_0_2 / path).save(tmp_path / "copy")
    expected = json.loads((VERSION_0_2 / path).read_bytes())
    assert json.loads((tmp_path / "copy").read_bytes()).items() >= expected.items()
