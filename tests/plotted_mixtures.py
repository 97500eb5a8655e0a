"""Helpers for the figures' tests: mixtures with known groups, and accessors for a figure's marks."""

from dataclasses import replace

import numpy as np

from mixcount.distributions._scale import Scale
from mixcount.distributions.normal import Normal
from mixcount.distributions.poisson import Poisson
from mixcount.io.options import DataOptions
from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.preprocessing.loading import load_datasets
from mixcount.report.colors import get_group_color
from mixcount.report.figures.marks import Dots, Text


def make_dataset(values, name="data", **options):
    return replace(load_datasets(values, DataOptions(**options))[0], name=name)


def make_normal_grouping(means, weights, sd=1.0, log=False, fixed=(), groups=None):
    means = np.reshape(means, (len(means), -1)).astype(float)
    k, d = means.shape
    parameters = np.hstack([means, np.tile(sd**2 * np.eye(d).ravel(), (k, 1))])
    distribution = Normal(tuple(range(d)), (Scale(log=log),) * d)
    mixture = Mixture(distribution, np.array([weights], float), parameters[None], fixed)
    return Grouping(mixture, groups or tuple(range(1, k + 1)))


def simulate_mixture(grouping, n=600, transform=lambda values: values, name="data", **options):
    values = transform(grouping.mixture.sample_values(np.random.default_rng(1), n)[0])
    return GroupedMixture(make_dataset(values, name, **options), grouping)


def list_texts(figure):
    return [mark.text for panel in figure.panels for mark in panel.marks if isinstance(mark, Text)]


def get_dot_positions(figure, group):
    marks = [
        mark
        for mark in figure.panels[0].marks
        if isinstance(mark, Dots) and mark.color == get_group_color(group)
    ]
    return np.vstack([mark.points for mark in marks if mark.size < 5])


TWO_NORMALS = make_normal_grouping([10, 16], [0.7, 0.3])
TWO_POISSONS = Grouping(Mixture(Poisson((0,)), np.array([[0.5, 0.5]]), np.array([[[2.0], [14.0]]])), (1, 2))
TWO_DISTANT_POISSONS = Grouping(
    Mixture(Poisson((0,)), np.array([[0.5, 0.5]]), np.array([[[2.0], [900.0]]])), (1, 2)
)
