"""Digests of the code and software that a result depends on."""

import hashlib
import json
import os
import site
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from mixcount.backends.discovery import get_backend_file
from mixcount.imports import find_data_files, find_dependencies, is_library_file, parse_imports, read_source
from mixcount.paths import PACKAGE, list_backend_directories
from mixcount.storage.store import compute_checksum

# The entry points of each stage, relative to the package. A stage's digest covers their transitive imports.
FIT_CODE = ("execution/fit_job.py",)
DATA_CODE = ("execution/datasets.py", "postprocessing/dataset_summary.py")  # both outputs are cached together
VERDICT_CODE = ("execution/verdict_job.py",)
REPORT_CODE = ("execution/reporting.py",)


def compute_digest(*parts: Any) -> str:
    """Return the first 20 hexadecimal digits of the SHA-256 digest of `parts` as JSON."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


@cache
def compute_library_digest(entry_points: tuple[str, ...]) -> str:
    """Return a digest of the modules `entry_points`, given relative to the package, and of their dependencies."""
    return _compute_files_digest(find_library_files(PACKAGE / name for name in entry_points))


def find_library_files(entry_points: Iterable[Path]) -> set[Path]:
    """Return the library modules that `entry_points` import transitively, and the data files beside them."""
    modules = set(filter(is_library_file, find_dependencies(entry_points)))
    return modules.union(*map(find_data_files, {module.parent for module in modules}))


def compute_backend_digest(name: str) -> str:
    """Return a digest of a backend's file, siblings such as NAME.R, and the helpers and library code it imports."""
    paths = [path for directory in list_backend_directories() for path in directory.glob("[!.]*")]
    stems = {get_backend_file(name).stem}
    files: set[Path] = set()
    while new_files := {file for path in paths if path.stem in stems for file in _list_files(path)} - files:
        files |= new_files
        for module in (file for file in new_files if file.suffix == ".py"):
            for origin, imported_name in parse_imports(module.read_bytes()):
                stems.update(origin.split("."), imported_name.split("."))
    return _compute_files_digest(files | find_library_files(file for file in files if file.suffix == ".py"))


def compute_environment_digest() -> str:
    """Return a digest that changes when a package is installed, upgraded or removed, or another R is selected."""
    package_directories = [
        *site.getsitepackages(),
        site.getusersitepackages(),
        *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)),
        f"{sys.prefix}/lib/R/library",
    ]
    modification_times = [path.stat().st_mtime_ns for path in map(Path, package_directories) if path.exists()]
    variables = [os.environ.get(name) for name in ("PATH", "R_HOME", "R_LIBS", "R_LIBS_USER")]
    return compute_digest(sys.prefix, modification_times, variables)


def _list_files(path: Path) -> list[Path]:
    """Return [path] for a file, and the files under a directory except hidden files and bytecode."""
    paths = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [file for file in paths if "__pycache__" not in file.parts and file.is_file()]


def _compute_files_digest(files: Iterable[Path]) -> str:
    return compute_digest(sorted((file.name, _compute_file_checksum(file)) for file in files))


def _compute_file_checksum(file: Path) -> str:
    """Return the checksum of `file`. A library module is in several digests, and has been read to find its imports."""
    is_module = file.suffix == ".py" and is_library_file(file)
    return hashlib.sha256(read_source(file)).hexdigest() if is_module else compute_checksum(file)
