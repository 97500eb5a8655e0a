"""The number of modes of a normal mixture."""

import numpy as np
import pytest
from scipy import stats

from mixcount.interface import Mixtures
from mixcount.interface.observations import Scaling
from mixcount.postprocessing.modes import count_modes

IDENTITY_SCALING = Scaling(np.zeros(1), np.ones(1), log=False)


@pytest.mark.parametrize(
    ("means", "sds", "expected"),
    [
        ([0, 1.99], [1, 1], 1),  # an equal mixture is bimodal if its means are more than 2 SD apart
        ([0, 2.02], [1, 1], 2),
        ([0, 0], [1, 0.01], 1),
        ([0, 0.5], [1, 1e-9], 2),
        ([0, 8, 1e9], [1, 1, 1e-3], 3),
    ],
)
def test_mode_count_of_close_narrow_and_distant_components(means, sds, expected):
    mixtures = Mixtures.stack([(np.ones(len(means)), np.array(means), np.square(sds))])
    assert count_modes(mixtures.general(IDENTITY_SCALING))[0] == expected


def test_mode_counts_match_fine_grid():
    rng = np.random.default_rng(0)
    draws = [(rng.dirichlet(np.ones(4)), rng.normal(0, 2, 4), rng.uniform(0.1, 2, 4)) for _ in range(200)]
    x = np.linspace(-8, 8, 8001)[:, None]
    slopes = np.diff(
        [stats.norm.pdf(x, means, np.sqrt(variances)) @ weights for weights, means, variances in draws]
    )
    expected = ((slopes[:, :-1] > 0) & (slopes[:, 1:] <= 0)).sum(axis=1)
    # A mode can be missed only if it is within the grid spacing, SD / 15, of an antimode.
    assert np.mean(count_modes(Mixtures.stack(draws).general(IDENTITY_SCALING)) == expected) >= 0.99
