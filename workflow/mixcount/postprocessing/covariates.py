"""The effects of covariates on group membership, fitted jointly with the groups or in three steps."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cells
from mixcount.model.covariate_weights import (
    CovariateWeights,
    compute_logit_information,
    compute_logit_probabilities,
    fit_logit,
)
from mixcount.model.em import EMOptimizer
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.bch import BCHWeights
from mixcount.postprocessing.estimates import EstimateArrays, build_estimates
from mixcount.postprocessing.groups import sort_groups
from mixcount.postprocessing.influence import FittedLikelihood, compute_influence
from mixcount.postprocessing.wald import NormalEstimate, SamplingUnits, WaldTest
from mixcount.preprocessing.dataset import Dataset, StructuralColumn
from mixcount.preprocessing.design_matrix import CovariateEncoding, flag_complete_rows
from mixcount.preprocessing.rows import Rows
from mixcount.storage.schema import Estimate

_EM_TOLERANCE = 1e-6
_CURVE_POINT_COUNT = 50
# A coefficient diverges if its variance exceeds this, which is that of a cell with 0.1 expected observations, and
# exceeds its variance at zero slopes by the factor below.
_SEPARATION_VARIANCE = 10.0
_SEPARATION_VARIANCE_RATIO = 20.0


@dataclass(frozen=True)
class Effect:
    """One term's effect on the log odds of a group against group 1. Its numbers are NaN under separation."""

    group: int
    covariate: str  # "" for the intercept
    term: str
    estimate: Estimate
    p_value: float


@dataclass(frozen=True)
class ShareCurve:
    """Each group's proportion along one numeric covariate, with the other terms at their means."""

    covariate: str
    x: list[float]
    shares: list[list[Estimate]]  # by group, then x


@dataclass(frozen=True)
class CovariateEffects:
    """A multinomial logit of the groups on the covariates."""

    method: Literal["joint", "three-step"]
    effects: list[Effect]
    tests: dict[str, WaldTest]  # by covariate: that it has no effect on any group
    curve: ShareCurve | None
    coefficients: list[list[float]]  # (p, K) of the standardized design
    notes: tuple[str, ...]


def fit_jointly(dataset: Dataset, rows: Rows, initial: Grouping) -> tuple[Grouping, float, FittedLikelihood]:
    """Return the joint fit's mixture with its proportions averaged over the rows, its log likelihood and the fit."""
    columns, mixture = dataset.get_structural_columns("covariate"), initial.mixture
    design = CovariateEncoding.from_columns(columns).build_design(columns)
    model = CovariateWeights.from_design(design, initial.groups)
    optimizer = EMOptimizer(mixture.distribution, rows, mixture.fixed, dataset.truncated, model)
    result = optimizer.run_em(model.initialize(mixture.weights[0]), mixture.parameters[0], _EM_TOLERANCE)
    if not np.isfinite(result.log_likelihood):
        raise MixcountError(
            f"One of the {initial.k} groups became degenerate when it was fitted with the covariates: "
            "try a smaller --k, or --three-step."
        )
    proportions = np.average(model.compute_proportions(result.weights)[model.strata], 0, rows.weights)
    pooled = replace(mixture, weights=proportions[None], parameters=result.parameters[None])
    grouping = sort_groups(replace(initial, mixture=pooled), dataset.period)
    optimizer.weight_model = CovariateWeights(model.strata, grouping.groups, model.patterns)
    fit = FittedLikelihood(optimizer, rows, dataset.truncated, result.weights, result.parameters)
    return grouping, result.log_likelihood, fit


def estimate_joint_effects(dataset: Dataset, fit: FittedLikelihood) -> CovariateEffects:
    """Return the effects in `fit`. Their covariance is from the information on all parameters of the mixture."""
    model, units = fit.optimizer.weight_model, SamplingUnits.from_dataset(dataset)
    assert isinstance(model, CovariateWeights) and model.patterns is not None

    def compute_contrasts(weights: np.ndarray, _: np.ndarray | None = None) -> np.ndarray:
        return model.compute_coefficients(weights)[:, 1:].T.ravel()

    scores, gradient = compute_influence(fit, compute_contrasts)
    influence = scores @ gradient
    # As in a regression, each direction removes one of n degrees of freedom from the outer product by chance.
    covariance = (influence.T * units.weight_variances) @ influence * max(1 - len(gradient) / fit.rows.n, 0.5)
    estimate = NormalEstimate(compute_contrasts(fit.weights), covariance)
    return _summarize_effects(dataset, "joint", estimate, model.patterns[model.strata], units.weights)


def estimate_three_step_effects(dataset: Dataset, bch: BCHWeights) -> CovariateEffects:
    """Return the multinomial logit of the BCH weights on the covariates (Vermunt 2010), on the rows that have all."""
    columns, units = dataset.get_structural_columns("covariate"), SamplingUnits.from_dataset(dataset)
    is_used = flag_complete_rows(columns)
    design = np.nan_to_num(CovariateEncoding.from_columns(columns).build_design(columns))
    multipliers = units.compute_multipliers(is_used)
    counts = bch.values * (units.weights * multipliers)[:, None]
    coefficients = fit_logit(design, counts, np.zeros((design.shape[1], counts.shape[1])))
    probabilities, sizes = compute_logit_probabilities(design, coefficients), counts.sum(axis=1)

    def compute_scores(weights: np.ndarray) -> np.ndarray:
        residuals = (weights - weights.sum(axis=1, keepdims=True) * probabilities) * multipliers[:, None]
        return (residuals[:, 1:, None] * design[:, None]).reshape(len(design), -1)

    estimate = units.estimate_sandwich(
        coefficients[:, 1:].T.ravel(),
        bch.compute_corrected_scores(compute_scores),
        lambda indices: compute_logit_information(design[indices], sizes[indices], probabilities[indices]),
        is_used,
        design.shape[1],
    )
    return _summarize_effects(dataset, "three-step", estimate, design[is_used], sizes[is_used])


