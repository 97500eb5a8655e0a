"""The sentences of the paragraph for a paper that describe regressions and trajectories."""

from itertools import groupby
from typing import TYPE_CHECKING

from mixcount.formatting import format_list
from mixcount.postprocessing.coefficients import Coefficient, list_coefficients
from mixcount.report.number_format import format_estimate

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture


def describe_design(mixture: GroupedMixture) -> list[str]:
    """Return sentences on the subjects and the terms; none if the dataset has no design."""
    dataset, sentences = mixture.dataset, []
    if dataset.measurements is not None:
        random_effects = mixture.distribution.get_choices()["random_effects"]
        sentences.append(
            f"Each observation was a subject ({random_effects}), with all of its measurements in one group; "
            f"there were {len(dataset.measurements):,} measurements in total."
        )
    if dataset.design and dataset.design.predictors:
        responses, terms = format_list(dataset.design.responses), format_list(dataset.design.terms[1:])
        sentences.append(f"Within each group, we regressed {responses} on {terms}.")
    return sentences


def describe_coefficients(mixture: GroupedMixture) -> list[str]:
    """Return a sentence with the coefficients of each group and response."""
    return [
        f"In group {group}, {response} has {format_list(map(_describe_coefficient, coefficients))}."
        for (group, response), coefficients in groupby(list_coefficients(mixture), key=lambda row: row[:2])
    ]


def _describe_coefficient(coefficient: Coefficient) -> str:
    estimate = format_estimate(coefficient.estimate).inline_text
    if coefficient.term == "intercept":
        return f"an intercept of {estimate}"
    return f"a coefficient of {estimate} for {coefficient.term}"
