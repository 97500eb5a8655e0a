"""The error rates of the `unusual` flag on new rows."""

import numpy as np
import pytest

from fitted_mixtures import build_comparison, fit_normal_groups
from known_mixtures import simulate_groups


@pytest.mark.parametrize("column_count", [1, 4])
def test_false_positive_rate_is_nominal_and_distant_rows_are_flagged(column_count):
    means = np.outer([0, 8], np.ones(column_count))
    comparison = build_comparison(*fit_normal_groups([2000, 2000], means, [0.3, 2]))
    new_values, labels = simulate_groups([20_000, 20_000], means, [0.3, 2], seed=1)
    new_values[::3, 1:2] = np.nan
    predictions = comparison.predict(new_values)
    assert np.mean(predictions.group == labels + 1) > 0.99
    # The threshold is the fifth of 5,000 order statistics, whose tail mass is in this range with probability 0.998.
    assert predictions.unusual.groupby(labels).mean().between(0.00015, 0.003).all()
    assert comparison.predict(np.full((2, column_count), [[9999], [-3]])).unusual.all()
