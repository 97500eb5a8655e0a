"""Nearest-neighbor graphs of the search rows, and the metrics in which they are built."""

from dataclasses import dataclass

import numpy as np

from mixcount.selection.initialization import find_nearest_neighbors

EIGENVECTOR_COUNT = 15
_MAX_GRAPH_ROWS = 500
_NEIGHBOR_COUNT = 8
_MAX_WHITENED_COMPONENTS = 8
_LOCAL_WHITENING_ITERATIONS = 2
_LOCAL_COVARIANCE_RIDGE = 0.02  # of the mean variance, so that a nearly constant direction does not dominate


@dataclass(frozen=True)
class NeighborGraph:
    """The nearest-neighbor graph of r of the search rows, and the start of its normalized Laplacian's spectrum."""

    coordinates: np.ndarray  # (f, m) of all search rows, in the graph's metric
    row_indices: np.ndarray  # (r,)
    neighbors: np.ndarray  # (r, c) indices into `row_indices`
    eigenvalues: np.ndarray  # (e,) ascending
    eigenvectors: np.ndarray  # (e, r)

    @classmethod
    def from_coordinates(cls, coordinates: np.ndarray, weights: np.ndarray) -> NeighborGraph:
        """Return the graph of sorted rows with `coordinates` (f, m), or of a stratified sample of them."""
        from scipy.linalg import eigh

        row_indices = _select_graph_rows(weights)
        size, neighbors = len(row_indices), _find_graph_neighbors(coordinates[:, row_indices])
        adjacency = np.zeros((size, size), np.float32)
        adjacency[np.arange(size)[:, None], neighbors] = 1.0
        # A weak edge between all pairs keeps a few isolated rows from taking an eigenvector.
        adjacency += adjacency.T + np.float32(0.05 / size)
        scale = adjacency.sum(axis=1) ** -0.5
        leading = max(size - EIGENVECTOR_COUNT, 0), size - 1
        values, vectors = eigh(adjacency * scale * scale[:, None], subset_by_index=leading)
        eigenvalues, eigenvectors = 1.0 - values[::-1].astype(float), vectors.T[::-1].astype(float)
        return cls(coordinates, row_indices, neighbors, eigenvalues, eigenvectors)


def whiten_locally(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `coordinates` (f, m) whitened by the covariance of the differences between nearest neighbors.

    Neighbors are mostly in one group, so that estimates the covariance within groups without knowing them (Art,
    Gnanadesikan and Kettenring 1982).
    """
    sample, identity = coordinates[:, _select_graph_rows(weights)], np.eye(len(coordinates))
    shrinkage, whitening = min(0.5, len(sample) / sample.shape[1]), identity
    for _ in range(_LOCAL_WHITENING_ITERATIONS):
        differences = sample[:, _find_graph_neighbors(whitening @ sample)] - sample[:, :, None]
        differences = differences.reshape(len(sample), -1)
        scatter = differences @ differences.T * (1 - shrinkage + shrinkage * identity)
        ridge = _LOCAL_COVARIANCE_RIDGE * scatter.diagonal().mean() + 1e-12
        variances, axes = np.linalg.eigh(scatter + ridge * identity)
        whitening = (axes / np.sqrt(variances / variances[-1])).T
    return whitening @ coordinates


def whiten_globally(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the leading principal components (c, m) of centered `coordinates` (f, m), each with variance 1."""
    variances, axes = np.linalg.eigh(coordinates * weights @ coordinates.T / weights.sum())
    leading = np.flatnonzero(variances > 1e-8 * variances[-1])[-_MAX_WHITENED_COMPONENTS:]
    return (axes[:, leading] / np.sqrt(variances[leading])).T @ coordinates


def _select_graph_rows(weights: np.ndarray) -> np.ndarray:
    """Return the indices of all rows or, if they are many, of a systematic sample in proportion to `weights`."""
    if len(weights) <= _MAX_GRAPH_ROWS:
        return np.arange(len(weights))
    quantiles = (np.arange(_MAX_GRAPH_ROWS) + 0.5) / _MAX_GRAPH_ROWS * weights.sum()
    return np.unique(np.searchsorted(np.cumsum(weights), quantiles))


def _find_graph_neighbors(points: np.ndarray) -> np.ndarray:
    return find_nearest_neighbors(points, max(1, min(_NEIGHBOR_COUNT, points.shape[1] // 6)))
