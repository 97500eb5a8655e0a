"""`Groups`, a scikit-learn estimator that selects the number of groups."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

try:
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("mixcount.sklearn needs scikit-learn: pip install --upgrade scikit-learn") from error

from mixcount.api.comparison import Comparison
from mixcount.api.functions import fit
from mixcount.io.cells import format_cell
from mixcount.postprocessing.likelihood import LOG_IMPOSSIBLE, compute_log_densities
from mixcount.postprocessing.prediction import assign_intervals, predict_memberships, tabulate_intervals
from mixcount.preprocessing.new_rows import NewRows, read_new_rows
from mixcount.preprocessing.rows import Rows
from mixcount.selection.fitted_model import count_free_parameters


class Groups(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A replacement for `GaussianMixture`, fitted by the backend `em`. Labels run from 0, by the first column.

    `n_components` fixes the number of groups, and `distribution` their family; by default both are selected.
    NaN is a missing value, and a pandas categorical is nominal or, if ordered, ordinal. Every row gets the label of a
    group, outliers included. An unpickled estimator has all methods, but lacks `comparison_`, which contains the
    training rows.
    """

    _input_names: list[str]
    _categorical_dtypes: dict[str, pd.CategoricalDtype]

    def __init__(
        self, n_components: int | None = None, *, distribution: str = "auto", random_state: Any = None
    ) -> None:
        self.n_components, self.distribution, self.random_state = n_components, distribution, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Set `n_components_`, `weights_`, `means_`, `covariances_`, `labels_` and `comparison_`; return self."""
        table = self._validate_input(X, reset=True)
        seed = 1 if self.random_state is None else self._draw_seed()
        options: dict[str, Any] = {"k": self.n_components, "distribution": self.distribution, "bootstrap": 0}
        em_fit = fit(table, "em", seed, column=list(table), **options)
        self.comparison_ = Comparison(em_fit.dataset, {"em": em_fit})
        grouped = self.comparison_.get_grouped_mixture()
        dataset = grouped.dataset
        self._grouping, self._columns = grouped.grouping, dataset.columns
        self._categories, self._missing_codes = dataset.categories, dataset.missing_codes
        self._intervals = [column.drop_observations() for column in tabulate_intervals(dataset)]
        self.n_components_, self.weights_ = grouped.k, grouped.weights[1:] / grouped.weights[1:].sum()
        # The mode of each column that does not vary, and so is not in the mixture; NaN if it has no values.
        self._constants = {
            str(name): table[name].mode().get(0, np.nan) for name in table if name not in dataset.columns
        }
        scores = self._compute_log_densities(table)
        self._unsupported_score = scores[np.isfinite(scores)].min() - math.log(len(table))
        self.labels_ = self._compute_probabilities(table).argmax(axis=1)
        missing_codes = {
            name: list(map(float, column_codes))
            for name, column_codes in zip(dataset.columns, dataset.missing_codes, strict=False)
        }
        numbers = _encode_categoricals(table)
        values = numbers.mask(table.isin(missing_codes)).to_numpy(float)[dataset.input_indices]
        moments = [
            _compute_weighted_moments(values, memberships) for memberships in grouped.memberships.T[1:]
        ]
        self.means_, self.covariances_ = map(np.array, zip(*moments, strict=True))
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return each row's label, (n,)."""
        return self.fit(X).labels_

    def predict(self, X: Any) -> np.ndarray:
        """Return the label of each row's most probable group, (n,)."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each group, (n, n_components_), given that the row is not an outlier."""
        return self._compute_probabilities(self._validate_input(X))

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log density, (n,), or its log probability in discrete columns.

        A row outside the support, such as 0 on a log scale, gets the lowest score of the n training rows minus ln n.
        """
        scores = self._compute_log_densities(self._validate_input(X))
        return np.where(np.isfinite(scores), scores, self._unsupported_score)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """Return -2 log likelihood + parameters ln n on `X`. Smaller is better."""
        scores = self.score_samples(X)
        penalty = count_free_parameters(self._grouping.mixture) * math.log(len(scores))
        return -2 * float(scores.sum()) + penalty

    def aic(self, X: Any) -> float:
        """Return -2 log likelihood + 2 parameters on `X`. Smaller is better."""
        return -2 * float(self.score_samples(X).sum()) + 2 * count_free_parameters(self._grouping.mixture)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
        """Return random rows (n_samples, n_features_in_) from the groups, without outliers, and their labels.

        The rows are a DataFrame if a column was categorical, else an array.
        """
        check_is_fitted(self)
        if n_samples < 1:
            raise ValueError(f"n_samples must be at least 1, not {n_samples}.")
        groups, mixture = np.array(self._grouping.groups), self._grouping.mixture
        mixture = replace(mixture, weights=mixture.weights * (groups > 0))
        values, components = mixture.sample_values(np.random.default_rng(self._draw_seed()), n_samples)
        table = pd.DataFrame(values, columns=list(self._columns))
        for name, labels in zip(self._columns, self._categories, strict=False):
            if labels and (dtype := self._categorical_dtypes.get(name)):
                originals = {format_cell(category): category for category in dtype.categories}
                table[name] = [originals[labels[int(code)]] for code in table[name]]
            elif labels:
                table[name] = np.array(labels, float)[table[name].astype(int)]
        table = table.assign(**self._constants)[self._input_names].astype(self._categorical_dtypes)
        return table if self._categorical_dtypes else table.to_numpy(float), groups[components] - 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "comparison_"}

    def _draw_seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _validate_input(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Return `X` with named columns: floats, except where the training column was categorical."""
        if not reset:
            check_is_fitted(self)
        labeled_columns = {}  # by index
        if isinstance(X, pd.DataFrame):
            is_labeled = [
                isinstance(dtype, pd.CategoricalDtype) if reset else name in self._categorical_dtypes
                for name, dtype in zip(X if reset else self._input_names, X.dtypes, strict=False)
            ]
            labeled_columns = {j: X.iloc[:, j].array for j in np.flatnonzero(is_labeled).tolist()}
            X = X.copy(deep=False)
            for j in labeled_columns:
                X.isetitem(j, 0.0)
        values = validate_data(
            self,
            X,
            reset=reset,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=1 + reset,
        )
        if reset:
            names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(values.shape[1])])
            self._input_names = list(names)
            self._categorical_dtypes = {names[j]: column.dtype for j, column in labeled_columns.items()}
        table = pd.DataFrame(values, columns=self._input_names)
        for j, column in labeled_columns.items():
            table.isetitem(j, column)
        return table

    def _compute_log_densities(self, table: pd.DataFrame) -> np.ndarray:
        rows = Rows.from_values(self._parse_rows(table).values)
        scores = compute_log_densities(rows, self._grouping.mixture)[0]
        return np.where(scores > LOG_IMPOSSIBLE / 2, scores, -np.inf)

    def _parse_rows(self, table: pd.DataFrame) -> NewRows:
        return read_new_rows(table, self._columns, self._categories, missing_codes=self._missing_codes)

    def _compute_probabilities(self, table: pd.DataFrame) -> np.ndarray:
        rows = assign_intervals(self._intervals, self._parse_rows(table))
        probabilities = predict_memberships(rows, self._grouping, allow_outliers=False)[:, 1:]
        return np.where(np.isnan(probabilities), self.weights_, probabilities)


def _encode_categoricals(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with each categorical column as floats: its values if they are numbers, else their indices."""
    numbers = table.copy(deep=False)
    for name, column in table.select_dtypes("category").items():
        is_numeric = pd.api.types.is_numeric_dtype(column.cat.categories)
        numbers[name] = column.astype(float) if is_numeric else column.cat.codes.where(column.notna())
    return numbers


def _compute_weighted_moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean (d,) and pairwise-complete covariance (d, d) of `values` (n, d) under `weights` (n,)."""
    is_observed = ~np.isnan(values)
    mean = weights @ np.nan_to_num(values) / (weights @ is_observed)
    deviations = np.nan_to_num(values - mean)
    return mean, (deviations.T * weights) @ deviations / ((is_observed.T * weights) @ is_observed)
