"""The assignment of colors to fits."""

from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.report.colors import BUILTIN_FIT_COLORS, assign_fit_colors


@settings(derandomize=True)
@given(st.lists(st.text(), unique=True, max_size=7), st.text())
def test_fit_colors_are_distinct_and_stable_when_a_label_is_added(labels, new_label):
    before = assign_fit_colors([*BUILTIN_FIT_COLORS, *labels])
    assert len(set(before.values())) == len(before)
    assert before.items() <= assign_fit_colors([*labels, new_label, *BUILTIN_FIT_COLORS]).items()
