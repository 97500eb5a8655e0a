"""Saving and loading a `Dataset`."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from input_data import load_single_dataset
from mixcount.io.cells import format_cell
from mixcount.storage.datasets import load_dataset, save_dataset


@settings(derandomize=True, max_examples=20, deadline=None)
@given(ids=st.lists(st.text(), min_size=6, max_size=6, unique_by=format_cell), has_ids=st.booleans())
def test_a_dataset_round_trips_with_identical_bytes(tmp_path_factory, ids, has_ids):
    table = {"x": ["<1", 2.5, None, 4, 7, 3], "n": 2, "e": 0.1, "name": ids}
    dataset = load_single_dataset(
        table, column="x", count="n", error="e", id="name" if has_ids else None, transform="log"
    )
    first, second = (tmp_path_factory.getbasetemp() / name for name in ("first.tmp", "second.npz"))
    save_dataset(dataset, first)
    loaded = load_dataset(first)
    np.testing.assert_equal(vars(loaded), vars(dataset))
    save_dataset(loaded, second)
    assert first.read_bytes() == second.read_bytes()
