"""A goodness-of-fit check: the fitted CDF against the empirical CDF, with a simultaneous band.

The band is for an independent sample, whereas the fit was estimated from this one, so the check is conservative.
"""

from dataclasses import replace

import numpy as np

from mixcount.model.em import TruncationBounds
from mixcount.model.mixture import Mixture
from mixcount.postprocessing.likelihood import (
    iterate_log_joint_blocks,
    normalize_log_joint,
    select_draws_within_budget,
)
from mixcount.postprocessing.marginals import (
    compute_conditional_cdf,
    evaluate_truncated_marginals,
    flag_active_components,
)
from mixcount.postprocessing.subsampling import select_spaced_rows
from mixcount.preprocessing.rows import Rows
from mixcount.storage.schema import PredictiveCheck

EVALUATION_POINT_COUNT = 80
BAND_REPLICATE_COUNT = 1000
BAND_COVERAGE = 0.95
NOISE_STRATUM_COUNT = 32


def run_predictive_check(
    rows: Rows, mixture: Mixture, column: int, truncation: TruncationBounds | None = None
) -> PredictiveCheck:
    """Return the check of the observed values in `column`. It passes if all CDF differences lie within the band."""
    is_observed = ~np.isnan(rows.values[:, column])
    lower, upper = rows.lower[is_observed, column], rows.upper[is_observed, column]
    counts = rows.weights[is_observed]
    points = _select_evaluation_points(lower, upper, counts)
    if rows.errors[:, column].any() or rows.trials[:, column].any():
        fitted_cdf = _compute_cdf_with_noise(points, rows[is_observed], mixture, column)
    else:
        point_count = EVALUATION_POINT_COUNT * rows.values.shape[1]
        draws = mixture[select_draws_within_budget(mixture, point_count, 4e5, 100)]
        component_cdfs = evaluate_truncated_marginals(draws, column, points, truncation, cumulative=True)
        fitted_cdf = component_cdfs.sum(axis=1).mean(axis=0)
    fitted_cdf = fitted_cdf.clip(0, 1)
    empirical_cdf = _compute_cumulative_counts(points, fitted_cdf, lower, upper, counts) / counts.sum()
    differences = fitted_cdf - empirical_cdf
    band = _simulate_band(fitted_cdf, max(1, round(counts.sum())))
    return PredictiveCheck(
        empirical_cdf=empirical_cdf.tolist(),
        cdf_differences=differences.tolist(),
        band=band.tolist(),
        passed=bool((np.abs(differences) <= band).all()),
    )


def _compute_cdf_with_noise(points: np.ndarray, rows: Rows, mixture: Mixture, column: int) -> np.ndarray:
    """Return the fitted CDF at `points`, averaged over the rows' measurement errors or numbers of trials.

    Errors often depend on the value, so rows are stratified by error, and each component weights the strata by its
    responsibilities.
    """
    point_count = max(len(rows), EVALUATION_POINT_COUNT * NOISE_STRATUM_COUNT)
    mixture = mixture[select_draws_within_budget(mixture, point_count, 2e6, 8)]
    row_errors, row_trials = rows.errors[:, column], rows.trials[:, column]
    noise = row_errors + row_trials
    edges = np.quantile(noise, np.linspace(0, 1, NOISE_STRATUM_COUNT + 1)[1:-1])
    strata = np.unique(np.searchsorted(edges, noise), return_inverse=True)[1]
    stratum_sizes = np.bincount(strata, rows.weights)
    stratum_variances = np.bincount(strata, rows.weights * row_errors**2) / stratum_sizes
    stratum_trials = np.bincount(strata, rows.weights * row_trials) / stratum_sizes

    stratum_weights = np.zeros((*mixture.weights.shape, len(stratum_sizes)))  # P(stratum | draw, component)
    for draw_slice, row_slice, log_joint in iterate_log_joint_blocks(rows, mixture):
        weighted_responsibilities = normalize_log_joint(log_joint)[0] * rows.weights[row_slice]
        stratum_weights[draw_slice] += (
            weighted_responsibilities @ np.eye(len(stratum_sizes))[strata[row_slice]]
        )
    stratum_weights /= stratum_weights.sum(axis=2, keepdims=True)

    left_censored = Rows.from_column_intervals(rows.values.shape[1], column, points - np.inf, points)
    ones = np.ones(left_censored.values.shape)
    free_count = mixture.parameters.shape[1]  # the components that are not fixed
    is_active = flag_active_components(mixture)
    component_cdfs = np.zeros((*mixture.weights.shape, len(points)))
    cdf = np.zeros(len(points))
    for stratum, (variance, trials) in enumerate(zip(stratum_variances, stratum_trials, strict=True)):
        noisy_rows = replace(left_censored, errors=ones * np.sqrt(variance), trials=ones * round(trials))
        component_cdfs[:, :free_count][is_active] = compute_conditional_cdf(
            mixture, mixture.parameters[is_active], noisy_rows, column, points
        )
        for index, component in enumerate(mixture.fixed, start=free_count):
            component_cdfs[:, index] = np.exp(component.compute_log_density(noisy_rows))
        cdf += np.tensordot(stratum_weights[..., stratum] * mixture.weights, component_cdfs)
    return cdf / len(mixture)


