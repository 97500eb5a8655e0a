"""The profile plot."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mixcount.distributions.categorical import Categorical
from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.preprocessing.rows import Rows
from mixcount.report.colors import get_group_color
from mixcount.report.figures.profile import are_levels_ordered, plot_profile
from plotted_mixtures import list_texts, make_dataset, make_normal_grouping, simulate_mixture


def test_profile_includes_all_of_200_columns():
    means = np.outer([0, 1], np.arange(200) % 7 == 0) * 3
    grouping = make_normal_grouping(means, [0.5, 0.5])
    diagonal = replace(grouping.mixture.distribution, covariance="diagonal")
    mixture = simulate_mixture(
        replace(grouping, mixture=replace(grouping.mixture, distribution=diagonal)), 100
    )
    (panel,) = plot_profile(mixture).panels
    (line,) = [
        mark for mark in panel.marks if getattr(mark, "width", None) and mark.color == get_group_color(2)
    ]
    assert len(line.points) == 200 and sorted(line.points[:, 1].argsort()[:29]) == list(range(0, 200, 7))


@pytest.mark.parametrize("name_suffix", ["", ": how well does it describe the candidate?"])
def test_polytomous_items_are_stacked_bars_with_whole_labels_and_no_lines(name_suffix):
    levels = [
        "Describes extremely well",
        "Describes quite well",
        "Does not describe too well",
        "Not well at all",
    ]
    rng, probabilities = np.random.default_rng(1), np.array([[0.7, 0.1, 0.1, 0.1], [0.1, 0.1, 0.1, 0.7]])
    frame = pd.DataFrame(
        {
            f"{letter * 3}{name_suffix}{letter}": pd.Categorical(
                np.concatenate([rng.choice(levels, 100, p=p) for p in probabilities]), levels
            )
            for letter in "ABCDEFGHIJKL"
        }
    )
    dataset = make_dataset(frame)
    (distribution,) = Categorical.list_variants(dataset, Rows.from_dataset(dataset), tuple(range(12)))
    grouping = Grouping(Mixture(distribution, np.full((1, 2), 0.5), np.tile(probabilities, 12)[None]), (1, 2))
    figure = plot_profile(GroupedMixture(dataset, grouping))
    texts = list_texts(figure)
    assert all(texts.count(label) == 1 for label in [*levels, *frame.columns]) and texts.count("70") == 24
    assert not any(getattr(mark, "width", None) for mark in figure.panels[0].marks)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (["<5", "5-14", "15+"], True),
        (["2019", "2020"], True),
        (["12", "3", "7"], False),
        (["lake", "river"], False),
    ],
)
def test_only_levels_in_numeric_order_are_joined(levels, expected):
    assert are_levels_ordered(levels) is expected
