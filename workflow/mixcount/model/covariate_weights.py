"""Mixing proportions that follow a multinomial logit on covariates (Dayton and Macready 1988)."""

import numpy as np

from mixcount.model.weight_models import MIN_PROPORTION, LevelWeights
from mixcount.preprocessing.rows import Rows

_RIDGE = 1e-8  # keeps Newton's system solvable under separation
_MAX_STEP = 5.0  # of one coefficient in one iteration
_MAX_HALVINGS = 20
_TOLERANCE = 1e-10  # of the log likelihood


class CovariateWeights(LevelWeights):
    """P(component | x) = P(group | x) P(component | group), where P(group | x) = softmax(x' B).

    The parameters (p, C) are the proportions at p reference values of x: the intercept alone, and the intercept with
    each other term at 1. `patterns` (S, p) is the x of each stratum, and the outliers' proportion is constant.

    Without `patterns` the covariate is a factor whose levels are the `strata`. The reference values are then the
    levels, so the model is saturated and its M-step has a closed form, in which the outliers are one more group.
    """

    def __init__(
        self, strata: np.ndarray, component_groups: tuple[int, ...], patterns: np.ndarray | None = None
    ) -> None:
        super().__init__(strata)
        self.patterns, self._groups = patterns, np.array(component_groups)
        self._incidence = np.eye(max(component_groups) + 1)[self._groups]
        self._same_group = self._incidence @ self._incidence.T
        self._is_constrained = self.stratum_count > 1 and len(set(component_groups)) < len(component_groups)

    @classmethod
    def from_design(cls, design: np.ndarray, component_groups: tuple[int, ...]) -> CovariateWeights:
        """Return the model whose strata are the distinct rows of `design` (m, p). Its first column is the intercept."""
        patterns, strata = Rows.from_values(design).merge_duplicates()
        return cls(strata, component_groups, patterns.values)

    def compute_coefficients(self, parameters: np.ndarray) -> np.ndarray:
        """Return B (p, K), whose first column is 0."""
        logits = np.log((parameters @ self._incidence)[:, 1:])
        logits[1:] -= logits[0]
        return logits - logits[:, :1]

    def initialize(self, proportions: np.ndarray) -> np.ndarray:
        """Return the parameters with zero slopes."""
        if self.patterns is None:
            return super().initialize(proportions)
        return np.tile(proportions.clip(MIN_PROPORTION), (self.patterns.shape[1], 1))

    def compute_proportions(self, parameters: np.ndarray) -> np.ndarray:
        """Return the proportions (S, C) of each stratum."""
        if self.patterns is None:
            return parameters
        return self._apply_logit(parameters[0], self.patterns, self.compute_coefficients(parameters))

    def m_step(self, counts: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return the maximum for a factor. Otherwise one Newton step keeps the monotonicity and rate of EM."""
        if self.patterns is None:
            proportions = super().m_step(counts, parameters)
        else:
            group_counts = (counts @ self._incidence)[:, 1:]
            coefficients = fit_logit(self.patterns, group_counts, self.compute_coefficients(parameters), 1)
            references = np.eye(len(parameters))
            references[:, 0] = 1.0
            proportions = self._apply_logit(counts.sum(axis=0) / counts.sum(), references, coefficients)
        if not self._is_constrained:
            return proportions
        totals = counts.sum(axis=0).clip(MIN_PROPORTION)
        return proportions @ self._same_group * (totals / (totals @ self._same_group))

    def _apply_logit(self, base: np.ndarray, design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return the proportions (S, C) at `design` (S, p), with P(outlier) and P(component | group) of `base` (C,)."""
        base = base.clip(MIN_PROPORTION)
        by_group = (base @ self._incidence)[1:]
        ratios = np.ones((len(design), 1 + len(by_group)))
        ratios[:, 1:] = compute_logit_probabilities(design, coefficients) * (by_group.sum() / by_group)
        return (ratios.take(self._groups, axis=1) * base).clip(MIN_PROPORTION)


def compute_logit_probabilities(design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return softmax(x' B) (m, K) for each row x of `design` (m, p), with B the `coefficients` (p, K)."""
    logits = coefficients.T @ design.T  # reductions are faster over the first axis
    odds = np.exp(logits - logits.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def compute_logit_information(design: np.ndarray, sizes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return sum_i n_i (diag(p_i) - p_i p_i') (x) x_i x_i' over groups 2 to K, ordered by group and term."""
    term_count = design.shape[1]
    products = (probabilities[:, 1:, None] * design[:, None]).reshape(len(design), -1)
    weighted = products.T * sizes
    information = -weighted @ products
    for start in range(0, len(information), term_count):
        block = slice(start, start + term_count)
        information[block, block] += weighted[block] @ design
    return information + _RIDGE * np.eye(len(information))


def fit_logit(
    design: np.ndarray, counts: np.ndarray, initial: np.ndarray, max_iterations: int = 100
) -> np.ndarray:
    """Return the coefficients (p, K) that maximize sum(counts * log softmax(x' B)), by Newton's method.

    The first column stays as in `initial`. Some of the `counts` (m, K) may be negative.
    """

    def evaluate(coefficients: np.ndarray) -> tuple[np.ndarray, float]:
        probabilities = compute_logit_probabilities(design, coefficients)
        return probabilities, float((counts * np.log(probabilities.clip(1e-300))).sum())

    coefficients, sizes = initial, counts.sum(axis=1)
    probabilities, objective = evaluate(coefficients)
    for _ in range(max_iterations if counts.shape[1] > 1 else 0):
        gradient = (counts - sizes[:, None] * probabilities)[:, 1:].T @ design
        direction = np.linalg.solve(compute_logit_information(design, sizes, probabilities), gradient.ravel())
        step = np.zeros_like(coefficients)
        step[:, 1:] = direction.reshape(gradient.shape).T / max(1.0, np.abs(direction).max() / _MAX_STEP)
        for _ in range(_MAX_HALVINGS):
            probabilities, candidate = evaluate(coefficients + step)
            if candidate >= objective - _TOLERANCE:
                break
            step /= 2
        else:
            break
        coefficients, gain, objective = coefficients + step, candidate - objective, candidate
        if gain < _TOLERANCE:
            break
    return coefficients
