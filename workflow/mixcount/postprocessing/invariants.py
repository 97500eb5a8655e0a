"""Invariants of a grouped mixture's output tables, checked against each other and the data."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mixcount.postprocessing import tables
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.groups import is_probability
from mixcount.storage.tables import Columns, format_parameter_name

TOLERANCE = 1e-6
_PROPORTION_COLUMNS = ("share", "sensitivity", "specificity", "p_value")


def find_violations(grouped: GroupedMixture, allow_empty_groups: bool = False) -> list[str]:
    """Return a message for each violated invariant in the tables of groups, memberships, cut-offs and shares.

    Set `allow_empty_groups` if the user chose K, or if the fit counts components.
    """
    groups = tables.build_group_columns(grouped)
    memberships = tables.build_membership_columns(grouped)
    checks: list[tuple[str, ArrayLike]] = [
        *_check_estimates("groups", groups),
        *_check_estimates("cutoffs", tables.build_cutoff_columns(grouped)),
        *_check_estimates("shares", tables.build_share_columns(grouped)),
        *_check_moments(grouped, groups),
    ]
    assignments = np.ma.compressed(memberships["group"]).astype(int)
    sizes = np.bincount(assignments, grouped.rows.weights, grouped.k + 1)[1:]
    probabilities = sum(np.ma.compressed(memberships[f"p_{group}"]) for group in groups["group"])
    outlier_share = grouped.outliers.share.value if grouped.outliers else 0.0
    checks += [
        ("groups: the shares do not add up to 1", abs(groups["share"].sum() + outlier_share - 1) > TOLERANCE),
        ("groups: size differs from the memberships", abs(groups["size"] - sizes) > 0.01),
        ("groups: a group is empty", (sizes == 0) & (not allow_empty_groups)),
        ("memberships: the probabilities exceed 1", ~(probabilities <= 1 + 1e-4 * grouped.k)),
    ]
    return [
        f"{message} (index {np.flatnonzero(is_violated)[:5].tolist()})"
        for message, is_violated in checks
        if np.any(is_violated)
    ]


def _get_estimate(columns: Columns, name: str) -> np.ndarray:
    """Return the values and the bounds of their intervals (3, rows), with NaN where missing."""
    missing = np.full(len(columns[name]), np.nan)
    fields = [columns.get(name + suffix, missing) for suffix in ("", "_low", "_high")]
    return np.array([np.ma.filled(np.ma.asarray(field, float), np.nan) for field in fields])


def _check_estimates(table: str, columns: Columns) -> Iterator[tuple[str, np.ndarray]]:
    for name in columns:
        if f"{name}_low" not in columns and name not in _PROPORTION_COLUMNS:
            continue
        value, low, high = estimate = _get_estimate(columns, name)
        yield f"{table}: {name} is infinite", np.isinf(estimate).any(axis=0)
        yield f"{table}: {name} lies outside its interval", (value < low) | (value > high)
        if name in _PROPORTION_COLUMNS or is_probability(name):
            yield f"{table}: {name} is not in [0, 1]", (abs(estimate - 0.5) > 0.5 + TOLERANCE).any(axis=0)


def _check_moments(grouped: GroupedMixture, groups: Columns) -> Iterator[tuple[str, np.ndarray]]:
    dataset = grouped.dataset
    is_unbounded = dataset.truncated is not None or (
        dataset.has_explicit_limits and _has_censored_cells(grouped)
    )
    for column, values in enumerate(dataset.values.T):
        mean_name, sd_name = (format_parameter_name(name, column, dataset.columns) for name in ("mean", "sd"))
        if mean_name not in groups:
            continue
        mean, sd = _get_estimate(groups, mean_name), _get_estimate(groups, sd_name)
        minimum, maximum = np.nanmin(values), np.nanmax(values)
        width = maximum - min(minimum, 0) if is_unbounded else maximum - minimum
        margin = (is_unbounded + TOLERANCE) * width
        is_outside = (mean[0] < minimum - margin) | (mean[0] > maximum + margin)
        yield f"groups: {mean_name} lies outside the data's range", is_outside
        yield f"groups: {mean_name} is negative for positive data", (mean < 0).any(axis=0) & (minimum >= 0)
        yield f"groups: {sd_name} is negative", (sd < 0).any(axis=0)
        yield f"groups: {sd_name} exceeds the data's range", sd[0] > width + 2 * margin
        if grouped.distribution.get_part(column).is_continuous:
            resolution = max(dataset.step[column], dataset.compute_median_error(column)) / 6
            is_precise = (sd[1] > 0) & (sd[2] < resolution)
            yield f"groups: {sd_name} is precise below the data's resolution", is_precise


def _has_censored_cells(grouped: GroupedMixture) -> bool:
    rows = grouped.rows
    return grouped.dataset.censored is not None or bool((np.isinf(rows.lower) != np.isinf(rows.upper)).any())
