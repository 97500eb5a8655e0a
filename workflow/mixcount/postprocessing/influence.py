"""The influence of each row on any function of a maximum-likelihood mixture's parameters.

A distribution's parameter vector has constraints that only its M-step knows, such as shared variances. So the
derivatives are central differences between M-steps on randomly perturbed row weights, which span the feasible
directions. The information is the outer product of the rows' scores.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixcount.model.em import EMOptimizer, TruncationBounds
from mixcount.model.mixture import Mixture
from mixcount.preprocessing.rows import Rows

_PERTURBATION = 0.01  # in standard errors
_EXTRA_DIRECTIONS = 5  # beyond the number of parameters, so that the random directions are well conditioned
_MAX_COMPONENT_DIRECTIONS = 400
_MIN_COMPONENT_DIRECTIONS = 40
_MAX_SCORE_COUNT = 4e7  # rows times directions
_RANK_TOLERANCE = 1e-9  # of the information's eigenvalues, relative to the largest


class Influence(NamedTuple):
    """One observation at row i changes the statistic by `scores[i] @ gradient`."""

    scores: np.ndarray  # (m, P) in coordinates in which the information is the identity
    gradient: np.ndarray  # (P, q)


class FittedLikelihood(NamedTuple):
    """The optimizer of some rows, and the parameters at its maximum."""

    optimizer: EMOptimizer
    rows: Rows
    truncation: TruncationBounds | None
    weights: np.ndarray  # the weight model's parameters
    parameters: np.ndarray

    def evaluate_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log likelihood (m,) and its responsibilities (m, C)."""
        model = self.optimizer.weight_model
        proportions = model.compute_proportions(self.weights)[model.strata]
        unweighted = Mixture(
            self.optimizer.distribution,
            np.ones((1, proportions.shape[1])),
            self.parameters[None],
            self.optimizer.fixed,
        )
        with np.errstate(divide="ignore"):
            terms = unweighted.compute_log_terms(self.rows)[0] + np.log(proportions.T)
        maxima = terms.max(axis=0)
        densities = np.exp(terms - maxima)
        totals = densities.sum(axis=0)
        log_likelihoods = maxima + np.log(totals)
        if self.truncation:
            low, high = self.truncation
            bounds = np.array([[-np.inf if low is None else low], [np.inf if high is None else high]])
            window = Rows.from_column_intervals(1, 0, *bounds)
            log_likelihoods -= np.log(proportions @ np.exp(unweighted.compute_log_terms(window)[0, :, 0]))
        return log_likelihoods, (densities / totals).T


def compute_influence(
    fit: FittedLikelihood, compute_statistic: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Influence:
    """Return the influence on `compute_statistic(weights, responsibilities)`, a vector (q,)."""
    optimizer, row_weights = fit.optimizer, fit.rows.weights
    shared_count, count_per_component, _ = optimizer.distribution.count_parameters(fit.parameters)
    parameter_count = int(shared_count + count_per_component * len(fit.parameters))
    limit = np.clip(
        _MAX_SCORE_COUNT // len(row_weights), _MIN_COMPONENT_DIRECTIONS, _MAX_COMPONENT_DIRECTIONS
    )
    # With as many directions as observations, the outer product would be singular.
    component_direction_count = int(min(parameter_count + _EXTRA_DIRECTIONS, limit, fit.rows.n / 2))
    rng = np.random.default_rng(0)

    def compute_differences(field: str) -> tuple[np.ndarray, np.ndarray]:
        noise = _PERTURBATION * rng.standard_normal(len(row_weights)) / np.sqrt(row_weights.clip(1))
        results = []
        for sign in (1, -1):
            perturbed = optimizer.reweight_rows(row_weights * np.exp(sign * noise))
            expectations = perturbed.e_step(fit.weights, fit.parameters)
            weights, parameters = perturbed.m_step(fit.weights, fit.parameters, expectations)
            moved = (
                fit._replace(weights=weights) if field == "weights" else fit._replace(parameters=parameters)
            )
            log_likelihoods, responsibilities = moved.evaluate_rows()
            results.append((log_likelihoods, compute_statistic(moved.weights, responsibilities)))
        return results[0][0] - results[1][0], results[0][1] - results[1][1]

    fields = ["weights"] * (fit.weights.size + _EXTRA_DIRECTIONS) + ["parameters"] * component_direction_count
    scores, gradient = map(np.array, zip(*map(compute_differences, fields), strict=True))
    is_valid = np.isfinite(scores).all(axis=1)
    scores, gradient = scores[is_valid], gradient[is_valid]
    eigenvalues, eigenvectors = np.linalg.eigh((scores * row_weights) @ scores.T)
    is_feasible = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
    whitening = eigenvectors[:, is_feasible] / np.sqrt(eigenvalues[is_feasible])
    return Influence(scores.T @ whitening, whitening.T @ gradient)
