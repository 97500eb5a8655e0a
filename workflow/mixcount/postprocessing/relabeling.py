"""Undo label switching among posterior draws with the same K, by the algorithm of Stephens (2000)."""

from dataclasses import dataclass

import numpy as np

from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.estimates import compute_median
from mixcount.postprocessing.likelihood import (
    compute_log_densities,
    compute_responsibilities,
    iterate_log_joint_blocks,
    permute_components,
    select_draws_within_budget,
)
from mixcount.postprocessing.marginals import tabulate_parameters
from mixcount.postprocessing.subsampling import subsample_stratified
from mixcount.preprocessing.rows import Rows

SUBSAMPLE_ROW_COUNT = 1000
MAX_ITERATIONS = 20
DRAWS_PER_CHUNK = 200


@dataclass(frozen=True)
class RelabeledDraws:
    """S mixtures of K components with consistent labels, and a weighted subsample of r rows."""

    mixture: Mixture
    sample_indices: np.ndarray  # (r,) the indices of `sample` among all rows
    sample: Rows
    memberships: np.ndarray  # (K, r) the mean responsibilities
    sizes: np.ndarray  # (S, K) the expected number of observations in each component
    size_variances: np.ndarray  # (S, K)
    log_likelihoods: np.ndarray  # of all rows, under an evenly spaced subset of the draws

    @property
    def grouping(self) -> Grouping:
        """The grouping in which each component is a group."""
        return Grouping(self.mixture, tuple(range(1, len(self.memberships) + 1)))

    def apply_labels(self, mixture: Mixture) -> Mixture:
        """Return `mixture`, the draws from which these were thinned, with its components permuted to these labels."""
        if len(mixture) == len(self.mixture):
            return self.mixture
        permutations = []
        for start in range(0, len(mixture), DRAWS_PER_CHUNK):
            responsibilities = compute_responsibilities(self.sample, mixture[start : start + DRAWS_PER_CHUNK])
            permutations.append(_find_permutations(responsibilities, self.memberships, self.sample.weights))
        return permute_components(mixture, np.concatenate(permutations))


def compute_sort_keys(mixture: Mixture) -> np.ndarray:
    """Return each component's mean (S, K) in the first column or, if it has none, its first parameter."""
    table = tabulate_parameters(mixture)
    return table.get(("mean", 0), next(iter(table.values())))


def select_central_draw(mixture: Mixture) -> Mixture:
    """Return the relabeled draw closest to the elementwise median, in units of the mean absolute deviation."""
    vectors = np.hstack([mixture.weights, mixture.parameters.reshape(len(mixture), -1)])
    deviations = np.abs(vectors - compute_median(vectors))
    squared_distances = ((deviations / (deviations.mean(axis=0) + 1e-300)) ** 2).sum(axis=1)
    return mixture[squared_distances.argmin(keepdims=True)]


def relabel_draws(rows: Rows, mixture: Mixture) -> RelabeledDraws:
    """Return a subset of the draws, permuted so that their responsibilities agree, and sorted by component mean."""
    scored_indices = select_draws_within_budget(mixture, rows.values.size, 2e6, 3)
    log_likelihoods = compute_log_densities(rows, mixture[scored_indices]) @ rows.weights
    pivot = mixture[scored_indices[[log_likelihoods.argmax()]]]
    sample_indices, counts = _subsample_rows(rows, pivot)
    sample = rows[sample_indices].replace_weights(counts)

    mixture = mixture[select_draws_within_budget(mixture, sample.values.size, 2e6, 200)]
    permutations, responsibilities = _align_responsibilities(
        compute_responsibilities(sample, mixture), compute_responsibilities(sample, pivot)[0], sample.weights
    )
    sort_keys = compute_median(np.take_along_axis(compute_sort_keys(mixture), permutations, axis=1))
    label_order = np.argsort(sort_keys, stable=True)
    responsibilities = responsibilities[:, label_order]
    return RelabeledDraws(
        mixture=permute_components(mixture, permutations[:, label_order]),
        sample_indices=sample_indices,
        sample=sample,
        memberships=responsibilities.mean(axis=0),
        sizes=responsibilities @ counts,
        size_variances=(responsibilities * (1 - responsibilities)) @ counts,
        log_likelihoods=log_likelihoods,
    )


def _align_responsibilities(
    responsibilities: np.ndarray, target: np.ndarray, row_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the permutations (S, K) and the permuted `responsibilities` (S, K, r).

    Each iteration permutes every draw towards `target` (K, r), and then sets `target` to the mean of the draws.
    """
    permutations = None
    for _ in range(MAX_ITERATIONS):
        previous_permutations = permutations
        permutations = _find_permutations(responsibilities, target, row_weights)
        aligned = responsibilities[np.arange(len(responsibilities))[:, None], permutations]
        if previous_permutations is not None and np.array_equal(previous_permutations, permutations):
            break
        target = aligned.mean(axis=0)
    return np.asarray(permutations), aligned


def _find_permutations(
    responsibilities: np.ndarray, target: np.ndarray, row_weights: np.ndarray
) -> np.ndarray:
    """Return the component (S, K) for each label that minimizes the Kullback-Leibler divergence to `target` (K, r)."""
    # scores[s, label, component]. The 1e-6 keeps one row with a target near 0 from determining the assignment.
    scores = (np.log(target + 1e-6) * row_weights) @ responsibilities.transpose(0, 2, 1)
    best_labels = scores.argmax(axis=1)
    permutations = np.argsort(best_labels, axis=1)
    # The assignment problem needs solving only in draws where two components have the same best label.
    conflicts = np.flatnonzero((np.sort(best_labels, axis=1) != np.arange(scores.shape[1])).any(axis=1))
    if len(conflicts):
        from scipy.optimize import linear_sum_assignment

        permutations[conflicts] = [
            linear_sum_assignment(matrix, maximize=True)[1] for matrix in scores[conflicts]
        ]
    return permutations


def _subsample_rows(rows: Rows, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    """Return row indices and weights, stratified by the two most probable components and sorted by their log odds.

    Unlike a simple random sample, this retains outliers and preserves the sizes of separated groups exactly.
    """
    if len(rows) <= SUBSAMPLE_ROW_COUNT:
        return np.arange(len(rows)), rows.weights
    strata = np.empty(len(rows), np.int64)
    log_odds = np.empty(len(rows))
    for _, row_slice, (log_joint,) in iterate_log_joint_blocks(rows, mixture):
        best_components, best_log_joint = log_joint.argmax(axis=0), log_joint.max(axis=0)
        log_joint[best_components, np.arange(len(best_components))] = -np.inf
        strata[row_slice] = best_components * len(log_joint) + log_joint.argmax(axis=0)
        log_odds[row_slice] = best_log_joint - log_joint.max(axis=0)
    return subsample_stratified(rows.weights, strata, log_odds, SUBSAMPLE_ROW_COUNT)
