"""The verdict on one dataset: its numbers and its text."""

from mixcount.formatting import (
    format_alternatives,
    format_count,
    format_list,
    format_percent,
    format_subject_verb,
)
from mixcount.selection.verdict import caveats, group_description
from mixcount.selection.verdict.agreement import compare_all_posteriors
from mixcount.selection.verdict.differences import explain_differences
from mixcount.selection.verdict.k_selection import (
    KSelection,
    get_selection_summary,
    is_group_count,
    is_usable,
    select_k,
    select_primary_fit,
)
from mixcount.storage.analysis import Analysis, FitSummary
from mixcount.storage.schema import Verdict

_MAX_LISTED_PROBABILITIES = 6
_SELECTED_DISTRIBUTION_NOTE = "The distribution was chosen from the data; --distribution NAME sets another."


def decide_verdict(analysis: Analysis) -> Verdict:
    """Return the verdict by the rule of docs/verdict.md."""
    label, dataset = select_primary_fit(analysis), analysis.dataset
    if label is None:
        text = "No fit finished, converged and modelled these data, so there is no answer."
        return Verdict(
            k=None, plausible=[], text=text, headline=text, warnings=_collect_warnings(analysis, False)
        )

    fit, selection = analysis.fits[label], select_k(analysis, label)
    k, summary, counts_groups = selection.k, get_selection_summary(fit), is_group_count(fit)
    mixture = fit.details.mixture if fit.details and not counts_groups else None
    if summary:
        distribution = summary.selected_models[k].distribution
        description = group_description.describe_groups(summary.selected_models[k], k, dataset.n)
    else:
        distribution = "normal" if dataset.distribution == "auto" else dataset.distribution
        description = (
            f"This counts {distribution} components, of which a group of another shape needs several."
        )
    best_k = _describe_best_k(selection, "group" if counts_groups else "component")
    headline = " ".join(filter(None, [best_k, _describe_multiple_group_evidence(selection), description]))
    usable_fits = {name: other for name, other in analysis.fits.items() if is_usable(other)}
    component_fits = {name: other for name, other in usable_fits.items() if not is_group_count(other)}
    sentences = [
        _describe_support(label, fit, selection),
        caveats.describe_extended_set(selection),
        caveats.describe_latent_trait(summary.trait_advantage if summary else None),
        _SELECTED_DISTRIBUTION_NOTE if counts_groups and dataset.distribution == "auto" else None,
        group_description.describe_component_count(summary, k) if summary and counts_groups else None,
        group_description.describe_assumptions(dataset),
        caveats.describe_outlier_components(mixture, k),
        caveats.describe_fewer_modes(mixture, k),
        _describe_component_fits(component_fits, k, counts_groups),
        caveats.describe_small_sample(dataset.n, selection),
        caveats.describe_prior_sensitivity(label, fit),
    ]
    details = list(filter(None, sentences))
    return Verdict(
        k=k,
        plausible=selection.plausible,
        text=" ".join([headline, *details]),
        headline=headline,
        details=details,
        distribution=distribution,
        support=selection.support,
        warnings=_collect_warnings(analysis, summary is not None),
        basis=label,
        differences=explain_differences(
            {name: other.record for name, other in usable_fits.items()}, k, label if counts_groups else None
        ),
    )


def _describe_best_k(selection: KSelection, noun: str) -> str:
    opening = f"The best answer is {format_count(selection.k, noun)}"
    if selection.is_calibrated:
        opening += f", with probability {format_percent(selection.support[selection.k])}"
    if selection.tied:
        opening += f", in a near tie with {format_list(sorted(selection.tied))}"
    if selection.is_at_limit:
        return f"{opening}; the search reached its limit, so {selection.plausible[0]} or more is plausible."
    if len(selection.plausible) > 1:
        return f"{opening}; {format_alternatives(selection.plausible)} is plausible."
    return f"{opening}, and no other number is plausible."


