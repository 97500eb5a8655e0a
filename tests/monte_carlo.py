"""Backend runs, and assertions whose tolerance is the Monte Carlo standard error (MCSE)."""

from pathlib import Path

import numpy as np
import pandas as pd

from mixcount.backends.fitting import run_backend
from mixcount.io.options import DataOptions
from mixcount.paths import ROOT
from mixcount.postprocessing.diagnostics import compute_mean_mcse
from mixcount.preprocessing.loading import load_datasets

CASES = Path(__file__).parent / "cases"
GALAXY = pd.read_csv(ROOT / "data/galaxy_data.csv")["velocity"].to_numpy()


def read_case(name):
    """Return the first column of tests/cases/`name`.csv."""
    return pd.read_csv(CASES / f"{name}.csv").iloc[:, 0].to_numpy()


def load_dataset(values, **options):
    return load_datasets(values, DataOptions(**options))[0]


def fit_values(values, backend, cores=1, **options):
    return run_backend(load_dataset(values), backend, options, cores=cores)


def assert_frequency(indicators, probability, max_mcse, reference_error=0.0, name=""):
    """Assert that the mean of `indicators` is within 4 MCSE of `probability`, and that the MCSE is below `max_mcse`."""
    indicators = np.atleast_2d(indicators)
    mcse = max(compute_mean_mcse(indicators), np.sqrt(probability * (1 - probability) / indicators.size))
    assert mcse < max_mcse, name
    assert (
        abs(indicators.mean() - probability) <= 4 * np.hypot(mcse, reference_error) + 3 / indicators.size
    ), name


def assert_posterior(k_draws, expected, max_mcse=0.005, reference_error=0.0):
    for k, probability in expected.items():
        assert_frequency(k_draws == k, probability, max_mcse, reference_error, f"K = {k}")
