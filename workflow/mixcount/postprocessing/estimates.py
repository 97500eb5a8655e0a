"""Point estimates with standard errors and intervals, and the Wald intervals of their scales."""

import math
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from mixcount.storage.schema import Estimate

MIN_DRAWS_FOR_INTERVAL = 19

# The scale on which an estimate's sampling distribution is taken to be normal.
IntervalScale = Literal["linear", "log", "proportion"]


class EstimateArrays(NamedTuple):
    """Estimates of any shape (...). Standard errors and intervals are NaN where there are none."""

    values: np.ndarray  # (...)
    standard_errors: np.ndarray  # (...)
    intervals: np.ndarray  # (2, ...)

    @classmethod
    def from_values(cls, values: np.ndarray) -> EstimateArrays:
        """Return `values` without standard errors or intervals."""
        return cls(values, np.full(values.shape, np.nan), np.full((2, *values.shape), np.nan))

    def select(self, index: int | slice | np.ndarray) -> EstimateArrays:
        """Return the estimates at `index` of the first axis."""
        return EstimateArrays(self.values[index], self.standard_errors[index], self.intervals[:, index])


def compute_median(draws: np.ndarray) -> np.ndarray:
    """Return the median (...) of `draws` (S, ...). On small arrays this is several times faster than `np.median`."""
    sorted_draws = np.sort(draws, axis=0)
    return (sorted_draws[(len(draws) - 1) // 2] + sorted_draws[len(draws) // 2]) / 2


def compute_interval(draws: np.ndarray, confidence: float) -> np.ndarray:
    """Return the central interval (2, ...) of `draws` (S, ...).

    The bounds are the order statistics of rank (S + 1) (1 - confidence) / 2 from either end, interpolated linearly.
    """
    sorted_draws = np.sort(draws, axis=0)
    fraction, integer_part = math.modf(max((len(draws) + 1) * (1 - confidence) / 2 - 1, 0))
    index = int(integer_part)
    outer_bounds = sorted_draws[[index, -1 - index]]
    inner_bounds = sorted_draws[[index + 1, -2 - index]]
    return outer_bounds + fraction * (inner_bounds - outer_bounds)


def compute_critical_value(confidence: float, degrees_of_freedom: Any = math.inf) -> Any:
    """Return Student's two-sided critical value for scalar or array df, to second order in 1 / df (Fisher 1925)."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    return (
        z
        + (z**3 + z) / (4 * degrees_of_freedom)
        + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees_of_freedom**2)
    )


def summarize_draws(draws: np.ndarray, confidence: float) -> EstimateArrays:
    """Return the median, the SD and the central interval of posterior `draws` (S, ...)."""
    medians = compute_median(draws)
    if len(draws) < MIN_DRAWS_FOR_INTERVAL:
        return EstimateArrays.from_values(medians)
    return EstimateArrays(medians, compute_spread(draws), compute_interval(draws, confidence))


def compute_wilson_interval(proportions: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Return Wilson's interval (2, ...) of `proportions`, where `ratios` is the critical value over sqrt(n)."""
    half_widths = ratios * np.sqrt(proportions * (1 - proportions) + ratios**2 / 4)
    return (proportions + ratios**2 / 2 + np.array([-half_widths, half_widths])) / (1 + ratios**2)


def compute_spread(values: np.ndarray) -> np.ndarray:
    """Return the SD (...) of `values` (S, ...)."""
    with np.errstate(invalid="ignore"):  # an infinite moment gives NaN
        deviations = values - values[0]
        deviations = deviations - deviations.mean(axis=0)
    # Unlike a sum of squares, hypot cannot overflow.
    return np.hypot.reduce(deviations, axis=0) / math.sqrt(len(values) - 1)


def build_estimates(
    arrays: EstimateArrays, minimum: float = -math.inf, maximum: float = math.inf
) -> list[Estimate]:
    """Return the estimates in `arrays` (n,), with intervals clipped to [minimum, maximum] and extended to the value."""
    return [
        Estimate(value=value)
        if math.isnan(low + high)
        else Estimate(
            value=value,
            se=standard_error if math.isfinite(standard_error) else None,
            low=min(max(low, minimum), value),
            high=max(min(high, maximum), value),
        )
        for value, standard_error, low, high in zip(
            arrays.values.tolist(), arrays.standard_errors.tolist(), *arrays.intervals.tolist(), strict=True
        )
    ]
