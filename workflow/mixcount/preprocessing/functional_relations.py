"""Test whether one column is a function of a few others, to within the precision of their recorded values."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

# Maps values (k + 1, n), with the target last, to the terms (p + 1, n) of a linear relation, with its response last.
TermFunction = Callable[[np.ndarray], np.ndarray]

MIN_ROWS_PER_TERM = 3
MAX_UNEXPLAINED_VARIANCE = 2e-3  # a looser relation is correlation, however coarse the rounding
MAX_UNWEIGHTED_UNEXPLAINED_VARIANCE = 0.02
MAX_ROUNDING_VARIANCE_RATIO = 1.5
MAX_RELATIVE_ROUNDING_ERROR = 0.25
MIN_RELATIVE_PRECISION = 1e-7  # of a column's range; covers the error of the least-squares solution
MAX_SCREENED_RESIDUAL_RATIO = 0.4
MIN_MONOTONE_STEPS = 8
MIN_MONOTONE_EVIDENCE = 5000


def is_monotone_function(x: np.ndarray, y: np.ndarray) -> bool:
    """Return whether no two rows of `x` and `y` (n,) are discordant, among enough rows to rule out noise.

    Rounding keeps a monotone relation weakly monotone. Noise of s standard deviations reverses about s n t / 2.5
    neighboring pairs, where t is the number of steps at which both columns change.
    """
    for sign in (1, -1):
        order = np.lexsort([sign * y, x])
        x_steps, y_steps = np.diff(x[order]), sign * np.diff(y[order])
        if (y_steps >= 0).all():
            step_count = np.count_nonzero((x_steps > 0) & (y_steps > 0))
            run_lengths = np.diff(np.flatnonzero(np.r_[1, x_steps + y_steps, 1]))
            row_count = len(x) - run_lengths.max()  # a point mass, such as shared zeros, is no evidence
            return bool(step_count >= MIN_MONOTONE_STEPS and step_count * row_count >= MIN_MONOTONE_EVIDENCE)
    return False


def is_algebraic_function(values: np.ndarray, steps: np.ndarray) -> bool:
    """Return whether the last row of `values` (k + 1, n) is a rational or log-linear function of the others.

    `steps` (k + 1, n) is the precision to which each value was recorded.
    """
    if not _may_be_exact(values, steps):
        return False
    low, high = np.quantile(values[-1], [0.1, 0.9])
    target_sd = (high - low) / 2.56  # exact for a normal distribution, and robust to outliers
    return target_sd > 0 and any(
        _is_exact_relation(compute_terms, values, steps, target_sd)
        for compute_terms in _build_term_functions(values, steps)
    )


def _may_be_exact(values: np.ndarray, steps: np.ndarray) -> bool:
    """Return whether a linear fit's residuals are mostly curvature or rounding, and not noise: a quick screen."""
    column_count, row_count = values.shape
    scale = values.std(axis=1, keepdims=True)
    if not scale.all():
        return False
    z = (values - values.mean(axis=1, keepdims=True)) / scale
    products = [z[index] * z[index:-1] for index in range(column_count - 1)]
    logs = np.log(np.abs(values[:-1]) + steps[:-1] + 1e-9 * scale[:-1])
    terms = np.vstack([np.ones(row_count), z[:-1], *products, logs, z[-1]])
    if row_count <= len(terms):
        return False
    # In R's last column, the squares from row j on add up to the residual sum of squares after j terms.
    r_factor = np.linalg.qr(terms.T, mode="r")
    linear_variance = (r_factor[column_count:, -1] ** 2).sum() / (row_count - column_count)
    curved_variance = r_factor[-1, -1] ** 2 / (row_count - len(terms) + 1)
    slopes = np.linalg.lstsq(r_factor[:column_count, :column_count], r_factor[:column_count, -1])[0][1:]
    rounding_variance = np.append(slopes, 1) ** 2 @ ((steps / scale) ** 2).mean(axis=1) / 12
    return bool(curved_variance < MAX_SCREENED_RESIDUAL_RATIO * linear_variance + 4 * rounding_variance)


