"""The mclust backend, with real R."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mixcount.backends.fitting import run_backend
from mixcount.paths import ROOT
from monte_carlo import CASES, GALAXY, load_dataset, read_case

CORRECTED_GALAXY = np.where(GALAXY == 26.69, 26.96, GALAXY)
FAITHFUL = pd.read_csv(ROOT / "data" / "faithful.csv").to_numpy()
IRIS = pd.read_csv(ROOT / "data" / "iris.csv").iloc[:, :4].to_numpy()


def fit_mclust(values, **options):
    return run_backend(load_dataset(values, missing="none"), "mclust", options)


def get_selected_means(run):
    mixture = run.raw.mixtures[run.raw.mixtures.k == run.record.k]
    return np.sort(run.data.scaling.restore(mixture.means[0, : run.record.k])[:, 0])


def compute_log_likelihood(run, k):
    """Return the log likelihood of the returned mixture with k components, in the user's units."""
    mixture = run.raw.mixtures[run.raw.mixtures.k == k]
    components = zip(mixture.weights[0, :k], mixture.means[0], mixture.covariances[0], strict=False)
    density = sum(
        weight * stats.multivariate_normal.pdf(run.data.y, *moments) for weight, *moments in components
    )
    return np.log(density).sum() + run.data.log_jacobian


@pytest.mark.parametrize(
    ("values", "model", "k", "bic", "parameter_count"),
    [
        (GALAXY, "V", 4, -446.9829, 11),
        (CORRECTED_GALAXY, "V", 4, -447.0579, 11),
        (FAITHFUL, "EEE", 3, -2314.3163, 11),
        (IRIS, "VEV", 2, -561.7285, 26),
    ],
    ids=["galaxy", "corrected galaxy", "faithful", "iris"],
)
def test_stock_bic_matches_mclust(values, model, k, bic, parameter_count):
    run = fit_mclust(values, starts=0)
    assert run.record.k == k
    assert run.record.k_scores[k] == run.raw.score_table[model][k] == pytest.approx(bic, abs=1e-4)
    # mclust's summary takes one more EM step than its table.
    penalty = parameter_count * np.log(len(values))
    assert 2 * compute_log_likelihood(run, k) - penalty == pytest.approx(bic, abs=0.1)
    assert run.record.versions["mclust"].startswith("6.")


def test_stock_is_reproducible_when_it_initializes_from_a_random_subset():
    first, second = (fit_mclust(read_case("rare_group"), starts=0).raw.score_table for _ in range(2))
    assert first == second


def test_error_in_stock_mclust_fails_the_fit():
    with pytest.raises(RuntimeError, match="mclust stopped"):
        fit_mclust(GALAXY + 1e12, starts=0)


def test_multistart_finds_the_better_optimum_on_galaxy():
    run = fit_mclust(GALAXY)
    assert run.record.k == 3
    assert run.record.k_set == [3, 4]
    assert run.raw.score_table["V"][3] == pytest.approx(-441.61, abs=0.01)
    assert run.raw.score_table["V"][4] == pytest.approx(-443.4, abs=0.05)
    assert 2 * compute_log_likelihood(run, 3) - 8 * np.log(82) == pytest.approx(
        run.record.k_scores[3], abs=1e-3
    )
    assert run.raw.mixtures.k.tolist() == list(run.record.k_scores)
    assert fit_mclust(CORRECTED_GALAXY).record.k_scores[3] == pytest.approx(-442.22, abs=0.01)


@pytest.mark.parametrize(("scale", "shift"), [(-1, 0), (1e-9, 0), (1, 1e9)])
def test_units_and_row_order_only_shift_the_bic(scale, shift):
    scores = fit_mclust(np.random.default_rng(1).permutation(GALAXY) * scale + shift).record.k_scores
    expected = {k: bic - 2 * 82 * np.log(abs(scale)) for k, bic in fit_mclust(GALAXY).record.k_scores.items()}
    assert scores == pytest.approx(expected, abs=0.01)


