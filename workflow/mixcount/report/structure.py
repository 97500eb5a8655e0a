"""The tables and sentences on covariates, outcomes, samples and labels."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixcount.formatting import format_count, format_list
from mixcount.postprocessing.structural_mixture import get_structure
from mixcount.report.number_format import (
    MISSING_TEXT,
    TableCell,
    format_estimate,
    format_fixed,
    format_proportion_estimate,
    format_ratio,
)
from mixcount.report.tables import TextTable
from mixcount.storage.schema import Estimate

if TYPE_CHECKING:
    from mixcount.postprocessing.covariates import CovariateEffects
    from mixcount.postprocessing.grouped_mixture import GroupedMixture
    from mixcount.postprocessing.outcomes import OutcomeComparison
    from mixcount.postprocessing.shares import Shares
    from mixcount.postprocessing.wald import WaldTest

_MAX_LOG_ODDS = 700.0  # whose exponential is a float


class StructuralSection(NamedTuple):
    """One analysis, for the page, the terminal and the paragraph for a paper."""

    title: str
    figure_name: str
    text: str
    table: TextTable


def list_structural_sections(mixture: GroupedMixture) -> list[StructuralSection]:
    """Return a section for each of the labels, the covariates, the outcomes and the samples that `mixture` has."""
    structure, sections = get_structure(mixture), []
    unit = " The sample is the unit." if structure.sample_shares else ""
    if structure.labels:
        text, table = _describe_labels(mixture), _build_label_table(mixture)
        sections.append(StructuralSection("Known labels", "labels", text, table))
    if model := structure.covariates:
        text = _describe_covariates(model) + unit
        sections.append(
            StructuralSection("What predicts membership", "covariates", text, _build_effect_table(model))
        )
    if outcomes := structure.outcomes:
        text, table = _describe_outcomes(outcomes) + unit, _build_outcome_table(outcomes, mixture.k)
        sections.append(StructuralSection("Outcomes by group", "outcomes", text, table))
    if (shares := structure.sample_shares) and mixture.k > 1 and has_conditions(mixture):
        text = describe_samples(shares)
        sections.append(
            StructuralSection("Each sample's shares", "samples", text, _build_sample_table(shares))
        )
    return sections


def has_conditions(mixture: GroupedMixture) -> bool:
    """Return whether the table of shares compares conditions of samples, and so does not list the samples."""
    return mixture.shares is not None and mixture.shares.denominator_degrees_of_freedom is not None


def flag_labeled_rows(mixture: GroupedMixture) -> np.ndarray:
    """Return a mask (m,) of the rows whose group is known from --label."""
    [column] = mixture.dataset.get_structural_columns("label")
    return column.codes >= 0


def compute_label_counts(mixture: GroupedMixture) -> np.ndarray:
    """Return each group's expected number (2, K) of labeled observations, and of unlabeled ones."""
    is_labeled = flag_labeled_rows(mixture)
    return np.array([is_labeled, ~is_labeled]) * mixture.rows.weights @ mixture.memberships[:, 1:]


def describe_samples(shares: Shares) -> str:
    """Return a sentence on shares that have no test: those of samples, or of conditions with too few samples."""
    if shares.denominator_degrees_of_freedom is not None:
        return "There are too few samples or groups to test whether the shares differ."
    if not math.isnan(shares.p_value):
        return ""
    return f"One set of groups was fitted to all {len(shares.levels):,} samples, each with its own shares."


def format_p_value(p_value: float, prefix: str = "") -> str:
    """Return a p-value with two significant digits or as a bound, after `prefix` and a relation if it is given."""
    if math.isnan(p_value):
        return MISSING_TEXT
    if p_value < 0.001:
        return f"{prefix} < 0.001" if prefix else "<0.001"
    return f"{prefix} = {format_ratio(p_value)}" if prefix else format_ratio(p_value)


def _describe_tests(tests: dict[str, WaldTest | None]) -> str:
    return format_list(
        [
            f"{format_p_value(test.p_value, 'p')} for {name}"
            if test and not math.isnan(test.p_value)
            else f"no result for {name}"
            for name, test in tests.items()
        ]
    )


