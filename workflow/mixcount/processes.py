"""Process settings, and child processes that cannot outlive their parent."""

import gc
import io
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from mixcount.errors import MixcountError

# Each chain has a thread, so multithreaded linear algebra would oversubscribe the cores.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# pydantic would read the metadata of every installed package to find plugins.
NO_PLUGIN_ENVIRONMENT = {"PYDANTIC_DISABLE_PLUGINS": "__all__"}
# After a crash, the log is then complete and ends with a traceback.
FIT_ENVIRONMENT = (
    SINGLE_THREAD_ENVIRONMENT | NO_PLUGIN_ENVIRONMENT | {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1"}
)


def require_posix() -> None:
    """Raise a `MixcountError` on Windows, which lacks the process groups that isolate fits."""
    if sys.platform == "win32":
        raise MixcountError("mixcount does not run on Windows itself: use it inside WSL (`wsl --install`).")


def set_stdout_utf8() -> None:
    """Encode stdout as UTF-8 in any locale, so that names and ids from the user's data can be printed."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def raise_gc_threshold() -> None:
    """Collect garbage less often: by default it takes a tenth of the import time. Never call it in a user's process."""
    gc.set_threshold(100_000)


def build_module_command(name: str) -> list[str]:
    """Return the command that runs module `name`. -P excludes the working directory from `sys.path`."""
    return [sys.executable, "-P", "-m", name]


@contextmanager
def start_watchdog() -> Iterator[int]:
    """Yield the ID of a new process group, whose members are killed when the block ends or this process dies.

    Its leader reads a pipe from this process. The kernel closes the pipe when this process ends, and the leader then
    kills the group, even if its members are blocked in C code.
    """
    require_posix()
    command = ["/bin/sh", "-c", "trap '' INT TERM HUP; read _; kill -s KILL 0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as watchdog:
        try:
            yield watchdog.pid
        finally:
            signal_group(watchdog.pid, signal.SIGKILL)


@contextmanager
def start_supervised_process(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[Any]]:
    """Start `command`, and kill it and its descendants when the block ends or this process dies."""
    with (
        start_watchdog() as group_id,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=group_id, **options) as child,
    ):
        try:
            yield child
        finally:
            child.kill()  # it may have left the group


def signal_group(group_id: int, signal_number: int) -> None:
    """Signal a process group if it exists. macOS raises PermissionError for a group of only zombies."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group_id, signal_number)


def describe_exit_code(code: int) -> str:
    """Return a phrase for the `Popen.returncode` `code`, which is negative after a signal."""
    if code >= 0:
        return f"exited with code {code}"
    hint = ", perhaps because memory ran out" if code == -signal.SIGKILL else ""
    return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"
