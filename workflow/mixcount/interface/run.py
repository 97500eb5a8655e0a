"""The context of one fit: its seed, core count and timer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np


@dataclass
class Run:
    """The seed and core count of one fit, and the time to exclude from its reported duration."""

    seed: int = 1
    cores: int = 1
    untimed_seconds: float = 0.0
    untimed_cpu_seconds: float = 0.0

    def generators(self, count: int) -> list[np.random.Generator]:
        """Return `count` independent generators, one per chain, that depend only on `seed`."""
        return np.random.default_rng(self.seed).spawn(count)

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Exclude the block, such as imports or compilation, from the fit's reported time."""
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        try:
            yield
        finally:
            self.untimed_seconds += time.perf_counter() - wall_start
            self.untimed_cpu_seconds += time.process_time() - cpu_start
