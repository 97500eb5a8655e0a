"""Detection of heaping: some values were rounded more coarsely than others, so round numbers are overrepresented.

Suppose that a proportion p_l was rounded to multiples of m_l, and that e_l(v) is the threshold at which that rounding
passes from at most v to more than v. If G is the CDF of the true values, the recorded ones have the CDF

    F(v) = sum_l p_l G(e_l(v)).

So the interval of v ends at the x with G(x) = F(v). A round number gets a wide interval and its neighbors narrow
ones, the intervals partition the line, and a smooth density gives each value its correct probability. Only the
curvature of G within one coarse step matters, so a rough estimate suffices.
"""

import numpy as np

from mixcount.formatting import format_list
from mixcount.preprocessing.recording_step import GRID_TOLERANCE, fit_line

MIN_HEAP_COUNT = 3  # one or two overrepresented round numbers may be narrow groups
MIN_Z_SCORE = 4.0  # allows for several ratios in each of many columns
SHIFT_PENALTY = 1.5  # added to the z-score threshold of a grid that was selected among all its shifts
MIN_REPORTED_PROPORTION = 0.03


def find_heaping(
    values: np.ndarray, counts: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray, str] | None:
    """Return the lower and upper bounds of each value's interval and a description, or None without heaping.

    `values` are unique and ascending, on a grid with step `width`.
    """
    positions, origin = np.round(values / width), 0.0
    is_shifted = bool(np.average(np.abs(values / width - positions), weights=counts) > 0.01)
    if is_shifted:  # the grid does not contain zero
        positions = np.round((values - values[counts.argmax()]) / width)
        if not np.diff(positions).all():
            return None
        width, origin = fit_line(positions, values, counts)
    if (
        np.abs(positions).max() > 1e12
        or np.average(np.abs((values - origin) / width - positions), weights=counts) > GRID_TOLERANCE
    ):
        return None
    points = positions.astype(np.int64)
    # If sparse values are all repeated, as in a resample, the repeats are no further evidence.
    counts = counts / (counts.min() if np.median(np.diff(positions)) > 1 else 1)
    second_largest_count = np.partition(counts, -2)[-2]
    if counts.max() > 4 * second_largest_count:  # a single dominant value is a point mass, not a heap
        counts[counts.argmax()] = second_largest_count
    interior_counts = np.r_[0, counts[1:-1], 0]  # nor is a point mass at an extreme, such as zeros
    multiples = [1]
    while coarser_grid := _find_coarser_grid(points, counts, interior_counts, multiples[-1], is_shifted):
        ratio, offset = coarser_grid
        is_shifted |= offset != 0
        points, origin = points - offset, origin + offset * width
        multiples.append(multiples[-1] * ratio)
    if len(multiples) == 1:
        return None
    for offset in (0, multiples[-1]) if is_shifted else (0,):
        if _has_final_digit_five(multiples[-1]) and _has_excess_on_tens(
            points - offset, interior_counts, multiples[-1]
        ):
            points, origin = points - offset, origin + offset * width
            multiples.append(2 * multiples[-1])
            break
    steps = np.array(multiples)
    proportions = _estimate_rounding_proportions(points, interior_counts, steps)
    lower, upper = _compute_interval_bounds(points, counts, steps, proportions)
    phrases = [
        f"{proportion:.0%} to {step * width:.4g}"
        for step, proportion in zip(steps, proportions, strict=True)
        if proportion >= MIN_REPORTED_PROPORTION
    ]
    description = f"The values heap on round numbers, as if rounded about {format_list(phrases)}"
    return origin + lower * width, origin + upper * width, description


def _has_final_digit_five(multiple: int) -> bool:
    """Return whether the last nonzero digit of `multiple` is 5."""
    return str(multiple).rstrip("0").endswith("5")


def _has_excess_on_tens(points: np.ndarray, counts: np.ndarray, step: int) -> bool:
    """Return whether the heaps on even multiples of `step` exceed those on odd ones more than their neighbors do.

    Rounding to fives often comes with rounding to tens, and a superfluous step gets a negligible proportion, so the
    threshold is one standard error.
    """
    is_near_even_multiple, is_heap = np.round(points / step) % 2 == 0, points % step == 0
    sizes = np.bincount(is_heap, counts, 2) + 1
    proportions = (np.bincount(is_heap, counts * is_near_even_multiple, 2) + 0.5) / sizes
    standard_error = np.sqrt((proportions * (1 - proportions) / sizes).sum())
    return bool(proportions[1] - proportions[0] > standard_error)


