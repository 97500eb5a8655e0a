"""Data whose groups are known by construction, and assertions on the result of `em` for them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import mixcount

MAX_OUTLIERS_IN_CLEAN_DATA = 2


class TrueParameter(NamedTuple):
    group: int
    name: str  # in the table of groups
    value: float
    standard_error: float


@dataclass
class Case:
    """Data, the options to fit them with, and the expected result."""

    data: object
    k: int
    options: dict = field(default_factory=dict)
    parameters: list[TrueParameter] = field(default_factory=list)
    n: int | None = None  # by default the number of rows, or the sum of the counts
    noise_proportion: float = 0.0
    point_masses: tuple[float, ...] = ()
    expected_text: str | None = None

    def count_observations(self):
        if self.n is not None:
            return self.n
        data = pd.read_csv(self.data) if isinstance(self.data, Path) else self.data
        return data[self.options["count"]].sum() if "count" in self.options else len(data)


def fit_em(data, bootstrap=0, **options):
    """Return the fit of `em`, by default without the bootstrap tests, which are slow and affect no other result."""
    return mixcount.fit(data, "em", bootstrap=bootstrap, **options)


def compare_with_em(data, **options):
    """Return the comparison of `fit_em` alone, which runs in this process."""
    fit = fit_em(data, **options)
    return mixcount.Comparison(fit.dataset, {"em": fit})


def assert_recovers_case(case):
    """Assert the K, the sample size, the unassigned rows, and each parameter within four standard errors."""
    comparison = compare_with_em(case.data, bootstrap=None, **case.options)
    verdict, mixture, n = comparison.verdict, comparison.get_grouped_mixture(), comparison.dataset.n
    assert verdict.k == case.k, verdict.headline
    assert n == case.count_observations()
    assert tuple(mixture.point_masses.values()) == case.point_masses
    if case.expected_text:
        assert case.expected_text in verdict.text
    if case.noise_proportion:
        standard_error = np.sqrt(case.noise_proportion / n)
        assert mixture.weights[0] == pytest.approx(case.noise_proportion, abs=4 * standard_error)
    else:
        assert round(mixture.weights[0] * n) <= MAX_OUTLIERS_IN_CLEAN_DATA, verdict.headline
    for group, name, value, standard_error in case.parameters:
        estimate = mixture.groups[group - 1].parameters[name, 0].value
        assert estimate == pytest.approx(value, abs=4 * standard_error), name


def assert_success_rate(run_trial, min_successes=2, seed_count=3):
    """Assert that `run_trial(rng)` raises no AssertionError on at least `min_successes` of `seed_count` seeds."""
    failures = []
    for seed in range(seed_count):
        try:
            run_trial(np.random.default_rng(seed))
        except AssertionError as error:
            failures.append(f"seed {seed}: {error}")
        if seed + 1 - len(failures) == min_successes:
            return
    pytest.fail("\n".join([f"{len(failures)} of {seed_count} seeds failed", *failures]))


def draw_normal_groups(rng, sizes, means, sds=1.0):
    """Return rows (sum(sizes), d) of spherical normal groups with `means` (K,) or (K, d), shifted by 50."""
    z = np.repeat(np.arange(len(sizes)), sizes)
    means = np.array(means, float).reshape(len(sizes), -1)
    noise = rng.normal(size=(len(z), means.shape[1]))
    return 50 + means[z] + np.broadcast_to(sds, len(sizes))[z, None] * noise
