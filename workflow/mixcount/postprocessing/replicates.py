"""A maximum-likelihood mixture's response to perturbed row weights, from which its standard errors follow.

The perturbations are infinitesimal where that is affordable, which has no Monte Carlo error. Otherwise they are those
of the weighted likelihood bootstrap (Newton and Raftery 1994).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixcount.model.covariate_weights import CovariateWeights
from mixcount.model.dithering import dither_intervals
from mixcount.model.em import EMOptimizer, EMResult, TruncationBounds
from mixcount.model.mixture import Grouping
from mixcount.model.weight_models import LevelWeights
from mixcount.postprocessing import linearization
from mixcount.postprocessing.estimates import compute_spread
from mixcount.postprocessing.groups import build_incidence_matrix
from mixcount.postprocessing.levels import DistinctRows
from mixcount.postprocessing.replicate_cost import count_affordable_rows, estimate_step_cost, needs_dithering
from mixcount.postprocessing.subsampling import subsample_stratified

BUDGET = 0.25e9  # of work, for all replicates of one dataset
MAX_DIRECTIONS = 150  # of a linearization; beyond it the bootstrap takes fewer EM steps
STEPS_PER_DIRECTION = 4
# The Monte Carlo error of a bootstrap standard error is 1 / sqrt(2 B) of it: 11% and 7% for these.
MIN_REPLICATES = 39
MAX_REPLICATES = 99
STEPS_PER_REPLICATE = 12
# In log likelihood: a replicate this far below its maximum is about 0.1 standard errors from the maximizer.
EM_TOLERANCE = 0.005
# If the budget is short, the rows are reduced first, and then the EM cycles.
MIN_EM_CYCLES = 2
MAX_EM_CYCLES = 30


class Replicates(NamedTuple):
    """The original fit, followed by B fits to perturbed row weights."""

    level_weights: np.ndarray  # (1 + B, L, C)
    level_sizes: np.ndarray  # (1 + B, L)
    parameters: np.ndarray  # (1 + B, components, vector length)
    sizes: np.ndarray  # (1 + B, K + 1) the expected number of observations in each group
    is_linearized: bool

    @property
    def pooled_weights(self) -> np.ndarray:
        """The mixing proportions (1 + B, C) of all levels together."""
        level_shares = self.level_sizes / self.level_sizes.sum(axis=1, keepdims=True)
        return np.einsum("bl,blc->bc", level_shares, self.level_weights)

    @property
    def degrees_of_freedom(self) -> float:
        """Those of the standard errors' Monte Carlo error."""
        return math.inf if self.is_linearized else len(self.parameters) - 2

    def compute_standard_errors(self, values: np.ndarray) -> np.ndarray:
        """Return the standard errors (...) of a quantity that has these `values` (1 + B, ...)."""
        if not self.is_linearized:
            return compute_spread(values[1:])
        with np.errstate(invalid="ignore"):  # an infinite moment gives NaN
            return np.hypot.reduce(values[1:] - values[0], axis=0) / linearization.STEP


