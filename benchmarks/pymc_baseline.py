"""The speed baseline: stick-breaking as a PyMC tutorial writes it, sampled with PyMC's built-in NUTS."""

import logging
import time

import numpy as np

from benchmarks.timing import SamplerRun

TRUNCATION_LEVEL = 12


def run_pymc_baseline(y: np.ndarray, seed: int, draws: int, cores: int = 1) -> SamplerRun:
    """Return 4 chains of `draws` draws, after as many tuning steps. K is the number of weights above 1 / n.

    Times run from the first draw to the last, which excludes compilation. CPU time is valid only if `cores` is 1.
    """
    import pymc as pm
    import pytensor.tensor as pt

    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    timestamps: list[tuple[float, float]] = []

    with pm.Model():
        alpha = pm.Gamma("alpha", 2, 2)
        beta = pm.Beta("beta", 1, alpha, shape=TRUNCATION_LEVEL)
        weights = pm.Deterministic("weights", beta * pt.concatenate([[1.0], pt.cumprod(1 - beta)[:-1]]))
        means, sds = (
            pm.Normal("mu", y.mean(), 10, shape=TRUNCATION_LEVEL),
            pm.HalfNormal("sigma", 3, shape=TRUNCATION_LEVEL),
        )
        pm.Mixture("y", weights, pm.Normal.dist(means, sds), observed=y)
        trace = pm.sample(
            draws,
            tune=draws,
            chains=4,
            cores=cores,
            target_accept=0.9,
            nuts_sampler="pymc",
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda **_: timestamps.append((time.perf_counter(), time.process_time())),
        )
    wall_seconds, cpu_seconds = np.subtract(timestamps[-1], timestamps[0])
    k_draws = (trace.posterior["weights"].values > 1 / len(y)).sum(axis=2)
    return SamplerRun(wall_seconds, cpu_seconds, k_draws)
