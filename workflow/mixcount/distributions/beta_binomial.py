"""Overdispersed successes: a binomial whose probability is Beta(precision * p, precision * (1 - p))."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betainc, betaincinv, expit, gammaln, logit, ndtr

from mixcount.distributions._discrete import Support
from mixcount.distributions._location_shape import LocationShape
from mixcount.distributions._newton import take_newton_step
from mixcount.distributions.binomial import Binomial
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

# Under a precision of 2 the beta density can have a mode at each end, and one component would fit two groups.
_LOG_PRECISION_BOUNDS = (0.7, 14.0)
_MIN_TRIALS = 3  # with fewer, one beta-binomial reproduces every mixture of binomials
_QUADRATURE_NODE_COUNT = 12


@dataclass(frozen=True)
class BetaBinomial(LocationShape, Binomial):
    """A component is the logit of its mean probability p in each column, then its log precision in each."""

    name = "beta_binomial"
    display_name = "beta-binomial"
    extends = "binomial"

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        if rows.trials.max() < _MIN_TRIALS:
            return []
        variants = super().list_variants(dataset, rows, columns)
        return [variant for unconstrained in variants for variant in unconstrained.list_shape_variants()]

    def _compute_shapes(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the beta distribution's alpha and beta, each (..., columns)."""
        logits = parameters[..., : len(self.columns)]
        precisions = np.exp(parameters[..., len(self.columns) :])
        return expit(logits) * precisions, expit(-logits) * precisions

    def _compute_log_beta_ratio(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        """Return log B(alpha + successes, beta + failures) - log B(alpha, beta), with shape (K, A)."""
        alpha, beta = self._compute_shapes(parameters)
        constants = (gammaln(alpha + beta) - gammaln(alpha) - gammaln(beta))[:, support.column]
        alpha = alpha[:, support.column] + support.value
        beta = beta[:, support.column] + (support.trials - support.value)
        return constants + gammaln(alpha) + gammaln(beta) - gammaln(alpha + beta)

    def compute_log_mass(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        # EM's extrapolation can leave the bounds, beyond which the difference of log gammas loses its precision.
        log_precisions = parameters[:, len(self.columns) + support.column]
        is_feasible = (_LOG_PRECISION_BOUNDS[0] <= log_precisions) & (
            log_precisions <= _LOG_PRECISION_BOUNDS[1]
        )
        return np.where(
            is_feasible,
            support.log_binomial_coefficients + self._compute_log_beta_ratio(parameters, support),
            np.nan,
        )

    def estimate_parameters(
        self, support: Support, weights: np.ndarray, previous: np.ndarray | None
    ) -> np.ndarray:
        """Return the method-of-moments estimate if `previous` is None, and otherwise one Newton step from it."""
        if previous is not None:
            return take_newton_step(
                lambda parameters: (
                    (weights * self._compute_log_beta_ratio(parameters, support)) @ support.column_indicator
                ),
                previous,
                _LOG_PRECISION_BOUNDS,
                self.shape == "shared",
            )
        probabilities = super().estimate_parameters(support, weights, None).clip(1e-6, 1 - 1e-6)
        p, trials = probabilities[:, support.column], support.trials
        # The squared Pearson residual has expectation 1 + (trials - 1) / (precision + 1).
        excess = (support.value - trials * p) ** 2 / (trials * p * (1 - p)) - 1
        sums = np.stack([weights * excess, weights * (trials - 1)]) @ support.column_indicator
        if self.shape == "shared":
            sums = np.broadcast_to(sums.sum(axis=1, keepdims=True), sums.shape)
        correlations = (sums[0] / (sums[1] + 1e-12)).clip(0.1 / trials.max(), 0.5)
        return np.hstack([logit(probabilities), (-logit(correlations)).clip(*_LOG_PRECISION_BOUNDS)])

    def sample(self, rng: np.random.Generator, component: np.ndarray, count: int) -> np.ndarray:
        probabilities = rng.beta(*self._compute_shapes(component), (count, len(self.columns)))
        return rng.binomial(self.trials, probabilities).astype(float)

    def summarize_parameters(self, parameters: np.ndarray) -> dict[tuple[str, int], np.ndarray]:
        logits, log_precisions = np.split(parameters, 2, axis=1)
        summary = {"probability": expit(logits), "overdispersion": expit(-log_precisions)}
        return {
            (name, column): values[:, index]
            for index, column in enumerate(self.columns)
            for name, values in summary.items()
        }

    def compute_closed_form_cdf(
        self, get_summary: Callable[[], dict], rows: Rows, column: int, x: np.ndarray
    ) -> np.ndarray:
        """Return P(Y <= y) = P(p < B) for B ~ Beta(y + 1, trials - y), by quadrature over the narrower of p and B."""
        summary, trials = get_summary(), self._get_trials(rows)[:, self.columns.index(column)]
        p, precisions = summary["probability", column][:, None], 1 / summary["overdispersion", column] - 1
        alpha, beta = p * precisions[:, None], (1 - p) * precisions[:, None]
        y = np.clip(np.floor(x), 0, trials - 1)
        is_row_narrower = trials > precisions[:, None]
        wider_shapes = np.where(is_row_narrower, alpha, y + 1), np.where(is_row_narrower, beta, trials - y)
        nodes, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_NODE_COUNT)
        wider_cdf = np.zeros(is_row_narrower.shape)
        for level, weight in zip(ndtr(nodes), weights / weights.sum(), strict=True):
            quantiles = np.where(
                is_row_narrower, betaincinv(y + 1, trials - y, level), betaincinv(alpha, beta, level)
            )
            wider_cdf += weight * betainc(*wider_shapes, quantiles)
        cdf = np.where(is_row_narrower, wider_cdf, 1 - wider_cdf)
        return np.where((x >= 0) & (x < trials), cdf, x >= 0)
