"""Polynomial approximations of exp and log, accurate to twelve digits.

A call into the C library prevents LLVM from vectorizing a loop; these polynomials do not.
"""

import math

import numpy as np

from mixcount.numerics.jit import jit_inline

_LN2 = math.log(2)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@jit_inline
def log(x: float) -> float:
    """Return e ln 2 + 2 artanh((m - 1) / (m + 1)), for a positive normal float x = m 2^e with m near 1."""
    bits = np.float64(x).view(np.int64)
    e = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (e << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    t = s * s
    u = t * t
    series = (2 + t * (2 / 3)) + u * ((2 / 5 + t * (2 / 7)) + u * ((2 / 9 + t * (2 / 11)) + u * (2 / 13)))
    return np.int32(e) * _LN2 + s * series


@jit_inline
def exp(x: float) -> float:
    """Return 2^e times the Taylor series of exp(r), for x = e ln 2 + r <= 700. Smaller x are clipped to -600."""
    x = max(x, -600.0)
    e = np.floor(x * (1 / _LN2) + 0.5)
    r = x - e * _LN2
    t = r * r
    u = t * t
    low_order = (1 + r) + t * (1 / 2 + r * (1 / 6))
    middle_order = (1 / 24 + r * (1 / 120)) + t * (1 / 720 + r * (1 / 5040))
    high_order = (1 / 40320 + r * (1 / 362880)) + t * (1 / 3628800)
    power_of_two = np.int64((np.int32(e) + 1023) << 52).view(np.float64)
    return (low_order + u * (middle_order + u * high_order)) * power_of_two
