"""The result of `em` is invariant to units, to row order and to the tabulation of the rows."""

import numpy as np
import pandas as pd
import pytest

from known_groups import compare_with_em, draw_normal_groups, fit_em


@pytest.mark.parametrize("d", [1, 3])
def test_the_score_is_equivariant_to_units_and_row_order(d):
    x = draw_normal_groups(
        np.random.default_rng(0), [70, 50, 30], np.outer([0, 5, 11], np.ones(d)), [1, 1.5, 0.7]
    )
    units = 10.0 ** np.array([-7, 0, 9][:d])
    original = fit_em(x)
    transformed = fit_em(np.random.default_rng(1).permutation(x) * units)
    log_jacobian = -len(x) * np.log(units).sum()
    assert transformed.k == original.k
    assert transformed.k_scores[3] == pytest.approx(original.k_scores[3] + 2 * log_jacobian, abs=0.1)


def test_assignments_are_invariant_to_units_and_row_order():
    rng = np.random.default_rng(0)
    x, order = rng.normal(np.arange(120) % 3 * 7 - 7), rng.permutation(120)
    expected = compare_with_em(x).get_grouped_mixture().assignments[order]
    assert set(expected) == {1, 2, 3}
    for factor in (1e-120, -1, 1e120):
        actual = compare_with_em(x[order] * factor).get_grouped_mixture().assignments
        assert np.array_equal(actual, expected if factor > 0 else 4 - expected), factor


@pytest.mark.parametrize("seed", range(2))
def test_negation_and_noise_columns_leave_the_probabilities_unchanged(seed):
    rng = np.random.default_rng(seed)
    x = draw_normal_groups(rng, [90, 50, 30], np.outer([0, 3, 7], np.ones(2)))
    expected = compare_with_em(x).verdict
    for changed in (-x, np.column_stack([rng.normal(size=(len(x), 3)), x])):
        support = compare_with_em(changed).verdict.support
        assert support[expected.k] == pytest.approx(expected.support[expected.k], abs=0.02)


def test_counts_and_weights_give_the_score_of_the_rows():
    x = draw_normal_groups(np.random.default_rng(0), [300, 200], [0, 9], 2.0)[:, 0].round()
    expected = pytest.approx(fit_em(x).k_scores[2], abs=0.1)
    table = pd.Series(x).value_counts().rename_axis("x").reset_index()
    assert fit_em(table, column="x", count="count").k_scores[2] == expected
    table["count"] /= 7
    assert fit_em(table, column="x", weight="count", sample_size=500).k_scores[2] == expected
