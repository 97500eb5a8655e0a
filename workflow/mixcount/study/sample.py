"""A sample with its true labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mixcount.study.design import DataKind


@dataclass(frozen=True)
class LabeledSample:
    """Rows with their true groups. `mixcount.compare(sample.data, **sample.options)` fits them."""

    values: np.ndarray  # (n, d); NaN for a missing value, and a code from 0 for a category
    labels: np.ndarray  # (n,) each row's group, from 0; -1 if unknown
    # The simulation parameters that were drawn.
    settings: dict[str, float | str] = field(default_factory=dict)
    kind: DataKind = "measurements"  # given to peers; backends infer it
    table: pd.DataFrame | None = None  # the original rows, if they have text or column names
    extra_options: dict[str, Any] = field(default_factory=dict)  # data options such as `period`

    @property
    def k(self) -> int:
        """The true number of groups."""
        return int(self.labels.max()) + 1

    @property
    def data(self) -> np.ndarray | pd.DataFrame:
        """The rows as a user would pass them."""
        return self.values if self.table is None else self.table

    @property
    def options(self) -> dict[str, Any]:
        """The data options that a user would have to pass."""
        return ({} if self.table is None else {"column": list(self.table.columns)}) | self.extra_options

    def compute_adjusted_rand(self, predicted_labels: np.ndarray) -> float | None:
        """Return the adjusted Rand index (Hubert and Arabie 1985) over the rows where neither label is -1.

        With one true group the index adds nothing to K, and None is returned.
        """
        is_labeled = (self.labels >= 0) & (predicted_labels >= 0)
        contingency = pd.crosstab(self.labels[is_labeled], predicted_labels[is_labeled]).to_numpy(float)
        return compute_adjusted_rand_index(contingency) if len(contingency) > 1 else None


def compute_adjusted_rand_index(contingency: np.ndarray) -> float:
    """Return the index of the counts (true groups, predicted groups); 1 if both partitions are trivial."""
    true_pairs = _count_pairs(contingency.sum(axis=1))
    predicted_pairs = _count_pairs(contingency.sum(axis=0))
    expected_index = true_pairs * predicted_pairs / max(_count_pairs(contingency.sum()), 1)
    max_index = (true_pairs + predicted_pairs) / 2
    if max_index == expected_index:
        return 1.0
    return float((_count_pairs(contingency) - expected_index) / (max_index - expected_index))


def _count_pairs(counts: np.ndarray) -> float:
    """Return the sum of (count choose 2) over `counts`."""
    return np.sum(counts * (counts - 1) / 2)
