"""Tick positions and labels."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.report.figures.axis import Axis, compute_log_ticks, strip_common_affixes


def test_long_labels_lose_their_common_affixes():
    names = [f"Level of {drug} in plasma (mg/L)" for drug in ("aspirin", "folic acid")]
    assert strip_common_affixes(names) == (
        ["aspirin", "folic acid"],
        "Level of \N{HORIZONTAL ELLIPSIS} in plasma (mg/L)",
    )
    assert strip_common_affixes(["item_1", "item_2"]) == (["item_1", "item_2"], "")


@settings(derandomize=True)
@given(st.floats(-1e6, 1e6), st.floats(1, 10), st.integers(-30, 30))
def test_tick_labels_match_their_positions(multiple, width, exponent):
    low = multiple * 10.0**exponent
    axis = Axis.from_limits(low, low + width * 10.0**exponent, "")
    tick_sets = [axis.ticks, compute_log_ticks(10.0**exponent, 10.0 ** (exponent + width))]
    for ticks, tolerance in zip(tick_sets, ({"abs": 10.0**exponent / 1e6}, {"abs": 0}), strict=True):
        assert 1 <= len(ticks) == len(set(ticks.values())) <= 11
        for position, label in ticks.items():
            parsed_value = float(label.replace(",", "").replace("\N{MINUS SIGN}", "-"))
            assert parsed_value == pytest.approx(position, rel=1e-9, **tolerance)
