"""The prior on a component's mean and covariance, for standardized data in d columns.

    covariance ~ InverseWishart(df = 2 shape + d - 1, scale = df typical)
    mean | covariance ~ Normal(0, covariance / kappa)

In one column the variance is InverseGamma(a0 = shape, b0 = shape * typical). `typical` is the inverse of a
component's expected precision, `shape` is the concentration of the covariances around it, and 1 / sqrt(kappa) is
the sd of the means in component sds. The fixed prior sets these three. The adaptive prior gives them hyperpriors:

    typical ~ Wishart(df = 2 typical_shape + d - 1, scale = inverse of diag(2 typical_rate)),
              truncated to diagonal entries of at least floor^2; if d = 1, Gamma(typical_shape, typical_rate)
    kappa ~ Gamma(kappa_shape, kappa_rate)
    log shape ~ Uniform(log shape_low, log shape_high)
"""

from typing import NamedTuple

import numpy as np


class ComponentPrior(NamedTuple):
    """`kappa`, `shape` and `typical` (times the identity) are fixed values, or initial values if `adaptive`."""

    adaptive: bool
    kappa: float
    shape: float
    typical: float
    kappa_shape: float
    kappa_rate: float
    shape_low: float
    shape_high: float
    typical_shape: float
    typical_rate: np.ndarray  # (d,)
    floor: np.ndarray  # (d,) the lower bound on the typical sd
    noise: float  # with measurement errors, the mean's variance is (variance + noise) / kappa


def describe_component_prior(prior: ComponentPrior) -> str:
    """Return a phrase that specifies `prior`, for a methods paragraph."""
    family = "Normal-Inverse-Gamma" if len(prior.floor) == 1 else "Normal-Inverse-Wishart"
    if not prior.adaptive:
        b0 = (prior.shape + (len(prior.floor) - 1) / 2) * prior.typical
        return (
            f"a fixed {family} prior on standardised data "
            f"(m0 = 0, k0 = {prior.kappa:.3g}, a0 = {prior.shape:g}, b0 = {b0:.3g})"
        )
    typical = f"Gamma({prior.typical_shape:g}, rate {prior.typical_rate[0]:.3g})"
    if len(prior.floor) > 1:
        typical = (
            f"Wishart({2 * prior.typical_shape + len(prior.floor) - 1:g} df, scaled to the columns' ranges)"
        )
    return (
        f"an adaptive {family} prior on standardised data (m0 = 0, "
        f"k0 ~ Gamma({prior.kappa_shape:g}, rate {prior.kappa_rate:.3g}), "
        f"a0 log-uniform on {prior.shape_low:g} to {prior.shape_high:g}, "
        f"b0 / a0 ~ {typical} with a floor from the recording step)"
    )
