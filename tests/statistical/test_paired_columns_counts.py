"""`em` counts groups when each column has its own trials or error bars."""

import numpy as np
import pandas as pd
import pytest

from known_groups import fit_em

each_seed = pytest.mark.parametrize("seed", range(3))


@each_seed
def test_read_counts_of_two_samples_with_unequal_depths(seed):
    rng = np.random.default_rng(seed)
    probabilities = np.array([[0.1, 0.3], [0.4, 0.05], [0.45, 0.3]])
    depths = rng.integers([80, 500], [300, 2000], (210, 2))
    successes = rng.binomial(depths, probabilities.repeat(70, axis=0))
    table = pd.DataFrame(np.hstack([successes, depths]), columns=["a", "b", "depth_a", "depth_b"])
    fit = fit_em(table, column=["a", "b"], trials=["depth_a", "depth_b"])
    assert fit.k == 3
    estimates = fit.components()[["probability[a]", "probability[b]"]].to_numpy()
    assert estimates == pytest.approx(probabilities, abs=0.02)


@each_seed
@pytest.mark.parametrize("k", [1, 2])
def test_unequal_error_bars_add_neither_groups_nor_spread(seed, k):
    rng = np.random.default_rng(seed)
    errors = rng.choice([0.05, 1.5], (180, 2))
    values = rng.normal(5 * rng.integers(k, size=(180, 1)), np.hypot(0.3, errors))
    table = pd.DataFrame(np.hstack([values, errors]), columns=["x", "y", "error_x", "error_y"])
    fit = fit_em(table, column=["x", "y"], error=["error_x", "error_y"])
    assert fit.k == k
    # Each sd rests on about 45 precise values, so its standard error is 0.03.
    assert fit.components()[["sd[x]", "sd[y]"]].to_numpy() == pytest.approx(0.3, abs=0.13)
