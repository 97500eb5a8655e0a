"""Maximum-likelihood covariances from the components' scatter matrices, under a constraint."""

import math
from typing import Literal

import numpy as np

from mixcount.distributions._base import ParameterCount
from mixcount.distributions._whitening import compute_dot, compute_precision, factorize_row, invert_cholesky
from mixcount.numerics.jit import jit, jit_no_refcount

Covariance = Literal[
    "common", "proportional", "free", "common-diagonal", "proportional-diagonal", "diagonal", "low-rank"
]
COMMON = 0
PROPORTIONAL = 1
FREE = 2
# How the components share a covariance, and whether it is diagonal. Low-rank ones are proportional.
STRUCTURES: dict[Covariance, tuple[int, bool]] = {
    "common": (COMMON, False),
    "proportional": (PROPORTIONAL, False),
    "free": (FREE, False),
    "common-diagonal": (COMMON, True),
    "proportional-diagonal": (PROPORTIONAL, True),
    "diagonal": (FREE, True),
    "low-rank": (PROPORTIONAL, False),
}
_DEGENERATE_VARIANCE = 1e-14  # of the data's variance; below it rounding error dominates
_FACTOR_ANALYSIS_ITERATIONS = 2  # in each M-step


def count_normal_parameters(covariance: Covariance, d: int, rank: int) -> ParameterCount:
    """Return the number of free parameters in the means and covariances of `d` columns."""
    sharing, is_diagonal = STRUCTURES[covariance]
    entry_count = d if is_diagonal else d * (d + 1) // 2
    if covariance == "low-rank":
        entry_count = d * (rank + 1) - rank * (rank - 1) // 2
    # A covariance has a finite expected inverse, and so predicts new rows, from its dimension plus 2 rows on.
    # A multiple of one needs less: three rows in one column, and two in many.
    if sharing == FREE:
        return ParameterCount(0, d + entry_count, (1 if is_diagonal else d) + 2)
    return (
        ParameterCount(entry_count, d, 0)
        if sharing == COMMON
        else ParameterCount(entry_count - 1, d + 1, 1.5 + 1 / d)
    )


@jit
def center_sums(sums: np.ndarray, parameters: np.ndarray) -> None:
    """Move each location to the weighted mean of x, and center the sums of the products of x and w about their means.

    `sums[k, :d, :d]` is then the whole scatter matrix, and `sums[k, d + 1, d]` is still the component's size.
    """
    d = sums.shape[1] - 2
    for k in range(len(sums)):
        totals, w_mean = sums[k, d], sums[k, d + 1, d] / sums[k, d, d]
        for j in range(d):
            shift = totals[j] / totals[d]
            parameters[k, j] += shift
            sums[k, d + 1, j] -= w_mean * totals[j]
            for h in range(j + 1):
                sums[k, j, h] = sums[k, h, j] = sums[k, j, h] - shift * totals[h]
        sums[k, d + 1, d + 1] = max(sums[k, d + 1, d + 1] - w_mean * sums[k, d + 1, d], 1e-12 * totals[d])


@jit
def estimate_covariances(
    sums: np.ndarray, sharing: int, is_diagonal: bool, floor: np.ndarray, parameters: np.ndarray
) -> None:
    """Overwrite the covariances in `parameters` with the maximum-likelihood ones, after `center_sums`.

    For proportional covariances, the common matrix and its multipliers are updated in turn from their current values.
    """
    component_count, d = len(sums), len(floor)
    pooled, multipliers, matrices = np.empty(d * d), np.empty(component_count), np.empty((2, d, d))
    whitening, precision = matrices[0], matrices[1]
    for k in range(component_count):
        multipliers[k] = parameters[k, d] if sharing == PROPORTIONAL and parameters[k, d] > 0 else 1.0
    min_multiplier = math.inf  # above which a component's variances are above the floor
    if sharing == COMMON:
        _pool_scatters(sums, multipliers, is_diagonal, pooled)
        apply_variance_floor(pooled, floor, 1.0, whitening)
        min_multiplier = 0.0
    for _ in range(2 if sharing == PROPORTIONAL else 0):
        _pool_scatters(sums, multipliers, is_diagonal, pooled)
        apply_variance_floor(pooled, floor, 0.0, whitening)
        log_det, min_multiplier = invert_cholesky(pooled, whitening), 0.0
        compute_precision(whitening, precision)
        for j in range(d):
            min_multiplier = max(min_multiplier, max(floor[j], _DEGENERATE_VARIANCE) * whitening[j, j] ** 2)
        for k in range(component_count):
            multiplier = compute_scatter_trace(sums[k], precision) / (d * sums[k, d + 1, d])
            multipliers[k] = math.nan if math.isnan(log_det) else multiplier
    for k in range(component_count):
        covariance = parameters[k, d:]
        if sharing == FREE:
            _pool_scatters(sums[k : k + 1], multipliers, is_diagonal, pooled)
        for e in range(d * d):
            covariance[e] = pooled[e] * multipliers[k]
        if multipliers[k] <= min_multiplier:
            apply_variance_floor(covariance, floor, 1.0, whitening)


