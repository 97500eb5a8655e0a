"""How the groups of the plausible answers nest: which groups split as K grows."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mixcount.postprocessing.fit_selection import build_grouped_mixture
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.runner_up import subsample_for_runner_up
from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import Verdict

MAX_ROWS = 5000
MAX_ALTERNATIVES = 5  # the most probable of the plausible K
MIN_CONTAINED_FRACTION = 0.8  # of a group's rows, in the one coarser group that is its parent


@dataclass(frozen=True)
class SplitLevel:
    """One partition in a chain of nested ones. Lists have an element for each of its K groups."""

    shares: list[float]  # of the assigned rows
    parents: list[int]  # the group of the previous, coarser partition that contains it; empty for the first


def find_group_splits(analysis: Analysis, verdict: Verdict, described: GroupedMixture) -> list[SplitLevel]:
    """Return the nested partitions of `described`'s fit by increasing K, or [] if fewer than two have K > 1."""
    alternatives = sorted({*verdict.plausible} - {1, described.k}, key=lambda k: -verdict.support.get(k, 0.0))
    if not alternatives or analysis.load_fit is None:
        return []
    fit = analysis.load_fit(described.label)
    fit = replace(fit, dataset=subsample_for_runner_up(fit.dataset, MAX_ROWS))
    k_values = {described.k, *alternatives[:MAX_ALTERNATIVES]} & fit.groupings.keys()
    mixtures = {k: mixture for k in k_values if (mixture := build_grouped_mixture(fit, k))}
    if described.k not in mixtures:
        return []
    assignments = {k: mixture.assignments for k, mixture in mixtures.items()}
    return build_split_levels(assignments, mixtures[described.k].rows.weights, described.k)


def build_split_levels(
    assignments: dict[int, np.ndarray], weights: np.ndarray, described_k: int
) -> list[SplitLevel]:
    """Return the chain of nested partitions through `described_k`, given each K's `assignments` (m,).

    The chain is extended to the nearest K on each side that nests. Outliers, whose group is 0, are not counted.
    """

    def cross_tabulate(coarse_k: int, fine_k: int) -> np.ndarray:
        table = np.zeros((coarse_k + 1, fine_k + 1))
        np.add.at(table, (assignments[coarse_k], assignments[fine_k]), weights)
        return table[1:, 1:]

    chain = [described_k]
    for k in sorted(assignments):
        if k > described_k and _is_nested(cross_tabulate(chain[-1], k)):
            chain.append(k)
    for k in sorted(assignments, reverse=True):
        if 1 < k < described_k and _is_nested(cross_tabulate(k, chain[0])):
            chain.insert(0, k)
    if sum(k > 1 for k in chain) < 2:
        return []
    parents: list[list[int]] = [[]]
    parents += [(cross_tabulate(*pair).argmax(axis=0) + 1).tolist() for pair in pairwise(chain)]
    sizes = [np.bincount(assignments[k], weights, k + 1)[1:] for k in chain]
    return [
        SplitLevel(shares=(level_sizes / level_sizes.sum()).tolist(), parents=level_parents)
        for level_sizes, level_parents in zip(sizes, parents, strict=True)
    ]


def _is_nested(table: np.ndarray) -> bool:
    """Return whether each column of the contingency `table` has a parent row, and each row has a child."""
    has_parent = table.max(axis=0) > MIN_CONTAINED_FRACTION * table.sum(axis=0)
    return bool(has_parent.all()) and len(set(table.argmax(axis=0))) == len(table)
