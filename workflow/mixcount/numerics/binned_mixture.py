"""Small normal mixtures fitted to a histogram: an optimal K-means partition of its B bins, then a short EM."""

import math

import numpy as np

from mixcount.numerics.elementary import exp, log
from mixcount.numerics.jit import jit, jit_no_refcount

EM_ITERATIONS = 8
MIN_VARIANCE = 1e-14
MIN_BIN_PROBABILITY = 1e-12
MIN_LOG_RESPONSIBILITY = -50.0  # relative to the bin's largest


@jit
def compute_binned_deviances(
    points: np.ndarray, sds: np.ndarray, counts: np.ndarray, component_counts: np.ndarray
) -> np.ndarray:
    """Return the deviances (C, G) from the bins' `counts` (B,), for C ascending `component_counts` and G scales.

    On each scale, `points` (G, 2 B + 1) has the bins' means and then their edges, and `sds` (G, B) their sds.
    """
    (scale_count, bin_count), max_components = sds.shape, component_counts[-1]
    deviances, parameters = np.empty((len(component_counts), scale_count)), np.empty((max_components, 3))
    segment_starts = np.empty((max_components, bin_count + 1), np.int64)
    scratch, bins = np.empty((max_components + 2, bin_count + 1)), np.empty((2, 2 * bin_count + 1))
    means, edges, second_moments = bins[0, :bin_count], bins[0, bin_count:], bins[1]
    for scale in range(scale_count):
        center, span = points[scale, bin_count // 2], points[scale, bin_count - 1] - points[scale, 0]
        for b in range(2 * bin_count + 1):
            bins[0, b] = (points[scale, b] - center) / span
        for b in range(bin_count):
            second_moments[b] = means[b] ** 2 + (sds[scale, b] / span) ** 2
        _partition_by_kmeans(means, counts, segment_starts, scratch)
        for index in range(len(component_counts)):
            components = parameters[: component_counts[index]]
            _initialize_responsibilities(segment_starts, len(components), scratch)
            for iteration in range(EM_ITERATIONS if len(components) > 1 else 1):
                if iteration:
                    _e_step(means, second_moments, components, scratch)
                _m_step(means, second_moments, counts, scratch, components)
            deviances[index, scale] = _compute_deviance(edges, counts, components, scratch[0])
    return deviances


@jit_no_refcount
def _partition_by_kmeans(
    means: np.ndarray, counts: np.ndarray, segment_starts: np.ndarray, scratch: np.ndarray
) -> None:
    """Set `segment_starts[k, b]` to the start of the last segment in the best split of b bins into k + 1 segments.

    This is Fisher's (1958) dynamic program. Minimizing the within-segment sum of squares maximizes the objective, the
    total of sum^2 / size over the segments. The best start never decreases with k or b.
    """
    objectives, sizes, sums = scratch, scratch[-1], scratch[-2]
    sizes[0] = sums[0] = 0.0
    for b in range(len(counts)):
        sizes[b + 1] = sizes[b] + counts[b]
        sums[b + 1] = sums[b] + counts[b] * means[b]
    for k in range(len(segment_starts)):
        for stop in range(len(counts) + 1):
            best_objective, best_start = -math.inf, 0
            min_start = max(segment_starts[k - 1, stop], segment_starts[k, stop - 1]) if k and stop else 0
            for start in range(min_start, stop if k else 1):
                size, total = sizes[stop] - sizes[start], sums[stop] - sums[start]
                if size > 0:
                    objective = (objectives[k - 1, start] if k else 0.0) + total * total / size
                    if objective > best_objective:
                        best_objective, best_start = objective, start
            objectives[k, stop], segment_starts[k, stop] = best_objective, best_start


@jit_no_refcount
def _initialize_responsibilities(
    segment_starts: np.ndarray, component_count: int, responsibilities: np.ndarray
) -> None:
    """Set the first `component_count` rows of `responsibilities` to the indicators of the K-means segments."""
    bin_count = stop = segment_starts.shape[1] - 1
    for k in range(component_count - 1, -1, -1):
        start = segment_starts[k, stop]
        for b in range(bin_count):
            responsibilities[k, b] = 1.0 if start <= b < stop else 0.0
        stop = start


@jit_no_refcount
def _m_step(
    means: np.ndarray,
    second_moments: np.ndarray,
    counts: np.ndarray,
    responsibilities: np.ndarray,
    components: np.ndarray,
) -> None:
    """Set each row of `components` (K, 3) to a component's expected count, mean and variance."""
    for k in range(len(components)):
        size = total = total_squares = 0.0
        for b in range(len(counts)):
            weight = responsibilities[k, b] * counts[b]
            size += weight
            total += weight * means[b]
            total_squares += weight * second_moments[b]
        size += 1e-12
        mean = total / size
        components[k, 0], components[k, 1] = size, mean
        components[k, 2] = max(total_squares / size - mean * mean, MIN_VARIANCE)


@jit_no_refcount
def _e_step(
    means: np.ndarray, second_moments: np.ndarray, components: np.ndarray, scratch: np.ndarray
) -> None:
    """Set the first K rows of `scratch` to the responsibilities, from each bin's mean log density."""
    maxima, totals = scratch[-1], scratch[-2]
    for b in range(len(means)):
        maxima[b], totals[b] = -1e300, 0.0
    for k in range(len(components)):
        size, mean, variance, terms = components[k, 0], components[k, 1], components[k, 2], scratch[k]
        constant = (log(size * size / variance) - mean * mean / variance) / 2
        for b in range(len(means)):
            terms[b] = constant + mean / variance * means[b] - 0.5 / variance * second_moments[b]
            maxima[b] = max(maxima[b], terms[b])
    for k in range(len(components)):
        terms = scratch[k]
        for b in range(len(means)):
            terms[b] = exp(max(terms[b] - maxima[b], MIN_LOG_RESPONSIBILITY))
            totals[b] += terms[b]
    for k in range(len(components)):
        terms = scratch[k]
        for b in range(len(means)):
            terms[b] /= totals[b]


@jit_no_refcount
def _compute_deviance(
    edges: np.ndarray, counts: np.ndarray, components: np.ndarray, cumulative: np.ndarray
) -> float:
    """Return 2 sum_b counts[b] log(counts[b] / expected[b]) under the mixture. `cumulative` (B + 1,) is workspace."""
    total_count = deviance = 0.0
    for b in range(len(edges)):
        cumulative[b] = 0.0
    for k in range(len(components)):
        size, mean, inverse_width = components[k, 0], components[k, 1], 1 / math.sqrt(2 * components[k, 2])
        total_count += size
        for b in range(len(edges)):
            cumulative[b] += size / 2 * math.erfc((mean - edges[b]) * inverse_width)
    for b in range(len(counts)):
        expected = max(cumulative[b + 1] - cumulative[b], MIN_BIN_PROBABILITY * total_count)
        deviance += 2 * counts[b] * log(counts[b] / expected)
    return deviance
