"""Measurements of single runs: of a sampler, of a search over K, and of a command."""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread

import numpy as np
import psutil

from mixcount.errors import MixcountError
from mixcount.interface import RawFit
from mixcount.postprocessing import diagnostics, posterior
from mixcount.processes import SINGLE_THREAD_ENVIRONMENT
from mixcount.storage.schema import FitRecord

MEMORY_POLL_SECONDS = 0.1  # polling more often would slow the timed command


@dataclass(frozen=True)
class SamplerRun:
    """A sampler's draws and times. The times include burn-in, and exclude imports and compilation."""

    wall_seconds: float
    cpu_seconds: float
    k_draws: np.ndarray  # (chains, draws)
    converged: bool = True  # only mixcount's backends report this

    @cached_property
    def ess(self) -> float:
        """The bulk effective sample size of K, by the same estimator for every method."""
        return diagnostics.diagnose_chains(self.k_draws, None, None, ()).ess or np.nan

    @property
    def ess_per_second(self) -> float:
        """Effective draws of K per CPU second."""
        return self.ess / self.cpu_seconds

    @property
    def mode(self) -> int:
        """The most probable K."""
        return int(np.bincount(self.k_draws.ravel()).argmax())


@dataclass(frozen=True)
class SearchRun:
    """The time and the result of a search over K."""

    cpu_seconds: float
    scores: dict[int, float]  # the best BIC = 2 log likelihood - parameters ln n at each K

    @property
    def k(self) -> int:
        """The K with the best score."""
        return max(self.scores, key=self.scores.__getitem__)


@dataclass(frozen=True)
class CommandRun:
    """A command's resource usage and output."""

    wall_seconds: float
    peak_mb: float  # of the summed resident sizes of the process and its descendants
    output: str


def pool_chains(runs: list[SamplerRun]) -> FitRecord:
    """Return the posterior of K from the chains of all `runs`, truncated to the shortest."""
    length = min(run.k_draws.shape[1] for run in runs)
    k_draws = np.vstack([run.k_draws[:, :length] for run in runs])
    return FitRecord(backend="pooled", status="ok", seed=0, **posterior.summarize_k(RawFit(k_draws=k_draws)))


def measure_command(
    arguments: Sequence[object], directory: Path, extra_environment: Mapping[str, str] | None = None
) -> CommandRun:
    """Run a command in `directory`, without this process's thread limits, and return its resource usage."""
    environment = {name: value for name, value in os.environ.items() if name not in SINGLE_THREAD_ENVIRONMENT}
    environment.update(extra_environment or {})
    resident_sizes = [0]
    has_exited = Event()

    def poll_memory(parent: psutil.Process) -> None:
        while not has_exited.wait(MEMORY_POLL_SECONDS):
            with suppress(psutil.Error):
                processes = (parent, *parent.children(recursive=True))
                resident_sizes.append(sum(process.memory_info().rss for process in processes))

    command = list(map(str, arguments))
    with TemporaryFile("w+") as log:
        start_time = time.perf_counter()
        with subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log) as process:
            Thread(target=poll_memory, args=(psutil.Process(process.pid),), daemon=True).start()
            exit_code = process.wait()
            wall_seconds = time.perf_counter() - start_time
            has_exited.set()
        log.seek(0)
        output = log.read()
    if exit_code:
        raise MixcountError(f"A command exited with code {exit_code}: {output[-300:]}")
    return CommandRun(wall_seconds, max(resident_sizes) / 1e6, output)
