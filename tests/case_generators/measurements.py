"""Cases with one column of measurements: rounded, censored, truncated, or with a point mass or uniform noise."""

from functools import partial

import numpy as np

from case_generators.sampling import draw_integer, draw_normal, draw_normal_mixture
from known_groups import Case, TrueParameter
from rounding import round_to_significant_figures, round_with_heaping


def generate_heaped_on_fives(rng):
    x, parameters = draw_normal(rng, draw_integer(rng, 300, 2000), rng.uniform(60, 180), rng.uniform(6, 13))
    heaped_fraction = rng.uniform(0.15, 0.5)
    x = round_with_heaping(rng, x, {5: heaped_fraction, 1: 1 - heaped_fraction})
    return Case(x, 1, parameters=parameters)


def generate_two_significant_digits(rng):
    x, _ = draw_normal(rng, draw_integer(rng, 300, 2000), rng.uniform(85, 125), rng.uniform(10, 22))
    return Case(round_to_significant_figures(x * 10.0 ** rng.integers(-2, 2), 2), 1)


def generate_logs_of_integers(rng):
    x = rng.lognormal(rng.uniform(1.2, 2.5), rng.uniform(0.5, 0.9), draw_integer(rng, 300, 2000))
    x = x.round().clip(1)
    return Case(rng.choice([np.log, np.log10, np.log2])(x).round(rng.choice([4, 6, 10])), 1)


def generate_mixed_precision(rng):
    x, parameters = draw_normal(rng, draw_integer(rng, 250, 1500), rng.uniform(15, 60), rng.uniform(1.3, 4))
    integer_fraction = rng.uniform(0.25, 0.6)
    x = round_with_heaping(rng, x, {1: integer_fraction, 0.1: 1 - integer_fraction})
    return Case(x, 1, parameters=parameters)


def generate_inches_to_cm(rng):
    x, parameters = draw_normal(
        rng, draw_integer(rng, 400, 2500), rng.uniform(140, 180), rng.uniform(5.5, 11)
    )
    return Case(((x / 2.54).round() * 2.54).round(rng.choice([0, 0, 1])), 1, parameters=parameters)


def generate_censored_at_maximum(rng):
    maximum, sd = rng.choice([50, 100, 255]), rng.uniform(6, 14)
    x, parameters = draw_normal(rng, draw_integer(rng, 250, 1500), maximum - rng.uniform(0.5, 1.4) * sd, sd)
    return Case(x.clip(max=maximum).round(rng.integers(3)), 1, parameters=parameters)


def generate_censored_at_detection_limit(rng):
    limit, sd = rng.choice([0.5, 1, 2, 5]), rng.uniform(0.5, 1.2)
    x = limit * rng.lognormal(rng.uniform(0.5, 1.4) * sd, sd, draw_integer(rng, 200, 1200))
    return Case(x.clip(limit).round(rng.integers(1, 4)), 1)


def generate_saturated_detector(rng):
    maximum = rng.choice([255, 1023, 4095])
    sds = maximum * rng.uniform([0.04, 0.06], [0.07, 0.11])
    means = [maximum * rng.uniform(0.25, 0.4), maximum - rng.uniform(0.5, 1.4) * sds[1]]
    x, parameters = draw_normal_mixture(
        rng, draw_integer(rng, 500, 2000), means, sds, [rng.uniform(0.8, 2), 1]
    )
    return Case(x.clip(max=maximum).round(rng.integers(2)), 2, parameters=parameters)


def build_semicontinuous_case(rng, x):
    return Case((x * (rng.random(len(x)) > rng.uniform(0.1, 0.4))).round(2), 2, point_masses=(0.0,))


def generate_zeros_and_normal(rng):
    return build_semicontinuous_case(
        rng, rng.uniform(5, 50) * abs(rng.normal(1, rng.uniform(0.12, 0.3), draw_integer(rng, 200, 1000)))
    )


def generate_zeros_and_gamma(rng):
    return build_semicontinuous_case(
        rng, rng.gamma(rng.uniform(2, 5), rng.uniform(1, 10), draw_integer(rng, 200, 1000))
    )


def build_truncated_case(rng, is_declared):
    bound, sd = rng.choice([20, 30, 50]), rng.uniform(3, 6)
    mean = bound + rng.uniform(0, 0.6) * sd
    x, _ = draw_normal_mixture(
        rng, draw_integer(rng, 1000, 2500), [mean, mean + rng.uniform(5, 7) * sd], sd, [rng.uniform(1, 3), 1]
    )
    x = x[x > bound].round(2)
    if not is_declared:
        return Case(x, 2)
    # Truncation at the mean multiplies the standard error of the mean by five, and that of the sd by three.
    error = sd / np.sqrt((x < mean + 2.5 * sd).sum())
    parameters = [TrueParameter(1, "mean", mean, 5 * error), TrueParameter(1, "sd", sd, 2 * error)]
    return Case(x, 2, {"truncated": f"{bound}:"}, parameters)


generate_truncated = partial(build_truncated_case, is_declared=True)
generate_truncated_undeclared = partial(build_truncated_case, is_declared=False)


def build_padded_column_case(rng, k):
    means = rng.uniform(200, 500) + np.cumsum(rng.uniform(350, 900, k))
    x, parameters = draw_normal_mixture(
        rng, draw_integer(rng, 60, 200), means, means * rng.uniform(0.02, 0.05), rng.uniform(1, 2, k)
    )
    return Case(np.r_[x.round(1), [np.nan] * 20], k, parameters=parameters, n=len(x))


generate_padded_column_two_groups = partial(build_padded_column_case, k=2)
generate_padded_column_three_groups = partial(build_padded_column_case, k=3)


def generate_groups_in_uniform_noise(rng):
    means, proportion = rng.uniform([50, 140, 350], [90, 220, 650]), rng.uniform(0.08, 0.2)
    n, sds = draw_integer(rng, 800, 2000), rng.uniform([6, 7, 12], [11, 13, 25])
    x, parameters = draw_normal_mixture(rng, n, means, sds, rng.uniform(1, 2.5, 3))
    x = np.where(rng.random(n) < proportion, rng.uniform(20, rng.uniform(750, 1000), n), x)
    return Case(x.round(1), 3, parameters=parameters, noise_proportion=proportion)
