"""Poisson clusters for the collapsed kernel, with their rates integrated out.

In each column rate ~ Gamma(shape, shape / the column's mean). After m rows with sum S its posterior is Gamma(x, t),
with x = shape + S and t = shape / mean + m. With g(x, t) = log Gamma(x) - x log t, the rows' marginal likelihood is
exp(g(x, t) - g at the prior) / prod y!, and a row's predictive mass is the ratio of two of those.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from mixcount.numerics.elementary import exp, log
from mixcount.numerics.jit import jit_inline, jit_no_refcount

# The square root of the rate is then half-normal: nearly uniform on the variance-stabilizing scale.
PRIOR_SHAPE = 0.5


class PoissonClusters(NamedTuple):
    """The rows, and the sufficient statistics of the cluster in each slot; see `mcmc.collapsed.clusters`."""

    y: np.ndarray  # (d + 1, rows) the columns, then log(y! times each row's prior predictive mass)
    discount: float
    shape: float
    rate: np.ndarray  # (d,) of the prior
    size: np.ndarray  # (slots,)
    sums: np.ndarray  # (slots, d)
    gathered_rows: np.ndarray  # scratch, shaped as y

    @property
    def parameter_shape(self) -> tuple[int, ...]:
        """The shape of the array that `draw_parameters` fills."""
        return self.rate.shape

    def convert_parameters(self, draws: np.ndarray) -> np.ndarray:
        """Return `draws` in the parameter layout of `Poisson`, which they already have."""
        return draws


def create_empty_clusters(
    shape: float, means: np.ndarray, y: np.ndarray, discount: float, slot_count: int
) -> PoissonClusters:
    """Return empty clusters for the columns `y` (d, rows), whose rates have the prior `means` (d,)."""
    rate = shape / means
    log_prior_predictive = (
        gammaln(shape + y.T) - gammaln(shape) + shape * np.log(rate) - (shape + y.T) * np.log1p(rate)
    )
    y = np.vstack([y, log_prior_predictive.sum(axis=1)])
    size, sums = np.zeros(slot_count, np.int64), np.zeros((slot_count, len(means)))
    return PoissonClusters(y, discount, shape, rate, size, sums, np.zeros_like(y))


def describe_prior(shape: float) -> str:
    """Return the description of the prior for the methods text."""
    return f"a Gamma prior of shape {shape:.3g} on each rate, with the column's mean as its mean"


@jit_inline
def _compute_log_gamma(x: float) -> float:
    """Return log Gamma(x) to ten digits, from Stirling's series at x + 6, in operations that vectorize."""
    z = x + 6
    u = 1 / (z * z)
    series = (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u / 1680))) / z + math.log(2 * math.pi) / 2
    return (z - 0.5) * log(z) - z + series - log(x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5))


@jit_inline
def precompute_constants(clusters: PoissonClusters) -> None:
    """Do nothing: Poisson clusters have no precomputed tables."""


@jit_inline
def gather_rows(clusters: PoissonClusters, rows: np.ndarray) -> None:
    """Copy `rows` of `y` to the start of `gathered_rows`."""
    for j in range(len(clusters.y)):
        for b in range(len(rows)):
            clusters.gathered_rows[j, b] = clusters.y[j, rows[b]]


@jit_inline
def set_cluster(clusters: PoissonClusters, k: int, rows: np.ndarray) -> None:
    """Set slot `k` to the cluster of `rows`."""
    clusters.size[k] = len(rows)
    for j in range(len(clusters.rate)):
        total = 0.0
        for b in range(len(rows)):
            total += clusters.y[j, rows[b]]
        clusters.sums[k, j] = total


@jit_inline
def copy_cluster(clusters: PoissonClusters, target: int, source: int) -> None:
    """Copy slot `source` to slot `target`."""
    clusters.size[target] = clusters.size[source]
    for j in range(len(clusters.rate)):
        clusters.sums[target, j] = clusters.sums[source, j]


@jit_inline
def update_cluster(clusters: PoissonClusters, k: int, i: int, sign: int) -> None:
    """Add row `i` to cluster `k` (`sign` = 1), or remove it (`sign` = -1)."""
    clusters.size[k] += sign
    for j in range(len(clusters.rate)):
        clusters.sums[k, j] += sign * clusters.y[j, i]


@jit_no_refcount
def compute_allocation_weights(
    clusters: PoissonClusters,
    k: int,
    y: np.ndarray,
    start: int,
    z: np.ndarray,
    out: np.ndarray,
    is_approximate: bool,
) -> None:
    """Fill `out` with cluster `k`'s predictive masses of `y`'s rows from `start`, times the partition prior's term.

    A row with z = k gets its leave-one-out mass. Each mass is divided by the row's prior predictive mass, so that an
    outlier's do not all underflow.
    """
    m, log_prior_predictive = clusters.size[k], y[len(clusters.rate), start:]
    for b in range(len(out)):
        out[b] = -log_prior_predictive[b]
    for j in range(len(clusters.rate)):
        column, shape, total = y[j, start:], clusters.shape, clusters.sums[k, j]
        log_marginal = _compute_log_gamma(shape + total) - (shape + total) * log(clusters.rate[j] + m)
        log_rate_without, log_rate_with = log(clusters.rate[j] + max(m - 1, 0)), log(clusters.rate[j] + m + 1)
        for b in range(len(out)):
            sign, log_t = (-1.0, log_rate_without) if z[b] == k else (1.0, log_rate_with)
            x = shape + max(total + sign * column[b], 0.0)
            out[b] += sign * (_compute_log_gamma(x) - x * log_t - log_marginal)
    member_factor = m - 1 - clusters.discount if m > 1 else 1.0
    nonmember_factor = m - clusters.discount if m else 1.0
    for b in range(len(out)):
        out[b] = (member_factor if z[b] == k else nonmember_factor) * exp(min(out[b], 600.0))


@jit_no_refcount
def compute_log_marginal(clusters: PoissonClusters, k: int, empty_slot: int) -> float:
    """Return cluster `k`'s log marginal likelihood, without the factorials, plus its term of the partition prior."""
    m = clusters.size[k]
    total = math.lgamma(m - clusters.discount) - math.lgamma(1 - clusters.discount)
    for j in range(len(clusters.rate)):
        x = clusters.shape + clusters.sums[k, j]
        total += math.lgamma(x) - x * math.log(clusters.rate[j] + m)
        total -= math.lgamma(clusters.shape) - clusters.shape * math.log(clusters.rate[j])
    return total


@jit_no_refcount
def draw_parameters(clusters: PoissonClusters, rng: np.random.Generator, k: int, out: np.ndarray) -> None:
    """Fill `out` (d,) with a draw of cluster `k`'s rates from their gamma posterior."""
    for j in range(len(clusters.rate)):
        out[j] = max(
            rng.standard_gamma(clusters.shape + clusters.sums[k, j]) / (clusters.rate[j] + clusters.size[k]),
            1e-100,
        )
