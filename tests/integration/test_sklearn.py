"""`mixcount.sklearn.Groups`: scikit-learn's estimator checks, agreement with `GaussianMixture`, and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from known_mixtures import simulate_groups
from mixcount.sklearn import Groups


@parametrize_with_checks([Groups()])
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


def test_estimates_match_gaussian_mixture():
    success_count = 0
    for seed in range(3):
        # At this separation every membership is 0 or 1, so the estimates do not depend on the covariance model.
        x, labels = simulate_groups([75, 50, 25], [[-14, 0], [0, 14], [14, 0]], [0.5, 1, 1.5], seed)
        actual = make_pipeline(StandardScaler(), Groups()).fit(x)
        if actual[-1].n_components_ != 3:
            continue
        success_count += 1
        expected = make_pipeline(StandardScaler(), GaussianMixture(3, n_init=3, random_state=0)).fit(x)
        assert actual.predict(x).tolist() == labels.tolist()
        order = np.argsort(expected[-1].means_[:, 0])
        for name in ("weights_", "means_", "covariances_"):
            assert getattr(actual[-1], name) == pytest.approx(getattr(expected[-1], name)[order], abs=1e-4)
        # Unconstrained covariances add at most 12 parameters. Their gain in log likelihood is half a chi-squared
        # variable, which is below 17 with probability 0.999.
        assert actual.score(x) == pytest.approx(expected.score(x), abs=17 / len(x))
    assert success_count >= 2


def simulate_incomplete_rows(seed):
    """Return two groups (120, 3) with a constant column and missing values, and their labels. Row 3 is all NaN."""
    x, labels = simulate_groups([60, 60], [[0, 0], [9, 9]], [1, 1], seed)
    x = np.column_stack([np.ones(120), x])
    x[::7, 2] = x[3] = np.nan
    return x, labels


def test_labels_are_recovered_despite_a_constant_column_and_missing_values():
    success_count = 0
    for seed in range(3):
        x, labels = simulate_incomplete_rows(seed)
        success_count += np.array_equal(np.delete(Groups().fit_predict(x), 3), np.delete(labels, 3))
    assert success_count >= 2


def test_n_components_fixes_the_number_of_groups():
    x, _ = simulate_incomplete_rows(seed=0)
    model = Groups(3).fit(x)
    assert model.predict_proba(x).sum(axis=1) == pytest.approx(np.ones(120))
    assert model.means_.shape == (3, 3)


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("seed", range(2))
def test_a_pickle_predicts_without_the_training_rows(seed, decimals):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(300, 2)) + np.repeat([[0, 0], [7, 7]], 150, axis=0)).round(decimals)
    model = Groups().fit(x)
    pickled = pickle.dumps(model)
    assert [value for value in x[x != 0] if value.tobytes() in pickled] == []
    restored = pickle.loads(pickled)
    assert restored.predict_proba(x) == pytest.approx(
        model.comparison_.predict(x).filter(like="p_").to_numpy(), abs=1e-4
    )
    assert np.array_equal(restored.score_samples(x), model.score_samples(x))


@pytest.mark.parametrize("seed", range(2))
def test_criteria_of_a_pickle_match_the_table_of_criteria(seed):
    x, _ = simulate_groups([90, 60], [[0, 0], [6, 6]], [1, 1], seed)
    model = Groups(2, distribution="normal").fit(x)
    expected = model.comparison_.criteria().query("groups == 2").iloc[0]
    restored = pickle.loads(pickle.dumps(model))
    assert (restored.bic(x), restored.aic(x)) == pytest.approx((-expected.bic, -expected.aic))
    assert restored.bic(x[:50]) - restored.aic(x[:50]) == pytest.approx(
        expected.parameters * (np.log(50) - 2)
    )


def test_samples_of_a_pickle_follow_the_groups_and_keep_a_constant_column():
    x, _ = simulate_incomplete_rows(seed=1)
    model = pickle.loads(pickle.dumps(Groups(2, distribution="normal", random_state=0).fit(x)))
    values, labels = model.sample(4000)
    assert (values[:, 0] == 1).all()
    assert labels.mean() == pytest.approx(model.weights_[1], abs=4 * 0.5 / 4000**0.5)
    for label in range(2):
        assert values[labels == label].mean(axis=0) == pytest.approx(model.means_[label], abs=0.15)
    assert np.array_equal(model.sample(4000)[0], values)
    with pytest.raises(ValueError, match="n_samples must be at least 1"):
        model.sample(0)


@pytest.mark.parametrize("distribution", ["auto", "gamma"])
def test_a_held_out_zero_scores_finitely_and_below_the_training_rows(distribution):
    x = np.random.default_rng(0).lognormal(0, 1.5, (200, 1))
    model = Groups(1, distribution=distribution).fit(x)
    assert -np.inf < model.score_samples([[0.0]])[0] < model.score_samples(x).min()


@pytest.mark.parametrize("categories", [["red", "green", "blue"], [30, 10, 20]])
@pytest.mark.parametrize(("is_ordered", "column_type"), [(False, "category"), (True, "rating")])
def test_a_categorical_column_keeps_its_type(categories, is_ordered, column_type):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 80)
    dtype = pd.CategoricalDtype(sorted(categories) if is_ordered else categories, is_ordered)
    answer = pd.Categorical.from_codes(labels + rng.integers(2, size=160), dtype=dtype)
    table = pd.DataFrame({"x": rng.normal(10 * labels), "answer": answer})
    table.loc[0, "answer"] = np.nan
    model = Groups(2, random_state=0).fit(table)
    assert model.comparison_.dataset.kinds == ("measurement", column_type)
    assert table.answer.dtype == dtype
    assert model.predict(table.astype({"answer": object})).tolist() == labels.tolist()
    sample, sample_labels = model.sample(500)
    assert sample.dtypes.equals(table.dtypes)
    assert sample.answer.notna().all()
    mean_codes = sample.answer.cat.codes.groupby(sample_labels).mean()
    assert mean_codes.tolist() == pytest.approx([0.5, 1.5], abs=0.25)
