"""Tests that every variant of every distribution must pass."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from mixcount.distributions import NAMES, deserialize_distribution, get_distribution_class
from mixcount.model.em import EMOptimizer
from mixcount.model.mixture import Mixture
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.rows import Rows

TRIALS = 30
PERIOD = 24.0


def draw_two_groups(column_type, rng, n, d):
    """Return values (n, d) of `column_type` in two groups, from no particular distribution, and each row's group."""
    z = rng.random((n, 1)) < 0.4
    shape = rng.gamma(6, 1, (n, d)) + rng.gamma(2, 1, (n, 1))
    values = {
        "measurement": 5 + shape * (1 + z / 2) + 16 * z,
        "count": rng.poisson(shape * (0.4 + 4 * z)),
        "successes": rng.binomial(TRIALS, 0.2 + 0.5 * z, (n, d)),
        "category": rng.binomial(2, 0.15 + 0.7 * z, (n, d)),
        "angle": (shape / 2 + 12 * z - 4) % PERIOD,
    }[column_type]
    return values.astype(float), z[:, 0]


def build_rows(values, column_type):
    return replace(
        Rows.from_values(values), trials=np.full(values.shape, TRIALS * (column_type == "successes"), float)
    )


@cache
def fit_variants(name, d):
    """Return a supported column type and, for each variant of the distribution, a fitted mixture of two components."""
    family = get_distribution_class(name)
    column_type = next(
        each_type
        for each_type in ("angle", "measurement", "count", "successes", "category")
        if each_type in family.column_types
    )
    values, z = draw_two_groups(column_type, np.random.default_rng(1), 600, d)
    values /= 100 if name == "beta" else 1
    ids = np.arange(len(values))
    dataset = Dataset(
        "x",
        "",
        tuple("abcd"[:d]),
        values,
        "row",
        ids,
        ids,
        np.zeros(d),
        kinds=(column_type,) * d,
        period=PERIOD,
        distribution=name,
    )
    rows, mixtures = build_rows(values, column_type), []
    for distribution in family.list_variants(dataset, rows, tuple(range(d))):
        optimizer = EMOptimizer(distribution, rows)
        start = optimizer.initialize(np.array([~z, z], float))
        mixtures.append(optimizer.build_mixture(optimizer.run_em(*start, tolerance=0.1)))
    return column_type, mixtures


each_distribution = pytest.mark.parametrize(
    "name", [name for name in NAMES if get_distribution_class(name).column_types]
)
each_column_count = pytest.mark.parametrize("d", [1, 4])


def sample_rows(mixture, column_type, n, seed=2):
    values, z = mixture.sample_values(np.random.default_rng(seed), n)
    return build_rows(values, column_type), z


def coarsen_rows(rows, mixture, rng):
    """Return `rows` with some values binned and some missing, completely at random."""
    values, distribution = rows.values.copy(), mixture.distribution
    step = PERIOD / (400 if distribution.name == "beta" else 4) if distribution.is_continuous else 2.0
    lower, upper = values.copy(), values.copy()
    is_binned = rng.random(len(values)) < 0.5
    lower[is_binned, 0] = np.floor(values[is_binned, 0] / step) * step - (
        0 if distribution.is_continuous else 0.5
    )
    upper[is_binned, 0] = lower[is_binned, 0] + step
    values[is_binned, 0] = lower[is_binned, 0] + step / 2
    if values.shape[1] > 1:
        is_missing = rng.random(values.shape) < [0, 0.2, 0.2, 0.2]
        values[is_missing], lower[is_missing], upper[is_missing] = np.nan, -np.inf, np.inf
    return replace(rows, values=values, lower=lower, upper=upper)


