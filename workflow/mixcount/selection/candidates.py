"""The candidate groupings of a dataset: the search's best fits, their merges, and the quick partitions."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.merging import ComponentMerge, sum_by_group
from mixcount.selection.quick_partitions import MAX_QUICK_K
from mixcount.selection.refitting import MAX_SCORE_DIFFERENCE

_FITS_PER_K = 2
_FITS_PER_K_IN_WINDOW = 4
# Of the merges into more than MAX_QUICK_K groups. The features take time quadratic in all candidates' groups.
_MAX_LARGE_MERGE_COUNT = 12
_MAX_LARGE_MERGES_PER_K = 2
# The merges of these quick fits are candidates too, since they can follow curved groups.
_MERGED_QUICK_K = (6, 12)
_MIN_DUPLICATE_OVERLAP = 0.93  # of every group, for two partitions to be one candidate

MergeFunction = Callable[[FittedModel], dict[int, ComponentMerge]]


@dataclass(eq=False)
class Candidate:
    """A fit whose components are assigned to groups, and the partition of the m search rows that results."""

    fit: FittedModel
    groups: np.ndarray  # (components,) numbered from 1; 0 for outliers and noise
    merge_penalty: float | None  # None for a quick partition, whose components are not tested
    labels: np.ndarray  # (m,) each row's most probable group, from 0; -1 for an outlier
    entropy: float  # of the rows' groups, in total
    multiplicity: int = 1  # the fits that gave nearly this partition

    @classmethod
    def from_fit(cls, fit: FittedModel, merge: ComponentMerge | None = None) -> Candidate:
        """Return the candidate of a `merge`, or else the one in which each component is a group."""
        groups = (
            merge.groups if merge else np.append(np.arange(1, fit.k + 1), np.zeros(len(fit.model.fixed), int))
        )
        by_group = sum_by_group(fit.optimum.weighted_responsibilities, groups)
        entropy = -np.vdot(by_group, np.log(by_group / by_group.sum(axis=0) + 1e-12))
        return cls(fit, groups, merge.penalty if merge else None, by_group.argmax(axis=0) - 1, float(entropy))

    @property
    def k(self) -> int:
        """The number of groups."""
        return int(self.groups.max())


def collect_candidates(
    fits: FittedModelCache, get_merges: MergeFunction, quick_fits: list[FittedModel]
) -> list[Candidate]:
    """Return the distinct candidates in ascending order of K. Of duplicates, the best-scoring one is kept."""
    merges = list(_select_merges(fits, get_merges))
    for k in _MERGED_QUICK_K if fits.is_multivariate else ():
        base_fits = (fit for fit in quick_fits if fit.k == k and fit.model.is_base_model)
        if fit := max(base_fits, key=lambda fit: fit.optimum.log_likelihood, default=None):
            merges += [(fit, merge) for merge in get_merges(fit).values()]
    merges.sort(key=lambda pair: pair[1].penalty - fits.score(pair[0]))
    candidates = [Candidate.from_fit(*pair) for pair in _limit_large_merges(merges)]
    candidates += map(Candidate.from_fit, sorted(quick_fits, key=fits.score, reverse=True))
    return sorted(_merge_duplicates(candidates, fits.rows.weights), key=lambda candidate: candidate.k)


def compute_group_count_scores(fits: FittedModelCache, get_merges: MergeFunction) -> dict[int, float]:
    """Return 2 ln sum exp((score - merge penalty) / 2) for each number of groups, over the merges that give it."""
    min_score, totals = fits.score(fits.get_best()) - MAX_SCORE_DIFFERENCE, dict[int, float]()
    for fit in fits:
        if fits.score(fit) > min_score or fit is fits.get_best(fit.k):
            for k, merge in get_merges(fit).items():
                totals[k] = float(
                    np.logaddexp(totals.get(k, -math.inf), (fits.score(fit) - merge.penalty) / 2)
                )
    return {k: 2 * total for k, total in totals.items()}


def _select_merges(
    fits: FittedModelCache, get_merges: MergeFunction
) -> Iterator[tuple[FittedModel, ComponentMerge]]:
    """Yield the merges of each K's best fits. A runner-up outside Occam's window gives only its best, and itself."""
    min_score = fits.score(fits.get_best()) - MAX_SCORE_DIFFERENCE
    for by_model in fits.by_k.values():
        ranked = sorted(by_model.values(), key=fits.score, reverse=True)[:_FITS_PER_K_IN_WINDOW]
        for rank, fit in enumerate(ranked):
            is_main_fit = rank == 0 or fits.score(fit) > min_score
            merges = get_merges(fit) if is_main_fit or rank < _FITS_PER_K else {}
            least_penalty = min((merge.penalty for merge in merges.values()), default=0.0)
            for k, merge in merges.items():
                if is_main_fit or k == fit.k or merge.penalty == least_penalty:
                    yield fit, merge


def _limit_large_merges(
    merges: list[tuple[FittedModel, ComponentMerge]],
) -> Iterator[tuple[FittedModel, ComponentMerge]]:
    """Yield `merges`, but of those into more than `MAX_QUICK_K` groups only the first few."""
    counts = Counter[int]()
    for fit, merge in merges:
        if (k := int(merge.groups.max())) > MAX_QUICK_K:
            if counts[k] == _MAX_LARGE_MERGES_PER_K or counts.total() == _MAX_LARGE_MERGE_COUNT:
                continue
            counts[k] += 1
        yield fit, merge


def _merge_duplicates(candidates: Iterable[Candidate], weights: np.ndarray) -> Iterator[Candidate]:
    """Yield the first of each set of nearly equal partitions, with the size of that set as its multiplicity."""
    distinct_by_k: dict[int, list[Candidate]] = {}
    for candidate in candidates:
        k = candidate.k
        if not k or not np.bincount(candidate.labels + 1, minlength=k + 1)[1:].all():
            continue
        for other in distinct_by_k.setdefault(k, []):
            if k == 1 or is_same_partition(candidate.labels, other.labels, weights, _MIN_DUPLICATE_OVERLAP):
                other.multiplicity += 1
                break
        else:
            distinct_by_k[k].append(candidate)
            yield candidate


def is_same_partition(
    labels: np.ndarray, other_labels: np.ndarray, weights: np.ndarray, min_overlap: float
) -> bool:
    """Return whether every group of `labels` (m,) shares over `min_overlap` of its rows with one of the other's."""
    size = max(labels.max(), other_labels.max()) + 2
    table = np.bincount((labels + 1) * size + other_labels + 1, weights, size * size).reshape(size, size)
    larger_sizes = np.maximum(table.sum(axis=1), table.sum(axis=0)[table.argmax(axis=1)])
    return bool((table.max(axis=1) > min_overlap * larger_sizes)[1:].all())
