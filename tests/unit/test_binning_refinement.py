"""The resolution at which the search bins one column."""

import numpy as np
import pytest

from mixcount.preprocessing.binning import choose_refinement


def choose_for(values):
    return choose_refinement(np.sort(values), np.ones(len(values)), step=0.0)


@pytest.mark.parametrize("row_count", [3000, 100_000])
@pytest.mark.parametrize("seed", range(3))
def test_only_structure_within_the_bins_gets_a_finer_grid(seed, row_count):
    rng = np.random.default_rng(seed)
    assert choose_for(rng.normal(6 * rng.integers(3, size=row_count))) == 1
    assert choose_for(rng.lognormal(size=row_count)) == 1
    assert choose_for(rng.normal(8 * rng.integers(100, size=row_count))) > 1
