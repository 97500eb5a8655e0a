"""The in-memory form of fits and datasets, whether computed or loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mixcount.storage.schema import DatasetRecord, FitDetails, FitRecord

if TYPE_CHECKING:
    import numpy as np

    from mixcount.interface.observations import Observations, Scaling
    from mixcount.interface.rawfit import RawFit
    from mixcount.model.mixture import Grouping, Mixture
    from mixcount.preprocessing.dataset import Dataset


@dataclass(frozen=True)
class FitSummary:
    """The JSON records of one fit: the input of the verdict and the report."""

    record: FitRecord
    details: FitDetails | None = None  # None unless the status is `ok`
    log: str = ""  # the tail of its log, unless the status is `ok`

    def drop_bulk_data(self) -> FitSummary:
        """Return a copy with only the record and the description of the method, to save memory."""
        if (details := self.details) is None:
            return FitSummary(self.record)
        selection = details.selection_summary
        if selection is not None:
            selection = selection.model_copy(update={"selected_models": {}, "fit_indices": None})
        return FitSummary(
            self.record, FitDetails(about=details.about, method=details.method, selection_summary=selection)
        )


@dataclass(frozen=True, kw_only=True)
class FitResult(FitSummary):
    """A fit with its dataset and its arrays."""

    dataset: Dataset
    draws: dict[str, np.ndarray] = field(default_factory=dict)  # name -> (chains, draws)
    mixture: Mixture | None = None  # posterior draws, or the best fit at each K; includes the chosen K
    scaling: Scaling | None = None  # the units of the `Mixtures` that the backend returned, if any
    groupings: dict[int, Grouping] = field(default_factory=dict)  # by the number of groups
    tables: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # CSV columns by file name
    raw: RawFit | None = None  # the backend's output; not stored
    data: Observations | None = None  # the backend's input; not stored


@dataclass(frozen=True)
class Analysis:
    """One dataset with its fits by label, in the config's order."""

    dataset: DatasetRecord
    fits: dict[str, FitSummary]
    # Returns the fit with a given label, with its arrays.
    load_fit: Callable[[str], FitResult] | None = field(default=None, compare=False)

    def drop_bulk_data(self) -> Analysis:
        """Return a copy without data points, histograms or per-K details, to save memory."""
        fits = {label: fit.drop_bulk_data() for label, fit in self.fits.items()}
        return Analysis(self.dataset.model_copy(update={"points": [], "histograms": []}), fits)
