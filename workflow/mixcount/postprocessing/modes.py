"""The number of modes of a univariate mixture density."""

import numpy as np

from mixcount.model.mixture import Mixture
from mixcount.postprocessing.k_distribution import compute_frequencies
from mixcount.postprocessing.likelihood import compute_log_densities, remove_padding
from mixcount.postprocessing.marginals import tabulate_parameters
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

# A unimodal component's mode is within sqrt(3) SDs of its mean (Johnson and Rogers 1951), and a mixture's modes lie
# near those of its components. A grid at these offsets finds them however narrow or distant the components are.
GRID_OFFSETS = np.linspace(-1.8, 1.8, 56)  # in SDs from each mean
TOTAL_DRAW_COUNT = 400
MIN_DRAWS_PER_K = 30
_LOG_DENSITY_TOLERANCE = 1e-10


def count_modes(mixture: Mixture, log_scale: bool = False) -> np.ndarray:
    """Return the number of local maxima (S,) of the density of x, or of log(x). `mixture` must have no padding."""
    table = tabulate_parameters(mixture)
    means, sds = table["mean", 0], table["sd", 0]
    if log_scale:  # the log-normal with these moments
        log_variances = np.log1p((sds / means) ** 2)
        means, sds = np.log(means) - log_variances / 2, np.sqrt(log_variances)
    grids = np.sort((means[..., None] + sds[..., None] * GRID_OFFSETS).reshape(len(mixture), -1), axis=1)
    mode_counts = np.empty(len(mixture), np.int64)
    for draw, grid in enumerate(grids):
        rows = Rows.from_values((np.exp(grid) if log_scale else grid)[:, None])
        log_jacobian = grid if log_scale else 0.0
        differences = np.diff(compute_log_densities(rows, mixture[draw : draw + 1])[0] + log_jacobian)
        is_increasing = differences[np.abs(differences) > _LOG_DENSITY_TOLERANCE] > 0
        mode_counts[draw] = np.count_nonzero(is_increasing[:-1] & ~is_increasing[1:])
    return mode_counts.clip(1)


def count_modes_by_k(dataset: Dataset, mixture: Mixture) -> dict[int, dict[int, float]]:
    """Return {K: {number of modes: proportion of draws}}; empty unless the data are one continuous column."""
    has_density = mixture.distribution.parts[0].is_continuous and "rating" not in dataset.kinds
    if len(dataset.columns) > 1 or not has_density or ("sd", 0) not in tabulate_parameters(mixture[:1]):
        return {}
    max_mode_count = np.inf
    if dataset.rounded and dataset.step[0]:  # rounded data resolve at most one mode per two steps
        max_mode_count = (np.ptp(dataset.values) / dataset.step[0] + 2.5) // 2
    modes_given_k = {}
    for k in np.unique(mixture.k).tolist():
        indices = np.flatnonzero(mixture.k == k)
        draw_count = max(MIN_DRAWS_PER_K, TOTAL_DRAW_COUNT * len(indices) // len(mixture))
        draws = remove_padding(mixture[indices[select_spaced_indices(len(indices), draw_count)]])
        mode_counts = np.minimum(count_modes(draws, dataset.transform == "log"), max_mode_count)
        modes_given_k[k] = compute_frequencies(mode_counts.astype(int))
    return modes_given_k


def average_mode_counts(
    modes_given_k: dict[int, dict[int, float]], k_posterior: dict[int, float]
) -> dict[int, float]:
    """Return P(modes) = sum_K P(modes | K) P(K), with P(K) from all draws instead of only the stored mixtures."""
    k_probabilities = {k: p for k, p in k_posterior.items() if k in modes_given_k and p > 0}
    total = sum(k_probabilities.values())
    return {
        mode_count: sum(p * modes_given_k[k].get(mode_count, 0.0) for k, p in k_probabilities.items()) / total
        for mode_count in sorted({mode_count for k in k_probabilities for mode_count in modes_given_k[k]})
    }
