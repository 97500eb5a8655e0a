"""Fit the calibration model to datasets whose groups are known, by penalized maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mixcount.selection.calibration import CalibrationModel

NETWORK_COUNT = 4  # whose scores are averaged, since one network's answers depend on its seed
HIDDEN_UNIT_COUNT = 20  # of each network
BATCH_COUNT = 20
EPOCH_COUNT = 10
LEARNING_RATE = 0.01
RIDGE_PENALTY = 0.04  # on the hidden layer, against a loss that is averaged over the tasks
LINEAR_RIDGE_PENALTY = 0.1
# The few features of the likelihood and of the dataset are penalized less than the many of the geometry.
WEAK_PENALTY_FACTOR = 0.1
_LIKELIHOOD_PREFIXES = ("k_", "score_", "bic_", "base_bic", "merge_penalty", "univariate_", "categorical_")
_DATASET_PREFIXES = ("row_count", "column_count", "shape_gain", "uniform_", "competing_k", "best_component")
WEAKLY_PENALIZED_PREFIXES = (*_LIKELIHOOD_PREFIXES, *_DATASET_PREFIXES, "is_", "group_count")
PARTITION_LOSS_WEIGHT = 0.5  # of choosing the best partition at the true K, against 1 for choosing that K
RAND_TEMPERATURE = 0.08  # a partition whose adjusted Rand index is this much lower gets 1 / e of the target
ADAM_DECAY_RATES = (0.9, 0.99)


@dataclass(frozen=True)
class TrainingTask:
    """The C candidates of one dataset, beside the truth."""

    features: dict[str, np.ndarray]  # (C,) each
    k_values: np.ndarray  # (C,)
    rand_indices: np.ndarray  # (C,) adjusted, against the true groups
    true_k: int
    weight: float = 1.0


class TaskBatch:
    """The standardized features `z` (N, F) of all N candidates of some tasks, and the gradient of their loss."""

    def __init__(self, tasks: Sequence[TrainingTask], model: CalibrationModel) -> None:
        self.z = np.vstack([model.standardize_features(task.features) for task in tasks], dtype=np.float32)
        counts = np.array([len(task.k_values) for task in tasks])
        weights = np.array([task.weight for task in tasks])
        self._offsets = np.cumsum(counts) - counts
        self._task_indices = np.repeat(np.arange(len(tasks)), counts)
        self._weights = (weights / weights.sum())[self._task_indices]
        self._has_several_classes = np.array([task.true_k > 1 for task in tasks])[self._task_indices]
        self._wrong_k_offsets = np.concatenate(
            [np.where(task.k_values == task.true_k, 0.0, -np.inf) for task in tasks]
        )
        target_scores = np.concatenate([task.rand_indices for task in tasks]) / RAND_TEMPERATURE
        self._targets = self._compute_softmax(target_scores)
        self._targets_at_true_k = self._compute_softmax(target_scores + self._wrong_k_offsets)

    def compute_gradient(self, scores: np.ndarray) -> np.ndarray:
        """Return the gradient (N, 2) of the mean loss in `scores` (N, 2), which are the model's and an auxiliary one.

        With targets t proportional to exp(adjusted Rand index / `RAND_TEMPERATURE`), a task's loss is

            -ln P(true K) - PARTITION_LOSS_WEIGHT sum_c t(c | true K) ln P(c | true K) - sum_c t(c) ln Q(c)

        Q is the softmax of the auxiliary scores. It is discarded, but teaches the hidden units from every candidate.
        """
        score, auxiliary_score = scores.T.astype(float)
        at_true_k = self._compute_softmax(score + self._wrong_k_offsets)
        residuals = self._compute_softmax(score) - at_true_k
        residuals += PARTITION_LOSS_WEIGHT * (at_true_k - self._targets_at_true_k)
        auxiliary_residuals = self._compute_softmax(auxiliary_score) - self._targets
        auxiliary_residuals *= self._has_several_classes
        gradient = np.column_stack([residuals, auxiliary_residuals]) * self._weights[:, None]
        return gradient.round(12).astype(np.float32)  # subnormal numbers would slow the products

    def _compute_softmax(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - np.maximum.reduceat(scores, self._offsets)[self._task_indices])
        return odds / np.add.reduceat(odds, self._offsets)[self._task_indices]


def fit_calibration(tasks: Sequence[TrainingTask], seed: int) -> CalibrationModel:
    """Return the average of `NETWORK_COUNT` networks, fitted to the tasks that have a candidate with the true K."""
    tasks = [task for task in tasks if task.true_k in task.k_values]
    names, rng = tuple(tasks[0].features), np.random.default_rng(seed)
    columns = (np.concatenate([task.features[name] for task in tasks]).astype(float) for name in names)
    observed = (column[~np.isnan(column)] for column in columns)
    center, sds = np.array([(each.mean(), each.std()) if len(each) else (0, 0) for each in observed]).T
    penalty_factors = _compute_penalty_factors(tasks, names)
    is_variable = sds > 1e-6
    model = CalibrationModel(names, center, np.where(is_variable, sds, 1.0), *np.empty((4, 0)))
    index_sets = np.array_split(rng.permutation(len(tasks)), min(BATCH_COUNT, len(tasks)))
    batches = [TaskBatch([tasks[index] for index in indices], model) for indices in index_sets]
    networks = [_fit_network(batches, penalty_factors, rng) for _ in range(NETWORK_COUNT)]
    linear, hidden, bias, output = zip(*networks, strict=True)
    return replace(
        model,
        linear=np.mean(linear, axis=0)[:, 0],
        # Training leaves the weights of a constant feature at their random initial values.
        hidden=np.hstack(hidden).round(3) * is_variable[:, None],
        bias=np.concatenate(bias),
        output=np.vstack(output)[:, 0] / NETWORK_COUNT,
    )


def _compute_penalty_factors(tasks: Sequence[TrainingTask], names: tuple[str, ...]) -> np.ndarray:
    """Return the factor (F, 1) on each feature's penalty. Like its gradient, it is small for a rare feature."""
    has_feature = [[not np.isnan(task.features[name][0]) for name in names] for task in tasks]
    coverage = np.average(has_feature, axis=0, weights=[task.weight for task in tasks])
    factors = [WEAK_PENALTY_FACTOR if name.startswith(WEAKLY_PENALIZED_PREFIXES) else 1.0 for name in names]
    return (coverage * factors).astype(np.float32)[:, None]


