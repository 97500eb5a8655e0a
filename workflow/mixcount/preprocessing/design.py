"""The design of a regression or of trajectories: its variables, and the model matrix that they give."""

import math
from typing import NamedTuple

import numpy as np


class Design(NamedTuple):
    """The d responses and the predictors, which together are the v variables of a measurement.

    The model matrix has p terms: the intercept, the powers of each numeric predictor, and an indicator for each
    level of a categorical predictor except its first.
    """

    responses: tuple[str, ...]
    predictors: tuple[str, ...]  # the time comes first, if there is one
    degrees: tuple[int, ...]  # of each predictor's polynomial
    levels: tuple[tuple[str, ...], ...]  # of each predictor; empty if it is numeric
    centers: tuple[float, ...]  # (v,)
    scales: tuple[float, ...]  # (v,)
    missing_codes: tuple[tuple[str, ...], ...]  # (v,)
    subject: str = ""  # the column of subjects; "" if each measurement is independent
    has_time: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the responses, and then of the predictors."""
        return (*self.responses, *self.predictors)

    @property
    def categories(self) -> tuple[tuple[str, ...], ...]:
        """The levels of each variable; empty if it is numeric."""
        return ((),) * len(self.responses) + self.levels

    @property
    def terms(self) -> list[str]:
        """The names of the p terms, such as intercept, age, age^2 and sex=male."""
        terms = ["intercept"]
        for name, degree, levels in zip(self.predictors, self.degrees, self.levels, strict=True):
            powers = [name, *(f"{name}^{power}" for power in range(2, degree + 1))]
            terms += [f"{name}={level}" for level in levels[1:]] if levels else powers
        return terms

    def build_matrix(self, measurements: np.ndarray) -> np.ndarray:
        """Return [X, Y] (N, p + d), the terms and responses of `measurements` (N, v), from standardized variables."""
        d = len(self.responses)
        standardized = (measurements - self.centers) / self.scales
        blocks = [np.ones((len(measurements), 1))]
        for index, (degree, levels) in enumerate(zip(self.degrees, self.levels, strict=True), start=d):
            if levels:
                blocks.append(measurements[:, [index]] == np.arange(1, len(levels)))
            else:
                blocks.append(standardized[:, [index]] ** np.arange(1, degree + 1))
        return np.hstack([*blocks, standardized[:, :d]])

    def build_term_conversion(self) -> np.ndarray:
        """Return T (p, p), such that coefficients b of the standardized terms are T b for the terms as recorded."""
        conversion, start = np.eye(len(self.terms)), 1
        for index, (degree, levels) in enumerate(
            zip(self.degrees, self.levels, strict=True), start=len(self.responses)
        ):
            if not levels:  # the binomial expansion of ((x - center) / scale)^power
                center, scale = self.centers[index], self.scales[index]
                term_indices = [0, *range(start, start + degree)]
                for power in range(1, degree + 1):
                    conversion[term_indices[: power + 1], term_indices[power]] = [
                        math.comb(power, j) * (-center / scale) ** (power - j) / scale**j
                        for j in range(power + 1)
                    ]
            start += len(levels) - 1 if levels else degree
        return conversion

    def summarize_subjects(self, measurements: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """Return a row for each of the subjects 0 to m - 1, given the subject (N,) of each of `measurements` (N, v).

        A row has the subject's d mean responses, and then its sufficient statistics: the upper triangle of
        [X, Y]' [X, Y].
        """
        matrix, counts = self.build_matrix(measurements), np.bincount(subjects)
        means = [np.bincount(subjects, y) / counts for y in measurements.T[: len(self.responses)]]
        pairs = zip(*np.triu_indices(matrix.shape[1]), strict=True)
        return np.column_stack(
            [*means, *(np.bincount(subjects, matrix[:, i] * matrix[:, j]) for i, j in pairs)]
        )

    def list_summary_columns(self) -> tuple[str, ...]:
        """Return the names of the columns of `summarize_subjects`."""
        names = [*self.terms, *self.responses]
        pairs = zip(*np.triu_indices(len(names)), strict=True)
        return (*self.responses, *(f"sum({names[i]} * {names[j]})" for i, j in pairs))
