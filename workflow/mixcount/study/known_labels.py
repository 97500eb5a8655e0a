"""Simulated measurements whose group is known on some rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixcount.study.continuous import Rng, simulate_measurements
from mixcount.study.design import SimulationFamily
from mixcount.study.sample import LabeledSample

_MIN_LABELED_ROWS = 3  # of a labeled group


def simulate_known_labels(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return measurements with a column `known`, which names 5 to 30% of the rows of all groups, or of only some."""
    sample = simulate_measurements(rng, family, k, n, d)
    label_count = k if rng.random() < 0.3 else int(rng.integers(1, k + 1))
    known, fraction = np.full(n, "", object), rng.uniform(0.05, 0.3)
    for group in rng.choice(k, label_count, replace=False):
        indices = np.flatnonzero(sample.labels == group)
        known[indices[: max(round(fraction * len(indices)), _MIN_LABELED_ROWS)]] = f"group {group + 1}"
    table = pd.DataFrame(sample.values).add_prefix("x")
    return replace(
        sample,
        settings=sample.settings | {"unlabelled groups": k - label_count},
        table=table.assign(known=known),
        extra_options={"column": list(table.columns), "label": "known"},
    )
