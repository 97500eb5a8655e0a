"""The model's machine code, which is stored in the user's cache directory, and one NUTS run on it.

PyMC takes tens of seconds to build the model. The two C callbacks that nutpie needs refer to it only through
`_evaluate_model`, which numba resolves only on a cache miss, so a run with a warm cache never imports PyMC.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numba
import numpy as np
import nutpie
import pyarrow
from numba import types
from numba.extending import overload
from nutpie.compile_pymc import CompiledPyMCModel

from mixcount.numerics.jit import compile_callback

_ARRAY = types.CPointer(types.double)
_RECOVERABLE_ERROR = 3  # the return code on which nutpie records a divergence and continues


@dataclass(frozen=True)
class NutsResult:
    """The output of one chain after tuning."""

    draws: np.ndarray  # (draws, length); see `layout`
    last_point: np.ndarray  # the unconstrained position of the last draw
    diverged: np.ndarray  # (draws,)
    gradient_counts: np.ndarray  # (tuning steps + draws,) the gradient evaluations of each iteration


def _evaluate_model(d: int, function_index: int, point: np.ndarray, inputs: np.ndarray) -> Any:
    """In compiled code, return `model.compile_functions(d)[function_index](point, inputs)`."""


@cache
def _load_model_functions(d: int) -> tuple[Callable[..., Any], ...]:
    """Import PyMC, and return the model's compiled functions for d columns."""
    from mixcount.mcmc.stick_breaking.model import compile_functions

    return compile_functions(d)


@overload(_evaluate_model, prefer_literal=True, inline="always")
def _resolve_model_function(d, function_index, point, inputs):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    function = _load_model_functions(d.literal_value)[function_index.literal_value]
    return lambda d, function_index, point, inputs: function(point, inputs)


@cache
def compile_callbacks(d: int) -> tuple[Any, Any]:
    """Return nutpie's two C callbacks: the log density with its gradient, and the expansion of a point to a draw."""

    def evaluate_log_density(
        size: int, point: Any, gradient_out: Any, log_density_out: Any, inputs: Any
    ) -> int:
        value, gradient = _evaluate_model(
            d, 0, numba.carray(point, size), numba.carray(inputs, int(inputs[0]))
        )
        log_density_out[0], total = value.item(), value.item()
        for i in range(len(gradient)):
            gradient_out[i] = gradient[i]
            total += gradient[i]
        return 0 if np.isfinite(total) else _RECOVERABLE_ERROR

    def expand_point(size: int, length: int, point: Any, out: Any, inputs: Any) -> int:
        (draw,) = _evaluate_model(d, 1, numba.carray(point, size), numba.carray(inputs, int(inputs[0])))
        for i in range(len(draw)):
            out[i] = draw[i]
        for i in range(length - len(draw)):
            out[len(draw) + i] = point[i]
        return 0

    cache_key = repr([d, *map(metadata.version, ("pymc", "pytensor"))])
    model_path, integer = Path(__file__).with_name("model.py"), types.int64
    return (
        compile_callback(
            evaluate_log_density, integer(integer, _ARRAY, _ARRAY, _ARRAY, _ARRAY), model_path, cache_key
        ),
        compile_callback(
            expand_point, integer(integer, integer, _ARRAY, _ARRAY, _ARRAY), model_path, cache_key
        ),
    )


def run_nuts(
    d: int,
    inputs: np.ndarray,
    initial_point: np.ndarray,
    seed: int,
    tuning_steps: int,
    draw_count: int,
    target_accept: float,
) -> NutsResult:
    """Tune and run one chain of nutpie's NUTS, which releases the GIL, and return its draws after tuning."""
    log_density_callback, expand_callback = compile_callbacks(d)
    stick_count = int(inputs[1])
    draw_length = 1 + stick_count * (d + 1) * (d + 2) // 2
    # nutpie reads the fields that remain None only to convert to ArviZ and to replace the data.
    model_fields: dict[str, Any] = dict.fromkeys(field.name for field in fields(CompiledPyMCModel)) | {
        "compiled_logp_func": log_density_callback,
        "compiled_expand_func": expand_callback,
        "initial_point_func": lambda seed: initial_point,
        "user_data": inputs,
        "_n_dim": len(initial_point),
        "n_expanded": draw_length + len(initial_point),
        "shape_info": (["draw"], None, [(draw_length + len(initial_point),)]),
    }
    trace = nutpie.sample(
        CompiledPyMCModel(**model_fields),
        tune=tuning_steps,
        draws=draw_count,
        chains=1,
        cores=1,
        seed=seed,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,  # a blocking call would suppress KeyboardInterrupt
        target_accept=target_accept,
        maxdepth=6,
        # A stick alternates between occupied and empty, so the mass matrix is estimated over one long window.
        mass_matrix_switch_freq=max(tuning_steps, 1),
    ).wait()
    (table,), (stats,) = trace.get_arrow_trace()
    values = np.array(pyarrow.array(table.column("draw")).flatten())
    rows = values.reshape(tuning_steps + draw_count, -1)[tuning_steps:]
    return NutsResult(
        draws=rows[:, :draw_length],
        last_point=rows[-1, draw_length:],
        diverged=stats.column("diverging").to_numpy()[tuning_steps:],
        gradient_counts=stats.column("n_steps").to_numpy(),
    )
