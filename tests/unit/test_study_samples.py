"""The study's simulated samples, its labeled files and the adjusted Rand index."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from mixcount.errors import MixcountError
from mixcount.study.design import FAMILIES
from mixcount.study.families import simulate
from mixcount.study.labeled_files import find_labeled_files, read_labeled_file
from mixcount.study.sample import LabeledSample


@pytest.mark.parametrize("name", FAMILIES)
def test_sample_is_determined_by_seed_and_replicate(name):
    sample = simulate(name, 1, 0)
    assert np.array_equal(sample.values, simulate(name, 1, 0).values, equal_nan=True)
    for seed, replicate in [(2, 0), (1, 1)]:
        assert not np.array_equal(sample.values, simulate(name, seed, replicate).values, equal_nan=True)


@pytest.mark.parametrize("name", FAMILIES)
def test_sample_matches_family_specification(name):
    family = FAMILIES[name]
    for replicate in range(3):
        sample = simulate(name, 1, replicate)
        row_count, column_count = sample.values.shape
        assert min(family.row_counts) <= sample.settings.get("subjects", row_count) <= max(family.row_counts)
        assert column_count in family.column_counts
        assert family.min_k <= sample.k <= family.max_k
        is_labeled = sample.labels >= 0
        assert is_labeled.all() == (family.simulator != "contaminated")
        assert np.bincount(sample.labels[is_labeled]).min() >= 5
        assert np.isnan(sample.values).any() == family.has_missing_values


@pytest.mark.parametrize("name", ["shaped-large", "close"])
def test_mean_separation_of_labeled_groups_matches_family(name):
    low, high = FAMILIES[name].separation_range
    separations = []
    for replicate in range(10):
        sample = simulate(name, 1, replicate)
        groups = pd.Series(sample.values[:, 0]).groupby(sample.labels)
        separations += list((groups.mean().diff() / groups.std().rolling(2).mean()).dropna())
    # Separations are uniform on [low, high]; the sampling error of each is negligible beside that variance.
    standard_error = (high - low) / np.sqrt(12 * len(separations))
    assert np.mean(separations) == pytest.approx((low + high) / 2, abs=4 * standard_error)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 3))))
def test_adjusted_rand_index_matches_scikit_learn_on_labeled_rows(label_pairs):
    true_labels, predicted_labels = np.array([(0, 0), (1, 2), *label_pairs]).T
    is_labeled = (true_labels >= 0) & (predicted_labels >= 0)
    sample = LabeledSample(np.zeros((len(true_labels), 1)), true_labels)
    expected = adjusted_rand_score(true_labels[is_labeled], predicted_labels[is_labeled])
    assert sample.compute_adjusted_rand(predicted_labels) == pytest.approx(expected)


def test_labeled_file_in_r_format_is_read(tmp_path):
    labeled_file = tmp_path / "a.CSV"
    labeled_file.write_text('"","x","class"\n"1",1.5,"None"\n"2",NA,"b "\n"3",2,NA\n"4",3,"b"\n')
    unlabeled_file = tmp_path / "index.csv"
    unlabeled_file.write_text("name,k\na,2\n")
    assert find_labeled_files(tmp_path) == ([labeled_file], [unlabeled_file])
    sample = read_labeled_file(labeled_file)
    assert sample.options == {"column": ["x"]}
    assert list(sample.labels) == [0, 1, -1, 1]


def test_directory_without_labeled_files_is_rejected(tmp_path):
    (tmp_path / "index.csv").write_text("name,k\na,2\n")
    with pytest.raises(MixcountError, match="`class`"):
        find_labeled_files(tmp_path)
