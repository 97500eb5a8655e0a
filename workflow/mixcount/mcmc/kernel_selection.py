"""For each distribution that `mfm` supports: select a kernel for the data, and prepare its rows and its prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mixcount.distributions._base import Distribution
from mixcount.errors import MixcountError, SkippedError
from mixcount.interface import Observations
from mixcount.mcmc.chains import Chain
from mixcount.mcmc.collapsed.chain import CollapsedChain
from mixcount.mcmc.collapsed.normal import compute_bimodality_weights
from mixcount.mcmc.conditional.binning import compress_rows
from mixcount.mcmc.conditional.chain import ConditionalChain, ConditionalData
from mixcount.mcmc.conditional.intervals import make_interval_rows
from mixcount.mcmc.options import KernelOptions, build_component_prior
from mixcount.model.component_prior import ComponentPrior, describe_component_prior
from mixcount.preprocessing.binning import MAX_UNBINNED_ROWS
from mixcount.preprocessing.recording_step import is_heavily_tied
from mixcount.preprocessing.rows import Rows

_MAX_COLLAPSED_ROWS = 2000  # in one column, with kernel=auto
_MAX_UNBINNED_SKEWED_ROWS = 400  # in one column; below this, binning saves no time
# The skewed family is always slightly misspecified, and extra components would absorb the misfit. This divides the
# odds of each by about 30 (see `PriorOptions.kappa_divisor`). It was chosen on simulated groups of six other families.
_SKEWED_KAPPA_DIVISOR = 1000.0
_NORMAL_WARMUP_SWEEPS = 400  # the length of the collapsed kernel's shortest run
_MAX_POISSON_OBSERVATIONS = 5_000_000  # a frequency table is expanded to one row per observation
_COLLAPSED_METHOD = "It was sampled by collapsed Gibbs sweeps with split-merge moves."
_CONDITIONAL_METHOD = "It was sampled with explicit components, by {}, birth-death and split-merge moves."


def _get_normal_variances(parameters: np.ndarray) -> np.ndarray:
    """Return the variances (...) of univariate normal components (..., 2)."""
    return parameters[..., 1]


@dataclass(frozen=True)
class KernelSetup:
    """A kernel that is bound to its rows and its component prior."""

    create_chain: Callable[..., Chain]  # takes rng, z, discount and log_v
    points: np.ndarray  # (rows, d) the coordinates in which the initial partitions are chosen
    sweep_cost: float  # the unit is one row of one column in the collapsed kernel
    prior_description: str
    method_description: str
    component_description: str = "normals"
    distribution: Distribution | None = None  # None for normals, which backends return as `Mixtures`
    note: str = ""
    bin_width: float = 0.0  # 0 if the rows are not binned
    compute_variances: Callable[[np.ndarray], np.ndarray] = _get_normal_variances  # for binned rows only


def select_normal_kernel(data: Observations, options: KernelOptions, seed: int) -> KernelSetup:
    """Return the collapsed kernel or, for one column of inexact values or of many rows, the conditional kernel."""
    prior = build_component_prior(data, options)
    # Multivariate data are always passed as exact values, even if censoring was inferred in some columns.
    is_inexact = data.d == 1 and bool(data.features)
    if options.kernel == "collapsed" and is_inexact:
        raise MixcountError("kernel=collapsed needs exact values, one a row: use kernel=auto, or --step 0")
    if options.kernel == "conditional" and data.d > 1:
        raise MixcountError("kernel=conditional supports normals in one column only: use kernel=auto")
    is_large = data.d == 1 and data.n > _MAX_COLLAPSED_ROWS
    if options.kernel == "conditional" or (options.kernel == "auto" and (is_inexact or is_large)):
        max_unbinned_observations = _MAX_COLLAPSED_ROWS if options.kernel == "auto" else MAX_UNBINNED_ROWS
        rows, bin_width = compress_rows(data, MAX_UNBINNED_ROWS, max_unbinned_observations)
        conditional_data = ConditionalData(rows, rows.value[:, None], rows)
        return KernelSetup(
            create_chain=partial(ConditionalChain, data=conditional_data, prior=prior),
            points=conditional_data.points,
            sweep_cost=2 * len(rows.value) + 200,
            prior_description=describe_component_prior(prior),
            method_description=_CONDITIONAL_METHOD.format("Langevin"),
            bin_width=bin_width,
        )
    y, note = _jitter_ties(data, seed)
    return KernelSetup(
        create_chain=partial(CollapsedChain, y=y, prior=prior),
        points=y * np.sqrt(compute_bimodality_weights(y)),
        sweep_cost=(data.n + 40) * (1 + (data.d - 1) / 8 + (data.d**3 - 1) / 600),
        prior_description=describe_component_prior(prior),
        method_description=_COLLAPSED_METHOD,
        note=note,
    )


def select_skewed_kernel(data: Observations, options: KernelOptions, seed: int) -> KernelSetup:
    """Return the conditional kernel for skewed components, with the normal's prior on their means and covariances."""
    from mixcount.distributions import _skewed_scores
    from mixcount.distributions.skewed import Skewed

    if options.kernel == "collapsed":
        raise MixcountError("skewed components have no collapsed kernel: use kernel=auto")
    if "errors" in data.features:
        raise SkippedError("mfm supports measurement errors with normal components only.")
    prior = build_component_prior(data, options)
    prior = prior._replace(kappa_rate=prior.kappa_rate * _SKEWED_KAPPA_DIVISOR ** (1 / data.d))
    y, note = _jitter_ties(data, seed)
    if data.d == 1:
        first_column, bin_width = compress_rows(data, _MAX_UNBINNED_SKEWED_ROWS, _MAX_UNBINNED_SKEWED_ROWS)
        y = first_column.value[:, None]
    else:
        first_column, bin_width = make_interval_rows(y[:, 0], y[:, 0], data.errors, data.counts), 0.0
    rows = _skewed_scores.make_rows(np.ascontiguousarray(y.T), first_column.lower, first_column.upper)
    return KernelSetup(
        create_chain=partial(
            ConditionalChain if data.d == 1 else _initialize_from_normal_clusters,
            data=ConditionalData(rows, y, first_column),
            prior=prior,
        ),
        points=y,
        sweep_cost=(len(y) + 50) * (8 if data.d == 1 else 3 + data.d + data.d**4 / 200),
        prior_description=(
            f"{describe_component_prior(prior)} on the mean and covariance, "
            f"{_skewed_scores.describe_shape_prior()}"
        ),
        method_description=_CONDITIONAL_METHOD.format("Langevin" if data.d == 1 else "Hamiltonian"),
        component_description="normal-inverse-Gaussians",
        distribution=Skewed(tuple(range(data.d)), data.scaling.scales()),
        note=note,
        bin_width=bin_width,
        compute_variances=_skewed_scores.compute_variances,
    )


