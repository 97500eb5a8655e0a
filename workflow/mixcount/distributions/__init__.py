"""The distributions of a component: one module each, named after it. Modules that start with `_` are shared."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixcount.distributions._base import Distribution

NAMES = tuple(sorted(file.stem for file in Path(__file__).parent.glob("[!_]*.py")))


def get_distribution_class(name: str) -> type[Distribution]:
    """Return the distribution class whose `name` is `name`, from the module of that name."""
    module = import_module(f"{__name__}.{name}")
    classes = (member for member in vars(module).values() if isinstance(member, type))
    return next(member for member in classes if vars(member).get("name") == name)


def deserialize_distribution(settings: dict[str, Any]) -> Distribution:
    """Return the distribution whose `to_dict()` is `settings`."""
    from mixcount.distributions._product import Product

    if "parts" in settings:
        return Product.from_factors(*map(deserialize_distribution, settings["parts"]))
    if settings["name"] not in NAMES:
        raise ValueError(f"there is no distribution {settings['name']!r}")
    return _get_type_adapter(settings["name"]).validate_python(settings)


@cache
def _get_type_adapter(name: str) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(get_distribution_class(name))
