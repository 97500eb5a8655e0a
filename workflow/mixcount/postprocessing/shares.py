"""The groups' mixing proportions at each level of --share-by, and the test that they are equal."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mixcount.errors import MixcountError
from mixcount.model.covariate_weights import CovariateWeights
from mixcount.model.em import EMResult
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.estimates import build_estimates
from mixcount.postprocessing.groups import build_incidence_matrix, sort_groups
from mixcount.postprocessing.intervals import WaldIntervals
from mixcount.postprocessing.levels import DistinctRows, fit_weight_model, pool_levels
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.schema import Estimate

# Per group in the median level. With fewer, the likelihood-ratio test is anticonservative, so the score test is used.
MIN_ROWS_PER_CELL = 10


ShareTestMethod = Literal[
    "likelihood ratio", "score statistic", "survey-weighted score statistic", "F between samples"
]


@dataclass(frozen=True)
class Shares:
    """The proportion of each group at each level, and the test that no proportion depends on the level."""

    levels: tuple[str, ...]
    sizes: list[float]  # (L,) observations
    shares: list[list[Estimate]]  # by level, then group
    outliers: list[Estimate]  # by level; empty if the model has no outlier component
    statistic: float = math.nan
    degrees_of_freedom: int = 0  # 0 if there is no test
    p_value: float = math.nan
    method: ShareTestMethod = "likelihood ratio"
    denominator_degrees_of_freedom: int | None = None  # of an F statistic; the others are chi-squared


def fit_by_level(dataset: Dataset, distinct: DistinctRows, initial: Grouping) -> tuple[Grouping, EMResult]:
    """Return a mixture for each level, fitted jointly from the one mixture of `initial`, and the result of EM."""
    model = CovariateWeights(distinct.levels, initial.groups)
    result = fit_weight_model(initial.mixture, distinct.rows, dataset.truncated, model)
    if not np.isfinite(result.log_likelihood):
        raise MixcountError(
            f"One of the {initial.k} groups became degenerate when shares were fitted for each level: "
            "try a smaller --k, or leave out --share-by."
        )
    parameters = result.parameters[None].repeat(len(result.weights), axis=0)
    mixture = replace(initial.mixture, weights=result.weights, parameters=parameters)
    return sort_groups(replace(initial, mixture=mixture), dataset.period), result


def estimate_shares(
    dataset: Dataset,
    distinct: DistinctRows,
    by_level: Grouping,
    joint_fit: EMResult,
    estimator: WaldIntervals,
) -> Shares:
    """Return the proportions and the test, from the results of `fit_by_level` and their `estimator`."""
    from scipy.special import chdtrc

    is_named = distinct.level_codes >= 0
    group_count = len(set(by_level.groups))
    degrees_of_freedom = max(int(is_named.sum()) - 1, 0) * (group_count - 1)
    is_sparse = degrees_of_freedom > 0 and bool(
        np.median(distinct.effective_level_sizes[is_named]) < MIN_ROWS_PER_CELL * group_count
    )
    method: ShareTestMethod = "score statistic" if is_sparse else "likelihood ratio"
    if dataset.survey_weights is not None:
        method = "survey-weighted score statistic"
    statistic = 0.0
    if degrees_of_freedom:
        # Rows with a missing level keep separate proportions under both hypotheses.
        pooled = pool_levels(by_level.mixture, distinct.level_sizes)
        null_model = CovariateWeights(~is_named[distinct.levels], by_level.groups)
        null_fit = fit_weight_model(pooled, distinct.rows, dataset.truncated, null_model)
        if method == "likelihood ratio":
            statistic = max(0.0, 2 * (joint_fit.log_likelihood - null_fit.log_likelihood))
        else:
            incidence = build_incidence_matrix(by_level)
            memberships = (null_fit.weighted_responsibilities / distinct.rows.weights).T @ incidence
            statistic = compute_score_statistic(distinct, memberships[:, incidence.any(axis=0)], is_sparse)
    return replace(
        estimate_level_shares(dataset, distinct, by_level, estimator),
        statistic=statistic,
        degrees_of_freedom=degrees_of_freedom,
        p_value=float(chdtrc(degrees_of_freedom, statistic)) if degrees_of_freedom else 1.0,
        method=method,
    )


def estimate_level_shares(
    dataset: Dataset,
    distinct: DistinctRows,
    by_level: Grouping,
    estimator: WaldIntervals,
) -> Shares:
    """Return the proportions with their intervals at each level that is not missing, without a test."""
    incidence = build_incidence_matrix(by_level)
    proportions = estimator.replicates.level_weights @ incidence
    # The alternatives are fitted to all levels pooled, and are taken to change the odds in each level by one factor.
    pooled = np.array([fit.grouping.mixture.weights @ incidence for fit in estimator.alternatives])
    pooled = pooled.reshape(-1, 1, by_level.k + 1)
    shifted = proportions[0] * pooled / pooled[:1].clip(1e-100)
    values = np.concatenate([proportions, shifted / shifted.sum(axis=2, keepdims=True)])
    estimates = estimator.summarize(values, "proportion", distinct.effective_level_sizes[:, None])
    levels = np.flatnonzero(distinct.level_codes >= 0)
    rows = [build_estimates(estimates.select(int(level)), 0, 1) for level in levels]
    return Shares(
        levels=tuple(dataset.level_names[code] for code in distinct.level_codes[levels]),
        sizes=distinct.level_sizes[levels].tolist(),
        shares=[row[1:] for row in rows],
        outliers=[row[0] for row in rows if 0 in by_level.groups],
    )


def compute_score_statistic(distinct: DistinctRows, memberships: np.ndarray, pool_covariances: bool) -> float:
    """Return the generalized score statistic (Boos 1992) for equal proportions in all levels that are not missing.

    With the null fit's `memberships` r (m, G), centered at their weighted mean, level l has the mean score
    u_l = sum(w r) / n_l, with the sandwich variance V_l = sum(w^2 r r') / n_l^2. The statistic is
    sum_l (u_l - u)' V_l^-1 (u_l - u), where u is their precision-weighted mean. Under the null the contrasts are
    orthogonal to the components' parameters. With `pool_covariances`, all levels share one estimate of E[r r'].
    """
    is_named = distinct.level_codes[distinct.levels] >= 0
    levels = np.unique(distinct.levels[is_named], return_inverse=True)[1]
    weights, variances = distinct.rows.weights[is_named], distinct.weight_variances[is_named]
    residuals = memberships[is_named, 1:]
    residuals = residuals - np.average(residuals, axis=0, weights=weights)
    sizes, variance_totals = np.bincount(levels, weights), np.bincount(levels, variances)
    scores = np.array([np.bincount(levels, weights * column) for column in residuals.T]).T / sizes[:, None]
    scatters = np.array(
        [[np.bincount(levels, variances * left * right) for left in residuals.T] for right in residuals.T]
    ).T
    pooled_scatters = scatters.sum(axis=0) / variance_totals.sum() * variance_totals[:, None, None]
    # A level's scatter is underestimated if it has few rows of a group, so it is shrunk towards the pooled scatter.
    min_proportion = np.average(memberships[is_named], 0, weights).min()
    expected_counts = sizes**2 / variance_totals * min_proportion
    shrinkage = (
        np.ones(len(sizes)) if pool_covariances else MIN_ROWS_PER_CELL / (MIN_ROWS_PER_CELL + expected_counts)
    )
    scatters += shrinkage[:, None, None] * (pooled_scatters - scatters)
    precisions = np.linalg.pinv(scatters / sizes[:, None, None] ** 2, hermitian=True)
    mean_score = np.linalg.pinv(precisions.sum(axis=0)) @ np.einsum("lgh,lh->g", precisions, scores)
    return float(np.einsum("lg,lgh,lh->", scores - mean_score, precisions, scores - mean_score))
