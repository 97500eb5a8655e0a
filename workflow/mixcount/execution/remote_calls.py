"""Call functions in worker processes, and return their results or raise their errors in this process."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mixcount.errors import MixcountError
from mixcount.execution.workers import WorkerFailure, WorkerPool


@dataclass(frozen=True)
class _CallJob:
    """The `WorkerJob` that returns `function()`, or the error that the command line would print as one line."""

    function: Callable[[], Any]
    index: int
    log: Path
    timeout: float | None = None
    isolation_key: str = ""

    def run(self, cores: int, shorten_timeout: Callable[[float], None], /) -> Any:
        try:
            return self.function()
        except (MixcountError, OSError) as error:
            return error


def call_in_workers[T](
    functions: Sequence[Callable[[], T]], workers: WorkerPool, log_directory: Path
) -> Iterator[T]:
    """Yield the result of each picklable function, in order."""
    jobs = [
        _CallJob(function, index, log_directory.absolute() / f"call--{index}.log")
        for index, function in enumerate(functions)
    ]
    results: dict[int, T] = {}
    next_index = 0
    for job, outcome in workers.run(jobs):
        if isinstance(outcome, WorkerFailure):
            raise MixcountError(f"The worker with the log {job.log} failed. {outcome.reason}")
        if isinstance(outcome, Exception):
            raise outcome
        results[job.index] = outcome
        while next_index in results:
            yield results.pop(next_index)
            next_index += 1
