"""Rows nested in samples: the shares of each sample, and conditions compared with the sample as the unit."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixcount.postprocessing.estimates import compute_critical_value
from mixcount.postprocessing.shares import Shares
from mixcount.postprocessing.wald import NormalEstimate
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.schema import Estimate

_MIN_GAMMA_SHAPE = 0.2


class SampleCells(NamedTuple):
    """The L combinations of a sample and a level of --share-by that occur: the samples, unless one has two levels."""

    dataset: Dataset  # with the cells as its levels
    samples: np.ndarray  # (L,)
    conditions: np.ndarray  # (L,) as in `Dataset.levels`
    condition_names: tuple[str, ...]

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> SampleCells:
        """Return the cells of a dataset with --sample-id."""
        [column] = dataset.get_structural_columns("sample_id")
        levels = np.full(len(column.values), -1) if dataset.levels is None else dataset.levels
        level_count = len(dataset.level_names) + 1
        pair_codes, cells = np.unique(column.codes * level_count + levels + 1, return_inverse=True)
        samples, conditions = np.divmod(pair_codes, level_count)
        names = [column.labels[sample] for sample in samples]
        if len(names) > len(column.labels):
            condition_names = ("missing", *dataset.level_names)
            names = [f"{name}, {condition_names[code]}" for name, code in zip(names, conditions, strict=True)]
        by_cell = replace(
            dataset, levels=cells, level_names=tuple(names), share_by=dataset.share_by or column.name
        )
        return cls(by_cell, samples, conditions - 1, dataset.level_names)

    def draw_factors(self, rng: np.random.Generator, replicate_count: int) -> np.ndarray:
        """Return the cluster bootstrap's factors (B, L) for the row weights, which are gamma for each of S samples.

        With shape a, a weighted mean has the variance s^2 (S - 1) / (S (S a + 1)). The shape is chosen to give it the
        width of Student's interval.
        """
        count, confidence = int(self.samples.max()) + 1, self.dataset.confidence
        inflation = (compute_critical_value(confidence, count - 1) / compute_critical_value(confidence)) ** 2
        shape = max(((count - 1) / inflation - 1) / count, _MIN_GAMMA_SHAPE)
        factors = rng.gamma(shape, size=(replicate_count, count)).clip(1e-6)
        return (factors / factors.mean(axis=1, keepdims=True))[:, self.samples]


def compare_conditions(cells: SampleCells, by_cell: Shares) -> Shares:
    """Return each condition's mean of its samples' shares, with Student's interval, and the test of their equality."""
    has_condition = cells.conditions >= 0
    rows = [groups + by_cell.outliers[index : index + 1] for index, groups in enumerate(by_cell.shares)]
    proportions = np.array([[share.value for share in row] for row in rows])[has_condition]
    conditions, k = cells.conditions[has_condition], len(by_cell.shares[0])
    estimates = [
        _estimate_mean(proportions[conditions == code], cells.dataset.confidence)
        for code in range(len(cells.condition_names))
    ]
    statistic, numerator, denominator, p_value = compute_pillai_test(
        np.arcsin(np.sqrt(proportions[:, : k if k > 1 else 0].clip(0, 1))),
        conditions,
        cells.samples[has_condition],
    )
    return Shares(
        levels=cells.condition_names,
        sizes=np.bincount(conditions, np.array(by_cell.sizes)[has_condition]).tolist(),
        shares=[row[:k] for row in estimates],
        outliers=[row[k] for row in estimates if by_cell.outliers],
        statistic=statistic,
        degrees_of_freedom=numerator,
        p_value=p_value,
        method="F between samples",
        denominator_degrees_of_freedom=denominator,
    )


def _estimate_mean(proportions: np.ndarray, confidence: float) -> list[Estimate]:
    """Return the mean of `proportions` (S, G), without an interval if S is 1."""
    count, residuals = len(proportions), proportions - proportions.mean(axis=0)
    covariance = residuals.T @ residuals / (count * max(count - 1, 1))
    return NormalEstimate(proportions.mean(axis=0), covariance, count - 1).build_estimates(confidence, 0, 1)


def compute_pillai_test(
    responses: np.ndarray, conditions: np.ndarray, samples: np.ndarray
) -> tuple[float, int, int, float]:
    """Return F, its two degrees of freedom and the p-value of a MANOVA of `responses` (L, K) on `conditions` (L,).

    If most of the `samples` (L,) have several conditions, they are blocks; otherwise each must be an independent unit,
    so only a sample's first cell is used. The responses are reduced to as many principal components as the residual
    degrees of freedom support, which keeps the test exact (Läuter 1996). With too few samples the p-value is NaN.
    """
    from scipy.special import fdtrc

    _, first_cells, cell_counts = np.unique(samples, return_index=True, return_counts=True)
    blocks = samples
    if (cell_counts > 1).mean() <= 0.5:
        responses, conditions = responses[first_cells], conditions[first_cells]
        blocks = np.zeros(len(first_cells), np.int64)
    indicators = np.equal.outer(blocks, np.unique(blocks)).astype(float)

    def compute_residual_basis(matrix: np.ndarray) -> np.ndarray:
        residuals = matrix - indicators @ (indicators.T @ matrix / indicators.sum(axis=0)[:, None])
        basis, singular_values, _ = np.linalg.svd(residuals, full_matrices=False)
        return basis[:, singular_values > 1e-9]

    effects = compute_residual_basis(np.equal.outer(conditions, np.unique(conditions)).astype(float))
    effect_count = effects.shape[1]
    residual_count = len(responses) - indicators.shape[1] - effect_count
    components = compute_residual_basis(responses)[
        :, : min(responses.shape[1] - 1, max(residual_count // 2, 1))
    ]
    rank = min(effect_count, components.shape[1])
    if residual_count < 1 or not rank:
        return math.nan, 0, 0, math.nan
    trace = float(((effects.T @ components) ** 2).sum())
    numerator, denominator = (
        effect_count * components.shape[1],
        rank * (residual_count - components.shape[1] + rank),
    )
    statistic = trace / max(rank - trace, 1e-12) * denominator / numerator
    return statistic, numerator, denominator, float(fdtrc(numerator, denominator, statistic))
