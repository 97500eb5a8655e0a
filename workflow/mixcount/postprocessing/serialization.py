"""Encode the parts of a grouped mixture as arrays that load without pickle."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from mixcount.model.mixture import Mixture

_get_type_adapter = cache(TypeAdapter)  # building one takes several milliseconds


def encode_json(value: Any, schema: Any) -> np.ndarray:
    """Return `value`, whose type is `schema`, as a scalar array of JSON bytes. NaN and infinity are kept."""
    return np.array(json.dumps(_get_type_adapter(schema).dump_python(value)).encode())


def decode_json(array: np.ndarray, schema: Any) -> Any:
    """Return the value of type `schema` that `encode_json` encoded."""
    return _get_type_adapter(schema).validate_python(json.loads(array.item()))


def encode_mixture(prefix: str, mixture: Mixture) -> dict[str, np.ndarray]:
    """Return the arrays of `mixture`, with `prefix` before their names."""
    return {f"{prefix}_{name}": array for name, array in mixture.to_arrays().items()}


def decode_mixture(prefix: str, arrays: Mapping[str, np.ndarray]) -> Mixture:
    """Return the mixture that `encode_mixture` encoded under `prefix`."""
    return Mixture.from_arrays(
        *(arrays[f"{prefix}_{name}"] for name in ("settings", "weights", "parameters"))
    )
