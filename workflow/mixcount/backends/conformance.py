"""The checks that every backend must pass with its default options, on one sample of well-separated groups.

A check returns None if it passes, and otherwise the reason. Its docstring is shown to the user as the requirement.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mixcount.backends.fitting import run_backend
from mixcount.errors import UnavailableError
from mixcount.io.options import DataOptions
from mixcount.postprocessing.subsampling import select_spaced_indices
from mixcount.preprocessing.loading import load_datasets
from mixcount.storage.analysis import FitResult
from mixcount.storage.schema import FitRecord

GROUP_MEANS = (10.0, 30.0, 55.0)  # each group has sd 1
GROUP_SIZES = (24, 20, 16)
MAX_Z_SCORE = 4.5  # of the difference between two estimates of a probability, in Monte Carlo standard errors
MIN_PROBABILITY_TOLERANCE = 0.02  # the standard error of a rarely visited K is unreliable

FitFunction = Callable[[np.ndarray], FitResult]


class CheckResult(NamedTuple):
    """The outcome of a check. `explanation` is the requirement if it passed, and the reason if it failed."""

    name: str
    passed: bool
    explanation: str


def check_backend(name: str, cores: int = 1) -> Iterator[CheckResult]:
    """Yield the result of each check, run in this process. If the first fit raises, yield only that failure."""
    fit = partial(_fit_values, name, cores)
    try:
        baseline = fit(make_test_sample())
    except UnavailableError:
        raise
    except Exception as error:
        yield CheckResult("valid output", False, _describe_exception(error))
        return
    for title, check in CHECKS.items():
        try:
            failure = check(baseline, fit)
        except Exception as error:
            failure = _describe_exception(error)
        yield CheckResult(title, failure is None, failure or str(check.__doc__))


def make_test_sample() -> np.ndarray:
    """Return (60,) sorted values in three groups at least 20 sd apart. They are normal quantiles, not random draws."""
    groups = zip(map(NormalDist, GROUP_MEANS), GROUP_SIZES, strict=True)
    return np.array([group.inv_cdf((index + 0.5) / size) for group, size in groups for index in range(size)])


def check_output_units(baseline: FitResult, fit: FitFunction) -> str | None:
    """It returns draws of K or a score for each K, and any mixtures are in the units of `data.y`."""
    # `run_backend` has already validated shapes and values.
    grouping = baseline.groupings.get(baseline.record.k or 0)
    mixture = grouping.mixture if grouping else baseline.mixture
    if mixture is None:
        return None
    simulated_means = [
        mixture[index : index + 1].sample_values(np.random.default_rng(index), 200)[0].mean()
        for index in select_spaced_indices(len(mixture), 21)
    ]
    values = make_test_sample()
    standardized_mean = (float(np.median(simulated_means)) - values.mean()) / values.std()
    if abs(standardized_mean) < 0.5:
        return None
    return (
        f"Its mixtures have mean {standardized_mean:.3g}, but `data.y` has mean 0. "
        "Return them in the units of `data.y`, not those of `data.original`."
    )


def check_reproducibility(baseline: FitResult, fit: FitFunction) -> str | None:
    """A second fit with the same seed gives identical draws or scores."""
    repeated = fit(make_test_sample())
    are_draws_equal = np.array_equal(baseline.draws.get("K", ()), repeated.draws.get("K", ()))
    if are_draws_equal and baseline.record.k_scores == repeated.record.k_scores:
        return None
    return "Two fits with one seed differ. Take all randomness from `run.seed` or `run.generators`."


def check_affine_invariance(baseline: FitResult, fit: FitFunction) -> str | None:
    """The same values, shifted and a million times smaller, give the same answer."""
    rescaled = fit(1e-6 * (make_test_sample() + 500))
    difference = _describe_difference(baseline.record, rescaled.record)
    return difference and (
        f"In other units, {difference}. Fit `data.y`, which is standardised, or scale every prior and "
        "tolerance to `data.original`."
    )


def check_permutation_invariance(baseline: FitResult, fit: FitFunction) -> str | None:
    """The same rows, shuffled, give the same answer."""
    shuffled = fit(np.random.default_rng(0).permutation(make_test_sample()))
    difference = _describe_difference(baseline.record, shuffled.record)
    return difference and (
        f"With the rows shuffled, {difference}. Fit `data.y`, which is sorted, or use an initialization that "
        "does not depend on the order of `data.original`."
    )


def check_group_recovery(baseline: FitResult, fit: FitFunction) -> str | None:
    """It gives K = 3 for three groups that lie 20 sd apart."""
    record = baseline.record
    if record.k != len(GROUP_MEANS):
        return (
            f"It gave K = {record.k} for {len(GROUP_MEANS)} groups that lie 20 sd apart. Check that larger "
            "scores are better, and that its prior and initialization allow narrow components."
        )
    if not record.is_reliable:
        return f"It did not converge on three well-separated groups: {'; '.join(record.diagnostics.problems)}"
    return None


CHECKS: dict[str, Callable[[FitResult, FitFunction], str | None]] = {
    "valid output": check_output_units,
    "same seed, same answer": check_reproducibility,
    "units do not matter": check_affine_invariance,
    "row order does not matter": check_permutation_invariance,
    "finds separated groups": check_group_recovery,
}


def _fit_values(backend: str, cores: int, values: np.ndarray) -> FitResult:
    (dataset,) = load_datasets(values, DataOptions())
    return run_backend(dataset, backend, {}, seed=1, cores=cores)


def _describe_exception(error: Exception) -> str:
    return f"The fit ended with {type(error).__name__}: {error}"


def _describe_difference(first: FitRecord, second: FitRecord) -> str | None:
    """Return how two fits differ, or None if they agree within rounding or Monte Carlo error."""
    if first.k_scores and second.k_scores:
        if first.k != second.k:
            return f"K went from {first.k} to {second.k}"
        # A change of units adds a constant to every score, so differences from the best score are compared.
        for k in sorted(first.k_scores.keys() & second.k_scores.keys()):
            before, after = (max(scores.values()) - scores[k] for scores in (first.k_scores, second.k_scores))
            if not np.isclose(before, after, rtol=0.05, atol=0.5):
                return f"the score of K = {k} went from {before:.1f} to {after:.1f} below the best"
        return None
    for k in sorted({*(first.k_posterior or {}), *(second.k_posterior or {})}):
        before, after = ((record.k_posterior or {}).get(k, 0.0) for record in (first, second))
        standard_error = math.hypot(*((record.k_mcse or {}).get(k, 0.0) for record in (first, second)))
        if abs(before - after) > max(MAX_Z_SCORE * standard_error, MIN_PROBABILITY_TOLERANCE):
            return f"P(K = {k}) went from {before:.2f} to {after:.2f}"
    return None
