"""The paths of the shipped files. `ROOT` is the repository in a checkout, and the package's _bundle/ in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "_bundle" if (PACKAGE / "_bundle").is_dir() else PACKAGE.parents[1]
PROJECT_MARKER = ".mixcount-project"


def list_backend_directories() -> list[Path]:
    """Return the shipped backends/, then the working directory's if that contains `PROJECT_MARKER`."""
    shipped_directory = ROOT / "backends"
    project_directory = Path.cwd() / "backends"
    if Path(PROJECT_MARKER).is_file() and project_directory.resolve() != shipped_directory:
        return [shipped_directory, project_directory]
    return [shipped_directory]
