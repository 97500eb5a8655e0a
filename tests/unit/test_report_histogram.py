"""The histogram with fitted curves, for mixtures with known groups."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from mixcount.distributions._scale import Scale
from mixcount.model.mixture import PointMass, UniformNoise
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.report.figures import column, stack
from mixcount.report.figures.group_style import RUNNER_UP_STYLE
from mixcount.report.figures.histogram import plot_histogram
from mixcount.report.figures.histogram_layers import HistogramLayers
from plotted_mixtures import (
    TWO_DISTANT_POISSONS,
    TWO_NORMALS,
    TWO_POISSONS,
    list_texts,
    make_dataset,
    make_normal_grouping,
    simulate_mixture,
)


@pytest.mark.parametrize(
    ("grouping", "transform"),
    [
        (TWO_NORMALS, lambda x: x),
        (TWO_NORMALS, lambda x: np.round(x * 2) / 2),
        (make_normal_grouping([0, 4], [0.5, 0.5], sd=0.6, log=True), lambda x: x),
        (TWO_POISSONS, lambda x: x),
        (TWO_DISTANT_POISSONS, lambda x: x),
    ],
    ids=["exact", "rounded", "skewed", "counts", "wide counts"],
)
def test_bar_areas_sum_to_the_sample_size_and_match_the_curves(grouping, transform):
    layers = HistogramLayers.from_mixture(simulate_mixture(grouping, 20_000, transform))
    relative_widths = np.diff(layers.edges) / layers.bin_width
    assert layers.bar_heights @ relative_widths == pytest.approx(20_000)
    x, heights = layers.curves
    grid = np.linspace(layers.edges[:-1], layers.edges[1:], 21)[1::2] if layers.is_continuous else x[None]
    expected = np.interp(grid, x, heights.sum(axis=0)).mean(axis=0) * relative_widths
    # Pearson's chi-squared statistic over b bins has mean b and standard deviation sqrt(2 b).
    is_tested = expected > 10
    statistic = (
        (layers.bar_heights * relative_widths - expected)[is_tested] ** 2 / expected[is_tested]
    ).sum()
    assert is_tested.sum() > 5 and statistic < is_tested.sum() + 5 * np.sqrt(2 * is_tested.sum())


def test_only_strongly_skewed_positive_data_get_a_log_axis():
    skewed = simulate_mixture(make_normal_grouping([0, 4], [0.5, 0.5], sd=0.6, log=True))
    narrow = simulate_mixture(make_normal_grouping([2, 2.6], [0.5, 0.5], sd=0.1, log=True))
    assert HistogramLayers.from_mixture(skewed).scale.log_shift == 0
    assert HistogramLayers.from_mixture(narrow).scale.log_shift is None


def test_outlier_is_off_the_axis_but_a_distant_group_is_not():
    grouping = make_normal_grouping(
        [10, 300], [0.97, 0.02, 0.01], fixed=(UniformNoise((-999,), (310,)),), groups=(1, 2, 0)
    )
    values = np.r_[np.random.default_rng(1).normal(np.repeat([10, 300], [290, 6])), -999]
    mixture = GroupedMixture(make_dataset(values, missing="none"), grouping)
    layers = HistogramLayers.from_mixture(mixture)
    low, high = layers.scale.to_values(np.array(layers.x_limits))
    assert -50 < low < 7 and high > 300
    assert "off the axis: -999" in list_texts(plot_histogram(mixture))


def test_point_masses_and_censored_values_have_separate_bars():
    zero_inflated = simulate_mixture(
        make_normal_grouping([20], [0.7, 0.3], fixed=(PointMass(0.0),), groups=(2, 1))
    )
    zero_count = np.count_nonzero(zero_inflated.dataset.values == 0)
    assert HistogramLayers.from_mixture(zero_inflated).bar_heights.sum() == pytest.approx(600 - zero_count)
    assert f"{zero_count} values at 0" in list_texts(plot_histogram(zero_inflated))

    values = TWO_NORMALS.mixture.sample_values(np.random.default_rng(1), 600)[0][:, 0]
    censored_table = pd.DataFrame({"x": ["<9.5" if x < 9.5 else f"{x:.4f}" for x in values]})
    layers = HistogramLayers.from_mixture(GroupedMixture(make_dataset(censored_table), TWO_NORMALS))
    (bar,) = layers.mass_bars
    censored_count = np.count_nonzero(values < 9.5)
    assert bar.height * (bar.right - bar.left) / layers.bin_width == pytest.approx(censored_count)
    assert bar.right == pytest.approx(9.5, abs=1e-3)
    assert layers.bar_heights.sum() == pytest.approx(600 - censored_count)


def test_extreme_levels_of_a_rating_scale_are_ordinary_bars():
    mixture = simulate_mixture(make_normal_grouping([3], [1.0], sd=2), 2000, lambda x: x.round().clip(1, 5))
    layers = HistogramLayers.from_mixture(mixture)
    assert not layers.mass_bars
    assert layers.bar_heights.tolist() == np.unique(mixture.dataset.values, return_counts=True)[1].tolist()
    np.testing.assert_allclose(
        layers.curves[1][1], 2000 * np.diff(ndtr([-np.inf, -0.75, -0.25, 0.25, 0.75, np.inf]))
    )


@pytest.mark.parametrize(("separation", "is_bimodal"), [(1.5, False), (3, True)])
def test_caption_mentions_a_merged_group_only_if_it_is_visibly_bimodal(separation, is_bimodal):
    merged = make_normal_grouping([10, 10 + separation, 25], [0.35, 0.35, 0.3], groups=(1, 1, 2))
    mixtures = [
        simulate_mixture(grouping, 200, name=f"fish/{name}")
        for name, grouping in (("a", TWO_NORMALS), ("b", merged))
    ]
    assert ("Group 1 has more than one mode" in plot_histogram(mixtures[1]).full_caption) == is_bimodal
    assert ("In b, a group has more than one mode" in stack.plot_stack(mixtures).full_caption) == is_bimodal
    runner_up_caption = plot_histogram(mixtures[1], RUNNER_UP_STYLE).full_caption
    assert (
        "Group A has more than one mode" in runner_up_caption
    ) == is_bimodal and "clearly separate" not in runner_up_caption


def test_subsample_is_reweighted_to_the_full_sample_size(monkeypatch):
    monkeypatch.setattr(column, "MAX_HISTOGRAM_ROWS", 500)
    layers = HistogramLayers.from_mixture(simulate_mixture(TWO_NORMALS, 5000))
    assert len(layers.observations.values) == 500 and layers.bar_heights.sum() == pytest.approx(5000)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(-20, 20), st.sampled_from([0, 1e3, -1e6]))
def test_svg_is_well_formed_at_any_magnitude(exponent, offset):
    unit = 10.0**exponent
    scaled = replace(TWO_NORMALS.mixture.distribution, scales=(Scale(offset * unit, unit),))
    figure = plot_histogram(
        simulate_mixture(replace(TWO_NORMALS, mixture=replace(TWO_NORMALS.mixture, distribution=scaled)), 60)
    )
    ElementTree.fromstring(svg := figure.to_svg("name"))
    assert not re.search(r"nan|inf\b", svg) and {"1", "2"} <= set(list_texts(figure))