def test_k_is_invariant_to_units():
    assert [fit_mclust(values).record.k for _, values in pd.read_csv(CASES / "units.csv").items()] == [2] * 5


@pytest.mark.parametrize(("name", "k"), [("twelve_groups", 12), ("two_components_one_mode", 2)])
def test_selected_k_on_case_files(name, k):
    assert fit_mclust(read_case(name)).record.k == k


def test_rare_group_is_detected():
    means = get_selected_means(fit_mclust(read_case("rare_group")))
    assert len(means) == 3
    assert means[-1] == pytest.approx(6, abs=0.3)


def test_sentinel_value_does_not_merge_the_groups():
    assert get_selected_means(fit_mclust(read_case("sentinel"))) == pytest.approx([-999, 10, 20], abs=0.5)


def test_outlier_does_not_exclude_unequal_variances():
    values = np.append(np.random.default_rng(1).normal([0, 15], [0.2, 3], (100, 2)), -999)
    run = fit_mclust(values)
    assert get_selected_means(run) == pytest.approx([-999, 0, 15], abs=1)
    assert 2 * compute_log_likelihood(run, 3) - 7 * np.log(201) == pytest.approx(
        run.record.k_scores[3], abs=1e-3
    )


@pytest.mark.parametrize("point_mass", [0, -999])
def test_point_mass_does_not_split_the_groups(point_mass):
    success_count = 0
    for seed in range(3):
        values = np.append(np.random.default_rng(seed).normal([10, 20], [0.5, 2], (60, 2)), [point_mass] * 40)
        means = get_selected_means(fit_mclust(values)).tolist()
        success_count += means == pytest.approx([point_mass, 10, 20], abs=1)
    assert success_count >= 2


def test_degenerate_fits_on_tied_values_are_excluded_and_reported():
    run = fit_mclust(read_case("rounded"))
    assert run.record.k == 1
    assert max(bic for row in run.raw.set_aside.values() for bic in row.values()) > run.record.k_scores[1]
    assert any("set aside" in note for note in run.record.notes)


def test_three_close_values_are_not_a_group():
    quantiles = stats.norm.ppf(np.arange(0.5, 60) / 60)
    run = fit_mclust(np.append(quantiles, [2.0, 2.0001, 2.0002]))
    assert run.record.k == 1
    assert run.raw.set_aside["V"][2] > run.record.k_scores[1]


def test_no_component_is_empty():
    run = fit_mclust(read_case("sentinel"))
    mixture = run.raw.mixtures
    densities = mixture.weights[..., None] * stats.norm.pdf(
        run.data.y.T, mixture.means, np.sqrt(mixture.covariances[..., 0])
    )
    assert [len(set(labels)) for labels in densities.argmax(axis=1)] == mixture.k.tolist()


def test_max_k_is_enforced_and_reported():
    record = fit_mclust(read_case("two_groups"), max_k=2).record
    assert list(record.k_scores) == [1, 2]
    assert any("max_k" in note for note in record.notes)


def test_multivariate_bic_is_invariant_to_units():
    run = fit_mclust(FAITHFUL * [60, -1 / 60])  # the two Jacobians cancel
    assert run.record.k == 3
    assert len(run.raw.score_table) == 14
    assert run.raw.score_table["EEE"][3] == pytest.approx(-2314.3, abs=0.05)


def test_group_too_rare_for_the_subsample_is_found_on_all_rows():
    rng = np.random.default_rng(1)
    run = fit_mclust(np.append(rng.normal(0, 1, 40_000), rng.normal(8, 0.5, 8)))
    assert get_selected_means(run) == pytest.approx([0, 8], abs=0.6)


def test_method_description_counts_the_components_fitted_by_em():
    zero_inflated = np.r_[np.zeros(40), read_case("two_groups")]
    assert "Only 2 of those came from EM" in fit_mclust(zero_inflated, starts=1).raw.method
    assert "Only" not in fit_mclust(read_case("two_groups"), starts=1).raw.method
