"""Whether fits of the same model agree within Monte Carlo error."""

import math
from itertools import combinations

from mixcount.storage.analysis import Analysis
from mixcount.storage.schema import Agreement, FitRecord

MAX_Z_SCORE = 3.5  # over about ten values of K, chance exceeds this once in two hundred comparisons
_DEFAULT_ESS = 400.0


def compare_all_posteriors(analysis: Analysis) -> list[Agreement]:
    """Return one comparison for each pair of converged fits that declare the same model."""
    fits = [
        (label, fit.record, fit.details.model)
        for label, fit in analysis.fits.items()
        if fit.details and fit.details.model and fit.record.is_reliable and fit.record.k_posterior
    ]
    return [
        compare_posteriors((first_label, second_label), first, second)
        for (first_label, first, first_model), (second_label, second, second_model) in combinations(fits, 2)
        if first_model == second_model
    ]


def compare_posteriors(labels: tuple[str, str], first: FitRecord, second: FitRecord) -> Agreement:
    """Return the comparison of two posteriors at the K where their difference has the largest z-score."""
    k_values = {*(first.k_posterior or {}), *(second.k_posterior or {})}
    differences = {k: _compute_difference(first, second, k) for k in k_values}
    k = max(differences, key=lambda k: abs(differences[k][0]) / differences[k][1])
    difference, error = differences[k]
    return Agreement(
        labels=labels, k=k, difference=difference, error=error, agree=abs(difference) <= MAX_Z_SCORE * error
    )


def _compute_difference(first: FitRecord, second: FitRecord, k: int) -> tuple[float, float]:
    """Return the difference in P(K = k), and its Monte Carlo standard error."""
    first_probability, second_probability = ((fit.k_posterior or {}).get(k, 0.0) for fit in (first, second))
    pooled, variance = (first_probability + second_probability) / 2, 0.0
    for fit in (first, second):
        # A chain that rarely visited k underestimates its error there, so the effective sample size bounds it below.
        ess = fit.diagnostics.ess or _DEFAULT_ESS
        variance += max((fit.k_mcse or {}).get(k, 0.0) ** 2, pooled * (1 - pooled) / ess / 2, ess**-2)
    return first_probability - second_probability, math.sqrt(variance)
