"""Exact posteriors of the number of clusters, by enumeration of all partitions of a few rows."""

from functools import cache

import numpy as np
from scipy import special, stats

EIGHT_VALUES = np.array([-3.1, -2.6, -0.4, 0.1, 0.3, 1.9, 4.2, 4.4])


def enumerate_partitions(items):
    if not items:
        yield []
        return
    for partition in enumerate_partitions(items[1:]):
        yield [items[:1], *partition]
        for j, block in enumerate(partition):
            yield [*partition[:j], items[:1] + block, *partition[j + 1 :]]


def compute_log_predictive(row, cluster_rows):
    """Return the Student-t log density of `row` given `cluster_rows`, under the fixed prior."""
    kappa, df = 0.05 + len(cluster_rows), 4 + len(cluster_rows)
    mean = cluster_rows.sum(axis=0) / kappa
    scale = (
        (np.eye(len(row)) + cluster_rows.T @ cluster_rows - kappa * np.outer(mean, mean))
        * (kappa + 1)
        / (kappa * df)
    )
    return stats.multivariate_t.logpdf(row, mean, scale, df)


def standardize_columns(values):
    y = values.reshape(len(values), -1)
    return (y - y.mean(axis=0)) / y.std(axis=0)


def enumerate_posterior(values, log_v, discount):
    """Return {K: posterior probability} for normal clusters under the fixed prior."""
    return sum_over_partitions(standardize_columns(values), compute_log_predictive, log_v, discount)


def sum_over_partitions(y, log_predictive, log_v, discount):
    """Return {K: posterior probability}. A block's marginal likelihood is the product of sequential predictives."""

    @cache
    def compute_log_marginal(block):
        return (
            compute_log_marginal(block[1:]) + log_predictive(y[block[0]], y[list(block[1:])])
            if block
            else 0.0
        )

    weights = np.zeros(len(y) + 1)
    for blocks in enumerate_partitions(tuple(range(len(y)))):
        factors = [
            np.log(special.poch(1 - discount, len(block) - 1)) + compute_log_marginal(block)
            for block in blocks
        ]
        weights[len(blocks)] += np.exp(sum(factors) + log_v(len(blocks)))
    return dict(enumerate(weights / weights.sum()))


def make_pitman_yor_log_v(alpha, discount):
    return lambda k: np.log(alpha + discount * np.arange(1, k)).sum()


def make_finite_mixture_log_v(n, pmf, dirichlet):
    """Return t -> log V(n, t) of Miller and Harrison (2018), including each cluster's factor of `dirichlet`."""
    k_values = np.arange(1, 150)

    @cache
    def compute_log_v(t):
        with np.errstate(divide="ignore"):
            return np.log(
                (pmf(k_values) * special.perm(k_values, t) / special.poch(dirichlet * k_values, n)).sum()
                * dirichlet**t
            )

    return compute_log_v
