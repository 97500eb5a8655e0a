"""Normal clusters in d columns, with their parameters integrated out. This implements the interface in clusters.py.

Given m rows, a cluster's Normal-Inverse-Wishart posterior has kappa_m = kappa + m, df_m = df + m, a mean and a
scale matrix S = L L'. With the squared Mahalanobis distance q = |inverse(L) (y - mean)|^2, the Student-t predictive
density of a row y is

    constant_m / |L| * (1 + q kappa_m / (kappa_m + 1)) ^ -((df_m + 1) / 2)       for a row outside the cluster
    constant_(m-1) / |L| * (1 - q kappa_m / (kappa_m - 1)) ^ ((df_m - 1) / 2)    for a row inside the cluster

    constant_m = Gamma((df_m + 1) / 2) / Gamma((df_m + 1 - d) / 2) * (kappa_m / (kappa_m + 1) / pi) ^ (d / 2)

The second form is the leave-one-out density, so a row that does not move needs no update of its cluster.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcount.mcmc.base_measure import BaseMeasure, compute_wishart_df, initialize_base_measure
from mixcount.mcmc.collapsed.clusters import SIMD_WIDTH
from mixcount.model.component_prior import ComponentPrior
from mixcount.numerics.elementary import exp, log
from mixcount.numerics.jit import jit_inline, jit_no_refcount
from mixcount.numerics.matrices import (
    MIN_RELATIVE_PIVOT,
    assign_scaled,
    draw_wishart,
    factorize_cholesky,
    solve_transposed,
)

# Indices into the first axis of `predictive_terms`.
OUTSIDE = 0
INSIDE = 1
# Indices into its second axis: a row's allocation weight is factor * (1 + coefficient q) ^ exponent.
FACTOR = 0
COEFFICIENT = 1
EXPONENT = 2


class NormalClusters(NamedTuple):
    """The rows, and the posterior of the cluster in each slot."""

    y: np.ndarray  # (d, n + SIMD_WIDTH) the transposed rows, with padding
    d: int | None  # None for one column: numba then compiles a version without the loops over columns
    discount: float
    base: BaseMeasure
    size: np.ndarray  # (slots,) m
    mean: np.ndarray  # (d, slots)
    scale_cholesky: np.ndarray  # (slots, d, d) L
    inverse_diagonal: np.ndarray  # (d, slots) 1 / diag(L)
    predictive_terms: np.ndarray  # (2, 3, slots)
    constants: np.ndarray  # (n + 2,) constant_m times the partition prior's factor for one more row
    inverse_kappas: np.ndarray  # (n + 2,) 1 / kappa_m
    log_products: np.ndarray  # (n + 2,) sum(log(constants[:m]))
    scratch_vector: np.ndarray  # (d,)
    gathered_rows: np.ndarray  # scratch, with the shape of y
    whitened: np.ndarray  # scratch, with the shape of y
    sampled_parameters: np.ndarray  # (slots, d + 1, d) scratch
    bimodality_weights: np.ndarray  # (d,) each column's probability of guiding a split proposal

    @property
    def parameter_shape(self) -> tuple[int, ...]:
        """The shape (d + 1, d) of the output of `draw_parameters`."""
        return self.sampled_parameters.shape[1:]

    def convert_parameters(self, parameters: np.ndarray) -> np.ndarray:
        """Return means and flattened covariances (M, d + d^2), given means and precisions (M, d + 1, d)."""
        d = len(self.scratch_vector)
        return np.hstack([parameters[:, 0], np.linalg.inv(parameters[:, 1:]).reshape(-1, d * d)])


def compute_bimodality_weights(y: np.ndarray) -> np.ndarray:
    """Return weights (d,) for the columns of `y` (n, d), proportional to (kurtosis - skewness^2) ^ -6.

    The base is 1 for a two-point distribution and 3 for a normal, so bimodal columns get most of the weight.
    """
    standardized = (y - y.mean(axis=0)) / y.std(axis=0)
    kurtosis, skewness = (standardized**4).mean(axis=0), (standardized**3).mean(axis=0)
    weights = (kurtosis - skewness**2) ** -6.0
    return weights / weights.sum()


def create_empty_clusters(
    prior: ComponentPrior, padded_columns: np.ndarray, discount: float, slot_count: int
) -> NormalClusters:
    """Return empty slots, which `precompute_constants` and `set_cluster` must initialize."""
    d, n = len(padded_columns), padded_columns.shape[1] - SIMD_WIDTH
    return NormalClusters(
        y=padded_columns,
        d=None if d == 1 else d,
        discount=discount,
        base=initialize_base_measure(prior),
        size=np.zeros(slot_count, np.int64),
        mean=np.zeros((d, slot_count)),
        scale_cholesky=np.zeros((slot_count, d, d)),
        inverse_diagonal=np.zeros((d, slot_count)),
        predictive_terms=np.zeros((2, 3, slot_count)),
        constants=np.zeros(n + 2),
        inverse_kappas=np.zeros(n + 2),
        log_products=np.zeros(n + 2),
        scratch_vector=np.zeros(d),
        gathered_rows=np.zeros_like(padded_columns),
        whitened=np.zeros_like(padded_columns),
        sampled_parameters=np.zeros((slot_count, d + 1, d)),
        bimodality_weights=compute_bimodality_weights(padded_columns[:, :n].T),
    )


@jit_inline
def _get_column_count(d: int | None) -> int:
    """Return the number of columns, given `NormalClusters.d`."""
    if d is None:
        return 1
    return max(d, 2)  # lets the compiler eliminate the univariate branches


@jit_no_refcount
def precompute_constants(clusters: NormalClusters) -> None:
    """Fill `constants`, `inverse_kappas` and `log_products` for the current base measure.

    By Gamma(x + 1) = x Gamma(x), the ratio of Gamma functions in constant_(m+2) follows from that in constant_m.
    """
    d, kappa = _get_column_count(clusters.d), clusters.base.kappa[0]
    df = compute_wishart_df(clusters.base.shape[0], d)
    gamma_ratio = math.exp(math.lgamma((df + 1) / 2) - math.lgamma((df + 1 - d) / 2))
    next_gamma_ratio = math.exp(math.lgamma((df + 2) / 2) - math.lgamma((df + 2 - d) / 2))
    constants, log_products = clusters.constants, clusters.log_products
    for m in range(len(constants)):
        constants[m] = gamma_ratio
        gamma_ratio, next_gamma_ratio = next_gamma_ratio, gamma_ratio * ((df + m + 1) / (df + m + 1 - d))
    for m in range(len(constants)):
        clusters.inverse_kappas[m] = 1 / (kappa + m)
    for m in range(len(constants) - 1):
        prior_factor = m - clusters.discount if m else 1.0
        constants[m] *= prior_factor * math.sqrt((kappa + m) * clusters.inverse_kappas[m + 1] / math.pi) ** d
        log_products[m + 1] = log(constants[m])
    for m in range(1, len(constants)):
        log_products[m] += log_products[m - 1]


@jit_inline
def _update_predictive_terms(clusters: NormalClusters, k: int) -> None:
    """Recompute cluster k's `inverse_diagonal` and `predictive_terms` from its size and L."""
    d, m = _get_column_count(clusters.d), clusters.size[k]
    kappa_m, df_m = clusters.base.kappa[0] + m, compute_wishart_df(clusters.base.shape[0], d) + m
    inverse_determinant = 1.0
    for j in range(d):
        clusters.inverse_diagonal[j, k] = 1 / clusters.scale_cholesky[k, j, j]
        inverse_determinant *= clusters.inverse_diagonal[j, k]
    clusters.predictive_terms[OUTSIDE, FACTOR, k] = inverse_determinant * clusters.constants[m]
    clusters.predictive_terms[OUTSIDE, COEFFICIENT, k] = kappa_m * clusters.inverse_kappas[m + 1]
    clusters.predictive_terms[OUTSIDE, EXPONENT, k] = -(df_m + 1) / 2
    clusters.predictive_terms[INSIDE, FACTOR, k] = inverse_determinant * clusters.constants[max(m - 1, 0)]
    clusters.predictive_terms[INSIDE, COEFFICIENT, k] = -kappa_m * clusters.inverse_kappas[max(m - 1, 0)]
    clusters.predictive_terms[INSIDE, EXPONENT, k] = (df_m - 1) / 2


