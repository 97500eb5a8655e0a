"""Run R scripts whose packages may be installed in another environment."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mixcount.errors import MixcountError, UnavailableError

RSCRIPT_VARIABLE = "MIXCOUNT_RSCRIPT"  # names an Rscript that takes precedence over the one on the PATH
_DEFAULT_RSCRIPT = "Rscript"
_R_PATH_VARIABLES = ("R_HOME", "R_LIBS", "R_LIBS_USER")


def run_r(script: Path, peer: str, values: np.ndarray, *arguments: object) -> np.ndarray:
    """Run `script PEER DATA OUT ARGUMENTS`, and return the numbers in OUT. The first word of `peer` is its package."""
    package = re.split("[ _]", peer)[0]
    rscript = _find_rscript(package, os.environ.get(RSCRIPT_VARIABLE, _DEFAULT_RSCRIPT))
    with TemporaryDirectory(prefix="mixcount-") as directory:
        data_file = Path(directory, "data.txt")
        output_file = Path(directory, "out.txt")
        np.savetxt(data_file, values)
        process = _run_rscript(rscript, [script.absolute(), peer, data_file, output_file, *arguments])
        if process.returncode:
            raise MixcountError(f"{package} failed: {process.stderr[-500:]}")
        return np.loadtxt(output_file)


@cache
def _find_rscript(package: str, preferred_rscript: str) -> str:
    """Return `preferred_rscript` if it has `package`, and otherwise the default Rscript if that has it."""
    probe_arguments = ["-e", f"quit(status = !nzchar(system.file(package = '{package}')))"]
    for rscript in dict.fromkeys((preferred_rscript, _DEFAULT_RSCRIPT)):
        if shutil.which(rscript) and _run_rscript(rscript, probe_arguments).returncode == 0:
            return rscript
    raise UnavailableError(
        f"The R package {package} is missing: set {RSCRIPT_VARIABLE} to an Rscript that has it."
    )


def _run_rscript(rscript: str, arguments: Sequence[object]) -> subprocess.CompletedProcess[str]:
    """Run `rscript` without any .Rprofile. A non-default R uses the libraries and compilers of its environment."""
    executable = Path(shutil.which(rscript) or rscript).absolute()
    environment = dict(os.environ)
    if rscript != _DEFAULT_RSCRIPT:
        environment = {name: value for name, value in environment.items() if name not in _R_PATH_VARIABLES}
        environment["PATH"] = f"{executable.parent}{os.pathsep}{environment['PATH']}"
    command = [str(executable), "--no-init-file", *map(str, arguments)]
    return subprocess.run(
        command, env=environment, cwd=executable.parent, capture_output=True, text=True, errors="replace"
    )
