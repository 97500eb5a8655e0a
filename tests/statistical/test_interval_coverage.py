"""The coverage of the default intervals, with the variances, the shape and the scale selected from the data."""

import numpy as np
import pytest
from scipy import stats

from fitted_mixtures import fit_from_labels
from known_mixtures import make_dataset
from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.selection.fitted_model import count_free_parameters
from shaped_groups import SHAPES, draw_shaped_sample, flag_covered_values

SAMPLE_COUNT = 30
MIN_COVERAGE = 0.92


def select_normal_model(values, labels):
    """Return the best by BIC of equal and free variances, on the raw and a log-like scale."""
    dataset = make_dataset(values)
    fits = [GroupedMixture(dataset, fit_from_labels(dataset, labels, variant=index)) for index in range(4)]
    penalty = np.log(len(values)) / 2
    return max(fits, key=lambda fit: fit.log_likelihood - penalty * count_free_parameters(fit.mixture))


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_shares_means_and_cutoffs(shape):
    """Without the allowance for bias, about half of the gamma groups' cut-offs are covered."""
    samples = [draw_shaped_sample(shape, seed) for seed in range(SAMPLE_COUNT)]
    flags = [
        flag_covered_values(select_normal_model(values, labels), truth) for values, labels, truth in samples
    ]
    for quantity in ("share", "mean", "cutoff"):
        covered_count = sum(by_quantity[quantity][-1] for by_quantity in flags)
        assert stats.binom.cdf(covered_count, SAMPLE_COUNT, MIN_COVERAGE) > 0.001, (quantity, covered_count)