@jit_inline
def gather_rows(clusters: NormalClusters, row_indices: np.ndarray) -> None:
    """Copy the given rows contiguously into `clusters.gathered_rows`."""
    for j in range(_get_column_count(clusters.d)):
        for b in range(len(row_indices)):
            clusters.gathered_rows[j, b] = clusters.y[j, row_indices[b]]


@jit_inline
def set_cluster(clusters: NormalClusters, k: int, row_indices: np.ndarray) -> None:
    """Set slot k to the posterior given these rows y.

    mean = sum(y) / kappa_m        S = df typical_covariance + kappa mean mean' + sum((y - mean) (y - mean)')
    """
    d, kappa = _get_column_count(clusters.d), clusters.base.kappa[0]
    df = compute_wishart_df(clusters.base.shape[0], d)
    m = clusters.size[k] = len(row_indices)
    for j in range(d):
        column, column_sum = clusters.gathered_rows[j], 0.0
        for b in range(m):
            column[b] = clusters.y[j, row_indices[b]]
            column_sum += column[b]
        mean = clusters.mean[j, k] = column_sum * clusters.inverse_kappas[m]
        for h in range(j + 1):
            other_column, other_mean = clusters.gathered_rows[h], clusters.mean[h, k]
            scale_entry = df * clusters.base.typical_covariance[j, h] + kappa * mean * other_mean
            for b in range(m):
                scale_entry += (column[b] - mean) * (other_column[b] - other_mean)
            clusters.scale_cholesky[k, j, h] = scale_entry
    factorize_cholesky(
        clusters.scale_cholesky[k, :d]
    )  # the slice lets the compiler eliminate the loops if d = 1
    _update_predictive_terms(clusters, k)


