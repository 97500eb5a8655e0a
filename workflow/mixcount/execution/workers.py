"""A pool of worker processes, each of which is replaced when its job crashes or times out.

Workers are reused, since loading compiled code takes longer than a small fit. The pool libraries lack what
tests/integration/test_failure_isolation.py requires:

- pebble 5.2 spawns workers through multiprocessing, which imports the user's script again in each. At a timeout it
  kills only the worker, so a program that the backend started keeps running.
- loky 3.7 has no timeout for a job, and one job's crash fails all the others in the pool.
"""

import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Literal, Protocol, Self

from mixcount import progress
from mixcount.execution.fork_server import ForkServer
from mixcount.processes import describe_exit_code

# For the imports that a job needs to start; it is separate from the job's timeout.
STARTUP_TIMEOUT_SECONDS = 300.0
POLL_SECONDS = 0.5  # polling is needed, since a dead worker's children can keep its connection open
EXIT_SECONDS = 0.01  # between polls of a worker that has closed its connection


class WorkerJob(Protocol):
    """A picklable unit of work. Progress displays show its attribute `activity`, if it has one."""

    @property
    def log(self) -> Path:
        """The file that receives its stdout and stderr."""

    @property
    def timeout(self) -> float | None:
        """The seconds after which its worker is killed."""

    @property
    def isolation_key(self) -> str:
        """Only jobs with equal keys share a worker."""

    def run(self, cores: int, shorten_timeout: Callable[[float], None], /) -> Any:
        """Run in the worker and return a picklable result. `shorten_timeout(seconds)` caps the remaining time."""


@dataclass(frozen=True)
class WorkerFailure:
    """The outcome of a job whose worker died or was killed at the timeout."""

    status: Literal["failed", "timeout"]
    reason: str


class _Worker:
    """One worker process, and its current job."""

    def __init__(self, server: ForkServer, isolation_key: str) -> None:
        self.isolation_key = isolation_key
        self.job: Any = None
        self.cores = 0
        self.activity = ""
        self.finished_job_count = 0
        self.deadline = 0.0
        self._server = server
        self._next_poll_time = 0.0
        parent_socket, child_socket = socket.socketpair()
        with ExitStack() as stack, child_socket:
            self.connection = stack.enter_context(Connection(parent_socket.detach()))
            self._pid = stack.enter_context(server.fork_worker(child_socket.fileno()))
            self.close = stack.pop_all().close

    def assign_job(self, job: WorkerJob, cores: int) -> None:
        self.job = job
        self.cores = cores
        self._next_poll_time = time.monotonic() + POLL_SECONDS
        self.deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        with suppress(ConnectionError):  # `poll_outcome` reports a dead worker
            self.connection.send((job, cores, Path.cwd()))

    def poll_outcome(self) -> list[Any]:
        """Return [] while the job is running, and then a list of its result or `WorkerFailure`."""
        try:
            while self.connection.poll():
                message_type, value = self.connection.recv()
                if message_type == "done":
                    self.finished_job_count += 1
                    return [value]
                if message_type == "activity":
                    self.activity = value
                else:
                    deadline = time.monotonic() + value
                    self.deadline = deadline if message_type == "started" else min(self.deadline, deadline)
        except EOFError, ConnectionError:
            time.sleep(EXIT_SECONDS)
            self._next_poll_time = 0.0
        if time.monotonic() > self._next_poll_time:
            self._next_poll_time = time.monotonic() + POLL_SECONDS
            if (exit_code := self._server.poll_exit_code(self._pid)) is not None:
                return [WorkerFailure("failed", f"Its process {describe_exit_code(exit_code)}; see its log.")]
        if time.monotonic() > self.deadline:
            seconds = self.job.timeout or STARTUP_TIMEOUT_SECONDS
            reason = f"It was stopped after {seconds:g} s; raise `timeout` to wait longer."
            return [WorkerFailure("timeout", reason)]
        return []


class WorkerPool:
    """Up to `cores` worker processes, none of which outlives the `with` block.

    The pool closes `server`, and by default starts one. Create it early, so that its imports overlap with the caller's.
    """

    def __init__(self, cores: int, server: ForkServer | None = None) -> None:
        self.cores = cores
        self._server = server or ForkServer()
        self._workers: list[_Worker] = []
        self._queue: deque[Any] = deque()
        self._activity = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._server:
            self.stop_workers()

    def stop_workers(self) -> None:
        """Kill every worker, which frees its memory. Later jobs get new workers."""
        while self._workers:
            self._workers.pop().close()
        self._show_activities()

    def submit(self, job: WorkerJob) -> None:
        """Put `job` at the front of the queue of the `run` that is being iterated."""
        self._queue.appendleft(job)

    def run[J: WorkerJob](
        self, jobs: Iterable[J], on_start: Callable[[J], None] = lambda _: None
    ) -> Iterator[tuple[J, Any]]:
        """Yield (job, result or `WorkerFailure`) in order of completion. `on_start` is called before each job."""
        queue = self._queue = deque(jobs)
        completed: list[tuple[J, Any]] = []
        while True:
            while queue and (free_cores := self.cores - sum(worker.cores for worker in self._workers)):
                cores = max(1, free_cores // len(queue))
                job = queue.popleft()
                on_start(job)
                self._acquire_worker(job).assign_job(job, cores)
            if completed:
                yield from completed  # after dispatching, so that no worker waits for the caller
                completed = []
                continue  # the caller may have submitted a job
            self._show_activities()
            busy_workers = [worker for worker in self._workers if worker.job is not None]
            if not busy_workers:
                return
            wait([worker.connection for worker in busy_workers], POLL_SECONDS)
            completed = [pair for worker in busy_workers for pair in self._collect_outcome(worker)]

    def _show_activities(self) -> None:
        """Make the workers' activities that of this process, if they have changed."""
        activities = {worker.activity or getattr(worker.job, "activity", "") for worker in self._workers}
        activity = "; ".join(sorted(activities - {""}))
        if activity != self._activity:
            self._activity = activity
            progress.set_activity(activity)

    def _acquire_worker(self, job: WorkerJob) -> _Worker:
        """Return an idle worker that may run `job`, or else start one, in place of an idle worker if there is any."""
        idle_workers = [worker for worker in self._workers if worker.job is None]
        # Newest first: that worker has loaded the kernels of the fast fits, which a verdict job needs too.
        for worker in reversed(idle_workers):
            if worker.isolation_key == job.isolation_key:
                return worker
        if idle_workers:
            self._stop_worker(idle_workers[0])
        return self._start_worker(job)

    def _collect_outcome(self, worker: _Worker) -> Iterator[tuple[Any, Any]]:
        """Yield (job, outcome) if the job of `worker` has finished and is not retried."""
        for outcome in worker.poll_outcome():
            job, cores = worker.job, worker.cores
            worker.job, worker.cores = None, 0
            if isinstance(outcome, WorkerFailure):
                self._stop_worker(worker)
                if outcome.status == "failed" and worker.finished_job_count:
                    # An earlier job may have corrupted the process, so retry in a new one.
                    self._start_worker(job).assign_job(job, cores)
                    return
            yield job, outcome

    def _start_worker(self, job: WorkerJob) -> _Worker:
        worker = _Worker(self._server, job.isolation_key)
        self._workers.append(worker)
        return worker

    def _stop_worker(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.close()
