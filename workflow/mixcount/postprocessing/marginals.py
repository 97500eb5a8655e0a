"""The components' univariate marginals: their parameters, quantiles, densities and CDFs."""

from dataclasses import replace

import numpy as np

from mixcount.model.em import TruncationBounds
from mixcount.model.mixture import Mixture, PointMass
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.rows import Rows

ParameterTable = dict[tuple[str, int], np.ndarray]  # by parameter name and column index
MAX_CDF_TERMS = 2000  # beyond this value, a discrete CDF is integrated on a grid instead of summed
QUANTILE_SAMPLE_SIZE = 1000  # its range is about the mean +/- 3 SD


def tabulate_parameters(mixture: Mixture) -> ParameterTable:
    """Return `Distribution.summarize_parameters` of the components that are not fixed, each entry (S, C)."""
    draw_count, component_count, vector_length = mixture.parameters.shape
    table = mixture.distribution.summarize_parameters(mixture.parameters.reshape(-1, vector_length))
    return {key: values.reshape(draw_count, component_count) for key, values in table.items()}


def flag_active_components(mixture: Mixture) -> np.ndarray:
    """Return a mask (S, C) of the components with positive weight, among those that are not fixed."""
    return mixture.weights[:, : mixture.parameters.shape[1]] > 0


def simulate_quantiles(mixture: Mixture, count: int = QUANTILE_SAMPLE_SIZE) -> np.ndarray:
    """Return marginal quantiles (active components, count, d): a sample from each component, sorted by column."""
    rng = np.random.default_rng(0)
    active_parameters = mixture.parameters[flag_active_components(mixture)]
    samples = [mixture.distribution.sample(rng, parameters, count) for parameters in active_parameters]
    return np.sort(samples, axis=1)


def build_adaptive_grid(quantiles: np.ndarray, points_per_component: int) -> np.ndarray:
    """Return a sorted grid that resolves every component, from their `quantiles` (C, count) in one column.

    About `points_per_component` cover each component's range, and as many its central 80%. Spacings are powers of 2,
    so that similar components share grid points.
    """
    count = quantiles.shape[1]
    unit_grid = np.linspace(-0.5, 0.5, 2 * points_per_component)
    grids = []
    for quantile_indices in ((0, -1), (count // 10, -count // 10)):
        low, high = quantiles[:, quantile_indices].T[..., None]
        span = np.maximum(1.4 * (high - low), 1e-12 * np.abs(low) + 1e-300)
        spacing = 2.0 ** np.round(np.log2(span / points_per_component))
        grids.append(np.round(((low + high) / 2 + span * unit_grid) / spacing) * spacing)
    return np.unique(grids)


def build_column_grid(mixture: Mixture, column: int, points_per_component: int) -> np.ndarray:
    """Return `build_adaptive_grid` in `column` for the first, middle and last draws of `mixture`."""
    draws = mixture[select_spaced_indices(len(mixture), 3)]
    return build_adaptive_grid(simulate_quantiles(draws)[..., column], points_per_component)


def evaluate_marginals(mixture: Mixture, column: int, x: np.ndarray, cumulative: bool = False) -> np.ndarray:
    """Return each component's density or, if `cumulative`, CDF (S, C, len(x)). A point mass has density 0."""
    distribution = mixture.distribution
    free_count = mixture.parameters.shape[1]  # the components that are not fixed
    is_active = flag_active_components(mixture)
    marginals = np.zeros((*mixture.weights.shape, len(x)))
    if cumulative and not distribution.get_part(column).is_continuous and x.max(initial=0) > MAX_CDF_TERMS:
        marginals[:, :free_count][is_active] = _integrate_discrete_cdf(mixture, column, x)
    else:
        evaluate = distribution.compute_cdf if cumulative else distribution.compute_density
        marginals[:, :free_count][is_active] = evaluate(mixture.parameters[is_active], column, x)
    for index, component in enumerate(mixture.fixed, start=free_count):
        if isinstance(component, PointMass):
            marginals[:, index] = cumulative & (x >= component.value)
            continue
        low, high = component.low[column], component.high[column]
        fraction = (x - low) / (high - low)
        is_in_support = (fraction >= 0) & (fraction <= 1)
        marginals[:, index] = fraction.clip(0, 1) if cumulative else is_in_support / (high - low)
    return marginals


def _integrate_discrete_cdf(mixture: Mixture, column: int, x: np.ndarray) -> np.ndarray:
    """Return the CDF (active components, len(x)) by the trapezoidal rule, which is exact where the spacing is 1."""
    grid = np.union1d(build_column_grid(mixture, column, 200).round().clip(0), np.floor(x[x >= 0]))
    active_parameters = mixture.parameters[flag_active_components(mixture)]
    masses = mixture.distribution.compute_density(active_parameters, column, grid)
    trapezoids = (masses[:, 1:] + masses[:, :-1]) / 2 * np.diff(grid)
    cdfs = np.cumsum(np.hstack([masses[:, :1] / 2, trapezoids]), axis=1) + masses / 2
    return (cdfs[:, grid[:-1].searchsorted(np.floor(x))] * (x >= 0)).clip(0, 1)


def compute_conditional_cdf(
    mixture: Mixture, parameters: np.ndarray, rows: Rows, column: int, x: np.ndarray, max_x: float = np.inf
) -> np.ndarray:
    """Return P(value in `column` <= x[i]) (len(parameters), m), given the measurement error or trials of row i.

    A CDF that has no closed form is evaluated at min(x, max_x), which bounds the number of terms in its sum.
    """
    distribution = mixture.distribution
    closed_form = distribution.get_part(column).compute_closed_form_cdf(
        lambda: distribution.summarize_parameters(parameters), rows, column, x
    )
    if closed_form is not None:
        return closed_form
    left_censored = Rows.from_column_intervals(
        rows.values.shape[1], column, np.full(len(rows), -np.inf), np.minimum(x, max_x)
    )
    left_censored = replace(left_censored, errors=rows.errors, trials=rows.trials)
    return np.exp(distribution.compute_log_density(left_censored, parameters))


def _compute_cdf_at_bounds(mixture: Mixture, truncation: TruncationBounds) -> np.ndarray:
    """Return each component's CDF (2, S, C) at the lower and the upper bound of `truncation`."""
    cdfs = np.zeros((2, *mixture.weights.shape))
    cdfs[1] = 1.0
    for side, bound in enumerate(truncation):
        if bound is not None:
            cdfs[side] = evaluate_marginals(mixture, 0, np.array([bound]), cumulative=True)[..., 0]
    return cdfs


def evaluate_truncated_marginals(
    mixture: Mixture,
    column: int,
    x: np.ndarray,
    truncation: TruncationBounds | None,
    cumulative: bool = False,
) -> np.ndarray:
    """Return the terms (S, C, len(x)) whose sum over components is the truncated mixture's density or CDF."""
    marginals = evaluate_marginals(mixture, column, x, cumulative)
    weights = mixture.weights[..., None]
    if not truncation:
        return marginals * weights
    lower_cdf, upper_cdf = _compute_cdf_at_bounds(mixture, truncation)[..., None]
    if cumulative:
        marginals = marginals.clip(lower_cdf, upper_cdf) - lower_cdf
    else:
        low, high = truncation
        marginals *= (x >= (-np.inf if low is None else low)) & (x <= (np.inf if high is None else high))
    return marginals * weights / (weights * (upper_cdf - lower_cdf)).sum(axis=1, keepdims=True)
