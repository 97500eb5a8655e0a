"""A backend's failure affects no other fit, and an interrupted run leaves no process or lock behind."""

import os
import signal
from collections import Counter

import psutil
import pytest

from mixcount.backends.description import describe_in_subprocess
from projects import create_project, is_alive, wait_until

# PyDLL does not release the GIL, so the process runs no Python code, not even a signal handler.
BLOCKING_BODY = """\
import ctypes, pathlib, signal, subprocess
if not pathlib.Path("fixed").exists():
    subprocess.Popen(["sleep", "600"])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pathlib.Path("blocked").touch()
    ctypes.PyDLL(None).sleep(600)
"""
# It crashes on dataset 2, hangs on 4 and raises on 5. Dataset 6 makes the next fit in the same process crash.
UNRELIABLE_BODY = """\
import os, sys, time
index = round(data.original.min())
with open("pids", "a") as file:
    print(os.getpid(), file=file)
if index == 2 or getattr(sys, "is_corrupted", False):
    os.abort()
if index == 4:
    time.sleep(600)
assert index != 5
sys.is_corrupted = index == 6
"""


def test_each_failure_is_recorded_with_its_status_and_retried(tmp_path):
    project = create_project(tmp_path)
    project.write_backend("succeeds")
    project.write_backend("raises", "import os\nassert os.path.exists('fixed'), 'deliberate error'")
    project.write_backend("syntax", "def (")
    project.write_backend("segfaults", "import ctypes\nctypes.string_at(0)")
    project.write_backend("hangs", BLOCKING_BODY)
    project.write_backend("invalid", "return RawFit(k_scores={2: float('nan')})")
    project.write_backend("uninstalled", about="requires=('gadget',)")
    project.write_backend(
        "skips", "from mixcount.interface import SkippedError\nraise SkippedError('unsupported')"
    )
    expected = {
        "succeeds": ("ok", ""),
        "raises": ("failed", "deliberate error"),
        "syntax": ("failed", "SyntaxError"),
        "segfaults": ("failed", "Segmentation fault"),
        "hangs": ("timeout", "2 s"),
        "invalid": ("failed", "score"),
        "uninstalled": ("unavailable", "pip install gadget"),
        "skips": ("skipped", "unsupported"),
    }
    project.write_config(backends=list(expected), fits={"hangs": {"timeout": 2}})
    process = project.run_mixcount("run", code=1)
    fits = project.load_fits()
    for label, (status, reason) in expected.items():
        assert fits[label]["status"] == status
        assert reason in (fits[label]["reason"] or "")
    assert "results/fits/galaxy/raises/fit.log" in process.stdout
    assert "segfaults.py" in (project.results / "fits/galaxy/segfaults/fit.log").read_text()
    assert "raises.py" in (project.results / "report.html").read_text()

    times = project.get_modification_times()
    (project / "fixed").touch()
    project.write_config(backends=["succeeds", "raises", "hangs", "uninstalled", "skips"])
    project.run_snakemake()
    assert project.list_rewritten_since(times) == {"raises", "hangs", "report"}

    times = project.get_modification_times()
    project.install_distribution("gadget", "1.0")
    project.write_config(backends=["uninstalled", "segfaults"])
    project.run_snakemake(code=1)
    assert project.list_rewritten_since(times) == {"uninstalled", "segfaults", "report"}
    assert project.load_fits()["uninstalled"]["status"] == "ok"


def test_fits_that_share_a_worker_fail_independently(tmp_path):
    project = create_project(tmp_path)
    project.write_backend("unreliable", UNRELIABLE_BODY)
    project.write_numbered_groups("many.csv", group_count=30)
    arguments = ("--by", "site", "--backend", "unreliable", "--cores", 1, "--timeout", 2)
    output = project.run_in_process("run", "many.csv", *arguments, code=1)
    statuses = {
        name: entry["fits"]["unreliable"]["status"] for name, entry in project.load_datasets().items()
    }
    failures = {name: status for name, status in statuses.items() if status != "ok"}
    assert len(statuses) == 30
    assert failures == {"many/g2": "failed", "many/g4": "timeout", "many/g5": "failed"}
    fit_counts_by_pid = Counter((project / "pids").read_text().split())
    assert max(fit_counts_by_pid.values()) == 23  # one worker fits datasets 7 to 29
    assert "many/g2, unreliable: failed" in output
    assert output.count("\n") < 25


def send_sigint(process, _):
    os.killpg(process.pid, signal.SIGINT)


def kill_main_process(process, _):
    process.kill()


def kill_snakemake_job(_, descendants):
    next(child for child in descendants if "mixcount.execution.snakemake.jobs" in child.cmdline()).kill()


def test_interrupted_run_leaves_no_process_and_can_be_resumed(tmp_path):
    project = create_project(tmp_path)
    project.write_backend("slow", BLOCKING_BODY)
    snakemake_command = ("snakemake", "--cores", 1)
    mixcount_command = ("mixcount", "run", "--cores", 1)
    for command, interrupt, labels in [
        (mixcount_command, send_sigint, ["slow"]),
        (mixcount_command, kill_main_process, ["slow", "queued"]),
        (snakemake_command, kill_snakemake_job, ["slow"]),
        (snakemake_command, send_sigint, ["slow", "queued"]),
        (snakemake_command, kill_main_process, ["slow"]),
    ]:
        project.write_config(fits={label: {"backend": "slow"} for label in labels}, backends=["slow"])
        with project.start_command(*command, start_new_session=True) as process:
            try:
                wait_until(lambda: (project / "blocked").exists() or process.poll() is not None)
                assert process.poll() is None, process.communicate()
                descendants = psutil.Process(process.pid).children(recursive=True)
                assert "sleep" in [child.name() for child in descendants]
                assert "Another run" in project.run_mixcount("run", code=1).stderr
                interrupt(process, descendants)
                wait_until(lambda descendants=descendants: not any(map(is_alive, descendants)), timeout=30)
                assert process.wait(30) != 0
            finally:
                process.kill()
        assert not (project.results / "fits/galaxy/slow/record.json").exists()
        (project / "blocked").unlink()
    (project / "fixed").touch()
    project.run_command(*snakemake_command)
    assert project.load_fits()["slow"]["status"] == "ok"


@pytest.mark.parametrize(
    ("module_code", "timeout", "expected_status"),
    [("import ctypes; ctypes.string_at(0)", 60, "failed"), ("import time; time.sleep(600)", 1, "timeout")],
)
def test_crash_or_hang_on_import_gives_a_status(tmp_path, monkeypatch, module_code, timeout, expected_status):
    create_project(tmp_path).write_backend("broken", top=module_code)
    monkeypatch.chdir(tmp_path)
    assert describe_in_subprocess("broken", {}, timeout).status == expected_status
