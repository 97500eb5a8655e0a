"""Run one trial of a study: one method on one sample."""

import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mixcount.api.comparison import Comparison
from mixcount.api.fit import Fit
from mixcount.backends.failures import classify_exception
from mixcount.backends.fitting import run_backend
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.preprocessing.loading import load_datasets
from mixcount.storage.schema import FitRecord, Status
from mixcount.study.design import PEERS
from mixcount.study.families import simulate
from mixcount.study.labeled_files import read_labeled_file
from mixcount.study.peers import fit_peer
from mixcount.study.planning import Batch
from mixcount.study.records import GroundTruth, TrialResult
from mixcount.study.sample import LabeledSample


def run_trial(batch: Batch, replicate: int | Path, failure: tuple[Status, str] | None = None) -> TrialResult:
    """Return the result of fitting one sample. Given a `failure` (status, reason), record it without fitting."""
    is_labeled_file = isinstance(replicate, Path)
    sample = (
        read_labeled_file(replicate)
        if isinstance(replicate, Path)
        else simulate(batch.family, batch.seed, replicate)
    )
    truth = GroundTruth(
        family=batch.family,
        replicate=replicate.name if isinstance(replicate, Path) else replicate,
        true_k=sample.k,
        n=sample.values.shape[0],
        columns=sample.values.shape[1],
        kind=sample.kind,
        settings=sample.settings,
    )
    if failure is None:
        run_method = _run_backend_trial if batch.backend else _run_peer_trial
        try:
            return TrialResult(method=batch.method, truth=truth, **run_method(batch, sample, is_labeled_file))
        except Exception as error:
            traceback.print_exc()
            failure = classify_exception(error)
    status, reason = failure
    record = FitRecord(backend=batch.backend or batch.method, status=status, reason=reason, seed=batch.seed)
    return TrialResult(method=batch.method, truth=truth, record=record)


def _run_peer_trial(batch: Batch, sample: LabeledSample, score_partition: bool) -> dict[str, Any]:
    """Return the fields of `TrialResult` from a peer's fit."""
    fit = fit_peer(batch.method, sample, batch.seed)
    record = FitRecord(
        backend=batch.method, status="ok", k=fit.k, cpu_seconds=fit.cpu_seconds, seed=batch.seed
    )
    return {"record": record, "rand": sample.compute_adjusted_rand(fit.labels) if score_partition else None}


def _run_backend_trial(batch: Batch, sample: LabeledSample, score_partition: bool) -> dict[str, Any]:
    """Return the fields of `TrialResult` from a backend's fit. Memberships are computed only if `score_partition`."""
    [dataset] = load_datasets(sample.data, DataOptions(**sample.options, distribution=batch.distribution))
    assert batch.backend
    result = run_backend(dataset, batch.backend, batch.options, batch.seed)
    fields = _compute_rand_indices(Fit(result), sample) if score_partition else {}
    if result.details and batch.method not in PEERS:
        # These fields are used only by figures, and would dominate the file's size.
        fields["details"] = result.details.model_copy(update={"mixture": None, "traces": {}})
        fields["dataset"] = describe_dataset(dataset).model_copy(update={"points": []})
    return fields | {"record": result.record}


def _compute_rand_indices(fit: Fit, sample: LabeledSample) -> dict[str, Any]:
    """Return the adjusted Rand index of the fit's partition, and that of a verdict based on this fit alone."""
    if not fit.record.is_reliable or (fit.result.mixture is None and not fit.result.groupings):
        return {}
    partitions = {"rand": fit.memberships()["component"]}
    # The verdict excludes the fit, or the fit has no mixture at the verdict's K.
    with suppress(MixcountError):
        partitions["verdict_rand"] = Comparison(fit.dataset, {"only": fit}).memberships()["group"]
    return {
        field: sample.compute_adjusted_rand(labels.fillna(-1).to_numpy(np.int64))
        for field, labels in partitions.items()
    }
