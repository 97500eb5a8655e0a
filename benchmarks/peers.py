"""Timed runs of other packages: R packages through chains.R and searches.R, and scikit-learn."""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.records import BenchmarkSettings
from benchmarks.timing import SamplerRun, SearchRun
from mixcount.study.peers import import_peer_module
from mixcount.study.rscript import run_r

CHAINS_SCRIPT = Path(__file__).with_name("chains.R")
SEARCHES_SCRIPT = Path(__file__).with_name("searches.R")


def run_r_sampler(
    peer: str, values: np.ndarray, settings: BenchmarkSettings, chain_count: int, draw_count: int
) -> list[SamplerRun]:
    """Return a run for each repeat, with 10% burn-in. All use one R process, so that nimble compiles once."""
    burn_in = max(1, draw_count // 10)
    output = run_r(
        CHAINS_SCRIPT, peer, values, settings.repeats, chain_count, draw_count, burn_in, settings.seed
    )
    return [
        SamplerRun(row[0], row[1], row[2:].astype(int).reshape(chain_count, -1))
        for row in output.reshape(settings.repeats, -1)
    ]


def run_r_search(peer: str, values: np.ndarray, max_k: int, seed: int) -> SearchRun:
    """Return an R package's search over K."""
    cpu_seconds, *scores = run_r(SEARCHES_SCRIPT, peer, values, max_k, seed)
    return SearchRun(cpu_seconds, dict(enumerate(scores, start=1)))


def run_mclust_loop(datasets: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    """Return the total wall seconds of default `Mclust()` on each row of `datasets` (count, n), and each K."""
    output = run_r(SEARCHES_SCRIPT, "mclust loop", datasets.T, 0, seed)
    return output[0], output[1:]


def run_sklearn_search(
    values: np.ndarray, max_k: int, seed: int, covariance_types: Sequence[str] = ("full",)
) -> SearchRun:
    """Return the best BIC at each K of `GaussianMixture` with its defaults."""
    estimator = import_peer_module("sklearn.mixture", "scikit-learn").GaussianMixture
    start_time = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        scores = {
            k: -min(
                estimator(k, covariance_type=covariance_type, random_state=seed).fit(values).bic(values)
                for covariance_type in covariance_types
            )
            for k in range(1, max_k + 1)
        }
    return SearchRun(time.process_time() - start_time, scores)
