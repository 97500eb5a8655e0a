"""The Snakemake workflow: the galaxy comparison, which jobs are stale after a change, and a cluster executor."""

import re
import shutil

import pytest

from mixcount.config import load_config
from mixcount.execution.planner import create_plan
from mixcount.paths import PACKAGE, ROOT
from projects import Project, create_project


def test_shipped_workflow_gives_the_galaxy_comparison(tmp_path):
    project = Project(tmp_path)
    process = project.run_command("snakemake", "--snakefile", ROOT / "Snakefile", "--cores", 4)
    first_jobs = re.findall(r"wildcards: dataset=galaxy, label=(\w+)", process.stderr)[:3]
    assert {"em", "pymc_dp"} <= set(first_jobs)
    assert set(re.findall(r"label=\w+\n(?: +priority: .*\n)? +threads: (\d+)", process.stderr)) == {"2"}
    fits = project.load_fits()
    assert list(fits)[:6] == ["dp_gibbs", "pymc_dp", "mclust", "mclust_stock", "mfm", "rjmcmc"]
    assert {fit["status"] for fit in fits.values()} == {"ok"}
    assert fits["dp_gibbs"]["k_posterior"]["4"] == pytest.approx(0.27, abs=0.02)
    assert fits["pymc_dp"]["k_posterior"]["4"] == pytest.approx(0.27, abs=0.05)
    assert fits["mclust_stock"]["k_scores"]["4"] == pytest.approx(-446.983, abs=0.001)
    assert (fits["mclust_stock"]["k"], fits["mclust"]["k"]) == (4, 3)
    assert project.load_datasets()["galaxy"]["verdict"]["headline"] in process.stdout
    assert (project.results / "fits/galaxy/dp_gibbs/draws.nc").exists()


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory):
    project = create_project(tmp_path_factory.mktemp("completed"))
    project.install_distribution("gadget", "1.0")
    project.write_backend("standalone", about="requires=('gadget',)")
    project.write_backend("importing", top="from . import _helper")
    for name in ("_helper.py", "_unused.py", "standalone.R"):
        (project / "backends" / name).write_text("")
    project.write_config(backends=["standalone", "importing"])
    project.run_snakemake()
    return project


@pytest.fixture
def project(completed_project, tmp_path):
    """A copy of the completed project without Snakemake's metadata."""
    shutil.copytree(
        completed_project.directory, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake")
    )
    project = Project(tmp_path / "copy")
    project.environment = dict(completed_project.environment)
    return project


def append_text(file, text="# changed\n"):
    with file.open("a") as stream:
        stream.write(text)


def test_second_run_does_nothing_even_if_files_were_touched(project):
    times = project.get_modification_times()
    for name in ("backends/standalone.py", "data/galaxy_data.csv", "config.yaml"):
        (project / name).touch()
    assert "Nothing to be done" in project.run_snakemake().stderr
    request_files = list(project.results.glob(".mixcount/requests/*/*.json"))
    assert request_files and all(file.stat().st_mtime_ns > times["report"] for file in request_files)
    assert "Nothing to do" in project.run_mixcount("run").stderr
    assert project.list_rewritten_since(times) == set()


def test_only_changed_and_new_backends_are_fitted(project):
    times = project.get_modification_times()
    project.run_mixcount("new-backend", "custom")
    project.write_config(
        backends=["standalone", "importing", "custom"], fits={"standalone": {"options": {"k": 3}}}
    )
    project.run_snakemake()
    assert project.list_rewritten_since(times) == {"standalone", "custom", "report"}
    assert project.load_fits()["standalone"]["k"] == 3
    assert project.load_fits()["custom"]["status"] == "ok"


ALL_LABELS = {"standalone", "importing"}
# Each change to the project, with the labels of the fits that it makes stale.
CHANGES = {
    "backend file": (lambda project: append_text(project / "backends/standalone.py"), {"standalone"}),
    "sibling file": (lambda project: append_text(project / "backends/standalone.R"), {"standalone"}),
    "imported helper": (lambda project: append_text(project / "backends/_helper.py"), {"importing"}),
    "unused helper": (lambda project: append_text(project / "backends/_unused.py"), set()),
    "dependency": (lambda project: project.install_distribution("gadget", "2.0"), {"standalone"}),
    "data": (lambda project: append_text(project / "data/galaxy_data.csv", "21\n"), ALL_LABELS),
    "seed": (lambda project: append_text(project / "config.yaml", "seed: 2\n"), ALL_LABELS),
    "timeout": (lambda project: append_text(project / "config.yaml", "timeout: 99\n"), set()),
    "deleted result": (
        lambda project: (project.results / "fits/galaxy/standalone/details.json").unlink(),
        {"standalone"},
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_change_makes_only_dependent_fits_stale(project, monkeypatch, name):
    apply_change, expected_labels = CHANGES[name]
    apply_change(project)
    monkeypatch.chdir(project.directory)
    monkeypatch.setenv("PYTHONPATH", project.environment["PYTHONPATH"])
    plan = create_plan(load_config(project / "config.yaml"))
    assert {task.method.label for task in plan.stale_fits} == expected_labels
    assert plan.is_report_stale == bool(expected_labels)


def test_template_change_reruns_only_the_report_and_library_change_reruns_every_fit(project, tmp_path):
    library = tmp_path / "checkout/workflow/mixcount"
    shutil.copytree(PACKAGE, library)
    shutil.copytree(ROOT / "workflow/rules", library.parent / "rules")
    shutil.copy(ROOT / "Snakefile", tmp_path / "checkout")
    project.prepend_python_path(library.parent)
    times = project.get_modification_times()
    append_text(next(library.glob("report/templates/*.html*")), "\n")
    project.run_snakemake()
    assert project.list_rewritten_since(times) == {"report"}
    append_text(library / "backends/fitting.py")
    assert project.run_snakemake("--dry-run").stdout.count("rule fit:") == 2


def test_report_is_rebuilt_from_stored_fits_without_the_data_file(project):
    times = project.get_modification_times()
    (project / "data/galaxy_data.csv").unlink()
    project.write_config(backends=["standalone"], fits={"standalone": {"options": {"k": 3}}})
    project.run_snakemake("report")
    assert {label: fit["k"] for label, fit in project.load_fits().items()} == {"standalone": 2}
    (project.results / "report.html").unlink()
    project.run_mixcount("report")
    assert project.list_rewritten_since(times) == {"report"}


def test_configfile_replaces_the_default_config_in_cluster_jobs(project):
    (project / "other").mkdir()
    shutil.copy(project / "data/galaxy_data.csv", project / "other/copy.csv")
    (project / "other/config.yaml").write_text("datasets: {010: {path: copy.csv}}\nbackends: [importing]\n")
    submit_script = project / "submit"
    submit_script.write_text('#!/bin/sh\necho "$1 $2" >>submitted\nsh "$3" >job.log 2>&1 &\necho $!\n')
    submit_script.chmod(0o755)
    project.run_command(
        "snakemake",
        *("--executor", "cluster-generic", "--jobs", 2, "--seconds-between-status-checks", 1),
        *("--cluster-generic-submit-cmd", "./submit {threads} {resources.mem_mb}"),
        *("--configfile", "other/config.yaml"),
    )
    assert (project / "submitted").read_text() == "1 2000\n"
    datasets = project.load_datasets()
    assert {name: list(entry["fits"]) for name, entry in datasets.items()} == {"010": ["importing"]}
    assert datasets["010"]["fits"]["importing"]["status"] == "ok"
