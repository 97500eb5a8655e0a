"""The options that the samplers share, and the component prior that they define. This module does not import numba."""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from mixcount.interface import Observations, SamplerOptions, Times
from mixcount.interface.declaration import Trait
from mixcount.model.component_prior import ComponentPrior

WIDTH_VARIANTS = {
    "components 3 times narrower": {"width": Times(times=1 / 3)},
    "components 3 times wider": {"width": Times(times=3)},
}
PRIOR_TRAITS: dict[Trait, dict[str, Any]] = {
    "fixed_prior": {"prior": "fixed"},
    "adaptive_prior": {"prior": "adaptive"},
}
# Richardson and Green's (1997) Gamma hyperprior on the typical variance. Its rate is TYPICAL_RATE / range^2.
TYPICAL_SHAPE = 0.2
TYPICAL_RATE = 10.0


class WidthOptions(SamplerOptions):
    """Options of the samplers that can be refitted under `WIDTH_VARIANTS`."""

    width: float = Field(
        default=1.0,
        ge=1e-3,
        le=1e3,
        description="Multiplies the width that the prior expects of a component.",
    )


class PriorOptions(WidthOptions):
    """Options of the samplers that use `ComponentPrior`."""

    # Divides the adaptive prior's kappa^d, which divides the odds of a new cluster by about its square root.
    kappa_divisor: ClassVar[float] = 1.0

    prior: Literal["fixed", "adaptive"] = Field(
        default="adaptive", description="`adaptive` estimates the components' width and spread from the data."
    )


class KernelOptions(PriorOptions):
    """Options of the backends that run the collapsed or the conditional kernel."""

    kernel: Literal["auto", "collapsed", "conditional"] = Field(
        default="auto", description="`collapsed` needs exact values; `conditional` needs one column."
    )


class DirichletOptions(PriorOptions):
    """Options of the Dirichlet-process backends."""

    # The process creates small clusters at every sample size, so with a divisor of 1 it usually overestimates K.
    kappa_divisor: ClassVar[float] = 1000.0

    alpha: float | None = Field(
        default=None,
        gt=0,
        le=1e6,
        description="A number fixes the concentration; otherwise it is Gamma(2, 2).",
    )


def build_component_prior(
    data: Observations, options: PriorOptions, use_kappa_divisor: bool = True
) -> ComponentPrior:
    """Return the prior on a component's mean and covariance that `options` define for the standardized `data`."""
    squared_width = options.width**2
    median_error = float(np.median(data.errors))
    # Without a lower bound on the sd, a component could collapse onto tied values, where the likelihood is unbounded.
    min_sd = np.maximum(data.step / 2, max(median_error / 10, 1e-12))
    adaptive = options.prior == "adaptive"
    divisor_per_column = options.kappa_divisor ** (1 / data.d) if use_kappa_divisor else 1.0
    return ComponentPrior(
        adaptive=adaptive,
        kappa=0.05 * squared_width,
        shape=2.0,
        typical=max(squared_width / (data.d + 3), 2 * float(min_sd.max()) ** 2 * adaptive),
        kappa_shape=0.5,
        kappa_rate=50.0 * divisor_per_column / squared_width,
        shape_low=1.0,
        shape_high=32.0,
        typical_shape=TYPICAL_SHAPE,
        typical_rate=TYPICAL_RATE / np.ptp(data.y, axis=0) ** 2 / squared_width,
        floor=min_sd,
        noise=median_error**2,
    )
