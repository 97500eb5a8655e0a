"""Progress display: a spinner or bar on a terminal, and plain lines in a log.

Each display appends the current activity, such as compilation, which any layer may set. Workers forward theirs.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from mixcount.formatting import sanitize_text

if TYPE_CHECKING:
    from rich.progress import ProgressColumn

MAX_LOGGED_JOBS = 20  # up to this many, a log gets a line for each job
INITIAL_INTERVAL_SECONDS = 5.0
MAX_INTERVAL_SECONDS = 60.0


_activity = ""
_activity_listeners: list[Callable[[str], None]] = []


def set_activity(text: str) -> None:
    """Make `text` the activity that displays show, or show none if it is empty."""
    global _activity
    _activity = text
    for listener in _activity_listeners:
        listener(text)


def add_activity_listener(listener: Callable[[str], None]) -> None:
    """Call `listener` with each new activity."""
    _activity_listeners.append(listener)


@contextmanager
def track_activity(text: str) -> Iterator[None]:
    """Make `text` the activity during the block."""
    previous_activity = _activity
    set_activity(text)
    try:
        yield
    finally:
        set_activity(previous_activity)


def track_compilation() -> AbstractContextManager[None]:
    """Return the context for `wrap_compilation`, which announces that numba is compiling."""
    return track_activity("compiling code for its first use")


def show_spinner(text: str) -> AbstractContextManager[object]:
    """Return a context that shows `text`: with a spinner on a terminal, and periodically in a log."""
    return _show_on_terminal(text) if sys.stderr.isatty() else _log_periodically(lambda: text)


def show_interactive_status(text: str) -> AbstractContextManager[object]:
    """Return a context for Python calls, which prints `text` periodically, but only on a terminal or in a notebook."""
    is_interactive = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return _log_periodically(lambda: f"mixcount: {text}") if is_interactive else nullcontext()


@contextmanager
def track_progress(total: int, text: str) -> Iterator[Callable[..., None]]:
    """Yield a callback for each completed job, which takes an optional job name."""
    if not sys.stderr.isatty():
        done_count = 0

        def mark_done(name: str = "") -> None:
            nonlocal done_count
            done_count += 1
            if name and total <= MAX_LOGGED_JOBS:
                print(f"[{done_count}/{total}] {sanitize_text(name)}", file=sys.stderr, flush=True)

        with _log_periodically(lambda: f"{text}, {done_count:,} of {total:,} done"):
            yield mark_done
    else:
        with _show_on_terminal(text, total) as advance:
            yield advance


@contextmanager
def _show_on_terminal(text: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show `text`, with a bar if `total` is given, and yield a callback that advances the bar."""
    from rich import progress
    from rich.console import Console

    class ActivityText:
        def __rich__(self) -> str:
            return _activity

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns: list[ProgressColumn] = [progress.SpinnerColumn(), progress.TextColumn(text)]
    if total is not None:
        columns += [progress.BarColumn(20), progress.MofNCompleteColumn()]
    columns += [progress.TimeElapsedColumn(), progress.RenderableColumn(ActivityText())]
    with progress.Progress(*columns, console=console, transient=True) as display:
        task = display.add_task(text, total=total)
        yield lambda *_: display.advance(task)


@contextmanager
def _log_periodically(get_status: Callable[[], str]) -> Iterator[None]:
    """Print `get_status()` during the block, at intervals that double up to `MAX_INTERVAL_SECONDS`."""
    stop_event = threading.Event()
    start = time.monotonic()

    def print_status() -> None:
        interval = INITIAL_INTERVAL_SECONDS
        while not stop_event.wait(interval):
            status = f"{get_status()}: {_activity}" if _activity else get_status()
            print(f"{status} ({time.monotonic() - start:.0f} s)", file=sys.stderr, flush=True)
            interval = min(2 * interval, MAX_INTERVAL_SECONDS)

    threading.Thread(target=print_status, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


@contextmanager
def show_progress(expected: Mapping[str, Path], text: str = "Fitting") -> Iterator[Callable[[], None]]:
    """Yield a function that updates the display. Each named job is done once its file has been written."""
    initial_mtimes = {name: _get_mtime_ns(file) for name, file in expected.items()}
    with track_progress(len(expected), text) as mark_done:

        def update_progress() -> None:
            for name, initial_mtime in list(initial_mtimes.items()):
                if _get_mtime_ns(expected[name]) not in (initial_mtime, None):
                    del initial_mtimes[name]
                    mark_done(name)

        yield update_progress


def _get_mtime_ns(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except FileNotFoundError:
        return None
