"""Overlapping groups with covariates, outcomes and samples, fitted at a known K without a model search."""

import numpy as np
import pandas as pd
from scipy.special import expit

from fitted_mixtures import fit_from_labels
from mixcount.postprocessing.structural_mixture import get_mixture_class
from monte_carlo import load_dataset

SLOPE = 0.8  # of `dose` on the log odds of group 2; `null` has none
OUTCOME_MEANS = (10.0, 12.0)  # of `score`; `noise` has mean 0 in both groups


def simulate_table(seed, row_count=500, sample_count=None):
    """Return two groups whose means are 2.5 SDs apart. With `sample_count`, all covariates vary by sample only."""
    rng = np.random.default_rng([seed, 22])
    unit_count = sample_count or row_count
    units = np.arange(row_count) % unit_count
    dose, null, share_effect, outcome_effect = rng.normal(size=(4, unit_count))[:, units]
    is_nested = sample_count is not None
    group = (rng.random(row_count) < expit(-0.3 + SLOPE * dose + 0.5 * is_nested * share_effect)).astype(int)
    return pd.DataFrame(
        {
            "x": rng.normal(1.77 * group),
            "y": rng.normal(1.77 * group),
            "dose": dose,
            "null": null,
            "score": rng.normal(np.array(OUTCOME_MEANS)[group], 2),
            "noise": rng.normal(is_nested * outcome_effect * (group - 0.5)),
            "arm": np.array(["a", "b"])[units % 2],
            "unit": units,
            "group": group,
        }
    )


def fit_structural_mixture(table, variant=0, **options):
    """Return the grouped mixture of `table` under the data `options`, initialized at its true groups."""
    dataset = load_dataset(table, **({"column": ["x", "y"]} | options))
    grouping = fit_from_labels(dataset, table["group"].to_numpy()[dataset.input_indices], variant=variant)
    return get_mixture_class(dataset)(dataset, grouping)
