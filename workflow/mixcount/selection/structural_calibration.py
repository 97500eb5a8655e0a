"""The probability of K for regressions, trajectories and known labels: a conditional logit on a few features.

    P(K) is proportional to exp(the sum of coefficient * feature of the best fit with K groups)

`study/structural_training.py` fits the coefficients to simulations. Their file has a line for each feature, and a
column for each kind of model.
"""

import csv
import math
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.scored_grouping import ScoredGrouping

ModelKind = Literal["regression", "trajectory", "repeated", "labels"]

COEFFICIENT_FILE = Path(__file__).with_suffix(".tsv")
# A larger sample counts as this many observations, or any slight misspecification would be evidence of more groups.
MAX_EFFECTIVE_SIZE = 2000
_MIN_OVERLAP = 0.003  # of normal groups about 6 SDs apart; a wider gap is no further evidence
_DEFICIT_ROW_COUNT = 20  # `deficit_per_row` is for this many


class KCandidate(NamedTuple):
    """The best fit at one K."""

    fit: FittedModel
    parameter_count: float  # that its score penalizes
    counts: np.ndarray  # (G, m) the weighted responsibilities of the groups whose separation is in question
    misfit: float = 0.0  # what a more flexible model with the same groups would add to the score


def compute_tempering(n: float) -> float:
    """Return the factor by which the log likelihood of `n` observations is scaled."""
    return min(1.0, MAX_EFFECTIVE_SIZE / n)


def compute_k_features(candidates: list[KCandidate]) -> dict[str, np.ndarray]:
    """Return the features (C,) of `candidates`. A deficit is ln(1 + d), for a criterion that is d below its best."""
    tempering = compute_tempering(candidates[0].fit.n)
    n = tempering * candidates[0].fit.n
    deviances = np.array([-2 * tempering * each.fit.optimum.log_likelihood for each in candidates])
    parameter_counts = np.array([each.parameter_count for each in candidates])
    caic = deviances + parameter_counts * (math.log(n) + 1)
    entropies, overlaps, min_shares = np.array([_measure_partition(each.counts) for each in candidates]).T
    excess = np.subtract.outer(caic, caic - [each.misfit for each in candidates])
    group_counts = np.array([len(each.counts) for each in candidates])
    log_overlaps = np.log(overlaps.clip(_MIN_OVERLAP)) * (group_counts > 1)

    def compute_deficit(criterion: np.ndarray) -> np.ndarray:
        return np.log1p(criterion - criterion.min())

    return {
        "aic_deficit": compute_deficit(deviances + 2 * parameter_counts),
        "icl_deficit": compute_deficit(caic + 2 * tempering * entropies),
        # Of two K, the smaller gets its misfit: further groups must gain more than a more flexible model would.
        "deficit_to_smaller_k": np.log1p(np.tril(excess, -1).max(axis=1)),
        "deficit_to_larger_k": np.log1p(np.tril(-excess, -1).max(axis=0)),
        "deficit_per_row": compute_deficit(caic * _DEFICIT_ROW_COUNT / n),
        "is_smallest_k": 1.0 * (group_counts == 1),
        "log_group_count": np.log(group_counts),
        "parameters_per_row": parameter_counts / n,
        "log_overlap": log_overlaps,
        # With few rows per parameter, groups look separated by chance.
        "log_overlap_by_parameters_per_row": log_overlaps * np.minimum(parameter_counts / n, 1),
        "log_smallest_share": np.log(min_shares * group_counts),
    }


def compute_k_probabilities(coefficients: dict[str, float], features: dict[str, np.ndarray]) -> np.ndarray:
    """Return the probability (C,) of each candidate with these `features`."""
    logits = np.array(list(coefficients.values())) @ [features[name] for name in coefficients]
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def calibrate_scores(
    kind: ModelKind, scored_by_k: dict[int, ScoredGrouping], candidates: list[KCandidate]
) -> dict[int, ScoredGrouping]:
    """Return `scored_by_k` with the probabilities of its `candidates`, and scores that differ by twice the log odds."""
    probabilities = compute_k_probabilities(load_coefficients(kind), compute_k_features(candidates))
    top_score = list(scored_by_k.values())[probabilities.argmax()].score
    scores = top_score + 2 * np.log(probabilities / probabilities.max())
    return {
        k: replace(scored, score=float(score), probability=float(probability))
        for (k, scored), score, probability in zip(scored_by_k.items(), scores, probabilities, strict=True)
    }


@cache
def load_coefficients(kind: ModelKind) -> dict[str, float]:
    """Return the shipped coefficients by feature."""
    lines = csv.DictReader(COEFFICIENT_FILE.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    return {line["feature"]: float(line[kind]) for line in lines}


def _measure_partition(counts: np.ndarray) -> tuple[float, float, float]:
    """Return the entropy of `counts` (G, m), the largest overlap of two groups, and the smallest group's share.

    The overlap is the expected number of one group's members that are assigned to the other, over the smaller size.
    """
    probabilities, sizes = counts / (counts.sum(axis=0) + 1e-300), counts.sum(axis=1)
    overlaps = np.triu(counts @ probabilities.T, 1) / np.minimum.outer(sizes, sizes)
    return -np.vdot(counts, np.log(probabilities + 1e-300)), overlaps.max(), sizes.min() / sizes.sum()
