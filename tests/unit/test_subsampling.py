"""Stratified subsamples of weighted rows."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mixcount.postprocessing.subsampling import MIN_ROWS_PER_STRATUM, subsample_stratified


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(1, 1000), st.integers(0, 3)), min_size=1, max_size=200))
def test_stratified_subsample_preserves_stratum_totals(count_stratum_pairs):
    counts, strata = np.array(count_stratum_pairs).T
    indices, weights = subsample_stratified(counts, strata, np.arange(len(counts)), 10)
    assert len(set(indices)) == len(indices) <= 10 + 4 * MIN_ROWS_PER_STRATUM
    assert np.array_equal(np.bincount(strata[indices], weights), np.bincount(strata, counts))
