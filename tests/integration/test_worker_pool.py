"""Calls in workers: their order, their errors, their activity, and the death of the fork server."""

import os
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from mixcount import progress
from mixcount.errors import MixcountError
from mixcount.execution.remote_calls import call_in_workers
from mixcount.execution.workers import WorkerPool
from mixcount.storage.store import load_summary
from projects import is_alive, wait_until


@pytest.fixture(scope="module")
def workers():
    with WorkerPool(2) as pool:
        yield pool


def test_results_are_in_the_order_of_the_calls(workers, tmp_path):
    calls = [partial(time.sleep, 0.2), *(partial(abs, -number) for number in range(5))]
    assert list(call_in_workers(calls, workers, tmp_path)) == [None, 0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("function", "error_type", "message"),
    [
        (partial(load_summary, Path("absent")), MixcountError, "record.json is missing"),
        (Path("absent").read_text, FileNotFoundError, "absent"),
        (os.abort, MixcountError, r"call--0\.log.*signal 6"),
    ],
)
def test_error_in_a_worker_is_raised_in_the_caller(workers, tmp_path, function, error_type, message):
    with pytest.raises(error_type, match=message):
        list(call_in_workers([function], workers, tmp_path))


def test_activity_of_a_worker_reaches_the_caller(workers, tmp_path, monkeypatch):
    activities = []
    monkeypatch.setattr(progress, "_activity_listeners", [activities.append])
    list(call_in_workers([partial(progress.set_activity, "testing")], workers, tmp_path))
    workers.stop_workers()
    assert activities == ["testing", ""]


def test_death_of_the_fork_server_is_an_error_and_leaves_no_worker(tmp_path):
    with WorkerPool(1) as pool:
        [pid] = call_in_workers([os.getpid], pool, tmp_path)
        worker = psutil.Process(pid)
        worker.parent().kill()
        with pytest.raises(MixcountError, match="process that starts the workers"):
            list(call_in_workers([partial(time.sleep, 600)], pool, tmp_path))
    wait_until(lambda: not is_alive(worker), timeout=30)
