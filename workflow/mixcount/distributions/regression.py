"""Linear regressions of the responses on the predictors, with normal errors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows


@dataclass(frozen=True)
class Regression(LinearModel):
    """A row is one measurement: its responses, and then its predictors."""

    name = "regression"
    display_name = "linear regressions with normal errors"

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        common = cls.from_dataset(dataset)
        return [common, replace(common, covariance="free")]

    def compute_products(self, rows: Rows) -> np.ndarray:
        matrix = self.design.build_matrix(rows.values).T.copy()
        return matrix[:, None] * matrix
