"""Intervals for a grouped mixture's estimates, from posterior draws or from replicates of a maximum-likelihood fit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mixcount.formatting import format_level
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.alternative_fits import AlternativeFit
from mixcount.postprocessing.estimates import (
    MIN_DRAWS_FOR_INTERVAL,
    EstimateArrays,
    IntervalScale,
    compute_critical_value,
    compute_wilson_interval,
    summarize_draws,
)
from mixcount.postprocessing.groups import build_incidence_matrix
from mixcount.postprocessing.relabeling import RelabeledDraws
from mixcount.postprocessing.replicates import ReplicateFitter, Replicates

# The ratio of an interval's longer side to its shorter, on its scale, that bias can cause.
MAX_ASYMMETRY = 1.5


class BiasAllowance(NamedTuple):
    """How far the alternatives widen an interval. The values were chosen by their coverage in simulations."""

    factor: float  # of an alternative's difference from the selected model
    max_inflation: float  # of the sampling error


# A skewed fit, whose tails are exponential, recovers only part of the shift from a skew such as a gamma's.
DEFAULT_ALLOWANCE = BiasAllowance(1.5, 2.5)
# A cut-off lies in both groups' tails, whose shape matters far more than the sampling error of a simple model.
CUTOFF_ALLOWANCE = BiasAllowance(3.0, 10.0)


class IntervalEstimator(ABC):
    """Computes the estimate, standard error and interval of any quantity that is evaluated on S mixtures."""

    fit: Grouping  # the mixtures over which memberships are averaged
    batches: list[Grouping]  # the S mixtures, in runs that have the same family
    confidence: float
    # As `fit_alternatives` returns them: the last of the S mixtures.
    alternatives: Sequence[AlternativeFit] = ()

    @abstractmethod
    def summarize(
        self,
        values: np.ndarray,
        scale: IntervalScale = "linear",
        sample_sizes: np.ndarray | float = math.inf,
        allowance: BiasAllowance = DEFAULT_ALLOWANCE,
    ) -> EstimateArrays:
        """Return the estimates (...) of `values` (S, ...), which depend on `sample_sizes` (...) observations."""

    def evaluate(self, compute_quantity: Callable[[Grouping], np.ndarray]) -> np.ndarray:
        """Return the values (S, ...) of a quantity that `compute_quantity` returns for each mixture of a grouping."""
        return np.concatenate(list(map(compute_quantity, self.batches)))

    @abstractmethod
    def summarize_sizes(self, sizes: np.ndarray) -> EstimateArrays:
        """Return `sizes` (K + 1,) as estimates of the number of observations that truly belong to each group."""

    @abstractmethod
    def describe_method(self) -> str:
        """Return a sentence that says how the intervals were computed."""

    def build_alternative_estimator(self, index: int) -> IntervalEstimator:
        """Return the estimator of `alternatives[index]`."""
        raise IndexError(index)


class PosteriorIntervals(IntervalEstimator):
    """Medians, SDs and central intervals of relabelled posterior draws."""

    def __init__(self, posterior: RelabeledDraws, confidence: float) -> None:
        self.fit, self.batches = posterior.grouping, [posterior.grouping]
        self.confidence = confidence
        self._posterior = posterior

    def summarize(
        self,
        values: np.ndarray,
        scale: IntervalScale = "linear",
        sample_sizes: np.ndarray | float = math.inf,
        allowance: BiasAllowance = DEFAULT_ALLOWANCE,
    ) -> EstimateArrays:
        """Return the posterior median, the SD and the central interval."""
        return summarize_draws(values, self.confidence)

    def summarize_sizes(self, sizes: np.ndarray) -> EstimateArrays:
        """Return intervals from the posterior mean and variance; there are no outliers."""
        means, variances = np.pad(
            [self._posterior.sizes, self._posterior.size_variances], ((0, 0), (0, 0), (1, 0))
        )
        if len(means) < MIN_DRAWS_FOR_INTERVAL:
            return EstimateArrays.from_values(sizes)
        return _build_size_estimates(sizes, ((means - sizes) ** 2 + variances).mean(axis=0), self.confidence)

    def describe_method(self) -> str:
        """Return the sentence, with the level and the number of draws."""
        return (
            f"Intervals contain the central {format_level(self.confidence)} of {len(self.fit.mixture):,} "
            "posterior draws, given the number of groups."
        )


class WaldIntervals(IntervalEstimator):
    """The mixtures are the maximum-likelihood `fit`, its replicates from `fitter`, and its `alternatives`."""

    def __init__(
        self,
        fit: Grouping,
        fitter: ReplicateFitter,
        confidence: float,
        alternatives: Sequence[AlternativeFit] = (),
    ) -> None:
        self.fit, self.confidence, self.alternatives = fit, confidence, alternatives
        self.replicates: Replicates = fitter.fit_replicates()
        self._fitter = fitter
        self._alternative_weights = np.array([alternative.weight for alternative in alternatives])
        mixtures = [
            replace(
                fit.mixture, weights=self.replicates.pooled_weights, parameters=self.replicates.parameters
            ),
            *(alternative.grouping.mixture for alternative in alternatives),
        ]
        # Constraints affect only the M-step, so the variants of one family have the same density.
        self.batches = []
        for _, run in groupby(mixtures, key=lambda mixture: type(mixture.distribution)):
            members = list(run)
            weights = np.concatenate([mixture.weights for mixture in members])
            parameters = np.concatenate([mixture.parameters for mixture in members])
            self.batches.append(
                replace(fit, mixture=replace(members[0], weights=weights, parameters=parameters))
            )

    @property
    def _has_intervals(self) -> bool:
        return self.replicates.degrees_of_freedom + 1 >= MIN_DRAWS_FOR_INTERVAL

    def summarize(
        self,
        values: np.ndarray,
        scale: IntervalScale = "linear",
        sample_sizes: np.ndarray | float = math.inf,
        allowance: BiasAllowance = DEFAULT_ALLOWANCE,
    ) -> EstimateArrays:
        """Return the maximum-likelihood estimate, its standard error and its Wald interval on `scale`.

        On the log scale, a quantity with a value that is not positive gets a linear interval. A proportion gets
        Wilson's interval for the sample size 1 / (4 Var(arcsin sqrt(p))), or `sample_sizes` if that is smaller, and
        the allowance for bias beyond it. Otherwise `sample_sizes` gives the degrees of freedom of Student's t.
        """
        estimates = values[0]
        if not self._has_intervals:
            return EstimateArrays.from_values(estimates)
        degrees_of_freedom = np.asarray(self.replicates.degrees_of_freedom)
        if scale != "proportion":
            degrees_of_freedom = np.minimum(degrees_of_freedom, np.maximum(sample_sizes - 1, 2))
        critical_values = compute_critical_value(self.confidence, degrees_of_freedom)
        sampling_errors, errors = self._compute_errors(values, allowance)
        signs = np.array([-1.0, 1.0]).reshape(2, *[1] * estimates.ndim)
        intervals = estimates + signs * critical_values * errors
        if scale == "log":
            is_positive = ~(values <= 0).any(axis=0)
            log_errors = self._compute_errors(np.log(np.where(is_positive, values, 1.0)), allowance)[1]
            ratios = np.exp((signs * critical_values * log_errors).clip(max=100))
            intervals = np.where(is_positive, estimates * ratios, intervals)
        elif scale == "proportion":
            angles = np.arcsin(np.sqrt(values[: len(self.replicates.parameters)].clip(0, 1)))
            inverse_root_sizes = np.maximum(
                2 * self.replicates.compute_standard_errors(angles), sample_sizes**-0.5
            )
            intervals = compute_wilson_interval(estimates.clip(0, 1), critical_values * inverse_root_sizes)
            intervals += signs * critical_values * (errors - sampling_errors)
        return EstimateArrays(estimates, errors.mean(axis=0), intervals)

    def _compute_errors(self, values: np.ndarray, allowance: BiasAllowance) -> tuple[np.ndarray, np.ndarray]:
        """Return the sampling SDs (...) of `values` (S, ...), and the root mean squared errors (2, ...) down and up.

        Each side's error includes the biases that the alternatives on that side estimate.
        """
        replicate_count = len(self.replicates.parameters)
        sampling_errors = self.replicates.compute_standard_errors(values[:replicate_count])
        by_model = values[replicate_count:]
        with np.errstate(invalid="ignore"):
            biases = ((by_model - by_model[:1]).T * self._alternative_weights).T * allowance.factor
        biases = np.where(np.isfinite(biases), biases, 0.0)  # a model that has no such estimate adds nothing
        errors = np.hypot(sampling_errors, np.hypot.reduce(np.maximum([-biases, biases], 0), axis=1))
        errors = np.minimum(errors, allowance.max_inflation * sampling_errors)
        return sampling_errors, np.maximum(errors, errors[::-1] / MAX_ASYMMETRY)

    def summarize_sizes(self, sizes: np.ndarray) -> EstimateArrays:
        """Return intervals from the error of the expected sizes, and the variance of the true sizes about those."""
        if not self._has_intervals:
            return EstimateArrays.from_values(sizes)
        expected, memberships = self.replicates.sizes, self._fitter.memberships
        incidence = build_incidence_matrix(self.fit)
        totals = sizes.sum() * self.evaluate(lambda batch: batch.mixture.weights @ incidence)
        sampling_errors, errors = self._compute_errors(totals, DEFAULT_ALLOWANCE)
        squared_errors = (
            self.replicates.compute_standard_errors(expected) ** 2
            + (errors.mean(axis=0) ** 2 - sampling_errors**2).clip(0)  # the bias of the mixing proportions
            + (expected[0] - sizes) ** 2
            + self._fitter.distinct.weight_variances @ (memberships * (1 - memberships)).clip(0)
        )
        return _build_size_estimates(sizes, squared_errors, self.confidence)

    def describe_method(self) -> str:
        """Return the sentence, with the level and the source of the standard errors."""
        count = len(self.replicates.parameters) - 1
        if not self._has_intervals:
            return f"There are no intervals, since only {count} bootstrap replicates were not degenerate."
        source = (
            "sandwich standard errors"
            if self.replicates.is_linearized
            else f"{count} weighted bootstrap replicates"
        )
        bias_clause = ", widened by the differences from fits with other variances or shapes"
        return (
            f"Ranges are {format_level(self.confidence)} confidence intervals, given the number of groups, from "
            f"{source}{bias_clause if self.alternatives else ''}."
        )

    def build_alternative_estimator(self, index: int) -> IntervalEstimator:
        """Return the estimator of `alternatives[index]`, with the levels pooled."""
        grouping, distinct = self.alternatives[index].grouping, self._fitter.distinct
        pooled = distinct._replace(levels=0 * distinct.levels, level_codes=np.zeros(1, np.int64))
        fitter = replace(self._fitter, grouping=grouping, distinct=pooled, draw_level_factors=None)
        return WaldIntervals(grouping, fitter, self.confidence)


def _build_size_estimates(sizes: np.ndarray, squared_errors: np.ndarray, confidence: float) -> EstimateArrays:
    """Return `sizes` (K,) with integer intervals, given E[(true size - size)^2]. It may round to a point."""
    standard_errors = np.sqrt(squared_errors)
    half_widths = (compute_critical_value(confidence) * standard_errors).round()
    return EstimateArrays(sizes, standard_errors, sizes + np.array([-half_widths, half_widths]))
