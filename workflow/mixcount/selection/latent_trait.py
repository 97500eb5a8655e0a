"""The alternative to latent classes: one population whose answers depend on a continuous trait.

In the nominal response model (Bock 1972), a row with trait t ~ Normal(0, 1) gives level l of a column with
probability proportional to exp(intercept_l + slope_l t).
"""

import math

import numpy as np

NODE_COUNT = 21  # of the Gauss-Hermite rule that integrates the trait out
MAX_ITERATIONS = 100


def compute_latent_trait_bic(values: np.ndarray, weights: np.ndarray) -> float:
    """Return 2 log likelihood - parameters ln n for answers `values` (m, d), NaN if missing, with `weights` (m,)."""
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    blocks = [column[:, None] == np.unique(column[~np.isnan(column)]) for column in values.T]
    indicators, total = np.hstack(blocks).astype(float), weights.sum()
    column_of_level = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    same_column = (column_of_level[:, None] == column_of_level).astype(float)
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(NODE_COUNT)
    design = np.column_stack([np.ones(NODE_COUNT), nodes])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (design @ coefficients.reshape(2, -1)).clip(-300, 300)
        log_probabilities = logits - np.log(np.exp(logits) @ same_column)
        joint = indicators @ log_probabilities.T + np.log(node_weights / node_weights.sum())
        marginal = logsumexp(joint, axis=1)
        counts = (np.exp(joint.T - marginal) * weights) @ indicators
        gradient = design.T @ (counts - counts @ same_column * np.exp(log_probabilities))
        return -float(weights @ marginal) / total, -gradient.ravel() / total

    # The first axis of multiple correspondence analysis gives the slopes their signs.
    frequencies = weights @ indicators / total
    residuals = (indicators - frequencies * (indicators @ same_column)) / np.sqrt(frequencies)
    slopes = np.linalg.eigh(residuals.T * weights @ residuals)[1][:, -1] / np.sqrt(frequencies)
    initial = np.concatenate([np.log(frequencies), slopes])
    result = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS})
    return -2 * total * float(result.fun) - 2 * (len(frequencies) - len(blocks)) * math.log(total)
