"""The scatter plot and its projection."""

import numpy as np

from mixcount.report.figures.projection import compute_projection
from mixcount.report.figures.scatter import plot_scatter
from plotted_mixtures import get_dot_positions, make_normal_grouping, simulate_mixture


def test_projection_separates_groups_along_a_low_variance_direction():
    rng, groups = np.random.default_rng(1), np.repeat([1, 2], 300)
    features = rng.normal(size=(600, 1)) + 0.1 * rng.normal(size=(600, 6))
    features[:, 5] += groups == 2
    x = features @ compute_projection(features, groups)[:, 0]
    assert abs(x[:300].mean() - x[300:].mean()) > 6 * x[:300].std()


def test_every_row_is_plotted_in_its_group_color_despite_missing_values():
    def add_missing_values(values):
        values[::3, 1] = np.nan
        return values

    mixture = simulate_mixture(
        make_normal_grouping([[0, 0, 0, 0], [6, 6, 0, 6]], [0.6, 0.4]), 300, add_missing_values
    )
    first, second = (get_dot_positions(plot_scatter(mixture), group) for group in (1, 2))
    assert [len(first), len(second)] == mixture.sizes[1:].tolist()
    assert first[:, 0].max() < second[:, 0].min()
