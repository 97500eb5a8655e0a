"""Growth mixtures: the measurements of a subject follow its group's polynomial, plus its own random effects."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixcount.distributions._linear import LinearModel
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

_MIN_WITHIN_VARIANCE = 1e-9  # of a standardized term that varies within subjects


@dataclass(frozen=True)
class Trajectory(LinearModel):
    """A row is one subject, as `Design.summarize_subjects` gives it. With no time, the polynomial is a constant."""

    name = "trajectory"
    display_name = "linear mixed models of repeated measurements"

    @classmethod
    def list_variants(cls, dataset: Dataset, rows: Rows, columns: tuple[int, ...]) -> list[Self]:
        """Return the variants with no random effect, a random intercept, and all random effects.

        All are the intercept and the powers of time or, with no time, the terms that vary within subjects.
        """
        base = cls.from_dataset(dataset)
        if base.design.has_time:
            slopes = list(range(1, base.design.degrees[0] + 1))
        else:
            products, p = base.compute_products(rows), base.dimensions[0]
            means = products[0, :p] / products[0, 0]
            variances = products.diagonal()[:, :p].T / products[0, 0] - means**2
            slopes = np.flatnonzero(variances.mean(axis=1) > _MIN_WITHIN_VARIANCE).tolist()
        return [
            replace(base, random_terms=random_terms, covariance=covariance)
            for random_terms in dict.fromkeys([(), (0,), (0, *slopes)])
            for covariance in ("common", "free")
        ]

    def get_choices(self) -> dict[str, str]:
        descriptions = ("no random effects", "random intercept", "random intercept and slopes")
        return {"random_effects": descriptions[min(len(self.random_terms), 2)]} | super().get_choices()

    def compute_products(self, rows: Rows) -> np.ndarray:
        p, _, d = self.dimensions
        products = np.empty((p + d, p + d, len(rows)))
        i, j = np.triu_indices(p + d)
        products[i, j] = products[j, i] = rows.values[:, d:].T
        return products