def _build_term_functions(values: np.ndarray, steps: np.ndarray) -> Iterator[TermFunction]:
    """Yield the families of relations. Logarithms and squares, which lose the sign, need a column of one sign."""
    has_one_sign = (values > steps / 2).all(axis=1) | (values < -steps / 2).all(axis=1)
    center, scale = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
    first, second = np.triu_indices(len(values) - 1)

    def compute_rational_terms(x: np.ndarray, squared: bool = False) -> np.ndarray:
        """Return the terms of y = quadratic(x) / linear(x), or of y^2 = quadratic(x)."""
        z = (x - center) / scale
        target_terms = [(x[-1] / scale[-1]) ** 2] if squared else [z[:-1] * z[-1], z[-1]]
        return np.vstack([z[:-1], z[first] * z[second], *target_terms])

    def compute_log_terms(x: np.ndarray, log_target: bool) -> np.ndarray:
        """Return the terms of y or log y = linear(x, log x)."""
        z, logs = (x - center) / scale, np.log(np.abs(x[:-1][has_one_sign[:-1]]))
        return np.vstack([z[:-1], logs, np.log(np.abs(x[-1])) if log_target else z[-1]])

    yield compute_rational_terms
    if has_one_sign[:-1].any():
        yield partial(compute_log_terms, log_target=False)
    if has_one_sign[-1]:
        yield partial(compute_log_terms, log_target=True)
        yield partial(compute_rational_terms, squared=True)


def _is_exact_relation(
    compute_terms: TermFunction, values: np.ndarray, steps: np.ndarray, target_sd: float
) -> bool:
    """Return whether rounding explains the residuals of a relation g(values) = 0 that determines the target.

    With d_j the change in g over one recording step of column j, rounding gives g the variance sum_j d_j^2 / 12.
    """
    terms = compute_terms(values)
    if values.shape[1] < MIN_ROWS_PER_TERM * (len(terms) + 3):
        return False
    residuals, coefficients = _fit_relation(terms, np.ones(values.shape[1]))
    if residuals.var() > MAX_UNWEIGHTED_UNEXPLAINED_VARIANCE * terms[-1].var():
        return False
    steps = np.maximum(steps, MIN_RELATIVE_PRECISION * np.ptp(values, axis=1, keepdims=True))
    offsets = np.eye(len(values))[:, :, None] * steps / 2
    term_changes = np.array(
        [compute_terms(values + offset) - compute_terms(values - offset) for offset in offsets]
    )
    variances = ((coefficients @ term_changes) ** 2).sum(axis=0) / 12
    if not variances.all():
        return False
    residuals, coefficients = _fit_relation(terms, 1 / variances)
    changes = coefficients @ term_changes
    variances = (changes**2).sum(axis=0) / 12
    if residuals**2 @ (1 / variances) > MAX_ROUNDING_VARIANCE_RATIO * (len(residuals) - len(terms)):
        return False
    # Where g hardly changes with the target, it holds whatever the target is.
    change_per_sd = np.abs(changes[-1]) / steps[-1] * target_sd
    return bool(
        np.mean(np.sqrt(variances) < MAX_RELATIVE_ROUNDING_ERROR * change_per_sd) >= 0.9
        and np.mean(np.abs(residuals) < np.sqrt(MAX_UNEXPLAINED_VARIANCE) * change_per_sd) >= 2 / 3
    )


def _fit_relation(terms: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the residuals (n,) and coefficients (p + 1,) of the last term's weighted regression on the others."""
    centered = terms - (terms @ weights / weights.sum())[:, None]
    scaled = centered * np.sqrt(weights)
    coefficients = np.append(-np.linalg.lstsq(scaled[:-1].T, scaled[-1])[0], 1.0)
    return coefficients @ centered, coefficients
