"""The hook that excludes numba's compilation from a fit's time."""

import time

import numba

from mixcount.interface import Run
from mixcount.numerics.compile_events import wrap_compilation


def test_only_compilation_is_untimed():
    run, start_time = Run(), time.perf_counter()
    callee = numba.njit(lambda x: x + 1)
    with wrap_compilation(run.untimed):
        assert numba.njit(lambda x: callee(x) * 2)(1) == 4
        compile_seconds = run.untimed_seconds
        assert callee(1) == 2
        assert run.untimed_seconds == compile_seconds
    assert 0 < compile_seconds < time.perf_counter() - start_time
