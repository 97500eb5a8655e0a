"""The infinitesimal jackknife (Jaeckel 1972) of a maximum-likelihood mixture, which gives its sandwich variance.

A distribution's parameter vector has constraints that only its M-step knows, such as shared variances. So all
derivatives are finite differences of the EM step M, as in supplemented EM (Meng and Rubin 1991). If a change in the row
weights moves M by b, and J is the Jacobian of M in the parameters, then the maximum moves by (I - J)^-1 b.
"""

from typing import NamedTuple

import numpy as np

from mixcount.model.em import EMOptimizer, EMResult
from mixcount.model.mixture import Mixture

STEP = 1e-4  # of the finite differences, in standard deviations of the row weights
_RANK_TOLERANCE = 1e-4  # of the scores' singular values, relative to the largest
# The eigenvalues of I - J are the observed fractions of the complete-data information. Smaller ones are raised to this.
_MIN_INFORMATION_FRACTION = 0.003
# Under a correct model the response has length 1 in the metric of the scores. A much longer one along a flat direction
# leaves the region in which the likelihood is quadratic, and overstates the variance.
_MAX_RESPONSE_LENGTH = 6.0
_FLAT_INFORMATION_FRACTION = 0.1


class Perturbations(NamedTuple):
    """The changes in Q orthogonal directions of length `STEP`, which span the rows' scores.

    The variance of a smooth function of the fit is the sum of its squared changes, divided by `STEP` squared.
    """

    level_sizes: np.ndarray  # (Q, L)
    weights: np.ndarray  # (Q, L, C)
    parameters: np.ndarray  # (Q, components, vector length)
    sizes: np.ndarray  # (Q, C) the expected number of observations in each component


def count_directions(mixture: Mixture, row_count: int) -> int:
    """Return an upper bound of Q: the free parameters and level sizes of `mixture`, which has a draw for each level."""
    parameters = mixture.parameters[0]
    shared_count, count_per_component, _ = mixture.distribution.count_parameters(parameters)
    return min(shared_count + count_per_component * len(parameters) + mixture.weights.size, row_count)


def linearize_fit(
    optimizer: EMOptimizer, result: EMResult, weight_variances: np.ndarray
) -> Perturbations | None:
    """Return the response of the maximum `result` to row weights that have these `weight_variances` (m,).

    Return None if the fit is degenerate, or its likelihood is too flat for a linear response.
    """
    if not np.isfinite(result.log_likelihood):
        return None
    weights, parameters = result.weights, result.parameters
    row_count, levels = optimizer.row_count, optimizer.weight_model.strata
    row_weights, sds = optimizer.row_weights[:row_count], np.sqrt(weight_variances)
    fit = np.append(weights, parameters)

    def unpack(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            vectors[..., : weights.size].reshape(*vectors.shape[:-1], *weights.shape),
            vectors[..., weights.size :].reshape(*vectors.shape[:-1], *parameters.shape),
        )

    def run_step(reweighted: EMOptimizer, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return M(vector), and the weighted responsibilities (C, m) at `vector`."""
        iterate = unpack(vector)
        expectations = reweighted.e_step(*iterate)
        responsibilities = expectations.weighted_responsibilities[:, :row_count]
        return np.append(*reweighted.m_step(*iterate, expectations)), responsibilities

    # Random directions, and a few more than are needed, so that they are well conditioned.
    direction_count = count_directions(optimizer.build_mixture(result), row_count)
    noise = np.random.default_rng(0).standard_normal((direction_count * 6 // 5 + 2, row_count))
    base, responsibilities = run_step(optimizer, fit)
    reweighted = map(optimizer.reweight_rows, row_weights + STEP * sds * noise)
    responses = np.array([run_step(each, fit)[0] for each in reweighted]) - base
    next_vectors, next_responsibilities = zip(*(run_step(optimizer, fit + b) for b in responses), strict=True)
    size_changes = np.sum(next_responsibilities, axis=2) - responsibilities.sum(axis=1)

    # A direction is represented by the rows' scores along it, which do not depend on the parameterization.
    vectors = np.vstack([fit, fit + responses, fit + (np.array(next_vectors) - base)])
    scores = _compute_score_changes(optimizer, *unpack(vectors), responsibilities / row_weights) * sds
    response_scores, jacobian_scores = np.split(scores / STEP, 2)
    level_indicators = np.eye(len(weights))[:, levels] * sds
    level_scores = level_indicators / np.linalg.norm(level_indicators, axis=1, keepdims=True)
    _, singular_values, basis = np.linalg.svd(np.vstack([response_scores, level_scores]), full_matrices=False)
    basis = basis[singular_values > _RANK_TOLERANCE * singular_values[0]][:direction_count]

    # The combinations of the random directions that equal the orthonormal `basis`, as far as the scores go.
    combinations = np.linalg.pinv(noise @ basis.T)
    jacobian = combinations @ jacobian_scores @ np.linalg.pinv(combinations @ response_scores, 0.01)
    left, fractions, right = np.linalg.svd(np.eye(len(basis)) - jacobian)
    combinations = (right.T / fractions.clip(_MIN_INFORMATION_FRACTION)) @ left.T @ combinations
    is_flat = fractions[-1] < _FLAT_INFORMATION_FRACTION
    if is_flat and np.linalg.norm(combinations @ response_scores, 2) > _MAX_RESPONSE_LENGTH:
        return None
    return Perturbations(
        STEP * basis @ level_indicators.T, *unpack(combinations @ responses), combinations @ size_changes
    )


def _compute_score_changes(
    optimizer: EMOptimizer, weights: np.ndarray, parameters: np.ndarray, responsibilities: np.ndarray
) -> np.ndarray:
    """Return the change (S - 1, m) in each row's log likelihood from the first of S close iterates to the others.

    By Fisher's identity it is that of log(weight density), averaged under the `responsibilities` (C, m).
    """
    iterate_count, component_count, vector_length = parameters.shape
    stacked = parameters.reshape(-1, vector_length)
    log_densities = optimizer.distribution.compute_log_likelihood(optimizer.prepared, stacked)[0]
    with np.errstate(divide="ignore", invalid="ignore"):  # a component is impossible in some rows
        terms = np.log(weights).transpose(0, 2, 1)[..., optimizer.weight_model.strata]
        terms[:, :component_count] += log_densities[:, : optimizer.row_count].reshape(
            iterate_count, component_count, -1
        )
        changes = terms[1:] - terms[0]
    return np.einsum("scm,cm->sm", np.where(np.isfinite(changes), changes, 0.0), responsibilities)
