"""Reasons why K may not be the number of groups. Each function returns its sentence, or None if it does not apply."""

from mixcount.formatting import format_count, format_list, format_percent
from mixcount.postprocessing.k_distribution import find_mode
from mixcount.selection.verdict.k_selection import KSelection
from mixcount.storage.analysis import FitSummary
from mixcount.storage.schema import MixtureSummary

MAX_TRAIT_DEFICIT = 6.0  # of BIC: a smaller difference is not "strong" evidence (Kass and Raftery 1995)
MIN_SAMPLE_SIZE = 30
MIN_ROWS_PER_COMPONENT = 15
_MAX_LISTED_ROWS = 5


def describe_fewer_modes(mixture: MixtureSummary | None, k: int) -> str | None:
    """Return a caveat if the density of `k` components most probably has fewer than `k` modes."""
    mode_posterior = mixture.modes_given_k.get(k) if mixture else None
    if not mode_posterior or (mode_count := find_mode(mode_posterior)) >= k:
        return None
    probability = (
        f" (probability {format_percent(mode_posterior[mode_count])})" if len(mode_posterior) > 1 else ""
    )
    return (
        f"The {k} components overlap: their density has only {format_count(mode_count, 'mode')}{probability}."
    )


def describe_outlier_components(mixture: MixtureSummary | None, k: int) -> str | None:
    """Return a caveat if some of the `k` components have only one or two rows."""
    components = mixture.outliers.get(k) if mixture and k > 1 else None
    if not components:
        return None
    rows = [row for component in components for row in component]
    # Reports are shared, so a row is identified by its values and never by its id.
    items = [f"({', '.join(f'{value:.10g}' for value in row.values[:3])})" for row in rows[:_MAX_LISTED_ROWS]]
    if len(rows) > _MAX_LISTED_ROWS:
        items.append(f"{len(rows) - _MAX_LISTED_ROWS} more")
    return (
        f"Of the {k} components, {len(components)} {'is' if len(components) == 1 else 'are'} only "
        f"{'an outlying row' if len(rows) == 1 else 'outlying rows'}, at {format_list(items)}. "
        "Check for a data-entry error or a missing-value code; "
        f"the other rows form {format_count(k - len(components), 'component')}."
    )


def describe_small_sample(n: int, selection: KSelection) -> str | None:
    """Return a caveat if `n` is small, overall or per component of the largest plausible K."""
    if n < MIN_SAMPLE_SIZE:
        return f"The sample is too small to tell: {n} observations can identify only well-separated groups."
    if len(selection.plausible) > 3 and n < MIN_ROWS_PER_COMPONENT * max(selection.plausible):
        return f"The sample is too small to tell these apart: {n} observations leave few for each component."
    return None


def describe_prior_sensitivity(label: str, fit: FitSummary) -> str | None:
    """Return a caveat if an alternative prior changes the most probable K."""
    posteriors = {**fit.details.reweighted, **fit.details.refitted} if fit.details else {}
    best_ks = [fit.record.k, *fit.record.k_tied]
    changes = [
        f"{find_mode(posterior)} with {prior_name}"
        for prior_name, posterior in posteriors.items()
        if find_mode(posterior) not in best_ks
    ]
    if not changes:
        return None
    return (
        f"The answer is sensitive to the prior: the most probable K of {label} is {fit.record.k} "
        f"with its own prior, but {format_list(changes)}."
    )


def describe_extended_set(selection: KSelection) -> str | None:
    """Return an explanation if the largest plausible K has almost no support."""
    max_k = max(selection.plausible)
    if selection.is_at_limit or max_k == selection.k or selection.support.get(max_k, 0.0) >= 0.005:
        return None
    return f"The plausible set reaches {max_k}, since any method can miss groups that overlap."


def describe_latent_trait(trait_advantage: float | None) -> str | None:
    """Return a caveat if one latent trait fits the responses about as well as latent classes do, or better."""
    if trait_advantage is None or trait_advantage < -MAX_TRAIT_DEFICIT:
        return None
    comparison = (
        "about as well as"
        if trait_advantage < MAX_TRAIT_DEFICIT
        else f"better, by {trait_advantage:.0f} in BIC, than"
    )
    return (
        f"One population that varies along a latent trait fits these responses {comparison} latent classes do, "
        "so the data cannot tell ordered classes from a continuum."
    )
