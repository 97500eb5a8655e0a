"""The convergence diagnostics and their thresholds."""

import numpy as np
import pytest
from scipy import signal

from mixcount.postprocessing.diagnostics import (
    _format_exceedance,
    compute_bulk_ess,
    compute_mean_mcse,
    compute_rhat,
    diagnose_chains,
)

CONSTANT_K = np.full((4, 1000), 2)


@pytest.mark.parametrize(("offset", "converged"), [(1e-12, True), (0.1, False)])
def test_constant_chains_converge_only_if_they_agree_to_rounding_error(offset, converged):
    log_posterior = np.broadcast_to(-100 + offset * np.arange(4)[:, None], CONSTANT_K.shape)
    assert diagnose_chains(CONSTANT_K, log_posterior, None, ()).converged is converged


@pytest.mark.parametrize(
    "log_posterior", [None, np.zeros(CONSTANT_K.shape), np.full(CONSTANT_K.shape, -100.0)]
)
def test_constant_k_without_an_informative_log_posterior_is_not_convergence(log_posterior):
    (problem,) = diagnose_chains(CONSTANT_K, log_posterior, None, ()).problems
    assert "K never moved" in problem


@pytest.mark.parametrize(
    ("value", "limit", "expected"),
    [(1.0102, 1.01, "1.0102"), (1.043, 1.01, "1.043"), (0.025004, 0.025, "0.025004")],
)
def test_exceedance_is_formatted_with_enough_digits(value, limit, expected):
    assert _format_exceedance(value, limit) == f"{expected}, above {limit}"


@pytest.mark.parametrize("autocorrelation", [0.0, 0.7, 0.98])
@pytest.mark.parametrize("form", ["unchanged", "integers", "shifted", "rescaled"])
def test_diagnostics_match_arviz(autocorrelation, form):
    from arviz_stats.base import array_stats as arviz

    x = signal.lfilter([1], [1, -autocorrelation], np.random.default_rng(0).normal(size=(4, 1501)))
    x[0] = {"shifted": x[0] + x.std() / 2, "rescaled": 2 * x[0]}.get(form, x[0])
    x = (x / x.std()).round(0 if form == "integers" else 6)
    assert compute_rhat(x) == pytest.approx(arviz.rhat(x, method="rank"), rel=1e-6)
    # ArviZ adds the first term of the pair at which the sum stops, and omits the last few lags.
    assert compute_bulk_ess(x) == pytest.approx(arviz.ess(x, method="bulk"), rel=0.02)
    assert compute_mean_mcse(x) == pytest.approx(arviz.mcse(x, method="mean"), rel=0.01)
