"""Select K with other packages, each called as its documentation shows."""

import importlib
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mixcount.errors import SkippedError, UnavailableError
from mixcount.formatting import format_list
from mixcount.study.rscript import run_r
from mixcount.study.sample import LabeledSample

MAX_K = 12
MAX_K_WITHOUT_IMPROVEMENT = 2  # flexmix, lcmm and StepMix are slow, so their search over K stops early
STEPMIX_INITIALIZATION_COUNT = 3  # equal to flexmix's default
# Peers that are not listed accept any numeric data.
_SUPPORTED_KINDS = {
    "flexmix": ("counts", "answers", "regressions"),
    "lcmm": ("trajectories",),
    "stepmix": ("answers",),
}


@dataclass(frozen=True)
class PeerFit:
    """The K and the partition that a peer selected."""

    k: int
    labels: np.ndarray  # (n,); -1 for an excluded row
    cpu_seconds: float


def fit_peer(peer: str, sample: LabeledSample, seed: int, max_k: int = MAX_K) -> PeerFit:
    """Return the fit of `peer` to `sample`. StepMix uses all rows, and the other peers only complete rows."""
    if peer in _SUPPORTED_KINDS and sample.kind not in _SUPPORTED_KINDS[peer]:
        raise SkippedError(f"It is compared on {format_list(_SUPPORTED_KINDS[peer])} only.")
    has_text = sample.table is not None and not sample.table.select_dtypes(exclude=["number", "bool"]).empty
    if has_text and peer not in _SUPPORTED_KINDS:
        raise SkippedError("It does not support categorical columns.")
    is_included = ~np.isnan(sample.values).any(axis=1) | (peer == "stepmix")
    values = (_build_long_table(sample) if peer == "lcmm" else sample.values)[is_included]
    max_k = min(max_k, len(values) // 2)
    if not max_k:
        raise SkippedError("It needs complete rows.")
    with warnings.catch_warnings(action="ignore"):
        if peer == "stepmix":
            fit = _fit_stepmix(values, seed, max_k)
        elif peer.startswith("sklearn"):
            fit = _fit_sklearn(peer, values, seed, max_k)
        else:
            fit = _fit_r_peer(peer, sample.kind, values, seed, max_k)
    labels = np.full(len(is_included), -1)
    labels[is_included] = fit.labels
    return PeerFit(fit.k, labels, fit.cpu_seconds)


def import_peer_module(name: str, package: str) -> Any:
    """Return the module `name`, or raise `UnavailableError` if its `package` is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UnavailableError(f"{package} is not installed. To get it: pip install {package}") from None


def _build_long_table(sample: LabeledSample) -> np.ndarray:
    """Return the columns subject, response and each power of the standardized time."""
    table, options = sample.table, sample.options
    if table is None or "time" not in options:
        raise SkippedError("It is compared on one response in time.")
    times = table[options["time"]].to_numpy()
    powers = np.vander((times - times.mean()) / times.std(), options["degree"] + 1, increasing=True)
    return np.column_stack([table[options["subject"]], table[options["column"]], powers[:, 1:]])


def _fit_sklearn(peer: str, values: np.ndarray, seed: int, max_k: int) -> PeerFit:
    """Return the Gaussian mixture with the best BIC, or the occupied components of a variational Dirichlet process."""
    mixture = import_peer_module("sklearn.mixture", "scikit-learn")
    start_time = time.process_time()
    sds = values.std(axis=0)
    standardized = (values - values.mean(axis=0)) / np.where(sds > 0, sds, 1)
    if peer == "sklearn_variational":
        model = mixture.BayesianGaussianMixture(n_components=max_k, max_iter=1000, random_state=seed)
        labels = model.fit_predict(standardized)
        return PeerFit(len(np.unique(labels)), labels, time.process_time() - start_time)
    models = (
        mixture.GaussianMixture(k, covariance_type=covariance_type, random_state=seed).fit(standardized)
        for k in range(1, max_k + 1)
        for covariance_type in ("full", "tied")
    )
    best_model = min(models, key=lambda model: model.bic(standardized))
    labels = best_model.predict(standardized)
    return PeerFit(best_model.n_components, labels, time.process_time() - start_time)


def _fit_stepmix(values: np.ndarray, seed: int, max_k: int) -> PeerFit:
    """Return the latent class model with the best BIC."""
    stepmix = import_peer_module("stepmix.stepmix", "stepmix")
    start_time = time.process_time()
    codes = np.column_stack([np.searchsorted(np.unique(column), column) for column in values.T])
    responses = np.where(np.isnan(values), np.nan, codes)
    scored_models = []
    for k in range(1, max_k + 1):
        model = stepmix.StepMix(
            k,
            measurement="categorical_nan",
            n_init=STEPMIX_INITIALIZATION_COUNT,
            random_state=seed,
            progress_bar=0,
        ).fit(responses)
        scored_models.append((model.bic(responses), k, model))
        _, best_k, best_model = min(scored_models)
        if k - best_k >= MAX_K_WITHOUT_IMPROVEMENT:
            break
    return PeerFit(best_k, best_model.predict(responses), time.process_time() - start_time)


def _fit_r_peer(peer: str, kind: str, values: np.ndarray, seed: int, max_k: int) -> PeerFit:
    script = Path(__file__).with_suffix(".R")
    seconds, k, *labels = run_r(script, peer, values, kind, seed % 2**31, max_k, MAX_K_WITHOUT_IMPROVEMENT)
    return PeerFit(int(k), np.array(labels, int), seconds)