@jit_inline
def copy_cluster(clusters: NormalClusters, target: int, source: int) -> None:
    """Copy slot `source` to slot `target`."""
    clusters.size[target] = clusters.size[source]
    for j in range(_get_column_count(clusters.d)):
        clusters.mean[j, target] = clusters.mean[j, source]
        for h in range(j + 1):
            clusters.scale_cholesky[target, j, h] = clusters.scale_cholesky[source, j, h]
    _update_predictive_terms(clusters, target)


@jit_inline
def update_cluster(clusters: NormalClusters, k: int, i: int, sign: int) -> None:
    """Add row i to cluster k (`sign` = 1) or remove it (`sign` = -1), by a rank-one update of L.

    With x = y_i - mean:    mean += sign x / new kappa_m        S += sign x x' old kappa_m / new kappa_m
    """
    d, x = _get_column_count(clusters.d), clusters.scratch_vector
    old_kappa = clusters.base.kappa[0] + clusters.size[k]
    clusters.size[k] += sign
    gain = sign * clusters.inverse_kappas[clusters.size[k]]
    multiplier = old_kappa * gain
    for j in range(d):
        x[j] = clusters.y[j, i] - clusters.mean[j, k]
        clusters.mean[j, k] += gain * x[j]
    for j in range(d):
        old = clusters.scale_cholesky[k, j, j]
        pivot = max(old * old + multiplier * x[j] * x[j], MIN_RELATIVE_PIVOT * old * old)
        new = clusters.scale_cholesky[k, j, j] = math.sqrt(pivot)
        for h in range(j + 1, d):
            x[h] -= x[j] / old * clusters.scale_cholesky[k, h, j]
            clusters.scale_cholesky[k, h, j] = (
                new / old * clusters.scale_cholesky[k, h, j] + multiplier * x[j] / new * x[h]
            )
        multiplier *= old * old / pivot
    _update_predictive_terms(clusters, k)


