"""The compile cache never serves stale or corrupt code, and its failures are not fatal."""

import errno
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from filelock import FileLock

from mixcount import imports
from mixcount.numerics import cache
from mixcount.numerics.jit import jit


def double_value(x):
    return 2 * x


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda name: tmp_path)
    return tmp_path / "compiled"


def is_cache_hit():
    function = jit(double_value)
    assert function(21) == 42
    return bool(function.stats.cache_hits)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:2000] + bytes(200) + content[2200:],
    ],
)
def test_a_corrupt_entry_is_rewritten(cache_directory, corrupt):
    assert not is_cache_hit()
    (file,) = cache_directory.iterdir()
    file.write_bytes(corrupt(file.read_bytes()))
    assert [is_cache_hit(), is_cache_hit()] == [False, True]


def test_a_full_disk_is_not_fatal(cache_directory, monkeypatch):
    def raise_disk_full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert [is_cache_hit(), is_cache_hit()] == [False, False]
    assert not list(cache_directory.iterdir())


def test_a_locked_entry_is_awaited_instead_of_compiled(cache_directory):
    assert not is_cache_hit()
    (file,) = cache_directory.iterdir()
    content = file.read_bytes()
    file.unlink()
    with ThreadPoolExecutor() as pool:
        with FileLock(cache_directory.with_name("locks") / file.name):
            future = pool.submit(is_cache_hit)
            assert not wait([future], timeout=0.5).done
            file.write_bytes(content)
        assert future.result()


def test_a_failure_to_create_the_directory_is_not_fatal(cache_directory):
    cache_directory.write_text("not a directory")
    assert not is_cache_hit()


@pytest.mark.parametrize(
    "line",
    [
        "from mixcount.mcmc import other as family",
        "from mixcount.mcmc.other import (\n    LANES,\n)",
        "import mixcount.mcmc.other",
        "from . import other",
        "from . import (  # (a comment)\n    other,\n)",
        "from .other import *",
        "import os; from mixcount.mcmc import \\\n    other",
        "from ..mcmc.other import LANES",
        "def import_lazily():\n    from mixcount.mcmc import other",
    ],
)
def test_every_form_of_import_is_followed(tmp_path, monkeypatch, line):
    package = tmp_path / "mixcount"
    files = {
        "mcmc/kernel.py": f"import numba\nfrom mixcount.report.page import write\n{line}",
        "mcmc/other.py": "from mixcount.mcmc import kernel\nfrom mixcount.model import SHAPE",
        "model/__init__.py": "SHAPE = 2",
        "model/compiled.py": "from mixcount.numerics.jit import jit",
        "mcmc/unrelated.py": "",
        "report/page.py": "",
    }
    for name, text in files.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    monkeypatch.setattr(cache, "PACKAGE", package)
    monkeypatch.setattr(imports, "PACKAGE", package)
    expected = {package / name for name in list(files)[:3]}
    assert cache.find_kernel_sources([package / "mcmc/kernel.py"]) == expected
