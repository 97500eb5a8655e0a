"""The in-memory result of one dataset."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import Agreement, Verdict

if TYPE_CHECKING:
    from mixcount.postprocessing.group_splits import SplitLevel
    from mixcount.postprocessing.grouped_mixture import GroupedMixture
    from mixcount.storage.tables import Columns


@dataclass(frozen=True)
class DatasetResult:
    """An analysis with its verdict and estimates, which is the report's input."""

    analysis: Analysis
    verdict: Verdict
    agreements: list[Agreement]
    grouped_mixture: GroupedMixture | None = None  # at the K that the tables describe
    runner_up: GroupedMixture | None = None  # at the next best K, on a subsample of a large dataset
    failure_reason: str = ""  # why `grouped_mixture` is None
    splits: list[SplitLevel] = field(default_factory=list)  # the plausible answers that nest, by increasing K
    tables: dict[str, Columns] | None = None  # by file name, once the report has built them
