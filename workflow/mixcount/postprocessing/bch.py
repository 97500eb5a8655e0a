"""The correction for classification error of Bolck, Croon and Hagenaars (2004), with proportional assignment."""

from collections.abc import Callable

import numpy as np

from mixcount.postprocessing.influence import FittedLikelihood, compute_influence

_RELATIVE_STEP = 1e-6


class BCHWeights:
    """Row weights whose expectation, given a row's true group, is that group's indicator.

    With the memberships R (m, G) as assignments, J = R' diag(w) R counts true against assigned groups, and its rows,
    normalized, are the classification probabilities D. The weights are R D^-1. Rows in the mask `is_labeled` (m,)
    have no classification error. `incidence` is (C, K + 1), with the outliers first.
    """

    def __init__(self, fit: FittedLikelihood, incidence: np.ndarray, is_labeled: np.ndarray) -> None:
        self._k = incidence.shape[1] - 1
        incidence = incidence[:, incidence.any(axis=0)]
        self._memberships = fit.evaluate_rows()[1] @ incidence
        self._is_labeled = is_labeled[:, None]
        self._row_weights = fit.rows.weights
        assignments = self._memberships * ~self._is_labeled * self._row_weights[:, None]
        # The pseudo-count keeps D invertible for a group that has only labeled rows.
        self._counts = self._memberships.T @ assignments + 1e-6 * np.eye(incidence.shape[1])
        self._influence = compute_influence(
            fit, lambda _, responsibilities: (incidence.T @ (responsibilities.T @ assignments)).ravel()
        )
        self.values = self._compute_weights(self._counts)  # (m, K)

    def compute_corrected_scores(self, compute_scores: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return `compute_scores(values)` (m, q), plus each row's influence on their sum through the estimate of J."""
        scores = compute_scores(self.values)
        total, gradient = self._row_weights @ scores, np.empty((*self._counts.shape, scores.shape[1]))
        for true_group, assigned_group in np.ndindex(self._counts.shape):
            counts, step = self._counts.copy(), _RELATIVE_STEP * self._counts[true_group].sum()
            counts[true_group, assigned_group] += step
            perturbed_total = self._row_weights @ compute_scores(self._compute_weights(counts))
            gradient[true_group, assigned_group] = (perturbed_total - total) / step
        unlabeled = self._memberships * ~self._is_labeled
        direct = sum(
            column[:, None] * (unlabeled @ block) for column, block in zip(unlabeled.T, gradient, strict=True)
        )
        influence = self._influence
        return (
            scores + direct + influence.scores @ (influence.gradient @ gradient.reshape(-1, scores.shape[1]))
        )

    def _compute_weights(self, counts: np.ndarray) -> np.ndarray:
        corrected = self._memberships @ np.linalg.inv(counts / counts.sum(axis=1, keepdims=True))
        return np.where(self._is_labeled, self._memberships, corrected)[:, -self._k :]
