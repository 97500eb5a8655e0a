"""Sentences about the data, the results and the methods, generated from the stored records."""

import math
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_alternatives, format_count, format_list, format_percent
from mixcount.report import tables
from mixcount.report.cutoff_text import describe_cutoffs
from mixcount.report.model_description import describe_model, name_variables
from mixcount.report.number_format import MISSING_TEXT
from mixcount.report.regression_text import describe_coefficients
from mixcount.report.structure import (
    describe_samples,
    format_p_value,
    list_structural_sections,
)
from mixcount.report.views import DatasetView, FitView

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture
    from mixcount.postprocessing.shares import Shares

MAX_LISTED_ALTERNATIVES = 3
SIGNIFICANCE_LEVEL = 0.05


def describe_preprocessing(view: DatasetView) -> list[str]:
    """Return sentences on how the input was read, filtered and transformed before fitting."""
    dataset, mixture = view.dataset, view.grouped_mixture
    is_discrete = mixture and not mixture.distribution.parts[0].is_continuous
    incomplete_row_count = int(np.isnan(mixture.dataset.values).any(axis=1).sum()) if mixture else 0
    dropped_rows = format_count(dataset.dropped, "row")
    sentences = [
        dataset.input_summary
        or f"{format_count(dataset.n, 'observation')} of {format_list(dataset.columns)}."
    ]
    if dataset.dropped and not dataset.input_summary:
        sentences.append(f"{dropped_rows} with a missing value dropped.")
    if dataset.dropped and mixture:
        sentences.append("memberships.csv lists the rows that were left out, with no group.")
    if incomplete_row_count:
        sentences.append(f"The rows used include {incomplete_row_count:,} with some values missing.")
    if dataset.transform:
        sentences.append(f"Fitted on the {dataset.transform} scale; the tables are in the original units.")
    if "rounded" in dataset.features and not is_discrete:
        sentences.append("The values are rounded, so each is treated as an interval.")
    if "counts" in dataset.features:
        sentences.append("A frequency table: each row represents as many observations as its count.")
    if dataset.censored:
        sentences.append(f"{format_count(dataset.censored, 'value')} censored.")
    if "errors" in dataset.features:
        sentences.append(
            "Each value has a known measurement error, which is modelled separately from the groups' spread."
        )
    return sentences


def list_notices(view: DatasetView) -> list[str]:
    """Return the notices above the main figure: why there are no groups, or that --k overrides the verdict."""
    mixture = view.grouped_mixture
    if mixture is None:
        return [view.failure_reason] if view.verdict.k else []
    if mixture.k == view.verdict.k:
        return []
    notice = f"As you asked, the figures and tables describe {format_count(mixture.k, 'group')}"
    # The best fit at the requested K may have another distribution than the one in the headline.
    if mixture.dataset.distribution == "auto":
        notice += f", modelled as {format_list([part.display_name for part in mixture.distribution.parts])}"
    return [f"{notice}."]


def format_paper_paragraphs(view: DatasetView, version: str) -> list[str]:
    """Return a paragraph of methods, and one of results with the numbers of the tables; none without groups."""
    dataset, mixture, k = view.dataset, view.grouped_mixture, view.verdict.k
    if mixture is None or k is None:
        return []
    basis = view.fits[view.verdict.basis or mixture.label]
    probability = (
        f", with probability {format_percent(view.verdict.support[k])}" if basis.is_calibrated else ""
    )
    methods = [
        f"We fitted mixture models (McLachlan and Peel 2000) to {format_count(dataset.n, 'observation')} of "
        f"{name_variables(dataset.columns)}, with mixcount {version}.",
        *describe_model(mixture, view.fits[mixture.label], basis),
        mixture.interval_method,
    ]
    sentences = [
        f"The data best support {format_count(k, 'group')}{probability}; "
        f"{_describe_alternatives(k, view.verdict.plausible)}.",
    ]
    if mixture.k != k:
        sentences.append(f"We describe the fit with {format_count(mixture.k, 'group')}.")
    sentences.append(_describe_classification(mixture, view.fits[mixture.label]))
    sentences += _describe_groups(
        mixture, include_location=len(dataset.columns) == 1 and not mixture.dataset.design
    )
    sentences += describe_coefficients(mixture)
    sentences += describe_cutoffs(mixture)
    if mixture.shares:
        sentences.append(describe_homogeneity_test(mixture.shares))
    sentences += [section.text for section in list_structural_sections(mixture)]
    return [" ".join(filter(None, paragraph)) for paragraph in (methods, sentences)]


