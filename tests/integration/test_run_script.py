"""The script `run`, with stubs for micromamba and flock."""

import os
import shutil
import subprocess
import sys

import pytest

from mixcount.paths import ROOT

# As on NFS, it fails unless the descriptor is open for writing.
NFS_FLOCK = f"""#!{sys.executable}
import fcntl, os, sys
is_writable = fcntl.fcntl(int(sys.argv[-1]), fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
open("locked", "w").write(str(is_writable))
sys.exit(0 if is_writable else 65)
"""
UNSUPPORTED_FLOCK = "#!/bin/sh\nexit 71\n"


@pytest.mark.parametrize("flock", [NFS_FLOCK, UNSUPPORTED_FLOCK], ids=["nfs", "unsupported"])
def test_environment_is_built_on_nfs_and_without_locks(tmp_path, flock):
    for name in ("run", ".python-version", "environment.yml", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for name, script in {"flock": flock, "micromamba": "#!/bin/sh\nmkdir .environment\n"}.items():
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["./run", "echo", "ran"], cwd=tmp_path, env=environment) == b"ran\n"
    if flock == NFS_FLOCK:
        assert (tmp_path / "locked").read_text() == "True"
