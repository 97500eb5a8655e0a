"""Convert a PyTensor graph to a numba function that compiles quickly and can be cached."""

from collections.abc import Callable, Hashable
from typing import Any
from unittest.mock import patch

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.graph import Apply, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.link.numba.dispatch import basic
from pytensor.tensor.basic import Split
from pytensor.tensor.math import Sum

from mixcount.numerics.jit import jit_uncached

_functions_by_key: dict[Hashable, Callable[..., Any]] = {}


def convert_graph(inputs: list[Any], outputs: list[Any]) -> Callable[..., Any]:
    """Return a function from `inputs` to the tuple of `outputs`, which only kernels can call."""
    rewritten: Any = rewrite_graph(
        outputs, include=(), custom_rewrite=dfs_rewriter(_replace_digamma), clone=True
    )
    with patch.object(basic, "numba_funcify_ensure_cache", _convert_operation):
        return jit_uncached(pytensor.function(inputs, rewritten, mode="NUMBA").vm.jit_fn.py_func)


def _convert_operation(op: Any, node: Apply | None = None, **kwargs: Any) -> tuple[Callable[..., Any], None]:
    """Return one numba function for all equal operations, and no key for PyTensor's own cache.

    PyTensor creates a function for each node, down to each scalar product, and numba would compile every one.
    """
    if isinstance(op, Split) and op.axis == 0:
        return _split_rows, None
    if isinstance(op, Sum) and op.axis == (1,) and node and node.inputs[0].type.ndim == 2:
        return _sum_rows, None
    function, key = basic.numba_funcify_and_cache_key(op, node=node, **kwargs)
    if node is not None and key is not None:
        input_types = (variable.type for variable in node.inputs)
        function = _functions_by_key.setdefault((key, *input_types), function)
    return function, None


@node_rewriter([pt.psi])
def _replace_digamma(_: Any, node: Apply) -> list[Any]:
    """Return a central difference of log Gamma, since PyTensor's digamma is not a function that numba can cache.

    The error is about 1e-9, and an error in the gradient does not change the stationary distribution of NUTS.
    """
    x: Any = node.inputs[0]
    return [(pt.gammaln(x + 1e-5) - pt.gammaln(x - 1e-5)) / 2e-5]


@jit_uncached
def _split_rows(values: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Return consecutive parts of `values`. PyTensor's version makes numba compile string formatting for its errors."""
    parts, start = [], 0
    for size in sizes:
        parts.append(values[start : start + size])
        start += size
    return parts


@jit_uncached
def _sum_rows(matrix: np.ndarray) -> np.ndarray:
    """Return the sum of each row. PyTensor's version makes numba compile a general transpose, with sets and a sort."""
    sums = np.zeros(len(matrix))
    for i in range(len(matrix)):
        for value in matrix[i]:
            sums[i] += value
    return sums
