"""The beta-binomial's mass function and closed-form cdf, against SciPy's."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from mixcount.distributions.beta_binomial import BetaBinomial
from mixcount.preprocessing.rows import Rows


@pytest.mark.parametrize("trials", [5, 60, 2000])
@pytest.mark.parametrize("precision", [3, 60, 5000])
def test_the_beta_binomial_matches_scipy(trials, precision):
    distribution, parameters = BetaBinomial((0,), (trials,)), np.array([[logit(0.3), np.log(precision)]])
    expected = stats.betabinom(trials, 0.3 * precision, 0.7 * precision)
    y = np.linspace(-1, trials, 12).round()
    densities = distribution.compute_density(parameters, 0, y[1:])[0]
    assert densities == pytest.approx(expected.pmf(y[1:]), rel=1e-6)
    cdf = distribution.compute_closed_form_cdf(
        lambda: distribution.summarize_parameters(parameters), Rows.from_values(y[:, None]), 0, y
    )
    assert cdf[0] == pytest.approx(expected.cdf(y), abs=1e-3)
