"""The model that gives candidates their probabilities: its formula, its file and its training."""

import numpy as np
import pytest
from scipy.special import softmax

from mixcount import MixcountError
from mixcount.selection.calibration import CalibrationModel, compute_k_probabilities, load_calibration
from mixcount.selection.training import TrainingTask, fit_calibration
from mixcount.study.cross_validation import score_task

MODEL = CalibrationModel(
    ("a", "b"),
    center=np.array([1.0, 0.0]),
    scale=np.array([2.0, 1.0]),
    linear=np.array([0.5, 0.0]),
    hidden=np.array([[0.0], [1.0]]),
    bias=np.array([-1.0]),
    output=np.array([3.0]),
)
FEATURES = {"a": np.array([1.0, 5.0, 101.0]), "b": np.array([2.0, 0.0, 0.0])}


def test_probabilities_follow_the_formula_with_standard_scores_limited_to_five():
    assert MODEL.compute_probabilities(FEATURES) == pytest.approx(softmax([3.0, 1.0, 2.5]))


def test_a_feature_that_does_not_apply_has_no_effect():
    assert MODEL.compute_probabilities(FEATURES | {"a": np.full(3, np.nan)}) == pytest.approx(
        softmax([3.0, 0, 0])
    )


def test_two_percent_of_each_k_move_to_the_next_if_it_has_a_candidate():
    probabilities = compute_k_probabilities(np.array([1, 2, 2, 4]), np.array([0.5, 0.2, 0.1, 0.2]))
    assert probabilities == pytest.approx([0, 0.49, 0.31, 0, 0.2])


def test_the_model_round_trips_through_its_text():
    restored = load_calibration(MODEL.to_text())
    assert restored.compute_probabilities(FEATURES) == pytest.approx(MODEL.compute_probabilities(FEATURES))


@pytest.mark.parametrize(
    "text", ["", "x,y\n1,2\n", MODEL.to_text()[:-20], MODEL.to_text().replace("0.5", "nan")]
)
def test_a_damaged_file_is_refused(text):
    with pytest.raises(MixcountError, match="calibration file"):
        load_calibration(text)


def test_an_unknown_feature_is_named():
    with pytest.raises(MixcountError, match="'b'"):
        MODEL.compute_probabilities({"a": FEATURES["a"]})


def simulate_task(rng):
    """Return a task with one candidate for each K, of which the true one is drawn by a known softmax."""
    signal, k_values = rng.normal(size=4), np.arange(1, 5)
    true_k = rng.choice(k_values, p=softmax(1.5 * signal))
    return TrainingTask({"signal": signal, "noise": rng.normal(size=4)}, k_values, np.ones(4), true_k)


@pytest.mark.parametrize("seed", range(2))
def test_training_recovers_known_probabilities(seed):
    rng = np.random.default_rng(seed)
    model = fit_calibration([simulate_task(rng) for _ in range(1000)], seed)
    tasks = [simulate_task(rng) for _ in range(200)]
    errors = [
        model.compute_probabilities(task.features) - softmax(1.5 * task.features["signal"]) for task in tasks
    ]
    assert np.abs(errors).mean() < 0.04


def test_training_prefers_the_better_partition_at_the_true_k():
    rng = np.random.default_rng(0)
    rand_indices = rng.random((300, 3))
    tasks = [TrainingTask({"quality": each}, np.full(3, 2), each, 2) for each in rand_indices]
    model = fit_calibration(tasks, 0)
    chosen = [score_task(task, model)["rand"] for task in tasks]
    assert np.mean(chosen) == pytest.approx(rand_indices.max(axis=1).mean(), abs=0.01)
