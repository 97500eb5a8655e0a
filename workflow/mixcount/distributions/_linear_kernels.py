"""The E-step and the M-step of the linear mixed model in `_linear.py`, whose notation they use.

The m units are the last axis of every array, so that each loop over them is vectorized. With w = p + d and r = q d,
`products` (w, w, m) is G, and `terms` (q,) are the indices of Z in X. A component's vector is B (p, d), S (d, d) and
L (q r, d), in that order.
"""

import math

import numpy as np

from mixcount.numerics.elementary import log
from mixcount.numerics.jit import jit, jit_no_refcount
from mixcount.numerics.matrices import (
    factorize_cholesky,
    factorize_cholesky_row,
    solve_lower,
    solve_transposed,
)

_RIDGE = 1e-11  # relative to the mean diagonal; a component may have no measurement at some level


@jit
def compute_posterior(
    products: np.ndarray, terms: np.ndarray, d: int, constant: float, is_common: bool, parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the log likelihoods and distances (K, m), and the means (K, r, m) and covariances (K, r, r, m) of u.

    The posterior of u has the precision M = I + L' (S^-1 x Z'Z) L and the mean M^-1 h, where h = L' vec(Z' R S^-1) for
    the residuals R = Y - X B. By Woodbury's identity the squared Mahalanobis distance is tr(S^-1 R'R) - h' M^-1 h, and
    the log determinant is n log |S| + log |M|. Each measurement adds `constant` to -2 log likelihood. If `is_common`
    and all components have the same variances, there is only one covariance.
    """
    w, m, k, r = len(products), products.shape[2], len(parameters), len(terms) * d
    p = w - d
    is_shared = is_common and _has_equal_rows(parameters, p * d)
    log_likelihoods, distances = np.empty((k, m)), np.zeros((k, m))
    means, covariances = np.zeros((k, r, m)), np.zeros((1 if is_shared else k, r, r, m))
    factor, loadings, contrasts = np.empty((d, d)), np.empty((len(terms) * r, d)), np.empty((w, d))
    scores, log_determinants = np.empty((r + 1, m)), np.empty(m)
    for c in range(k):
        covariance = covariances[0 if is_shared else c]
        if c == 0 or not is_shared:
            log_determinant = _factorize_covariance(parameters[c], p * d, factor)
            _assign_vector(log_determinants, products[0, 0], log_determinant + constant)
            _whiten_loadings(parameters[c], w * d, factor, loadings)
            _compute_precisions(products, terms, loadings, covariance)
            _invert_matrices(covariance, log_determinants, scores[r])
        _whiten_contrasts(parameters[c], factor, contrasts)
        _compute_scores(products, terms, contrasts, loadings, scores, distances[c])
        for s in range(r):
            for t in range(r):
                _add_product(means[c, s], covariance[s, t], scores[t], 1.0)
            _add_product(distances[c], means[c, s], scores[s], -1.0)
        for i in range(m):
            log_likelihoods[c, i] = -0.5 * (distances[c, i] + log_determinants[i])
    return log_likelihoods, distances, means, covariances


@jit
def update_parameters(
    products: np.ndarray,
    terms: np.ndarray,
    floor: np.ndarray,
    is_common: bool,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
) -> np.ndarray:
    """Return the parameters after a step of parameter-expanded EM (Liu et al. 1998) with `weights` (K, m).

    For each block of components with equal variances, B and L come from one regression of Y on each component's X and
    on the products of Z and u. The mean and covariance of u are estimated too, and then absorbed into B and L. If
    `means` has no effects, B is the least-squares estimate, and L takes half of the residual variance.
    """
    w, m, k, q, d, r = len(products), products.shape[2], len(weights), len(terms), len(floor), means.shape[1]
    p, block_size = w - d, k if is_common else 1
    size = block_size * p + q * r
    parameters = np.zeros((k, w * d + (q * d) ** 2))
    for start in range(0, k, block_size):
        gram, solution, covariance = np.zeros((size, size)), np.zeros((d, size)), np.zeros((d, d))
        sizes, effect_means, spread = np.zeros(block_size), np.zeros((block_size, r)), np.zeros((r, r))
        second_moments, scratch, count = np.zeros((r, r, m)), np.empty((2, m)), 0.0
        weight, weighted_mean = scratch[0], scratch[1]
        for c in range(block_size):
            for i in range(m):
                weight[i] = weights[start + c, i] + 1e-100
            sizes[c] = _compute_sum(weight)
            _add_fixed_moments(products, weight, c * p, gram, solution, covariance)
            count += gram[c * p, c * p]
            for s in range(r):
                for i in range(m):
                    weighted_mean[i] = weight[i] * means[start + c, s, i]
                effect_means[c, s] = _compute_sum(weighted_mean) / sizes[c]
                _add_cross_moments(products, terms, weighted_mean, block_size * p + s, c * p, gram, solution)
                for t in range(s + 1):
                    _add_product(second_moments[s, t], weighted_mean, means[start + c, t], 1.0)
                    _add_product(second_moments[s, t], weight, covariances[start, s, t], 1.0)
        _add_random_moments(products, terms, second_moments, gram)
        _solve_least_squares(gram, solution, covariance)
        _factorize_spread(second_moments, sizes, effect_means, spread)
        for c in range(block_size):
            component = parameters[start + c]
            _store_coefficients(solution, c * p, p, terms, effect_means[c], component)
            _store_variances(solution, covariance, count, floor, spread, p, q, component)
    return parameters


@jit_no_refcount
def _compute_sum(x: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@jit_no_refcount
def _compute_dot(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@jit_no_refcount
def _assign_vector(out: np.ndarray, x: np.ndarray, scale: float) -> None:
    for i in range(len(out)):
        out[i] = scale * x[i]


@jit_no_refcount
def _add_vector(out: np.ndarray, x: np.ndarray, scale: float) -> None:
    for i in range(len(out)):
        out[i] += scale * x[i]


@jit_no_refcount
def _add_product(out: np.ndarray, x: np.ndarray, y: np.ndarray, scale: float) -> None:
    for i in range(len(out)):
        out[i] += scale * x[i] * y[i]


@jit_no_refcount
def _has_equal_rows(matrix: np.ndarray, start: int) -> bool:
    """Return whether all rows of `matrix` are equal from the column `start` on."""
    is_equal = True
    for row in range(1, len(matrix)):
        for column in range(start, matrix.shape[1]):
            is_equal &= matrix[row, column] == matrix[0, column]
    return is_equal


@jit_no_refcount
def _factorize_covariance(component: np.ndarray, offset: int, factor: np.ndarray) -> float:
    """Fill `factor` with the Cholesky factor C of S, and return log |S|; NaN if S is not positive definite."""
    d, log_determinant = len(factor), 0.0
    for i in range(d):
        for j in range(i + 1):
            factor[i, j] = component[offset + i * d + j]
        pivot = factorize_cholesky_row(factor, i)
        factor[i, i] = math.sqrt(pivot) if pivot > 0 else math.nan
        log_determinant += 2 * math.log(factor[i, i])
    return log_determinant


@jit_no_refcount
def _whiten_loadings(component: np.ndarray, offset: int, factor: np.ndarray, loadings: np.ndarray) -> None:
    """Fill `loadings` with L C^-T."""
    d = len(factor)
    for row in range(len(loadings)):
        for j in range(d):
            loadings[row, j] = component[offset + row * d + j]
        solve_lower(factor, loadings[row])


@jit_no_refcount
def _whiten_contrasts(component: np.ndarray, factor: np.ndarray, contrasts: np.ndarray) -> None:
    """Fill `contrasts` (w, d) with the matrix A for which [X, Y] A = R C^-T."""
    w, d = contrasts.shape
    for row in range(w):
        for j in range(d):
            contrasts[row, j] = -component[row * d + j] if row < w - d else 1.0 * (row == w - d + j)
        solve_lower(factor, contrasts[row])


@jit_no_refcount
def _compute_precisions(
    products: np.ndarray, terms: np.ndarray, loadings: np.ndarray, out: np.ndarray
) -> None:
    """Fill the zero array `out` (r, r, m) with M, from the whitened `loadings`."""
    r = len(out)
    for s in range(r):
        for t in range(s + 1):
            for a in range(len(terms)):
                for b in range(len(terms)):
                    scale = _compute_dot(loadings[a * r + s], loadings[b * r + t])
                    _add_vector(out[s, t], products[terms[a], terms[b]], scale)
            for i in range(out.shape[2]):
                out[t, s, i] = out[s, t, i] + (s == t)


@jit_no_refcount
def _invert_matrices(matrices: np.ndarray, log_determinants: np.ndarray, scratch: np.ndarray) -> None:
    """Invert each of `matrices` (r, r, m) by Gauss-Jordan elimination, and add to its entry of `log_determinants`."""
    r, m = len(matrices), len(scratch)
    for j in range(r):
        for i in range(m):
            log_determinants[i] += log(matrices[j, j, i])
            scratch[i], matrices[j, j, i] = 1 / matrices[j, j, i], 1.0
        for t in range(r):
            for i in range(m):
                matrices[j, t, i] *= scratch[i]
        for s in range(r):
            if s != j:
                for i in range(m):
                    scratch[i], matrices[s, j, i] = matrices[s, j, i], 0.0
                for t in range(r):
                    _add_product(matrices[s, t], scratch, matrices[j, t], -1.0)


@jit_no_refcount
def _compute_scores(
    products: np.ndarray,
    terms: np.ndarray,
    contrasts: np.ndarray,
    loadings: np.ndarray,
    scores: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill the first r rows of `scores` with h, and add tr(S^-1 R'R) to `distances`."""
    r = len(scores) - 1
    for u in range(len(contrasts)):
        for v in range(u + 1):
            scale = (1 + (u != v)) * _compute_dot(contrasts[u], contrasts[v])
            _add_vector(distances, products[u, v], scale)
    for s in range(r):
        _assign_vector(scores[s], products[0, 0], 0.0)
        for a in range(len(terms)):
            for u in range(len(contrasts)):
                _add_vector(scores[s], products[terms[a], u], _compute_dot(loadings[a * r + s], contrasts[u]))


