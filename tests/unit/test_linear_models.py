"""The likelihood and the M-step of regressions and trajectories, and the datasets that they are fitted to."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from mixcount.distributions import deserialize_distribution
from mixcount.distributions.regression import Regression
from mixcount.distributions.trajectory import Trajectory
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.model.em import EMOptimizer
from mixcount.preprocessing.loading import load_datasets
from mixcount.preprocessing.rows import Rows
from mixcount.storage.datasets import load_dataset, save_dataset

TRAJECTORY_OPTIONS = {"column": ["y", "z"], "subject": "subject", "time": "year"}


def simulate_visits(seed):
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(25), rng.integers(1, 7, 25))
    table = pd.DataFrame({"subject": subjects, "year": rng.uniform(2000, 2010, len(subjects))})
    for name in ("y", "z"):
        intercepts, slopes = rng.normal(size=(2, 25))[:, subjects]
        table[name] = rng.normal(50 + 3 * intercepts + slopes * (table["year"] - 2005))
    return table.assign(site=rng.choice(["a", "b", "c"], len(table)))


def load(table, **options):
    [dataset] = load_datasets(table, DataOptions(**options))
    return dataset


def fit_variant(distribution, rows, k, max_cycles):
    optimizer = EMOptimizer(distribution, rows)
    responsibilities = np.random.default_rng(0).dirichlet(np.ones(k), len(rows)).T
    return optimizer, optimizer.run_em(*optimizer.initialize(responsibilities), 1e-9, max_cycles)


@pytest.mark.parametrize("seed", [1, 2])
def test_likelihood_equals_the_dense_multivariate_normal(seed):
    table = simulate_visits(seed)
    dataset = load(table, **TRAJECTORY_OPTIONS, predictor="site")
    rows, scales = Rows.from_dataset(dataset), np.array(dataset.design.scales[:2])
    for distribution in Trajectory.list_variants(dataset, rows, ()):
        parameters = fit_variant(distribution, rows, 2, 1)[1].parameters
        _, covariances, loadings = distribution.split_parameters(parameters)
        for subject in (0, 7, 24):
            measurements = dataset.measurements[dataset.measurement_subjects == subject]
            terms = dataset.design.build_matrix(measurements)[:, list(distribution.random_terms)]
            factor = np.einsum("ia,asj->ijs", terms, loadings[1]).reshape(2 * len(terms), loadings.shape[2])
            covariance = factor @ factor.T + np.kron(np.eye(len(terms)), covariances[1])
            units = np.tile(scales, len(terms))
            means = distribution.compute_means(parameters, measurements)[1].ravel()
            expected = multivariate_normal(means, covariance * np.outer(units, units)).logpdf(
                measurements[:, :2].ravel()
            )
            assert distribution.compute_log_density(rows, parameters)[1, subject] == pytest.approx(expected)
        assert deserialize_distribution(distribution.to_dict()) == distribution


@pytest.mark.parametrize("seed", [1, 2])
def test_em_increases_the_likelihood_at_every_step(seed):
    dataset = load(simulate_visits(seed), **TRAJECTORY_OPTIONS)
    rows = Rows.from_dataset(dataset)
    for distribution in Trajectory.list_variants(dataset, rows, ()):
        optimizer, fit = fit_variant(distribution, rows, 2, 0)
        state, log_likelihoods = (fit.weights, fit.parameters), []
        for _ in range(15):
            expectations = optimizer.e_step(*state)
            log_likelihoods.append(expectations.log_likelihood)
            state = optimizer.m_step(*state, expectations)
        assert np.diff(log_likelihoods).min() > -1e-6 and log_likelihoods[-1] > log_likelihoods[0]


def test_em_reaches_a_maximum_that_a_general_optimizer_cannot_improve():
    dataset = load(simulate_visits(3), **TRAJECTORY_OPTIONS | {"column": "y"})
    rows = Rows.from_dataset(dataset)
    optimizer, fit = fit_variant(replace(Trajectory.from_dataset(dataset), random_terms=(0, 1)), rows, 1, 200)
    result = minimize(
        lambda x: -optimizer.e_step(fit.weights, x[None]).log_likelihood,
        fit.parameters[0],
        method="Nelder-Mead",
    )
    assert -result.fun - fit.log_likelihood < 1e-3


def test_coefficients_are_those_of_least_squares_in_the_recorded_units():
    table = simulate_visits(4).eval("year = year - 1990")
    dataset = load(table, column="y", subject="subject", time="year", degree=2, predictor=["site", "z"])
    distribution = Trajectory.from_dataset(dataset)
    summary = distribution.summarize_parameters(
        fit_variant(distribution, Rows.from_dataset(dataset), 1, 1)[1].parameters
    )
    indicators = [table["site"] == level for level in dataset.design.levels[1][1:]]
    matrix = np.column_stack(
        [np.ones(len(table)), table["year"], table["year"] ** 2, *indicators, table["z"]]
    )
    actual = [summary[name, 0][0] for name in distribution.list_coefficient_names().values()]
    assert actual == pytest.approx(np.linalg.lstsq(matrix, table["y"])[0], rel=1e-6)


def test_residual_sd_is_at_least_half_the_recording_step():
    table = pd.DataFrame({"x": np.arange(40.0), "y": np.tile([1, 2, 2, 3, 4], 8)})
    dataset = load(table, column="y", predictor="x")
    distribution = Regression.from_dataset(dataset)
    prepared = distribution.prepare_rows(Rows.from_dataset(dataset))
    parameters = distribution.m_step(prepared, 1.0 * (dataset.values[:, 0] == 2)[None], None, None)
    assert distribution.summarize_parameters(parameters)["residual_sd", 0] == pytest.approx(0.5)


def test_incomplete_rows_are_counted_and_the_dataset_is_stored(tmp_path):
    table = simulate_visits(5)
    is_missing = (table["subject"] == 3) | (table.index == len(table) - 1)
    dataset = load(table.assign(year=table["year"].mask(is_missing)), **TRAJECTORY_OPTIONS)
    assert dataset.skipped_line_counts == (("row(s) with a missing value", is_missing.sum()),)
    assert len(dataset.ids) == 25 and 3 not in dataset.input_indices
    save_dataset(dataset, tmp_path / "dataset.npz")
    loaded = load_dataset(tmp_path / "dataset.npz")
    assert loaded.design.terms == ["intercept", "year"] and loaded.design == dataset.design
    assert np.array_equal(loaded.measurements, dataset.measurements)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "y", "id": "subject"}, "--subject NAME, with --time NAME"),
        ({"column": "y", "predictor": ["year", "age"]}, "'age' is a linear function of 'year'"),
        ({"column": "y", "subject": "subject", "time": "wave", "degree": 2}, "lower --degree"),
        ({"column": "y", "subject": "subject", "time": "site"}, "must be plain numbers"),
        ({"column": "y", "subject": "z"}, "long format"),
        ({"column": "y", "subject": "site"}, "too few subjects"),
        ({"column": "y", "predictor": "year", "error": "z"}, "--predictor and --error cannot"),
    ],
)
def test_invalid_design_is_refused_with_its_cause(options, message):
    table = simulate_visits(6).eval("age = year - 1950")
    with pytest.raises(MixcountError, match=message):
        load(table.assign(wave=table.index % 2), **options)