def _describe_labels(mixture: GroupedMixture) -> str:
    [column], labels = mixture.dataset.get_structural_columns("label"), get_structure(mixture).labels
    known_count = round(compute_label_counts(mixture)[0].sum())
    names = format_list([f"{group} is {label or 'unlabelled'}" for group, label in enumerate(labels, 1)])
    return f"The group of {format_count(known_count, 'observation')} was known from {column.name}: group {names}."


def _describe_covariates(model: CovariateEffects) -> str:
    method = (
        "jointly with the groups"
        if model.method == "joint"
        else "in three steps with the BCH bias adjustment"
    )
    names = list(dict.fromkeys(effect.covariate for effect in model.effects if effect.covariate))
    sentences = [
        f"Membership was regressed on {format_list(names)} by multinomial logit, fitted {method}, "
        "with group 1 as the reference."
    ]
    if model.tests:
        sentences.append(f"Wald tests of no effect give {_describe_tests(dict(model.tests))}.")
    slopes = [effect for effect in model.effects if effect.covariate and math.isfinite(effect.estimate.value)]
    if len(slopes) == 1:
        odds_ratio = _format_odds_ratio(slopes[0].estimate).inline_text
        sentences.append(f"The odds ratio of group {slopes[0].group} for {slopes[0].term} is {odds_ratio}.")
    return " ".join([*sentences, *model.notes])


def _describe_outcomes(outcomes: list[OutcomeComparison]) -> str:
    tests = _describe_tests({outcome.name: outcome.test for outcome in outcomes})
    return (
        "Outcomes were compared between the groups with the BCH correction for classification error. "
        f"Wald tests of equality give {tests}."
    )


def _format_odds_ratio(estimate: Estimate) -> TableCell:
    if math.isnan(estimate.value):
        return TableCell(MISSING_TEXT)
    value, low, high = (
        None if logit is None else math.exp(min(logit, _MAX_LOG_ODDS))
        for logit in (estimate.value, estimate.low, estimate.high)
    )
    if low and high and high > 4 * low:  # one precision would round the lower bound to 0
        return TableCell(f"{value:.3g}", f"{low:.2g} to {high:.3g}")
    return format_estimate(Estimate(value=value or 0.0, low=low, high=high))


def _format_group(group: int) -> TableCell:
    return TableCell(str(group), group=group)


def _build_label_table(mixture: GroupedMixture) -> TextTable:
    labels = get_structure(mixture).labels
    rows = [
        [
            _format_group(group),
            TableCell(label or MISSING_TEXT),
            *(TableCell(format_fixed(n, 0)) for n in counts),
        ]
        for group, (label, counts) in enumerate(zip(labels, compute_label_counts(mixture).T, strict=True), 1)
    ]
    return TextTable(list(map(TableCell, ("Group", "Label", "Labelled", "Unlabelled (expected)"))), rows)


def _build_effect_table(model: CovariateEffects) -> TextTable:
    rows = [
        [
            _format_group(effect.group),
            TableCell(effect.term),
            _format_odds_ratio(effect.estimate),
            TableCell(format_p_value(effect.p_value)),
        ]
        for effect in model.effects
        if effect.covariate
    ]
    return TextTable(list(map(TableCell, ("Group", "Term", "Odds ratio", "p"))), rows)


def _build_outcome_table(outcomes: list[OutcomeComparison], k: int) -> TextTable:
    rows = []
    for outcome in outcomes:
        format_mean = format_proportion_estimate if outcome.categories else format_estimate
        p_value = TableCell(format_p_value(outcome.test.p_value if outcome.test else math.nan))
        for term, means in zip(outcome.terms, outcome.means, strict=True):
            cells = [
                TableCell(MISSING_TEXT) if math.isnan(mean.value) else format_mean(mean) for mean in means
            ]
            rows.append([TableCell(term), *cells, p_value])
    return TextTable([TableCell("Outcome"), *map(_format_group, range(1, k + 1)), TableCell("p")], rows)


def _build_sample_table(shares: Shares) -> TextTable:
    rows = [
        [TableCell(name), TableCell(format_fixed(size, 0)), *map(format_proportion_estimate, estimates)]
        for name, size, estimates in zip(shares.levels, shares.sizes, shares.shares, strict=True)
    ]
    groups = map(_format_group, range(1, len(shares.shares[0]) + 1))
    return TextTable([TableCell("Sample"), TableCell("n"), *groups], rows)
