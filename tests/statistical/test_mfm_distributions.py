"""`mfm` with Poisson and skewed components, from the data to the summaries."""

import numpy as np
import pandas as pd
import pytest

import mixcount
from mixcount.backends.fitting import run_backend
from mixcount.errors import SkippedError
from monte_carlo import load_dataset


def compute_sorted_means(run, k):
    """Return the posterior means (k,) of the sorted component means in the first column, given K = k."""
    mixture = run.raw.mixtures[run.raw.mixtures.k == k]
    components = mixture.parameters[:, :k].reshape(-1, mixture.distribution.vector_length)
    summary = mixture.distribution.summarize_parameters(components)
    return np.sort(summary["mean", 0].reshape(-1, k)).mean(axis=0)


def test_each_skewed_group_needs_one_skewed_component_and_several_normals():
    success_count = 0
    for seed, sign in enumerate([1, -1, -1]):
        rng = np.random.default_rng(seed)
        x = sign * np.r_[rng.lognormal(0, 0.5, 600), 8 + rng.gumbel(0, 1, 400)]
        run = run_backend(load_dataset(x, distribution="skewed"), "mfm", {"mcse": 0.02})
        assert "normal-inverse-Gaussians" in run.raw.method
        if run.record.k == 2 and run.record.diagnostics.converged:
            success_count += 1
            expected = sorted([x[:600].mean(), x[600:].mean()])
            assert compute_sorted_means(run, 2) == pytest.approx(expected, abs=0.1)
    assert success_count >= 2
    assert run_backend(load_dataset(x), "mfm", {"draws": 300}).record.k > 2


def test_skewed_groups_in_several_columns():
    success_count = 0
    for seed in range(3):
        rng = np.random.default_rng(seed)
        w = rng.wald(1, 2, (160, 1))
        x = w * [1.5, 0.5] + np.sqrt(w) * rng.normal(size=(160, 2)) / 2
        x[80:, 1] += 6
        fit = mixcount.fit(x, "mfm", distribution="skewed", mcse=0.02)
        assert len(fit.components()) == fit.k
        success_count += fit.k == 2 and fit.diagnostics.converged
    assert success_count >= 2


def test_poisson_groups_are_recovered():
    success_count = 0
    for seed in range(3):
        x = np.random.default_rng(seed).poisson(np.repeat([1, 12], 80))
        run = run_backend(load_dataset(x, distribution="poisson"), "mfm", {"mcse": 0.02})
        if run.record.k == 2 and run.record.diagnostics.converged:
            success_count += 1
            assert compute_sorted_means(run, 2) == pytest.approx([x[:80].mean(), x[80:].mean()], rel=0.1)
    assert success_count >= 2


def test_poisson_frequency_table_gives_the_draws_of_its_rows():
    x = np.random.default_rng(0).poisson(np.repeat([1, 12], 150))
    table = pd.Series(x, name="x").value_counts().reset_index()
    datasets = (
        load_dataset(x, distribution="poisson"),
        load_dataset(table, column="x", count="count", distribution="poisson"),
    )
    from_rows, from_table = (run_backend(dataset, "mfm", {"draws": 200}).raw for dataset in datasets)
    np.testing.assert_array_equal(from_rows.k_draws, from_table.k_draws)
    np.testing.assert_array_equal(from_rows.log_posterior, from_table.log_posterior)


def test_extreme_count_is_a_singleton_cluster():
    success_count = 0
    for seed in range(3):
        x = np.r_[np.random.default_rng(seed).poisson(3, 500), 10**7]
        run = run_backend(load_dataset(x, distribution="poisson"), "mfm", {"draws": 200})
        if run.record.k == 2:
            success_count += 1
            assert compute_sorted_means(run, 2) == pytest.approx([x[:-1].mean(), 1e7], rel=0.05)
    assert success_count >= 2


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        ({"x": [0, 1, 2, 3, 1, 2, ">5"] * 4}, {"distribution": "poisson"}, "known exactly"),
        (
            {"x": np.sqrt(range(20)), "e": 0.1},
            {"distribution": "skewed", "column": "x", "error": "e"},
            "measurement errors",
        ),
    ],
)
def test_unsupported_data_are_skipped(table, options, reason):
    with pytest.raises(SkippedError, match=reason):
        run_backend(load_dataset(pd.DataFrame(table), **options), "mfm", {})
