"""Compute a dataset's result from its fits: the verdict, and the groups with their intervals."""

from dataclasses import replace

from mixcount.errors import MixcountError
from mixcount.postprocessing.dataset_result import DatasetResult
from mixcount.postprocessing.fit_selection import select_grouped_mixture
from mixcount.postprocessing.group_splits import find_group_splits
from mixcount.postprocessing.runner_up import select_runner_up
from mixcount.postprocessing.structural_mixture import get_structure
from mixcount.selection.verdict.agreement import compare_all_posteriors
from mixcount.selection.verdict.rule import decide_verdict
from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import Verdict
from mixcount.storage.store import StoredFileError


def evaluate_analysis(
    analysis: Analysis, verdict: Verdict | None = None, include_runner_up: bool = True
) -> DatasetResult:
    """Return the result of `analysis`. The verdict is decided here unless `verdict` is given."""
    verdict = verdict or decide_verdict(analysis)
    agreements = compare_all_posteriors(analysis)
    try:
        grouped_mixture = select_grouped_mixture(analysis, verdict)
        _ = grouped_mixture.groups  # a lazy property, whose fit of the mixing proportions by level can fail
        get_structure(grouped_mixture)
    except StoredFileError:
        raise
    except MixcountError as error:
        return DatasetResult(analysis, verdict, agreements, failure_reason=str(error))
    result = DatasetResult(analysis, verdict, agreements, grouped_mixture)
    return add_alternatives(result) if include_runner_up else result


def add_alternatives(result: DatasetResult) -> DatasetResult:
    """Return `result` with its runner-up and its nested partitions, if it has groups and lacks a runner-up."""
    if result.grouped_mixture is None or result.runner_up:
        return result
    return replace(
        result,
        runner_up=select_runner_up(result.analysis, result.verdict, result.grouped_mixture.k),
        splits=find_group_splits(result.analysis, result.verdict, result.grouped_mixture),
    )
