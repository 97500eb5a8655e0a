"""Whitening matrices W = inverse(L) of covariances L L'. Zeros are skipped, so a diagonal matrix costs d^2, not d^3."""

import math

import numpy as np

from mixcount.numerics.jit import jit_no_refcount
from mixcount.numerics.matrices import factorize_cholesky_row


@jit_no_refcount
def factorize_row(covariance: np.ndarray, i: int, cholesky: np.ndarray) -> float:
    """Fill `cholesky[i, :i]` from `covariance` (d * d,), and return the variance of column i given the earlier ones."""
    d, row, is_correlated = len(cholesky), cholesky[i], False
    for j in range(i + 1):
        row[j] = covariance[i * d + j]
        is_correlated |= j < i and row[j] != 0
    return factorize_cholesky_row(cholesky, i) if is_correlated else row[i]


@jit_no_refcount
def invert_cholesky(covariance: np.ndarray, out: np.ndarray) -> float:
    """Fill the lower triangle of `out` with W for `covariance` (d * d,); return log det(L L'), or NaN if singular."""
    d, log_det = len(out), 0.0
    for i in range(d):
        conditional_variance = factorize_row(covariance, i, out)
        if not conditional_variance > 0:
            return math.nan
        out[i, i] = math.sqrt(conditional_variance)
        log_det += math.log(conditional_variance)
    for i in range(d):
        row, inverse_pivot = out[i], 1 / out[i, i]
        for h in range(i):
            coefficient, row[h] = row[h] * inverse_pivot, 0.0
            for j in range(h + 1 if coefficient != 0 else 0):
                row[j] -= coefficient * out[h, j]
        row[i] = inverse_pivot
    return log_det


@jit_no_refcount
def add_lower_outer(matrix: np.ndarray, vector: np.ndarray, scale: float, size: int) -> None:
    """Add scale v v' to the lower triangle of `matrix`, where v = `vector[:size]`."""
    for a in range(size):
        coefficient = scale * vector[a]
        for b in range(a + 1 if coefficient != 0 else 0):
            matrix[a, b] += coefficient * vector[b]


@jit_no_refcount
def compute_precision(whitening: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the inverse W'W of the covariance, where W is the lower triangle of `whitening`."""
    for j in range(len(whitening)):
        for h in range(j + 1):
            out[j, h] = 0.0
        add_lower_outer(out, whitening[j], 1.0, j + 1)
    for j in range(len(whitening)):
        for h in range(j):
            out[h, j] = out[j, h]


@jit_no_refcount
def compute_dot(first: np.ndarray, second: np.ndarray, size: int) -> float:
    """Return the inner product of the first `size` entries of two vectors."""
    total = 0.0
    for j in range(size):
        total += first[j] * second[j]
    return total
