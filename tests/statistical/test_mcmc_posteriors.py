"""The collapsed and conditional kernels against enumerated posteriors, and against values from other software."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from exact_posteriors import (
    EIGHT_VALUES,
    enumerate_posterior,
    make_finite_mixture_log_v,
    make_pitman_yor_log_v,
    sum_over_partitions,
)
from mixcount.backends.fitting import run_backend
from mixcount.mcmc import partition_sampler
from mixcount.model.partition_prior import build_dirichlet_process
from monte_carlo import GALAXY, assert_frequency, assert_posterior, fit_values, load_dataset

KERNELS = ["collapsed", "conditional"]


MODELS = {
    "Dirichlet process": ("dp_gibbs", {"alpha": 0.7}, make_pitman_yor_log_v(0.7, 0), 0),
    "Pitman-Yor": ("dp_gibbs", {"alpha": 0.7, "discount": 0.3}, make_pitman_yor_log_v(0.7, 0.3), 0.3),
    "Poisson": (
        "mfm",
        {"k_prior": "poisson(2)", "dirichlet": 3},
        make_finite_mixture_log_v(8, stats.poisson(2, 1).pmf, 3),
        -3,
    ),
    "at most 3": (
        "mfm",
        {"k_prior": "uniform(3)", "dirichlet": 0.5},
        make_finite_mixture_log_v(8, lambda k: k <= 3, 0.5),
        -0.5,
    ),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", MODELS)
def test_one_column_matches_enumeration(model, kernel):
    backend, options, log_v, discount = MODELS[model]
    run = fit_values(EIGHT_VALUES, backend, prior="fixed", kernel=kernel, draws=30_000, **options)
    assert_posterior(run.raw.k_draws, enumerate_posterior(EIGHT_VALUES, log_v, discount))


@pytest.mark.parametrize(("model", "d"), [("Dirichlet process", 2), ("Poisson", 3)])
def test_several_columns_match_enumeration(model, d):
    backend, options, log_v, discount = MODELS[model]
    values = EIGHT_VALUES[:, None] * [1, -2, 0.5][:d] + np.random.default_rng(0).normal(size=(8, d))
    run = fit_values(values, backend, prior="fixed", draws=15_000, **options)
    assert_posterior(run.raw.k_draws, enumerate_posterior(values, log_v, discount))


def test_frequency_table_matches_enumeration_of_its_rows():
    table = pd.DataFrame({"x": [-3.1, -0.4, 0.3, 1.9, 4.4], "count": [2, 1, 3, 1, 1]})
    dataset = load_dataset(table, column="x", count="count", step=0)
    run = run_backend(dataset, "dp_gibbs", {"prior": "fixed", "alpha": 0.7, "draws": 15_000})
    rows = np.repeat(table.x, table["count"]).to_numpy()
    assert_posterior(run.raw.k_draws, enumerate_posterior(rows, make_pitman_yor_log_v(0.7, 0), 0))


COUNTS = np.array([[0, 0, 1, 3, 4, 9, 14, 15], [7, 2, 4, 0, 1, 2, 6, 3]]).T


@pytest.mark.parametrize(("y", "width"), [(COUNTS[:, :1], 1), (COUNTS, 2), (COUNTS[:, :1] + 400, 10)])
def test_poisson_matches_enumeration(y, width):
    shape = 0.5 * width**2

    def compute_poisson_log_predictive(row, cluster_rows):
        rate = shape / y.mean(axis=0) + len(cluster_rows)
        return stats.nbinom.logpmf(row, shape + cluster_rows.sum(axis=0), rate / (rate + 1)).sum()

    _, options, log_v, discount = MODELS["Poisson"]
    run = run_backend(
        load_dataset(y, distribution="poisson"), "mfm", options | {"draws": 15_000, "width": width}
    )
    assert_posterior(run.raw.k_draws, sum_over_partitions(y, compute_poisson_log_predictive, log_v, discount))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("backend", "options", "expected"),
    [
        ("dp_gibbs", {}, [0.00538, 0.29511, 0.36351, 0.21554, 0.08635, 0.02625, 0.00637]),
        ("dp_gibbs", {"alpha": 1}, [0.00187, 0.23137, 0.41109, 0.25448, 0.08242, 0.01638, 0.00217]),
        (
            "mfm",
            {"k_prior": "geometric(0.1)"},
            [0.00612, 0.20963, 0.28494, 0.21859, 0.13637, 0.07595, 0.03874],
        ),
    ],
)
def test_galaxy_subsample_matches_reference_posterior(backend, options, expected, kernel):
    run = fit_values(GALAXY[::6], backend, prior="fixed", kernel=kernel, draws=20_000, **options)
    assert_posterior(run.raw.k_draws, dict(enumerate(expected, start=1)))


def test_galaxy_with_automatic_stopping():
    run = fit_values(GALAXY, "dp_gibbs", prior="fixed")
    expected = [0.1875, 0.2686, 0.2324, 0.1544, 0.0859, 0.0416, 0.0182, 0.0073]
    assert run.record.diagnostics.converged
    assert_posterior(run.raw.k_draws, dict(enumerate(expected, start=3)), 0.005, reference_error=0.0004)
    assert run.details.parameters["alpha"].value == pytest.approx(1.01, abs=0.03)


def test_galaxy_with_alpha_one_agrees_with_bnpmix_and_with_reweighting():
    expected = dict(enumerate([0.1258, 0.2741, 0.2863, 0.1870, 0.0865, 0.0300, 0.0081, 0.0018], start=3))
    assert_posterior(
        fit_values(GALAXY, "dp_gibbs", prior="fixed", alpha=1).raw.k_draws, expected, reference_error=0.001
    )
    reweighted = fit_values(GALAXY, "dp_gibbs", prior="fixed", alpha=2, draws=30_000).details.reweighted[
        "alpha = 1"
    ]
    assert {k: reweighted[k] for k in expected} == pytest.approx(expected, abs=0.015)


def test_alpha_given_k_has_the_density_of_escobar_and_west():
    def compute_density(alpha):
        return stats.gamma.pdf(alpha, 2, scale=0.5) * alpha**5 * special.beta(alpha, 82)

    process = build_dirichlet_process(None)
    alphas = process.alphas[process.sample_grid_indices(np.random.default_rng(0), 82, np.full(50_000, 5))]
    cutoff = np.exp(0.01)  # halfway between two points of the grid
    probability = integrate.quad(compute_density, 0, cutoff)[0] / integrate.quad(compute_density, 0, 30)[0]
    assert_frequency(alphas < cutoff, probability, 0.005)


def test_bayes_factors_match_enumeration():
    """The evidence for k components is the sum over t of the clusters' weight under a prior fixed at k."""
    factors = fit_values(EIGHT_VALUES, "mfm", prior="fixed", draws=20_000).details.bayes_factors
    unweighted_posterior = enumerate_posterior(EIGHT_VALUES, lambda t: 0.0, -1)
    evidence = {
        k: sum(p * special.perm(k, t) for t, p in unweighted_posterior.items()) / special.poch(k, 8)
        for k in factors
    }
    best = next(k for k, factor in factors.items() if factor.value == 1)
    for k, factor in factors.items():
        assert not factor.bound or factor.value > evidence[k] / evidence[best]
        assert factor.bound or abs(factor.value - evidence[k] / evidence[best]) <= 4 * factor.error + 1e-9


