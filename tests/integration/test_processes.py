"""Process groups on other platforms."""

import os
import sys

import pytest

from mixcount import cli
from mixcount.processes import start_supervised_process


def test_permission_error_for_a_group_of_zombies_on_macos_is_ignored(monkeypatch):
    real_killpg = os.killpg

    def kill_group_and_raise(group_id, signal_number):
        real_killpg(group_id, signal_number)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", kill_group_and_raise)
    with start_supervised_process(["sleep", "600"]) as child:
        pass
    assert child.returncode < 0


def test_windows_gets_a_one_line_error_that_names_wsl(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"^Error: [^\n]*WSL[^\n]*$"):
        patch.setattr(sys, "platform", "win32")
        cli.main()
