"""The files of the library that a module depends on, derived from import statements without executing them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from mixcount.paths import PACKAGE

# Every run scans most of the library, for which `ast` is too slow. A match in a string or comment is harmless.
_IMPORT_CLAUSE = re.compile(r"import\b[ \t]*(\((?:#.*+|[^)])*+\)|[^\n;#]*)")
_FROM_CLAUSE = re.compile(r"\bfrom[ \t]*([\w.]+)[ \t]*$")
_DOTTED_NAME = re.compile(r"\w[\w.]*")


@cache
def read_source(file: Path) -> bytes:
    """Return the bytes of `file` as this process first read them, so that a later edit does not change them."""
    return file.read_bytes()


def parse_imports(source: bytes) -> Iterator[tuple[str, str]]:
    """Yield (origin, name) for each `from origin import name`, and ("", name) for each `import name`."""
    text = re.sub(r"\\\r?\n", " ", source.decode(errors="replace"))
    for clause in _IMPORT_CLAUSE.finditer(text):
        origin = _FROM_CLAUSE.search(text, text.rfind("\n", 0, clause.start()) + 1, clause.start())
        for name in _DOTTED_NAME.findall(clause[1]) or ["*"]:
            yield origin[1] if origin else "", name


def find_dependencies(modules: Iterable[Path], follow: Callable[[Path], bool] = lambda _: True) -> set[Path]:
    """Return `modules` and the library modules that they import transitively, through those that `follow` accepts."""
    visited, pending = set(), list(modules)
    while pending:
        if (module := pending.pop()) not in visited:
            visited.add(module)
            pending += filter(follow, _find_direct_imports(module))
    return visited


def is_library_file(file: Path) -> bool:
    """Return whether the absolute path `file` lies in the package."""
    return file.parts[: len(PACKAGE.parts)] == PACKAGE.parts


def find_data_files(directory: Path) -> Iterator[Path]:
    """Yield the files other than modules in a package's `directory`, and in subdirectories that are not packages."""
    for path in directory.glob("[!.]*"):
        if not path.is_dir():
            if path.suffix != ".py":
                yield path
        elif not path.name.startswith("_") and not (path / "__init__.py").exists():
            yield from find_data_files(path)


@cache
def _find_direct_imports(module: Path) -> set[Path]:
    """Return the files of the library modules that `module` imports."""
    source = read_source(module)
    imported = set()
    for origin, name in parse_imports(source):
        if origin.startswith(".") or (origin or name).startswith(PACKAGE.name):
            level = len(origin) - len(origin.lstrip("."))
            root = str(module.parents[:level][-1] if level else PACKAGE.parent)
            imported.add(_resolve_module(root, f"{origin}.{name}") or _resolve_module(root, origin))
    # A package that imports its modules dynamically depends on all of them.
    if module.name == "__init__.py" and b"import_module(" in source:
        imported.update(module.parent.glob("[!.]*.py"))
    return {file for file in imported if file and is_library_file(file)}


@cache
def _resolve_module(root: str, dotted_name: str) -> Path | None:
    """Return the file of module `dotted_name` under the directory `root`, or None if there is none."""
    stem = "/".join([root, *filter(None, dotted_name.split("."))])
    for file in (f"{stem}.py", f"{stem}/__init__.py"):
        if os.path.isfile(file):  # noqa: PTH113 (faster than pathlib)
            return Path(file)
    return None
