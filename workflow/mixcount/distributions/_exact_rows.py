"""The E-step and the sufficient statistics of the exact rows of _gaussian.py, in blocks that vectorize over rows."""

import math

import numpy as np

from mixcount.distributions._gaussian import BLOCK_SIZE, LOG_2PI, MIN_RESPONSIBILITY
from mixcount.distributions._whitening import compute_dot, invert_cholesky
from mixcount.numerics.jit import jit, jit_no_refcount

_MAX_DENSE_COLUMNS = 4  # up to which accumulating all rows is faster than gathering those of a component
_ROUNDING_TOLERANCE = 1e-14  # relative, within which two covariances are proportional
# The rows of a block that follow its d columns: the responsibility r, r E[1/w], r E[w], and scratch space.
EXTRA_BLOCK_ROWS = 4


@jit
def compute_normal_terms(
    midpoints: np.ndarray, log_offsets: np.ndarray, parameters: np.ndarray, has_skew: bool, keeps_forms: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log densities (K, m) at `midpoints`, the quadratic forms (2, K, m) and the whitenings W (K, d, d).

    With z = W (x - location), the forms are z'z and z'W skew; they are empty unless `keeps_forms`. If `has_skew`, the
    log densities have only the terms that do not depend on w. Consecutive components with proportional covariances
    share one factorization and one product W x, and a diagonal W needs no product.
    """
    (d, m), component_count = midpoints.shape, len(parameters)
    log_densities, forms = np.empty((component_count, m)), np.empty((2, component_count, m * keeps_forms))
    whitenings, vectors = np.zeros((component_count, d, d)), np.zeros((component_count, 3, d))
    constants, references = np.empty(component_count), np.empty(component_count, np.int64)
    _factorize_components(parameters, has_skew, whitenings, vectors, constants, references)
    block = np.empty((d + 2, BLOCK_SIZE))
    squares, products = block[d], block[d + 1]
    for start in range(0, m, BLOCK_SIZE):
        count, offsets = min(BLOCK_SIZE, m - start), log_offsets[start:]
        for k in range(component_count):
            if references[k] == k:
                _whiten_block(midpoints, start, count, whitenings[k], block)
            for b in range(count):
                squares[b] = products[b] = 0.0
            for j in range(d):
                column = midpoints[j, start:] if references[k] < 0 else block[j]
                scale, center, skew = vectors[k, 0, j], vectors[k, 1, j], vectors[k, 2, j]
                for b in range(count):
                    squares[b] += (column[b] * scale - center) ** 2
                for b in range(count * has_skew):
                    products[b] += (column[b] * scale - center) * skew
            out, constant = log_densities[k, start:], constants[k]
            exponents, factor = (products, 1.0) if has_skew else (squares, -0.5)
            for b in range(count):
                out[b] = offsets[b] + constant + factor * exponents[b]
            for index in range(2 * keeps_forms):
                out = forms[index, k, start:]
                for b in range(count):
                    out[b] = block[d + index, b]
    return log_densities, forms, whitenings


@jit_no_refcount
def _factorize_components(
    parameters: np.ndarray,
    has_skew: bool,
    whitenings: np.ndarray,
    vectors: np.ndarray,
    constants: np.ndarray,
    references: np.ndarray,
) -> None:
    """Fill each component's W, the log of its normalizing constant (NaN if singular), its reference and `vectors`.

    `vectors[k]` is (scales, W location, W skew), so that z = scales * y - W location. Here y is x whitened by the
    component `references[k]`, or x itself if that is -1.
    """
    d, reference, log_det, is_diagonal = whitenings.shape[1], 0, 0.0, True
    for k in range(len(parameters)):
        component, whitening = parameters[k], whitenings[k]
        ratio = component[d] / parameters[reference, d]
        is_proportional = k > 0 and ratio > 0
        for j in range(d):
            for h in range(j + 1 if is_proportional else 0):
                entry = component[d + j * d + h]
                difference = entry - ratio * parameters[reference, d + j * d + h]
                is_proportional &= abs(difference) <= _ROUNDING_TOLERANCE * abs(entry)
        if not is_proportional:
            reference, ratio, is_diagonal = k, 1.0, True
            log_det = invert_cholesky(component[d:], whitening)
        scale = 1 / math.sqrt(ratio)
        for j in range(d):
            for h in range(j + 1):
                whitening[j, h] = scale * whitenings[reference, j, h]
                is_diagonal &= h == j or whitening[j, h] == 0
        for j in range(d):
            vectors[k, 0, j] = whitening[j, j] if is_diagonal else scale
            vectors[k, 1, j] = compute_dot(whitening[j], component, j + 1)
            vectors[k, 2, j] = compute_dot(whitening[j], component[d * (d + 1) :], (j + 1) * has_skew)
        constants[k] = -(log_det + d * (math.log(ratio) + LOG_2PI)) / 2
        references[k] = -1 if is_diagonal else reference


@jit_no_refcount
def _whiten_block(
    midpoints: np.ndarray, start: int, count: int, whitening: np.ndarray, block: np.ndarray
) -> None:
    """Fill `block` with W x for `count` rows from `start`."""
    for j in range(len(midpoints)):
        z, w = block[j], whitening[j]
        for b in range(count):
            z[b] = 0.0
        # The loop over columns is unrolled by four. Columns beyond j get a coefficient of 0.
        for h in range(0, j + 1, 4):
            h1, h2, h3 = min(h + 1, j), min(h + 2, j), min(h + 3, j)
            w0, w1, w2, w3 = w[h], w[h1] * (h1 > h), w[h2] * (h2 > h1), w[h3] * (h3 > h2)
            x0, x1, x2, x3 = (
                midpoints[h, start:],
                midpoints[h1, start:],
                midpoints[h2, start:],
                midpoints[h3, start:],
            )
            for b in range(count):
                z[b] += w0 * x0[b] + w1 * x1[b] + w2 * x2[b] + w3 * x3[b]


@jit
def accumulate_exact_rows(
    midpoints: np.ndarray,
    max_widths: np.ndarray,
    thresholds: np.ndarray,
    parameters: np.ndarray,
    responsibilities: np.ndarray,
    mixing_moments: np.ndarray,
    is_diagonal: bool,
    is_pooled: bool,
) -> np.ndarray:
    """Return the sums (K, d + 2, d + 2). `mixing_moments` (2, K, m) has E[w] and E[1/w], or is empty for a normal.

    A component omits the rows whose `max_widths` (m,) exceed its entry of `thresholds` (K,), unless that is empty.
    If `is_diagonal`, the products of different columns are left at 0. If `is_pooled` too, the first component gets
    their totals over all components, which is all that a common covariance needs.
    """
    (d, m), component_count = midpoints.shape, len(parameters)
    sums, block = np.zeros((component_count + 1, d + 2, d + 2)), np.empty((d + EXTRA_BLOCK_ROWS, BLOCK_SIZE))
    row_indices, total_weights = np.empty(BLOCK_SIZE, np.int64), np.empty(BLOCK_SIZE)
    is_gathered = d > _MAX_DENSE_COLUMNS and not is_diagonal
    responsibility, weight, w_weight, pooled = block[d], block[d + 1], block[d + 2], sums[component_count]
    for start in range(0, m, BLOCK_SIZE):
        count = min(BLOCK_SIZE, m - start)
        for k in range(component_count):
            source, widths = responsibilities[k, start:], max_widths[start:]
            threshold = thresholds[k] if len(thresholds) else math.inf
            for b in range(count):
                responsibility[b] = weight[b] = w_weight[b] = source[b] * (widths[b] <= threshold)
            for index in range(len(mixing_moments)):
                target, source = block[d + 2 - index], mixing_moments[index, k, start:]
                for b in range(count):
                    target[b] *= source[b]
            for b in range(count * is_pooled):
                total_weights[b] = total_weights[b] + weight[b] if k else weight[b]
            columns, first, row_count = midpoints, start, count
            if is_gathered:
                columns, first, row_count = (
                    block,
                    0,
                    _gather_rows(midpoints, start, count, row_indices, block),
                )
            accumulate_block(columns, first, row_count, parameters[k], is_diagonal, block, sums[k])
        if is_pooled:
            for b in range(count):
                weight[b] = total_weights[b]
            # These sums are about the first location, and are shifted to each of the others below.
            accumulate_block(midpoints, start, count, parameters[0], not is_pooled, block, pooled)
    for k in range(component_count * is_pooled):
        for j in range(d):
            shift = parameters[k, j] - parameters[0, j]
            for h in range(j):
                other_shift = parameters[k, h] - parameters[0, h]
                between = shift * (sums[k, d, h] + other_shift * sums[k, d, d]) + other_shift * sums[k, d, j]
                sums[0, j, h] += -between if k else pooled[j, h]
    return sums[:component_count]


@jit_no_refcount
def _gather_rows(
    midpoints: np.ndarray, start: int, count: int, row_indices: np.ndarray, block: np.ndarray
) -> int:
    """Move the rows whose responsibility in `block` is not negligible to its front, and return their number."""
    d, gathered_count = len(midpoints), 0
    for b in range(count):
        row_indices[np.uint64(gathered_count)] = b
        gathered_count += block[d, b] > MIN_RESPONSIBILITY
    for j in range(d + 3):
        source = midpoints[j, start:] if j < d else block[j]
        for b in range(gathered_count):
            block[j, b] = source[np.uint64(row_indices[b])]
    return gathered_count


@jit_no_refcount
def accumulate_block(
    columns: np.ndarray,
    start: int,
    count: int,
    location: np.ndarray,
    is_diagonal: bool,
    block: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add `count` rows of `columns` from `start` to `sums`, with the weights in the extra rows of `block`."""
    d = len(sums) - 2
    responsibility, weight, w_weight, weighted = block[d], block[d + 1], block[d + 2], block[d + 3]
    size = total = w_total = 0.0
    for b in range(count):
        size, total, w_total = size + responsibility[b], total + weight[b], w_total + w_weight[b]
    sums[d, d] += total
    sums[d + 1, d] += size
    sums[d + 1, d + 1] += w_total
    for j in range(d):
        column, center = columns[j, start:], location[j]
        unscaled_total = total = square = 0.0
        for b in range(count):
            residual = column[b] - center
            weighted[b] = product = weight[b] * residual
            unscaled_total += responsibility[b] * residual
            total, square = total + product, square + product * residual
        sums[d, j] += total
        sums[d + 1, j] += unscaled_total
        sums[j, j] += square
        # The loop over columns is unrolled by four. Columns from j on are computed but not stored.
        for h in range(0, 0 if is_diagonal else j, 4):
            x0, x1 = columns[h, start:], columns[h + 1, start:]
            x2, x3 = columns[min(h + 2, j), start:], columns[min(h + 3, j), start:]
            t0 = t1 = t2 = t3 = 0.0
            for b in range(count):
                product = weighted[b]
                t0, t1, t2, t3 = (
                    t0 + product * x0[b],
                    t1 + product * x1[b],
                    t2 + product * x2[b],
                    t3 + product * x3[b],
                )
            totals = t0, t1, t2, t3
            for offset in range(min(4, j - h)):
                sums[j, h + offset] += totals[offset] - total * location[h + offset]
