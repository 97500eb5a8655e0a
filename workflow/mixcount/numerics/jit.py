"""Decorators that compile with numba, using `CompileCache` for persistence."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from numba.core.ccallback import CFunc

from mixcount.numerics.cache import CompileCache
from mixcount.numerics.compiler import KernelCompiler, KernelDispatcher

_KERNEL_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, but infinities keep their IEEE semantics, for censored rows and impossible values of K.
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
    "_nrt": True,  # reference counting, which a function otherwise inherits from its first caller
}
_CALLEE_OPTIONS = _KERNEL_OPTIONS | {"no_cpython_wrapper": True}


class _CachedDispatcher(KernelDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, _KERNEL_OPTIONS)
        self._cache = CompileCache(function)

    def compile(self, sig: Any) -> Any:
        with self._cache.lock_entry(sig):
            return super().compile(sig)


def jit[F: Callable[..., Any]](function: F) -> F:
    """Return `function` compiled to release the GIL, and cached on disk if possible."""
    return cast(F, _CachedDispatcher(function))


def compile_callback(function: Callable[..., Any], signature: Any, module: Path, extra_key: str) -> CFunc:
    """Return an eagerly compiled C callback, cached until `module` or `extra_key` changes."""
    compiled = CFunc(function, (signature.args, signature.return_type), {}, {}, KernelCompiler)
    compiled._cache = cache = CompileCache(function, module, extra_key)  # type: ignore[attr-defined]
    with cache.lock_entry(signature):
        compiled.compile()
    return compiled


def jit_uncached[F: Callable[..., Any]](function: F) -> F:
    """Return a compiled `function` that only kernels can call, and that may allocate arrays."""
    return cast(F, KernelDispatcher(function, _CALLEE_OPTIONS))


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Return a compiled `function` that only kernels can call, and that neither allocates nor returns arrays.

    It is inlined, and omits reference counting, which would otherwise dominate the time of an MCMC sweep.
    """
    return cast(F, KernelDispatcher(function, _CALLEE_OPTIONS | {"_nrt": False}, inline=True))


def jit_no_refcount[F: Callable[..., Any]](function: F) -> F:
    """Return `function` compiled as by `jit_inline`, but inlined only if LLVM finds that worthwhile."""
    return cast(F, KernelDispatcher(function, _CALLEE_OPTIONS | {"_nrt": False}))
