"""Format pydantic's errors as one line, for the config and for the options of commands and backends."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from mixcount.errors import MixcountError


def validate_model[Model: BaseModel](model: type[Model], values: Any, source: str) -> Model:
    """Return `values` as a `model`, or raise a `MixcountError` that names `source` and each invalid key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        messages = (_format_error(model, details) for details in error.errors())
        raise MixcountError(f"{source}: {'; '.join(messages)}.") from None


def _format_error(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    location = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{location} is missing"
    if error["type"] == "extra_forbidden":
        keys = _list_valid_keys(model, error["loc"][:-1])
        matches = difflib.get_close_matches(str(error["loc"][-1]), keys, n=1)
        hint = f"did you mean {matches[0]}?" if matches else f"the keys are {', '.join(keys)}"
        return f"unknown key {location} ({hint})"
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] != "value_error" and not isinstance(error["input"], dict | list):
        message += f", not {error['input']!r}"
    return f"{location}: {message}" if location else message


def _list_valid_keys(model: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    """Return the field names of the nested model at `path`, whose elements are field names, dict keys and indices."""
    elements = iter(path)
    for element in elements:
        if field := model.model_fields.get(str(element)):
            model = next(_find_nested_models(field.annotation), model)
            if field.annotation is not model:  # a container, so the next element is its key or index
                next(elements, None)
    return list(model.model_fields)


def _find_nested_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if type_arguments := get_args(annotation):
        for argument in type_arguments:
            yield from _find_nested_models(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
