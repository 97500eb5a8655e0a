"""The sample size of weighted rows."""

import numpy as np

from mixcount.preprocessing.checks import MIN_OBSERVATION_COUNT

# A sample size below this fraction of the weights' sum is reported in a note.
MIN_UNREPORTED_SIZE_RATIO = 0.9


def compute_effective_sample_size(weights: np.ndarray, counts: np.ndarray) -> float:
    """Return Kish's (sum c w)^2 / sum c w^2, for rows (m,) of weight w that were each observed c times."""
    relative_weights = weights / weights.max()
    return float((counts @ relative_weights) ** 2 / (counts @ relative_weights**2))


def choose_sample_size(weights: np.ndarray, counts: np.ndarray) -> tuple[float, list[str]]:
    """Return the smaller of the weights' sum and their effective sample size, and a note if it is far from the sum.

    A sum too small to be a sample size, such as 1, is a normalization, and is ignored.
    """
    weight_sum, effective_size = float(counts @ weights), compute_effective_sample_size(weights, counts)
    sample_size = (
        effective_size if weight_sum < MIN_OBSERVATION_COUNT - 0.5 else min(weight_sum, effective_size)
    )
    if MIN_UNREPORTED_SIZE_RATIO * weight_sum <= sample_size <= weight_sum:
        return sample_size, []
    return sample_size, [
        f"The weights add up to {weight_sum:,.0f} and count for {sample_size:,.0f} observations, "
        "their effective sample size. If they are frequencies, give them with --count; "
        "to set the size, give --sample-size N."
    ]
