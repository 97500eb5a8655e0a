"""In-place arithmetic on small matrices, for which the overhead of a LAPACK call exceeds the computation."""

import math

import numpy as np

from mixcount.numerics.jit import jit_inline, jit_no_refcount

# The lower bound on a pivot, relative to its diagonal entry. Roundoff can make a pivot zero or negative.
MIN_RELATIVE_PIVOT = 1e-14


@jit_inline
def factorize_cholesky_row(a: np.ndarray, i: int) -> float:
    """Return the pivot L[i, i]^2, and overwrite a[i, :i] with L[i, :i]. The earlier rows of `a` must contain L."""
    residual = 0.0
    for j in range(i + 1):
        residual = a[i, j]
        for k in range(j):
            residual -= a[i, k] * a[j, k]
        if j < i:
            a[i, j], a[j, i] = residual / a[j, j], 0.0
    return residual


@jit_inline
def factorize_cholesky(a: np.ndarray) -> None:
    """Replace a symmetric matrix, of which the lower triangle is read, by its Cholesky factor L, with L L' = a."""
    for i in range(len(a)):
        a[i, i] = math.sqrt(max(factorize_cholesky_row(a, i), MIN_RELATIVE_PIVOT * a[i, i]))


@jit_no_refcount
def solve_lower(cholesky_factor: np.ndarray, x: np.ndarray) -> None:
    """Replace x by the solution v of L v = x."""
    for i in range(len(x)):
        for k in range(i):
            x[i] -= cholesky_factor[i, k] * x[k]
        x[i] /= cholesky_factor[i, i]


@jit_no_refcount
def solve_transposed(cholesky_factor: np.ndarray, x: np.ndarray) -> None:
    """Replace x by the solution v of L' v = x."""
    for i in range(len(x) - 1, -1, -1):
        for k in range(i + 1, len(x)):
            x[i] -= cholesky_factor[k, i] * x[k]
        x[i] /= cholesky_factor[i, i]


@jit_no_refcount
def add_outer(a: np.ndarray, x: np.ndarray, scale: float) -> None:
    """Add scale x x' to a."""
    for i in range(len(x)):
        for j in range(len(x)):
            a[i, j] += scale * x[i] * x[j]


@jit_no_refcount
def assign_scaled(a: np.ndarray, b: np.ndarray, scale: float) -> None:
    """Set a to scale b."""
    for i in range(len(a)):
        for j in range(len(a)):
            a[i, j] = scale * b[i, j]


@jit_no_refcount
def draw_wishart(
    rng: np.random.Generator, df: float, cholesky_factor: np.ndarray, out: np.ndarray, x: np.ndarray
) -> None:
    """Fill `out` with a draw from Wishart(df, inverse(L L')) by Bartlett's decomposition. `x` (d,) is workspace."""
    assign_scaled(out, cholesky_factor, 0.0)
    for j in range(len(x)):
        for i in range(len(x)):
            x[i] = rng.standard_normal() if i > j else 0.0
        x[j] = math.sqrt(2.0 * rng.standard_gamma((df - j) / 2))
        solve_transposed(cholesky_factor, x)
        add_outer(out, x, 1.0)
