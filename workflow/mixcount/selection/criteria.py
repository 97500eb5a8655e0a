"""Information criteria."""

import math

import numpy as np

from mixcount.interface.criteria import Criterion
from mixcount.model.mixture import UniformNoise
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.scored_grouping import ScoredGrouping
from mixcount.selection.search_data import SearchData


class CriteriaCalculator:
    """Extends fits to `data.rows` to all `n` observations, with a component for each point mass and the outliers."""

    def __init__(self, data: SearchData) -> None:
        self.data = data
        fixed_sizes = [*data.point_masses.values(), *([data.outliers.n] if len(data.outliers) else [])]
        self.n = data.rows.n + sum(fixed_sizes)
        self._fixed_count = self._fixed_parameter_count = len(fixed_sizes)
        self._offset = data.density_offset
        self._offset += sum(size * math.log(size / self.n) for size in (data.rows.n, *fixed_sizes))
        if len(outliers := data.outliers):
            noise = UniformNoise.from_rows(data.rows + outliers)
            log_densities = noise.compute_log_density(outliers) - outliers.compute_log_widths()
            self._offset += float(log_densities @ outliers.weights)
            self._fixed_parameter_count += 2 * len(noise.low)

    def compute_criteria(
        self, fit: FittedModel, group_count: int | None = None, score: float | None = None
    ) -> Criterion:
        """Return the criteria of `fit`, with the `group_count` that it represents and the `score` of that count."""
        responsibilities, n = fit.optimum.weighted_responsibilities, self.n
        component_count = len(responsibilities) + self._fixed_count
        log_probabilities = np.log(responsibilities / self.data.rows.weights + 1e-300)
        entropy = -float(np.vdot(responsibilities, log_probabilities))
        log_likelihood = fit.optimum.log_likelihood + self._offset
        parameter_count = fit.parameter_count + self._fixed_parameter_count
        bic = 2 * log_likelihood - parameter_count * math.log(n)
        return Criterion(
            model=fit.model.label,
            distribution=fit.model.name,
            k=fit.k,
            groups=group_count,
            log_likelihood=log_likelihood,
            parameters=parameter_count,
            aic=2 * (log_likelihood - parameter_count),
            bic=bic,
            icl=bic - 2 * entropy,
            entropy=1 - entropy / (n * math.log(component_count)) if component_count > 1 else 1.0,
            smallest=min([float(fit.sizes.min()), *self.data.point_masses.values()]),
            score=score,
            converged=fit.is_converged,
        )


def tabulate_criteria(
    fits: list[FittedModel], scored_by_k: dict[int, ScoredGrouping], data: SearchData
) -> list[Criterion]:
    """Return a row for each of `fits`. The row of a fit that represents a number of groups has it and its score."""
    calculator = CriteriaCalculator(data)
    ranked = sorted(scored_by_k.items(), key=lambda item: item[1].score)
    represented = {scored.fit: (k, scored.score) for k, scored in ranked}
    rows = [calculator.compute_criteria(fit, *represented.get(fit, (None, None))) for fit in fits]
    return sorted(rows, key=lambda row: (row.k, -row.bic))