def _fit_network(
    batches: list[TaskBatch], penalty_factors: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return `linear` (F, 2), `hidden` (F, H), `bias` (H,) and `output` (H, 2), by Adam (Kingma and Ba 2015)."""
    feature_count, step_count = batches[0].z.shape[1], EPOCH_COUNT * len(batches)
    parameters = [
        np.zeros((feature_count, 2), np.float32),
        rng.normal(0, 0.5 / np.sqrt(feature_count), (feature_count, HIDDEN_UNIT_COUNT)).astype(np.float32),
        np.zeros(HIDDEN_UNIT_COUNT, np.float32),
        rng.normal(0, 0.1, (HIDDEN_UNIT_COUNT, 2)).astype(np.float32),
    ]
    linear, hidden, bias, output = parameters
    moments = [np.zeros((2, *part.shape), np.float32) for part in parameters]
    batch_indices = np.concatenate([rng.permutation(len(batches)) for _ in range(EPOCH_COUNT)])
    for step, batch in enumerate((batches[index] for index in batch_indices), start=1):
        products = batch.z @ np.hstack([linear, hidden])
        activations = np.maximum(products[:, 2:] + bias, 0)
        score_gradient = batch.compute_gradient(products[:, :2] + activations @ output)
        unit_gradient = (activations > 0) * (score_gradient @ output.T)
        input_gradient = batch.z.T @ np.hstack([score_gradient, unit_gradient])
        gradients = (
            input_gradient[:, :2] + LINEAR_RIDGE_PENALTY * penalty_factors * linear,
            input_gradient[:, 2:] + RIDGE_PENALTY * penalty_factors * hidden,
            unit_gradient.sum(axis=0),
            activations.T @ score_gradient + RIDGE_PENALTY * output,
        )
        rate = LEARNING_RATE * min(1.0, 1.5 * (1 - step / step_count) + 0.01)
        for parameter, gradient, moment in zip(parameters, gradients, moments, strict=True):
            parameter -= rate * compute_adam_step(gradient, moment, step)
    return parameters


def compute_adam_step(gradient: np.ndarray, moments: np.ndarray, step: int) -> np.ndarray:
    """Update the running `moments` (2, ...) of the gradient, and return the step for a learning rate of 1."""
    corrected = []
    for moment, decay, value in zip(moments, ADAM_DECAY_RATES, (gradient, gradient**2), strict=True):
        moment += (1 - decay) * (value - moment)
        corrected.append(moment / (1 - decay**step))
    return corrected[0] / (np.sqrt(corrected[1]) + 1e-6)
