"""A generalised M-step for distributions that have a location and a log precision in each column."""

from collections.abc import Callable

import numpy as np

_DIFFERENCE_STEP = 1e-3
_STEP_FRACTIONS = (1.0, 0.3, 0.05)


def take_newton_step(
    compute_objective: Callable[[np.ndarray], np.ndarray],
    parameters: np.ndarray,
    log_precision_bounds: tuple[float, float | np.ndarray],
    is_precision_shared: bool,
) -> np.ndarray:
    """Return parameters (K, 2 C), C locations and then C log precisions, whose objective is no lower.

    `compute_objective` maps parameters to each component's weighted log likelihood in each column (K, C). The two
    parameters are nearly orthogonal, so the Hessian is taken as diagonal. No parameter moves by more than 1.
    """
    column_count = parameters.shape[1] // 2

    def pool(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values.sum(axis=0), values.shape) if is_precision_shared else values

    baseline, steps = compute_objective(parameters), []
    for index, offset in enumerate(np.repeat(np.eye(2), column_count, axis=1) * _DIFFERENCE_STEP):
        above, below = compute_objective(parameters + offset), compute_objective(parameters - offset)
        slope = (above - below) / (2 * _DIFFERENCE_STEP)
        curvature = (2 * baseline - above - below) / _DIFFERENCE_STEP**2
        slope, curvature = (pool(slope), pool(curvature)) if index else (slope, curvature)
        steps.append(slope / np.maximum(curvature, np.abs(slope) + 1e-12))
    result, is_pending = parameters, np.ones(baseline.shape, bool)
    for fraction in _STEP_FRACTIONS:
        trial = parameters + fraction * np.hstack(steps)
        trial[:, column_count:] = trial[:, column_count:].clip(*log_precision_bounds)
        is_accepted = is_pending & (pool(compute_objective(trial) - baseline) >= 0)
        result, is_pending = np.where(np.tile(is_accepted, 2), trial, result), is_pending & ~is_accepted
        if not is_pending.any():
            break
    return result
