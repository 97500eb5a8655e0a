"""The runner-up of a verdict: the grouped mixture at the next best K, which the report plots for comparison."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mixcount.errors import MixcountError
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.fit_selection import select_grouped_mixture
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.serialization import decode_json, decode_mixture, encode_json, encode_mixture
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.analysis import Analysis, FitResult
from mixcount.storage.schema import Verdict

MAX_ROWS = 100_000  # more rows do not change a figure visibly
_POINT_FIELDS = tuple[str, tuple[int, ...], bool]  # label, component_groups, uses_intervals


def select_runner_up(analysis: Analysis, verdict: Verdict, described_k: int) -> GroupedMixture | None:
    """Return the grouped mixture at the K with most support other than `described_k`, if any fit has one."""

    def load_subsampled(label: str) -> FitResult:
        assert analysis.load_fit is not None
        fit = analysis.load_fit(label)
        return replace(fit, dataset=subsample_for_runner_up(fit.dataset))

    def get_sort_key(k: int) -> tuple[float, ...]:
        return k == verdict.k, verdict.support.get(k, 0.0), k in verdict.plausible, -abs(k - described_k)

    subsampled = replace(analysis, load_fit=load_subsampled)
    for k in sorted({*verdict.support, *verdict.plausible} - {described_k}, key=get_sort_key, reverse=True):
        with suppress(MixcountError):
            return select_grouped_mixture(subsampled, verdict, k)
    return None


def encode_runner_up(runner_up: GroupedMixture) -> dict[str, np.ndarray]:
    """Return `runner_up` as arrays. Intervals are included only for posterior draws, and for categories and ratings."""
    kinds = runner_up.dataset.kinds
    if len(runner_up.grouping.mixture) > 1 or (len(kinds) > 1 and {*kinds} <= {"category", "rating"}):
        return runner_up.to_arrays()
    fields = runner_up.label, runner_up.component_groups, runner_up.uses_intervals
    return {"point_fields": encode_json(fields, _POINT_FIELDS), **encode_mixture("point", runner_up.mixture)}


def decode_runner_up(arrays: Mapping[str, np.ndarray], dataset: Dataset) -> GroupedMixture:
    """Return the runner-up that `encode_runner_up` encoded, on its subsample of `dataset`."""
    subsample = subsample_for_runner_up(dataset)
    if "point_fields" not in arrays:
        return GroupedMixture.from_arrays(arrays, subsample)
    label, component_groups, uses_intervals = decode_json(arrays["point_fields"], _POINT_FIELDS)
    grouping = Grouping(decode_mixture("point", arrays), component_groups)
    return GroupedMixture(subsample, grouping, label, uses_intervals=uses_intervals)


def subsample_for_runner_up(dataset: Dataset, max_rows: int = MAX_ROWS) -> Dataset:
    """Return `dataset` without levels or structural columns, subsampled to `max_rows` rows, weighted to its n."""
    dataset = replace(dataset, levels=None, structural_values=None, structural_headers=(), three_step=False)
    if len(dataset.values) <= max_rows:
        return dataset
    indices = np.random.default_rng(0).choice(len(dataset.values), max_rows, replace=False)
    subsample = dataset.take_rows(np.sort(indices))
    candidates = (subsample.weights, subsample.counts, np.ones(max_rows))
    weights = next(candidate for candidate in candidates if candidate is not None)
    return replace(subsample, counts=None, weights=weights * (dataset.n / weights.sum()))
