"""The reversible-jump sampler: invariance of each move, reference posteriors, and degenerate data."""

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from mixcount.backends.fitting import run_backend
from mixcount.mcmc.reversible_jump.chain import ReversibleJumpChain
from mixcount.mcmc.reversible_jump.state import JumpPrior, initialize_state
from mixcount.mcmc.reversible_jump.sweeps import run_sweeps
from mixcount.paths import ROOT
from mixcount.postprocessing.diagnostics import compute_mean_mcse
from monte_carlo import GALAXY, load_dataset, read_case

# Green's Nmix 2.0.5, 2 million sweeps, for k = 2, ..., 10.
NMIX_POSTERIORS = {
    "galaxy_data": [0.000, 0.059, 0.135, 0.187, 0.196, 0.158, 0.109, 0.068, 0.040],
    "enzyme": [0.023, 0.281, 0.320, 0.210, 0.099, 0.041, 0.016, 0.006, 0.002],
}


def fit_rjmcmc(values, cores=1, **options):
    return run_backend(load_dataset(values, missing="none"), "rjmcmc", options, cores=cores)


@numba.njit
def simulate_joint_distribution(rng, state, prior, splits, births, sweep_count):
    """Alternate drawing data and sweeping, and return (5, sweeps) draws of k, beta and one component's parameters."""
    traces, mixtures, draws = np.empty((3, 1)), np.empty((3, 0, prior.max_k)), np.empty((5, sweep_count))
    for t in range(sweep_count):
        for i in range(len(state.y)):
            j, remainder = 0, rng.random() - state.weights[0]
            while remainder > 0:
                j += 1
                remainder -= state.weights[j]
            state.y[i] = state.means[j] + np.sqrt(state.variances[j]) * rng.standard_normal()
        run_sweeps(rng, state, prior, splits, births, traces, mixtures)
        j = int(rng.random() * state.k[0])
        draws[0, t], draws[1, t], draws[2, t] = state.k[0], state.beta[0], state.weights[j]
        draws[3, t], draws[4, t] = state.means[j], state.variances[j]
    return draws


@pytest.mark.parametrize("max_precision", [1e12, 1.5], ids=["untruncated", "truncated precision"])
@pytest.mark.parametrize(("splits", "births"), [(3, 0), (0, 3)], ids=["split and combine", "birth and death"])
def test_joint_distribution(splits, births, max_precision):
    """Geweke (2004). The prior CDF value of each parameter must be uniform."""
    prior = JumpPrior(max_k=5, mean_center=0.5, mean_sd=2.0, g=2.0, h=2.5, max_precision=max_precision)
    state = initialize_state(np.zeros(5), prior, np.zeros(1), 1.0)
    draws = simulate_joint_distribution(np.random.default_rng(1), state, prior, splits, births, 200_000)
    k, beta, weight, mean, variance = draws[:, 1000:]
    uniforms = {
        "beta": special.gammainc(prior.g, prior.h * beta),
        "weight": (1 - (1 - weight) ** (k - 1))[k > 1],
        "mean": special.ndtr((mean - prior.mean_center) / prior.mean_sd),
        "precision": special.gammainc(2, beta / variance) / special.gammainc(2, beta * max_precision),
    }
    events = {f"k = {j}": (k == j, 1 / prior.max_k) for j in range(1, prior.max_k + 1)}
    events |= {f"{name} < {p}": (u < p, p) for name, u in uniforms.items() for p in (0.1, 0.5, 0.9)}
    for name, (indicators, probability) in events.items():
        mcse = compute_mean_mcse(indicators[None])
        assert mcse < 0.01, name
        assert abs(indicators.mean() - probability) < 4 * mcse, name


def test_log_likelihood_matches_the_stored_mixtures():
    y = np.sort(np.random.default_rng(1).standard_t(5, 2500))
    prior = JumpPrior(max_k=10, mean_center=0.0, mean_sd=10.0, g=0.2, h=0.1, max_precision=1e6)
    draws = ReversibleJumpChain(np.random.default_rng(2), y, prior, 4).advance(20, 20)
    mixtures = draws.to_normal_mixtures()
    densities = stats.norm.pdf(y, mixtures.means, np.sqrt(mixtures.covariances[..., 0]))
    expected = np.log((mixtures.weights[..., None] * densities).sum(axis=1)).sum(axis=1)
    assert draws.traces["log_posterior"] == pytest.approx(expected, abs=1e-7)
    assert (mixtures.k == draws.traces["k"]).all()


@pytest.mark.parametrize("name", NMIX_POSTERIORS)
def test_posterior_matches_nmix(name):
    values = pd.read_csv(ROOT / "data" / f"{name}.csv").iloc[:, 0].to_numpy()
    # Richardson and Green's galaxy data have 26.96 for 26.69.
    record = fit_rjmcmc(np.where(values == 26.69, 26.96, values), mcse=0.003).record
    assert record.diagnostics.converged
    assert [record.k_posterior.get(k, 0) for k in range(2, 11)] == pytest.approx(
        NMIX_POSTERIORS[name], abs=0.015
    )


@pytest.mark.parametrize(("case", "k"), [("two_groups", 2), ("sentinel", 3), ("rounded", 1)])
def test_posterior_mode_on_case_files(case, k):
    run = fit_rjmcmc(read_case(case))
    assert (run.record.k, run.record.diagnostics.converged) == (k, True)
    assert (run.raw.other_counts["clusters"] <= run.raw.k_draws).all()


def test_chain_from_one_component_finds_twelve_groups():
    record = fit_rjmcmc(read_case("twelve_groups"), mcse=0.01).record
    assert record.diagnostics.converged
    assert min(record.k_posterior) == 12
    assert 12 in record.k_set


@pytest.mark.parametrize("point_mass", [0, -999])
def test_point_mass_is_one_component_with_positive_variance(point_mass):
    success_count = 0
    for seed in range(3):
        groups = np.random.default_rng(seed).normal([10, 20], 1, (60, 2)).ravel()
        run = fit_rjmcmc(np.concatenate([[point_mass] * 60, groups]), mcse=0.02)
        success_count += run.record.k == 3 and run.record.diagnostics.converged
        assert np.sqrt(run.raw.mixtures.covariances.min()) * abs(run.data.scaling.scale[0]) > 0.005
    assert success_count >= 2


def test_draws_do_not_depend_on_the_core_count():
    serial, parallel = (fit_rjmcmc(read_case("two_groups"), cores, draws=500).raw for cores in (1, 2))
    assert (serial.log_posterior == parallel.log_posterior).all()


def test_reweightings_are_log_ratios_to_the_uniform_prior():
    ratios = fit_rjmcmc(read_case("two_groups"), draws=100).raw.reweightings
    poisson = np.diff(list(ratios["K - 1 ~ Poisson(3)"].values()))
    assert poisson == pytest.approx(np.diff(stats.poisson.logpmf(np.arange(30), 3)))


def test_binding_max_k_is_reported():
    record = fit_rjmcmc(GALAXY, max_k=4, draws=2000).record
    assert max(record.k_posterior) == 4
    assert any("max_k" in note for note in record.notes)
