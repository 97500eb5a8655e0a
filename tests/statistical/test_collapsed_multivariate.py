"""The collapsed kernel on multivariate data: inferred censoring, and a concentrated posterior."""

import numpy as np
import pytest

import mixcount
from mixcount.interface.observations import create_observations


@pytest.mark.parametrize("backend", ["mfm", "dp_gibbs"])
@pytest.mark.parametrize("seed", range(2))
def test_multivariate_data_with_a_floor_effect_are_fitted(backend, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(2, 1, (160, 3)) + np.repeat([[0, 0, 0], [8, 8, 0]], 80, axis=0)
    values[:, 2] = np.maximum(values[:, 2], 1)
    fit = mixcount.fit(values.round(2), backend, distribution="normal")
    assert "censored" in create_observations(fit.dataset).features
    assert fit.status == "ok" and fit.k >= 2


def test_posterior_concentrated_on_one_partition_converges():
    success_count = 0
    for seed in range(1, 4):
        y = np.random.default_rng(seed).normal(size=(60, 3))
        y[30:] += 6
        fit = mixcount.fit(y, "dp_gibbs", prior="fixed")
        success_count += fit.k == 2 and fit.diagnostics.converged
    assert success_count >= 2
