"""Simulated angles, successes, measurement errors, censoring and mixed types."""

import numpy as np
import pandas as pd
from scipy.special import expit

from mixcount.study.continuous import Rng, simulate_labels, simulate_means
from mixcount.study.design import SimulationFamily
from mixcount.study.sample import LabeledSample


def simulate_angles(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return wrapped normal groups in degrees. Two columns are correlated within a group half of the time."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    sd = min(rng.uniform(8, 45), 360 / k / family.separation_range[1])
    means = rng.uniform(0, 360, d) + sd * np.cumsum(rng.uniform(*family.separation_range, (k, d)), axis=0)
    correlation = rng.choice([0.0, rng.uniform(0.4, 0.9)])
    common_factor, specific_factors = rng.normal(size=(n, 1)), rng.normal(size=(n, d))
    noise = np.sqrt(correlation) * common_factor + np.sqrt(1 - correlation) * specific_factors
    return LabeledSample((means[labels] + sd * noise) % 360, labels, extra_options={"period": 360})


def simulate_successes(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return binomial or beta-binomial groups, separated on the arcsine scale, where the variance is constant."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column)
    typical_trials, intraclass = rng.uniform(30, 150), rng.choice([1e-9, rng.uniform(0.003, 0.04)])
    sd = np.sqrt(1 / typical_trials + intraclass) / 2
    angles = np.append(0, np.cumsum(sd * rng.uniform(*family.separation_range, k - 1)))
    angles *= min(1.0, 1.25 / (angles[-1] + 1e-9))
    means = np.sin(angles + rng.uniform(0.15, 1.41 - angles[-1]))[labels] ** 2
    trials = np.maximum(rng.poisson(typical_trials * rng.gamma(8, 1 / 8, n)), 5)
    successes = rng.binomial(trials, rng.beta(means / intraclass, (1 - means) / intraclass))
    table = pd.DataFrame({"successes": successes, "trials": trials})
    extra_options = {"column": "successes", "trials": "trials"}
    return LabeledSample((successes / trials)[:, None], labels, table=table, extra_options=extra_options)


def simulate_measurement_errors(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return normal groups in which measurement errors of known size make up 20 to 100% of the variance."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column)
    error_fraction = min(rng.uniform(0.2, 1.3), 1.0)
    errors = np.sqrt(error_fraction) * rng.lognormal(-0.1, 0.35, n)
    values = 50 + simulate_means(rng, family, k, 1)[labels]
    values += rng.normal(0, np.sqrt(1 - error_fraction + errors**2))[:, None]
    table = pd.DataFrame({"value": values[:, 0], "error": errors})
    return LabeledSample(values, labels, table=table, extra_options={"column": "value", "error": "error"})


def simulate_censored_or_truncated(
    rng: Rng, family: SimulationFamily, k: int, n: int, d: int
) -> LabeledSample:
    """Return normal groups whose outermost one is censored or truncated, within 1.5 sd of its mean."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    values = 20 + simulate_means(rng, family, k, d)[labels] + rng.normal(size=(n, d))
    limit = round(20 - rng.uniform(0.2, 1.5), 1)
    if d == 1 and rng.random() < 0.4:
        observed = values[:, 0] > limit
        extra_options = {"truncated": f"{limit}:"} if rng.random() < 0.5 else {}
        return LabeledSample(
            values[observed].round(2), labels[observed], {"limit": "truncated"}, extra_options=extra_options
        )
    values[:, 0] = values[:, 0].clip(limit)
    return LabeledSample(values.round(2), labels, {"limit": "censored"})


def simulate_mixed_columns(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return normal groups beside one to three binary, nominal or count columns, which may be unrelated to them."""
    labels = simulate_labels(rng, k, n, family.min_group_rows_per_column * d)
    values = simulate_means(rng, family, k, d)[labels] + rng.normal(size=(n, d))
    table = pd.DataFrame(values).add_prefix("measurement ")
    labels_by_code = np.array(["red", "green", "blue"])
    for index in range(rng.integers(1, 4)):
        effects = rng.normal(0, 1, k)[labels] * rng.integers(2) + rng.normal(0, 0.5)
        columns = {
            "binary": 1 * (rng.random(n) < expit(2 * effects)),
            "nominal": labels_by_code[np.digitize(effects + rng.normal(size=n), [-0.5, 0.5])],
            "count": rng.poisson(np.exp(0.5 + effects / 2)),
        }
        kind = str(rng.choice(list(columns)))
        table[f"{kind} {index}"] = columns[kind]
    return LabeledSample(values, labels, table=table)


def simulate_items(rng: Rng, family: SimulationFamily, k: int, n: int, d: int) -> LabeledSample:
    """Return few binary items from overlapping latent classes or, for k = 1, from one logistic latent trait.

    Half of the samples have classes that are ordered along one dimension, as levels of severity are.
    """
    k = min(k, d - 2)  # more classes are not identified
    labels = simulate_labels(rng, k, n, n // 10)
    slopes, intercepts = rng.uniform(0.5, 1.6, d), rng.normal(0, 0.8, d)
    if k == 1:
        shape, logits = "latent trait", slopes * rng.normal(size=(n, 1))
    elif rng.random() < 0.5:
        levels = (np.arange(k) - (k - 1) / 2) * rng.uniform(1.5, 4)
        shape, logits = "ordered classes", slopes * levels[labels, None]
    else:
        shape, logits = "unordered classes", rng.normal(0, rng.uniform(1.2, 2.2), (k, d))[labels]
    values = 1.0 * (rng.random((n, d)) < expit(intercepts + logits))
    return LabeledSample(values, labels, {"shape": shape}, "answers")
