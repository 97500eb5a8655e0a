"""Cases with a column of counts or weights."""

from functools import partial

import numpy as np
import pandas as pd

from case_generators.sampling import draw_integer, draw_normal, draw_normal_mixture
from known_groups import Case, TrueParameter

TABLE_OPTIONS = {"column": "length", "count": "n"}
MIC_OPTIONS = {"column": "mic", "count": "isolates", "transform": "log"}


def draw_two_cohorts(rng, n):
    first_mean, sds = rng.uniform(16, 30), rng.uniform([2, 2.8], [2.8, 4.2])
    means = [first_mean, first_mean + rng.uniform(4.2, 5.5) * sds.mean()]
    return draw_normal_mixture(rng, n, means, sds, [rng.uniform(0.6, 1.6), 1])


def tabulate_lengths(x, edges):
    edges = np.asarray(edges, float)
    return pd.DataFrame({"length": (edges[1:] + edges[:-1]) / 2, "n": np.histogram(x, edges)[0]})


def generate_open_last_bin(rng):
    x, parameters = draw_two_cohorts(rng, draw_integer(rng, 600, 2000))
    width = rng.choice([1, 1, 2])
    last_edge = np.quantile(x, rng.uniform(0.84, 0.93)) // width * width
    table = tabulate_lengths(x.clip(max=last_edge), np.arange(0, last_edge + 1.5 * width, width))
    return Case(table, 2, TABLE_OPTIONS, parameters)


def generate_upper_bin_edges(rng):
    x, parameters = draw_two_cohorts(rng, draw_integer(rng, 400, 1500))
    width = rng.choice([1, 2, 2.5])
    edges = np.r_[-np.inf, np.arange(*np.quantile(x, [0.02, 0.99]).round(), width), np.inf]
    return Case(
        tabulate_lengths(x, edges).assign(length=edges[1:]), 2, TABLE_OPTIONS | {"edges": "upper"}, parameters
    )


def generate_unequal_bins(rng):
    mean, sd = rng.uniform(28, 60), rng.uniform(4.5, 8)
    x, parameters = draw_normal(rng, draw_integer(rng, 500, 2000), mean, sd)
    boundary = round(mean + rng.uniform(-0.6, 0.8) * sd)
    (fine, coarse) = rng.choice([(1, 5), (1, 4), (2, 5), (1, 2)])
    edges = boundary + np.r_[np.arange(-32, 0, fine), np.arange(0, 41, coarse)]
    return Case(tabulate_lengths(x, edges), 1, TABLE_OPTIONS, parameters)


def tabulate_dilutions(logs):
    names = ["<=0.016", 0.03, 0.06, 0.12, 0.25, 0.5, 1, 2, 4, 8, 16, ">16"]
    counts = np.bincount((logs.round() + 6).clip(0, 11).astype(int), minlength=12)
    return pd.DataFrame({"mic": names, "isolates": counts})


def generate_mic_two_groups(rng):
    means, sds = rng.uniform([-4, 2], [-2.5, 3.3]), rng.uniform(0.7, 1.1, 2)
    logs, parameters = draw_normal_mixture(
        rng, draw_integer(rng, 400, 2000), means, sds, [rng.uniform(1.5, 6), 1]
    )
    parameters = [
        TrueParameter(group, "median", 2**log_median, 2**log_median * np.log(2) * error)
        for group, _, log_median, error in parameters
    ]
    return Case(tabulate_dilutions(logs), 2, MIC_OPTIONS, parameters)


def generate_mic_one_group(rng):
    logs = rng.normal(rng.uniform(-4, 1), rng.uniform(0.7, 1.3), draw_integer(rng, 400, 2000))
    return Case(tabulate_dilutions(logs), 1, MIC_OPTIONS)


def build_scaled_counts_case(rng, factor, digits):
    x, parameters = draw_two_cohorts(rng, n := draw_integer(rng, 200, 600))
    table = tabulate_lengths(x, np.arange(0, 70, rng.choice([1, 1, 2])))
    table["n"] = (table["n"] * (factor * rng.uniform(1, 10) if factor else 100 / n)).round(digits)
    return Case(table, 2, TABLE_OPTIONS | {"sample_size": n}, parameters, n=n)


generate_scaled_integer_counts = partial(build_scaled_counts_case, factor=10, digits=0)
generate_scaled_fractional_counts = partial(build_scaled_counts_case, factor=10, digits=3)
generate_percentages = partial(build_scaled_counts_case, factor=None, digits=1)


def generate_weighted_replicates(rng):
    first_mean = rng.uniform(0.3, 0.9)
    means = np.log([first_mean, first_mean * rng.uniform(2.6, 4)])
    logs, _ = draw_normal_mixture(
        rng, n := draw_integer(rng, 300, 700), means, rng.uniform(0.15, 0.24, 2), [rng.uniform(0.8, 2), 1]
    )
    pairs = rng.choice([1, 2, 4, 12, 40], n, p=[0.6, 0.18, 0.12, 0.06, 0.04])
    ks = np.exp(rng.normal(logs.repeat(pairs), rng.uniform(0.01, 0.03))).round(4)
    rows = pd.DataFrame({"ks": ks, "weight": (1 / pairs.repeat(pairs)).round(5)})
    return Case(rows, 2, {"column": "ks", "weight": "weight"}, n=n)
