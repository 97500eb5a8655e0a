"""The static scan of imports finds every library module that the interpreter loads for a fit."""

import subprocess
import sys
from pathlib import Path

from mixcount.backends.discovery import BUILT_IN
from mixcount.backends.fingerprint import FIT_CODE, find_library_files
from mixcount.imports import is_library_file
from mixcount.paths import PACKAGE, ROOT

PRINT_IMPORTED_FILES = """
import sys
import mixcount.backends.fitting, mixcount.postprocessing.mixture_summarizer, mixcount.mcmc.partition_sampler
from mixcount import distributions

for name in distributions.NAMES:
    distributions.get_distribution_class(name)
print(*(getattr(module, "__file__", None) or "" for module in list(sys.modules.values())), sep="\\n")
"""


def test_fingerprint_covers_every_module_that_a_fit_imports():
    output = subprocess.check_output([sys.executable, "-c", PRINT_IMPORTED_FILES], text=True)
    files = {Path(line) for line in output.splitlines() if not line.endswith("__init__.py")}
    imported_files = set(filter(is_library_file, files))
    entry_points = [PACKAGE / name for name in FIT_CODE]
    entry_points += [ROOT / "backends" / f"{name}.py" for name in BUILT_IN]
    assert PACKAGE / "preprocessing/binning.py" in imported_files
    assert imported_files <= find_library_files(entry_points)
