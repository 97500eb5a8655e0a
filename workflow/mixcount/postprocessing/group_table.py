"""The estimates that describe each group, with their intervals, in the user's units."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from mixcount.formatting import format_list
from mixcount.postprocessing import moments
from mixcount.postprocessing.estimates import (
    EstimateArrays,
    IntervalScale,
    build_estimates,
    compute_critical_value,
)
from mixcount.postprocessing.groups import (
    Group,
    build_incidence_matrix,
    compute_group_medians,
    describe_groups,
    find_point_mass_groups,
    is_probability,
)
from mixcount.postprocessing.intervals import IntervalEstimator
from mixcount.postprocessing.levels import DistinctRows, merge_equal_rows
from mixcount.postprocessing.memberships import compute_memberships
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows
from mixcount.storage.schema import Estimate

ParameterKey = tuple[str, int]  # a parameter's name, and its column


class GroupTable(NamedTuple):
    """The outliers' row and then each group's, with notes on the estimates that are not model-based."""

    rows: list[Group]
    notes: tuple[str, ...]


def build_group_table(
    dataset: Dataset,
    estimator: IntervalEstimator,
    proportions: np.ndarray,
    sizes: np.ndarray,
    with_medians: bool,
) -> GroupTable:
    """Return the table, given the estimated `proportions` and `sizes` (K + 1,) of the outliers and the groups."""
    draws, rows = estimator.fit, Rows.from_dataset(dataset)
    # Rounding makes the proportion of a single group exactly 1.
    incidence = build_incidence_matrix(draws)
    by_mixture = estimator.evaluate(lambda batch: (batch.mixture.weights @ incidence).round(14))
    share_arrays = estimator.summarize(by_mixture, "proportion")
    shares = build_estimates(share_arrays._replace(values=proportions.round(14)), 0, 1)
    size_estimates = build_estimates(estimator.summarize_sizes(sizes), 0, dataset.n)
    summaries = _estimate_parameters(estimator, dataset.period, with_medians, proportions[1:] * rows.n)
    bounds = {key: _get_natural_bounds(key[0]) for key in summaries}

    @cache
    def get_members() -> tuple[DistinctRows, np.ndarray]:
        distinct = merge_equal_rows(dataset, rows)
        return distinct, compute_memberships(distinct.rows, draws)[:, 1:]

    empirical_names: list[str] = []
    unresolved_names: list[str] = []
    for column in [column for name, column in summaries if name == "mean"]:
        mean, sd = summaries["mean", column], summaries["sd", column]
        column_range = moments.find_column_range(dataset, rows, column)
        is_empirical = _flag_extrapolated_moments(dataset, column, column_range, proportions[1:], mean, sd)
        is_empirical &= draws.mixture.distribution.get_part(column).is_continuous and column_range.sd > 0
        if is_empirical.any():
            empirical = moments.estimate_member_moments(
                *get_members(), share_arrays.standard_errors[1:], column, estimator.confidence
            )
            for target, source in zip((*mean, *sd), (*empirical[0], *empirical[1]), strict=True):
                target[..., is_empirical] = source[..., is_empirical]
        is_unresolved = _replace_variance_floor(dataset, estimator, column, sizes[1:], mean, sd)
        empirical_names += _format_group_names(dataset, column, is_empirical & ~is_unresolved)
        unresolved_names += _format_group_names(dataset, column, is_unresolved)
        for key in {("mean", column), ("median", column)} & summaries.keys():
            np.clip(summaries[key].values, *column_range.estimate_bounds, out=summaries[key].values)
            bounds[key] = column_range.interval_bounds
        bounds["sd", column] = 0.0, float(np.ptp(column_range.interval_bounds))
    parameters_by_group: list[dict[ParameterKey, Estimate]] = [{} for _ in proportions]
    for key, summary in summaries.items():
        for group, estimate in enumerate(build_estimates(summary, *bounds[key]), start=1):
            if not math.isnan(estimate.value):
                parameters_by_group[group][key] = estimate
    point_masses = find_point_mass_groups(draws)
    table = [
        Group(
            number=group,
            share=shares[group],
            size=size_estimates[group],
            parameters=parameters_by_group[group],
            point_mass=point_masses.get(group),
            component_count=draws.groups.count(group),
        )
        for group in range(draws.k + 1)
    ]
    return GroupTable(table, _format_notes(empirical_names, unresolved_names, sizes))


def _estimate_parameters(
    estimator: IntervalEstimator, period: float | None, with_medians: bool, sizes: np.ndarray
) -> dict[ParameterKey, EstimateArrays]:
    """Return the estimates (K,) of each parameter. Groups `with_medians` are modeled on a log-like scale."""
    tables = [
        describe_groups(batch, period)
        | ({("median", 0): compute_group_medians(batch)} if with_medians else {})
        for batch in estimator.batches
    ]
    return {
        (name, column): estimator.summarize(
            np.concatenate([table[name, column] for table in tables], dtype=float),
            "log" if with_medians and name in ("mean", "median") else _select_interval_scale(name),
            # Groups may share a spread, and a probability of success depends on the trials of each observation.
            math.inf if name.endswith(("sd", "size", "probability")) else sizes.clip(1),
        )
        for name, column in tables[0]
    }


def _select_interval_scale(name: str) -> IntervalScale:
    if is_probability(name):
        return "proportion"
    return "log" if name.endswith(("sd", "size")) else "linear"


def _get_natural_bounds(name: str) -> tuple[float, float]:
    if is_probability(name):
        return 0.0, 1.0
    return 0.0 if name.endswith("sd") else -math.inf, math.inf


def _flag_extrapolated_moments(
    dataset: Dataset,
    column: int,
    column_range: moments.ColumnRange,
    proportions: np.ndarray,
    mean: EstimateArrays,
    sd: EstimateArrays,
) -> np.ndarray:
    """Return a mask (K,) of the groups whose fitted moments are to be replaced by those of their members.

    A mean that is out of bounds on an open side is not identified by the data, and becomes NaN with its SD.
    """
    lower, upper = column_range.estimate_bounds
    is_out_of_bounds = np.stack([mean.values < lower, mean.values > upper])
    is_unidentified = is_out_of_bounds[list(column_range.is_open)].any(axis=0)
    mean.values[is_unidentified] = sd.values[is_unidentified] = np.nan
    return moments.flag_extrapolated_moments(
        mean.values, sd.values, proportions, column_range, dataset.step[column]
    )


def _replace_variance_floor(
    dataset: Dataset,
    estimator: IntervalEstimator,
    column: int,
    sizes: np.ndarray,
    mean: EstimateArrays,
    sd: EstimateArrays,
) -> np.ndarray:
    """Set an SD or lower bound that is at the variance floor to 0, and return a mask (K,) of the groups with SD 0.

    The floor suppresses the sampling variation of such a group, so its intervals cover the resolution of the data.
    """
    ratios = estimator.summarize(
        estimator.evaluate(lambda batch: moments.compute_floor_ratios(batch, column)), "log"
    )
    sd.intervals[0, ratios.intervals[0] <= moments.FLOOR_TOLERANCE] *= 0
    is_replaced = (ratios.values <= moments.FLOOR_TOLERANCE) & ~np.isnan(sd.values)
    if not is_replaced.any():
        return is_replaced
    resolution = moments.compute_sd_resolution(dataset, column, sizes)
    half_step = dataset.step[column] / 2
    sd.intervals[1, is_replaced] = np.maximum(sd.intervals[1], np.maximum(sd.values, resolution))[is_replaced]
    sd.intervals[0, is_replaced] *= 0
    sd.values[is_replaced] = 0.0
    mean.intervals[0, is_replaced] = np.minimum(mean.intervals[0], mean.values - half_step)[is_replaced]
    mean.intervals[1, is_replaced] = np.maximum(mean.intervals[1], mean.values + half_step)[is_replaced]
    critical_value = compute_critical_value(estimator.confidence)
    for summary in (mean, sd):  # the standard errors that the widened intervals imply
        upper_half_widths = summary.intervals[1] - summary.values
        summary.standard_errors[is_replaced] = upper_half_widths[is_replaced] / critical_value
    return is_replaced


def _format_group_names(dataset: Dataset, column: int, mask: np.ndarray) -> list[str]:
    suffix = f" in {dataset.columns[column]!r}" if len(dataset.columns) > 1 else ""
    return [f"group {index + 1}{suffix}" for index in np.flatnonzero(mask)]


def _format_notes(empirical: list[str], unresolved: list[str], sizes: np.ndarray) -> tuple[str, ...]:
    empty = [f"group {index + 1}" for index in np.flatnonzero(sizes[1:] == 0)]
    templates = {
        "The mean and SD of {} are those of the recorded values, since the fit extrapolates.": empirical,
        "The SD of {} is below the resolution of the data, and is given as 0 with an upper limit.": unresolved,
        "No row is assigned to {}, since another group is more probable for every row.": empty,
    }
    return tuple(template.format(format_list(names)) for template, names in templates.items() if names)