def _initialize_from_normal_clusters(
    rng: np.random.Generator,
    data: ConditionalData,
    z: np.ndarray,
    prior: ComponentPrior,
    discount: float,
    log_v: np.ndarray,
) -> ConditionalChain:
    """Return a conditional chain that starts from the final partition of a short collapsed run with normal clusters.

    The conditional kernel's split proposal ignores the rows, so in several columns it seldom finds a new group.
    """
    warmup_chain = CollapsedChain(rng, data.points, z, prior, discount, log_v)
    warmup_chain.advance(_NORMAL_WARMUP_SWEEPS, 0)
    return ConditionalChain(rng, data, warmup_chain.state.z.astype(np.int64), prior, discount, log_v)


def select_poisson_kernel(data: Observations, options: KernelOptions, seed: int) -> KernelSetup:
    """Return the collapsed kernel for Poisson components, with one row per observation."""
    from mixcount.distributions import _poisson_clusters
    from mixcount.distributions.poisson import Poisson

    if options.kernel == "conditional":
        raise MixcountError("Poisson components have no conditional kernel: use kernel=auto")
    rows = Rows.from_dataset(data.dataset).merge_duplicates()[0]
    if (np.floor(rows.upper) > np.ceil(np.maximum(rows.lower, 0))).any():
        raise SkippedError(
            "mfm supports Poisson counts only if each is known exactly, not binned or censored."
        )
    if data.n > _MAX_POISSON_OBSERVATIONS:
        raise SkippedError(
            f"mfm supports up to {_MAX_POISSON_OBSERVATIONS:,} Poisson counts, and these are {data.n:,}."
        )
    y = np.repeat(rows.values, rows.weights.astype(int), axis=0)
    shape = _poisson_clusters.PRIOR_SHAPE * options.width**2
    create_empty_clusters = partial(_poisson_clusters.create_empty_clusters, shape, y.mean(axis=0))
    return KernelSetup(
        create_chain=partial(CollapsedChain, y=y, prior=create_empty_clusters),
        points=np.sqrt(y),
        sweep_cost=(data.n + 40) * (1 + data.d) / 2,
        prior_description=_poisson_clusters.describe_prior(shape),
        method_description=_COLLAPSED_METHOD,
        component_description="Poissons",
        distribution=Poisson(tuple(range(data.d))),
    )


KERNEL_SELECTORS = {
    "auto": select_normal_kernel,
    "normal": select_normal_kernel,
    "skewed": select_skewed_kernel,
    "poisson": select_poisson_kernel,
}


def _jitter_ties(data: Observations, seed: int) -> tuple[np.ndarray, str]:
    """Return the rows (n, d) with uniform jitter in heavily tied columns, and a note if any was added.

    Multivariate rows that share a value in one column lie in a hyperplane, where a component's density is unbounded.
    """
    if data.d == 1:
        return data.y, ""
    is_tied = [is_heavily_tied(np.unique(column, return_counts=True)[1]) for column in data.y.T]
    jitter_widths = data.step * is_tied
    if not jitter_widths.any():
        return data.y, ""
    y = data.y + jitter_widths * (np.random.default_rng(seed).random(data.y.shape) - 0.5)
    return y, "Tied values were jittered uniformly within their recording step."
