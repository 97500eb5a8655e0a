"""Merge the components of a fit into groups that are separate modes. docs/verdict.md has the rule."""

import math
from typing import NamedTuple

import numpy as np

from mixcount.model.mixture import PointMass
from mixcount.preprocessing.rows import Rows
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.search_data import MIN_GROUP_SIZE
from mixcount.selection.separation import (
    MERGE_SEPARATION_THRESHOLD,
    SEPARATION_STANDARD_ERROR,
    Clusters,
    merge_hierarchically,
)

# However much two components overlap, they may be two populations: at odds of 1 to 50, or of 1 to 7 for counts,
# since populations with small rates always overlap.
_MAX_SPLIT_Z = 2.8
_MAX_SPLIT_Z_FOR_COUNTS = 2.0


class ComponentMerge(NamedTuple):
    """One assignment of a fit's components to groups."""

    penalty: float  # like BIC: the squared z-scores of the pairs on the wrong side of the threshold
    groups: np.ndarray  # (K + fixed components,) numbered from 1; 0 for outliers and noise


def enumerate_merges(
    fit: FittedModel, coordinates: np.ndarray, row_weights: np.ndarray, resolutions: np.ndarray
) -> dict[int, ComponentMerge]:
    """Return the merge with the least penalty for each number of groups.

    `coordinates` (f, m) are NaN if missing, and `resolutions` (m,) come from `compute_resolutions`.
    """
    is_counted = np.array([True] * fit.k + [isinstance(each, PointMass) for each in fit.model.fixed])
    responsibilities = fit.optimum.weighted_responsibilities[is_counted] + 1e-300
    sizes = responsibilities.sum(axis=1)
    # Latent classes always overlap, so that is no reason to merge them.
    if fit.model.name == "categorical" or len(sizes) == 1:
        labelings, separations = np.arange(fit.k)[None], np.empty(0)
    else:
        x = impute_missing(coordinates, responsibilities, row_weights)
        clusters = Clusters.from_responsibilities(x, row_weights, resolutions, responsibilities)
        labelings, separations = merge_hierarchically(clusters, fit.k)
    # Up to f rows lie in a hyperplane, where chance can separate them, unless they are much of the data.
    min_size = min(max(MIN_GROUP_SIZE - 0.5, len(coordinates)), fit.n / 10, sizes.max() * 0.99)
    z_scores = ((separations - MERGE_SEPARATION_THRESHOLD) / SEPARATION_STANDARD_ERROR).tolist()
    is_count_column = len(coordinates) == 1 and not fit.model.distribution.parts[0].is_continuous
    max_split_z = _MAX_SPLIT_Z_FOR_COUNTS if is_count_column else _MAX_SPLIT_Z
    merges: dict[int, ComponentMerge] = {}
    # Merging empties no group in which one component has over half of some row.
    is_dominant = (responsibilities > row_weights / 2).any(axis=1)
    for merge_count, labels in enumerate(labelings):
        penalty = sum(z**2 for z in z_scores[:merge_count] if z > 0)
        penalty += sum(min(-z, max_split_z) ** 2 for z in z_scores[merge_count:] if z < 0)
        is_group = np.bincount(labels, sizes) > min_size
        k = int(np.count_nonzero(is_group))
        if k not in merges or penalty < merges[k].penalty:
            groups = np.zeros(len(is_counted), int)
            groups[is_counted] = (is_group.cumsum() * is_group)[labels]
            is_nonempty = k == 1 or np.bincount(labels, is_dominant)[is_group].all()
            if is_nonempty or not has_empty_group(fit.optimum.weighted_responsibilities, groups):
                merges[k] = ComponentMerge(float(penalty), groups)
    return merges


def has_empty_group(weighted_responsibilities: np.ndarray, groups: np.ndarray) -> bool:
    """Return whether a group is the most probable for no row, given each component's group (C,), 0 for outliers."""
    by_group = sum_by_group(weighted_responsibilities, groups)
    return not np.bincount(by_group.argmax(axis=0), minlength=len(by_group))[1:].all()


def sum_by_group(weighted_responsibilities: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the responsibilities (K + 1, m) of the outliers and of each group, from the components' (C, m)."""
    return (np.arange(groups.max() + 1)[:, None] == groups) @ weighted_responsibilities


def impute_missing(x: np.ndarray, responsibilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `x` (f, m) with each missing value replaced by the posterior average of the component means."""
    is_observed = ~np.isnan(x)
    if is_observed.all():
        return x
    means = np.nan_to_num(x) @ responsibilities.T / (is_observed @ responsibilities.T + 1e-300)
    return np.where(is_observed, x, means @ (responsibilities / weights))


def compute_resolutions(rows: Rows, coordinates: np.ndarray) -> np.ndarray:
    """Return the widths (m,) / sqrt(3) of one column's bounded intervals, in the units of `coordinates`; else 0."""
    widths = np.nan_to_num(rows.upper[:, 0] - rows.lower[:, 0], posinf=0.0)
    bounded = np.flatnonzero(widths)
    if len(coordinates) > 1 or bounded.size < 2:
        return np.zeros(len(rows))
    midpoints = rows.lower[bounded, 0] + widths[bounded] / 2
    spacings = np.maximum(np.abs(np.gradient(midpoints)), widths[bounded] / 4)
    widths[bounded] *= np.abs(np.gradient(coordinates[0, bounded])) / spacings
    return widths / math.sqrt(3)
