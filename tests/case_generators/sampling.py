"""Normal mixtures with their true parameters, for the generators."""

import numpy as np

from known_groups import TrueParameter


def list_true_parameters(name, values, standard_errors):
    pairs = zip(values, standard_errors, strict=True)
    return [TrueParameter(group, name, *pair) for group, pair in enumerate(pairs, start=1)]


def draw_integer(rng, low, high):
    return int(rng.integers(low, high))


def draw_normal_mixture(rng, n, means, sds, proportions):
    """Return n values and the true means. Censoring and binning add at most a third to the standard errors."""
    z = rng.choice(len(means), n, p=np.array(proportions) / sum(proportions))
    means, sds = np.array(means, float), np.broadcast_to(sds, len(means))
    errors = 4 / 3 * sds / np.sqrt(np.bincount(z))
    return rng.normal(means[z], sds[z]), list_true_parameters("mean", means, errors)


def draw_normal(rng, n, mean, sd):
    return draw_normal_mixture(rng, n, [mean], sd, [1])
