"""Detection of the step to which values were rounded."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from input_data import NORMAL_TABLE, NORMAL_VALUES, load_single_dataset


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    step=st.sampled_from([0.001, 0.1, 0.5, 2, 2.54, 1 / 3, 1e-12, 1e6]),
    sd=st.sampled_from([1, 3, 30, 1000]),
    offset=st.sampled_from([0, 0.37, 1e9]),
    separation=st.sampled_from([0, 10, 1000]),
    sign=st.sampled_from([1, -1]),
    row_count=st.integers(60, 300),
)
def test_the_step_is_detected_in_any_units(step, sd, offset, separation, sign, row_count):
    grid_indices = np.round(sd * (NORMAL_VALUES[:row_count] + separation * (np.arange(row_count) % 2)))
    dataset = load_single_dataset(sign * (grid_indices + offset) * step)
    assert dataset.step[0] == pytest.approx(step, rel=1e-5, abs=0)
    assert dataset.rounded == (np.unique(grid_indices, return_counts=True)[1].max() >= 6)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (np.r_[np.round(NORMAL_VALUES), 0.37, 1.5, -0.95], 1),
        (np.r_[np.round(8 * NORMAL_VALUES) / 2, 0.37, 1.21, -3.3], 0.5),
        ((np.round(3 * NORMAL_VALUES) / 3).round(2), 1 / 3),
        ((np.round(3 * NORMAL_VALUES) * 2.54).round(1), 2.54),
        ((np.round(3 * NORMAL_VALUES) / 10 + 7).astype(np.float32), 0.1),
    ],
)
def test_the_grid_is_detected_despite_off_grid_values_and_limited_precision(values, step):
    dataset = load_single_dataset(values)
    assert (dataset.step[0], dataset.rounded) == (pytest.approx(step, rel=0.01), True)


@pytest.mark.parametrize("group_count", [2, 3, 6])
def test_narrow_clusters_are_not_a_grid(group_count):
    centers = 100.0 * (np.arange(300) % group_count)
    assert load_single_dataset(centers + 0.01 * NORMAL_VALUES).step[0] == 0
    assert load_single_dataset((centers + 0.01 * NORMAL_VALUES).round(2)).step[0] == 0.01
    if group_count <= 3:
        assert load_single_dataset(centers).step[0] == 1


@pytest.mark.parametrize("row_count", [5, 12, 300])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_continuous_values_have_no_step(row_count, offset):
    for column in NORMAL_TABLE.T:
        assert load_single_dataset(column[:row_count] + offset).step[0] == 0


def test_step_and_error_options_determine_whether_values_are_rounded():
    coarse = np.round(2 * NORMAL_VALUES)
    exact, given_step = load_single_dataset(coarse, step=0), load_single_dataset(NORMAL_VALUES, step=0.25)
    assert (exact.step[0], exact.rounded) == (1, False)
    assert (given_step.step[0], given_step.rounded) == (0.25, True)
    assert load_single_dataset({"x": coarse, "e": 0.5}, error="e").rounded
    assert not load_single_dataset({"x": coarse, "e": 3.0}, error="e").rounded
