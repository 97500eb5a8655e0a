"""Priors on the partition of n observations into K clusters.

A partition into clusters of sizes n_1, ..., n_K has probability

    V(n, K) * product over clusters of (1 - discount)(2 - discount)...(n_k - 1 - discount)
    V(n, K) = E[(alpha + discount)...(alpha + (K - 1) discount) Gamma(alpha + 1) / Gamma(alpha + n)]

The Dirichlet process has discount 0, and the Pitman-Yor process one between 0 and 1. A finite mixture of k
components with Dirichlet(g) weights has discount -g and alpha = g k (Miller and Harrison 2018). The
expectation, over the prior on alpha or on k, is a sum over a grid, so neither is part of a sampler's state.
"""

import math
import re
from dataclasses import dataclass

import numpy as np

# The default Gamma prior on alpha has mean 1, and little mass near 0.
ALPHA_SHAPE = 2.0
ALPHA_RATE = 2.0
_lgamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True)
class PartitionPrior:
    """A discount, and a prior on alpha over a grid."""

    name: str
    discount: float
    alphas: np.ndarray  # (J,)
    log_weights: np.ndarray  # (J,)

    def compute_log_terms(self, n: int, max_k: int) -> np.ndarray:
        """Return the logarithm (max_k, J) of each grid point's term of V(n, K), for K = 1, ..., `max_k`."""
        factors = self.alphas + self.discount * np.arange(max_k)[:, None]
        factors[0] = 1.0
        # A finite mixture's factors are zero, up to roundoff, once K exceeds its number of components.
        log_factors = np.log(factors, out=np.full_like(factors, -np.inf), where=factors > 1e-10)
        log_rising_factorials = np.cumsum(log_factors, axis=0)
        return self.log_weights + log_rising_factorials + _lgamma(self.alphas + 1) - _lgamma(self.alphas + n)

    def compute_log_v(self, n: int, max_k: int) -> np.ndarray:
        """Return log V(n, K) for K = 0, ..., `max_k`."""
        return np.append(-np.inf, np.logaddexp.reduce(self.compute_log_terms(n, max_k), axis=1))

    def compute_grid_posterior(self, n: int, max_k: int) -> np.ndarray:
        """Return the posterior (max_k, J) over the grid given K = 1, ..., `max_k`, which is a sufficient statistic."""
        terms = self.compute_log_terms(n, max_k)
        unnormalized = np.exp(terms - terms.max(axis=1, keepdims=True))
        return unnormalized / unnormalized.sum(axis=1, keepdims=True)

    def sample_grid_indices(self, rng: np.random.Generator, n: int, k: np.ndarray) -> np.ndarray:
        """Return a posterior draw of the grid index for each draw of K in `k`."""
        indices = np.empty(k.shape, np.int64)
        for value, probabilities in enumerate(self.compute_grid_posterior(n, int(k.max())), start=1):
            is_selected = k == value
            counts = rng.multinomial(is_selected.sum(), probabilities)
            indices[is_selected] = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        return indices


def build_dirichlet_process(
    alpha: float | None, discount: float = 0.0, shape: float = ALPHA_SHAPE, rate: float = ALPHA_RATE
) -> PartitionPrior:
    """Return a Dirichlet or Pitman-Yor process with a fixed `alpha` or, if it is None, alpha ~ Gamma(shape, rate)."""
    if alpha is not None:
        return PartitionPrior(f"alpha = {alpha:g}", discount, np.array([alpha]), np.zeros(1))
    # The integrand is smooth in log alpha and vanishes at both ends, so a uniform grid is exact up to roundoff.
    grid = np.exp(np.arange(-12, 8, 0.02))
    log_weights = shape * np.log(grid) - rate * grid
    name = f"alpha ~ Gamma({shape:g}, rate {rate:g})"
    return PartitionPrior(name, discount, grid, log_weights - np.logaddexp.reduce(log_weights))


def build_sensitivity_priors(alpha: float | None, discount: float = 0.0) -> list[PartitionPrior]:
    """Return priors with a lower and a higher alpha, for a sensitivity analysis."""
    if alpha is None:
        return [build_dirichlet_process(None, discount, rate=ALPHA_RATE * factor) for factor in (3.0, 0.5)]
    return [build_dirichlet_process(alpha * factor, discount) for factor in (0.5, 2.0)]


def build_finite_mixture_prior(k_prior: str, dirichlet: float) -> PartitionPrior:
    """Return the prior of a mixture of finite mixtures, in which grid point j has j + 1 components."""
    match = re.fullmatch(r"(geometric|poisson|uniform)\s*[(: ]\s*(\d*\.?\d+)\s*\)?", k_prior.strip().lower())
    family, value = (match[1], float(match[2])) if match else ("", 0.0)
    k = np.arange(1.0, 2001.0)
    if family == "geometric" and 0.01 <= value < 1:
        name, log_weights = f"K ~ Geometric({value:g})", k * math.log1p(-value)
    elif family == "poisson" and 0 < value <= 1000:
        name, log_weights = f"K - 1 ~ Poisson({value:g})", k * math.log(value) - _lgamma(k)
    elif family == "uniform" and value in k:
        k = k[k <= value]
        name, log_weights = f"K uniform on 1 to {value:g}", np.zeros(len(k))
    else:
        raise ValueError(
            "must be geometric(P) with 0.01 <= P < 1, poisson(MEAN of K - 1) up to 1000 "
            f"or uniform(LARGEST) up to 2000, not {k_prior!r}"
        )
    return PartitionPrior(name, -dirichlet, dirichlet * k, log_weights - np.logaddexp.reduce(log_weights))


def describe_model(partitions: PartitionPrior, prior: str, components: str = "normals") -> str:
    """Return a sentence that specifies the model. Fits with the same text in `RawFit.model` must agree."""
    if partitions.discount < 0:
        description = (
            f"A mixture of finite mixtures of {components} with Dirichlet({-partitions.discount:g}) weights,"
        )
    elif partitions.discount > 0:
        description = f"A Pitman-Yor mixture of {components} with discount {partitions.discount:g},"
    else:
        description = f"A Dirichlet-process mixture of {components} with"
    return f"{description} {partitions.name} and {prior}."
