"""A run preserves earlier results, the last successful fit and the user's files, and repairs damaged outputs."""

import errno
import fcntl
import json
import os
import shutil

import pytest

from mixcount.errors import MixcountError
from mixcount.execution.fit_job import SENSITIVITY_INCOMPLETE_NOTE
from mixcount.execution.output_directory import REPORT_FILES
from mixcount.paths import PROJECT_MARKER
from projects import Project

# With the option k = 4, it fails in the way that the environment variable FAILURE_MODE names.
SAMPLER_BODY = """\
import os, time
import numpy as np
failure_mode = os.environ.get("FAILURE_MODE") if options.k == 4 else None
if failure_mode == "crash":
    os.abort()
if failure_mode == "hang":
    time.sleep(600)
assert failure_mode is None
return RawFit(k_draws=2 + (np.random.default_rng(run.seed).random((4, 4000)) < 0.1))
"""
RUN_ARGUMENTS = ("run", "a.csv", "--backend", "tiny")


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("completed"))
    (project / PROJECT_MARKER).touch()
    project.write_backend("tiny", SAMPLER_BODY, counts="clusters")
    project.write_table("a.csv")
    project.run_in_process(*RUN_ARGUMENTS)
    return project


@pytest.fixture
def project(completed_project, tmp_path):
    shutil.copytree(completed_project.directory, tmp_path / "copy")
    return Project(tmp_path / "copy")


def read_result_files(directory):
    files = [file for pattern in ("*.*", "figures/*", "fits/*/*/*") for file in directory.glob(pattern)]
    return {file.relative_to(directory): file.read_bytes() for file in files if file.is_file()}


def test_run_on_other_data_archives_the_results_and_prints_the_path(project):
    first_results = read_result_files(project.results)
    project.write_table("a.csv", shift=5)
    output = project.run_in_process(*RUN_ARGUMENTS)
    [first_archive] = (project.results / "earlier").iterdir()
    assert f"results/earlier/{first_archive.name}" in output
    assert read_result_files(first_archive) == first_results
    assert read_result_files(project.results).keys() == first_results.keys()
    assert "earlier" not in project.run_in_process(*RUN_ARGUMENTS, "--seed", 2)

    second_results = read_result_files(project.results)
    project.write_table("b.csv")
    project.run_in_process("run", "b.csv", "--backend", "tiny")
    assert list(project.load_datasets()) == ["b"]
    [second_archive] = set((project.results / "earlier").iterdir()) - {first_archive}
    assert read_result_files(second_archive) == second_results
    assert "a (n = 12)" in project.run_in_process("report", "--out", first_archive)


def test_failed_refit_backs_up_the_last_successful_fit_but_does_not_report_it(project):
    directory = project.results / "fits/a/tiny"
    successful_fit = {file.name: file.read_bytes() for file in directory.glob("[!.]*")}
    (directory / "notes.txt").write_text("the user's file")
    for failure_mode, expected_status in (("raise", "failed"), ("hang", "timeout")):
        project.environment["FAILURE_MODE"] = failure_mode
        project.run_in_process(*RUN_ARGUMENTS, "--set", "tiny.k=4", "--timeout", 1, code=1)
        entry = project.load_datasets()["a"]
        assert entry["fits"]["tiny"]["status"] == expected_status
        assert entry["verdict"]["k"] is None
        assert {
            file.name: file.read_bytes() for file in (directory / "last-good").iterdir()
        } == successful_fit
        assert not (directory / "draws.nc").exists()
    project.run_in_process(*RUN_ARGUMENTS)
    assert {file.name for file in directory.glob("[!.]*")} == {*successful_fit, "notes.txt"}


@pytest.mark.parametrize("failure_mode", [None, "raise", "crash", "hang"])
def test_main_fit_is_stored_whatever_the_outcome_of_the_prior_sensitivity(project, failure_mode):
    project.write_backend("tiny", SAMPLER_BODY, counts="clusters", about="variants={'wide': {'k': 4}}")
    project.environment["FAILURE_MODE"] = failure_mode
    project.run_in_process(*RUN_ARGUMENTS, "--timeout", 5 if failure_mode == "hang" else 100)
    record = project.load_datasets()["a"]["fits"]["tiny"]
    details = json.loads((project.results / "fits/a/tiny/details.json").read_bytes())
    assert (record["status"], record["k"]) == ("ok", 2)
    assert list(details["refitted"]) == ([] if failure_mode else ["wide"])
    assert record["notes"] == ([SENSITIVITY_INCOMPLETE_NOTE] if failure_mode else [])


