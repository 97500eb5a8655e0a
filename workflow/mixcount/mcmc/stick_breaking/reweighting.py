"""Importance sampling from one prior on kappa to another.

Under the Dirichlet process's adaptive prior, an empty component's mean is hundreds of sds from the data. NUTS tunes
its step size to that scale, so a component seldom enters or leaves a group, and K is underestimated without any
failed diagnostic. NUTS therefore runs under a prior that keeps those means near the data, and its draws are reweighted.
"""

import numpy as np

from mixcount.interface import Mixtures
from mixcount.model.component_prior import ComponentPrior


def compute_log_weights(
    occupied: Mixtures, sampling_prior: ComponentPrior, target_prior: ComponentPrior
) -> np.ndarray:
    """Return log(target / sampling prior) (S,), up to a constant, for two priors that differ in `kappa_rate`.

    With the empty components and kappa integrated out, each prior is proportional to
    (rate + Q / 2) ^ -(shape + K d / 2), where Q sums mean' inverse(covariance) mean over the K occupied components.
    """
    precision_means = np.linalg.solve(occupied.covariances, occupied.means[..., None])[..., 0]
    half_q = ((occupied.means * precision_means).sum(axis=2) * (occupied.weights > 0)).sum(axis=1) / 2
    exponent = target_prior.kappa_shape + occupied.k * occupied.means.shape[2] / 2
    return exponent * np.log((sampling_prior.kappa_rate + half_q) / (target_prior.kappa_rate + half_q))


def resample_systematic(log_weights: np.ndarray) -> np.ndarray:
    """Return sorted indices (chains, draws) by systematic resampling of each chain's `log_weights` (chains, draws).

    Duplicates are adjacent, so the autocorrelation diagnostics include the loss from unequal weights.
    """
    cumulative_weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)).cumsum(axis=1)
    quantiles = (np.arange(cumulative_weights.shape[1]) + 0.5) / cumulative_weights.shape[1]
    return np.array([np.searchsorted(chain, quantiles * chain[-1]) for chain in cumulative_weights])


def compute_relative_ess(log_weights: np.ndarray) -> float:
    """Return mean(w)^2 / mean(w^2), Kish's effective sample size over the number of draws."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / (weights**2).mean())
