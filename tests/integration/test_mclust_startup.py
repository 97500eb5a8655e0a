"""How the mclust backend starts R."""

import os
import subprocess
import sys


def test_missing_r_raises_unavailable_error_with_the_install_command(tmp_path):
    script = (
        "import os, sys; from mixcount.backend_modules import mclust; "
        "sys.prefix = os.environ['R_HOME'] = sys.argv[1]; mclust.check()"
    )
    process = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert "UnavailableError: rpy2 cannot start R" in process.stderr
    assert "micromamba install" in process.stderr


def test_r_ignores_startup_files_in_the_working_directory(tmp_path):
    (tmp_path / ".Rprofile").write_text('file.create("ran-profile")\n')
    (tmp_path / "other.R").write_text('file.create("ran-environ")\n')
    (tmp_path / ".Renviron").write_text("R_PROFILE_USER=other.R\n")
    save_script = '.First <- function() file.create("ran-data"); save(.First, file = ".RData")'
    subprocess.run(["Rscript", "--vanilla", "-e", save_script], cwd=tmp_path, check=True)
    # The fit starts R in the same way as the check of `mixcount backends`.
    check_script = "from mixcount.backends.loading import load_backend; assert load_backend('mclust').check()"
    environment = {
        name: value for name, value in os.environ.items() if not name.endswith(("FILE_USER", "RON_USER"))
    }
    subprocess.run([sys.executable, "-c", check_script], cwd=tmp_path, env=environment, check=True)
    assert not list(tmp_path.glob("ran-*"))
