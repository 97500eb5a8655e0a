"""Which backends a run includes by default."""

import subprocess

import numpy as np
import pytest

import mixcount
from mixcount.backends.discovery import BUILT_IN
from mixcount.config import Config
from mixcount.execution.planner import create_plan
from projects import create_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return create_project(tmp_path)


def plan_galaxy_run(project, **config_keys):
    return create_plan(Config(datasets={"a": {"path": project / "data/galaxy_data.csv"}}, **config_keys))


def get_planned_labels(plan):
    return {task.method.label for task in plan.stale_fits}


def test_slow_cross_check_runs_only_if_requested_and_planning_starts_no_process(project, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    default_plan = plan_galaxy_run(project)
    default_labels = get_planned_labels(default_plan)
    assert "pymc_dp" not in default_labels
    assert "--also pymc_dp" in default_plan.contents.skipped["a"]["pymc_dp"].reason
    assert get_planned_labels(plan_galaxy_run(project, fits={"pymc_dp": None})) == {
        *default_labels,
        "pymc_dp",
    }
    assert get_planned_labels(plan_galaxy_run(project, backends=["pymc_dp"])) == {"pymc_dp"}


def test_compare_skips_the_same_cross_checks():
    fits = mixcount.compare(np.random.default_rng(0).normal(size=5000)).fits
    assert {label for label in BUILT_IN if fits[label].status != "skipped"} == {"em"}
    assert "`backends`" in fits["pymc_dp"].reason


def test_user_backend_runs_even_if_it_declares_a_cross_check(project):
    project.write_backend(
        "custom", top="from mixcount.interface import CrossCheck", about="cross_check=CrossCheck()"
    )
    assert "custom" in get_planned_labels(plan_galaxy_run(project))
