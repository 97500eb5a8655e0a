"""A Dirichlet-process mixture of normals, by collapsed Gibbs sampling (Neal 2000, Algorithm 3)."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from mixcount.interface import About, CrossCheck, Observations, RawFit, Run
from mixcount.mcmc.options import PRIOR_TRAITS, WIDTH_VARIANTS, DirichletOptions, KernelOptions
from mixcount.model.partition_prior import build_dirichlet_process, build_sensitivity_priors

ABOUT = About(
    title="Dirichlet process, collapsed Gibbs (Neal's Algorithm 3)",
    counts="clusters",
    takes=frozenset({"multivariate", "rounded", "counts", "censored", "errors"}),
    requires=("numba",),
    citation=(
        "Neal (2000), Journal of Computational and Graphical Statistics 9, 249-265; "
        "Escobar and West (1995), Journal of the American Statistical Association 90, 577-588."
    ),
    threads=4,
    variants=WIDTH_VARIANTS,
    traits={**PRIOR_TRAITS, "dirichlet_process": {}},
    cross_check=CrossCheck(),
)


class Options(DirichletOptions, KernelOptions):
    """Options of `dp_gibbs`."""

    discount: float = Field(default=0.0, ge=0, lt=1, description="Above 0, a Pitman-Yor process.")


def fit(data: Observations, options: Options, run: Run) -> RawFit:
    """Sample partitions with alpha integrated out, then draw alpha given each K."""
    with run.untimed():
        from mixcount.mcmc.partition_sampler import sample_partitions

    process = build_dirichlet_process(options.alpha, options.discount)
    alternative_priors = build_sensitivity_priors(options.alpha, options.discount)
    result = sample_partitions(data, process, alternative_priors, options, run)
    if options.alpha is not None or result.k_draws is None:
        return result
    # p(alpha | K) is proportional to p(alpha) alpha^K Gamma(alpha) / Gamma(alpha + n) (Escobar and West 1995).
    grid_indices = process.sample_grid_indices(np.random.default_rng(run.seed), data.n, result.k_draws)
    return replace(result, traces={"alpha": process.alphas[grid_indices]})
