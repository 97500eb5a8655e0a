"""The accuracy of the vectorizable exp and log."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.numerics import elementary


@numba.njit
def compute_exp_and_log(x, positive):
    return elementary.exp(x), elementary.log(positive)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-600, 700), st.floats(1e-300, 1e300))
def test_exp_and_log_are_accurate_to_twelve_digits(x, positive):
    expected = np.exp(x), np.log(positive)
    assert compute_exp_and_log(x, positive) == pytest.approx(expected, rel=2e-12, abs=0)
