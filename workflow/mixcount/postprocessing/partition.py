"""The partition of the rows that minimizes the expected variation of information, VI (Wade and Ghahramani 2018).

With f(x) = x log x, clusters c of the partition and components k of a draw,
    n VI = sum f(n_c) + sum f(n_k) - 2 sum f(n_ck).
`allocations[i, s, k]` is the number of row i's observations that draw s allocates to component k.
"""

import math
from itertools import combinations

import numpy as np
from scipy.special import xlogy

from mixcount.model.mixture import Mixture
from mixcount.postprocessing.likelihood import compute_responsibilities, select_draws_within_budget
from mixcount.postprocessing.memberships import compute_posterior_expectation
from mixcount.postprocessing.relabeling import RelabeledDraws
from mixcount.postprocessing.subsampling import select_spaced_indices, select_spaced_rows
from mixcount.preprocessing.rows import Rows

MIN_ALLOCATION_DRAWS = 100
SCORED_INITIALIZATION_COUNT = 12
OPTIMIZED_INITIALIZATION_COUNT = 3
MIN_LOSS_DECREASE = 1e-6
COCLUSTERING_ROW_COUNT = 120


def estimate_point_partition(
    rows: Rows, mixture: Mixture, relabeled: RelabeledDraws
) -> tuple[np.ndarray, float]:
    """Return each row's cluster (m,), and the expected VI in bits over the draws of `mixture`.

    The search uses the subsample of `relabeled`. If that is not all rows, each row then gets its least costly cluster.
    """
    sample = relabeled.sample
    mixture = mixture[select_draws_within_budget(mixture, len(sample), 3e5, MIN_ALLOCATION_DRAWS)]
    responsibilities = compute_responsibilities(sample, mixture).transpose(2, 0, 1)
    repeat_count = math.ceil(MIN_ALLOCATION_DRAWS / len(mixture))
    integer_weights = np.ceil(sample.weights)[:, None]
    integer_allocations = np.random.default_rng(0).multinomial(
        integer_weights.astype(np.int64), np.tile(responsibilities, (1, repeat_count, 1))
    )
    allocations = integer_allocations * (sample.weights[:, None] / integer_weights)[..., None]

    initial_draws = select_spaced_indices(len(mixture), SCORED_INITIALIZATION_COUNT)
    initializations = [
        relabeled.memberships.argmax(axis=0),
        *responsibilities[:, initial_draws].argmax(axis=2).T,
    ]
    labels = minimize_expected_vi(allocations, initializations)
    expected_vi = compute_expected_vi(allocations, labels)
    if len(sample) == len(rows):
        return labels[np.argsort(relabeled.sample_indices)], expected_vi
    costs = _compute_insertion_costs(_build_contingency_tables(allocations, labels))
    component_costs = costs.reshape(-1, repeat_count, *mixture.weights.shape).mean(axis=1).transpose(1, 2, 0)
    return compute_posterior_expectation(rows, mixture, component_costs).argmin(axis=1), expected_vi


