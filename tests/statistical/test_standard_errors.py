"""Standard errors from the linearized EM step and from the bootstrap, against independent calculations."""

import numpy as np
import pytest
from scipy import differentiate, stats

from fitted_mixtures import fit_from_labels, fit_normal_groups
from known_mixtures import make_dataset, simulate_groups
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.preprocessing.rows import Rows


@pytest.mark.parametrize("design", ["simple", "survey", "truncated"])
@pytest.mark.parametrize("seed", range(2))
def test_standard_errors_of_overlapping_groups_match_numerical_sandwich(seed, design):
    values, labels = simulate_groups([300, 200], [0, 3], [1, 1.3], seed)
    limit = -1.0 if design == "truncated" else -100.0
    x, labels = values[values > limit], labels[values[:, 0] > limit]
    weights = np.random.default_rng(seed).gamma(4, 1 / 4, len(x))
    fields = {"simple": {}, "survey": {"weights": weights}, "truncated": {"truncated": (limit, None)}}[design]
    dataset = make_dataset(x, distribution="normal", **fields)
    weights = Rows.from_dataset(dataset).weights
    first, second = GroupedMixture(dataset, fit_from_labels(dataset, labels, tolerance=1e-8)).groups
    estimates = [
        first.share,
        *(group.parameters[name, 0] for group in (first, second) for name in ("mean", "sd")),
    ]

    def compute_log_likelihoods(theta):
        def mix(function, points):
            return theta[0] * function(points, *theta[1:3]) + (1 - theta[0]) * function(points, *theta[3:])

        return np.log(mix(stats.norm.pdf, x.reshape(-1, *[1] * (theta.ndim - 1))) / mix(stats.norm.sf, limit))

    theta, options = (
        np.array([each.value for each in estimates]),
        {"initial_step": 1e-3, "order": 2, "maxiter": 1},
    )
    scores = differentiate.jacobian(compute_log_likelihoods, theta, **options).df
    hessian = differentiate.hessian(
        lambda at: np.tensordot(weights, compute_log_likelihoods(at), 1), theta, **options
    ).ddf
    expected = np.linalg.norm(np.linalg.solve(hessian, scores.T * weights), axis=1)
    assert [each.se for each in estimates] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("seed", range(2))
def test_linearization_of_latent_classes_agrees_with_bootstrap(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=2000)
    values = rng.random((2000, 5)) < 0.3 + 0.4 * labels[:, None]
    dataset = make_dataset(values, kinds=("category",) * 5, categories=(("a", "b"),) * 5)
    fitter = GroupedMixture(
        dataset, fit_from_labels(dataset, labels, "categorical", 0)
    )._build_replicate_fitter()
    linearized, bootstrapped = (
        each.compute_standard_errors(np.hstack([each.pooled_weights, *each.parameters.transpose(1, 0, 2)]))
        for each in (fitter.fit_replicates(), fitter.run_bootstrap())
    )
    assert bootstrapped == pytest.approx(linearized, rel=0.25)  # 3.5 Monte Carlo errors of 99 replicates


@pytest.mark.parametrize(("column_count", "method"), [(1, "sandwich"), (3, "sandwich"), (20, "bootstrap")])
def test_intervals_from_subsample_match_full_data_standard_errors(column_count, method):
    sizes = np.array([60_000, 1000])
    grouped = GroupedMixture(*fit_normal_groups(sizes, np.outer([0, 20], np.ones(column_count)), [1, 1]))
    groups = grouped.groups
    assert method in grouped.interval_method
    estimates = [*(group.parameters["mean", 0] for group in groups), groups[1].share]
    standard_errors = [*1 / np.sqrt(sizes), np.sqrt(sizes.prod() / sizes.sum() ** 3)]
    # A 95% interval spans 3.92 standard errors. The subsample and the bootstrap give it an error of about 10%.
    widths = np.array([estimate.high - estimate.low for estimate in estimates])
    assert widths / 3.92 == pytest.approx(standard_errors, rel=0.3)
    assert [group.size.value for group in groups] == sizes.tolist()
