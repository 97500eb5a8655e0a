"""The `mixcount` command, run as a subprocess."""

import json
import subprocess
import sys

import pytest

from mixcount.paths import PROJECT_MARKER
from projects import CASES, Project, create_project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    (project / PROJECT_MARKER).touch()
    project.write_backend("tiny", "print('noise')")
    return project


def get_single_line_error(completed):
    """Assert that the process printed only a single-line error, and return that line."""
    assert completed.stdout == ""
    assert completed.stderr.startswith("Error: ") and completed.stderr.count("\n") == 1, completed.stderr
    return completed.stderr


@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        ("mixcount.cli", "pydantic typer"),
        ("mixcount.cli.application", "numpy ruamel.yaml snakemake"),
        ("mixcount.execution.planner, mixcount.execution.runner, mixcount.preprocessing.loading", "bs4"),
        ("mixcount.execution.snakemake.jobs, mixcount.execution.fit_job", "snakemake"),
        ("mixcount.study.session", ""),
    ],
)
def test_startup_imports_no_large_library(modules, forbidden):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "scipy", "numba", *forbidden.split()} & set(loaded)


def test_run_fits_each_group_and_keeps_names_as_text(project):
    groups = ["../up", "$(touch hit) {x} é"]
    rows = [f"{group},{10 + 1.37 * i}" for group in groups for i in range(8)]
    (project / "my data.csv").write_text("\n".join(["site,value", *rows]), encoding="utf-8")
    output_directory = "it's {out} $x"
    options = ("--by", "site", "--backend", "tiny", "--set", "tiny.k=3", "--seed", 7)
    completed = project.run_mixcount("run", "my data.csv", *options, "--out", output_directory)
    datasets = project.load_datasets(output_directory)
    assert set(datasets) == {f"my data/{group}" for group in groups}
    for dataset in datasets.values():
        assert (dataset["fits"]["tiny"]["k"], dataset["fits"]["tiny"]["seed"]) == (3, 7)
        assert dataset["verdict"]["headline"] in completed.stdout
    input_summary = completed.stdout.splitlines()[0]
    assert all(text in input_summary for text in ("'value'", "10 to 19.59", "8 rows"))
    assert "[2/2]" in completed.stderr
    assert completed.stdout.endswith(f"Report: {output_directory}/report.html\n")
    assert {path.name for path in project.directory.iterdir()} == {
        PROJECT_MARKER,
        "backends",
        "my data.csv",
        output_directory,
    }
    assert not list(project.directory.rglob("hit"))


def test_fit_prints_only_the_record(project):
    completed = project.run_mixcount(
        "fit", CASES / "two_groups.csv", "--backend", "tiny", "--set", "k=4", "--json"
    )
    record = json.loads(completed.stdout)
    assert (record["status"], record["k"], record["options"]["k"]) == ("ok", 4, 4)
    assert not project.results.exists()


@pytest.mark.parametrize("case", ["one_row", "constant_but_for_rounding", "mostly_zero"])
def test_invalid_data_gives_a_single_line_error(project, case):
    assert f"{case}.csv" in get_single_line_error(project.run_mixcount("run", CASES / f"{case}.csv", code=1))


def test_snakemake_reports_a_user_error_without_a_traceback(tmp_path):
    project = create_project(tmp_path)
    project.write_config(datasets={"custom": {"path": "absent.csv"}})
    stderr = project.run_snakemake(code=1).stderr
    assert "absent.csv" in stderr.splitlines()[-1] and "Traceback" not in stderr


@pytest.mark.parametrize(("command", "setting"), [("run", "tiny.kk=3"), ("fit", "kk=3")])
def test_an_unknown_option_is_named_and_nothing_is_fitted(project, command, setting):
    completed = project.run_mixcount(
        command, CASES / "two_groups.csv", "--backend", "tiny", "--set", setting, code=1
    )
    assert "key kk" in get_single_line_error(completed)
    assert not (project.results / "fits").exists()


def test_out_never_overwrites_user_files(project):
    (project / "report.html").write_text("custom")
    assert "report.html" in get_single_line_error(project.run_mixcount("run", "--out", ".", code=1))
    assert "no stored fits" in get_single_line_error(project.run_mixcount("report", "--out", ".", code=1))
    assert (project / "report.html").read_text() == "custom"


def test_init_and_new_backend_preserve_existing_files(project):
    (project / "config.yaml").write_text("seed: 5")
    source = (project / "backends/tiny.py").read_text()
    project.run_mixcount("init")
    for name in ("tiny", "mclust", "../up"):
        assert name in get_single_line_error(project.run_mixcount("new-backend", name, code=1))
    assert (project / "config.yaml").read_text() == "seed: 5"
    assert (project / "backends/tiny.py").read_text() == source


def test_backends_lists_valid_and_invalid_backends(project):
    project.write_backend("broken", "def (")
    entries = {
        entry.split()[0].rstrip(":"): entry for entry in project.run_mixcount("backends").stdout.split("\n\n")
    }
    assert "SyntaxError" in entries["broken"]
    assert all(text in entries["mclust"] for text in ("status   available", "criterion picks", "starts="))


def test_check_backend_explains_a_failure(project):
    assert (
        "FAIL  finds separated groups: It gave K = 2"
        in project.run_mixcount("check-backend", "tiny", code=1).stdout
    )
    project.run_mixcount("new-backend", "custom")
    assert "passed every check" in project.run_mixcount("check-backend", "custom").stdout


def test_non_ascii_names_are_printed_in_the_c_locale(project):
    rows = "".join(f"Zürich,{value}\n" for value in (1.2, 2.3, 3.1, 4.7, 5.2, 6.9))
    (project / "fish.csv").write_text("site,x\n" + rows, encoding="utf-8")
    project.environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert (
        "fish/Zürich" in project.run_mixcount("fit", "fish.csv", "--by", "site", "--backend", "tiny").stdout
    )
