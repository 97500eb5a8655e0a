"""Import a backend and check that it follows the interface."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

from mixcount.backends.discovery import get_backend_file
from mixcount.errors import UnavailableError
from mixcount.interface import About, BaseOptions, Observations, RawFit, Run
from mixcount.validation import validate_model

# A lookup takes longer than a small fit, and the packages that this process has imported cannot change.
get_installed_version = cache(metadata.version)


@dataclass(frozen=True)
class Backend:
    """The validated attributes of a backend's module."""

    name: str
    about: About
    options: type[BaseOptions]
    fit: Callable[[Observations, Any, Run], RawFit]
    # Returns the versions of software outside Python, or raises UnavailableError. The default is `dict`.
    check: Callable[[], dict[str, str]]

    @property
    def has_external_check(self) -> bool:
        """Whether the module defines `check`."""
        return self.check is not dict

    def parse_options(self, options: dict[str, Any]) -> BaseOptions:
        """Return `options` as the backend's `Options`, or raise a `MixcountError` that names each invalid one."""
        return validate_model(self.options, options, f"Options of {self.name}")

    def get_versions(self) -> dict[str, str]:
        """Return the version of each package that its results depend on, or raise an `UnavailableError`."""
        try:
            return {name: get_installed_version(name) for name in ("mixcount", "numpy", *self.about.requires)}
        except metadata.PackageNotFoundError as error:
            install_command = self.about.install or f"pip install {' '.join(self.about.requires)}"
            raise UnavailableError(f"{error.name} is not installed. To get it: {install_command}") from None


def load_backend(name: str) -> Backend:
    """Import and return backend `name`. Raise a `TypeError` if its module does not follow the interface."""
    get_backend_file(name)  # raises for an unknown backend
    module = importlib.import_module(f"mixcount.backend_modules.{name}")
    about = getattr(module, "ABOUT", None)
    options = getattr(module, "Options", BaseOptions)
    if not isinstance(about, About):
        raise TypeError(f"{name}.py must set ABOUT = About(title=..., counts=...)")
    if not (isinstance(options, type) and issubclass(options, BaseOptions)):
        raise TypeError(f"Options in {name}.py must be a subclass of BaseOptions")
    if not callable(getattr(module, "fit", None)):
        raise TypeError(f"{name}.py must define fit(data, options, run)")
    return Backend(name, about, options, module.fit, getattr(module, "check", dict))
