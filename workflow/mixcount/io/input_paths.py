"""The path of an input file, or the paths of several files that are stacked."""

import os
from pathlib import Path
from typing import Any

InputPaths = Path | list[Path]

GZIP_SUFFIX = ".gz"
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
STATISTICAL_SUFFIXES = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
FCS_SUFFIX = ".fcs"
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", GZIP_SUFFIX)
_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *STATISTICAL_SUFFIXES, FCS_SUFFIX)


def parse_input_paths(data: Any) -> InputPaths | None:
    """Return the path or paths that `data` gives, or None if it contains values.

    Strings in a list are paths if all have the suffix of a table, since they may also be values such as "<0.5".
    """
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser()
    if isinstance(data, list | tuple) and data and all(map(_is_path, data)):
        return [Path(item).expanduser() for item in data]
    return None


def list_paths(paths: InputPaths) -> list[Path]:
    """Return `paths` as a list."""
    return paths if isinstance(paths, list) else [paths]


def collect_paths(files: list[Path]) -> InputPaths:
    """Return the absolute path of a command's only file, or the list of those of its several files."""
    return resolve_paths(files if len(files) > 1 else files[0], Path.cwd())


def resolve_paths(paths: InputPaths, directory: Path) -> InputPaths:
    """Return `paths` with ~ expanded, and relative paths resolved against `directory`."""
    resolved = [directory / path.expanduser() for path in list_paths(paths)]
    return resolved if isinstance(paths, list) else resolved[0]


def get_dataset_name(paths: InputPaths) -> str:
    """Return the default dataset name: a file's name without its suffixes, or "data" for a list of files."""
    if isinstance(paths, list):
        return "data"
    return (Path(paths.stem) if paths.suffix.lower() == GZIP_SUFFIX else paths).stem or "data"


def _is_path(item: Any) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and item.lower().endswith(_SUFFIXES))
