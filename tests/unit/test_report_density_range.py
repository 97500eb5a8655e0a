"""The axis ranges and ellipses of the figures of each fit's density."""

import numpy as np
import pytest

from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.report.figures.density_range import compute_density_range
from mixcount.report.figures.pairs import compute_ellipse
from mixcount.storage.schema import Component, Estimate
from reports import describe_values, load_case


def test_extreme_outlier_is_off_the_axis_and_listed_in_a_footnote():
    column_range = compute_density_range(describe_dataset(load_case("sentinel", missing="none")), 0)
    assert 0 < column_range.low < 8 and 22 < column_range.high < 30
    assert column_range.off_axis_note == "off the axis: -999"
    assert np.diff(column_range.histogram.edges) @ column_range.histogram.density == pytest.approx(100 / 101)


def test_distant_group_is_within_the_axis():
    values = np.random.default_rng(1).normal(np.repeat([0, 200], [85, 15]))
    assert compute_density_range(describe_values(values), 0).high > values.max()


def test_log_axis_is_labeled_in_the_original_units():
    column_range = compute_density_range(describe_dataset(load_case("skewed", transform="log")), 0)
    assert len(column_range.axis.ticks) >= 2
    assert all(
        np.exp(position) == pytest.approx(float(text)) for position, text in column_range.axis.ticks.items()
    )


def test_ellipse_contains_90_percent_of_its_component():
    covariance = np.array([[4.0, 0.3, -2.4], [0.3, 1.0, 0.0], [-2.4, 0.0, 9.0]])
    placeholder = Estimate(value=1)
    component = Component(
        weight=placeholder, size=placeholder, mean=[], sd=[], center=[1, 2, 3], covariance=covariance.tolist()
    )
    offsets = compute_ellipse(component, [0, 2]) - [[1], [3]]
    squared_distances = (offsets * np.linalg.solve(covariance[::2, ::2], offsets)).sum(axis=0)
    np.testing.assert_allclose(1 - np.exp(-squared_distances / 2), 0.9)
