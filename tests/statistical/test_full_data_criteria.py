"""The table of criteria describes all the data, whatever the search worked on."""

import numpy as np
import pytest
from scipy import stats

from known_groups import compare_with_em, draw_normal_groups


@pytest.mark.parametrize("column_count", [1, 3], ids=["binned", "subsampled"])
@pytest.mark.parametrize("seed", range(2))
def test_the_log_likelihood_is_that_of_all_rows(column_count, seed):
    centers = np.outer([0, 8], np.ones(column_count))
    x = draw_normal_groups(np.random.default_rng(seed), [12_000, 8_000], centers)
    criteria = compare_with_em(x).criteria()
    [reported] = criteria[criteria["groups"] == 2].itertuples()
    parts = x[:12_000], x[12_000:]
    expected = sum(
        stats.norm.logpdf(part, part.mean(axis=0)).sum() + len(part) * np.log(len(part) / len(x))
        for part in parts
    )
    assert reported.log_likelihood == pytest.approx(expected, abs=15)
    assert reported.bic == pytest.approx(2 * reported.log_likelihood - reported.parameters * np.log(len(x)))


@pytest.mark.parametrize("seed", range(2))
def test_a_point_mass_is_in_the_log_likelihood(seed):
    amounts = np.random.default_rng(seed).normal(100, 5, 300)
    criteria = compare_with_em(np.append(np.zeros(100), amounts), scale="raw").criteria()
    [single] = criteria[(criteria["k"] == 1) & (criteria["parameters"] == 3)][:1].itertuples()
    expected = stats.norm.logpdf(amounts, amounts.mean(), amounts.std()).sum()
    expected += 100 * np.log(0.25) + 300 * np.log(0.75)
    assert single.log_likelihood == pytest.approx(expected, abs=0.01)