def test_bayes_factor_of_an_unvisited_k_is_an_upper_bound():
    factors = fit_values(GALAXY, "mfm").details.bayes_factors
    assert factors[1].bound and 0 < factors[1].value < 0.01 and not factors[4].bound


def test_binning_preserves_the_posterior():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 1, 1500), rng.normal(4, 0.7, 700)]
    binned = fit_values(values, "mfm", draws=6000)
    exact = fit_values(values, "mfm", draws=2500, kernel="collapsed").record
    assert "intervals" in binned.record.notes[0] and not exact.notes
    for k in (2, 3):
        assert_frequency(binned.raw.k_draws == k, exact.k_posterior[k], 0.02, reference_error=exact.k_mcse[k])


@pytest.mark.parametrize("kernel", KERNELS)
def test_draws_do_not_depend_on_the_core_count(kernel):
    serial, parallel = (
        fit_values(GALAXY, "dp_gibbs", cores, kernel=kernel, mcse=0.02).raw.k_draws for cores in (1, 2)
    )
    np.testing.assert_array_equal(serial, parallel)


@pytest.mark.parametrize("kernel", KERNELS)
def test_posterior_is_exact_after_the_capacity_grows(kernel, monkeypatch):
    monkeypatch.setattr(partition_sampler, "_INITIAL_CAPACITY", 3)
    run = fit_values(EIGHT_VALUES, "dp_gibbs", prior="fixed", alpha=5, kernel=kernel, draws=15_000)
    assert_posterior(run.raw.k_draws, enumerate_posterior(EIGHT_VALUES, make_pitman_yor_log_v(5, 0), 0), 0.01)
