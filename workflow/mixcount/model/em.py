"""Maximum likelihood for one model at one K: EM, accelerated by SQUAREM (Varadhan and Roland 2008)."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.model.mixture import FixedComponent, Mixture, flag_point_mass_rows
from mixcount.model.weight_models import ConstantWeights, WeightModel
from mixcount.numerics.elementary import exp, log
from mixcount.numerics.jit import jit, jit_inline
from mixcount.preprocessing.rows import Rows

TruncationBounds = tuple[float | None, float | None]
MAX_TRUNCATED_MASS = 0.999  # a fit with more of its mass outside the bounds is degenerate


@dataclass(frozen=True, eq=False)
class EMResult:
    """The last iterate of EM, for K components of the distribution and F fixed ones."""

    weights: np.ndarray  # the weight model's parameters: by default the mixing proportions (1, K + F)
    parameters: np.ndarray  # (K, size)
    # Of interval probabilities where values are not exact; -inf if a component is degenerate.
    log_likelihood: float
    weighted_responsibilities: np.ndarray  # (K + F, m) posterior probabilities times row weights
    last_gain: float = math.inf  # in log likelihood, of the last cycle


class EStepResult(NamedTuple):
    """The log likelihood of an iterate, and the expectations that the M-step needs."""

    log_likelihood: float
    weighted_responsibilities: np.ndarray  # (K + F, m)
    counts: np.ndarray  # (S, K + F) their sums in each stratum of the weight model
    latent_moments: Any  # the distribution's expectations of its latent variables


class EMOptimizer:
    """EM on m rows, for mixtures of one distribution and some `fixed` components.

    With `truncated`, only values of the one column within these bounds could be observed. The mixing proportions
    follow `weight_model`, and are constant by default.
    """

    def __init__(
        self,
        distribution: Distribution,
        rows: Rows,
        fixed: tuple[FixedComponent, ...] = (),
        truncated: TruncationBounds | None = None,
        weight_model: WeightModel | None = None,
    ) -> None:
        self.distribution, self.fixed, self.row_count = distribution, fixed, len(rows)
        self.step_count = 0  # of all runs so far
        self.weight_model = weight_model or ConstantWeights(len(rows))
        self._strata, stratum_count = self.weight_model.strata, self.weight_model.stratum_count
        if truncated:
            # Each stratum gets one censored row beyond each bound, whose weight the E-step imputes.
            lower, upper = truncated
            tails = np.array(
                [tail for tail in ((-np.inf, lower), (upper, np.inf)) if None not in tail], float
            )
            unobserved = Rows.from_column_intervals(1, 0, *np.tile(tails, (stratum_count, 1)).T)
            rows = rows + unobserved.replace_weights(np.zeros(len(unobserved)))
            self._strata = np.append(self._strata, np.repeat(np.arange(stratum_count), len(tails)))
        self.row_weights, self.prepared = rows.weights, distribution.prepare_rows(rows)
        if fixed:
            self._fixed_terms = np.array([component.compute_log_density(rows) for component in fixed])
            self._point_mass_rows = np.flatnonzero(flag_point_mass_rows(distribution, fixed, rows))
            terms = self._fixed_terms[:, self._point_mass_rows]
            self._fixed_terms[:, self._point_mass_rows] = np.where(terms == 0, 0, -np.inf)

    def reweight_rows(self, row_weights: np.ndarray) -> EMOptimizer:
        """Return a copy with other `row_weights` (m,), as a bootstrap needs."""
        reweighted = copy(self)
        reweighted.row_weights = np.append(row_weights, self.row_weights[self.row_count :])
        return reweighted

    def build_mixture(self, result: EMResult) -> Mixture:
        """Return the fitted mixture of each stratum."""
        proportions = self.weight_model.compute_proportions(result.weights)
        parameters = np.repeat(result.parameters[None], len(proportions), axis=0)
        return Mixture(self.distribution, proportions, parameters, self.fixed)

    def initialize(self, weighted_responsibilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return initial weights and parameters, from `weighted_responsibilities` (K + F, m)."""
        if unobserved_count := len(self.row_weights) - self.row_count:
            weighted_responsibilities = np.pad(weighted_responsibilities, ((0, 0), (0, unobserved_count)))
        counts = weighted_responsibilities.sum(axis=1)
        free_responsibilities = np.ascontiguousarray(
            weighted_responsibilities[: len(counts) - len(self.fixed)]
        )
        parameters = self.distribution.m_step(self.prepared, free_responsibilities, None, None)
        return self.weight_model.initialize(counts / counts.sum()), parameters

    def e_step(self, weights: np.ndarray, parameters: np.ndarray) -> EStepResult:
        """Return the log likelihood and the expectations at this iterate."""
        self.step_count += 1
        terms, latent_moments = self._evaluate_components(parameters)
        if self.fixed:
            terms = np.concatenate((terms, self._fixed_terms))
            if len(self._point_mass_rows):
                terms[: len(parameters), self._point_mass_rows] = -np.inf
        proportions = self.weight_model.compute_proportions(weights)
        log_likelihood, counts = _compute_responsibilities(
            terms, proportions, self._strata, self.row_weights, self.row_count
        )
        return EStepResult(log_likelihood, terms, counts, latent_moments)

    def m_step(
        self, weights: np.ndarray, parameters: np.ndarray, expectations: EStepResult
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the next weights and parameters, from the current ones and their E-step."""
        free_responsibilities = expectations.weighted_responsibilities[: len(parameters)]
        return (
            self.weight_model.m_step(expectations.counts, weights),
            self.distribution.m_step(
                self.prepared, free_responsibilities, parameters, expectations.latent_moments
            ),
        )

    def run_em(
        self, weights: np.ndarray, parameters: np.ndarray, tolerance: float = 1e-3, max_cycles: int = 300
    ) -> EMResult:
        """Run SQUAREM cycles of three EM steps until one gains less than `tolerance` in log likelihood."""
        previous, max_step_length = -math.inf, 4.0
        while True:
            first = self.e_step(weights, parameters)
            current = first.log_likelihood
            if current == -math.inf or current - previous < tolerance or (max_cycles := max_cycles - 1) < 0:
                return self._build_result(weights, parameters, first, current - previous)
            weights_1, parameters_1 = self.m_step(weights, parameters, first)
            second = self.e_step(weights_1, parameters_1)
            if (gain := second.log_likelihood - current) == -math.inf or 0 <= gain < tolerance / 100:
                return self._build_result(weights_1, parameters_1, second, gain)
            weights_2, parameters_2 = self.m_step(weights_1, parameters_1, second)
            step_length, weights_3, parameters_3 = _extrapolate(
                weights, weights_1, weights_2, parameters, parameters_1, parameters_2, max_step_length
            )
            weights_3 = self.weight_model.project(weights_3, weights_2)
            third = self.e_step(weights_3, parameters_3)
            if third.log_likelihood >= second.log_likelihood:
                weights, parameters = self.m_step(weights_3, parameters_3, third)
                previous = current
                max_step_length *= 4 if step_length == max_step_length else 1
            else:
                weights, parameters, max_step_length = weights_2, parameters_2, max(step_length / 3, 1.0)
                # Unaccelerated steps gain little even far from the maximum, so their tolerance is a tenth.
                previous = current - (0.9 * tolerance if step_length > 1 else 0.0)

    def _evaluate_components(self, parameters: np.ndarray) -> tuple[np.ndarray, Any]:
        return self.distribution.compute_log_likelihood(self.prepared, parameters)

    def _build_result(
        self, weights: np.ndarray, parameters: np.ndarray, expectations: EStepResult, last_gain: float
    ) -> EMResult:
        observed = expectations.weighted_responsibilities[:, : self.row_count]
        return EMResult(weights, parameters, expectations.log_likelihood, observed, last_gain)


class WeightOptimizer(EMOptimizer):
    """EM for the weight model alone. The components keep their initial parameters, so they are evaluated once."""

    _terms: np.ndarray | None = None

    def m_step(
        self, weights: np.ndarray, parameters: np.ndarray, expectations: EStepResult
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the next weights, and `parameters`."""
        return self.weight_model.m_step(expectations.counts, weights), parameters

    def _evaluate_components(self, parameters: np.ndarray) -> tuple[np.ndarray, Any]:
        if self._terms is None:
            self._terms = super()._evaluate_components(parameters)[0]
        return self._terms.copy(), None


@jit
def _compute_responsibilities(
    terms: np.ndarray,
    proportions: np.ndarray,
    strata: np.ndarray,
    row_weights: np.ndarray,
    observed_count: int,
) -> tuple[float, np.ndarray]:
    """Overwrite the log densities `terms` (C, m) with w_i p_k f_k(x_i) / sum_j p_j f_j(x_i).

    Return the log likelihood, which is -inf if any term is NaN, and the sums (S, C) in each stratum. Rows from
    `observed_count` on are the truncated tails.
    """
    component_count, row_count = terms.shape
    scratch, counts = np.zeros((2, row_count)), np.zeros(proportions.shape)
    maxima, totals = scratch[0], scratch[1]
    log_proportions, is_constant = np.log(proportions), len(proportions) == 1
    for k in range(component_count):
        component, checksum = terms[k], 0.0
        offset = log_proportions[0, k] if is_constant else 0.0
        for i in range(0 if is_constant else row_count):
            component[i] += log_proportions[strata[i], k]
        for i in range(row_count):
            component[i] += offset
            checksum += component[i]
            maxima[i] = max(maxima[i] if k else -1e300, component[i])
        if math.isnan(checksum):
            return -math.inf, counts
    for k in range(component_count):
        component = terms[k]
        for i in range(row_count):
            component[i] = exp(component[i] - maxima[i])
            totals[i] += component[i]
    log_likelihood = 0.0
    for i in range(observed_count):
        log_likelihood += row_weights[i] * (maxima[i] + log(totals[i]))
        totals[i] = row_weights[i] / totals[i]
    if observed_count < row_count:
        stratum_sums = np.zeros((2, len(proportions)))
        log_likelihood -= _impute_tails(maxima, totals, strata, row_weights, observed_count, stratum_sums)
    for k in range(component_count):
        component, count = terms[k], 0.0
        for i in range(row_count):
            component[i] *= totals[i]
            count += component[i]
        counts[0, k] = count if is_constant else 0.0
        for i in range(0 if is_constant else row_count):
            counts[strata[i], k] += component[i]
    return log_likelihood if log_likelihood > -1e250 else -math.inf, counts


@jit_inline
def _impute_tails(
    maxima: np.ndarray,
    totals: np.ndarray,
    strata: np.ndarray,
    row_weights: np.ndarray,
    observed_count: int,
    stratum_sums: np.ndarray,
) -> float:
    """Return sum_s n_s log(1 - t_s), where stratum s has n_s observations and mass t_s in its truncated tails.

    The tails' `totals` become the factors that give them the weight n_s t_s / (1 - t_s). `stratum_sums` (2, S) is zero.
    """
    sizes, tail_masses, log_normalizer = stratum_sums[0], stratum_sums[1], 0.0
    for i in range(observed_count):
        sizes[strata[i]] += row_weights[i]
    for i in range(observed_count, len(totals)):
        tail_masses[strata[i]] += math.exp(maxima[i]) * totals[i]
    for stratum in range(len(sizes)):
        mass = tail_masses[stratum]
        log_normalizer += sizes[stratum] * math.log(1 - mass) if mass < MAX_TRUNCATED_MASS else math.inf
    for i in range(observed_count, len(totals)):
        totals[i] = sizes[strata[i]] * math.exp(maxima[i]) / (1 - tail_masses[strata[i]])
    return log_normalizer


@jit
def _extrapolate(
    w0: np.ndarray,
    w1: np.ndarray,
    w2: np.ndarray,
    p0: np.ndarray,
    p1: np.ndarray,
    p2: np.ndarray,
    max_step_length: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return t and x0 + 2 t r + t^2 v, for three successive iterates x of the weights w and the parameters p.

    Here r = x1 - x0, v = x2 - 2 x1 + x0, and t = |r| / |v|, clipped to [1, `max_step_length`].
    """
    r_squared = v_squared = 1e-300
    for x0, x1, x2 in ((w0, w1, w2), (p0, p1, p2)):
        for i in range(x0.shape[0]):
            for j in range(x0.shape[1]):
                r_squared += (x1[i, j] - x0[i, j]) ** 2
                v_squared += (x2[i, j] - 2 * x1[i, j] + x0[i, j]) ** 2
    t = min(max(math.sqrt(r_squared / v_squared), 1.0), max_step_length)
    weights, parameters = np.empty(w0.shape), np.empty(p0.shape)
    for x0, x1, x2, out in ((w0, w1, w2, weights), (p0, p1, p2, parameters)):
        for i in range(x0.shape[0]):
            for j in range(x0.shape[1]):
                r, v = x1[i, j] - x0[i, j], x2[i, j] - 2 * x1[i, j] + x0[i, j]
                out[i, j] = x0[i, j] + 2 * t * r + t * t * v
    return t, weights, parameters