def _find_coarser_grid(
    points: np.ndarray, counts: np.ndarray, interior_counts: np.ndarray, multiple: int, is_shifted: bool
) -> tuple[int, int] | None:
    """Return the ratio of the next heaped grid's step to `multiple`, and one of its points; None if there is none.

    Values may have been shifted, so the heaps may have any phase. Those on multiples of the step need less evidence.
    """
    is_on_grid = points % multiple == 0
    indices = points[is_on_grid] // multiple
    counts, interior_counts = counts[is_on_grid], interior_counts[is_on_grid]
    total_count, candidates = interior_counts.sum(), []
    # Heaps on fives may nest in heaps on tens, and those on quarter hours in those on half hours.
    for ratio in (2, 3, 5) if _has_final_digit_five(multiple) else (2, 3, 5, 10):
        phase_counts = np.bincount(indices % ratio, interior_counts, ratio)
        for phase in {0, int(phase_counts.argmax())}:
            penalty = SHIFT_PENALTY * (is_shifted or phase != 0)
            if _has_heaps(indices - phase, counts, interior_counts, ratio, multiple == 1, penalty):
                z_score = (ratio * phase_counts[phase] - total_count) / np.sqrt((ratio - 1) * total_count)
                # Heaps on every second or fifth point imply heaps on tenth points, so smaller ratios come first.
                priority = -ratio if _has_final_digit_five(multiple) else int(ratio < 10)
                candidates.append((priority, z_score, ratio, phase * multiple))
    return max(candidates)[2:] if candidates else None


def _has_heaps(
    points: np.ndarray,
    counts: np.ndarray,
    interior_counts: np.ndarray,
    ratio: int,
    is_finest_grid: bool,
    penalty: float,
) -> bool:
    """Return whether the counts at multiples of `ratio` significantly exceed an interpolation of the other counts."""
    is_round = (points % ratio == 0) & (interior_counts > 0)
    heap_points, heap_counts = points[is_round], counts[is_round]
    total_count, null_probability = interior_counts.sum(), 1 / ratio
    null_sd = np.sqrt(total_count * null_probability * (1 - null_probability))
    if heap_counts.sum() - total_count * null_probability <= (MIN_Z_SCORE + penalty) * null_sd:
        return False

    def get_counts_at_offset(offset: int) -> np.ndarray:
        indices = np.searchsorted(points, heap_points + offset).clip(max=len(points) - 1)
        return np.where(points[indices] == heap_points + offset, counts[indices], 0)

    far_offset = 3 if ratio == 2 else 2  # the distance to the second nearest point that is not round
    near_counts = (get_counts_at_offset(-1) + get_counts_at_offset(1)) / 2
    far_counts = (get_counts_at_offset(-far_offset) + get_counts_at_offset(far_offset)) / 2
    if np.count_nonzero(heap_counts - near_counts > np.sqrt(heap_counts + near_counts / 2)) < MIN_HEAP_COUNT:
        return False
    # Groups may be centered on round numbers. A narrow one has occupied near neighbors and empty far ones.
    if is_finest_grid and heap_counts @ near_counts > 2 * heap_counts @ far_counts + heap_counts.sum():
        return False
    # A parabola through the log counts of the four neighbors predicts the mode of a wide one.
    exponent = 1 / (far_offset**2 - 1)
    excess = heap_counts.sum() - near_counts @ ((near_counts + 1) / (far_counts + 1)) ** exponent
    prediction_variance = ((1 + exponent) ** 2 * near_counts.sum() + exponent**2 * far_counts.sum()) / 2
    return bool(excess > (MIN_Z_SCORE / 2 + penalty) * np.sqrt(heap_counts.sum() + prediction_variance))


def _estimate_rounding_proportions(points: np.ndarray, counts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return p_l for each of `steps`, from the fraction of the observations on each grid.

    A value rounded to a multiple of m is a multiple of a coarser M with probability m / M.
    """
    on_grid_fractions = (points % steps[:, None] == 0) @ counts / counts.sum()
    proportions = np.linalg.solve(np.minimum(steps / steps[:, None], 1), on_grid_fractions).clip(0)
    proportions[0] = max(proportions[0], 0.01)  # gives every interval a positive width
    return proportions / proportions.sum()


def _compute_interval_bounds(
    points: np.ndarray, counts: np.ndarray, steps: np.ndarray, proportions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper bound of each point's interval, in steps of the finest grid."""
    thresholds = np.array(  # e_l(v - 1) and e_l(v)
        [(np.floor(values / steps[:, None]) + 0.5) * steps[:, None] for values in (points - 1, points)]
    )
    lower, upper = proportions @ thresholds  # exact where G is linear
    knots = np.unique(np.r_[thresholds.ravel(), lower, upper])
    cumulative_counts = np.cumsum(counts)
    vertices = np.c_[lower, upper].ravel(), np.c_[cumulative_counts - counts, cumulative_counts].ravel()
    # G is the CDF of these intervals, smoothed over one coarse step and made strictly increasing.
    offsets = np.linspace(-0.5, 0.5, 9) * np.average(steps[1:], weights=proportions[1:] + 1e-9)
    smoothed_cdf = np.interp(knots + offsets[:, None], *vertices).mean(axis=0) + 1e-6 * np.arange(len(knots))
    lower, upper = np.interp(proportions @ np.interp(thresholds, knots, smoothed_cdf), smoothed_cdf, knots)
    return lower, upper
