"""One trial as a worker's job. The fitting code is imported lazily, so the parent process need not load it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mixcount.storage.schema import Status
from mixcount.study.planning import Batch
from mixcount.study.records import TrialResult


@dataclass(frozen=True)
class Trial:
    """One method on one sample."""

    batch: Batch
    replicate: int | Path
    log: Path

    @property
    def timeout(self) -> float:
        return self.batch.timeout

    @property
    def isolation_key(self) -> str:
        """Only trials of the same method share a worker process."""
        return self.batch.method

    def run(self, cores: int, limit: Callable[[float], None]) -> TrialResult:
        return self.build_result(None)

    def build_result(self, failure: tuple[Status, str] | None) -> TrialResult:
        """Return the result of running the trial or, given a `failure` (status, reason), a record of it."""
        from mixcount.study.worker import run_trial

        return run_trial(self.batch, self.replicate, failure)
