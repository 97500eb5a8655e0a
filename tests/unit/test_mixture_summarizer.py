"""Summaries of simulated posterior draws, against scipy and closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from known_mixtures import make_dataset, make_fit, make_known_fit, simulate_groups, simulate_posterior_draws
from mixcount.interface.observations import create_observations
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.postprocessing.likelihood import compute_responsibilities
from mixcount.postprocessing.subsampling import (
    select_spaced_indices,
)


def test_summary_covers_each_k_with_enough_draws():
    dataset = make_dataset(simulate_groups([60, 40], [0, 10], [1, 1])[0])
    draws = [
        *simulate_posterior_draws(dataset, [60, 40], [0, 10], [1, 1], 145),
        *simulate_posterior_draws(dataset, [60, 40, 40], [0, 10, 30], [1, 1, 1], 50),
        *simulate_posterior_draws(dataset, [100], [4], [5], 5),
    ]
    summary = make_fit(dataset, draws).details.mixture
    assert summary.modes == pytest.approx({1: 0.025, 2: 0.725, 3: 0.25})
    assert summary.modes_given_k[3] == {3: 1.0}
    assert list(summary.components) == list(summary.outliers) == list(summary.log_likelihood) == [2, 3]


@pytest.mark.parametrize("scale", [1.0, -1.0, 1e-9, -1e9])
def test_components_are_relabeled_sorted_and_in_data_units(scale):
    sizes = np.array([200, 100, 50])
    means = np.array([0, 10, 40]) * scale
    sds = np.array([1, 0.5, 3]) * abs(scale)
    fit = make_known_fit(sizes, means, sds, draws=400)
    table = fit.components()
    order = np.argsort(means)
    posterior_sds = (sds / np.sqrt(sizes))[order]
    # From 400 draws, medians and 90% interval widths have standard errors of 0.06 and 0.15 posterior SDs.
    assert (abs(table["mean"] - means[order]) < 0.25 * posterior_sds).all()
    assert ((table.mean_high - table.mean_low) / posterior_sds).to_numpy() == pytest.approx(3.92, abs=0.6)
    assert (abs(table.sd - sds[order]) < 0.25 * posterior_sds).all()
    assert table["size"].tolist() == fit.details.mixture.partition.sizes == sizes[order].tolist()
    assert fit.partition.tolist() == np.repeat(np.argsort(order) + 1, sizes).tolist()


def test_components_with_equal_means_are_relabeled_by_variance():
    narrow, wide = make_known_fit([300, 300], [0, 0], [1, 6]).components().sort_values("sd").itertuples()
    assert narrow.sd_high < 1.2
    assert wide.sd_low > 5


def test_stored_draws_have_labels_of_component_table():
    # Only the second column separates them.
    fit = make_known_fit([60, 40], [[0, 0], [0, 20]], [1, 1], draws=300)
    stored = fit.summarizer.build_summarized_fit().mixture
    means = stored.distribution.summarize_parameters(stored.parameters.reshape(600, -1))["mean", 1]
    assert (abs(means.reshape(300, 2) - fit.components()["mean[x1]"].to_numpy()) < 2).all()


def test_log_transform_reports_log_normal_moments_and_density():
    log_dataset = make_dataset(simulate_groups([50], [2], [0.5])[0])
    dataset = replace(log_dataset, values=np.exp(log_dataset.values), transform="log")
    fit = make_fit(dataset, simulate_posterior_draws(log_dataset, [50], [2], [0.5], 1))
    expected = stats.lognorm(0.5, 0, np.exp(2))
    assert fit.components().loc[1].to_dict() == pytest.approx(
        {"weight": 1, "size": 50, "mean": expected.mean(), "sd": expected.std()}
    )
    points = [-1, 0, 3, 20, np.nan]
    assert fit.density(points) == pytest.approx(expected.pdf(points), nan_ok=True)


@pytest.mark.parametrize("group_size", [100, 20_000])
def test_distant_outlier_is_listed_and_density_stays_resolved(group_size):
    summary = make_known_fit([group_size, group_size, 1], [10, 20, -9999], [1, 0.1, 1]).details.mixture
    ((outlier,),) = summary.outliers[3]
    assert outlier.id == str(2 * group_size + 1)
    assert summary.partition.sizes == [1, group_size, group_size]
    density = summary.densities[0]
    x, mean, low, high = map(np.array, (density.x, density.mean, density.low, density.high))
    assert np.trapezoid(mean, x) == pytest.approx(1, abs=0.02)
    assert (np.diff(x) > 0).all()
    assert low[mean.argmax()] < 0.5 * stats.norm.pdf(0, 0, 0.1) < high[mean.argmax()]


def test_log_likelihood_from_draws_estimates_maximum():
    values, labels = simulate_groups([300, 200], [0, 20], [1, 2])
    dataset = make_dataset(values)
    groups = [values[labels == label, 0] for label in (0, 1)]
    means, sds = [group.mean() for group in groups], [group.std() for group in groups]
    summary = make_fit(
        dataset, simulate_posterior_draws(dataset, [300, 200], means, sds, 400)
    ).details.mixture
    expected = sum(
        (np.log(len(group) / 500) + stats.norm.logpdf(group, group.mean(), group.std())).sum()
        for group in groups
    )
    actual = summary.log_likelihood[2] + create_observations(dataset).log_jacobian
    assert actual == pytest.approx(expected, abs=4 * np.sqrt(2.5 / 400))


@pytest.mark.parametrize(("column_count", "tolerance"), [(1, 0.002), (3, 0.03)])
def test_approximate_memberships_of_many_rows_match_exact_ones(column_count, tolerance):
    sizes = [30_000, 19_000, 1000]
    means = np.outer([0, 3, 5], np.eye(column_count)[0])
    summarizer = make_known_fit(sizes, means, [1, 1, 0.1], draws=100).summarizer
    memberships = summarizer.group_components().memberships[:, 1:]
    indices = select_spaced_indices(sum(sizes), 5000)
    rows = summarizer.rows[summarizer.distinct_row_indices[indices]]
    exact = compute_responsibilities(rows, summarizer.get_relabeled_draws().mixture).mean(axis=0).T
    assert np.abs(memberships[indices] - exact).max() < tolerance
    component_sizes = [component.size.value for component in summarizer.tabulate_components()]
    assert component_sizes == pytest.approx(memberships.sum(axis=0), abs=0.001 * sum(sizes))


def test_frequency_table_has_summaries_of_expanded_rows():
    sizes, means, sds = [300, 200], [0, 5], [1, 1]
    expanded = make_dataset(simulate_groups(sizes, means, sds)[0].round(), step=np.ones(1), rounded=True)
    values, counts = np.unique(expanded.values, return_counts=True)
    frequency_table = make_dataset(values, step=np.ones(1), rounded=True, counts=counts)
    draws = simulate_posterior_draws(expanded, sizes, means, sds, 100)
    expected, actual = (make_fit(dataset, draws).details.mixture for dataset in (expanded, frequency_table))
    assert actual.partition.sizes == expected.partition.sizes
    assert actual.log_likelihood == pytest.approx(expected.log_likelihood)
    assert actual.checks[0].cdf_differences == pytest.approx(expected.checks[0].cdf_differences)
    assert describe_dataset(frequency_table).histograms == describe_dataset(expanded).histograms


@pytest.mark.parametrize("sign", [1, -1])
def test_cdf_difference_is_fitted_minus_empirical(sign):
    dataset = make_dataset(sign * np.random.default_rng(0).exponential(size=200))
    draws = simulate_posterior_draws(dataset, [1], [-20], [1], 1)  # the fitted CDF is 1 at all values
    check = make_fit(dataset, draws).details.mixture.checks[0]
    assert (np.diff(check.empirical_cdf) > 0).all()
    assert check.cdf_differences == pytest.approx(1 - np.array(check.empirical_cdf))
