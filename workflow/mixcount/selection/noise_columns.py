"""Columns that say nothing about the groups, and would only hide them: independent of the others, and unimodal."""

import numpy as np

SIGNIFICANCE_LEVEL = 0.005  # of each test that can keep a column
MAX_NORMAL_STATISTIC = 1.16  # Anderson-Darling's critical value, with estimated mean and variance
MAX_UNIFORM_STATISTIC = 4.5  # the same for a distribution that is fully specified
MIN_ROWS = 30  # with fewer, the tests have too little power
MIN_ROWS_FOR_UNIFORM = 100  # with fewer, two distant groups can pass for a uniform distribution


def flag_noise_columns(values: np.ndarray, is_continuous: np.ndarray) -> np.ndarray:
    """Return a mask (d,) of the columns of `values` (n, d) that are normal or uniform, and independent of all others.

    No column is flagged if all would be: weak dependence between them is then all that there is to find.
    """
    is_noise = is_continuous & (np.sum(~np.isnan(values), axis=0) >= MIN_ROWS)
    for column in np.flatnonzero(is_noise):
        is_noise[column] = is_normal_or_uniform(values[~np.isnan(values[:, column]), column])
    if is_noise.any():
        is_noise &= ~flag_dependent_columns(values)
    return is_noise & ~is_noise.all()


def is_normal_or_uniform(values: np.ndarray) -> bool:
    """Return whether the Anderson-Darling test accepts either distribution for `values` (n,)."""
    from scipy.special import ndtr

    count, ascending = len(values), np.sort(values)
    positions = (ascending - ascending[0]) / (np.ptp(values) or 1.0)
    standardized = (positions - positions.mean()) / (positions.std() or 1.0)
    if compute_anderson_darling(ndtr(standardized)) < MAX_NORMAL_STATISTIC:
        return True
    uniform_cdf = (1 + positions * (count - 1)) / (count + 1)
    return count >= MIN_ROWS_FOR_UNIFORM and compute_anderson_darling(uniform_cdf) < MAX_UNIFORM_STATISTIC


def compute_anderson_darling(cdf: np.ndarray) -> float:
    """Return A^2 = -n - mean((2 i - 1) (ln u_i + ln(1 - u_(n + 1 - i)))) for the ascending probabilities u (n,)."""
    cdf = cdf.clip(1e-12, 1 - 1e-12)
    return -len(cdf) - float(np.mean(np.arange(1, 2 * len(cdf), 2) * (np.log(cdf) + np.log1p(-cdf[::-1]))))


def flag_dependent_columns(values: np.ndarray) -> np.ndarray:
    """Return a mask (d,) of the columns whose ranks, or distances from the median rank, correlate with another's.

    One test takes the largest correlation, with Bonferroni's correction. Another takes the sum of the squared rank
    correlations, which finds a weak dependence on many columns.
    """
    from scipy.special import chdtrc, ndtri

    row_count, column_count = values.shape
    ranks = np.zeros(values.shape)
    for index, column in enumerate(values.T):
        is_observed = ~np.isnan(column)
        _, inverse, counts = np.unique(column[is_observed], return_inverse=True, return_counts=True)
        ranks[is_observed, index] = (np.cumsum(counts) - counts / 2)[inverse] / counts.sum() - 0.5
    terms = np.hstack([ranks, np.abs(ranks)])
    terms = (terms - terms.mean(axis=0)) / (terms.std(axis=0) + 1e-12)
    z_scores = terms.T @ terms / np.sqrt(row_count) * np.tile(1 - np.eye(column_count), (2, 2))
    largest = np.abs(z_scores).reshape(2, column_count, -1).max(axis=(0, 2))
    sum_of_squares = (z_scores[:column_count, :column_count] ** 2).sum(axis=1)
    has_one = largest > -ndtri(SIGNIFICANCE_LEVEL / (8 * (column_count - 1)))
    return has_one | (chdtrc(column_count - 1, sum_of_squares) < SIGNIFICANCE_LEVEL)
