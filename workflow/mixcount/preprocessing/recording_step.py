"""Inference of the step to which a column was rounded, whatever its units or offset."""

import math
from dataclasses import dataclass

import numpy as np

# Ties affect a fit once the most frequent value has this count and this fraction of the observations.
MIN_TIE_COUNT = 6
MIN_TIE_FRACTION = 0.01
MAX_OFF_GRID_FRACTION = 0.05  # of the observations
GRID_TOLERANCE = 0.15  # in steps: the error that printing with few digits may add to a value
MIN_GRID_POINTS = 3
_MIN_LOG_ODDS = math.log(1e9)  # against a fit by chance; allows for thousands of candidate steps
_MAX_SAMPLED_GAPS = 100
# The candidate numbers of steps in a small gap, in batches of decreasing prior probability.
_DIVISOR_BATCHES = np.split(np.arange(1.0, 2001), [12, 120])


@dataclass(frozen=True)
class RecordingStep:
    """The precision with which a column was recorded."""

    width: float  # of the uniform grid on which the values lie; 0 if there is none
    resolution: float  # `width` or, if it is larger, a typical gap between tied values


def count_unique_values(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unique `values`, ascending, and their summed `counts`. 0.1 + 0.2 and 0.3 are one value."""
    if counts.min() == counts.max():  # `sort` is several times faster than `argsort`
        values = np.sort(values)
    else:
        order = np.argsort(values)
        values, counts = values[order], counts[order]
    quartiles = values[[len(values) // 4, -1 - len(values) // 4]]
    tolerances = _compute_roundoff(values)[1:] + _compute_roundoff(quartiles).mean()
    is_new_value = values[1:] - values[:-1] > tolerances
    start_indices = np.flatnonzero(np.concatenate([[True], is_new_value]))
    return values[start_indices], np.add.reduceat(counts, start_indices)


def is_heavily_tied(counts: np.ndarray) -> bool:
    """Return whether ties affect the fit of a column whose unique values have these `counts`."""
    return bool(counts.max() >= max(MIN_TIE_COUNT, MIN_TIE_FRACTION * counts.sum()))


def infer_recording_step(values: np.ndarray, counts: np.ndarray) -> RecordingStep:
    """Return the step of ascending unique `values` with these `counts`."""
    if len(values) <= MIN_GRID_POINTS:
        width = _infer_step_of_few_values(values, counts)
        return RecordingStep(width, width)
    width = find_dense_grid_step(values, counts) or _find_exact_grid_step(values)
    if is_heavily_tied(counts) and (not width or _has_many_tied_values(counts)):
        gap = _estimate_gap_between_ties(values, counts)
        if gap > 1.5 * width:
            return RecordingStep(width, gap)
    return RecordingStep(width, width)


def _compute_roundoff(values: np.ndarray) -> np.ndarray:
    """Return a bound on the floating-point error of each value: two units in the last place."""
    return 2 * np.spacing(np.abs(values))


def _round_to_shortest_decimal(width: float, tolerance: float) -> float:
    """Return the number with the fewest significant digits within `tolerance` of `width`."""
    candidates = (float(f"{width:.{digit_count}e}") for digit_count in range(17))
    return next(candidate for candidate in candidates if abs(candidate - width) <= tolerance)


def _has_central_mode(counts: np.ndarray) -> bool:
    """Return whether the middle of three `counts` is at least 1.5 times each of the others."""
    return bool(counts[1] >= 1.5 * max(counts[0], counts[2]))


def _infer_step_of_few_values(values: np.ndarray, counts: np.ndarray) -> float:
    """Return the step of at most three unique `values`, or 0.

    Equal spacing is evidence of a grid only with a central mode, since groups may be equally spaced too. Otherwise
    the step is the largest power of ten, up to 1, that divides all gaps: 24 and 25 are adjacent, 10 and 20 are not.
    """
    gaps, tolerance = np.diff(values), 4 * float(_compute_roundoff(values).max())
    if len(gaps) == 2 and abs(gaps[0] - gaps[1]) < GRID_TOLERANCE * gaps[0] and _has_central_mode(counts):
        return _round_to_shortest_decimal(gaps.mean(), tolerance)
    for exponent in range(0, -300, -1):
        width = 10.0**exponent
        if len(gaps) == 0 or width < 100 * tolerance:
            break
        if width < gaps.min() + tolerance and np.all(
            np.abs(gaps - width * np.round(gaps / width)) <= tolerance
        ):
            return width
    return 0.0


def find_dense_grid_step(values: np.ndarray, counts: np.ndarray) -> float:
    """Return the step of a grid whose points are mostly occupied by the unique `values`, or 0.

    The fit tolerates `MAX_OFF_GRID_FRACTION` of off-grid observations, and errors of `GRID_TOLERANCE` steps.
    """
    is_repeated = counts > 1
    if is_repeated.sum() < MIN_GRID_POINTS or counts[is_repeated].sum() < counts.sum() / 2:
        return 0.0
    gaps, repeated_counts = np.diff(values[is_repeated]), counts[is_repeated]
    width = _compute_weighted_quantile(gaps, np.minimum(repeated_counts[1:], repeated_counts[:-1]), 0.4)
    width = gaps[np.abs(gaps / width - 1) < 2 * GRID_TOLERANCE].mean()
    correction, grid_indices, residuals = _fit_grid((values - values[counts.argmax()]) / width, counts)
    # A grid point is always written the same way, whereas a narrow group has many values: match one to each point.
    candidates = np.flatnonzero(residuals < GRID_TOLERANCE)
    candidates = candidates[np.lexsort([-counts[candidates], grid_indices[candidates]])]
    matches = candidates[np.diff(grid_indices[candidates], prepend=-np.inf) > 0]
    if len(matches) < MIN_GRID_POINTS or counts[matches].sum() < (1 - MAX_OFF_GRID_FRACTION) * counts.sum():
        return 0.0
    max_residual = np.max(residuals[matches], where=is_repeated[matches], initial=1e-9)
    p_value = (2 * max_residual) ** (len(matches) - 2)
    if p_value > 0.01 or (len(matches) == MIN_GRID_POINTS and not _has_central_mode(counts[matches])):
        return 0.0
    relative_error = min(2 * max_residual / np.ptp(grid_indices[matches]), 0.01)
    return _round_to_shortest_decimal(width * correction, width * relative_error)


def _fit_grid(offsets: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the step of a grid near the integers, each offset's index on it, and its absolute residual in steps.

    The fit proceeds outwards from zero, so that an error in the step never accumulates to a full step.
    """
    width, origin, radius = 1.0, 0.0, 2.0
    is_repeated = counts > 1
    weights = np.maximum(counts - 1, 1e-12)  # a value that occurs once may be off the grid
    while True:
        positions = (offsets - origin) / width
        indices = np.round(positions)
        residuals = np.abs(positions - indices)
        if radius > 3 * np.abs(indices).max():
            return width, indices, residuals
        is_inlier = (residuals < GRID_TOLERANCE) & (np.abs(indices) <= radius)
        repeated_indices = indices[is_inlier & is_repeated]
        if len(repeated_indices) and repeated_indices[0] != repeated_indices[-1]:
            width, origin = fit_line(indices[is_inlier], offsets[is_inlier], weights[is_inlier])
        radius *= 3


def fit_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept by weighted least squares. `np.polyfit` takes ten times as long."""
    normalized_weights = weights / weights.sum()
    mean_x, mean_y = normalized_weights @ x, normalized_weights @ y
    weighted_deviations = normalized_weights * (x - mean_x)
    slope = float(weighted_deviations @ (y - mean_y) / (weighted_deviations @ (x - mean_x)))
    return slope, float(mean_y - slope * mean_x)


def _find_exact_grid_step(values: np.ndarray) -> float:
    """Return the greatest common divisor, up to roundoff, of nine in ten gaps between `values`; 0 if there is none."""
    stride = max(1, len(values) // 2000)
    right, left = values[1::stride], values[:-1:stride]
    gaps, errors = right - left, _compute_roundoff(right) + _compute_roundoff(left)
    errors = np.maximum(errors, np.sort(errors)[len(errors) // 2])
    sample_size = min(len(gaps), _MAX_SAMPLED_GAPS)
    sample_indices = np.argsort(gaps)[np.arange(sample_size) * (len(gaps) - 1) // (sample_size - 1)]
    gaps, errors = gaps[sample_indices], errors[sample_indices]
    max_mismatches = sample_size // 10 if sample_size >= 20 else 0
    # The smallest gap may border an off-grid value, so larger ones are tried as the reference too.
    reference_indices = [0] + [
        index
        for index in (max_mismatches, 3 * max_mismatches)
        if gaps[index] > gaps[0] + errors[index] + errors[0]
    ]
    return max(_find_common_divisor(gaps, errors, index, max_mismatches) for index in reference_indices)


def _find_common_divisor(
    gaps: np.ndarray, errors: np.ndarray, reference_index: int, max_mismatches: int
) -> float:
    """Return the largest step gaps[reference_index] / q, q an integer, that divides all but `max_mismatches` gaps.

    `gaps` are ascending, with roundoff `errors`. Return 0 if no step has log odds above `_MIN_LOG_ODDS`.
    """
    reference_gap = gaps[reference_index]
    ratios = gaps / reference_gap
    ratio_errors = (errors + errors[reference_index] * gaps / reference_gap) / reference_gap

    def match_gaps(divisors: np.ndarray, selection: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return whether each selected gap is a multiple of each step, that multiple, and its tolerance in steps."""
        lengths, tolerances = ratios[selection, None] * divisors, ratio_errors[selection, None] * divisors
        multiples = np.maximum(np.rint(lengths), 1)
        return np.abs(lengths - multiples) <= tolerances, multiples, tolerances

    # The finer the grid, the more gaps match by chance; above `max_divisor` the log odds cannot suffice.
    max_surprisals = np.sort(-np.log(2 * np.delete(ratio_errors, reference_index)))[::-1]
    max_divisor = np.exp(np.max((np.cumsum(max_surprisals) - _MIN_LOG_ODDS) / np.arange(1, len(gaps))))
    for batch in _DIVISOR_BATCHES:
        divisors = batch[batch <= max_divisor]
        if len(divisors) > len(_DIVISOR_BATCHES[0]):  # a screen on a few gaps rejects nearly all divisors
            is_match = match_gaps(divisors, slice(len(gaps) // 3 + 1, None, max(1, len(gaps) // 9)))[0]
            divisors = divisors[is_match.sum(axis=0) >= len(is_match) / 2]
        # Divisors that passed through a large tolerance fail on the smallest gaps, whose tolerance is smallest.
        is_match = match_gaps(divisors, slice(max_mismatches + 5))[0]
        divisors = divisors[(~is_match).sum(axis=0) <= max_mismatches]
        if not len(divisors):
            continue
        is_match, multiples, tolerances = match_gaps(divisors, slice(None))
        # A gap matches by chance with probability 2 * tolerance. The reference gap matches by construction.
        surprisals = -np.log(np.minimum(2 * tolerances, 1)) * is_match
        mismatch_counts = len(gaps) - is_match.sum(axis=0)
        log_odds = surprisals.sum(axis=0) - surprisals[reference_index] - mismatch_counts * math.log(10)
        accepted = np.flatnonzero((mismatch_counts <= max_mismatches) & (log_odds > _MIN_LOG_ODDS))
        if len(accepted):
            is_precise = is_match[:, accepted[0]] & (tolerances[:, accepted[0]] < 0.25)
            step_count = multiples[is_precise, accepted[0]].sum()
            if not step_count:
                return 0.0
            return _round_to_shortest_decimal(
                gaps[is_precise].sum() / step_count, errors[is_precise].sum() / step_count
            )
    return 0.0


def _has_many_tied_values(counts: np.ndarray) -> bool:
    """Return whether enough values are tied to indicate a rounding scheme rather than a few point masses."""
    return bool(len(counts) >= 10 and np.count_nonzero(counts >= MIN_TIE_COUNT) >= 4)


def _estimate_gap_between_ties(values: np.ndarray, counts: np.ndarray) -> float:
    """Return the upper quartile of the distances from tied values to their nearest neighbors.

    The wider gaps matter most, since a component can degenerate onto a tied value there.
    """
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    is_tied = counts >= MIN_TIE_COUNT
    quartile = _compute_weighted_quantile(np.minimum(gaps[1:], gaps[:-1])[is_tied], counts[is_tied], 0.75)
    # One isolated point mass, such as a missing-value code, is no evidence of how the other values were recorded.
    upper_decile = np.sort(gaps[1:-1])[int(0.9 * (len(gaps) - 3))]
    return float(f"{min(quartile, upper_decile):.6g}")


def _compute_weighted_quantile(values: np.ndarray, weights: np.ndarray, probability: float) -> float:
    order = np.argsort(values)
    cumulative_weights = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(cumulative_weights, probability * cumulative_weights[-1])]])
