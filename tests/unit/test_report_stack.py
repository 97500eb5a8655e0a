"""The stacked figure of multiple datasets."""

import numpy as np

from mixcount.report.figures import stack
from plotted_mixtures import (
    TWO_NORMALS,
    get_dot_positions,
    list_texts,
    make_normal_grouping,
    simulate_mixture,
)


def test_datasets_of_one_input_are_stacked_on_one_axis(monkeypatch):
    shifted = [
        simulate_mixture(
            make_normal_grouping([10 + shift, 18 + shift], [0.5, 0.5]), 80, name=f"fish/m{shift}"
        )
        for shift in range(3)
    ]
    assert stack.group_stackable_mixtures([*shifted, simulate_mixture(TWO_NORMALS, 80, name="other")]) == {
        "fish": shifted
    }
    assert {"m0", "m1", "m2", "n = 80"} <= set(list_texts(stack.plot_stack(shifted)))
    monkeypatch.setattr(stack, "MAX_RIDGELINE_DATASETS", 2)
    x, y = get_dot_positions(stack.plot_stack(shifted), 2).T
    assert (np.diff(x) > 0).all() and (np.diff(y) > 0).all() and len(x) == 3
