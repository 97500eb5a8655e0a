"""Simulate a sample from one of the families that docs/study.md describes."""

import zlib
from dataclasses import replace

import numpy as np
import pandas as pd

from mixcount.study import geometries, observations, regressions
from mixcount.study.continuous import sample_log_uniform, simulate_measurements
from mixcount.study.design import FAMILIES
from mixcount.study.discrete import (
    simulate_close_counts,
    simulate_counts,
    simulate_responses,
    simulate_uniform_integers,
    simulate_zero_inflated,
)
from mixcount.study.known_labels import simulate_known_labels
from mixcount.study.sample import LabeledSample

_SIMULATORS = {
    "measurements": simulate_measurements,
    "counts": simulate_counts,
    "answers": simulate_responses,
    "uniform integers": simulate_uniform_integers,
    "close counts": simulate_close_counts,
    "zero-inflated": simulate_zero_inflated,
    "scattered": geometries.simulate_scattered,
    "rare": geometries.simulate_rare,
    "contaminated": geometries.simulate_contaminated,
    "curved": geometries.simulate_curved,
    "angles": observations.simulate_angles,
    "successes": observations.simulate_successes,
    "measurement errors": observations.simulate_measurement_errors,
    "censored or truncated": observations.simulate_censored_or_truncated,
    "mixed columns": observations.simulate_mixed_columns,
    "items": observations.simulate_items,
    "regressions": regressions.simulate_regressions,
    "trajectories": regressions.simulate_trajectories,
    "repeated measures": regressions.simulate_repeated_measures,
    "known labels": simulate_known_labels,
}
_CATEGORY_NAMES = np.array(["north", "east", "south", "west"])


def simulate(name: str, seed: int, replicate: int) -> LabeledSample:
    """Return one sample of the family `name`, with shuffled rows. It depends only on the three arguments."""
    family = FAMILIES[name]
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed, replicate])
    k = int(rng.integers(family.min_k, family.max_k + 1))
    if family.is_row_count_log_uniform:
        row_count = round(sample_log_uniform(rng, *family.row_counts))
    else:
        row_count = int(rng.choice(family.row_counts))
    column_count = int(rng.choice(family.column_counts))
    sample = _SIMULATORS[family.simulator or family.kind](rng, family, k, row_count, column_count)
    order = rng.permutation(len(sample.labels))
    values = sample.values[order]
    table = None if sample.table is None else sample.table.iloc[order].reset_index(drop=True)
    if sample.settings.get("shape") == "categories":
        table = _decode_categories(values)
    return replace(sample, values=values, labels=sample.labels[order], kind=family.kind, table=table)


def _decode_categories(codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(_CATEGORY_NAMES[codes.astype(int)]).add_prefix("question ")
