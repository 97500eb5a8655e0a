"""A mean and a covariance in d columns as one unconstrained vector, for Metropolis and gradient updates.

With covariance = T D T', T unit lower triangular and D diagonal, the vector contains the mean (d), log D (d), and the
entries of T below its diagonal, row by row. Further entries may follow. A point x has innovations
e = inverse(T) (x - mean), which are independent, with variances D.
"""

import math

import numpy as np

from mixcount.numerics.jit import jit_inline, jit_no_refcount


def pack_moments(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return the vectors (K, d (d + 3) / 2) of `means` (K, d) and `covariances` (K, d, d)."""
    cholesky_factors = np.linalg.cholesky(covariances)
    sds = cholesky_factors.diagonal(axis1=1, axis2=2)
    return np.hstack(
        [means, 2 * np.log(sds), (cholesky_factors / sds[:, None])[:, *np.tril_indices(means.shape[1], -1)]]
    )


def unpack_moments(vectors: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the means (K, d) and the covariances' Cholesky factors (K, d, d)."""
    unit_factors = np.tile(np.eye(d), (len(vectors), 1, 1))
    unit_factors[:, *np.tril_indices(d, -1)] = vectors[:, 2 * d : d * (d + 3) // 2]
    return vectors[:, :d], unit_factors * np.exp(vectors[:, None, d : 2 * d] / 2)


@jit_inline
def get_factor_offset(d: int, j: int) -> int:
    """Return the index at which row j of T starts; for j = d, that of the further entries."""
    return 2 * d + (j * (j - 1) >> 1)


@jit_no_refcount
def compute_innovations(vector: np.ndarray, points: np.ndarray, count: int, out: np.ndarray) -> None:
    """Fill `out` with the innovations of the first `count` points (d, any)."""
    d = len(points)
    for j in range(d):
        x, e, mean = points[j], out[j], vector[j]
        for b in range(count):
            e[b] = x[b] - mean
        for h in range(j):
            previous, coefficient = out[h], vector[get_factor_offset(d, j) + h]
            for b in range(count):
                e[b] -= coefficient * previous[b]


@jit_inline
def compute_squared_mahalanobis(vector: np.ndarray, x: np.ndarray, noise: float) -> float:
    """Return x' inverse(covariance) x, with `noise` added to D, and overwrite x with inverse(T) x."""
    d, total = len(x), 0.0
    for j in range(d):
        for h in range(j):
            x[j] -= vector[get_factor_offset(d, j) + h] * x[h]
        total += x[j] * x[j] / (math.exp(vector[d + j]) + noise)
    return total


@jit_no_refcount
def add_mahalanobis_gradient(
    vector: np.ndarray, e: np.ndarray, noise: float, x_gradient: np.ndarray, gradient: np.ndarray
) -> None:
    """Add the gradient of -q / 2 in log D and T to `gradient`, and write its gradient in x to `x_gradient`.

    q is the result of `compute_squared_mahalanobis`, and `e` contains the innovations that it computed.
    """
    d = len(e)
    for j in range(d - 1, -1, -1):
        variance = math.exp(vector[d + j])
        x_gradient[j] = -e[j] / (variance + noise)
        gradient[d + j] += x_gradient[j] * x_gradient[j] * variance / 2
        for h in range(j + 1, d):
            x_gradient[j] -= vector[get_factor_offset(d, h) + j] * x_gradient[h]
        for h in range(j):
            gradient[get_factor_offset(d, j) + h] -= x_gradient[j] * e[h]


@jit_no_refcount
def apply_covariance_factor(vector: np.ndarray, x: np.ndarray, noise: float) -> None:
    """Replace x by T sqrt(D + noise) x, which maps a standard normal to one with the covariance."""
    d = len(x)
    for j in range(d):
        x[j] *= math.sqrt(math.exp(vector[d + j]) + noise)
    for j in range(d - 1, 0, -1):
        for h in range(j):
            x[j] += vector[get_factor_offset(d, j) + h] * x[h]


@jit_no_refcount
def add_outer_to_covariance(vector: np.ndarray, x: np.ndarray, scale: float) -> None:
    """Add scale x x' to the covariance, which must stay positive definite. x is overwritten."""
    d = len(x)
    for j in range(d):
        old_variance = math.exp(vector[d + j])
        new_variance = max(old_variance + scale * x[j] * x[j], 1e-14 * old_variance)
        vector[d + j] = math.log(new_variance)
        for h in range(j + 1, d):
            x[h] -= x[j] * vector[get_factor_offset(d, h) + j]
            vector[get_factor_offset(d, h) + j] += x[j] * scale / new_variance * x[h]
        scale *= old_variance / new_variance


@jit_inline
def compute_log_jacobian(vector: np.ndarray, d: int) -> float:
    """Return the log Jacobian of the map from log D and T to the covariance's lower triangle."""
    total = 0.0
    for j in range(d):
        total += (d - j) * vector[d + j]
    return total


@jit_inline
def compute_log_determinant(vector: np.ndarray, d: int) -> float:
    """Return the log determinant of the covariance, sum_j log D_j."""
    total = 0.0
    for j in range(d):
        total += vector[d + j]
    return total
