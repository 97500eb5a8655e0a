"""The cache of the compiled PyMC model."""

import subprocess
import sys


def test_compiled_model_is_cached_across_processes():
    from mixcount.mcmc.stick_breaking.compiled import compile_callbacks

    compile_callbacks(1)
    code = (
        "from mixcount.mcmc.stick_breaking.compiled import compile_callbacks; "
        "print(*(callback.cache_hits for callback in compile_callbacks(1)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "1"]