@jit_inline
def _compute_partial_distances(
    clusters: NormalClusters, k: int, y: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Fill `out` with the contribution of all columns but the first to q, by forward substitution."""
    out[:] = 0.0
    for j in range(_get_column_count(clusters.d)):
        column, whitened = y[j, start:], clusters.whitened[j]
        mean, inverse_diagonal = clusters.mean[j, k], clusters.inverse_diagonal[j, k]
        for b in range(len(out)):
            whitened[b] = (column[b] - mean) * inverse_diagonal
        for h in range(j):
            previous, multiplier = clusters.whitened[h], clusters.scale_cholesky[k, j, h] * inverse_diagonal
            for b in range(len(out)):
                whitened[b] -= multiplier * previous[b]
        for b in range(len(out) if j else 0):
            out[b] += whitened[b] * whitened[b]


@jit_inline
def compute_allocation_weights(
    clusters: NormalClusters,
    k: int,
    y: np.ndarray,
    start: int,
    z: np.ndarray,
    out: np.ndarray,
    approximate: bool,
) -> None:
    """Set out[b] = factor * (1 + coefficient q) ^ exponent, the weight of y[:, start + b] for cluster k.

    In one column, `approximate` substitutes (1 - exponent coefficient q / 6) ^ -6, which needs no exp or log.
    The terms are loaded before the loop over rows, so that the compiler can vectorize it.
    """
    is_multivariate = _get_column_count(clusters.d) > 1
    if is_multivariate:
        _compute_partial_distances(clusters, k, y, start, out)
    terms, first_column = clusters.predictive_terms, y[0, start:]
    mean, inverse_diagonal = clusters.mean[0, k], clusters.inverse_diagonal[0, k]
    outside = terms[OUTSIDE, FACTOR, k], terms[OUTSIDE, COEFFICIENT, k], terms[OUTSIDE, EXPONENT, k]
    inside = terms[INSIDE, FACTOR, k], terms[INSIDE, COEFFICIENT, k], terms[INSIDE, EXPONENT, k]
    is_exact = is_multivariate or not approximate
    for b in range(len(out)):
        q = ((first_column[b] - mean) * inverse_diagonal) ** 2 + (out[b] if is_multivariate else 0.0)
        factor, coefficient, exponent = inside if z[b] == k else outside
        if is_exact:
            out[b] = exponent * log(max(1 + coefficient * q, 1e-300))
        else:
            out[b] = factor / min(1 - exponent * coefficient / 6 * q, 1e15) ** 6
    # A separate loop halves the chain of dependent instructions, so the processor overlaps more rows.
    for b in range(len(out) if is_exact else 0):
        out[b] = (inside if z[b] == k else outside)[FACTOR] * exp(out[b])


@jit_inline
def compute_log_marginal(clusters: NormalClusters, k: int, empty_slot: int) -> float:
    """Return sum(log(constants[:m])) + df log|L_0| - df_m log|L|, where L_0 is that of `empty_slot`."""
    d, m = _get_column_count(clusters.d), clusters.size[k]
    df, log_marginal = compute_wishart_df(clusters.base.shape[0], d), clusters.log_products[m]
    for j in range(d):
        prior_term = df * log(clusters.scale_cholesky[empty_slot, j, j])
        log_marginal += prior_term - (df + m) * log(clusters.scale_cholesky[k, j, j])
    return log_marginal


@jit_no_refcount
def draw_parameters(clusters: NormalClusters, rng: np.random.Generator, k: int, out: np.ndarray) -> None:
    """Fill `out` (d + 1, d) with a posterior draw of cluster k's mean, followed by its precision P.

    P ~ Wishart(df_m, inverse(S))        mean ~ Normal(posterior mean, inverse(kappa_m P))
    """
    d, mean_precision = _get_column_count(clusters.d), clusters.base.scratch_matrices[0]
    df_m = compute_wishart_df(clusters.base.shape[0], d) + clusters.size[k]
    draw_wishart(rng, df_m, clusters.scale_cholesky[k], out[1:], clusters.scratch_vector)
    assign_scaled(mean_precision, out[1:], clusters.base.kappa[0] + clusters.size[k])
    factorize_cholesky(mean_precision)
    for j in range(d):
        clusters.scratch_vector[j] = rng.standard_normal()
    solve_transposed(mean_precision, clusters.scratch_vector)
    for j in range(d):
        out[0, j] = clusters.mean[j, k] + clusters.scratch_vector[j]
