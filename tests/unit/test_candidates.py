"""Scores, merges, candidates and the features that come from likelihoods, on fits whose components are given."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import stats

from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.selection.candidates import collect_candidates, compute_group_count_scores, is_same_partition
from mixcount.selection.merging import enumerate_merges
from mixcount.selection.penalized_score import compute_penalized_score, compute_uniform_score
from mixcount.selection.score_features import (
    compute_dataset_features,
    compute_elbow_features,
    compute_interaction_features,
    compute_score_features,
    separate_latent_class_features,
)
from mixcount.selection.search import ModelSearch
from mixcount.selection.search_data import prepare_search_data
from mixcount.selection.search_options import SelectionSettings

ROW_COUNT = 400


def fit_at_cuts(values, *cut_lists):
    """Return the cache with a fit of common variance from each list of cuts, and the function that merges them."""
    [dataset] = load_datasets(values, DataOptions(step=0))
    settings = SelectionSettings({"scale": ["raw"]})
    data, rng = prepare_search_data(dataset, True), np.random.default_rng(0)
    search = ModelSearch.from_data(dataset, data, settings, rng, cache(compute_penalized_score))
    fits, model = search.fits, search.models[0]
    for cuts in cut_lists:
        labels = np.searchsorted(cuts, fits.rows.values[:, 0])
        fits.store_if_best(
            fits.fit_from_responsibilities(model, np.eye(len(cuts) + 1)[labels].T.copy(), 1e-3, 3)
        )
    return fits, lambda fit: enumerate_merges(
        fit, fits.get_coordinates(model), fits.rows.weights, np.zeros(len(values))
    )


@pytest.fixture(scope="module")
def two_groups():
    quantiles = stats.norm.ppf((np.arange(ROW_COUNT // 2) + 0.5) / (ROW_COUNT // 2))
    return fit_at_cuts(np.append(quantiles, quantiles + 8), [], [4], [4, 8])


def test_the_score_is_bic_with_a_smaller_penalty_for_each_mixing_proportion(two_groups):
    one, two = (two_groups[0].get_best(k) for k in (1, 2))
    assert compute_penalized_score(one) == pytest.approx(one.bic)
    assert compute_penalized_score(two) == pytest.approx(two.bic + math.log(ROW_COUNT) - 3, abs=1e-3)


def test_the_halves_of_one_normal_are_merged_and_distant_groups_are_not(two_groups):
    fits, get_merges = two_groups
    merges = get_merges(fits.get_best(3))
    assert merges[2].groups.tolist() == [1, 2, 2]
    assert merges[2].penalty == 0 < merges[3].penalty < 10 < merges[1].penalty


def test_components_of_a_uniform_are_merged_and_lose_to_the_uniform():
    fits, get_merges = fit_at_cuts(np.linspace(0, 1, 1000) ** 1.001, [], [0.5])
    merges = get_merges(fits.get_best(2))
    assert merges[1].penalty < merges[2].penalty
    assert compute_uniform_score(fits.get_best()) > fits.score(fits.get_best())


def test_equal_partitions_are_one_candidate_with_the_best_fit(two_groups):
    fits, get_merges = two_groups
    candidates = collect_candidates(fits, get_merges, [])
    assert [(each.k, each.fit.k, each.multiplicity) for each in candidates] == [
        (1, 2, 3),
        (2, 2, 2),
        (3, 3, 1),
    ]


def test_partitions_are_the_same_only_if_every_group_is():
    labels, weights = np.arange(3).repeat([100, 100, 4]), np.ones(204)
    assert is_same_partition(labels, 2 - labels, weights, 0.93)
    assert not is_same_partition(labels, np.arange(3).repeat([100, 102, 2]), weights, 0.93)


def test_score_features(two_groups):
    fits, get_merges = two_groups
    candidates, totals = (
        collect_candidates(fits, get_merges, []),
        compute_group_count_scores(fits, get_merges),
    )
    features = compute_score_features(candidates, fits, totals)
    scores = np.array([fits.score(each.fit) for each in candidates])
    bics = np.array([fits.get_best(k).bic for k in (1, 2, 3)])
    deficits, k_deficits = scores.max() - scores, totals[2] - np.array([totals[k] for k in (1, 2, 3)])
    expected = {
        "score_deficit": np.log1p(deficits / 2),
        "score_deficit_per_row": np.log1p(20 * deficits / ROW_COUNT),
        "score_deficit_at_k": [0, 0, 0],
        "k_deficit": np.log1p(k_deficits / 2),
        "k_deficit_per_row": np.log1p(20 * k_deficits / ROW_COUNT),
        "k_deficit_linear": [30, 0, k_deficits[2]],
        "k_margin": [-1, 1, -1] * np.log1p(k_deficits[[0, 2, 2]] / 2),
        "k_offset": [-1, 0, 1],
        "k_ratio": np.log([0.5, 1, 1.5]),
        "bic_deficit": np.log1p((bics.max() - bics) / 2),
        "base_bic_deficit": np.log1p((bics.max() - bics) / 2),
        "merge_penalty": np.log1p([get_merges(each.fit)[each.k].penalty for each in candidates]),
        "is_merge_tested": [1, 1, 1],
        "components_per_group": np.log([2, 1, 1]),
        "is_base_model": [1, 1, 1],
        "is_log_like": [0, 0, 0],
        "is_k_searched": [1, 1, 1],
        "is_three_groups": [0, 0, 1],
        "is_one_group": [1, 0, 0],
        "is_two_groups": [0, 1, 0],
        "group_count": np.log([1, 2, 3]),
    }
    entropies = features.pop("entropy")
    assert entropies[2] > entropies[1] + 3
    assert set(features) == set(expected)
    for name, values in expected.items():
        assert features[name].astype(float) == pytest.approx(np.array(values, float)), name


EVIDENCE = {
    "k_deficit": np.array([3.0, 2, 0, 1]),
    "k_margin": np.array([-3.0, -2, 1, -1]),
    "k_offset": np.array([-2, -1, 0, 1]),
    "is_one_group": np.array([True, False, False, False]),
    "is_univariate": np.zeros(4),
    **dict.fromkeys(("is_categorical", "trait_advantage"), np.ones(4)),
    **dict.fromkeys(("score_deficit_at_k", "is_merge_tested", "multiplicity"), np.arange(4)),
}


def test_interactions_repeat_the_evidence_for_their_kind_of_data():
    expected = {name: EVIDENCE[name].tolist() for name in ("k_deficit", "k_margin")}
    expected |= {"is_best_k": [0, 0, 1, 0], "is_undercount": [0, 1, 0, 0]}
    assert {name: values.tolist() for name, values in compute_interaction_features(EVIDENCE).items()} == (
        {f"categorical_{name}": values for name, values in expected.items()}
        | {f"univariate_{name}": [0] * 4 for name in expected}
    )


def test_latent_classes_of_few_items_have_features_of_their_own():
    def list_applicable_features(item_count):
        features = separate_latent_class_features(EVIDENCE | {"column_count": np.log([item_count] * 4)}, True)
        return {name: values.tolist() for name, values in features.items() if not np.isnan(values).any()}

    assert set(list_applicable_features(30)) == {*EVIDENCE, "column_count"}
    assert {
        name.removeprefix("latent_class_"): values for name, values in list_applicable_features(7).items()
    } == {
        "overcount": [0, 0, 0, 1],
        "overcount_deficit": [0, 0, 0, 1],
        "undercount_deficit": [0, 2, 0, 0],
        "one_group_deficit": [3, 0, 0, 0],
        **{name: [1, 0, 0, 0] for name in ("trait_advantage", "is_one_of_many", "is_one_group")},
        **{name: [0, 1, 2, 3] for name in ("score_deficit_at_k", "is_merge_tested", "multiplicity")},
    }


def test_the_elbow_is_at_the_true_k(two_groups):
    features = compute_elbow_features(np.array([1, 2, 3]), list(two_groups[0]), 1)
    assert (features["elbow"].argmax(), features["next_gain"].argmax()) == (1, 0)


def test_dataset_features(two_groups):
    features = compute_dataset_features(two_groups[0], {1: -600.0, 2: 0.0, 3: 0.0}, 1, trait_advantage=10.0)
    assert features.pop("uniform_advantage") < -3
    assert {name: float(value) for name, value in features.items()} == pytest.approx(
        {
            "row_count": math.log(ROW_COUNT),
            "column_count": 0,
            "is_univariate": 1,
            "is_categorical": 0,
            "is_discrete": 0,
            "is_best_a_base_model": 1,
            "best_component_count": math.log(2),
            "shape_gain": 0,
            "competing_k_count": math.log(2),
            "trait_advantage": math.log(2),
        }
    )
