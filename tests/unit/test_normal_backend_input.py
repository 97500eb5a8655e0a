"""Backends with normal components skip or simplify the data that they do not support."""

import numpy as np
import pytest

from mixcount.backends.compatibility import prepare_backend_input
from mixcount.backends.loading import load_backend
from mixcount.errors import SkippedError
from mixcount.interface.observations import create_observations
from monte_carlo import load_dataset

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(300, 4))
X = Z[:, 0]
COUNTS = RNG.poisson(2, 300)


def prepare_input(backend_name, dataset):
    backend = load_backend(backend_name)
    return prepare_backend_input(dataset, backend, backend.parse_options({}))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.c_[X, X > 1], {}, "does not support categories"),
        (X, {"period": 7}, "does not support angles"),
        ({"x": COUNTS, "n": 20}, {"trials": "n"}, "does not support successes"),
        ({"x": X, "w": 0.5}, {"weight": "w"}, "does not support weights"),
        (X, {"truncated": ":9"}, "does not support truncated"),
        (COUNTS, {"distribution": "poisson"}, "normal components, not poisson"),
        ({"x": ["<-3", *X[1:]], "z": Z[:, 1]}, {}, "censored values in several columns"),
        (Z[:8], {}, "at least 9 complete rows"),
    ],
)
def test_unsupported_data_are_skipped(data, options, message):
    with pytest.raises(SkippedError, match=message):
        prepare_input("dp_gibbs", load_dataset(data, **options))


def test_ignoring_missing_values_or_censoring_marks_the_input_as_simplified():
    incomplete = np.where(np.arange(1200).reshape(300, 4) % 13 == 0, np.nan, Z)
    backend_input = prepare_input("mfm", load_dataset(incomplete))
    assert backend_input.is_simplified and "207 complete rows of 300" in backend_input.notes[0]
    complete_dataset = load_dataset(incomplete[~np.isnan(incomplete).any(axis=1)])
    assert np.array_equal(backend_input.data.y, create_observations(complete_dataset).y)
    censored_dataset = load_dataset(X.clip(max=1))
    assert prepare_input("rjmcmc", censored_dataset).is_simplified
    assert not prepare_input("mfm", censored_dataset).is_simplified
    observations = create_observations(censored_dataset)
    assert np.isinf(np.c_[observations.lower, observations.upper]).sum() == (X >= 1).sum()
