"""A hook around numba's lazy compilation, which can start at any call of a kernel."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from numba.core import event


def wrap_compilation(context: Callable[[], AbstractContextManager[Any]]) -> AbstractContextManager[Any]:
    """Return a context manager within which numba enters `context()` to compile code or to load it from the cache."""
    return event.install_listener("numba:compiler_lock", _CompilationListener(context))


class _CompilationListener(event.Listener):
    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._context, self._exit_stack, self._depth = context, ExitStack(), 0

    def on_start(self, event: event.Event) -> None:
        if not self._depth:  # the compilations of callees are nested in that of their caller
            self._exit_stack.enter_context(self._context())
        self._depth += 1

    def on_end(self, event: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self._exit_stack.close()
