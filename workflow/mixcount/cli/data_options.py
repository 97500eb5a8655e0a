"""The command-line data options, generated from the fields of `DataOptions`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Literal, get_args, get_origin

from typer import Option

from mixcount.io.options import DataOptions

Command = Callable[..., None]


def add_data_options(command: Command) -> Command:
    """Return `command` with every data option inserted after its context and its first argument.

    It receives them as `**data`.
    """
    signature = inspect.signature(command)
    context, first, *rest = (
        parameter
        for parameter in signature.parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD
    )
    rest = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in rest]
    data_parameters = map(_build_option_parameter, DataOptions.model_fields)
    command.__signature__ = signature.replace(parameters=[context, first, *data_parameters, *rest])  # type: ignore[attr-defined]
    return command


def _build_option_parameter(name: str) -> inspect.Parameter:
    """Return the parameter of the option `name`. Its default is None, so that the config's value applies."""
    field = DataOptions.model_fields[name]
    value_type = field.annotation
    if type(None) in get_args(value_type):
        value_type = get_args(value_type)[0]
    metavar = field.title
    if get_origin(value_type) is Literal:  # pydantic checks the choice, as it does in a config
        value_type, metavar = str, "|".join(get_args(value_type))
    option = Option("--" + name.replace("_", "-"), metavar=metavar, help=field.description)
    annotation = Annotated[value_type | None, option]  # type: ignore[valid-type, operator]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
