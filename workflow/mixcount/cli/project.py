"""`mixcount init` and `mixcount new-backend`, which set up a project directory."""

import keyword
import re
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from mixcount.errors import MixcountError
from mixcount.paths import PACKAGE, PROJECT_MARKER, ROOT

TEMPLATE_FILES = (
    "config.yaml",
    "data/galaxy_data.csv",
    "profiles/default/config.yaml",
    "profiles/slurm/config.yaml",
)
SNAKEFILE = """# The installed mixcount's workflow, run on config.yaml. Rules of your own can follow it.

from mixcount.paths import ROOT


include: ROOT / "Snakefile"


rule project:
    default_target: True
    input:
        rules.all.input,
"""


def init() -> None:
    """Write a config to edit and a Snakefile in this directory."""
    files = {name: (ROOT / name).read_bytes() for name in TEMPLATE_FILES} | {"Snakefile": SNAKEFILE.encode()}
    for name, content in files.items():
        print(
            f"Wrote {name}" if _write_if_absent(Path(name), content) else f"Kept {name}, which already exists"
        )
    _write_project_marker()
    print("Edit config.yaml, then run `snakemake --cores 4` or `mixcount run`.")
    print(
        "In the example config, `prior: fixed` suits only the galaxies: delete it when you add your own data."
    )


def new_backend(
    name: Annotated[str, typer.Argument(help="The new backend's name, such as my_method.")],
) -> None:
    """Write backends/NAME.py, a short working backend."""
    from mixcount.backends.discovery import discover_backends

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
        raise MixcountError(
            f"{name!r} cannot name a module: use a letter, then letters, digits and underscores."
        )
    file = Path("backends") / f"{name}.py"
    template = Template((PACKAGE / "templates" / "backend.py.txt").read_text(encoding="utf-8"))
    if name in discover_backends() or not _write_if_absent(file, template.substitute(name=name).encode()):
        raise MixcountError(f"There is a backend {name!r} already: choose another name.")
    _write_project_marker()
    print(f"Wrote {file}. Edit it and try `mixcount check-backend {name}`; the next run here fits it.")


def _write_project_marker() -> None:
    if Path.cwd().resolve() != ROOT:
        _write_if_absent(
            Path(PROJECT_MARKER), b"Because of this file, mixcount runs the Python files in backends/.\n"
        )


def _write_if_absent(file: Path, content: bytes) -> bool:
    """Write `content` unless `file` exists, and return whether it was written."""
    from mixcount.storage.files import write_atomically

    if file.exists() or file.is_symlink():
        return False
    with write_atomically(file) as temporary:
        temporary.write_bytes(content)
    return True
