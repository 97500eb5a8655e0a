"""Validate a backend's output before anything is computed from it."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from mixcount.interface import About, Mixtures, Observations, RawFit
from mixcount.interface.criteria import Criterion
from mixcount.model.mixture import Grouping, Mixture
from mixcount.postprocessing.k_distribution import find_mode

_MAX_K = 100_000
_WEIGHT_SUM_TOLERANCE = 1e-5


class InvalidFitError(Exception):
    """A backend's output violates the interface."""


def _require(condition: Any, rule: str) -> None:
    if not condition:
        raise InvalidFitError(f"the backend's result is invalid: {rule}")


def validate_raw_fit(raw: Any, about: About, data: Observations) -> RawFit:
    """Return `raw` with its draws and scores in standard types, or raise an `InvalidFitError` that names the rule."""
    _require(isinstance(raw, RawFit), f"fit must return a RawFit, not {type(raw).__name__}")
    _require((raw.k_draws is None) != (raw.k_scores is None), "give either k_draws or k_scores")
    _require(
        (raw.k_scores is not None) == (about.counts == "selected"),
        'ABOUT.counts must be "selected" with k_scores, and "clusters" or "components" with k_draws',
    )
    max_k = data.n if about.counts == "clusters" else _MAX_K
    raw = _validate_scores(raw) if raw.k_draws is None else _validate_draws(raw, max_k)
    if raw.mixtures is not None:
        if isinstance(raw.mixtures, Mixture):
            _check_general_mixture(raw.mixtures, data)
            _require(not raw.mixtures.fixed, "point masses and uniform noise need groupings, not mixtures")
        else:
            _check_normal_mixtures(raw.mixtures, data)
        if raw.k_scores is not None:
            best_k = find_mode(raw.k_scores)
            _require(best_k in raw.mixtures.k, f"mixtures must contain one with the best K, {best_k}")
    if raw.groupings:
        _check_groupings(raw, data)
    _require(all(isinstance(row, Criterion) for row in raw.criteria), "each of criteria must be a Criterion")
    return raw


def _validate_integers(name: str, values: Any, minimum: int, maximum: int) -> np.ndarray:
    """Return `values` as an int32 array, if all are integers in [minimum, maximum]."""
    array = np.asarray(values)
    _require(array.dtype.kind in "iuf" and array.size, f"{name} must be numbers")
    is_in_range = minimum <= array.min() and array.max() <= maximum
    _require(is_in_range and (array % 1 == 0).all(), f"{name} must be integers from {minimum} to {maximum}")
    return array.astype(np.int32)


def _validate_scores(raw: RawFit) -> RawFit:
    """Return `raw` with `k_scores` as a dict[int, float]."""
    _require(isinstance(raw.k_scores, dict), "k_scores must be a dict {K: score}")
    scores = raw.k_scores or {}
    _validate_integers("the keys of k_scores", list(scores), 1, _MAX_K)
    are_finite = all(isinstance(score, Real) and np.isfinite(score) for score in scores.values())
    _require(are_finite, "each score must be finite")
    return replace(raw, k_scores={int(k): float(score) for k, score in scores.items()})


def _validate_draws(raw: RawFit, max_k: int) -> RawFit:
    """Return `raw` with `k_draws` and every other trace as arrays of shape (chains, draws)."""
    k_draws = np.atleast_2d(_validate_integers("k_draws", raw.k_draws, 1, max_k))
    shape = k_draws.shape
    _require(len(shape) == 2 and shape[1] >= 4, f"k_draws must be (chains, at least 4 draws), not {shape}")

    def validate_trace(name: str, values: Any) -> np.ndarray:
        array = np.atleast_2d(values)
        _require(
            array.shape == shape and np.isfinite(array).all(), f"{name} must be finite, of shape {shape}"
        )
        return array

    log_posterior = None if raw.log_posterior is None else validate_trace("log_posterior", raw.log_posterior)
    return replace(
        raw,
        k_draws=k_draws,
        log_posterior=log_posterior,
        traces={name: validate_trace(name, values) for name, values in raw.traces.items()},
        other_counts={
            name: _validate_integers(name, validate_trace(name, values), 0, _MAX_K)
            for name, values in raw.other_counts.items()
        },
    )


def _check_normal_mixtures(mixtures: Any, data: Observations) -> None:
    _require(isinstance(mixtures, Mixtures), "mixtures must be a Mixtures; see Mixtures.stack")
    weights, means, covariances = mixtures.weights, mixtures.means, mixtures.covariances
    d = data.d
    shapes_match = means.shape == (*weights.shape, d) and covariances.shape == (*weights.shape, d, d)
    _require(
        weights.ndim == 2 and weights.size and shapes_match,
        "mixtures must be (S, K), (S, K, d) and (S, K, d, d)",
    )
    _check_parameter_values(weights, means, covariances)
    _require(np.linalg.eigvalsh(covariances).min() > 0, "each covariance must be positive definite")


def _check_general_mixture(mixture: Any, data: Observations) -> None:
    _require(isinstance(mixture, Mixture), "a grouping must contain a Mixture")
    weights, parameters, distribution = mixture.weights, mixture.parameters, mixture.distribution
    _require(sorted(distribution.columns) == list(range(data.d)), "a distribution must model every column")
    k = weights.shape[-1] - len(mixture.fixed)
    vector_length = distribution.vector_length
    _require(
        weights.ndim == 2 and weights.size and parameters.shape == (len(weights), k, vector_length),
        f"a Mixture must have weights (S, K + fixed) and parameters (S, K, {vector_length})",
    )
    _check_parameter_values(weights, parameters)


def _check_parameter_values(weights: np.ndarray, *parameters: np.ndarray) -> None:
    """Require finite values, and that each row of `weights` (S, K) is a probability vector."""
    _require(all(np.isfinite(array).all() for array in (weights, *parameters)), "mixtures must be finite")
    is_normalized = weights.min() >= 0 and np.abs(weights.sum(axis=1) - 1).max() < _WEIGHT_SUM_TOLERANCE
    _require(is_normalized, "each mixture's weights must sum to 1")


def _check_groupings(raw: RawFit, data: Observations) -> None:
    _require(raw.k_scores and raw.mixtures is None, "groupings need k_scores, and replace mixtures")
    best_k = find_mode(raw.k_scores or {})
    _require(best_k in raw.groupings, f"groupings must contain the best K, {best_k}")
    for k, grouping in raw.groupings.items():
        _require(isinstance(grouping, Grouping), "each of groupings must be a Grouping")
        _check_general_mixture(grouping.mixture, data)
        weights = grouping.mixture.weights
        _require(
            weights.shape == (1, len(grouping.groups)) and weights.min() > 0,
            "a grouping must contain one mixture with no padding, and a group for each component",
        )
        _require(
            set(grouping.groups) - {0} == set(range(1, k + 1)), f"groupings[{k}] must have groups 1 to {k}"
        )
