"""Explanations of why the methods' answers differ.

Each `_explain_*` function takes the fit records by label and the verdict's K, and returns its text or None.
"""

from itertools import combinations

from mixcount.formatting import format_list, format_percent, format_subject_verb
from mixcount.postprocessing.k_distribution import find_mode
from mixcount.storage.schema import FitRecord

RecordsByLabel = dict[str, FitRecord]


def explain_differences(records: RecordsByLabel, k: int, group_count_label: str | None) -> list[str]:
    """Return the explanations that apply to the usable fits `records`. The fit `group_count_label` counts groups."""
    if {record.k for record in records.values()} <= {k}:
        return []
    others = {label: record for label, record in records.items() if label != group_count_label}
    explainers = (
        _explain_diffuse_posteriors,
        _explain_redundant_components,
        _explain_variance_priors,
        _explain_dirichlet_process,
        _explain_empty_components,
        _explain_information_criterion,
        _explain_local_optimum,
    )
    explanations = [text for explain in explainers if (text := explain(others, k))]
    if group_count_label:
        explanations.insert(
            0,
            f"{group_count_label} counts groups of any shape, and merges components that are not separated. "
            f"{format_subject_verb(list(others), 'count')} normal "
            "components, and a non-normal group needs several.",
        )
    return explanations


def _explain_diffuse_posteriors(records: RecordsByLabel, k: int) -> str | None:
    max_probabilities = [
        max(record.k_posterior.values()) for record in records.values() if record.k_posterior
    ]
    if not max_probabilities or max(max_probabilities) >= 0.5:
        return None
    return (
        "Every posterior is diffuse: none gives its most probable K more than "
        f"{format_percent(max(max_probabilities))}. A small change in the prior can then change that K."
    )


def _explain_redundant_components(records: RecordsByLabel, k: int) -> str | None:
    labels = [label for label, record in records.items() if record.k_posterior and (record.k or 0) > k]
    if not labels:
        return None
    return (
        "Any group can also be fitted as two nearly identical components, or with a tiny component for a few rows. "
        f"{format_subject_verb(labels, 'count')} such redundant components, and the answer above does not."
    )


def _explain_variance_priors(records: RecordsByLabel, k: int) -> str | None:
    fixed = {label: record.k for label, record in records.items() if "fixed_prior" in record.traits}
    adaptive = {label: record.k for label, record in records.items() if "adaptive_prior" in record.traits}
    if not fixed or not adaptive or set(fixed.values()) == set(adaptive.values()):
        return None
    return (
        "The methods have different priors on a component's variance. "
        f"{format_subject_verb(list(fixed), 'expect')} groups nearly as wide as the whole sample, which tends to "
        f"merge narrow ones; {format_subject_verb(list(adaptive), 'estimate')} the width from the data."
    )


def _explain_dirichlet_process(records: RecordsByLabel, k: int) -> str | None:
    labels = [
        label
        for label, record in records.items()
        if "dirichlet_process" in record.traits and (record.k or 0) > k
    ]
    if not labels:
        return None
    return (
        f"{format_subject_verb(labels, 'assume')} that new groups keep appearing as the sample grows (a Dirichlet "
        "process). That favours a few extra clusters of only a few points, so the count tends to be too high."
    )


def _explain_empty_components(records: RecordsByLabel, k: int) -> str | None:
    for label, record in records.items():
        cluster_posterior = record.other_counts.get("clusters")
        if record.counts == "components" and (record.k or 0) > k and cluster_posterior:
            empty_count = (record.k_mean or 0) - sum(count * p for count, p in cluster_posterior.items())
            return (
                f"{label} counts every component of its model, even an empty one "
                f"({empty_count:.1f} on average)."
            )
    return None


def _explain_information_criterion(records: RecordsByLabel, k: int) -> str | None:
    labels = [label for label, record in records.items() if record.k_scores]
    if not labels or len(labels) == len(records):
        return None
    return (
        f"{format_subject_verb(labels, 'keep')} only the best fit for each K and then "
        f"{'selects' if len(labels) == 1 else 'select'} K by a penalized likelihood. That gives one number, "
        "however close the runner-up; the other methods average over the posterior."
    )


def _explain_local_optimum(records: RecordsByLabel, k: int) -> str | None:
    """Return the text for two runs of one backend, if the one with fewer initializations has the lower best score."""
    runs = [
        (max(record.k_scores.values()), label, record) for label, record in records.items() if record.k_scores
    ]
    runs.sort(key=lambda run: run[0])
    for (worse_score, worse_label, worse), (better_score, better_label, better) in combinations(runs, 2):
        has_fewer_initializations = "stock_search" in worse.traits and "stock_search" not in better.traits
        if worse.backend == better.backend and worse.k != better.k and has_fewer_initializations:
            return (
                f"{format_list([better_label, worse_label])} use the same score, but the search for the best fit can "
                f"stop at a local optimum. From more initializations {better_label} found a fit with "
                f"K = {find_mode(better.k_scores or {})} that scores {better_score - worse_score:.1f} higher than "
                f"the one with K = {worse.k} where {worse_label} stopped."
            )
    return None
