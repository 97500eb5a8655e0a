"""MCMC convergence diagnostics and Monte Carlo standard errors (MCSE), as defined by Vehtari et al. (2021).

Inputs have the shape (chains, draws). ArviZ, against which these are tested, takes several times longer to import than
a small fit takes to run.
"""

import numpy as np
from scipy import special

from mixcount.storage.schema import Diagnostics

MAX_RHAT = 1.01  # as Vehtari et al. recommend
MAX_MCSE = 0.025  # of a probability of 0.5 at their recommended effective sample size, 400
_BATCHES_PER_CHAIN = 1000  # enough to estimate an MCSE to a few percent
_RHAT_DRAWS_PER_CHAIN = 5000  # longer chains are thinned to about this length


def _split_chains(values: np.ndarray) -> np.ndarray:
    """Return each half of each chain as a chain, so that a trend increases the between-chain variance."""
    half_length = values.shape[1] // 2
    return np.vstack([values[:, :half_length], values[:, -half_length:]])


def _normalize_ranks(values: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of (rank - 3/8) / (size + 1/4), with average ranks for ties."""
    _, inverse, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = tie_counts.cumsum() - (tie_counts - 1) / 2
    return special.ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[inverse].reshape(values.shape)


def _compute_variances(chains: np.ndarray) -> tuple[float, float]:
    """Return the within-chain variance W, and the marginal variance (1 - 1/N) W + B/N for chains of length N."""
    within_variance = chains.var(axis=1, ddof=1).mean()
    return within_variance, within_variance * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(ddof=1)


def _compute_ess(chains: np.ndarray) -> float:
    """Return the number of draws over the autocorrelation time, by Geyer's (1992) initial monotone sequence."""
    length = chains.shape[1]
    within_variance, marginal_variance = _compute_variances(chains)
    if marginal_variance == 0:
        return float(chains.size)
    fft_length = 1 << (2 * length - 1).bit_length()
    spectrum = np.abs(np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), fft_length)) ** 2
    autocovariances = np.fft.irfft(spectrum.mean(axis=0), fft_length)[:length] / length
    autocorrelations = 1 - (within_variance - autocovariances) / marginal_variance
    autocorrelations[0] = 1.0
    pair_sums = autocorrelations[: length - length % 2].reshape(-1, 2).sum(axis=1)
    autocorrelation_time = 2 * np.minimum.accumulate(pair_sums).clip(min=0).sum() - 1
    return float(chains.size / max(autocorrelation_time, 1 / np.log10(chains.size)))


def compute_bulk_ess(values: np.ndarray) -> float:
    """Return the effective sample size of the rank-normalized split chains."""
    return _compute_ess(_normalize_ranks(_split_chains(values)))


def compute_mean_mcse(values: np.ndarray) -> float:
    """Return the MCSE of the mean of `values`: sd / sqrt(ESS) of batch means, which is faster than of the draws."""
    batch_size = max(1, values.shape[1] // _BATCHES_PER_CHAIN)
    batches = values[:, values.shape[1] % batch_size :].reshape(len(values), -1, batch_size)
    batch_means = batches @ np.full(batch_size, 1 / batch_size)
    if np.ptp(batch_means) > 0:
        return float(batch_means.std(ddof=1) / _compute_ess(_split_chains(batch_means)) ** 0.5)
    return 0.0


def compute_probability_mcse(k_draws: np.ndarray) -> dict[int, float]:
    """Return the MCSE of the posterior probability of each K that occurs."""
    return {int(k): compute_mean_mcse(k_draws == k) for k in np.flatnonzero(np.bincount(k_draws.ravel()))}


def compute_rhat(values: np.ndarray) -> float | None:
    """Return the larger of the bulk and folded rank-normalized split R-hat; None for one chain or constant `values`."""
    # Chains that stay in the same partition differ only by floating-point error, which ranking would amplify.
    thinned = values[:, :: max(1, values.shape[1] // _RHAT_DRAWS_PER_CHAIN)].astype(float).round(6)
    if len(values) < 2 or np.ptp(thinned) == 0:
        return None
    chains = _split_chains(thinned)
    folded_chains = np.abs(chains - np.median(chains))
    variances = [_compute_variances(_normalize_ranks(draws)) for draws in (chains, folded_chains)]
    # If K takes two values equally often, the folded chains are constant, and only the bulk R-hat is defined.
    ratios = [marginal / max(within, 1e-12 * marginal) for within, marginal in variances if marginal > 1e-20]
    return float(max(ratios, default=1.0) ** 0.5)


def estimate_length_factor(
    k_draws: np.ndarray, log_posterior: np.ndarray, mcse: float, ess: float = 0.0
) -> float:
    """Return the factor by which the chains' length must grow to reach the targets `mcse`, `ess` and `MAX_RHAT`."""
    target_mcse = min(mcse, MAX_MCSE)
    # A probability below the target cannot have an MCSE above it.
    frequent_ks = np.flatnonzero(np.bincount(k_draws.ravel()) > target_mcse * k_draws.size)
    max_mcse = max((compute_mean_mcse(k_draws == k) for k in frequent_ks), default=0.0)
    factor = max((max_mcse / target_mcse) ** 2, ess and ess / compute_bulk_ess(k_draws))
    if factor > 1:
        return factor
    # R-hat - 1 is inversely proportional to the length.
    rhats = [compute_rhat(values) or 1.0 for values in (k_draws, log_posterior)]
    return max(factor, *((rhat - 1) / (MAX_RHAT - 1) for rhat in rhats))


def _format_exceedance(value: float, limit: float) -> str:
    """Return "VALUE, above LIMIT", with enough decimals for the rounded `value` to exceed `limit`."""
    decimals = next((count for count in range(3, 17) if round(value, count) > limit), 17)
    return f"{value:.{decimals}f}, above {limit}"


def diagnose_chains(
    k_draws: np.ndarray,
    log_posterior: np.ndarray | None,
    divergences: int | None,
    backend_problems: tuple[str, ...],
) -> Diagnostics:
    """Return the diagnostics of a finished run. It has converged if neither they nor the backend report a problem."""
    k_varies = bool(np.ptp(k_draws) > 0)
    k_rhat = compute_rhat(k_draws)
    log_posterior_rhat = None if log_posterior is None else compute_rhat(log_posterior)
    mcse = max(compute_probability_mcse(k_draws).values()) if k_varies else None
    problems = list(backend_problems)
    if len(k_draws) < 2:
        problems.append("one chain cannot show convergence")
    elif not k_varies and (log_posterior is None or np.ptp(log_posterior) == 0):
        problems.append("K never moved, and there is no log posterior to show that the chains agree")
    for name, rhat in (("K", k_rhat), ("the log posterior", log_posterior_rhat)):
        if rhat is not None and rhat > MAX_RHAT:
            problems.append(f"the chains disagree on {name} (R-hat {_format_exceedance(rhat, MAX_RHAT)})")
    if mcse is not None and mcse > MAX_MCSE:
        problems.append(
            f"the probabilities of K are too imprecise (error {_format_exceedance(mcse, MAX_MCSE)})"
        )
    return Diagnostics(
        converged=not problems,
        ess=compute_bulk_ess(k_draws) if k_varies else None,
        rhat=k_rhat,
        mcse=mcse,
        divergences=divergences,
        rhat_log_posterior=log_posterior_rhat,
        problems=problems,
    )
