"""The conditional kernel's row densities and scores, against quadrature and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from known_mixtures import unpack_skewed_parameters
from mixcount.distributions import _skewed_scores
from mixcount.distributions._scale import Scale
from mixcount.distributions.skewed import Skewed
from mixcount.mcmc.conditional import intervals, target
from mixcount.numerics.jit import jit
from mixcount.preprocessing.rows import Rows


@jit
def evaluate_rows(rows, vector, out):
    target.evaluate_rows(rows, vector, out)


@jit
def evaluate_points(rows, vector, out):
    _skewed_scores.evaluate_points(rows, vector, rows.points, out.shape[1], out, len(out) > 1)


def evaluate_skewed_component(points, lower, upper, vector):
    """Return the component in the layout of `Skewed`, and the output of `evaluate_rows`."""
    rows = _skewed_scores.make_rows(points.T.copy(), lower, upper)
    out = np.zeros((1 + len(vector), len(points)))
    evaluate_rows(rows, vector, out)
    return rows.convert_parameters(vector[None]), out


@pytest.mark.parametrize("d", [1, 2, 3])
def test_skewed_density_and_scores_match_finite_differences(d):
    rng = np.random.default_rng(d)
    points, vector = rng.normal(size=(20, d)), rng.normal(size=d * (d + 3) // 2 + d + 1) / 2
    skewed = Skewed(tuple(range(d)), (Scale(),) * d)

    def compute_expected(vector):
        return skewed.compute_log_density(
            Rows.from_values(points), evaluate_skewed_component(points, points[:, 0], points[:, 0], vector)[0]
        )[0]

    rows = _skewed_scores.make_rows(points.T.copy(), points[:, 0], points[:, 0])
    out = np.zeros((1 + len(vector), 20))
    evaluate_points(rows, vector, out)
    assert np.log(out[0]) == pytest.approx(compute_expected(vector), abs=1e-8)
    for scores, step in zip(out[1:], 1e-4 * np.eye(len(vector)), strict=True):
        assert scores == pytest.approx(
            (compute_expected(vector + step) - compute_expected(vector - step)) / 2e-4, rel=1e-4, abs=1e-4
        )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-2.5, 2.5), st.floats(-2.5, 2.5), st.floats(0.05, 3))
def test_skewed_interval_probabilities_match_quadrature(skew_parameter, tail_parameter, step):
    edges = np.r_[-np.inf, step * np.arange(-3, 4), np.inf]
    rows = intervals.make_interval_rows(edges[:-1], edges[1:], np.zeros(8), np.ones(8))
    component, out = evaluate_skewed_component(
        rows.value[:, None], rows.lower, rows.upper, np.array([0.1, 0.2, skew_parameter, tail_parameter])
    )
    location, dispersion, skew, tail = (part.item() for part in unpack_skewed_parameters(component, 1))
    scale, b = np.sqrt(tail * dispersion), skew * np.sqrt(tail / dispersion)
    x = np.linspace(edges[1], edges[-2], 6 * 500 + 1)
    hyperbola = np.hypot(1, (x - location) / scale)  # SciPy's density overflows when the skew is strong
    a = np.hypot(tail, b)
    density = a * special.k1e(a * hyperbola) * np.exp(tail + b * (x - location) / scale - a * hyperbola)
    cdf = integrate.cumulative_simpson(density / (np.pi * hyperbola * scale), x=x, initial=0)[::500]
    probabilities = out[0] * np.where(rows.width > 0, rows.width, 1.0)
    assert probabilities[1:-1] == pytest.approx(np.diff(cdf), rel=0.01, abs=0.001)
    assert probabilities.sum() == pytest.approx(1, abs=0.001)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-4, 4), st.floats(0.01, 3), st.floats(0.5, 2), st.floats(0, 1))
def test_normal_interval_likelihood_and_scores_match_scipy(lower, width, variance, error):
    def compute_expected(mean, log_variance):
        measurement = stats.norm(mean, np.sqrt(np.exp(log_variance) + error**2))
        return np.log((measurement.cdf(lower + width) - measurement.cdf(lower)) / width)

    out, log_variance, h = np.zeros((3, 1)), np.log(variance), 1e-3
    evaluate_rows(
        intervals.make_interval_rows(*np.array([[lower], [lower + width], [error], [1]])),
        np.array([0.0, log_variance]),
        out,
    )
    scores = (
        (compute_expected(h, log_variance) - compute_expected(-h, log_variance)) / (2 * h),
        (compute_expected(0, log_variance + h) - compute_expected(0, log_variance - h)) / (2 * h),
    )
    assert np.log(out[0, 0]) == pytest.approx(compute_expected(0, log_variance), abs=5e-5)
    assert out[1:, 0] == pytest.approx(scores, rel=0.005, abs=0.001)
