"""The plots of column against column, and the arcsinh axis."""

from dataclasses import replace

import numpy as np
import pytest

from mixcount.distributions._scale import Scale
from mixcount.report.figures.histogram_layers import HistogramLayers
from mixcount.report.figures.marker_pairs import plot_marker_pairs
from mixcount.report.figures.scale import ColumnScale
from plotted_mixtures import make_normal_grouping, simulate_mixture


def test_pairs_are_of_the_most_discriminating_columns_in_their_own_units():
    grouping = make_normal_grouping([[500] * 6, [500, 506, 506, 500, 506, 506]], [0.5, 0.5])
    mixture = simulate_mixture(grouping, 200)
    panels = plot_marker_pairs(mixture).panels
    plotted = [name for name in mixture.dataset.columns if any(f" {name}," in panel.alt for panel in panels)]
    assert len(panels) == 6 and plotted == [mixture.dataset.columns[column] for column in (1, 2, 4)]
    assert all(490 < limit < 515 for panel in panels for limit in panel.limits)


@pytest.mark.parametrize(("low", "high"), [(-300, 2e5), (0.01, 900), (-4, 3), (-5e4, -20), (40, 90)])
def test_arcsinh_axis_has_separated_ticks_in_the_original_units(low, high):
    scale = ColumnScale("CD4", cofactor=5)
    axis = scale.build_axis(*scale.to_positions(np.array([low, high])))
    values = [float(label.replace(",", "").replace("\N{MINUS SIGN}", "-")) for label in axis.ticks.values()]
    np.testing.assert_allclose(list(axis.ticks), np.arcsinh(np.array(values) / 5))
    assert len(values) >= 3 and np.diff(axis.normalize_values(sorted(axis.ticks))).min() > 0.1


def test_curves_on_an_arcsinh_axis_have_the_area_of_the_histogram():
    grouping = make_normal_grouping([0, 5], [0.5, 0.5])
    distribution = replace(grouping.mixture.distribution, scales=(Scale(log=True, cofactor=5.0),))
    grouping = replace(grouping, mixture=replace(grouping.mixture, distribution=distribution))
    mixture = simulate_mixture(grouping)
    mixture.dataset = replace(mixture.dataset, transform="arcsinh", cofactors=(5.0,))
    layers = HistogramLayers.from_mixture(mixture)
    positions, heights = layers.curves
    assert layers.scale.cofactor == 5
    assert np.trapezoid(heights.sum(axis=0), positions) == pytest.approx(600 * layers.bin_width, rel=0.02)
