"""Search without the noise columns, then add them back to the fits that are reported."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.distributions._product import Product
from mixcount.distributions.normal import Normal
from mixcount.formatting import format_list
from mixcount.model.mixture import UniformNoise
from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.model_space import Model
from mixcount.selection.noise_columns import flag_noise_columns
from mixcount.selection.search_data import SearchData, prepare_search_data


class ColumnScreen:
    """`dataset` and `data` have only the informative columns of the given ones."""

    def __init__(self, dataset: Dataset, data: SearchData) -> None:
        self._full_dataset, self._full_data, self.dataset, self.data = dataset, data, dataset, data
        column_count, rows = len(dataset.columns), data.search_rows
        is_noise = np.zeros(column_count, bool)
        if column_count > 1 and not dataset.period:
            is_measurement = np.array(dataset.kinds or ["measurement"] * column_count) == "measurement"
            is_noise = flag_noise_columns(rows.values, is_measurement)
        self.noise_columns, self.kept_columns = np.flatnonzero(is_noise), np.flatnonzero(~is_noise)
        self._models: dict[Model, Model] = {}
        if is_noise.any():
            # The rows are ordered and subsampled again, so that the noise columns have no effect on the search.
            kept = dataset.take_columns(self.kept_columns)
            self.dataset = kept.take_rows(~np.isnan(kept.values).all(axis=1))
            self.data = prepare_search_data(self.dataset, counts_groups=True)
            if data.added_rows and self.data.is_subsampled:
                self.data = self.data.add_search_rows(data.added_rows.take_columns(self.kept_columns))

    def extend_fit(self, fit: FittedModel) -> FittedModel:
        """Return `fit` with independent normals for the noise columns, which start equal in all components.

        Its log likelihood and responsibilities stay those of the search, until it is refitted.
        """
        if not len(self.noise_columns):
            return fit
        if fit.model not in self._models:
            self._models[fit.model] = self._extend_model(fit.model)
        parameters = np.hstack([fit.optimum.parameters, self._noise_parameters.repeat(fit.k, axis=0)])
        return replace(
            fit, model=self._models[fit.model], optimum=replace(fit.optimum, parameters=parameters)
        )

    def describe_noise_columns(self) -> tuple[str, ...]:
        """Return a note that names the noise columns, if there are any."""
        if not len(self.noise_columns):
            return ()
        names = format_list([self._full_dataset.columns[index] for index in self.noise_columns])
        return (f"The search left out each column that is unimodal and independent of all others: {names}.",)

    @cached_property
    def _noise_distribution(self) -> Distribution:
        columns = tuple(self.noise_columns.tolist())
        dataset = replace(self._full_dataset, transform=self._full_dataset.transform or "raw")
        variant = Normal.list_variants(dataset, self._full_data.search_rows, columns)[0]
        return replace(variant, covariance="common-diagonal" if len(columns) > 1 else "common")

    @cached_property
    def _noise_parameters(self) -> np.ndarray:
        rows, distribution = self._full_data.search_rows, self._noise_distribution
        return distribution.m_step(distribution.prepare_rows(rows), rows.weights[None], None, None)

    def _extend_model(self, model: Model) -> Model:
        parts = [
            replace(part, columns=tuple(self.kept_columns[list(part.columns)].tolist()))
            for part in model.distribution.parts
        ]
        fixed = tuple(UniformNoise.from_rows(self._full_data.rows) for _ in model.fixed)
        distribution = Product.from_factors(*parts, self._noise_distribution)
        return replace(
            model, distribution=distribution, fixed=fixed, informative_model=model, is_dithered=False
        )
