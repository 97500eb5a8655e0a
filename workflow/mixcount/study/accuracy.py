"""The uncertainty of a study's success rates, and paired comparisons between its methods."""

import math
from typing import NamedTuple

import pandas as pd
from scipy.stats import binomtest, norm

from mixcount.study.scores import VERDICT_METHOD

CONFIDENCE = 0.95


class Rate(NamedTuple):
    """A proportion, or a difference of two, with its interval at `CONFIDENCE`."""

    value: float
    low: float
    high: float


class PairedComparison(NamedTuple):
    """A method against `other`, on the same samples."""

    other: str
    win_count: int  # samples on which only this method is right
    loss_count: int  # samples on which only `other` is right
    difference: Rate  # in accuracy
    p_value: float


def estimate_rate(flags: pd.Series) -> Rate:
    """Return the proportion of the non-missing `flags` that are true, with its Wilson (1927) score interval."""
    test = binomtest(int(flags.sum()), int(flags.count()))
    return Rate(test.statistic, *test.proportion_ci(CONFIDENCE, method="wilson"))


def tabulate_correctness(scores: pd.DataFrame) -> pd.DataFrame:
    """Return whether K is right, with a row for each sample of one family and a column for each method."""
    is_correct = scores.assign(is_correct=scores.k == scores.true_k)
    table = is_correct.pivot(index="replicate", columns="method", values="is_correct")
    return table[scores.method.unique()].eq(True)


def compare_with_best_other(scores: pd.DataFrame) -> dict[str, PairedComparison]:
    """Return each method's comparison with the most accurate other one, in the `scores` of one family.

    The verdict depends on the backends, so it is never the other method, and is not compared with its usual basis.
    """
    is_correct = tabulate_correctness(scores)
    comparisons = {}
    for method in is_correct:
        excluded = [method, VERDICT_METHOD, *scores.basis[scores.method == method].mode()]
        others = is_correct.drop(columns=excluded, errors="ignore")
        if not others.empty:
            comparisons[str(method)] = compare_paired(is_correct[method], others[others.mean().idxmax()])
    return comparisons


def compare_paired(is_correct: pd.Series, is_other_correct: pd.Series) -> PairedComparison:
    """Return the difference in accuracy, with McNemar's exact test and the interval of Agresti and Min (2005).

    For b wins and c losses in n samples, it is (b - c +/- z sqrt(b + c + 1 - (b - c)^2 / (n + 2))) / (n + 2).
    """
    wins, losses = int((is_correct & ~is_other_correct).sum()), int((~is_correct & is_other_correct).sum())
    margin, adjusted_count = wins - losses, len(is_correct) + 2
    half_width = norm.ppf((1 + CONFIDENCE) / 2) * math.sqrt(wins + losses + 1 - margin**2 / adjusted_count)
    low, high = (
        max((margin - half_width) / adjusted_count, -1),
        min((margin + half_width) / adjusted_count, 1),
    )
    p_value = binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    difference = Rate(margin / len(is_correct), low, high)
    return PairedComparison(str(is_other_correct.name), wins, losses, difference, p_value)
