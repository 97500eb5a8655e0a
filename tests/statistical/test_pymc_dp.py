"""`pymc_dp` against reference posteriors and against `dp_gibbs`."""

import re

import numpy as np
import pytest

from mixcount.backends.conformance import make_test_sample
from mixcount.backends.fitting import run_backend
from mixcount.errors import SkippedError
from mixcount.io.options import DataOptions
from mixcount.mcmc.options import DirichletOptions
from mixcount.paths import ROOT
from mixcount.postprocessing.diagnostics import compute_mean_mcse
from mixcount.preprocessing.loading import load_datasets

GALAXY = np.loadtxt(ROOT / "data" / "galaxy_data.csv", skiprows=1)
# Few rows, so that the prior matters; the two columns are correlated, so that its off-diagonal terms do.
GALAXY_SUBSAMPLE = GALAXY[::6]
BIVARIATE_SAMPLE = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 30)
BIVARIATE_SAMPLE[15:] += [10, 3]
# From 8 million sweeps of an independent sampler, and from a sum over all partitions of the subsample with alpha = 1.
GALAXY_POSTERIOR = dict(enumerate([0.1875, 0.2686, 0.2324, 0.1544, 0.0859, 0.0416, 0.0182], start=3))
SUBSAMPLE_POSTERIOR = dict(enumerate([0.23137, 0.41109, 0.25448, 0.08242, 0.01638], start=2))


def fit_backend(values, backend="pymc_dp", seed=1, cores=1, **options):
    return run_backend(load_datasets(values, DataOptions())[0], backend, options, seed, cores)


def assert_posterior_within_mcse(record, posterior, reference_errors=None):
    """Assert agreement within 4 MCSE at each K with probability above 0.01, where the MCSE is reliable."""
    for k, p in posterior.items():
        if p > 0.01:
            error = np.hypot(record.k_mcse[k], reference_errors[k] if reference_errors else 0)
            assert abs(record.k_posterior[k] - p) < 4 * error, k


def test_galaxy_with_the_default_stopping_rule():
    run = fit_backend(GALAXY)
    record, raw = run.record, run.raw
    assert record.diagnostics.converged
    assert record.diagnostics.ess >= 1000
    assert record.diagnostics.divergences <= 0.001 * raw.k_draws.size
    assert_posterior_within_mcse(record, GALAXY_POSTERIOR)
    assert raw.traces["alpha"].mean() == pytest.approx(
        1.01, abs=4 * compute_mean_mcse(raw.traces["alpha"]) + 0.005
    )
    large_weight_counts = raw.other_counts["weights above 1/n"]
    assert large_weight_counts.mean() == pytest.approx(
        4.4, abs=4 * compute_mean_mcse(large_weight_counts) + 0.05
    )
    assert raw.mixtures.k.mean() == pytest.approx(
        record.k_mean, abs=4 * raw.k_draws.std() / np.sqrt(len(raw.mixtures))
    )


def test_sticks_are_added_until_the_posterior_is_exact():
    run = fit_backend(GALAXY_SUBSAMPLE, prior="fixed", alpha=1, sticks=3, draws=1500)
    assert int(re.search(r"with (\d+) sticks", run.raw.method)[1]) > 3
    assert not run.raw.problems
    assert_posterior_within_mcse(run.record, SUBSAMPLE_POSTERIOR)


# Under the default kappa_divisor, the subsample has most of its posterior at a K that NUTS seldom visits.
@pytest.mark.parametrize(
    ("values", "kappa_divisor"),
    [(GALAXY_SUBSAMPLE, 1.0), (BIVARIATE_SAMPLE, DirichletOptions.kappa_divisor)],
    ids=["one column", "two columns"],
)
def test_adaptive_prior_matches_dp_gibbs(values, kappa_divisor, monkeypatch):
    monkeypatch.setattr(DirichletOptions, "kappa_divisor", kappa_divisor)
    nuts, gibbs = (
        fit_backend(values, prior="adaptive", draws=2000),
        fit_backend(values, "dp_gibbs", mcse=0.01),
    )
    assert nuts.raw.model == gibbs.raw.model
    assert max(nuts.record.k_mcse.values()) < 0.025
    assert_posterior_within_mcse(nuts.record, gibbs.record.k_posterior, gibbs.record.k_mcse)


def test_separated_groups_are_not_undercounted():
    """Confined to one size-biased order, or run under the target prior itself, NUTS overestimates P(K = 3)."""
    nuts, gibbs = (
        fit_backend(make_test_sample(), prior="adaptive").record,
        fit_backend(make_test_sample(), "dp_gibbs").record,
    )
    assert nuts.diagnostics.converged
    assert_posterior_within_mcse(nuts, gibbs.k_posterior, gibbs.k_mcse)


def test_degenerate_importance_weights_stop_the_run_early_and_are_reported():
    """Under the adaptive prior NUTS almost never visits the posterior mode of K on the galaxy data."""
    run = fit_backend(GALAXY, prior="adaptive")
    assert "prior=fixed" in run.record.diagnostics.problems[0]
    assert run.raw.k_draws.shape[1] < 4000


def test_draws_depend_on_the_seed_and_not_on_the_core_count():
    serial, parallel, reseeded = (
        fit_backend(GALAXY_SUBSAMPLE, seed=s, cores=c, draws=40, burn=50).raw
        for s, c in ((1, 1), (1, 2), (2, 1))
    )
    assert np.array_equal(serial.traces["alpha"], parallel.traces["alpha"])
    assert np.array_equal(serial.k_draws, parallel.k_draws)
    assert not np.array_equal(serial.traces["alpha"], reseeded.traces["alpha"])


def test_divergences_are_reported():
    record = fit_backend(GALAXY, draws=100, burn=0).record
    assert record.diagnostics.divergences > 0
    assert any("diverged" in problem for problem in record.diagnostics.problems)


def test_small_budget_ends_the_run_unconverged():
    record = fit_backend(GALAXY, prior="fixed", effort=0.01).record
    assert record.diagnostics.ess < 1000
    assert not record.diagnostics.converged


@pytest.mark.parametrize("shape", [(2000, 1), (50, 4)])
def test_large_data_are_skipped(shape):
    with pytest.raises(SkippedError, match="force=true"):
        fit_backend(np.random.default_rng(0).normal(size=shape))