@dataclass(frozen=True)
class ReplicateFitter:
    """Refits `grouping`, which has a mixture for each level and these `memberships` (r, K + 1) of the `distinct` rows.

    A row that represents w observations has a weight of variance w, so a stratified subsample has the sampling
    variance of all rows. With survey weights the variance is sum(w^2). `build_weight_model` takes the rows' levels and
    the components' groups. With `draw_level_factors`, each level's weights are multiplied by one random factor instead.
    """

    grouping: Grouping
    distinct: DistinctRows
    truncation: TruncationBounds | None
    memberships: np.ndarray
    seed: int
    build_weight_model: Callable[[np.ndarray, tuple[int, ...]], LevelWeights] = CovariateWeights
    draw_level_factors: Callable[[np.random.Generator, int], np.ndarray] | None = None

    def fit_replicates(self) -> Replicates:
        """Return the linearization or, for whole levels, many parameters or a flat likelihood, the bootstrap."""
        mixture = self.grouping.mixture
        direction_count = linearization.count_directions(mixture, len(self.distinct.rows))
        if self.draw_level_factors or direction_count > MAX_DIRECTIONS:
            return self.run_bootstrap()
        optimizer, fit, variances, _ = self._fit_subsample(STEPS_PER_DIRECTION * direction_count)
        if (changes := linearization.linearize_fit(optimizer, fit, variances)) is None:
            return self.run_bootstrap()
        return self._build_replicates(
            mixture.weights + changes.weights,
            self.distinct.level_sizes + changes.level_sizes,
            mixture.parameters[0] + changes.parameters,
            changes.sizes,
            is_linearized=True,
        )

    def run_bootstrap(self) -> Replicates:
        """Return fits to gamma-distributed row weights, excluding the degenerate fits."""
        optimizer, initial, variances, step_count = self._fit_subsample(MIN_REPLICATES * STEPS_PER_REPLICATE)
        count = int(np.clip(step_count / STEPS_PER_REPLICATE, MIN_REPLICATES, MAX_REPLICATES))
        max_cycles = int(np.clip(step_count / count / 3, MIN_EM_CYCLES, MAX_EM_CYCLES))
        weights, levels = optimizer.row_weights[: optimizer.row_count], optimizer.weight_model.strata

        # With `seed` alone, the sorted rows of all datasets would get equal weights, and so equal Monte Carlo errors.
        assignments = self.memberships.argmax(axis=1)
        data_entropy = np.bincount(assignments, np.arange(len(assignments))).astype(np.int64)
        rng = np.random.default_rng([self.seed, *data_entropy])
        if self.draw_level_factors:
            row_weights = weights * self.draw_level_factors(rng, count)[:, levels]
        else:
            row_weights = rng.gamma(weights**2 / variances, variances / weights, (count, len(weights)))
        row_weights = row_weights.clip(1e-100)
        fits = [
            optimizer.reweight_rows(each).run_em(
                initial.weights, initial.parameters, EM_TOLERANCE, max_cycles
            )
            for each in row_weights
        ]
        sizes = [
            fit.weighted_responsibilities @ (weights / each)
            for fit, each in zip(fits, row_weights, strict=True)
        ]
        is_valid = np.isfinite([fit.log_likelihood for fit in fits])
        return self._build_replicates(
            np.array([fit.weights for fit in fits])[is_valid],
            np.array([np.bincount(levels, each) for each in row_weights])[is_valid],
            np.array([fit.parameters for fit in fits])[is_valid],
            np.array(sizes)[is_valid] - initial.weighted_responsibilities.sum(axis=1),
            is_linearized=False,
        )

    def _fit_subsample(self, step_count: int) -> tuple[EMOptimizer, EMResult, np.ndarray, float]:
        """Return an optimizer of as many rows as `step_count` EM steps can afford, and its fit.

        The other two results are the variances (m,) of its row weights, and the number of steps within the budget.
        """
        grouping, mixture, distinct = self.grouping, self.grouping.mixture, self.distinct
        rows, indices = distinct.rows, np.arange(len(distinct.rows))
        is_dithered = needs_dithering(mixture, rows, BUDGET / step_count)
        if len(rows) > (row_count := count_affordable_rows(mixture, rows, BUDGET / step_count, is_dithered)):
            strata = distinct.levels * (grouping.k + 1) + self.memberships.argmax(axis=1)
            indices, counts = subsample_stratified(rows.weights, strata, indices, row_count)
            rows = rows[indices].replace_weights(counts)
        weight_model = self.build_weight_model(distinct.levels[indices], grouping.groups)
        optimizer = EMOptimizer(mixture.distribution, rows, mixture.fixed, self.truncation, weight_model)
        if is_dithered:
            optimizer.prepared = dither_intervals(optimizer.prepared, distinct.rows.weights[indices])
        dispersions = (distinct.weight_variances / distinct.rows.weights)[indices].clip(1e-100)
        affordable_step_count = BUDGET / estimate_step_cost(mixture, rows, is_dithered)
        max_cycles = int(np.clip(affordable_step_count / 15, MIN_EM_CYCLES, MAX_EM_CYCLES))
        fit = optimizer.run_em(mixture.weights, mixture.parameters[0], EM_TOLERANCE, max_cycles)
        return optimizer, fit, rows.weights * dispersions, affordable_step_count

    def _build_replicates(
        self,
        level_weights: np.ndarray,
        level_sizes: np.ndarray,
        parameters: np.ndarray,
        size_changes: np.ndarray,
        is_linearized: bool,
    ) -> Replicates:
        mixture = self.grouping.mixture
        size_changes = np.pad(size_changes @ build_incidence_matrix(self.grouping), ((1, 0), (0, 0)))
        return Replicates(
            np.concatenate([mixture.weights[None], level_weights]),
            np.concatenate([self.distinct.level_sizes[None], level_sizes]),
            np.concatenate([mixture.parameters[:1], parameters]),
            self.distinct.rows.weights @ self.memberships + size_changes,
            is_linearized,
        )