def _select_evaluation_points(lower: np.ndarray, upper: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return sorted points at evenly spaced quantiles: bounds of intervals, or midpoints between exact values."""
    bounds = np.where(np.isfinite(upper), upper, lower)
    order = np.argsort(bounds, stable=True)
    indices = order[select_spaced_rows(counts[order], EVALUATION_POINT_COUNT)]
    sorted_bounds, selected_bounds = bounds[order], bounds[indices]
    next_bounds = np.append(sorted_bounds, np.inf)[
        np.searchsorted(sorted_bounds, selected_bounds, side="right")
    ]
    is_exact = lower[indices] == upper[indices]
    points = np.where(is_exact, (selected_bounds + next_bounds) / 2, selected_bounds)
    return np.unique(points[np.isfinite(points)])


def _compute_cumulative_counts(
    points: np.ndarray, fitted_cdf: np.ndarray, lower: np.ndarray, upper: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return the number of observations below each point. An interval is divided among bins by `fitted_cdf`."""
    bin_count = len(points) + 1
    # Adjacent intervals share a bound only up to floating-point error, which must not count as crossing it.
    margins = np.nan_to_num(upper - lower, posinf=0.0) / 100
    last_bins = np.searchsorted(points, upper - margins)
    first_bins = np.minimum(np.searchsorted(points, lower + margins, side="right"), last_bins)
    range_codes = first_bins * bin_count + last_bins
    counts_by_range = np.bincount(range_codes, counts, bin_count**2).reshape(bin_count, bin_count)
    probabilities = np.diff(fitted_cdf, prepend=0.0, append=1.0).clip(1e-12)
    bin_totals = np.zeros(bin_count)
    for first, last in np.argwhere(counts_by_range):
        bins = slice(first, last + 1)
        bin_totals[bins] += counts_by_range[first, last] * probabilities[bins] / probabilities[bins].sum()
    return bin_totals.cumsum()[:-1]


def _simulate_band(fitted_cdf: np.ndarray, n: int) -> np.ndarray:
    """Return half-widths proportional to the binomial SD, with simultaneous coverage `BAND_COVERAGE` at size `n`."""
    probabilities = np.diff(fitted_cdf, prepend=0.0, append=1.0).clip(0)
    samples = np.random.default_rng(0).multinomial(
        n, probabilities / probabilities.sum(), BAND_REPLICATE_COUNT
    )
    deviations = np.abs(samples.cumsum(axis=1)[:, :-1] / n - fitted_cdf)
    sd = np.sqrt(fitted_cdf * (1 - fitted_cdf) / n + 1 / n**2)
    return sd * np.quantile((deviations / sd).max(axis=1), BAND_COVERAGE, method="higher")