def compute_expected_vi(allocations: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean VI in bits between the partition `labels` (m,) and the `allocations` (m, S, K)."""
    tables = _build_contingency_tables(allocations, labels)
    component_sizes = tables.sum(axis=0)
    total = _compute_cluster_losses(tables).sum() + xlogy(component_sizes, component_sizes).sum(axis=1).mean()
    return max(0.0, float(total / component_sizes[0].sum() / np.log(2)))


def minimize_expected_vi(allocations: np.ndarray, initializations: list[np.ndarray]) -> np.ndarray:
    """Return the best labels (m,) from a greedy search that moves rows and merges clusters.

    It starts from the first of the `initializations`, from the best few of the others, and from a single cluster.
    """
    first, *others = initializations
    others.sort(key=lambda labels: _compute_loss(allocations, labels))
    local_optima = []
    for initial_labels in [first, *others[: OPTIMIZED_INITIALIZATION_COUNT - 1], np.zeros_like(first)]:
        improved_labels: np.ndarray | None = initial_labels
        while improved_labels is not None:
            labels = np.unique(improved_labels, return_inverse=True)[1]
            tables = _build_contingency_tables(allocations, labels)
            improved_labels = _move_rows(allocations, labels, tables)
            if improved_labels is None:
                improved_labels = _merge_clusters(labels, tables)
        local_optima.append(labels)
    return min(local_optima, key=lambda labels: _compute_loss(allocations, labels))


def _build_contingency_tables(allocations: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return n_ck for each draw (clusters, S, K)."""
    return np.tensordot(np.eye(labels.max() + 1)[labels], allocations, axes=(0, 0))


def _compute_cluster_losses(tables: np.ndarray) -> np.ndarray:
    """Return each cluster's term (clusters,) of n E[VI]: f(n_c) - 2 E[sum_k f(n_ck)]."""
    cluster_sizes = tables[:, 0].sum(axis=1)
    return xlogy(cluster_sizes, cluster_sizes) - 2 * xlogy(tables, tables).sum(axis=2).mean(axis=1)


def _compute_loss(allocations: np.ndarray, labels: np.ndarray) -> float:
    """Return n E[VI] without the term that does not depend on `labels`."""
    return _compute_cluster_losses(_build_contingency_tables(allocations, labels)).sum()


def _compute_insertion_costs(tables: np.ndarray, is_member: bool = False) -> np.ndarray:
    """Return the increase (clusters, S, K) in a cluster's loss from one observation of component k.

    If `is_member`, `tables` already count the observation, and it is removed first.
    """

    def compute_increment(counts: np.ndarray) -> np.ndarray:
        counts = np.maximum(counts - int(is_member), 0)
        return xlogy(counts + 1, counts + 1) - xlogy(counts, counts)

    return compute_increment(tables.sum(axis=2, keepdims=True)) - 2 * compute_increment(tables)


def _move_rows(allocations: np.ndarray, labels: np.ndarray, tables: np.ndarray) -> np.ndarray | None:
    """Return `labels` with rows moved to their least costly clusters, or None if that cannot decrease the loss.

    All rows that gain individually are moved at once. While the loss does not decrease, only the better half is moved.
    """
    flat_allocations = allocations.reshape(len(labels), -1)
    row_indices = np.arange(len(labels))
    move_costs, stay_costs = (
        flat_allocations @ _compute_insertion_costs(tables, is_member).reshape(len(tables), -1).T
        for is_member in (False, True)
    )
    costs = np.column_stack([move_costs, np.zeros(len(labels))])  # the last column is a new cluster
    costs[row_indices, labels] = stay_costs[row_indices, labels]
    gains = costs[row_indices, labels] - costs.min(axis=1)
    moved_rows = np.argsort(-gains)[: np.count_nonzero(gains > MIN_LOSS_DECREASE)]
    current_loss = _compute_cluster_losses(tables).sum()
    while len(moved_rows):
        new_labels = labels.copy()
        new_labels[moved_rows] = costs[moved_rows].argmin(axis=1)
        if _compute_loss(allocations, new_labels) < current_loss - MIN_LOSS_DECREASE:
            return new_labels
        moved_rows = moved_rows[: len(moved_rows) // 2]
    return None


def _merge_clusters(labels: np.ndarray, tables: np.ndarray) -> np.ndarray | None:
    """Return `labels` after the merge of two clusters that decreases the loss most, or None if no merge does."""
    losses = _compute_cluster_losses(tables)
    gains = {
        (first, second): losses[first]
        + losses[second]
        - _compute_cluster_losses(tables[[first]] + tables[[second]])[0]
        for first, second in combinations(range(len(tables)), 2)
    }
    if max(gains.values(), default=0.0) <= MIN_LOSS_DECREASE:
        return None
    first, second = max(gains, key=gains.__getitem__)
    return np.where(labels == second, first, labels)


def compute_coclustering(
    rows: Rows, mixture: Mixture, labels: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior similarity matrix (r, r) of r observations in percent, and their `labels` (r,).

    The observations are evenly spaced in the order of `labels` (m,) and then `values` (m,).
    """
    order = np.lexsort((values, labels))
    indices = order[select_spaced_rows(rows.weights[order], COCLUSTERING_ROW_COUNT)]
    sample = rows[indices]
    draws = mixture[select_draws_within_budget(mixture, sample.values.size, 5e5, 200)]
    responsibilities = compute_responsibilities(sample, draws).reshape(-1, len(indices))
    similarity = responsibilities.T @ responsibilities / len(draws)
    np.fill_diagonal(similarity, 1.0)
    return (100 * similarity).round().astype(int), labels[indices]