def condition_memberships(
    memberships: np.ndarray,
    proportions: np.ndarray,
    coefficients: np.ndarray,
    dataset: Dataset,
    columns: list[StructuralColumn],
) -> np.ndarray:
    """Return `memberships` (m, K + 1) under the pooled `proportions` (K + 1,), updated by the covariates `columns`.

    A row with a missing covariate is unchanged.
    """
    design = CovariateEncoding.from_columns(dataset.get_structural_columns("covariate")).build_design(columns)
    ratios = compute_logit_probabilities(design, coefficients) * proportions[1:].sum() / proportions[1:]
    joint = memberships * np.pad(
        np.nan_to_num(ratios, nan=1).clip(1e-100), ((0, 0), (1, 0)), constant_values=1
    )
    return joint / joint.sum(axis=1, keepdims=True)


def _summarize_effects(
    dataset: Dataset,
    method: Literal["joint", "three-step"],
    estimate: NormalEstimate,
    design: np.ndarray,
    sizes: np.ndarray,
) -> CovariateEffects:
    """Return the effects, from the `estimate` of the `design`'s coefficients, ordered by group and term."""
    columns = dataset.get_structural_columns("covariate")
    encoding = CovariateEncoding.from_columns(columns)
    term_count = len(encoding.terms)
    contrast_count = len(estimate.values) // term_count
    coefficients = np.pad(estimate.values.reshape(-1, term_count).T, ((0, 0), (1, 0)))
    is_separated = _flag_separated_terms(design, sizes, coefficients)
    owners = np.tile(encoding.covariate_indices, contrast_count)
    conversion = np.kron(np.eye(contrast_count), encoding.build_unit_conversion())
    is_unknown = (conversion != 0) @ is_separated
    reported = estimate.transform(conversion)
    reported = reported._replace(values=np.where(is_unknown, np.nan, reported.values))
    names = [columns[index].name if index >= 0 else "" for index in owners]
    estimates, p_values = reported.build_estimates(dataset.confidence), reported.compute_p_values().tolist()
    effects = [
        Effect(
            2 + index // term_count,
            name,
            encoding.terms[index % term_count],
            estimates[index],
            p_values[index],
        )
        for index, name in enumerate(names)
    ]
    tests = {
        column.name: estimate.transform(np.eye(len(owners))[owners == index]).test_zero()
        for index, column in enumerate(columns)
        if not is_separated[owners == index].any()
    }
    notes = []
    if separated_names := [column.name for column in columns if column.name not in tests]:
        notes.append(
            f"Separation: some group is absent at some values of {quote_cells(separated_names)}, so its odds "
            "ratio is 0 or infinite and is left blank. Merge rare categories, or use --share-by."
        )
    if estimate.degrees_of_freedom < 1 or any(math.isnan(test.p_value) for test in tests.values()):
        notes.append("There are too few samples to test every covariate.")
    has_curve = sum(not column.labels for column in columns) == 1 and not is_separated.any()
    curve = (
        _compute_curve(dataset, estimate, coefficients, np.average(design, 0, sizes)) if has_curve else None
    )
    return CovariateEffects(method, effects, tests, curve, coefficients.tolist(), tuple(notes))


def _flag_separated_terms(design: np.ndarray, sizes: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the mask ((K - 1) p,) of the coefficients whose complete-data information has vanished."""
    probabilities = compute_logit_probabilities(design, coefficients)
    pooled = np.broadcast_to(np.average(probabilities, 0, sizes), probabilities.shape)
    variances, null_variances = (
        np.abs(np.linalg.inv(compute_logit_information(design, sizes, values)).diagonal())
        for values in (probabilities, pooled)
    )
    return variances > np.maximum(_SEPARATION_VARIANCE, _SEPARATION_VARIANCE_RATIO * null_variances)


def _compute_curve(
    dataset: Dataset, estimate: NormalEstimate, coefficients: np.ndarray, term_means: np.ndarray
) -> ShareCurve:
    """Return the curve of the only numeric covariate, with intervals by the delta method on the logit scale."""
    from scipy.special import expit, logit

    columns = dataset.get_structural_columns("covariate")
    encoding = CovariateEncoding.from_columns(columns)
    [(column_index, column)] = [item for item in enumerate(columns) if not item[1].labels]
    term = encoding.covariate_indices.tolist().index(column_index)
    x = np.linspace(np.nanmin(column.values), np.nanmax(column.values), _CURVE_POINT_COUNT)
    design = np.tile(term_means, (len(x), 1))
    design[:, term] = (x - encoding.centers[term]) / encoding.scales[term]
    probabilities = compute_logit_probabilities(design, coefficients).clip(1e-12, 1 - 1e-12)
    critical_value, shares = estimate.compute_critical_value(dataset.confidence), []
    for indicator, share in zip(np.eye(probabilities.shape[1]), probabilities.T, strict=True):
        slopes = (indicator - probabilities)[:, 1:] / (1 - share)[:, None]
        errors = estimate.transform(
            (slopes[:, :, None] * design[:, None]).reshape(len(x), -1)
        ).standard_errors
        intervals = expit(logit(share) + np.outer([-1, 1], critical_value * errors))
        shares.append(build_estimates(EstimateArrays(share, errors * share * (1 - share), intervals)))
    return ShareCurve(column.name, x.tolist(), shares)
