"""The base of the distributions of integers. Their columns are independent within a component."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from mixcount.distributions._base import Distribution
from mixcount.numerics.jit import jit
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

_KEY_BITS = 27  # for the value, and for the number of trials, in a key (column, trials, value)
_CENSORED_SUM_FACTOR = 20  # the mass of "x or more" is summed up to this many times x + 10
_PSEUDO_COUNT = 1e-10  # keeps the estimates off their bounds, which are fixed points of EM
_MIN_RESPONSIBILITY = 1e-6 * _PSEUDO_COUNT


@dataclass(frozen=True)
class Support:
    """The A values that any observation may have, ordered by column."""

    column: np.ndarray  # (A,) an index into the distribution's columns
    value: np.ndarray  # (A,)
    trials: np.ndarray  # (A,)
    column_indicator: np.ndarray  # (A, columns) one-hot, so that a matrix product sums within columns

    @cached_property
    def log_factorials(self) -> np.ndarray:
        """log(value!), with shape (A,)."""
        return gammaln(self.value + 1)

    @cached_property
    def log_binomial_coefficients(self) -> np.ndarray:
        """The logarithm of (trials choose value), with shape (A,)."""
        return gammaln(self.trials + 1) - self.log_factorials - gammaln(self.trials - self.value + 1)


class DiscreteObservations(NamedTuple):
    """Rows whose values are index ranges of a `Support`."""

    support: Support
    # (R, 2) the start and stop in the support of each distinct interval; -1 for a missing value.
    ranges: np.ndarray
    range_indices: np.ndarray  # (m, columns) each value's index in `ranges`


@dataclass(frozen=True)
class Discrete(Distribution):
    """A subclass implements `compute_log_mass` and `estimate_parameters`."""

    is_continuous = False

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        values = np.nan_to_num(rows.values[:, columns])
        is_integer = ((values >= 0) & (values < 2**_KEY_BITS) & (values % 1 == 0)).all()
        return [cls(columns)] if is_integer and not rows.errors[:, columns].any() else []

    @abstractmethod
    def compute_log_mass(self, parameters: np.ndarray, support: Support) -> np.ndarray:
        """Return the log probability (K, A) of each value of `support`."""

    @abstractmethod
    def estimate_parameters(
        self, support: Support, weights: np.ndarray, previous: np.ndarray | None
    ) -> np.ndarray:
        """Return parameters whose likelihood, for values with `weights` (K, A), is at least that of `previous`."""

    def prepare_rows(self, rows: Rows) -> DiscreteObservations:
        lower, upper = rows.lower[:, self.columns].T, rows.upper[:, self.columns].T
        first, trials = np.ceil(np.clip(lower, 0, 2**_KEY_BITS)), self._get_trials(rows).T
        last = np.floor(
            np.clip(upper, -1, np.where(np.isinf(upper), _CENSORED_SUM_FACTOR * (first + 10), np.inf))
        )
        last = np.minimum(last, np.where(trials > 0, trials, 2**_KEY_BITS - 1))
        key_prefixes = ((np.arange(len(lower))[:, None] << _KEY_BITS) + trials.astype(np.int64)) << _KEY_BITS
        keys = key_prefixes + np.stack([first, np.maximum(last + 1, first)]).astype(np.int64)
        keys[:, np.isinf(lower) & np.isinf(upper)] = -1
        (starts, start_indices), (stops, stop_indices) = (
            np.unique(bound_keys, return_inverse=True) for bound_keys in keys
        )
        pairs, range_indices = np.unique(start_indices * len(stops) + stop_indices, return_inverse=True)
        ranges = np.column_stack([starts[pairs // len(stops)], stops[pairs % len(stops)]])
        # Ranges with the same start are contained in the last of them.
        longest = ranges[np.append(np.diff(ranges[:, 0]) > 0, True)]
        is_single_value = longest[:, 1] == longest[:, 0] + 1
        support_keys = np.unique(
            np.concatenate(
                [
                    longest[is_single_value, 0],
                    *(np.arange(*key_range) for key_range in longest[~is_single_value]),
                ]
            )
        )
        column, mask = support_keys >> 2 * _KEY_BITS, 2**_KEY_BITS - 1
        support = Support(
            column,
            (support_keys & mask) * 1.0,
            (support_keys >> _KEY_BITS & mask) * 1.0,
            np.eye(len(lower))[column],
        )
        return DiscreteObservations(
            support,
            np.where(ranges < 0, -1, np.searchsorted(support_keys, ranges)),
            range_indices.reshape(lower.shape).T.astype(np.uint32, order="C"),
        )

    def _get_trials(self, rows: Rows) -> np.ndarray:
        """Return the numbers of trials (m, columns); 0 for an unbounded value."""
        return np.zeros((len(rows), len(self.columns)))

    def compute_log_likelihood(
        self, prepared: DiscreteObservations, parameters: np.ndarray
    ) -> tuple[np.ndarray, Any]:
        with np.errstate(all="ignore"):
            log_mass = np.ascontiguousarray(self.compute_log_mass(parameters, prepared.support))
        terms, range_log_probabilities = _sum_log_probabilities(
            log_mass, prepared.ranges, prepared.range_indices
        )
        return terms, (log_mass, range_log_probabilities)

    def m_step(
        self,
        prepared: DiscreteObservations,
        weighted_responsibilities: np.ndarray,
        previous: np.ndarray | None,
        e_step_cache: Any,
    ) -> np.ndarray:
        if previous is None:  # initialization puts each interval at its lowest value
            ranges = np.column_stack(
                [prepared.ranges[:, 0], np.minimum(prepared.ranges[:, 0] + 1, prepared.ranges[:, 1])]
            )
            e_step_cache = (
                np.zeros((len(weighted_responsibilities), len(prepared.support.value))),
                np.zeros((len(weighted_responsibilities), len(ranges))),
            )
            prepared = prepared._replace(ranges=ranges)
        log_mass, range_log_probabilities = e_step_cache
        counts = _compute_expected_counts(
            weighted_responsibilities,
            log_mass,
            range_log_probabilities,
            prepared.ranges,
            prepared.range_indices,
        )
        return self.estimate_parameters(prepared.support, counts + _PSEUDO_COUNT, previous)


@jit
def _sum_log_probabilities(
    log_mass: np.ndarray, ranges: np.ndarray, range_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log probability of each row (K, m), and of each range (K, R)."""
    terms = np.zeros((len(log_mass), len(range_indices)))
    range_log_probabilities = np.zeros((len(log_mass), len(ranges)))
    for k in range(len(log_mass)):
        for r in range(len(ranges)):
            start, stop = ranges[r, 0], ranges[r, 1]
            if stop == start + 1:
                range_log_probabilities[k, r] = log_mass[k, start]
            elif start >= 0:
                maximum, total = -1e300, 0.0
                for a in range(start, stop):
                    maximum = max(maximum, log_mass[k, a])
                for a in range(start, stop):
                    total += math.exp(log_mass[k, a] - maximum)
                range_log_probabilities[k, r] = maximum + math.log(total)
        for i in range(len(range_indices)):
            total = 0.0
            for j in range(range_indices.shape[1]):
                total += range_log_probabilities[k, range_indices[i, j]]
            terms[k, i] = total
    return terms, range_log_probabilities


@jit
def _compute_expected_counts(
    weighted_responsibilities: np.ndarray,
    log_mass: np.ndarray,
    range_log_probabilities: np.ndarray,
    ranges: np.ndarray,
    range_indices: np.ndarray,
) -> np.ndarray:
    """Return the expected weight (K, A) of each value of the support."""
    weights, range_weights = np.zeros(log_mass.shape), np.zeros(range_log_probabilities.shape)
    for k in range(len(weighted_responsibilities)):
        for i in range(len(range_indices)):
            responsibility = weighted_responsibilities[k, i]
            for j in range(range_indices.shape[1] if responsibility > _MIN_RESPONSIBILITY else 0):
                range_weights[k, range_indices[i, j]] += responsibility
        for r in range(len(ranges)):
            if range_weights[k, r] > 0 and range_log_probabilities[k, r] > -math.inf:
                for a in range(ranges[r, 0], ranges[r, 1]):
                    log_share = log_mass[k, a] - range_log_probabilities[k, r]
                    weights[k, a] += range_weights[k, r] * (math.exp(log_share) if log_share else 1.0)
    return weights
