"""Progress in a log, on a terminal and from Python."""

import io
import sys
import time

import pytest

from mixcount import progress
from projects import wait_until


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def short_interval(monkeypatch):
    monkeypatch.setattr(progress, "INITIAL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setenv("TERM", "xterm")


@pytest.mark.parametrize(("stream_type", "count_text"), [(io.StringIO, "1 of 3 done"), (Terminal, "1/3")])
def test_display_shows_the_count_and_the_activity(monkeypatch, stream_type, count_text):
    monkeypatch.setattr(sys, "stderr", stream := stream_type())
    with progress.track_progress(3, "Fitting") as mark_done, progress.track_compilation():
        mark_done()
        wait_until(lambda: all(text in stream.getvalue() for text in (count_text, "compiling")), timeout=10)


def test_python_call_prints_its_status_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    with progress.show_interactive_status("fitting"):
        wait_until(lambda: "mixcount: fitting (" in stream.getvalue(), timeout=10)


def test_python_call_prints_nothing_to_a_file(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    with progress.show_interactive_status("fitting"):
        time.sleep(0.1)
    assert not stream.getvalue()
