"""A mixture of finite mixtures, with a prior on the number of components (Miller and Harrison 2018)."""

from dataclasses import replace

import numpy as np
from pydantic import Field, field_validator

from mixcount.interface import About, CrossCheck, Observations, RawFit, Run
from mixcount.interface.declaration import Precision
from mixcount.mcmc.options import PRIOR_TRAITS, WIDTH_VARIANTS, KernelOptions
from mixcount.model.partition_prior import build_finite_mixture_prior

ABOUT = About(
    title="Mixture of finite mixtures (Miller and Harrison)",
    counts="clusters",
    takes=frozenset({"multivariate", "rounded", "counts", "censored", "errors"}),
    distributions=frozenset({"normal", "poisson", "skewed"}),
    requires=("numba",),
    citation="Miller and Harrison (2018), Journal of the American Statistical Association 113, 340-356.",
    threads=4,
    variants=WIDTH_VARIANTS,
    traits=PRIOR_TRAITS,
    cross_check=CrossCheck(needed_for=frozenset({"normal"})),
)

_ALTERNATIVE_PRIORS = ("geometric(0.9)", "geometric(0.5)", "uniform(30)")


class Options(KernelOptions):
    """Options of `mfm`."""

    k_prior: str = Field(
        default="geometric(0.7)",
        description="The prior on the number of components: geometric(P), poisson(MEAN of K - 1) or uniform(LARGEST).",
    )
    dirichlet: float = Field(
        default=1.0,
        ge=0.01,
        le=1000,
        description="The weights' Dirichlet parameter; larger favours equal weights.",
    )

    mcse: Precision = 0.01

    @field_validator("k_prior")
    @classmethod
    def _validate_k_prior(cls, k_prior: str) -> str:
        build_finite_mixture_prior(k_prior, 1.0)
        return k_prior


def fit(data: Observations, options: Options, run: Run) -> RawFit:
    """Sample partitions with the number of components integrated out, then draw that number given each K."""
    with run.untimed():
        from mixcount.mcmc.partition_sampler import sample_partitions

    prior = build_finite_mixture_prior(options.k_prior, options.dirichlet)
    alternative_priors = [build_finite_mixture_prior(name, options.dirichlet) for name in _ALTERNATIVE_PRIORS]
    alternative_priors = [alternative for alternative in alternative_priors if alternative.name != prior.name]
    result = sample_partitions(data, prior, alternative_priors, options, run)
    assert result.k_draws is not None
    components_given_k = prior.compute_grid_posterior(data.n, int(result.k_draws.max()))
    component_draws = 1 + prior.sample_grid_indices(np.random.default_rng(run.seed), data.n, result.k_draws)
    return replace(
        result,
        other_counts={"components": component_draws},
        components_prior=_index_by_count(np.exp(prior.log_weights)),
        components_given_k={k: _index_by_count(row) for k, row in enumerate(components_given_k, start=1)},
    )


def _index_by_count(probabilities: np.ndarray) -> dict[int, float]:
    """Return {number of components: probability} for the non-negligible entries; entry j is for j + 1 components."""
    return {int(j) + 1: float(probabilities[j]) for j in np.flatnonzero(probabilities > 1e-100)}
