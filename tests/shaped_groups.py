"""Samples of normal, log-normal, gamma and t groups, with their true shares, means and cut-offs.

`python tests/shaped_groups.py FIRST_SEED COUNT` prints the coverage of the intervals after the whole search of `em`.
"""

import sys
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy import optimize, stats

import mixcount
from mixcount.postprocessing.fit_selection import build_grouped_mixture

SHAPES = ("normal", "log-normal", "gamma", "t")


def draw_group_distributions(rng, shape, k):
    """Return `k` distributions whose neighbours are 3 to 6 SDs apart. A third of the time their spreads are equal."""
    spreads = np.exp(rng.uniform(-0.35, 0.35, k) * (rng.random() > 1 / 3))
    separations = rng.uniform(3, 6, k - 1)
    locations = np.cumsum([0, *(separations * (spreads[1:] + spreads[:-1]) / 2)])
    if shape == "normal":
        return list(map(stats.norm, 10 + locations, spreads, strict=True))
    if shape == "t":
        df = rng.uniform(4, 8)
        return list(map(stats.t, [df] * k, 10 + locations, spreads * (1 - 2 / df) ** 0.5, strict=True))
    if shape == "log-normal":
        sigma = rng.uniform(0.2, 0.55)
        return list(map(stats.lognorm, sigma * spreads, [0] * k, np.exp(sigma * locations), strict=True))
    first_shape = rng.uniform(3, 10)
    if rng.random() < 0.5:  # shifted copies
        scales = spreads / first_shape**0.5
        return list(
            map(
                stats.gamma,
                [first_shape] * k,
                locations + first_shape * (scales[0] - scales),
                scales,
                strict=True,
            )
        )
    # The square root of a gamma variable with scale s has an SD of about sqrt(s) / 2.
    scales = (spreads / spreads[0]) ** 2
    means = (first_shape**0.5 + locations / spreads[0] / 2) ** 2
    return list(map(stats.gamma, means / scales, [0] * k, scales, strict=True))


def draw_shaped_sample(shape, seed):
    """Return 150 to 1,500 values from 2 groups, or 3 in a fifth of the samples, their labels, and the true values."""
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    k = 2 + (rng.random() < 0.2)
    groups = draw_group_distributions(rng, shape, k)
    shares = rng.uniform(1, 4, k)
    shares /= shares.sum()
    sizes = rng.multinomial(round(150 * 10 ** rng.random()), shares)
    values = np.concatenate(
        [group.rvs(size, random_state=rng) for group, size in zip(groups, sizes, strict=True)]
    )

    def find_cutoff(low, high):
        return optimize.brentq(
            lambda x: shares[low] * groups[low].pdf(x) - shares[high] * groups[high].pdf(x),
            groups[low].median(),
            groups[high].median(),
        )

    return (
        values,
        np.repeat(np.arange(k), sizes),
        {
            "share": shares.tolist(),
            "mean": [group.mean() for group in groups],
            "sd": [group.std() for group in groups],
            "cutoff": [find_cutoff(*pair) for pair in pairwise(range(k))],
        },
    )


def flag_covered_values(grouped, truth):
    """Return, for each quantity of `truth`, whether each interval contains its value. A missing cut-off does not."""
    cutoffs = {cutoff.below: cutoff.value for cutoff in grouped.cutoffs}
    estimates = {
        "share": [group.share for group in grouped.groups],
        **{name: [group.parameters.get((name, 0)) for group in grouped.groups] for name in ("mean", "sd")},
        "cutoff": [cutoffs.get(below) for below in range(1, grouped.k)],
    }
    return {
        name: [
            bool(each) and each.low <= value <= each.high
            for each, value in zip(estimates[name], values, strict=True)
        ]
        for name, values in truth.items()
    }


def measure_coverage(seeds):
    """Return the percentage of intervals that contain the truth, by shape and quantity, with K set to the true one."""
    records = []
    for shape, seed in product(SHAPES, seeds):
        values, labels, truth = draw_shaped_sample(shape, seed)
        k = int(labels.max()) + 1
        grouped = build_grouped_mixture(mixcount.fit(values, "em", k=k, bootstrap=0).result, k)
        for quantity, flags in flag_covered_values(grouped, truth).items():
            records += [(shape, quantity, 100.0 * flag) for flag in flags]
    table = pd.DataFrame(records, columns=["shape", "quantity", "covered"])
    return table.pivot_table("covered", "shape", "quantity")


if __name__ == "__main__":
    first_seed, count = map(int, sys.argv[1:])
    print(measure_coverage(range(first_seed, first_seed + count)).round(1))
