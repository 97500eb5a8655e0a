"""The design matrix of the covariates: an intercept, standardized numbers and indicators of categories."""

from dataclasses import dataclass

import numpy as np

from mixcount.errors import MixcountError
from mixcount.io.cells import quote_cell, quote_cells
from mixcount.preprocessing.dataset import StructuralColumn

_COLLINEARITY_TOLERANCE = 1e-4  # a term's residual on the earlier terms, relative to its norm


@dataclass(frozen=True)
class CovariateEncoding:
    """The p terms of some covariates. The first label of a categorical covariate is its reference."""

    terms: tuple[str, ...]
    covariate_indices: np.ndarray  # (p,) -1 for the intercept
    centers: np.ndarray  # (p,)
    scales: np.ndarray  # (p,)

    @classmethod
    def from_columns(cls, columns: list[StructuralColumn]) -> CovariateEncoding:
        """Return the encoding that gives each numeric column mean 0 and SD 1."""
        entries = [("intercept", -1, 0.0, 1.0)]
        for index, column in enumerate(columns):
            if column.labels:
                entries += [(f"{column.name}={label}", index, 0.0, 1.0) for label in column.labels[1:]]
            else:
                entries.append((column.name, index, np.nanmean(column.values), np.nanstd(column.values)))
        terms, *arrays = zip(*entries, strict=True)
        return cls(terms, *map(np.array, arrays))

    def build_design(self, columns: list[StructuralColumn]) -> np.ndarray:
        """Return the design matrix (m, p); NaN in a row with a missing covariate."""
        blocks = [
            np.equal.outer(column.values, np.arange(1, len(column.labels)))
            if column.labels
            else column.values
            for column in columns
        ]
        design = (np.column_stack([np.ones(len(columns[0].values)), *blocks]) - self.centers) / self.scales
        design[~flag_complete_rows(columns)] = np.nan
        return design

    def build_unit_conversion(self) -> np.ndarray:
        """Return the matrix (p, p) that converts coefficients of the design to the covariates' units."""
        conversion = np.diag(1 / self.scales)
        conversion[0] -= self.centers / self.scales
        return conversion


def flag_complete_rows(columns: list[StructuralColumn]) -> np.ndarray:
    """Return the mask (m,) of the rows with a value in all `columns`."""
    return ~np.isnan([column.values for column in columns]).any(axis=0)


def check_covariates(columns: list[StructuralColumn]) -> None:
    """Raise a `MixcountError` if a covariate is constant, or a linear function of the others."""
    is_complete = flag_complete_rows(columns)
    for column in columns:
        if len(np.unique(column.values[is_complete])) < 2:
            raise MixcountError(
                f"the covariate {quote_cell(column.name)} does not vary in the {is_complete.sum():,} row(s) "
                "that have every covariate; leave it out."
            )
    encoding = CovariateEncoding.from_columns(columns)
    design = encoding.build_design(columns)[is_complete]
    gram = design.T @ design
    for index in range(1, len(gram)):
        slopes = np.linalg.solve(gram[:index, :index], gram[:index, index])
        if (
            gram[index, index] - slopes @ gram[:index, index]
            <= _COLLINEARITY_TOLERANCE**2 * gram[index, index]
        ):
            involved = {
                *encoding.covariate_indices[:index][np.abs(slopes) > 1e-3],
                encoding.covariate_indices[index],
            }
            names = quote_cells(columns[other].name for other in sorted(involved) if other >= 0)
            raise MixcountError(
                f"the covariates {names} are collinear: the term {quote_cell(encoding.terms[index])} is a linear "
                "function of the others, so their effects cannot be separated; leave one out."
            )
