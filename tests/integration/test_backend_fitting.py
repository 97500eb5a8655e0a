"""The record that `run_backend` returns."""

import numpy as np

from mixcount.backends.fitting import run_backend
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets


def test_record_has_the_traits_of_the_options():
    (dataset,) = load_datasets(np.random.default_rng(0).normal(size=20), DataOptions())
    record = run_backend(dataset, "dp_gibbs", {"prior": "fixed", "draws": 10}).record
    assert record.traits == ["fixed_prior", "dirichlet_process"]
