"""Static dispatch on a record's type in compiled code, with no cost at run time."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import lower_builtin, type_callable


def dispatch_on_record(declared: Callable[..., Any]) -> Callable[..., Any]:
    """Return `declared`, registered so that kernels dispatch it on the type of its first argument.

    The implementation is the compiled function of the same name in the module that defines that type.
    """

    def get_implementation(record: Any) -> Any:
        return getattr(sys.modules[record.instance_class.__module__], declared.__name__)

    @type_callable(declared)
    def build_typer(context: Any) -> Callable[..., Any]:
        def infer_signature(*arguments: Any) -> Any:
            return context.resolve_function_type(
                types.Dispatcher(get_implementation(arguments[0])), arguments, {}
            )

        infer_signature.pysig = inspect.signature(declared)  # type: ignore[attr-defined]
        return infer_signature

    @lower_builtin(declared, types.VarArg(types.Any))
    def lower_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        dispatcher = types.Dispatcher(get_implementation(signature.args[0]))
        return context.get_function(dispatcher, signature)(builder, arguments)

    return declared