def _describe_classification(mixture: GroupedMixture, fit: FitView) -> str:
    """Return the sentence on the entropy that latent class papers give, if each group is one class of the table."""
    selection = fit.details.selection_summary
    if selection is None or selection.fit_indices is None or selection.counts_groups or mixture.k == 1:
        return ""
    for row in selection.fit_indices.rows:
        if row.k == mixture.k and math.isclose(row.log_likelihood, mixture.log_likelihood, abs_tol=0.5):
            return f"The relative entropy of the classification was {row.entropy:.2f}."
    return ""


def _describe_alternatives(k: int, plausible: list[int]) -> str:
    alternatives = [other_k for other_k in plausible if other_k != k]
    if not alternatives:
        return "no other number is plausible"
    if len(alternatives) > MAX_LISTED_ALTERNATIVES:
        return f"{format_alternatives(plausible)} is plausible"
    return f"{format_alternatives(alternatives)} cannot be ruled out"


def _describe_groups(mixture: GroupedMixture, include_location: bool) -> list[str]:
    sentences = [
        f"Group {group.number} merges {component_count} components."
        for group in mixture.groups
        if (component_count := mixture.component_groups.count(group.number)) > 1
    ]
    location_keys = tables.select_main_parameters(mixture)[:1] if include_location else []
    table = tables.build_group_table(mixture, location_keys)
    clauses = []
    for label, share, _, *location_cells in table.rows:
        location = "".join(
            f", with {table.header[-1].text.lower()} {cell.inline_text}"
            for cell in location_cells
            if cell.text != MISSING_TEXT
        )
        subject = f"group {label.text}" if label.group else "outliers"
        clauses.append(f"{subject}, {share.inline_text}{location}")
    return [*sentences, f"The estimated shares of the population are: {'; '.join(clauses)}."]


def describe_homogeneity_test(shares: Shares) -> str:
    """Return the result of the test that all levels have the same mixing proportions, if there is one."""
    if not shares.degrees_of_freedom:
        return describe_samples(shares)
    conclusion = (
        "The shares differ"
        if shares.p_value < SIGNIFICANCE_LEVEL
        else "The shares do not differ significantly"
    )
    p_value = format_p_value(shares.p_value, "p")
    degrees_of_freedom = f"{format_count(shares.degrees_of_freedom, 'degree')} of freedom"
    if denominator := shares.denominator_degrees_of_freedom:
        degrees_of_freedom = f"{shares.degrees_of_freedom} and {denominator} degrees of freedom"
    return f"{conclusion} between levels ({shares.method} {shares.statistic:,.1f} on {degrees_of_freedom}, {p_value})."


def summarize_k_counts(views: list[DatasetView]) -> str:
    """Return sentences on how many datasets have each number of groups."""
    clauses = []
    dataset_counts = Counter(view.verdict.k for view in views)
    for k in sorted(dataset_counts, key=lambda k: (k is None, k)):
        verb = "has" if dataset_counts[k] == 1 else "have"
        clauses.append(f"{dataset_counts[k]:,} {verb} {format_count(k, 'group') if k else 'no answer'}")
    sentences = [f"Of the {len(views):,} datasets, {format_list(clauses)}."]
    if uncertain_count := sum(len(view.verdict.plausible) > 1 for view in views):
        quantity = "all" if uncertain_count == len(views) else f"{uncertain_count:,}"
        sentences.append(f"Another number is plausible in {quantity} of them.")
    requested_k_values = {
        mixture.k for view in views if (mixture := view.grouped_mixture) and mixture.k != view.verdict.k
    }
    if requested_k_values:
        requested = format_list(sorted(requested_k_values), "or")
        sentences.append(f"As you asked, the figures and tables describe {requested}.")
    return " ".join(sentences)


def collect_method_descriptions(views: list[DatasetView], label: str) -> dict[str, list[str]]:
    """Return each distinct method description of the fits `label`, with the names of the datasets that it covers."""
    dataset_names: dict[str, list[str]] = {}
    for view in views:
        if label in view.fits and view.fits[label].succeeded:
            dataset_names.setdefault(_describe_method(view.fits[label]), []).append(view.dataset.name)
    return dataset_names


def _describe_method(fit: FitView) -> str:
    options = ", ".join(
        f"{name} = {value}"
        for name, value in fit.record.options.items()
        if value is not None and value is not False
    )
    sentences = [
        fit.title,
        fit.details.method,
        options and f"Options: {options}",
        f"Seed {fit.record.seed}",
    ]
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)


def list_software_versions(views: list[DatasetView]) -> list[str]:
    """Return the distinct "name version" strings that the fits recorded, sorted."""
    records = [fit.record for view in views for fit in view.successful_fits]
    versions = {f"{name} {version}" for record in records for name, version in record.versions.items()}
    return sorted(versions, key=str.lower)


def list_citations(views: list[DatasetView]) -> list[str]:
    """Return the distinct citations that the backends declare, sorted."""
    citations = {fit.details.about.citation for view in views for fit in view.successful_fits}
    return sorted(citations - {""})
