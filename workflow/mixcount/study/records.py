"""The stored result of one trial: one method on one sample."""

from pathlib import Path

from mixcount.storage.analysis import FitSummary
from mixcount.storage.schema import DatasetRecord, FitDetails, FitRecord, Record


class GroundTruth(Record):
    """A sample's identity and true properties. The fields and the `settings` are columns of samples.csv."""

    family: str
    replicate: int | str  # the replicate number, or the name of a labeled file
    true_k: int
    n: int
    columns: int
    kind: str
    settings: dict[str, float | str]


class TrialResult(Record):
    """A fit and the ground truth, with the records from which a verdict of several backends is computed."""

    method: str
    truth: GroundTruth
    record: FitRecord
    details: FitDetails | None = None
    dataset: DatasetRecord | None = None
    # For labeled files: the adjusted Rand index of the fit's partition, and of a verdict based on this fit.
    rand: float | None = None
    verdict_rand: float | None = None

    @property
    def summary(self) -> FitSummary:
        """The fit as input to the verdict."""
        return FitSummary(self.record, self.details)


def read_trial_results(file: Path) -> list[TrialResult]:
    """Return the results in a batch's JSON Lines `file`."""
    return [TrialResult.model_validate_json(line) for line in file.read_bytes().splitlines()]