@each_distribution
@each_column_count
def test_the_density_integrates_to_one_and_matches_the_cdf_and_the_draws(name, d):
    n = 20_000
    for mixture in fit_variants(name, d)[1]:
        distribution, parameters, column = mixture.distribution, mixture.parameters[0, :1], d - 1
        draws = distribution.sample(np.random.default_rng(3), parameters[0], n)[:, column]
        if distribution.is_continuous:
            low, high = np.quantile(draws, [0, 1])
            x = np.linspace(low, high, 4001)
            densities = distribution.compute_density(parameters, column, x)[0]
            integral = np.append(0, np.cumsum((densities[1:] + densities[:-1]) / 2 * np.diff(x)))
            integral += distribution.compute_cdf(parameters, column, x[:1])[0, 0]
        else:
            x = np.arange(draws.max() + 1)
            integral = np.cumsum(distribution.compute_density(parameters, column, x)[0])
        cdf = distribution.compute_cdf(parameters, column, x[:: len(x) // 50 + 1])[0]
        # The largest of n draws leaves more than 14 / n beyond it once in a million.
        assert 1 - 14 / n < integral[-1] < 1 + 1e-4, distribution.label
        assert cdf == pytest.approx(integral[:: len(x) // 50 + 1], abs=2e-4), distribution.label
        # The Kolmogorov distance exceeds 2.7 / sqrt(n) once in a million.
        assert np.abs(np.searchsorted(np.sort(draws), x, side="right") / n - integral).max() < 2.7 / n**0.5, (
            distribution.label
        )
        if ("mean", column) in (summary := distribution.summarize_parameters(parameters)):
            assert summary["mean", column][0] == pytest.approx(draws.mean(), abs=5 * draws.std() / n**0.5)
            error = ((draws - draws.mean()) ** 2).std() / n**0.5
            assert summary["sd", column][0] ** 2 == pytest.approx(draws.var(), abs=5 * error), (
                distribution.label
            )


@each_distribution
def test_the_joint_density_matches_the_draws(name):
    """Under the joint density p, the mean of min(1, q / p) is that of min(1, p / q) under q."""
    column_type, mixtures = fit_variants(name, 4)
    for mixture in mixtures:
        distribution, (first, second) = mixture.distribution, mixture.parameters[0]
        pair, ratios = np.array([first, 0.96 * first + 0.04 * second]), []
        for index in range(2):
            terms = distribution.compute_log_density(
                build_rows(
                    distribution.sample(np.random.default_rng(index), pair[index], 10_000), column_type
                ),
                pair,
            )
            ratios.append(np.exp(np.minimum(terms[1 - index] - terms[index], 0)))
        assert 0.05 < ratios[0].mean() < 0.99
        assert ratios[0].mean() == pytest.approx(
            ratios[1].mean(), abs=5 * np.hypot(*np.std(ratios, axis=1)) / 100
        )


@each_distribution
@each_column_count
@pytest.mark.parametrize("is_coarsened", [False, True])
def test_the_estimate_recovers_known_parameters(name, d, is_coarsened):
    """The likelihood-ratio statistic against the true parameters is non-negative and asymptotically chi-squared."""
    column_type, mixtures = fit_variants(name, d)
    for truth in mixtures[:: 1 + 2 * is_coarsened]:
        rows, z = sample_rows(truth, column_type, 1500)
        rows = coarsen_rows(rows, truth, np.random.default_rng(4)) if is_coarsened else rows
        optimizer = EMOptimizer(truth.distribution, rows)
        optimum = optimizer.run_em(*optimizer.initialize(np.eye(2)[z].T), tolerance=0.01)
        statistic = 2 * (optimum.log_likelihood - optimizer.e_step(truth.weights, truth.parameters[0])[0])
        shared, per_component, _ = truth.distribution.count_parameters(optimum.parameters)
        df = shared + 2 * per_component + 1
        upper_bound = df + 2 * (14 * df) ** 0.5 + 28  # Laurent and Massart (2000), at probability exp(-14)
        assert -0.5 < statistic < upper_bound, truth.distribution.label


@each_distribution
@each_column_count
@pytest.mark.parametrize("is_coarsened", [False, True])
def test_em_never_lowers_the_likelihood(name, d, is_coarsened):
    column_type, mixtures = fit_variants(name, d)
    rng = np.random.default_rng(5)
    for truth in mixtures:
        rows, z = sample_rows(truth, column_type, 300)
        rows = coarsen_rows(rows, truth, rng) if is_coarsened else rows
        optimizer = EMOptimizer(truth.distribution, rows)
        estimates = optimizer.initialize(0.8 * np.eye(2)[z].T + 0.2 * rng.dirichlet([1, 1], len(z)).T)
        log_likelihoods = []
        for _ in range(12):
            e_step_result = optimizer.e_step(*estimates)
            estimates = optimizer.m_step(*estimates, e_step_result)
            log_likelihoods.append(e_step_result.log_likelihood)
        assert np.isfinite(log_likelihoods).all()
        assert np.diff(log_likelihoods).min() > -1e-4, truth.distribution.label


@each_distribution
def test_serialization_round_trips(name):
    for mixture in fit_variants(name, 4)[1]:
        assert (
            deserialize_distribution(json.loads(json.dumps(mixture.distribution.to_dict())))
            == mixture.distribution
        )
        assert Mixture.from_arrays(**mixture.to_arrays()).distribution == mixture.distribution
