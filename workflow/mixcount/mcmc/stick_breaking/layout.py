"""The flat arrays that the compiled model reads and writes, for T sticks and M anchors. This does not import PyMC.

inputs   its length, `ModelSettings`, typical_rate (d), floor (d), the anchors' means and sds (2 d, M), and the
         rows' features (p, n)
point    unconstrained: alpha, kappa, shape, the typical variances (d) and their correlations (d (d - 1) / 2);
         T - 1 breaks; then rows of length T: the lower triangle of the Bartlett factors, and the means (d)
draw     alpha; then rows of length T: the log weights, the means (d), the lower triangle of the whitening matrices
"""

from typing import Any, NamedTuple

import numpy as np

from mixcount.interface import Mixtures
from mixcount.model.component_prior import ComponentPrior
from mixcount.model.partition_prior import ALPHA_RATE, ALPHA_SHAPE

# The scale and power of `model.SinhTransform`, by whether the prior is adaptive. The adaptive prior allows narrow
# components, whose means must not be reparameterized by the hyperparameters.
_SINH_PARAMETERS = {False: (3.0, 0.5), True: (1.5, 0.0)}


class ModelSettings(NamedTuple):
    """The scalars that the model reads at run time, so that one compiled model serves all priors and data."""

    stick_count: Any
    anchor_count: Any
    sinh_scale: Any
    sinh_power: Any
    alpha: Any  # 0 if alpha is sampled
    alpha_shape: Any
    alpha_rate: Any
    # The remaining fields are those of `ComponentPrior`.
    adaptive: Any
    kappa: Any
    shape: Any
    typical: Any
    kappa_shape: Any
    kappa_rate: Any
    shape_low: Any
    shape_high: Any
    typical_shape: Any


def list_lower_triangle(d: int) -> list[tuple[int, int]]:
    """Return the indices on and below the diagonal of a d by d matrix, in row-major order."""
    return [(i, j) for i in range(d) for j in range(i + 1)]


def pack_inputs(
    y: np.ndarray, prior: ComponentPrior, alpha: float | None, stick_count: int, anchors: np.ndarray
) -> np.ndarray:
    """Return the `inputs` array for the rows `y` (n, d) and the `anchors` (2 d, M)."""
    if not prior.adaptive:
        # The hyperparameters are then unused but still sampled, so they get a well-conditioned distribution.
        prior = prior._replace(kappa_shape=4.0, typical_shape=4.0)
    sinh_scale, sinh_power = _SINH_PARAMETERS[prior.adaptive]
    settings = ModelSettings(
        stick_count=stick_count,
        anchor_count=anchors.shape[1],
        sinh_scale=sinh_scale,
        sinh_power=sinh_power,
        alpha=alpha or 0.0,
        alpha_shape=ALPHA_SHAPE,
        alpha_rate=ALPHA_RATE,
        **{name: getattr(prior, name) for name in ModelSettings._fields if name in ComponentPrior._fields},
    )
    features = [np.ones(len(y)), *y.T, *(y[:, i] * y[:, j] for i, j in list_lower_triangle(y.shape[1]))]
    min_sd = prior.floor * prior.adaptive
    values = np.concatenate([settings, prior.typical_rate, min_sd, *anchors, *features], dtype=float)
    return np.append(len(values) + 1, values)


def initialize_point(
    rng: np.random.Generator, y: np.ndarray, prior: ComponentPrior, stick_count: int, k: int
) -> np.ndarray:
    """Return a `point` with k components on equal blocks of the sorted rows `y`, and tiny weights on the others."""
    n, d = y.shape
    k = min(k, n)
    typical_variance = max(1 / k**2, prior.floor.max() ** 2) if prior.adaptive else prior.typical
    means = y[rng.integers(n, size=stick_count)]
    means[:k] = [block.mean(axis=0) for block in np.array_split(y, k)]
    weights = np.append(np.full(k, n / k), 0.5 ** np.arange(1, stick_count - k + 1))
    correlations = [0.0] * len(list_lower_triangle(d - 1))
    hyperparameters = [0.0, np.log(prior.kappa), 0.0, *[np.log(typical_variance)] * d, *correlations]
    sinh_scale, sinh_power = _SINH_PARAMETERS[prior.adaptive]
    unconstrained_means = np.arcsinh(
        means.T / (sinh_scale * (typical_variance / prior.kappa) ** (sinh_power / 2))
    )
    components = np.vstack([np.zeros((len(list_lower_triangle(d)), stick_count)), unconstrained_means])
    point = np.concatenate([hyperparameters, _compute_breaks(np.log(weights), 1.0), components.ravel()])
    return point + rng.normal(0, 0.01, len(point))


def reorder_sticks(
    rng: np.random.Generator,
    point: np.ndarray,
    draw: np.ndarray,
    d: int,
    stick_count: int,
    leading: list[int],
) -> np.ndarray:
    """Return the `point` of the same mixture, extended to `stick_count`, with `leading` first and the rest by weight.

    NUTS seldom switches the labels of two sticks. An empty stick before an occupied one persists far longer than
    its posterior probability implies, which biases alpha and K upwards.
    """
    component_length = len(list_lower_triangle(d)) + d
    hyperparameter_count = 3 + len(list_lower_triangle(d))
    alpha, sticks = draw[0], draw[1:].reshape(component_length + 1, -1)
    added_count = stick_count - sticks.shape[1]
    log_weights = np.append(sticks[0], sticks[0].min() - np.arange(1, added_count + 1) / alpha)
    existing_components = point[-sticks[1:].size :].reshape(component_length, -1)
    components = np.hstack([existing_components, rng.normal(0, 0.3, (component_length, added_count))])
    order = leading + [k for k in np.argsort(-log_weights) if k not in leading]
    breaks = _compute_breaks(log_weights[order], alpha)
    return np.concatenate([point[:hyperparameter_count], breaks, components[:, order].ravel()])


def unpack_mixtures(draws: np.ndarray, d: int) -> Mixtures:
    """Return `draws` (S, length) as S mixtures of all T sticks."""
    sticks = draws[:, 1:].reshape(len(draws), 1 + d + len(list_lower_triangle(d)), -1).swapaxes(1, 2)
    whitening = np.zeros((*sticks.shape[:2], d, d))
    whitening[:, :, *np.tril_indices(d)] = sticks[:, :, 1 + d :]
    factors = 1 / whitening if d == 1 else np.linalg.inv(whitening)
    return Mixtures(np.exp(sticks[:, :, 0]), sticks[:, :, 1 : 1 + d], factors @ factors.swapaxes(2, 3))


def _compute_breaks(log_weights: np.ndarray, alpha: float) -> np.ndarray:
    """Return the T - 1 unconstrained breaks that give `log_weights` (T,); inverts `model.build_stick_weights`."""
    log_remaining = np.logaddexp.accumulate(log_weights[::-1])[::-1]
    exponentials = np.maximum(alpha * np.logaddexp(0, log_weights[:-1] - log_remaining[1:]), 1e-12)
    return exponentials + np.log(-np.expm1(-exponentials))
