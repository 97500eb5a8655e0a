"""Fit the coefficients of `selection/structural_calibration.py` to simulations, and print their file.

python -m mixcount.study.structural_training
"""

from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import typer
from scipy.optimize import minimize

from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.selection.labeled_selection import search_labeled_models
from mixcount.selection.regression_selection import search_regressions
from mixcount.selection.search_options import SelectionSettings
from mixcount.selection.structural_calibration import KCandidate, ModelKind, compute_k_features
from mixcount.study.families import simulate
from mixcount.study.sample import LabeledSample

# Splitting one population is the worse error, so samples of one get this weight, which doubles its prior odds.
SINGLE_GROUP_WEIGHT = 2.0
RIDGE_PENALTY = 0.5  # the precision of each coefficient's normal prior
# The samples of each family, as multiples of the number of replicates.
SIMULATION_MULTIPLES: dict[ModelKind, dict[str, int]] = {
    "regression": {
        "regressions": 2,
        "overlapping-regressions": 3,
        "small-regressions": 3,
        "misspecified-regressions": 3,
        "single-regressions": 3,
    },
    "trajectory": {
        "trajectories": 2,
        "overlapping-trajectories": 3,
        "small-trajectories": 3,
        "misspecified-trajectories": 3,
        "single-trajectories": 3,
    },
    "repeated": {"repeated-measures": 7, "single-repeated-measures": 7},
    "labels": {"known-labels": 4, "shaped-known-labels": 4},
}
# The means of a few dozen subjects in several columns often have a gap by chance. With these features, more than 5%
# of such single populations would be split.
EXCLUDED_FEATURES = {"repeated": ("log_overlap", "log_overlap_by_parameters_per_row")}


class StructuralTask(NamedTuple):
    """The features (C,) of one sample's candidates, and the mask (C,) of the one with the true K."""

    features: dict[str, np.ndarray]
    is_true_k: np.ndarray
    weight: float


def list_candidates(sample: LabeledSample) -> list[KCandidate]:
    """Return the candidates that a default fit of `sample` has."""
    [dataset] = load_datasets(sample.data, DataOptions(**sample.options))
    search = search_regressions if dataset.design else search_labeled_models
    return search(dataset, SelectionSettings(), np.random.default_rng(1)).list_candidates()


def build_task(candidates: list[KCandidate], true_k: int) -> StructuralTask:
    """Return the training task of a sample with these `candidates`. The largest represents any larger K."""
    k_values = np.array([each.fit.k for each in candidates])
    is_true_k = k_values == min(true_k, k_values[-1])
    return StructuralTask(
        compute_k_features(candidates), is_true_k, SINGLE_GROUP_WEIGHT if true_k == 1 else 1.0
    )


def fit_coefficients(tasks: list[StructuralTask], excluded: tuple[str, ...] = ()) -> dict[str, float]:
    """Return the coefficients with the highest penalized likelihood. Those of the `excluded` features are 0."""
    features = np.vstack([np.column_stack(list(task.features.values())) for task in tasks])
    is_true_k = np.concatenate([task.is_true_k for task in tasks])
    counts = np.array([len(task.is_true_k) for task in tasks])
    weights = np.repeat([task.weight for task in tasks], counts)

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ coefficients
        log_probabilities = logits - np.logaddexp.reduceat(logits, np.cumsum(counts) - counts).repeat(counts)
        loss = RIDGE_PENALTY * (coefficients @ coefficients) / 2 - (weights * is_true_k) @ log_probabilities
        return loss, RIDGE_PENALTY * coefficients + weights * (
            np.exp(log_probabilities) - is_true_k
        ) @ features

    # Neither a deficit nor further parameters may make a K more probable, even beyond the range of the simulations.
    bounds = [
        (0, 0)
        if name in excluded
        else (None, 0 if "deficit" in name or name == "parameters_per_row" else None)
        for name in tasks[0].features
    ]
    optimum = minimize(compute_loss, np.zeros(features.shape[1]), jac=True, bounds=bounds)
    return dict(zip(tasks[0].features, optimum.x.tolist(), strict=True))


def print_coefficients(
    replicates: Annotated[int, typer.Option(min=1, help="Sets of 50 simulated samples.")] = 50,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the simulations.")] = 10**9,
) -> None:
    """Print the coefficients of each kind of model as tab-separated text."""
    table = {}
    for kind, multiples in SIMULATION_MULTIPLES.items():
        samples = (
            simulate(family, seed, replicate)
            for family, multiple in multiples.items()
            for replicate in range(multiple * replicates)
        )
        tasks = [build_task(list_candidates(sample), sample.k) for sample in samples]
        table[kind] = fit_coefficients(tasks, EXCLUDED_FEATURES.get(kind, ()))
    print(pd.DataFrame(table).to_csv(sep="\t", index_label="feature", float_format="%.3f"), end="")


if __name__ == "__main__":
    typer.run(print_coefficients)
