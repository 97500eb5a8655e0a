"""The size and power of the predictive check."""

import numpy as np
import pytest
from scipy import stats

from known_mixtures import make_dataset, simulate_groups, simulate_posterior_draws
from mixcount.interface import Mixtures
from mixcount.interface.observations import create_observations
from mixcount.postprocessing.predictive_check import run_predictive_check
from mixcount.preprocessing.rows import Rows


def simulate_dataset(observation_type, seed):
    """Return 600 rows of two normal groups at 0 and 6, observed exactly, rounded, censored or with errors."""
    sizes = np.random.default_rng(seed).multinomial(600, [0.5, 0.5])
    values, labels = simulate_groups(sizes, [0, 6], [1, 1], seed)
    values = values[:, 0]
    rng = np.random.default_rng([seed, 1])
    if observation_type == "rounded":
        return make_dataset((values / 1.3).round() * 1.3, step=np.array([1.3]), rounded=True)
    if observation_type == "censored":
        limits = rng.choice([-0.5, 0.7], 600)
        return make_dataset(np.maximum(values, limits), censored=-(values < limits).astype(int))
    if observation_type == "errors":
        errors = np.where(labels, 2.0, 0.2) * rng.uniform(0.5, 1, 600)
        return make_dataset(values + rng.normal(0, errors), errors=errors[:, None])
    return make_dataset(values)


def is_rejected(dataset, means):
    mixtures = Mixtures.stack(simulate_posterior_draws(dataset, [1, 1], means, [1, 1], 1))
    mixture = mixtures.general(create_observations(dataset).scaling)
    return not run_predictive_check(Rows.from_dataset(dataset), mixture, 0).passed


@pytest.mark.parametrize("observation_type", ["exact", "rounded", "censored", "errors"])
def test_check_has_nominal_size_and_rejects_shifted_mean(observation_type):
    rejection_count = sum(
        is_rejected(simulate_dataset(observation_type, seed), [0, 6]) for seed in range(150)
    )
    assert stats.binom.ppf(0.001, 150, 0.05) <= rejection_count <= stats.binom.ppf(0.999, 150, 0.05)
    assert all(is_rejected(simulate_dataset(observation_type, seed), [0.7, 6]) for seed in range(5))
