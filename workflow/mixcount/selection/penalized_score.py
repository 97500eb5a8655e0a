"""An approximation of twice the log marginal likelihood: BIC, corrected where it is known to miscount groups."""

import math

import numpy as np

from mixcount.model.mixture import UniformNoise
from mixcount.selection.fitted_model import FittedModel

# The equally probable prior sds of the components' log variances: from nearly equal sds to a tenfold ratio.
_LOG_VARIANCE_PRIOR_SDS = np.array([0.25, 0.5, 1.0, 2.0, 4.0])[:, None]
# The prior of a mixing proportion narrows as K grows, so ln n is too large a penalty. This is ln n at 20 rows.
_PROPORTION_PENALTY = 3.0
# The proportion of uniform noise has a Beta(1, 16) prior, whose log density is 15 log(1 - proportion).
_NOISE_PRIOR_COEFFICIENT = 30.0
# Prior odds of 1 to 7 for one uniform group: a few close groups in a row also look uniform, and are more common.
_UNIFORM_PRIOR_PENALTY = 4.0
# In several columns every model is misspecified, and an extra component's gain from that grows with n. So does its
# penalty, until it has doubled at this n; more would lose well-separated groups. A latent scale fits each marginal
# distribution exactly, and is exempt.
_PENALTY_DOUBLING_ROW_COUNT = 800
# Beyond this many rows misspecification shows in any data, so each extra component has a penalty per further row.
# A group of one row in ten thousand, five sds from the others, still gains more.
_MISSPECIFICATION_MIN_ROWS = 2000
_MISSPECIFICATION_PENALTY_PER_ROW = 1e-3


def compute_penalized_score(fit: FittedModel) -> float:
    """Return the score of `fit` on the scale of BIC: larger is better, and -inf marks an inadmissible fit."""
    if fit.bic == -math.inf:
        return -math.inf
    distribution, log_n, extra_count = fit.model.distribution, math.log(fit.n), fit.k - 1
    d = len(distribution.columns)
    imbalance_term = np.log(fit.sizes * fit.k / fit.sizes.sum()).sum() / 2
    score = fit.bic + extra_count * (log_n - _PROPORTION_PENALTY) + imbalance_term
    if extra_count:
        log_variances = distribution.compute_log_variances(fit.optimum.parameters)
        if log_variances is not None:
            score += extra_count * log_n + _compute_variance_prior_term(log_variances, fit.sizes, d)
    if d > 1 and not fit.model.is_latent and fit.model.name != "categorical":
        per_component = distribution.count_parameters(fit.optimum.parameters).per_component
        score -= min(fit.n / _PENALTY_DOUBLING_ROW_COUNT, 1) * extra_count * (per_component + 1) * log_n
    score -= extra_count * _MISSPECIFICATION_PENALTY_PER_ROW * max(fit.n - _MISSPECIFICATION_MIN_ROWS, 0)
    if any(isinstance(component, UniformNoise) for component in fit.model.fixed):
        # The components must improve on noise alone by their BIC penalty: uniform data are one group, not noise.
        gain_over_noise = 2 * (fit.optimum.log_likelihood - fit.model.uniform_log_likelihood)
        if gain_over_noise < (fit.parameter_count - 2 * d) * log_n:
            return -math.inf
        score += _NOISE_PRIOR_COEFFICIENT * math.log(fit.sizes.sum() / fit.n)
    return float(score)


def compute_uniform_score(fit: FittedModel) -> float:
    """Return the score of one group that is uniform over the bounding box of the rows of `fit`.

    Each of the 2 d bounds is estimated at the rate 1 / n, not 1 / sqrt(n), so its penalty is 2 ln n.
    """
    d = len(fit.model.distribution.columns)
    return 2 * fit.model.uniform_log_likelihood - 4 * d * math.log(fit.n) - _UNIFORM_PRIOR_PENALTY


def _compute_variance_prior_term(log_variances: np.ndarray, sizes: np.ndarray, d: int) -> float:
    """Return twice the log Occam factor of `log_variances` (K,) under a hierarchical normal prior, by Laplace's method.

    BIC offers only equal or unrelated variances, whereas those of real groups are similar.
    """
    sampling_variances = 2 / np.maximum((sizes - 1) * d, 0.5)
    precisions = 1 / (sampling_variances + _LOG_VARIANCE_PRIOR_SDS**2)
    total_precisions = precisions.sum(axis=1)
    deviations = log_variances - (precisions @ log_variances / total_precisions)[:, None]
    terms = (np.log(sampling_variances * precisions) - deviations**2 * precisions).sum(axis=1)
    terms += np.log((1 / sampling_variances).sum() / total_precisions)
    return 2 * (float(np.logaddexp.reduce(terms / 2)) - math.log(len(_LOG_VARIANCE_PRIOR_SDS)))
