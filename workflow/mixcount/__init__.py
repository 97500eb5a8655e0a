"""How many groups are in this data, and how far can you trust that number?"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixcount.api.functions import Comparison, Fit, MixcountError, compare, fit, load

__all__ = ["Comparison", "Fit", "MixcountError", "compare", "fit", "load"]


def __getattr__(name: str) -> Any:
    # The command line and every job import this package, and most of them need no numerical library.
    if name not in __all__:
        raise AttributeError(f"module 'mixcount' has no attribute {name!r}")
    from mixcount.api import functions

    return getattr(functions, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
