"""Cases with several columns."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from case_generators.sampling import draw_integer
from known_groups import Case


def draw_spherical_groups(rng, n, d, k, distance):
    """Return rows (n, d) with unit variance around k centers that are all `distance` apart, and their labels."""
    centers = distance / np.sqrt(2) * np.linalg.qr(rng.normal(size=(d, d)))[0][:k]
    z = rng.choice(k, n, p=rng.dirichlet(np.full(k, 20)))
    return (centers[z] + rng.normal(size=(n, d))).round(2), z


def draw_equicorrelated(rng, n, d, rho):
    return np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, d))


def build_frame(*parts):
    return pd.DataFrame(np.column_stack(parts)).add_prefix("v")


def generate_measurements_and_count(rng):
    n, mean, shape = draw_integer(rng, 300, 1000), rng.uniform(0.4, 2), rng.choice([1, 3, 1000])
    counts = rng.negative_binomial(shape, shape / (shape + mean), n)
    x = draw_equicorrelated(rng, n, draw_integer(rng, 2, 5), rng.uniform(0, 0.4))
    return Case(build_frame(x.round(2), counts), 1)


def generate_likert_one_group(rng):
    d, maximum = draw_integer(rng, 4, 8), rng.choice([4, 5, 5, 7])
    z = draw_equicorrelated(rng, draw_integer(rng, 300, 900), d, rng.uniform(0.25, 0.6))
    latent_values = maximum * (rng.uniform(0.6, 0.82) + rng.uniform(0.17, 0.25) * z)
    return Case(build_frame(latent_values.round().clip(1, maximum)), 1)


def generate_skewed_scale_scores(rng):
    d = draw_integer(rng, 4, 8)
    z = draw_equicorrelated(rng, draw_integer(rng, 400, 1000), d, rng.uniform(0.15, 0.4))
    z *= rng.choice([1, 1, -1], d)
    # Each score is the mean of a few ratings from 1 to 6.
    means, item_counts, precisions = rng.uniform(0.35, 0.78, d), rng.integers(2, 6, d), rng.uniform(2.5, 6, d)
    scores = 1 + 5 * stats.beta.ppf(stats.norm.cdf(z), means * precisions, (1 - means) * precisions)
    return Case(build_frame(((scores * item_counts).round() / item_counts).round(3)), 1)


def generate_many_columns(rng):
    n, d = draw_integer(rng, 250, 500), draw_integer(rng, 14, 25)
    x, _ = draw_spherical_groups(rng, n, d, 3, rng.uniform(4.5, 6.5))
    return Case(build_frame(x), 3)


def generate_missing_at_random(rng):
    x, _ = draw_spherical_groups(
        rng, draw_integer(rng, 300, 700), draw_integer(rng, 6, 11), 3, rng.uniform(4.5, 7)
    )
    x[rng.random(x.shape) < rng.uniform(0.12, 0.28)] = np.nan
    return Case(build_frame(x), 3, expected_text="missing at random", n=(~np.isnan(x)).any(axis=1).sum())


def draw_latent_class_responses(rng, z, d, labels):
    """Return d categorical columns, in each of which every class of `z` has a different modal level."""
    modal_levels = np.array([rng.permutation(len(labels)) for _ in range(d)]).T[z]
    codes = np.where(
        rng.random(modal_levels.shape) < 0.7, modal_levels, rng.integers(len(labels), size=modal_levels.shape)
    )
    return pd.DataFrame(np.array(labels)[codes]).add_prefix("q")


def build_all_columns_case(rows, k):
    return Case(rows, k, {"column": list(rows)})


def generate_text_categories(rng):
    z = rng.integers(3, size=draw_integer(rng, 300, 800))
    return build_all_columns_case(
        draw_latent_class_responses(rng, z, draw_integer(rng, 5, 8), ["bus", "car", "foot", "train"]), 3
    )


def build_mixed_types_case(rng, k):
    x, z = draw_spherical_groups(rng, draw_integer(rng, 300, 600), 2, k, rng.uniform(3.5, 5))
    rows = build_frame(x).join(
        draw_latent_class_responses(rng, z, 2, ["red", "green", "blue"])
        if k > 1
        else pd.Series(rng.choice(["m", "f"], len(z)), name="sex")
    )
    return build_all_columns_case(rows.assign(visits=rng.poisson(rng.uniform([1, 5], [2, 9])[z])), k)


generate_mixed_types_one_group = partial(build_mixed_types_case, k=1)
generate_mixed_types_two_groups = partial(build_mixed_types_case, k=2)


def build_censored_columns_case(rng, k):
    x, _ = draw_spherical_groups(rng, draw_integer(rng, 300, 600), 3, k, rng.uniform(5, 7))
    rows, low, high = build_frame(x), *np.quantile(x, rng.uniform([0.08, 0.8], [0.2, 0.92]), axis=0).round(2)
    rows["v0"] = [f"<{low[0]}" if value < low[0] else value for value in x[:, 0]]
    return build_all_columns_case(
        rows.assign(v1=x[:, 1].clip(max=high[1]), v2=(x[:, 2] * 1.5).round() / 2), k
    )


generate_censored_columns_one_group = partial(build_censored_columns_case, k=1)
generate_censored_columns_two_groups = partial(build_censored_columns_case, k=2)


def generate_measurements_and_binary(rng):
    x, _ = draw_spherical_groups(
        rng, n := draw_integer(rng, 250, 800), draw_integer(rng, 2, 5), 2, rng.uniform(4.5, 6)
    )
    return Case(build_frame(x, rng.random(n) < rng.uniform(0.25, 0.6)), 2)


def generate_binary_responses(rng):
    z = rng.integers(2, size=draw_integer(rng, 300, 800))
    responses = draw_latent_class_responses(rng, z, draw_integer(rng, 6, 11), ["yes", "no"])
    return build_all_columns_case(responses, 2)
