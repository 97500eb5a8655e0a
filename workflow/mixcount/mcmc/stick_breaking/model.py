"""The PyMC model: truncated stick-breaking with the prior of `ComponentPrior`, and the allocations summed out.

A matrix is a dictionary from (row, column) to a scalar or to a vector over the T sticks. For a few columns that
compiles to scalar arithmetic, which is several times faster than batched linear algebra.
"""

from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval, Transform
from pytensor.graph import clone_replace, rewrite_graph

from mixcount.mcmc.stick_breaking.conversion import convert_graph
from mixcount.mcmc.stick_breaking.layout import ModelSettings, list_lower_triangle
from mixcount.mcmc.stick_breaking.likelihood import MixtureLikelihood

Triangular = dict[tuple[int, int], Any]


class ScaledLogTransform(Transform):
    """Writes a Gamma variable as exp(u / sqrt(shape)), so that u has about unit variance for any shape."""

    name = "scaled_log"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.log(value) * pt.sqrt(inputs[-2])

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(value / pt.sqrt(inputs[-2]))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value / pt.sqrt(inputs[-2]) - pt.log(inputs[-2]) / 2


class SinhTransform(Transform):
    """Writes a variable as scale sd^power sinh(u), which is linear near the data and exponential far from them.

    An empty component's mean follows its wide prior, and mixes best non-centered (power 1). An occupied component's
    mean is determined by the data, and mixes best centered (power 0). A stick alternates between the two.
    """

    name = "sinh"

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings

    def compute_log_scale(self, inputs: Any) -> Any:
        """Return log(scale sd^power), where sd is the last of the distribution's `inputs`."""
        return pt.log(self.settings.sinh_scale) + self.settings.sinh_power * pt.log(inputs[-1])

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.arcsinh(value / pt.exp(self.compute_log_scale(inputs)))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self.compute_log_scale(inputs)) * pt.sinh(value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self.compute_log_scale(inputs) + pt.log(pt.cosh(value))


def build_model(inputs: Any, d: int) -> pm.Model:
    """Return the model for d columns. Its variables are declared in the order of `point` in `layout`."""
    setting_count = len(ModelSettings._fields)
    settings = ModelSettings(*(inputs[1 + i] for i in range(setting_count)))
    rates, min_sds = ([inputs[1 + setting_count + offset + i] for i in range(d)] for offset in (0, d))
    stick_count, anchor_count = settings.stick_count.astype("int64"), settings.anchor_count.astype("int64")
    arrays = inputs[1 + setting_count + 2 * d :]
    anchors = [arrays[i * anchor_count : (i + 1) * anchor_count] for i in range(2 * d)]
    features = arrays[2 * d * anchor_count :].reshape((1 + d + len(list_lower_triangle(d)), -1))

    with pm.Model(check_bounds=False) as model:
        alpha = pt.switch(
            settings.alpha > 0, settings.alpha, pm.Gamma("alpha", settings.alpha_shape, settings.alpha_rate)
        )
        kappa = pt.switch(
            settings.adaptive > 0,
            pm.Gamma("kappa", settings.kappa_shape, settings.kappa_rate),
            settings.kappa,
        )
        shape_ratio = settings.shape_high / settings.shape_low
        sampled_shape = settings.shape_low * shape_ratio ** pm.Uniform("shape", 0, 1)
        shape = pt.switch(settings.adaptive > 0, sampled_shape, settings.shape)
        typical_cholesky = build_typical_cholesky(settings, rates, min_sds)

        log_fractions, log_weights = build_stick_weights(alpha, stick_count)
        whitening = build_whitening_matrices(typical_cholesky, shape, d, stick_count)
        means = build_component_means(whitening, kappa, d, stick_count, SinhTransform(settings))

        order_log_probability = compute_order_log_probability(log_weights, means, anchors)
        is_anchored = pt.arange(stick_count - 1) < anchor_count  # the gradient of a slice compiles slowly
        pm.Potential("order", order_log_probability - pt.switch(is_anchored, log_fractions, 0.0).sum())
        likelihood: Any = MixtureLikelihood()(features, compute_coefficients(log_weights, means, whitening))
        pm.Potential("y", likelihood[0])
        pm.Deterministic("draw", pt.concatenate([alpha[None], log_weights, *means, *whitening.values()]))
    return model


def build_stick_weights(alpha: Any, stick_count: Any) -> tuple[Any, Any]:
    """Return the logs of the fractions v ~ Beta(1, alpha) (T - 1,) and of the weights (T,); the last v is 1.

    -alpha log(1 - v) is Exponential(1), and so is the softplus of a logistic variable. Sampling that variable
    makes the breaks independent of alpha under the prior, and unbounded at both ends.
    """
    log_decrements = pt.softplus(pm.Logistic("breaks", 0, 1, shape=(stick_count - 1,))) / alpha  # -log(1 - v)
    log_fractions = pt.log1mexp(-log_decrements)
    log_weights = pt.concatenate([log_fractions, [0.0]]) - pt.concatenate([[0.0], pt.cumsum(log_decrements)])
    return log_fractions, log_weights


def compute_order_log_probability(log_weights: Any, means: list[Any], anchors: list[Any]) -> Any:
    """Return the log probability of the first M sticks' order, if index m favors a large component near anchor m.

    Stick-breaking lists the components in a size-biased random order, whose probability is the product of the
    fractions v. NUTS cannot switch the labels of separated groups, and confined to one such order it underestimates
    K. Any other random order gives the same posterior on the mixture, for any anchors, and under this one the
    chain's current order has almost all the probability. `anchors` has d means and then d sds, each of shape (M,).
    """
    d = len(means)
    squared_distances = sum(
        ((means[i] - anchors[i][:, None]) / anchors[d + i][:, None]) ** 2 for i in range(d)
    )
    scores = pt.exp(2 * log_weights) / (1 + squared_distances / (4 * d)) ** 3  # (M, T)
    offsets = pt.arange(log_weights.shape[0]) - pt.arange(anchors[0].shape[0])[:, None]
    return pt.log((scores * pt.eq(offsets, 0)).sum(axis=1) / (scores * (offsets >= 0)).sum(axis=1)).sum()


def build_typical_cholesky(settings: ModelSettings, rates: list[Any], min_sds: list[Any]) -> Triangular:
    """Return the Cholesky factor of the typical covariance, which is Wishart with a diagonal scale.

    By Bartlett's decomposition, row i is the square root of a Gamma variance times the normalized direction
    (t_0, ..., t_i-1, 1), where t is multivariate Student. Each lower bound then applies to a single variable.
    """
    d = len(rates)
    df = 2 * settings.typical_shape + d - 1
    variances = [
        pm.Gamma(f"typical{i}", df / 2, rate, default_transform=_make_lower_bound_transform(min_sd**2))
        for i, (rate, min_sd) in enumerate(zip(rates, min_sds, strict=True))
    ]
    factor: Triangular = {}
    for i, variance in enumerate(variances):
        direction, squared_norm = [], 1.0
        for j in range(i):
            nu = df - i + j
            t = pm.StudentT(
                f"slope{i}{j}",
                nu=nu,
                sigma=pt.sqrt(squared_norm / nu),
                default_transform=SinhTransform(settings),
            )
            direction.append(settings.adaptive * t)
            squared_norm += direction[j] ** 2
        row_scale = pt.sqrt(pt.switch(settings.adaptive > 0, variance, settings.typical) / squared_norm)
        factor |= {(i, j): row_scale * entry for j, entry in enumerate([*direction, 1.0])}
    return factor


def build_whitening_matrices(
    typical_cholesky: Triangular, shape: Any, d: int, stick_count: Any
) -> Triangular:
    """Return each stick's lower triangular W, where W'W is the inverse of an inverse-Wishart covariance.

    W solves W C = B, where C is `typical_cholesky` and B is a Bartlett factor divided by sqrt(df).
    """
    half_df = shape + (d - 1) / 2
    bartlett: Triangular = {}
    for i, j in list_lower_triangle(d):
        if i == j:
            squared_diagonal = pm.Gamma(
                f"b{i}{j}",
                shape + i / 2,
                half_df,
                shape=(stick_count,),
                default_transform=ScaledLogTransform(),
            )
            bartlett[i, j] = pt.sqrt(squared_diagonal)
        else:
            bartlett[i, j] = pm.Normal(f"b{i}{j}", shape=(stick_count,)) / pt.sqrt(2 * half_df)
    w: Triangular = {}
    for i, j in reversed(list_lower_triangle(d)):
        solved_terms = sum(w[i, k] * typical_cholesky[k, j] for k in range(j + 1, i + 1))
        w[i, j] = (bartlett[i, j] - solved_terms) / typical_cholesky[j, j]
    return {entry: w[entry] for entry in list_lower_triangle(d)}


def build_component_means(
    w: Triangular, kappa: Any, d: int, stick_count: Any, transform: Transform
) -> list[Any]:
    """Return d vectors (T,) with mean ~ Normal(0, inverse(W'W) / kappa), each conditional on the previous ones."""
    means: list[Any] = []
    for i in range(d):
        center = -sum(w[i, j] * means[j] for j in range(i)) / w[i, i] if i else 0.0
        sd = 1 / (w[i, i] * pt.sqrt(kappa))
        means.append(pm.Normal(f"mean{i}", center, sd, shape=(stick_count,), default_transform=transform))
    return means


def compute_coefficients(log_weights: Any, means: list[Any], w: Triangular) -> Any:
    """Return log weight + log det W - |W (y - mean)|^2 / 2 as coefficients (p, T) of the features 1, y and y y'."""
    d = len(means)
    whitened_means = [sum(w[i, j] * means[j] for j in range(i + 1)) for i in range(d)]
    constant = log_weights + sum(pt.log(w[i, i]) - whitened_means[i] ** 2 / 2 for i in range(d))
    linear = [sum(w[i, j] * whitened_means[i] for i in range(j, d)) for j in range(d)]
    quadratic = [
        -sum(w[k, i] * w[k, j] for k in range(i, d)) / (2 if i == j else 1) for i, j in list_lower_triangle(d)
    ]
    return pt.stack([constant, *linear, *quadratic])


def compile_functions(d: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return two numba functions of (point, inputs), which return (log density, gradient) and (draw,)."""
    point, inputs = pt.dvector("point"), pt.dvector("inputs")
    model = build_model(inputs, d)
    logp: Any = rewrite_graph(
        model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"]
    )
    derivatives: Any = pt.grad(logp, model.value_vars)
    gradient = pt.concatenate([derivative.ravel() for derivative in derivatives])
    draw = model.replace_rvs_by_values([model["draw"]])

    replacements, offset, stick_count = {}, 0, inputs[1].astype("int64")
    for value in model.value_vars:
        length = stick_count - int(value.name == "breaks") if value.ndim else 1
        replacements[value] = point[offset : offset + length] if value.ndim else point[offset]
        offset += length
    return (
        convert_graph([point, inputs], clone_replace([logp, gradient], replacements)),
        convert_graph([point, inputs], clone_replace(draw, replacements)),
    )


def _make_lower_bound_transform(lower_bound: Any) -> Transform:
    """Return the transform from the real line to (`lower_bound`, inf)."""
    return Interval(bounds_fn=lambda *inputs: (lower_bound, None))
