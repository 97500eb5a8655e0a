"""Finding backend files."""

import importlib
from pathlib import Path

import pytest

from mixcount.backends.discovery import discover_backends
from mixcount.errors import MixcountError
from mixcount.paths import PROJECT_MARKER


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("backends").mkdir()


def test_local_backends_are_discovered_only_in_a_project():
    shipped_names = set(discover_backends())
    for name in ("local", "_helper"):
        Path(f"backends/{name}.py").touch()
    assert set(discover_backends()) == shipped_names
    with pytest.raises(ModuleNotFoundError, match="local"):
        importlib.import_module("mixcount.backend_modules.local")
    Path(PROJECT_MARKER).touch()
    assert set(discover_backends()) == shipped_names | {"local"}


def test_local_backend_cannot_shadow_a_built_in_one():
    Path(PROJECT_MARKER).touch()
    Path("backends/mclust.py").touch()
    with pytest.raises(MixcountError, match="name of a built-in"):
        discover_backends()