def _describe_multiple_group_evidence(selection: KSelection) -> str | None:
    if selection.k == 1:
        return None if selection.is_at_limit else "There is no good evidence of more than one group."
    if selection.has_multiple_groups:
        return "There is clearly more than one group."
    if selection.is_calibrated:
        probability = format_percent(selection.support[1])
        return f"A single group {'cannot be ruled out' if 1 in selection.plausible else 'is unlikely'} ({probability})."
    return "A single group cannot be ruled out." if 1 in selection.plausible else None


def _describe_support(label: str, fit: FitSummary, selection: KSelection) -> str:
    if selection.is_calibrated:
        ranked = sorted(selection.support, key=lambda k: -selection.support[k])[:_MAX_LISTED_PROBABILITIES]
        listed = [
            f"{format_percent(selection.support[k])} for {k}"
            for k in sorted(ranked)
            if selection.support[k] >= 0.01
        ]
        return f"This is based on {label}, whose probabilities are calibrated on labelled data: {format_list(listed)}."
    if fit.record.k_posterior is None:
        return f"This is based on the scores of {label}, which are not probabilities."
    probability = format_percent(selection.support[selection.k])
    sentence = f"This is based on {label}, which gives K = {selection.k} a probability of {probability}"
    if not (fit.details and fit.details.nonlocal_posterior):
        return f"{sentence}."
    return f"{sentence} once nearly identical and tiny components are given less weight."


def _describe_component_fits(fits: dict[str, FitSummary], k: int, counts_groups: bool) -> str | None:
    """Return a sentence with the K of each of `fits`, which count components; None if it would only repeat `k`."""
    if not fits or (len(fits) == 1 and not counts_groups and all(fit.record.k == k for fit in fits.values())):
        return None
    opening = "Counting normal components" if counts_groups else "Without adjustment"
    labels_by_ks: dict[tuple[int, ...], list[str]] = {}
    for label, fit in fits.items():
        labels_by_ks.setdefault(tuple(sorted([fit.record.k or 0, *fit.record.k_tied])), []).append(label)
    answers = {ks: format_list(ks, "or") + (" (a tie)" if len(ks) > 1 else "") for ks in sorted(labels_by_ks)}
    if len(answers) == 1 < len(fits):
        quantifier = "both" if len(fits) == 2 else f"all {len(fits)}"
        adjective = "other" if counts_groups else "usable"
        return f"{opening}, {quantifier} {adjective} fits give {next(iter(answers.values()))}."
    clauses = [f"{format_subject_verb(labels_by_ks[ks], 'give')} {answer}" for ks, answer in answers.items()]
    return f"{opening}, {'; '.join(clauses)}."


def _collect_warnings(analysis: Analysis, is_recording_modeled: bool) -> list[str]:
    """Return warnings on excluded and disagreeing fits.

    `is_recording_modeled` says that the primary fit models rounding, censoring and missing values.
    """
    warnings = []
    for label, fit in analysis.fits.items():
        if fit.record.status in ("failed", "timeout"):
            warnings.append(f"{label} {'failed' if fit.record.status == 'failed' else 'timed out'}.")
        elif fit.record.diagnostics.converged is False:
            problems = "; ".join(fit.record.diagnostics.problems[:2])
            warnings.append(f"{label} did not converge and is left out of the answer: {problems}.")
    exact_labels = [label for label, fit in analysis.fits.items() if fit.record.treated_as_exact]
    if exact_labels and not is_recording_modeled:
        warnings.append(
            "The answer leaves out fits that ignored rounding, censoring or missing values: "
            f"{format_list(exact_labels)}. The backend em models them all, and --step 0 treats the values as exact."
        )
    for agreement in compare_all_posteriors(analysis):
        if not agreement.agree:
            warnings.append(
                f"{format_list(agreement.labels)} fit the same model but differ by {abs(agreement.difference):.3f} "
                f"in the probability of K = {agreement.k}, more than Monte Carlo error explains."
            )
    return warnings
