"""Score each method's K on each sample, and that of the backends' joint verdict, against the ground truth."""

from collections import defaultdict
from typing import Any

import pandas as pd

from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import Verdict
from mixcount.study.design import PEERS
from mixcount.study.records import GroundTruth, TrialResult

VERDICT_METHOD = "verdict"
_NUMERIC_COLUMNS = ("k", "covers", "set_size", "not_one", "rand", "verdict_k", "seconds")


def score_trials(results: list[TrialResult]) -> pd.DataFrame:
    """Return the table of samples.csv: for each sample, a row for the backends' verdict and one for each method."""
    results_by_sample: dict[tuple[str, int | str], list[TrialResult]] = defaultdict(list)
    for result in results:
        results_by_sample[result.truth.family, result.truth.replicate].append(result)
    rows = []
    for sample_results in results_by_sample.values():
        if backend_results := [result for result in sample_results if result.method not in PEERS]:
            rows.append(_score_verdict(backend_results))
        rows += map(_score_method, sample_results)
    return pd.DataFrame(rows).astype(dict.fromkeys(_NUMERIC_COLUMNS, float))


def _compute_verdict(results: list[TrialResult]) -> Verdict:
    """Return the verdict that a user would get from these backends on this sample."""
    dataset = next((result.dataset for result in results if result.dataset), None)
    if dataset is None:
        return Verdict(k=None, plausible=[], text="")
    return decide_verdict(Analysis(dataset, {result.method: result.summary for result in results}))


def _score_verdict(results: list[TrialResult]) -> dict[str, Any]:
    verdict = _compute_verdict(results)
    rand_index = next((result.verdict_rand for result in results if result.method == verdict.basis), None)
    row = _build_row(results[0].truth, VERDICT_METHOD, verdict.k, verdict.plausible, rand_index)
    return row | {
        "seconds": sum(result.record.cpu_seconds or 0 for result in results),
        "basis": verdict.basis,
    }


def _score_method(result: TrialResult) -> dict[str, Any]:
    record = result.record
    k, k_set, rand_index = (record.k, record.k_set, result.rand) if record.is_reliable else (None, [], None)
    return _build_row(result.truth, result.method, k, k_set, rand_index) | {
        "verdict_k": _compute_verdict([result]).k,
        "seconds": record.cpu_seconds,
        "status": record.status,
        "reason": record.reason,
    }


def _build_row(
    truth: GroundTruth, method: str, k: int | None, k_set: list[int] | None, rand_index: float | None
) -> dict[str, Any]:
    if k is None and isinstance(truth.replicate, str) and truth.true_k > 1:
        rand_index = 0.0  # on a labeled file, a missing estimate scores as a random partition
    return {
        **truth.model_dump(exclude={"settings"}),
        "method": method,
        "k": k,
        "k_set": " ".join(map(str, k_set or ())),
        "covers": None if k_set is None else truth.true_k in k_set,
        "set_size": len(k_set) if k_set else None,
        "not_one": None if k_set is None else bool(k_set) and 1 not in k_set,
        "rand": rand_index,
        "basis": None,  # for the verdict, the method that it is based on
        **truth.settings,
    }
