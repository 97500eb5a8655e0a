"""The interface between the collapsed kernel and a distribution with a conjugate prior.

Each declaration dispatches to the function of the same name in the module that defines the type of `clusters`,
such as normal.py.
"""

from typing import Any

import numpy as np

from mixcount.numerics.dispatch import dispatch_on_record
from mixcount.numerics.jit import jit_inline

SIMD_WIDTH = 8  # rows


# A named tuple with the rows and the posterior of the cluster in each slot. The kernel uses these attributes:
#   y                   (any, n + SIMD_WIDTH) the transposed rows, with padding
#   gathered_rows       scratch, with the shape of y
#   size                (slots,) the number of rows in each cluster
#   discount            of the partition prior
#   parameter_shape     of the output of `draw_parameters`
#   convert_parameters  a method that converts such outputs to the distribution's parameter layout
type Clusters = Any


@jit_inline
def pad_to_simd_width(row_count: int) -> int:
    """Return `row_count` rounded up to a multiple of `SIMD_WIDTH`, which avoids a slow scalar remainder loop."""
    return (row_count + SIMD_WIDTH - 1) & -SIMD_WIDTH


@dispatch_on_record
def precompute_constants(clusters: Clusters) -> None:
    """Compute the terms that depend only on the prior."""


@dispatch_on_record
def gather_rows(clusters: Clusters, row_indices: np.ndarray) -> None:
    """Copy the given rows contiguously into `clusters.gathered_rows`."""


@dispatch_on_record
def set_cluster(clusters: Clusters, k: int, row_indices: np.ndarray) -> None:
    """Set slot k to the posterior given these rows."""


@dispatch_on_record
def copy_cluster(clusters: Clusters, target: int, source: int) -> None:
    """Copy slot `source` to slot `target`."""


@dispatch_on_record
def update_cluster(clusters: Clusters, k: int, i: int, sign: int) -> None:
    """Add row i to cluster k (`sign` = 1) or remove it (`sign` = -1)."""


@dispatch_on_record
def compute_allocation_weights(
    clusters: Clusters, k: int, y: np.ndarray, start: int, z: np.ndarray, out: np.ndarray, approximate: bool
) -> None:
    """Set out[b] = (size - discount) * p(y[:, start + b] | rows of cluster k); the factor is 1 for an empty cluster.

    A row with z[b] = k is left out of the cluster for its own weight. A proposal may use `approximate` densities.
    """


@dispatch_on_record
def compute_log_marginal(clusters: Clusters, k: int, empty_slot: int) -> Any:
    """Return the log of cluster k's marginal likelihood times its factor in the partition prior.

    `empty_slot` is a slot with no rows, which therefore contains the prior.
    """


@dispatch_on_record
def draw_parameters(clusters: Clusters, rng: np.random.Generator, k: int, out: np.ndarray) -> None:
    """Fill `out` with a posterior draw of cluster k's parameters."""
