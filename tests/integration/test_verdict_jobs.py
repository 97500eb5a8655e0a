"""A run's workers compute and store each verdict with its intervals; the report and `load` only read them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import mixcount
from mixcount import MixcountError
from mixcount.execution import evaluation, report_job, verdict_store
from mixcount.execution.fork_server import ForkServer
from mixcount.execution.output_directory import REPORT_FILES
from mixcount.paths import PROJECT_MARKER
from mixcount.postprocessing.replicates import ReplicateFitter
from mixcount.report.page import render_page
from projects import Project

RUN_ARGUMENTS = ("run", "a.csv", "--by", "site", "--cores", 1, "--backend", "em")


def forbid_statistics(patch):
    """Fail if this process decides a verdict or computes intervals. It runs the report, but no other job."""
    patch.setattr(report_job, "call_in_workers", lambda functions, *_: (function() for function in functions))
    for module, name in (
        (evaluation, "decide_verdict"),
        (evaluation, "compare_all_posteriors"),
        (ReplicateFitter, "fit_replicates"),
    ):
        patch.setattr(module, name, lambda *_, name=name, **__: pytest.fail(f"{name} was called"))


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("verdicts"))
    (project / PROJECT_MARKER).touch()
    values = np.random.default_rng(0).normal(np.tile([0, 9], 60))
    pd.DataFrame({"site": np.repeat(["x", "y"], 60), "value": values}).to_csv(project / "a.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        forbid_statistics(patch)
        project.run_in_process(*RUN_ARGUMENTS)
    return project


@pytest.fixture
def project(completed_project, tmp_path):
    shutil.copytree(completed_project.directory, tmp_path / "copy")
    return Project(tmp_path / "copy")


def read_report(results):
    return {name: (results / name).read_bytes() for name in REPORT_FILES}


def get_modification_times(results, pattern):
    return {file: file.stat().st_mtime_ns for file in results.glob(pattern)}


def remove_hidden_files(results):
    shutil.rmtree(results / ".mixcount")
    for file in results.rglob(".stamp"):
        file.unlink()


@pytest.mark.parametrize("keep_hidden_files", [True, False])
def test_report_and_load_compute_no_statistic(project, monkeypatch, keep_hidden_files):
    expected = read_report(project.results)
    if not keep_hidden_files:
        remove_hidden_files(project.results)
    forbid_statistics(monkeypatch)
    project.run_in_process("report")
    assert read_report(project.results) == expected
    comparison = mixcount.load(project.results, "x")
    groups = pd.read_csv(project.results / "groups.csv").query("dataset == 'a/x'")
    assert comparison.groups(2).mean_low.tolist() == pytest.approx(groups.mean_low.tolist())
    page = comparison.to_html(project / "page.html").read_text("utf-8")
    runner_up_k = comparison.stored_result.runner_up.k
    assert runner_up_k != 2
    assert f"fitted as {runner_up_k} group" in page


def test_report_that_is_loaded_on_every_core_equals_that_of_one_worker(project, monkeypatch):
    expected = read_report(project.results)
    monkeypatch.setattr(report_job, "MAX_DATASETS_IN_ONE_WORKER", 1)
    monkeypatch.setattr(report_job, "BATCH_DATASET_COUNT", 1)
    project.run_in_process("report")
    assert len(list(project.results.glob(".mixcount/logs/call--*"))) == 2
    assert read_report(project.results) == expected


def test_adding_or_removing_a_backend_updates_the_verdict_and_keeps_the_other_fits(project, monkeypatch):
    forbid_statistics(monkeypatch)
    project.write_backend("three", "options = Options(k=3)")
    em_times = get_modification_times(project.results, "fits/*/em/*")
    original_verdict = project.load_datasets()["a/x"]["verdict"]
    project.run_in_process(*RUN_ARGUMENTS, "--backend", "three")
    assert "three gives 3" in project.load_datasets()["a/x"]["verdict"]["text"]
    assert list(mixcount.load(project.results, "x").fits) == ["em", "three"]
    project.run_in_process(*RUN_ARGUMENTS)
    assert project.load_datasets()["a/x"]["verdict"] == original_verdict
    assert get_modification_times(project.results, "fits/*/em/*") == em_times


@pytest.mark.parametrize("name", ["verdict.json", "groups.npz"])
def test_run_replaces_a_damaged_verdict_and_fits_nothing(project, name):
    expected = read_report(project.results)
    em_times = get_modification_times(project.results, "fits/*/em/*")
    file = next(project.results.glob(f"fits/*/{name}"))
    content = file.read_bytes()
    file.write_bytes(content[::-1])
    project.run_in_process(*RUN_ARGUMENTS)
    assert file.read_bytes() == content
    assert read_report(project.results) == expected
    assert get_modification_times(project.results, "fits/*/em/*") == em_times


def test_verdict_does_not_wait_for_all_datasets_and_starts_no_process(tmp_path, monkeypatch):
    project = Project(tmp_path)
    started_processes = []
    (project / PROJECT_MARKER).touch()
    project.write_backend("tiny")
    project.write_table("a.csv", groups=["x", "y", "z"])
    fork_worker = ForkServer.fork_worker
    monkeypatch.setattr(
        ForkServer, "fork_worker", lambda *args: started_processes.append(args) or fork_worker(*args)
    )
    project.run_in_process("run", "a.csv", "--by", "site", "--cores", 1, "--backend", "tiny")
    times = get_modification_times(project.results, "fits/*/verdict.json")
    times |= get_modification_times(project.results, "fits/*/tiny/record.json")
    order = [file.name for file in sorted(times, key=times.get)]
    assert len(order) == 6 and order[:3].count("verdict.json") == 1
    assert len(started_processes) == 2  # the report does not share a process with a user's backend


@pytest.mark.parametrize("data_type", ["measurement", "measurements", "categories"])
def test_stored_runner_up_gives_the_same_page_and_has_intervals_only_if_they_are_plotted(
    data_type, tmp_path, monkeypatch
):
    rng = np.random.default_rng(0)
    is_second_group = np.arange(200)[:, None] < 80
    values = rng.normal(8.0 * is_second_group, size=(200, 1 if data_type == "measurement" else 2))
    if data_type == "categories":
        values = np.where((rng.random((200, 5)) < 0.9) == is_second_group, "yes", "no")
    fit = mixcount.fit(pd.DataFrame(values).add_prefix("x"), "em", column="*")
    analysis = mixcount.Comparison(fit.dataset, {"em": fit}).analysis
    result = evaluation.evaluate_analysis(analysis)
    verdict_store.save_result(result, tmp_path, "")
    assert ("_wald_estimator" in vars(result.runner_up)) == (data_type == "categories")
    expected = render_page([result])
    forbid_statistics(monkeypatch)
    record = verdict_store.find_verdict_record(tmp_path, fit.dataset.name)
    assert render_page([verdict_store.load_result(record, tmp_path, analysis, fit.dataset)]) == expected


def test_load_rejects_a_fit_that_the_verdict_was_not_decided_on(project):
    for file in project.results.glob("fits/*/em/record.json"):
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"seed": 2}))
    with pytest.raises(MixcountError, match="from different runs"):
        mixcount.load(project.results, "x")


def test_run_on_other_data_archives_results_that_have_no_hidden_files(project):
    expected = read_report(project.results)
    remove_hidden_files(project.results)
    project.write_table("b.csv")
    project.write_backend("tiny")
    project.run_in_process("run", "b.csv", "--backend", "tiny")
    [archive] = (project.results / "earlier").iterdir()
    assert read_report(archive) == expected
    assert mixcount.load(archive, "x").stored_result.grouped_mixture.k == 2
