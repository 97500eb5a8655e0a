"""Select the fit and the K whose groups the tables describe."""

from mixcount.errors import MixcountError
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.mixture_summarizer import MixtureSummarizer
from mixcount.postprocessing.structural_mixture import get_mixture_class
from mixcount.storage.analysis import Analysis, FitResult, FitSummary
from mixcount.storage.schema import Verdict


def build_grouped_mixture(fit: FitResult, k: int, label: str = "") -> GroupedMixture | None:
    """Return the grouped mixture of `fit` with `k` groups, or None if it has none."""
    if k in fit.groupings:
        return get_mixture_class(fit.dataset)(fit.dataset, fit.groupings[k], label, fit.record.seed)
    if fit.mixture is None or k not in (summarizer := MixtureSummarizer(fit)).available_ks:
        return None
    return GroupedMixture(
        fit.dataset,
        summarizer.build_initial_grouping(k),
        label,
        fit.record.seed,
        summarizer.uses_intervals,
        posterior=summarizer.get_relabeled_draws(k) if summarizer.is_posterior else None,
    )


def select_grouped_mixture(analysis: Analysis, verdict: Verdict, k: int | None = None) -> GroupedMixture:
    """Return the grouped mixture of the verdict's fit at `k`, which defaults to --k and then to the verdict's K.

    If that fit has no mixture at `k`, another converged fit is used. If none has one, raise `MixcountError`.
    """
    if analysis.load_fit is None:
        raise MixcountError("The fits' mixtures are not available, so there are no groups to show.")

    def get_sort_key(item: tuple[str, FitSummary]) -> tuple[bool, ...]:
        label, summary = item
        return label != verdict.basis, summary.record.treated_as_exact, not _has_criteria(summary)

    requested_k = None
    for label, summary in sorted(analysis.fits.items(), key=get_sort_key):
        if not summary.record.is_reliable:
            continue
        fit = analysis.load_fit(label)
        requested_k = fit.dataset.k
        k = k or requested_k or verdict.k
        if k and (grouped := build_grouped_mixture(fit, k, label)):
            if verdict.basis not in (None, label):
                grouped.notes += (
                    f"{verdict.basis} has no mixture with K = {k}, so these groups are {label}'s.",
                )
            return grouped
    if k is None:
        raise MixcountError(
            "No fit finished, converged and modelled these data, so there are no groups to show."
        )
    if requested_k == k and any(map(_has_criteria, analysis.fits.values())):
        raise MixcountError(
            f"No mixture of {k} groups could be fitted to these data: ask for fewer with --k."
        )
    raise MixcountError(
        f"No fit has {k} groups. Fit again with --k {k} (k={k} in Python) and em among the backends: "
        "it fits any number that the data can support."
    )


def _has_criteria(summary: FitSummary) -> bool:
    return bool(summary.details and summary.details.criteria)
