"""Maximum-likelihood fits initialized at the true labels, for testing postprocessing without a model search."""

import numpy as np
from scipy import optimize, stats

from known_mixtures import make_dataset, simulate_groups
from mixcount import Comparison, Fit
from mixcount.distributions import get_distribution_class
from mixcount.interface import About
from mixcount.model.em import EMOptimizer
from mixcount.model.mixture import Grouping
from mixcount.preprocessing.rows import Rows
from mixcount.storage.analysis import FitResult
from mixcount.storage.schema import FitDetails, FitRecord, Verdict


def fit_from_labels(
    dataset, labels, distribution_name="normal", variant=1, fixed=(), groups=None, tolerance=1e-3
):
    """Return the EM fit initialized at `labels`. Variant 1 of the normal has free variances on the raw scale."""
    rows = Rows.from_dataset(dataset)
    columns = tuple(range(len(dataset.columns)))
    distribution = get_distribution_class(distribution_name).list_variants(dataset, rows, columns)[variant]
    optimizer = EMOptimizer(distribution, rows, fixed, dataset.truncated)
    component_count = labels.max() + 1
    result = optimizer.run_em(
        *optimizer.initialize(np.eye(component_count)[labels].T * rows.weights), tolerance
    )
    return Grouping(optimizer.build_mixture(result), groups or tuple(range(1, component_count + 1)))


def fit_normal_groups(sizes=(120, 80), means=(0, 4), sds=(1, 1.5), seed=0, **dataset_fields):
    """Return a dataset of normal groups, and its fit."""
    values, labels = simulate_groups(sizes, means, sds, seed)
    dataset = make_dataset(values, **dataset_fields)
    return dataset, fit_from_labels(dataset, labels)


def fit_levels(seed, proportions, level_size=100):
    """Return a dataset of two groups in which the second has these `proportions` by level, and its pooled fit."""
    rng = np.random.default_rng([seed, 2])
    levels = np.repeat(np.arange(len(proportions)), level_size)
    labels = (rng.random(len(levels)) < np.array(proportions)[levels]).astype(int)
    level_names = tuple(f"band {level}" for level in range(len(proportions)))
    dataset = make_dataset(rng.normal(4 * labels), levels=levels, level_names=level_names)
    return dataset, fit_from_labels(dataset, labels)


def build_comparison(dataset, grouping):
    """Return a comparison whose only fit, "known", is `grouping`."""
    k = grouping.k
    record = FitRecord(backend="known", status="ok", seed=1, k=k, k_scores={k: 0.0})
    details = FitDetails(about=About(title="Known", counts="selected"))
    fit = Fit(FitResult(record, details, dataset=dataset, groupings={k: grouping}))
    return Comparison(dataset, {"known": fit}, verdict=Verdict(k=k, plausible=[k], text="", basis="known"))


def find_normal_crossing(weights, means, sds):
    """Return the point between the two `means` at which the weighted normal densities are equal."""
    return optimize.brentq(lambda x: np.diff(np.log(weights) + stats.norm.logpdf(x, means, sds))[0], *means)


def assert_nominal_coverage(estimates, true_value):
    """Assert that the intervals contain `true_value` with probability 0.95, by a binomial test at the 0.1% level."""
    covered_count = sum(estimate.low <= true_value <= estimate.high for estimate in estimates)
    low, high = stats.binom.ppf([0.0005, 0.9995], len(estimates), 0.95)
    assert low <= covered_count <= high, f"{covered_count} of {len(estimates)} intervals contain {true_value}"
