"""Find backends by file name, without importing any."""

from pathlib import Path

from mixcount.errors import MixcountError
from mixcount.paths import list_backend_directories

# They are listed by name because, in a checkout, the user's backends are in the same directory.
BUILT_IN = frozenset({"dp_gibbs", "em", "mclust", "mfm", "pymc_dp", "rjmcmc"})


def discover_backends() -> dict[str, Path]:
    """Return each backend's file by name: the shipped ones, then the project's."""
    files: dict[str, Path] = {}
    for directory in list_backend_directories():
        for file in sorted(directory.glob("[!_.]*.py")):
            if file.stem in files:
                raise MixcountError(f"{file} has the name of a built-in backend: rename it.")
            files[file.stem] = file
    return files


def is_built_in(name: str) -> bool:
    """Return whether backend `name` is shipped with mixcount, and so is safe and fast to import."""
    return name in BUILT_IN


def get_backend_file(name: str) -> Path:
    """Return the file of backend `name`, or raise a `MixcountError` that lists the available backends."""
    files = discover_backends()
    if name not in files:
        hint = ""
        if (Path("backends") / f"{name}.py").is_file():
            hint = " To use this directory's backends/, make it a project with `mixcount init`."
        raise MixcountError(f"There is no backend {name!r}; choose from {', '.join(files)}.{hint}")
    return files[name]
