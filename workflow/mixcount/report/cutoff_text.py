"""The cut-offs in words and table cells."""

from typing import TYPE_CHECKING

from mixcount.formatting import format_level
from mixcount.report.number_format import (
    MISSING_TEXT,
    TableCell,
    format_estimate,
    format_measurement,
    format_proportion_estimate,
)

if TYPE_CHECKING:
    from mixcount.postprocessing.cutoffs import Cutoff
    from mixcount.postprocessing.grouped_mixture import GroupedMixture


def build_cutoff_rows(mixture: GroupedMixture) -> list[list[TableCell]]:
    """Return the groups, value, sensitivity, specificity and equivocal zone of each cut-off, then its alternative."""
    rows = []
    for cutoff in mixture.cutoffs:
        groups = f"{cutoff.below} and {cutoff.above}"
        rows.append(
            [
                TableCell(groups, _format_requested_specificity(mixture, cutoff)),
                format_estimate(cutoff.value),
                format_proportion_estimate(cutoff.sensitivity),
                format_proportion_estimate(cutoff.specificity),
                TableCell(_format_equivocal_zone(cutoff) or "none"),
            ]
        )
        if alternative := cutoff.alternative:
            label = TableCell("alternative", alternative.model)
            rows.append([label, format_estimate(alternative.value), *[TableCell(MISSING_TEXT)] * 3])
    return rows


def describe_cutoffs(mixture: GroupedMixture) -> list[str]:
    """Return the sentences on the cut-offs for a paper."""
    from mixcount.postprocessing.cutoffs import EQUIVOCAL_PROBABILITY

    sentences = []
    for cutoff in mixture.cutoffs:
        value, groups = format_estimate(cutoff.value).inline_text, f"groups {cutoff.below} and {cutoff.above}"
        sensitivity = format_proportion_estimate(cutoff.sensitivity).text
        if requested := _format_requested_specificity(mixture, cutoff):
            sentences.append(
                f"For {requested}, the cut-off between {groups} is {value}, with sensitivity {sensitivity}."
            )
        else:
            sentences.append(
                f"A cut-off of {value} separates {groups}, with sensitivity {sensitivity} "
                f"and specificity {format_proportion_estimate(cutoff.specificity).text} under the model."
            )
        if alternative := cutoff.alternative:
            other_value = format_estimate(alternative.value).inline_text
            sentences.append(f"It depends on the model: {alternative.model} give {other_value}.")
        if not requested and (zone := _format_equivocal_zone(cutoff)):
            sentences.append(
                f"The equivocal zone, where neither group has probability {EQUIVOCAL_PROBABILITY}, is {zone}."
            )
    return sentences


def _format_requested_specificity(mixture: GroupedMixture, cutoff: Cutoff) -> str:
    """Return "99% specificity" for the cut-off of --specificity 0.99, or "" for any other."""
    specificity = mixture.dataset.specificity
    return f"{format_level(specificity)} specificity" if specificity and cutoff.rule == "specificity" else ""


def _format_equivocal_zone(cutoff: Cutoff) -> str:
    """Return the zone as "8 to 20", "up to 20", "from 8" or "unbounded", or "" if it is empty."""
    low, high = cutoff.equivocal_zone
    value = cutoff.value.value
    if low is None and high is None:
        return "unbounded"
    if low == high:
        return ""
    width = (value if high is None else high) - (value if low is None else low)
    # The bounds of counts lie midway between integers, and need their decimal.
    bounds = [bound for bound in (low, high) if bound is not None]
    uncertainty = 1.0 if all(bound % 1 == 0.5 for bound in bounds) else width
    text = " to ".join(format_measurement(bound, uncertainty) for bound in bounds)
    return f"up to {text}" if low is None else f"from {text}" if high is None else text
