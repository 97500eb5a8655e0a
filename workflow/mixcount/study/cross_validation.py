"""How a calibration model does on labeled samples that it was not fitted to."""

import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixcount.formatting import align_columns
from mixcount.postprocessing.k_distribution import compute_credible_set, find_mode
from mixcount.selection.calibration import CalibrationModel, compute_k_probabilities
from mixcount.selection.training import TrainingTask, fit_calibration
from mixcount.study.training_set import TrainingSample

FOLD_COUNT = 5
CONFIDENT_PROBABILITY = 0.8


def cross_validate(
    samples: Sequence[TrainingSample], tasks: Sequence[TrainingTask], seed: int
) -> pd.DataFrame:
    """Return a row for each sample, scored by a model that was fitted without any sample of its family."""
    families = sorted({sample.family for sample in samples}, key=lambda family: zlib.crc32(family.encode()))
    fold_by_family = {family: rank % FOLD_COUNT for rank, family in enumerate(families)}
    folds = [fold_by_family[sample.family] for sample in samples]
    models = {
        held_out: fit_calibration(
            [task for task, fold in zip(tasks, folds, strict=True) if fold != held_out], seed
        )
        for held_out in set(folds)
    }
    return pd.DataFrame(
        {"name": sample.name, "origin": sample.origin, "columns": sample.sample.values.shape[1]}
        | score_task(task, models[fold])
        for sample, task, fold in zip(samples, tasks, folds, strict=True)
    )


def score_task(task: TrainingTask, model: CalibrationModel) -> dict[str, float]:
    """Return the verdict that `model` gives, and the adjusted Rand index of its partition at that K and the true K."""
    probabilities = model.compute_probabilities(task.features)
    support = dict(enumerate(compute_k_probabilities(task.k_values, probabilities).tolist()))
    k, plausible = find_mode(support), compute_credible_set(support)
    rand_by_k = {task.k_values[index]: task.rand_indices[index] for index in np.argsort(probabilities)}
    return {
        "true_k": task.true_k,
        "k": k,
        "probability": support[k],
        "true_k_probability": support.get(task.true_k, 0.0),
        "covers": task.true_k in plausible,
        "set_size": len(plausible),
        "rand": rand_by_k[k],
        "rand_at_true_k": rand_by_k.get(task.true_k, 0.0),
    }


def format_scores(scores: pd.DataFrame) -> str:
    """Return a text table that summarizes the rows of `cross_validate` by origin."""
    lines = [["samples", "K right", "set holds K", "values in it", "right if 80% or more", "Rand index"]]
    for origin, rows in scores.groupby("origin", sort=False):
        is_right, is_confident = rows["k"] == rows["true_k"], rows["probability"] >= CONFIDENT_PROBABILITY
        rand_indices = rows["rand"][(rows["true_k"] > 1) & (rows["columns"] > 1)]
        lines.append(
            [
                str(origin),
                f"{is_right.sum()} of {len(rows)}",
                f"{rows['covers'].mean():.0%}",
                f"{rows['set_size'].mean():.1f}",
                f"{is_right[is_confident].sum()} of {is_confident.sum()}",
                f"{rand_indices.mean():.2f}" if len(rand_indices) else "",
            ]
        )
    return "\n".join("  ".join(line) for line in align_columns(lines))