def delete_file(file):
    file.unlink()


def clear_file(file):
    file.write_bytes(b"")


def truncate_file(file):
    os.truncate(file, file.stat().st_size // 2)


def reverse_bytes(file):
    file.write_bytes(file.read_bytes()[::-1])


@pytest.mark.parametrize(
    ("damage_file", "patterns"),
    [
        (delete_file, ["figures/*"]),
        (clear_file, ["report.html"]),
        (truncate_file, REPORT_FILES[1:]),
        (truncate_file, ["fits/*/*/draws.nc"]),
        (reverse_bytes, ["fits/*/*/details.json"]),
        (reverse_bytes, ["datasets/*"]),
        (clear_file, ["datasets/*", ".mixcount/prepared/*/0.*"]),
        (
            truncate_file,
            [".mixcount/*.json", ".mixcount/reported", ".mixcount/*/*.json", ".mixcount/*/*/*.json"],
        ),
    ],
)
def test_same_command_rebuilds_a_damaged_output(project, damage_file, patterns):
    assert "Nothing to do" in project.run_in_process(*RUN_ARGUMENTS)
    sizes = {file: file.stat().st_size for pattern in patterns for file in project.results.glob(pattern)}
    assert sizes
    for file in sizes:
        damage_file(file)
    assert "Nothing to do" not in project.run_in_process(*RUN_ARGUMENTS)
    for file, size in sizes.items():
        if ".mixcount" not in file.parts:
            assert file.stat().st_size > 0.9 * size  # timings change the size slightly
    assert project.load_datasets()["a"]["verdict"]["k"] == 2
    assert "Nothing to do" in project.run_in_process(*RUN_ARGUMENTS)


def test_symbolic_links_in_the_results_are_never_followed(project, tmp_path):
    target = tmp_path / "target"
    target.mkdir()
    (target / "record.json").write_text("unchanged")
    for name in (".mixcount/lock", ".mixcount/snakemake.log", "fits/a/tiny/fit.log", "summary.csv"):
        (project.results / name).unlink(missing_ok=True)
        (project.results / name).symlink_to(target / "record.json")
    shutil.rmtree(project.results / ".mixcount/prepared")
    for name in (".mixcount/prepared", ".mixcount/archiving", ".mixcount/backends/old"):
        (project.results / name).symlink_to(target)
    project.write_table("a.csv", shift=5)
    project.run_in_process(*RUN_ARGUMENTS)
    for name in ("fits/a/tiny", "figures", ".mixcount"):
        (project.results / name).rename(tmp_path / "original")
        (project.results / name).symlink_to(target)
        with pytest.raises(MixcountError, match=r"symbolic link|did not write"):
            project.run_in_process(*RUN_ARGUMENTS, "--seed", 2)
        (project.results / name).unlink()
        (tmp_path / "original").rename(project.results / name)
    assert {file.name: file.read_text() for file in target.iterdir()} == {"record.json": "unchanged"}


def test_user_file_with_a_name_that_version_0_1_did_not_reserve_is_not_replaced(project):
    (project.results / ".mixcount/names").unlink()
    (project.results / "earlier").write_text("the user's file")
    with pytest.raises(MixcountError, match=r"earlier.*which mixcount did not write"):
        project.run_in_process(*RUN_ARGUMENTS)


@pytest.mark.parametrize("error_code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_run_succeeds_on_a_file_system_without_locks(project, monkeypatch, error_code):
    def raise_unsupported(*_):
        raise OSError(error_code, os.strerror(error_code))

    monkeypatch.setattr(fcntl, "flock", raise_unsupported)
    assert "Report:" in project.run_in_process(*RUN_ARGUMENTS)
