"""Selection of one column's log-like transform by the BIC of small normal mixtures on the transformed scale.

A criterion that assumes one normal, such as skewness or Box and Cox's, would mistake unequal groups for skew.
The likelihood is that of binned values, so it needs no Jacobian and stays bounded as an origin approaches the
minimum (Giesbrecht and Kempthorne 1976). All estimated candidates are equivariant under x -> a + b x.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.quantile_histogram import QuantileHistogram, build_histogram
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import Transform, get_requested_transform

_COMPONENT_COUNTS = (1, 2, 3, 4, 6)
_LARGE_COMPONENT_COUNTS = (8, 10, 13)  # added if the largest of the above is selected, or if all misfit
_MAX_DISPERSION = 3.0  # the deviance per residual degree of freedom above which a mixture misfits
_REFINEMENT_STEPS = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # as fractions of the initial grid's spacing
_MAX_REFINEMENT_GAIN = 12.0  # of BIC: a grid whose score is lower by more is not refined
_ORIGIN_GRID_SIZE = 7
_ARCSINH_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_COFACTOR_RATIO = 4.0  # between neighboring cofactors of the initial grid
_MIN_TAIL_RATIO = 3.0  # of an arcsinh's longer tail to its shorter; `skewed` models symmetric heavy tails
_ZERO_ORIGIN_BONUS = 6.0  # of BIC: the plain logarithm is kept unless the evidence against it is strong
_NEIGHBOR_STEPS = np.array([0.0, -1.0, 1.0])


class _Grid(NamedTuple):
    """G transforms of one kind: `standard`, whose origin is 0 and whose cofactor is 0 or 1, of (x - origin) / scale."""

    standard: Transform
    origins: np.ndarray  # (G,)
    scales: np.ndarray  # (G,) the cofactors of an arcsinh, and otherwise 1
    spacing: float = 0.0  # between neighbors, in the logarithm of each estimated length

    def select(self, selection: np.ndarray | slice) -> _Grid:
        """Return the grid of the selected transforms."""
        return _Grid(self.standard, self.origins[selection], self.scales[selection], self.spacing)


class _BestTransform(NamedTuple):
    score: float
    grid: _Grid  # of one transform
    component_count: int


def list_transform_variants(dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[list[Transform]]:
    """Return the transforms of `columns` to fit: those requested, or else the identities and any log-like ones."""
    identities = [Transform()] * len(columns)
    if dataset.transform == "raw":
        return [identities]
    if dataset.transform == "arcsinh":
        return [[get_requested_transform(dataset, j) for j in columns]]
    if dataset.transform == "log":
        return [[Transform(log=bool(np.nanmin(rows.values[:, j]) > 0)) for j in columns]]
    transforms = []
    if not (dataset.truncated or rows.errors.any()):  # the selection's likelihood allows for neither
        transforms = _select_transforms(rows, columns)
    if not any(transform.log for transform in transforms):
        # Columns that are symmetric one by one may still be jointly closer to normal on the log scale.
        transforms = [get_zero_origin_transform(rows, j) for j in columns]
    return [identities, transforms] if any(transform.log for transform in transforms) else [identities]


@lru_cache(maxsize=1)  # each continuous distribution calls this in turn, with the same rows
def _select_transforms(rows: Rows, columns: tuple[int, ...]) -> list[Transform]:
    return [select_transform(rows, j) for j in columns]


def select_transform(rows: Rows, column: int) -> Transform:
    """Return the best of the identity, the logarithm, a shifted or mirrored logarithm, and an arcsinh."""
    histogram = build_histogram(rows, column)
    zero_origin = get_zero_origin_transform(rows, column)
    # An estimated origin would lie just below a detection limit, and so open a gap above the censored values.
    has_detection_limit = (
        zero_origin == Transform(log=True)
        and rows.lower is not rows.values
        and (np.isneginf(rows.lower[:, column]) & np.isfinite(rows.upper[:, column])).any()
    )
    if histogram is None or has_detection_limit:
        return zero_origin
    grids = [_Grid(fixed, np.zeros(1), np.ones(1)) for fixed in dict.fromkeys([zero_origin, Transform()])]
    grids += [_build_shifted_log_grid(histogram, mirrored) for mirrored in (False, True)]
    return _search_grids(histogram, [*grids, _build_arcsinh_grid(histogram)])


def get_zero_origin_transform(rows: Rows, column: int) -> Transform:
    """Return the logarithm of a positive column, its mirror image for a negative one, or else the identity."""
    values = rows.values[:, column]
    if not (values >= 0).any():
        return Transform(log=True, mirrored=True)
    return Transform(log=not (values <= 0).any())


def estimate_cofactor(rows: Rows, column: int) -> float:
    """Return the cofactor c for which arcsinh(x / c) is closest to a small normal mixture."""
    magnitudes = np.abs(rows.values[:, column])
    magnitudes = magnitudes[magnitudes > 0]
    histogram = build_histogram(rows, column)
    if histogram is None:
        return float(np.median(magnitudes))
    cofactors = np.geomspace(np.quantile(magnitudes, 0.01), magnitudes.max(), 2 * _ORIGIN_GRID_SIZE)
    standard = Transform(log=True, cofactor=1.0, parameter_count=1)
    grid = _Grid(standard, np.zeros(len(cofactors)), cofactors, math.log(cofactors[1] / cofactors[0]))
    return _search_grids(histogram, [grid]).cofactor


def _build_shifted_log_grid(histogram: QuantileHistogram, mirrored: bool) -> _Grid:
    """Return logarithms whose origins lie on a geometric grid beyond one extreme."""
    extreme, sign = histogram.extremes[mirrored], -1 if mirrored else 1
    near, far = np.abs(histogram.compute_quantiles([0.9, 0.02] if mirrored else [0.1, 0.98]) - extreme)
    min_distance = max(histogram.end_gaps[mirrored], near / 30)
    spacing = math.log(2 * max(far / min_distance, 1)) / (_ORIGIN_GRID_SIZE - 1)
    origins = extreme - sign * min_distance * np.exp(spacing * np.arange(_ORIGIN_GRID_SIZE))
    standard = Transform(log=True, mirrored=mirrored, parameter_count=1)
    return _Grid(standard, origins, np.ones(_ORIGIN_GRID_SIZE), spacing)


def _build_arcsinh_grid(histogram: QuantileHistogram) -> _Grid:
    """Return arcsinhs with origins at quantiles, and cofactors that are multiples of the spread there."""
    below, origins, above = histogram.compute_quantiles(np.add.outer([-0.08, 0, 0.08], _ARCSINH_QUANTILES))
    cofactors = np.outer(above - below, [1, _COFACTOR_RATIO, _COFACTOR_RATIO**2])
    standard = Transform(log=True, cofactor=1.0, parameter_count=2)
    grid = _Grid(standard, origins.repeat(3), cofactors.ravel(), math.log(_COFACTOR_RATIO))
    return grid.select((grid.scales > 0) & _flag_admissible(histogram, grid))


def _build_neighbor_grid(histogram: QuantileHistogram, center: _Grid, fraction: float) -> _Grid:
    """Return the one transform of `center` and its admissible neighbors, a `fraction` of its spacing away."""
    standard, steps = center.standard, fraction * center.spacing * _NEIGHBOR_STEPS
    if standard.cofactor:
        shifts = steps if standard.parameter_count == 2 else steps[:1]
        origins = (center.origins + shifts * center.scales).repeat(len(steps))
        scales = np.concatenate([center.scales * np.exp(steps)] * len(shifts))
    else:
        extreme = histogram.extremes[standard.mirrored]
        origins, scales = extreme + (center.origins - extreme) * np.exp(steps), np.ones(len(steps))
    grid = _Grid(standard, origins, scales, center.spacing)
    is_admissible = _flag_admissible(histogram, grid)
    is_admissible[0] = True
    return grid.select(is_admissible)


def _flag_admissible(histogram: QuantileHistogram, grid: _Grid) -> np.ndarray:
    """Return a mask (G,) of logarithms that make no outlier of the extreme, or of arcsinhs with unequal tails."""
    standard = grid.standard
    if not standard.cofactor:
        distances = np.abs(grid.origins - histogram.extremes[standard.mirrored])
        return distances >= histogram.end_gaps[standard.mirrored]
    left, right = np.abs(histogram.compute_quantiles([0.01, 0.99])[:, None] - grid.origins)
    is_asymmetric = np.maximum(left, right) > _MIN_TAIL_RATIO * np.minimum(left, right)
    return is_asymmetric | (standard.parameter_count < 2)


def _search_grids(
    histogram: QuantileHistogram, grids: list[_Grid], component_counts: Sequence[int] = _COMPONENT_COUNTS
) -> Transform:
    """Return the best transform, after a pattern search from the best of each grid.

    Where even the best mixture misfits, as with many groups, deviances are divided by its overdispersion (QBIC).
    """
    grids = [grid for grid in grids if len(grid.origins)]
    all_deviances = [_compute_deviances(histogram, grid, component_counts) for grid in grids]
    dispersion = max(1.0, min(map(np.min, all_deviances)) / (len(histogram.counts) / 2))
    penalty = math.log(histogram.counts.sum())

    def select_best(grid: _Grid, deviances: np.ndarray, counts: Sequence[int]) -> _BestTransform:
        losses = deviances / dispersion + 3 * penalty * np.array(counts)[:, None]
        count_index, index = divmod(int(losses.argmin()), len(grid.origins))
        bonus = _ZERO_ORIGIN_BONUS * (grid.standard.log and not grid.standard.parameter_count)
        score = bonus - losses[count_index, index] - grid.standard.parameter_count * penalty
        return _BestTransform(score, grid.select(slice(index, index + 1)), counts[count_index])

    def refine(result: _BestTransform) -> _BestTransform:
        for fraction in _REFINEMENT_STEPS if result.grid.spacing else ():
            neighbors, counts = (
                _build_neighbor_grid(histogram, result.grid, fraction),
                (result.component_count,),
            )
            result = select_best(neighbors, _compute_deviances(histogram, neighbors, counts), counts)
        return result

    results = [select_best(*pair, component_counts) for pair in zip(grids, all_deviances, strict=True)]
    best = max(results, key=lambda result: result.score)
    is_underfitted = best.component_count == max(component_counts) or dispersion > _MAX_DISPERSION
    if is_underfitted and max(component_counts) < max(_LARGE_COMPONENT_COUNTS) <= len(histogram.counts) / 2:
        return _search_grids(histogram, grids, (*component_counts, *_LARGE_COMPONENT_COUNTS))
    refined = [refine(result) for result in results if result.score > best.score - _MAX_REFINEMENT_GAIN]
    standard, (origin,), (scale,), _ = max(refined, key=lambda result: result.score).grid
    return replace(standard, origin=float(origin), cofactor=float(standard.cofactor * scale))


def _compute_deviances(
    histogram: QuantileHistogram, grid: _Grid, component_counts: Sequence[int]
) -> np.ndarray:
    """Return the deviances of normal mixtures from the histogram, with shape (component counts, G)."""
    # Loading a dataset imports this module, and should not wait for numba.
    from mixcount.numerics.binned_mixture import compute_binned_deviances

    scales, bin_count = grid.scales[:, None], len(histogram.counts)
    points = (histogram.points - grid.origins[:, None]) / scales
    sds = grid.standard.differentiate(points[:, :bin_count]) * (histogram.sds / scales)
    return compute_binned_deviances(
        grid.standard.apply(points), sds, histogram.counts, np.array(component_counts)
    )
