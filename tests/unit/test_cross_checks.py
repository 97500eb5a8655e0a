"""The rule for which cross-checks run without being requested."""

import pytest

from mixcount.backends.cross_checks import MAX_CROSS_CHECK_DATASETS, get_skip_reason
from mixcount.interface import CrossCheck


@pytest.mark.parametrize(
    ("dataset_count", "value_count", "distribution", "expected_to_run"),
    [
        (MAX_CROSS_CHECK_DATASETS, 1000, "auto", True),
        (MAX_CROSS_CHECK_DATASETS + 1, 10, "auto", False),
        (1, 1001, "auto", False),
        (1000, 10**6, "normal", True),
    ],
)
def test_fast_cross_check_runs_on_small_data_or_if_the_verdict_needs_it(
    dataset_count, value_count, distribution, expected_to_run
):
    cross_check = CrossCheck(quick_values=1000, needed_for={"normal"})
    reason = get_skip_reason(cross_check, dataset_count, value_count, distribution)
    assert (reason is None) == expected_to_run
