"""Cases with one column of counts, successes or angles."""

import numpy as np
import pandas as pd

from case_generators.sampling import draw_integer, draw_normal_mixture, list_true_parameters
from known_groups import Case, TrueParameter


def generate_poisson_one_group(rng):
    rate, n = np.exp(rng.uniform(-0.5, 2.5)), draw_integer(rng, 300, 3000)
    return Case(rng.poisson(rate, n), 1, parameters=[TrueParameter(1, "mean", rate, np.sqrt(rate / n))])


def generate_poisson_two_groups(rng):
    rates = rng.uniform([0.5, 9], [2.5, 20])
    z = 1 * (rng.random(draw_integer(rng, 300, 2000)) < rng.uniform(0.25, 0.6))
    errors = 1.5 * np.sqrt(rates / np.bincount(z))
    return Case(rng.poisson(rates[z]), 2, parameters=list_true_parameters("mean", rates, errors))


def draw_two_angle_groups(rng, period):
    means = np.array([rng.uniform(0.012, 0.05), rng.uniform(0.35, 0.7)]) * period
    sds = rng.uniform(0.03, 0.07, 2) * period
    x, parameters = draw_normal_mixture(
        rng, draw_integer(rng, 300, 1000), means, sds, [rng.uniform(0.7, 2), 1]
    )
    return x % period, [parameter._replace(name="direction") for parameter in parameters]


def generate_directions(rng):
    x, parameters = draw_two_angle_groups(rng, 360)
    return Case(x.round(rng.integers(2)), 2, {"period": 360}, parameters)


def generate_times_of_day(rng):
    x, parameters = draw_two_angle_groups(rng, 24)
    return Case(
        [f"{minute // 60:02}:{minute % 60:02}" for minute in (60 * x).astype(int)], 2, parameters=parameters
    )


def build_binomial_case(rng, probabilities):
    n = draw_integer(rng, 200, 600)
    trials, z = rng.integers(15, 60, n), rng.integers(len(probabilities), size=n)
    rows = pd.DataFrame({"successes": rng.binomial(trials, probabilities[z]), "trials": trials})
    errors = 4 / 3 * np.sqrt(probabilities * (1 - probabilities) / np.bincount(z, trials))
    parameters = list_true_parameters("probability", probabilities, errors)
    return Case(rows, len(probabilities), {"column": "successes", "trials": "trials"}, parameters)


def generate_successes_one_group(rng):
    return build_binomial_case(rng, rng.uniform(0.05, 0.9, 1))


def generate_successes_two_groups(rng):
    return build_binomial_case(rng, rng.uniform([0.05, 0.55], [0.2, 0.9]))


def generate_zero_inflated_counts(rng):
    n = draw_integer(rng, 300, 1500)
    return Case(rng.poisson(rng.uniform(1.2, 2.5), n) * (rng.random(n) > rng.uniform(0.15, 0.4)), 1)
