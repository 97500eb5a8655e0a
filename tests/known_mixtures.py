"""Data from a known mixture and simulated posterior draws, for testing postprocessing without a sampler."""

import numpy as np

from mixcount.api.fit import Fit
from mixcount.interface import About, Mixtures
from mixcount.interface.observations import create_observations
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.analysis import FitResult
from mixcount.storage.migrations import add_interval_bounds
from mixcount.storage.schema import FitDetails, FitRecord


def make_dataset(values, **fields):
    """Return a Dataset of exact `values`, without preprocessing. `fields` override its fields."""
    values = np.reshape(values, (len(values), -1)).astype(float)
    m, d = values.shape
    defaults = {
        "name": "data",
        "source": "",
        "columns": tuple(f"x{j}" for j in range(d)),
        "id_name": "row",
        "ids": np.arange(1, m + 1),
        "input_indices": np.arange(m),
        "step": np.zeros(d),
    }
    return Dataset(**add_interval_bounds({"values": values} | defaults | fields))


def simulate_groups(sizes, means, sds, seed=0):
    """Return normal values (n, d) sorted by group, and their group labels (n,)."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    means = np.reshape(means, (len(sizes), -1))[groups]
    noise = np.random.default_rng(seed).standard_normal(means.shape)
    return means + noise * np.asarray(sds)[groups, None], groups


def simulate_posterior_draws(dataset, sizes, means, sds, draws):
    """Return (weights, means, covariances) per draw, with posterior noise and permuted labels; no noise if draws=1."""
    rng, scaling = np.random.default_rng(1), create_observations(dataset).scaling
    sizes, sds = np.asarray(sizes, float), np.asarray(sds, float)[:, None]
    means = np.reshape(means, (len(sizes), -1))
    relative_se = (draws > 1) / np.sqrt(sizes[:, None])
    components = []
    for _ in range(draws):
        order = rng.permutation(len(sizes))
        weights = rng.dirichlet(sizes) if draws > 1 else sizes
        sampled_means = (
            means + rng.standard_normal(means.shape) * relative_se * sds - scaling.centre
        ) / scaling.scale
        sampled_sds = (
            sds * np.exp(rng.standard_normal(means.shape) * relative_se / np.sqrt(2)) / scaling.scale
        )
        components.append(
            (weights[order], sampled_means[order], sampled_sds[order, :, None] ** 2 * np.eye(means.shape[1]))
        )
    return components


def make_fit(dataset, components):
    """Return a Fit with these mixtures as its posterior draws or, if there is only one, as its selected model."""
    mixtures = Mixtures.stack(components)
    k_values, k_counts = np.unique(mixtures.k, return_counts=True)
    support = dict(zip(k_values.tolist(), k_counts / len(mixtures), strict=True))
    counts, field = ("clusters", "k_posterior") if len(components) > 1 else ("selected", "k_scores")
    record = FitRecord(
        backend="known",
        status="ok",
        seed=1,
        counts=counts,
        n=dataset.n,
        k=k_values[k_counts.argmax()],
        k_set=k_values.tolist(),
        **{field: support},
    )
    details = FitDetails(about=About(title="Known", counts=counts))
    draws = {"K": mixtures.k[None]} if len(components) > 1 else {}
    scaling = create_observations(dataset).scaling
    return Fit(
        FitResult(
            record, details, dataset=dataset, draws=draws, mixture=mixtures.general(scaling), scaling=scaling
        )
    )


def make_known_fit(sizes, means, sds, draws=200, **fields):
    """Return a Fit of simulated groups, whose draws are centered on the true parameters."""
    dataset = make_dataset(simulate_groups(sizes, means, sds)[0], **fields)
    return make_fit(dataset, simulate_posterior_draws(dataset, sizes, means, sds, draws))


def unpack_skewed_parameters(components, d):
    """Return the locations (K, d), dispersion matrices (K, d, d), skews (K, d) and tails (K, 1) of `Skewed` vectors."""
    location, dispersion, skew, log_tail = np.split(components, np.cumsum([d, d * d, d]), axis=1)
    return location, dispersion.reshape(-1, d, d), skew, np.exp(log_tail)
