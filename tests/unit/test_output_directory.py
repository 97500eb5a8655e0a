"""The lock on the output directory."""

import fcntl
import os

import pytest

from mixcount.errors import MixcountError
from mixcount.execution.output_directory import OutputDirectory


def test_lock_file_is_open_for_writing_as_nfs_requires(tmp_path):
    with OutputDirectory(tmp_path).acquire_lock() as lock:
        assert fcntl.fcntl(lock, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY


def test_lock_is_exclusive_until_it_is_closed(tmp_path):
    output = OutputDirectory(tmp_path)
    with output.acquire_lock(), pytest.raises(MixcountError, match="Another run"):
        output.acquire_lock()
    output.acquire_lock().close()
