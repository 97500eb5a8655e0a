"""The shortcuts of the normal's kernels, against the textbook formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from mixcount.distributions._scale import Scale
from mixcount.distributions.normal import Normal
from mixcount.preprocessing.rows import Rows

COLUMN_COUNT = 9
ROW_COUNT = 450  # more than one block


def build_normal(covariance):
    return Normal(tuple(range(COLUMN_COUNT)), (Scale(),) * COLUMN_COUNT, covariance)


def draw_components(rng):
    """Return means and covariances: two proportional ones, an unrelated one, and two proportional diagonal ones."""
    first, second = (np.cov(rng.normal(size=(COLUMN_COUNT, 20))) for _ in range(2))
    diagonal = np.diag(rng.uniform(0.5, 2, COLUMN_COUNT))
    return rng.normal(size=(5, COLUMN_COUNT)), np.array([first, 3 * first, second, diagonal, diagonal / 2])


def draw_values(rng):
    """Return rows of which a third are complete, a third lack a few values, and a third lack most."""
    values = rng.normal(size=(ROW_COUNT, COLUMN_COUNT))
    is_missing = rng.random(values.shape) < rng.choice([0, 0.2, 0.7], (ROW_COUNT, 1))
    is_missing[:, 0] = False
    return np.where(is_missing, np.nan, values)


def condition_row(row, errors, mean, covariance):
    """Return the log density of the observed values, and the conditional mean and covariance of the whole row."""
    observed = ~np.isnan(row)
    marginal = (covariance + np.diag(errors**2))[np.ix_(observed, observed)]
    gain = np.linalg.solve(marginal, covariance[observed]).T
    return (
        multivariate_normal.logpdf(row[observed], mean[observed], marginal),
        mean + gain @ (row - mean)[observed],
        covariance - gain @ covariance[observed],
    )


@pytest.mark.parametrize("covariance", ["free", "common", "diagonal"])
def test_an_em_step_matches_the_formulas(covariance):
    rng = np.random.default_rng(len(covariance))
    (means, covariances), values = draw_components(rng), draw_values(rng)
    errors = rng.random(values.shape) * (rng.random(values.shape) < rng.choice([0, 0.1, 1], (ROW_COUNT, 1)))
    responsibilities = rng.random((len(means), ROW_COUNT)) * (rng.random((len(means), ROW_COUNT)) < 0.5)
    distribution, parameters = (
        build_normal(covariance),
        np.hstack([means, covariances.reshape(len(means), -1)]),
    )
    prepared = distribution.prepare_rows(replace(Rows.from_values(values), errors=errors))
    log_densities, cache = distribution.compute_log_likelihood(prepared, parameters)
    updated = distribution.m_step(prepared, responsibilities, parameters, cache)

    expected_covariances = []
    for k, weights in enumerate(responsibilities):
        conditioned = (
            condition_row(*pair, means[k], covariances[k]) for pair in zip(values, errors, strict=True)
        )
        expected_log_densities, imputed, uncertainties = map(np.array, zip(*conditioned, strict=True))
        assert log_densities[k] == pytest.approx(expected_log_densities, rel=1e-10)
        assert updated[k, :COLUMN_COUNT] == pytest.approx(np.average(imputed, 0, weights), abs=1e-10)
        expected_covariances.append(
            np.cov(imputed.T, aweights=weights, bias=True) + np.average(uncertainties, 0, weights)
        )
    expected = np.array(expected_covariances)
    if covariance == "common":
        expected[:] = np.average(expected, 0, responsibilities.sum(axis=1))
    if covariance == "diagonal":
        expected *= np.eye(COLUMN_COUNT)
    assert updated[:, COLUMN_COUNT:].reshape(expected.shape) == pytest.approx(expected, abs=1e-10)
