"""How much a fit of linear models would gain from curvature, a trend in the variance, and skewed or heavy tails.

Further groups can stand in for each of these. The gains are approximated from the residuals, without refitting.
"""

import math
from itertools import product

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.regression_search import LinearFit
from mixcount.selection.structural_calibration import compute_tempering

# The sinh-arcsinh family (Jones and Pewsey 2009). A tail weight above 1 is left out, since it imitates two groups.
_SKEWS, _TAIL_WEIGHTS = np.array([*product((0, -1, -0.6, -0.3, 0.3, 0.6, 1), (1, 0.7, 0.4))]).T[..., None]
_MAX_QUANTILE_COUNT = 400
_MIN_MEASUREMENTS_PER_TERM = 3


def compute_misfit(fit: LinearFit, dataset: Dataset, products: np.ndarray, row_indices: np.ndarray) -> float:
    """Return the sum of the gains in twice the tempered log likelihood, each less its penalty if that is smaller.

    `products` are the prepared rows of `fit`, and `row_indices` has the index among them of each row of `dataset`.
    """
    distribution, parameters = fit.distribution, fit.optimum.parameters
    design, (p, q, d) = distribution.design, distribution.dimensions
    measurements, units = dataset.values, row_indices
    if dataset.measurements is not None:
        measurements, units = dataset.measurements, row_indices[dataset.measurement_subjects]
    matrix = design.build_matrix(measurements)
    is_numeric = [not levels for levels in design.levels]
    standardized = ((measurements - design.centers) / design.scales)[:, d:]
    next_powers = (standardized ** (np.array(design.degrees) + 1))[:, is_numeric]
    coefficients, _, loadings = distribution.split_parameters(parameters)
    effect_means = distribution.compute_log_likelihood(products, parameters)[1].means
    labels, tempering = fit.optimum.weighted_responsibilities.argmax(axis=0), compute_tempering(fit.n)

    gains = []  # of each extension, with its number of parameters
    residual_scores, effect_scores = [], []
    for k in range(fit.k):
        is_member = labels[units] == k
        if is_member.sum() < _MIN_MEASUREMENTS_PER_TERM * (p + next_powers.shape[1]):
            continue
        x, y = np.hsplit(matrix[is_member], [p])
        effects = np.einsum("si,asj->iaj", effect_means[k], loadings[k])
        random_parts = np.einsum("ia,iaj->ij", x[:, distribution.random_terms], effects[units[is_member]])
        linear = _compute_residuals(x, y - x @ coefficients[k] - random_parts)
        extended = np.hstack([x, next_powers[is_member]])
        curved = _compute_residuals(extended, linear)
        magnitudes = np.abs(curved)
        unexplained = _compute_residuals(extended, magnitudes)
        gains.append((_compute_regression_gain(linear, curved), next_powers.shape[1] * d))
        gains.append((_compute_regression_gain(magnitudes, unexplained), (extended.shape[1] - 1) * d))
        residual_scores.append(_standardize_columns(curved))
        effect_scores.append(_standardize_columns(effects[labels == k].reshape((labels == k).sum(), q * d)))
    if residual_scores:
        gains += [(_compute_shape_gain(column), 2) for column in np.vstack(residual_scores).T]
        gains.append((max(map(_compute_shape_gain, np.vstack(effect_scores).T), default=0.0), 2))
    return sum(max(tempering * gain - count * math.log(tempering * fit.n), 0.0) for gain, count in gains)


def _compute_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y - x @ np.linalg.lstsq(x, y)[0]


def _standardize_columns(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)


def _compute_regression_gain(before: np.ndarray, after: np.ndarray) -> float:
    """Return twice the gain in normal log likelihood from the residuals `before` (n, d) to the residuals `after`."""
    return len(before) * float(np.log((before.var(axis=0) + 1e-12) / (after.var(axis=0) + 1e-12)).sum())


def _compute_shape_gain(z: np.ndarray) -> float:
    """Return twice the gain in log likelihood if a transform of the standard scores `z` (n,) is normal instead.

    The transform is sinh(tail weight * arcsinh(z + sign(skew)) - skew). The shift centers it on the shorter tail.
    """
    count = min(len(z), _MAX_QUANTILE_COUNT)
    quantiles = np.sort(z)[((np.arange(count) + 0.5) * len(z) / count).astype(int)]
    shifted = quantiles + np.sign(_SKEWS)
    arguments = _TAIL_WEIGHTS * np.arcsinh(shifted) - _SKEWS
    log_jacobians = np.log(_TAIL_WEIGHTS * np.cosh(arguments) / np.hypot(1, shifted)).mean(axis=1)
    deviances = np.log(np.sinh(arguments).var(axis=1) + 1e-12) - 2 * log_jacobians
    return len(z) * float(deviances[0] - deviances.min())
