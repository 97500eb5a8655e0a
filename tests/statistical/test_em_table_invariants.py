"""The tables of the model that `em` selects satisfy their invariants."""

import numpy as np
import pytest

from known_groups import compare_with_em
from mixcount.postprocessing.invariants import find_violations


@pytest.mark.parametrize("seed", range(3))
def test_minor_component_in_tail_gives_no_empty_group(seed):
    rng = np.random.default_rng(seed)
    values = np.concatenate([rng.gamma(1.5, 500, 2700), rng.normal(3000, 700, 90)])
    assert find_violations(compare_with_em(values.round()).get_grouped_mixture()) == []