@jit_no_refcount
def _add_fixed_moments(
    products: np.ndarray,
    weight: np.ndarray,
    offset: int,
    gram: np.ndarray,
    moments: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Store one component's weighted X'X in `gram` and Y'X in `moments`, at `offset`, and add Y'Y to `squares`."""
    p = len(products) - len(squares)
    for u in range(len(products)):
        for v in range(u + 1):
            total = _compute_dot(weight, products[u, v])
            if u < p:
                gram[offset + u, offset + v] = total
            elif v < p:
                moments[u - p, offset + v] = total
            else:
                squares[u - p, v - p] += total


@jit_no_refcount
def _add_cross_moments(
    products: np.ndarray,
    terms: np.ndarray,
    weighted_mean: np.ndarray,
    first_row: int,
    offset: int,
    gram: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Store the sums of Z'X in `gram`, and add those of Z'Y to `moments`, under one entry of u's `weighted_mean`."""
    p, r = len(products) - len(moments), len(terms) * len(moments)
    for a in range(len(terms)):
        for u in range(len(products)):
            total = _compute_dot(weighted_mean, products[terms[a], u])
            if u < p:
                gram[first_row + a * r, offset + u] = total
            else:
                moments[u - p, first_row + a * r] += total


@jit_no_refcount
def _add_random_moments(
    products: np.ndarray, terms: np.ndarray, second_moments: np.ndarray, gram: np.ndarray
) -> None:
    """Store the sum of Z'Z x E[u u'] in the last q r rows and columns of `gram`."""
    r = len(second_moments)
    offset = len(gram) - len(terms) * r
    for s in range(r):
        for t in range(s + 1):
            for a in range(len(terms)):
                for b in range(len(terms)):
                    row, column = offset + a * r + s, offset + b * r + t
                    gram[row, column] = _compute_dot(second_moments[s, t], products[terms[a], terms[b]])
                    gram[column, row] = gram[row, column]


@jit_no_refcount
def _solve_least_squares(gram: np.ndarray, moments: np.ndarray, squares: np.ndarray) -> None:
    """Replace `moments` by the coefficients, and `squares` by the residual sums of squares (lower triangle)."""
    trace = 0.0
    for i in range(len(gram)):
        trace += gram[i, i]
    for i in range(len(gram)):
        gram[i, i] += _RIDGE * trace / len(gram)
    factorize_cholesky(gram)
    for j in range(len(moments)):
        solve_lower(gram, moments[j])
        for other in range(j + 1):
            squares[j, other] -= _compute_dot(moments[j], moments[other])
    for j in range(len(moments)):
        solve_transposed(gram, moments[j])


@jit_no_refcount
def _factorize_spread(
    second_moments: np.ndarray, sizes: np.ndarray, means: np.ndarray, spread: np.ndarray
) -> None:
    """Fill `spread` (r, r) with the Cholesky factor of u's pooled covariance around each component's `means`."""
    for s in range(len(spread)):
        for t in range(s + 1):
            total = _compute_sum(second_moments[s, t])
            for c in range(len(sizes)):
                total -= sizes[c] * means[c, s] * means[c, t]
            spread[s, t] = total / _compute_sum(sizes)
    factorize_cholesky(spread)


@jit_no_refcount
def _store_coefficients(
    solution: np.ndarray,
    offset: int,
    p: int,
    terms: np.ndarray,
    effect_mean: np.ndarray,
    component: np.ndarray,
) -> None:
    """Store B in `component`: the p entries of `solution` from `offset`, plus L times `effect_mean` (r,)."""
    d, r = len(solution), len(effect_mean)
    first_loading = solution.shape[1] - len(terms) * r
    for j in range(d):
        for u in range(p):
            component[u * d + j] = solution[j, offset + u]
        for a in range(len(terms)):
            for s in range(r):
                component[terms[a] * d + j] += effect_mean[s] * solution[j, first_loading + a * r + s]


@jit_no_refcount
def _store_variances(
    solution: np.ndarray,
    squares: np.ndarray,
    count: float,
    floor: np.ndarray,
    spread: np.ndarray,
    p: int,
    q: int,
    component: np.ndarray,
) -> None:
    """Store S and L in `component`, from the residual `squares` of `count` measurements and the factor `spread`."""
    d, r = len(floor), len(spread)
    is_initial, first_loading = r < q * d, solution.shape[1] - q * r
    for j in range(d):
        for other in range(d):
            covariance = squares[max(j, other), min(j, other)] / (count * (1 + is_initial))
            component[(p + j) * d + other] = max(covariance, floor[j]) if j == other else covariance
        for a in range(q):
            offset = (p + d + a * q * d) * d + j
            if is_initial:
                component[offset + (a * d + j) * d] = math.sqrt(component[(p + j) * d + j] / q)
            for s in range(r):
                for t in range(s, r):
                    component[offset + s * d] += spread[t, s] * solution[j, first_loading + a * r + t]
