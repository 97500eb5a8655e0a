"""The settings of a benchmark run, and one row of its results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class BenchmarkSettings:
    """The command line's options."""

    seed: int
    repeats: int
    scale: float  # multiplies chain lengths and large sample sizes, for a smoke test
    labeled_directory: Path | None
    baseline_directory: Path | None  # a checkout of an earlier release
    example_directory: Path | None  # the example data of poLCA and lcmm

    def run_repeats[T](self, run: Callable[[int], T]) -> list[T]:
        """Return `run(seed)` for the seed of each repeat."""
        return [run(seed) for seed in range(self.seed, self.seed + self.repeats)]

    def scale_count(self, count: int, minimum: int = 20) -> int:
        """Return `count` times `scale`, but at least `minimum`."""
        return max(minimum, round(count * self.scale))

    def create_rng(self, *stream: int) -> np.random.Generator:
        """Return a generator that depends only on the seed and `stream`, not on the benchmarks that ran before."""
        return np.random.default_rng([self.seed, *stream])


class CorrectnessCheck(NamedTuple):
    """Whether the timed runs gave the right result."""

    description: str = ""
    passed: bool = True


@dataclass(frozen=True)
class BenchmarkResult:
    """The ratios of `numerators` to `denominators`, one for each repeat, and the target for their median."""

    description: str
    unit: str
    numerators: list[float]
    denominators: list[float]
    target: float
    check: CorrectnessCheck
    is_lower_better: bool = False
