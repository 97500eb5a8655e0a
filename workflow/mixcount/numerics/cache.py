"""A persistent cache of compiled code, in the user's cache directory.

numba's built-in cache misses changes in the files that a function imports, and fails on a corrupt file or a full disk.
Here each compilation is one file with a checksum, named by a hash of all its inputs. An unreadable entry is
recompiled and rewritten, and a failed write is ignored.
"""

import hashlib
import inspect
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from mixcount.imports import find_dependencies, read_source
from mixcount.numerics.records import RecordReference
from mixcount.paths import PACKAGE

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_LOCK_TIMEOUT_SECONDS = 120  # longer than a compilation, in case the process that holds the lock is suspended
_COMPILER_IMPORT = re.compile(rb"^(from|import) (numba|[\w.]*\.jit)\b", re.MULTILINE)


class CompileCache(caching.NullCache):
    """The compilations of one function, which may also depend on another `module` and on an `extra_key`."""

    def __init__(self, function: Callable[..., Any], module: Path | None = None, extra_key: str = "") -> None:
        self.function, self.extra_key = function, extra_key
        self.modules = frozenset([Path(function.__code__.co_filename), *([module] if module else [])])
        # Read the sources as they were imported: they may be edited before the first call.
        _hash_kernel_sources(self.modules)

    @contextmanager
    def lock_entry(self, sig: Any) -> Iterator[None]:
        """Wait while another process compiles the signature `sig`, and make others wait for this one.

        The lock only saves work, so the block also runs if it cannot be acquired.
        """
        with global_compiler_lock, ExitStack() as stack:
            with suppress(OSError):
                if not (file := self._get_cache_path(sig)).exists():
                    from filelock import FileLock

                    lock_file = file.parent.with_name("locks") / file.name
                    stack.enter_context(FileLock(lock_file, timeout=_LOCK_TIMEOUT_SECONDS))
            yield

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached compilation for the signature `sig`, or None."""
        # Machine code needs only numba's runtime. `target_context.refresh()` would also import its whole compiler.
        rtsys.initialize(target_context)
        with suppress(OSError):
            stored = self._get_cache_path(sig).read_bytes()
            if stored[:_CHECKSUM_BYTES] == hashlib.sha256(stored[_CHECKSUM_BYTES:]).digest():
                return compiler.CompileResult._rebuild(
                    target_context, *pickle.loads(stored[_CHECKSUM_BYTES:])
                )
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Write the compilation `cres` atomically, unless it contains addresses that are valid only in this process."""
        # This generates the machine code, and so finds those addresses.
        code = serialize.dumps(cres._reduce())
        if cres.library.has_dynamic_globals or cres.lifted:
            return
        with suppress(OSError):
            file = self._get_cache_path(sig)
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=file.parent) as directory:
                temporary_file = Path(directory, file.name)
                temporary_file.write_bytes(hashlib.sha256(code).digest() + code)
                temporary_file.replace(file)

    def _get_cache_path(self, sig: Any) -> Path:
        function, codegen = self.function, cpu_target.target_context.codegen()
        # The file that defines a record type is a dependency even if not imported: it has that type's overloads.
        modules = self.modules | set(_iterate_record_files(getattr(sig, "args", sig)))
        key = (
            _hash_kernel_sources(modules),
            (function.__module__, function.__qualname__, function.__code__.co_firstlineno, str(sig)),
            [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            (sys.version_info[:2], numba.__version__, np.__version__, codegen.magic_tuple(), self.extra_key),
            numba.config.BOUNDSCHECK,  # type: ignore[attr-defined]
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return platformdirs.user_cache_path("mixcount") / "compiled" / f"{function.__name__}-{digest}"


def find_kernel_sources(modules: Iterable[Path]) -> set[Path]:
    """Return `modules` and their transitive imports from the top-level packages that contain compiled code.

    Imports from other packages serve only the kernels' Python callers, so editing those recompiles nothing.
    """
    return find_dependencies(modules, lambda file: _has_kernels(PACKAGE / file.parts[len(PACKAGE.parts)]))


@cache
def _hash_kernel_sources(modules: frozenset[Path]) -> list[bytes]:
    return sorted(hashlib.sha256(read_source(file)).digest() for file in find_kernel_sources(modules))


@cache
def _has_kernels(package: Path) -> bool:
    return any(_COMPILER_IMPORT.search(read_source(file)) for file in package.rglob("[!.]*.py"))


def _iterate_record_files(arguments: Iterable[Any]) -> Iterator[Path]:
    """Yield the files that define the named tuples among the numba types `arguments`."""
    for argument in arguments:
        if isinstance(argument, RecordReference):
            yield from _iterate_record_files([argument.tuple_type])
        if isinstance(argument, types.NamedTuple | types.NamedUniTuple):
            yield Path(inspect.getfile(argument.instance_class))
        if isinstance(argument, types.BaseTuple):
            yield from _iterate_record_files(argument)  # type: ignore[arg-type]
