"""The namespace in which backend files are imported. Its search path is `list_backend_directories()`."""

from mixcount.paths import list_backend_directories

# The search path depends on the working directory, so `__getattr__` computes it at each import.
del globals()["__path__"]


def __getattr__(name: str) -> list[str]:
    if name == "__path__":
        return [str(directory) for directory in list_backend_directories()]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
