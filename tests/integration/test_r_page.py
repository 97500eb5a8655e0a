"""The code of docs/r.md returns data frames."""

import os
import re
from pathlib import Path

from projects import BIN_DIRECTORY, Project

PAGE = (Path(__file__).parents[2] / "docs/r.md").read_text("utf-8")
CHECKS = """
stopifnot(
  is.data.frame(result$groups), abs(result$groups$mean - c(54.6, 80.1)) < 1.5,
  identical(result$fit_indices$k[1:6], 1:6), is.numeric(result$fit_indices$bic),
  labeled$group[labeled$waiting < 60] == 1, labeled$group[labeled$waiting > 75] == 2,
  file.exists(result$report),
  inherits(try(run_mixcount(faithful, "--column", "it's absent")), "try-error")
)
"""


def test_the_page_returns_data_frames_and_raises_errors(tmp_path):
    (tmp_path / "page.R").write_text(re.search(r"```r\n(.*?)```", PAGE, flags=re.S)[1] + CHECKS)
    project = Project(tmp_path)
    project.environment = {"PATH": f"{BIN_DIRECTORY}{os.pathsep}{os.environ['PATH']}"}
    assert "it's absent" in project.run_command("Rscript", "--vanilla", "page.R").stderr
