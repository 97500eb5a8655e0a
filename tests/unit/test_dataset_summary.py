"""Histograms of a dataset's columns."""

import numpy as np
import pytest

from known_mixtures import make_dataset, simulate_groups
from mixcount.postprocessing.dataset_summary import describe_dataset


def test_histogram_of_rounded_values_has_no_aliasing():
    values = np.tile(np.arange(600) / 10, 3)
    record = describe_dataset(make_dataset(values, step=np.array([0.1])))
    histogram = record.histograms[0]
    assert histogram.density[:-1] == pytest.approx([1 / 60] * (len(histogram.density) - 1))
    assert np.diff(histogram.edges) @ histogram.density == pytest.approx(1)
    assert (record.n, len(record.points)) == (1800, 1000)


def test_log_scale_histogram_of_rounded_values_has_no_aliasing():
    dataset = make_dataset(np.arange(1.0, 301), step=np.ones(1), transform="log")
    histogram = describe_dataset(dataset).histograms[0]
    probabilities = np.diff(histogram.edges) * histogram.density
    assert probabilities == pytest.approx(np.diff(np.exp(histogram.edges)) / 300)
    assert probabilities.sum() == pytest.approx(1)


def test_distant_outlier_does_not_reduce_histogram_resolution():
    values = simulate_groups([60, 40, 1], [10, 20, -9999], [1, 1, 1])[0]
    histogram = describe_dataset(make_dataset(values)).histograms[0]
    assert 10 < len(histogram.density) < 50
    assert histogram.density[np.searchsorted(histogram.edges, 15) - 1] == 0
    assert np.diff(histogram.edges) @ histogram.density == pytest.approx(1)
