"""Choose the files of a wheel or sdist: only what git tracks, so that nobody ships their data by mistake."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARY = "workflow/mixcount"
BUNDLED = ("Snakefile", "config.yaml", "workflow/rules", "backends", "data", "profiles")
SOURCES = (
    LIBRARY,
    *BUNDLED,
    "run",
    ".python-version",
    "environment.yml",
    "CHANGELOG.md",
    "docs",
    "tests",
    "benchmarks",
)


class TrackedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # an editable install uses the checkout's files in place
        include = build_data["force_include"]
        if self.target_name == "sdist":
            include |= {file: file for file in self.list_files(*SOURCES)}
        else:
            include |= {file: file.removeprefix("workflow/") for file in self.list_files(LIBRARY)}
            include |= {file: f"mixcount/_bundle/{file}" for file in self.list_files(*BUNDLED)}

    def list_files(self, *paths: str) -> list[str]:
        """Return the tracked files under `paths`. An unpacked sdist has no git, and contains only tracked files."""
        root = Path(self.root)
        if (root / ".git").exists():
            output = subprocess.check_output(["git", "ls-files", "-z", *paths], cwd=root)
            candidates = [root / name for name in os.fsdecode(output).split("\0")]
        else:
            candidates = [file for path in paths for file in (root / path, *(root / path).rglob("*"))]
        files = (file for file in candidates if file.is_file() and "__pycache__" not in file.parts)
        return [file.relative_to(root).as_posix() for file in files]