@jit_no_refcount
def _pool_scatters(sums: np.ndarray, multipliers: np.ndarray, is_diagonal: bool, out: np.ndarray) -> None:
    """Fill `out` (d * d,) with the sum of the scatters, each divided by its multiplier, over the total size."""
    d, n = sums.shape[1] - 2, 0.0
    for k in range(len(sums)):
        n += sums[k, d + 1, d]
    for e in range(d * d):
        out[e] = 0.0
    for k in range(len(sums)):
        scale = 1 / (n * multipliers[k])
        for j in range(d):
            first = j * is_diagonal
            target, scatter = out[j * d + first :], sums[k, j, first:]
            for h in range(1 if is_diagonal else d):
                target[h] += scale * scatter[h]


@jit_no_refcount
def compute_scatter_trace(sums: np.ndarray, precision: np.ndarray) -> float:
    """Return tr(precision scatter) for one component's centered `sums`."""
    total = 0.0
    for j in range(len(precision)):
        total += compute_dot(precision[j], sums[j], len(precision))
    return total


@jit_no_refcount
def apply_variance_floor(
    covariance: np.ndarray, floor: np.ndarray, multiplier: float, cholesky: np.ndarray
) -> None:
    """Raise each variance, conditional on the earlier columns, to `multiplier * floor`; set it to NaN if degenerate.

    `covariance` (d * d,) is changed in place, and `cholesky` (d, d) is scratch space.
    """
    d = len(floor)
    for i in range(d):
        conditional_variance = factorize_row(covariance, i, cholesky)
        floored = max(
            conditional_variance, multiplier * floor[i], _DEGENERATE_VARIANCE if floor[i] > 0 else -1.0
        )
        covariance[i * d + i] += (
            floored - conditional_variance if floored >= _DEGENERATE_VARIANCE else math.nan
        )
        cholesky[i, i] = math.sqrt(abs(floored))


def estimate_low_rank_covariances(
    sums: np.ndarray, floor: np.ndarray, parameters: np.ndarray, is_initial: bool
) -> None:
    """Like `estimate_covariances`, for multiples of one factor-analytic matrix L L' + diag(uniquenesses).

    Each component's vector ends with its uniquenesses (d) and the rank.
    """
    d = len(floor)
    scatters, sizes = sums[:, :d, :d].reshape(-1, d * d), sums[:, d + 1, d]
    n = sum(sizes.tolist())
    weights = np.full(len(sums), 1 / n) if is_initial else (parameters[0, d] / n) / parameters[:, d]
    pooled = weights.dot(scatters).reshape(d, d)
    variances = pooled.diagonal()
    if not (math.isfinite(pooled.sum()) and min(variances.tolist()) > _DEGENERATE_VARIANCE):
        parameters[:] = math.nan
        return
    uniquenesses, rank = (
        _initialize_factors(pooled, n)
        if is_initial
        else (parameters[0, -d - 1 : -1], round(parameters[0, -1]))
    )
    min_uniquenesses = 1e-4 * variances  # convergence toward 0 (a Heywood case) would be sublinear
    uniquenesses = np.maximum(uniquenesses, min_uniquenesses)
    for _ in range(_FACTOR_ANALYSIS_ITERATIONS):
        sds = np.sqrt(uniquenesses)[:, None]
        scales = sds * sds.T
        eigenvalues, eigenvectors = np.linalg.eigh(pooled / scales)
        leading = eigenvectors[:, -rank:]
        matrix = (leading * np.maximum(eigenvalues[-rank:] - 1, 0)).dot(leading.T) * scales
        uniquenesses = np.maximum(variances - matrix.diagonal(), min_uniquenesses)
    _store_low_rank_covariances(sums, matrix.ravel(), uniquenesses, rank, floor, parameters)


@jit
def _store_low_rank_covariances(
    sums: np.ndarray,
    matrix: np.ndarray,
    uniquenesses: np.ndarray,
    rank: int,
    floor: np.ndarray,
    parameters: np.ndarray,
) -> None:
    """Add `uniquenesses` (d,) to the diagonal of `matrix` (d * d,), and store each component's best multiple of it."""
    d = len(floor)
    whitening, precision = np.empty((d, d)), np.empty((d, d))
    for j in range(d):
        matrix[j * (d + 1)] += uniquenesses[j]
    invert_cholesky(matrix, whitening)
    compute_precision(whitening, precision)
    for k in range(len(sums)):
        covariance, ending = parameters[k, d:], parameters[k, -d - 1 :]
        multiplier = compute_scatter_trace(sums[k], precision) / (d * sums[k, d + 1, d])
        for e in range(d * d):
            covariance[e] = multiplier * matrix[e]
        for j in range(d):
            ending[j] = multiplier * uniquenesses[j]
            covariance[j * (d + 1)] += max(floor[j] + _DEGENERATE_VARIANCE - ending[j], 0.0)
        ending[d] = rank


def _initialize_factors(covariance: np.ndarray, n: float) -> tuple[np.ndarray, int]:
    """Return each column's variance given the others (d,), and the number of factors that BIC then selects."""
    d = len(covariance)
    # With few rows the multiple correlations are inflated, so they are shrunk and corrected for degrees of freedom.
    shrunk = covariance + np.diag(covariance.diagonal()) * ((d / n) ** 2 + 1e-9)
    uniquenesses = 1 / np.linalg.inv(shrunk).diagonal() / max(1 - d / n, 0.5)
    eigenvalues = np.linalg.eigvalsh(covariance / np.sqrt(np.outer(uniquenesses, uniquenesses)))[::-1].clip(1)
    gains = n * (eigenvalues - 1 - np.log(eigenvalues)) - np.arange(d, 0, -1) * math.log(n)
    return uniquenesses, int(np.argmax(np.cumsum(gains[: d // 2]))) + 1
