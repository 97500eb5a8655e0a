"""Summarize a backend's draws or scores of K as fields of the stored records."""

import math
from typing import Any

import numpy as np

from mixcount.interface import Mixtures, RawFit
from mixcount.postprocessing import diagnostics
from mixcount.postprocessing.estimates import compute_interval
from mixcount.postprocessing.k_distribution import (
    BIC_TIE_THRESHOLD,
    compute_credible_set,
    compute_frequencies,
    find_mode,
    reweight_posterior,
)
from mixcount.postprocessing.nonlocal_prior import compute_nonlocal_posterior, count_separated_groups
from mixcount.storage.schema import BayesFactor, Estimate, Histogram

_MAX_TRACE_LENGTH = 250
_MIN_IMPORTANCE_ESS = 100
_MAX_TIED_DIFFERENCE = 0.2  # in posterior probability


def summarize_k(raw: RawFit) -> dict[str, Any]:
    """Return the fields of `FitRecord` that describe K."""
    if raw.k_draws is None:
        scores = dict(sorted((raw.k_scores or {}).items()))
        best_k = find_mode(scores)
        return {
            "k": best_k,
            "k_scores": scores,
            "k_set": [k for k in scores if scores[best_k] - scores[k] < BIC_TIE_THRESHOLD],
        }
    draws = raw.k_draws
    posterior = compute_frequencies(draws)
    best_k = find_mode(posterior)
    return {
        "k": best_k,
        "k_mean": float(draws.mean()),
        "k_posterior": posterior,
        "k_mcse": diagnostics.compute_probability_mcse(draws) if len(posterior) > 1 else None,
        "k_set": compute_credible_set(posterior),
        "k_tied": [k for k in posterior if k != best_k and _is_tied(draws, posterior, best_k, k)],
        "other_counts": {name: compute_frequencies(counts) for name, counts in raw.other_counts.items()},
        "diagnostics": diagnostics.diagnose_chains(draws, raw.log_posterior, raw.divergences, raw.problems),
    }


def _is_tied(draws: np.ndarray, posterior: dict[int, float], best_k: int, other_k: int) -> bool:
    """Return whether the difference between the two probabilities is within 2 Monte Carlo standard errors of 0."""
    difference = posterior[best_k] - posterior[other_k]
    if difference >= _MAX_TIED_DIFFERENCE:
        return False
    indicator_differences = (draws == best_k).astype(np.int8) - (draws == other_k)
    return difference <= 2 * diagnostics.compute_mean_mcse(indicator_differences)


def build_detail_fields(raw: RawFit, n: int, ess: float | None, confidence: float = 0.95) -> dict[str, Any]:
    """Return the fields of `FitDetails` that are derived from the draws or scores."""
    normal_mixtures = raw.mixtures if isinstance(raw.mixtures, Mixtures) else None
    group_counts = {} if normal_mixtures is None else count_separated_groups(normal_mixtures, n)
    if raw.k_draws is None:
        return {
            "separated_group_counts": group_counts,
            "score_table": raw.score_table,
            "degenerate_scores": raw.set_aside,
            "criteria": list(raw.criteria),
            "selection_summary": raw.selection_summary,
        }
    chain_count, draw_count = raw.k_draws.shape
    traces = {"K": raw.k_draws, "log posterior": raw.log_posterior, **raw.traces}
    stride = math.ceil(draw_count / _MAX_TRACE_LENGTH)
    posterior = compute_frequencies(raw.k_draws)
    return {
        **({} if normal_mixtures is None else compute_nonlocal_posterior(posterior, normal_mixtures, n)),
        "separated_group_counts": group_counts,
        "chains": chain_count,
        "draws": draw_count,
        "k_prior": raw.k_prior,
        "traces": {
            name: trace[:, ::stride].round(4).tolist() for name, trace in traces.items() if trace is not None
        },
        "parameters": {name: _summarize_trace(trace, confidence) for name, trace in raw.traces.items()},
        "histograms": {name: _compute_trace_histogram(trace) for name, trace in raw.traces.items()},
        "reweighted": _reweight_to_other_priors(posterior, raw.reweightings, ess or raw.k_draws.size),
        "bayes_factors": compute_bayes_factors(raw, ess),
    }


def _summarize_trace(trace: np.ndarray, confidence: float) -> Estimate:
    low, high = compute_interval(trace.ravel(), confidence)
    return Estimate(value=trace.mean(), se=trace.std(), low=low, high=high)


def _compute_trace_histogram(trace: np.ndarray) -> Histogram:
    counts, edges = np.histogram(trace, 30, range=(trace.min(), np.quantile(trace, 0.998)))
    return Histogram(edges=edges.tolist(), density=(counts / trace.size / np.diff(edges)).tolist())


def _reweight_to_other_priors(
    posterior: dict[int, float], log_ratios_by_prior: dict[str, dict[int, float]], ess: float
) -> dict[str, dict[int, float]]:
    """Return the posterior q under each prior whose importance ESS, ess / sum(q^2 / posterior), is large enough."""
    posteriors = {}
    for name, log_ratios in log_ratios_by_prior.items():
        reweighted = reweight_posterior(posterior, log_ratios)
        if (
            reweighted
            and ess / sum(q**2 / posterior[k] for k, q in reweighted.items()) >= _MIN_IMPORTANCE_ESS
        ):
            posteriors[name] = reweighted
    return posteriors


def compute_bayes_factors(raw: RawFit, ess: float | None) -> dict[int, BayesFactor]:
    """Return p(data | k components) / p(data | the best k), as each k's posterior odds over its prior odds.

    If the sampler counts occupied clusters t, then P(k | data) is the mean of P(k | t) over the draws.
    """
    if raw.k_draws is None or raw.components_prior is None:
        return {}
    draws, prior = raw.k_draws, raw.components_prior
    posterior = compute_frequencies(draws)
    k_given_clusters = raw.components_given_k or {k: {k: 1.0} for k in posterior}
    max_k = max(5, max(compute_credible_set(posterior, 0.99)) + 1)
    ks = [k for k in prior if k <= max_k]
    # contributions[k][t] = P(k | t) / P(k), whose posterior mean is proportional to p(data | k).
    cluster_counts = range(int(draws.max()) + 1)
    contributions = {
        k: np.array([k_given_clusters.get(t, {}).get(k, 0.0) / prior[k] for t in cluster_counts]) for k in ks
    }
    evidence = {k: sum(p * contributions[k][t] for t, p in posterior.items()) for k in ks}
    best_k = find_mode(evidence)
    # By the rule of three, an unvisited K has probability below 3 / ESS with 95% confidence.
    unvisited_bound = 3 / (ess or draws.size / 100)
    factors = {}
    for k in ks:
        ratio = evidence[k] / evidence[best_k]
        if k in posterior:
            residuals = (contributions[k] - ratio * contributions[best_k])[draws]  # the delta method
            error = diagnostics.compute_mean_mcse(residuals) / evidence[best_k]
            factors[k] = BayesFactor(value=ratio, error=error)
        else:
            factors[k] = BayesFactor(value=ratio + unvisited_bound / prior[k] / evidence[best_k], bound=True)
    return factors
