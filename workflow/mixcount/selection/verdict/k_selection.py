"""The numbers of the verdict: its primary fit, its K and its plausible set. See docs/verdict.md."""

import math
from dataclasses import dataclass, replace

from mixcount.interface.criteria import ModelSelectionSummary
from mixcount.postprocessing.k_distribution import compute_credible_set, find_mode, reweight_posterior
from mixcount.storage.analysis import Analysis, FitSummary

# For counting normal components, by the coverage of their sets in the study.
_BACKEND_RANKING = ("mfm", "rjmcmc", "dp_gibbs", "em", "mclust", "pymc_dp")
# Accurate enough that their K joins a set of component counts. mclust is not, so that R changes no verdict.
_SET_WIDENING_BACKENDS = ("mfm", "em")
_MIN_MEAN_NONLOCAL_WEIGHT = 0.85  # below it components overlap or are tiny, so one more may be undetected
_BIC_WINDOW = 10.0  # beyond it the evidence against a K is "very strong" (Kass and Raftery 1995)
_MAX_ONE_GROUP_PROBABILITY = 0.02  # for there to be clearly more than one group


@dataclass(frozen=True)
class KSelection:
    """The values of K that a fit supports."""

    k: int
    plausible: list[int]
    support: dict[int, float]  # calibrated or posterior probabilities, or normalized weights exp(score / 2)
    tied: list[int]  # other K within Monte Carlo error of `k`, or with nearly its score
    has_multiple_groups: bool = False  # whatever their shape
    is_calibrated: bool = False
    is_at_limit: bool = False  # of the search, so that a larger K was not tried


def is_usable(fit: FitSummary) -> bool:
    """Return whether `fit` finished, converged and modeled the data as they were recorded."""
    return fit.record.is_reliable and not fit.record.treated_as_exact


def get_selection_summary(fit: FitSummary) -> ModelSelectionSummary | None:
    """Return the summary of the model selection, if `fit` selected its model."""
    return fit.details.selection_summary if fit.details else None


def is_group_count(fit: FitSummary) -> bool:
    """Return whether the K of `fit` is a number of groups, and not of components."""
    summary = get_selection_summary(fit)
    return bool(summary and summary.counts_groups)


def _is_reference_configuration(fit: FitSummary) -> bool:
    """Return whether `fit` reproduces a method's original prior or search, which is less accurate."""
    return "fixed_prior" in fit.record.traits or "stock_search" in fit.record.traits


def select_primary_fit(analysis: Analysis) -> str | None:
    """Return the label of the best usable fit: one that selects its model, unless normal components are requested."""

    def compute_rank(label: str) -> tuple[bool, bool, int]:
        fit = analysis.fits[label]
        selects_model = get_selection_summary(fit) is not None and analysis.dataset.distribution != "normal"
        backend_rank = (*_BACKEND_RANKING, fit.record.backend).index(fit.record.backend)
        return not selects_model, _is_reference_configuration(fit), backend_rank

    return min(
        (label for label, fit in analysis.fits.items() if is_usable(fit)), key=compute_rank, default=None
    )


def select_k(analysis: Analysis, label: str) -> KSelection:
    """Return the selection of fit `label`. At a limit of its search, its set reaches beyond that limit."""
    fit = analysis.fits[label]
    summary = get_selection_summary(fit)
    if summary and summary.probabilities:
        selection, is_at_limit = _select_from_probabilities(summary.probabilities), summary.is_at_limit
    else:
        selection = _select_component_count(analysis, fit)
        largest_k = max(fit.record.k_scores) if fit.record.k_scores else fit.record.options.get("max_k")
        is_at_limit = selection.k == largest_k
    if is_at_limit:
        beyond_limit = max(*selection.support, *selection.plausible) + 1
        plausible = {*selection.plausible, *range(selection.k, beyond_limit + 1)}
        return replace(selection, plausible=sorted(plausible), is_at_limit=True)
    return selection


def _select_from_probabilities(probabilities: dict[int, float]) -> KSelection:
    return KSelection(
        find_mode(probabilities),
        compute_credible_set(probabilities),
        probabilities,
        tied=[],
        has_multiple_groups=probabilities.get(1, 0.0) < _MAX_ONE_GROUP_PROBABILITY,
        is_calibrated=True,
    )


def _select_component_count(analysis: Analysis, fit: FitSummary) -> KSelection:
    """Return the selection of an uncalibrated fit, with its set widened by other fits and by its limitations."""
    selection = _select_k_of_fit(fit)
    plausible = {*selection.plausible, *selection.tied}
    plausible |= {
        _select_k_of_fit(other).k
        for other in analysis.fits.values()
        if other.record.backend in _SET_WIDENING_BACKENDS
        and is_usable(other)
        and not (_is_reference_configuration(other) or is_group_count(other))
    }
    # Components may approximate one group's shape, unless they are further apart than any unimodal shape explains.
    separated_count = fit.details.separated_group_counts.get(selection.k) if fit.details else None
    if separated_count and analysis.dataset.distribution == "auto":
        plausible |= set(range(separated_count, selection.k))
    has_multiple_groups = 1 not in plausible and (separated_count or 1) > 1
    return replace(selection, plausible=sorted(plausible), has_multiple_groups=has_multiple_groups)


def _select_k_of_fit(fit: FitSummary) -> KSelection:
    return _select_from_scores(fit) if fit.record.k_posterior is None else _select_from_posterior(fit)


def _select_from_scores(fit: FitSummary) -> KSelection:
    scores = fit.record.k_scores or {}
    best_k = find_mode(scores)
    weights = {k: math.exp((score - scores[best_k]) / 2) for k, score in sorted(scores.items())}
    plausible = [k for k in weights if scores[best_k] - scores[k] < _BIC_WINDOW]
    support = {k: weight / sum(weights.values()) for k, weight in weights.items() if weight > 1e-6}
    return KSelection(best_k, plausible, support, [k for k in fit.record.k_set or [] if k != best_k])


def _select_from_posterior(fit: FitSummary) -> KSelection:
    record, details = fit.record, fit.details
    assert record.k_posterior is not None and details is not None
    sampled_posterior, posterior = record.k_posterior, details.nonlocal_posterior or record.k_posterior
    best_k = find_mode(posterior)
    # A prior that favors small K gives the best point estimate, but its credible sets miss groups that overlap.
    log_ratios = {k: -math.log(p) for k, p in (details.k_prior or {}).items() if p > 0}
    flat_prior_posterior = reweight_posterior(posterior, log_ratios)
    credible = {*compute_credible_set(posterior), *compute_credible_set(flat_prior_posterior)}
    if details.nonlocal_mean_weights.get(best_k, 1.0) < _MIN_MEAN_NONLOCAL_WEIGHT:
        credible.add(max(credible) + 1)
    plausible = sorted(credible | {k + 1 for k in credible if k + 2 in credible})  # a gap of one K is noise

    def compute_relative_error(k: int) -> float:
        sampling_error = (record.k_mcse or {}).get(k, 0.0) / sampled_posterior[k]
        return math.hypot(sampling_error, details.nonlocal_relative_errors.get(k, 0.0))

    def is_tied(k: int) -> bool:
        error = math.hypot(compute_relative_error(best_k), compute_relative_error(k))
        return math.log(posterior[best_k] / posterior[k]) <= 2 * error

    tied = [k for k, p in posterior.items() if k != best_k and p > posterior[best_k] / 2 and is_tied(k)]
    return KSelection(best_k, plausible, posterior, tied)
