"""Latent classes with a covariate, regressions and trajectories, against poLCA, flexmix and lcmm, on one core."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

import mixcount
from benchmarks.records import BenchmarkResult, BenchmarkSettings, CorrectnessCheck
from mixcount.io.options import DataOptions
from mixcount.model.mixture import Grouping
from mixcount.postprocessing.covariates import fit_jointly
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.loading import load_datasets
from mixcount.preprocessing.rows import Rows
from mixcount.selection.initialization import initialize_kmeans
from mixcount.selection.model_space import list_models
from mixcount.selection.multistart import MultistartFitter, MultistartOptions
from mixcount.study.rscript import run_r

SCRIPT = Path(__file__).with_suffix(".R")
CLASS_COUNT = 3
START_COUNTS = {"poLCA": 10, "flexmix": 3, "lcmm": 20}  # flexmix's is its default
LOG_LIKELIHOOD_TOLERANCE = 0.05
_CLASS_MULTISTART = MultistartOptions(
    split_count=0,
    random_count=START_COUNTS["poLCA"],
    short_cycle_count=1,
    finalist_count=2,
    max_cycle_count=60,
)


class TimedFit(NamedTuple):
    """The CPU time of a fit, and its log likelihood at each number of groups."""

    cpu_seconds: float
    log_likelihoods: list[float]


def compare_with_polca(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare the maximization of three latent classes with one covariate, without standard errors."""
    if settings.example_directory:
        election = pd.read_csv(settings.example_directory / "election.csv")
        table = election[[*election.columns[:12], "PARTY"]].dropna()
        table = table.apply(lambda column: pd.factorize(column, sort=True)[0] + 1)
    else:
        table = _simulate_classes(settings.create_rng(3), settings.scale_count(1300, 300))
    *items, covariate = table.columns
    [dataset] = load_datasets(
        table, DataOptions(column=items, covariate=[covariate], distribution="categorical")
    )
    description = f"{CLASS_COUNT} classes with a covariate, {len(table):,} rows"
    yield _compare_fits(
        settings, "poLCA", description, table, CLASS_COUNT, lambda seed: _fit_classes(dataset, seed), 20
    )


def compare_with_flexmix(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare the search for up to four regressions with free variances, on a sample of three."""
    rng, n = settings.create_rng(4), settings.scale_count(1000, 200)
    x, labels = rng.normal(size=(n, 2)), rng.choice(3, n, p=(0.5, 0.3, 0.2))
    coefficients, sds = (
        np.array([[0, 2, 1], [3, -1, 0], [-2, 0, -2]])[labels],
        np.array([1, 0.7, 1.2])[labels],
    )
    y = rng.normal(coefficients[:, 0] + (coefficients[:, 1:] * x).sum(axis=1), sds)
    table = pd.DataFrame(x, columns=["a", "b"]).assign(y=y)
    options = {"column": "y", "predictor": ["a", "b"], "covariance": "free", "max_k": 4}
    description = f"1 to 4 regressions, {n:,} rows"
    yield _compare_fits(
        settings, "flexmix", description, table, 4, lambda seed: _search(table, seed, options), 20
    )


def compare_with_lcmm(settings: BenchmarkSettings) -> Iterator[BenchmarkResult]:
    """Compare the search for up to three quadratic trajectories with all random effects and common variances."""
    if settings.example_directory:
        table = pd.read_csv(settings.example_directory / "paquid.csv")[["ID", "age65", "normMMSE"]].dropna()
    else:
        table = _simulate_trajectories(settings.create_rng(5), settings.scale_count(500, 40))
    subject, time_column, response = table.columns
    options = {"column": response, "subject": subject, "time": time_column, "degree": 2, "max_k": 3}
    options |= {"random_effects": "all", "covariance": "common"}
    description = f"1 to 3 trajectories, {table[subject].nunique():,} subjects"
    yield _compare_fits(
        settings, "lcmm", description, table, 3, lambda seed: _search(table, seed, options), 50
    )


def _simulate_classes(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Return 12 items with 4 levels, coded from 1, and then a covariate with 7 values."""
    covariate = rng.integers(1, 8, n)
    logits = np.outer(covariate - 4, [0, 0.6, -0.6])
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    probabilities = softmax(rng.normal(0, 0.8, (CLASS_COUNT, 12, 4)), axis=2)[labels]
    items = rng.multinomial(1, probabilities).argmax(axis=2) + 1
    return pd.DataFrame(items).add_prefix("item").assign(covariate=covariate)


def _simulate_trajectories(rng: np.random.Generator, subject_count: int) -> pd.DataFrame:
    """Return the subject, time and response of 2 to 8 visits of each subject, from three groups."""
    means = np.array([[70, 0, -2], [65, 8, -14], [50, -10, 0]])[
        rng.choice(3, subject_count, p=(0.6, 0.25, 0.15))
    ]
    coefficients = rng.normal(means, [8, 4, 1.5])
    subjects = np.repeat(np.arange(subject_count), rng.integers(2, 9, subject_count))
    times = rng.uniform(0, 3, len(subjects))
    responses = rng.normal((np.vander(times, 3, increasing=True) * coefficients[subjects]).sum(axis=1), 8)
    return pd.DataFrame({"subject": subjects + 1, "time": times, "y": responses})


def _fit_classes(dataset: Dataset, seed: int) -> list[float]:
    """Return the log likelihood of the joint fit, which starts from the best fit without the covariate."""
    rows, rng = Rows.from_dataset(dataset), np.random.default_rng(seed)
    [model] = list_models(dataset, rows, rows, {})
    fitter = MultistartFitter(model, rows, None, rng)
    coordinates = fitter.cache.get_coordinates(model)
    starts = [
        initialize_kmeans(rng, coordinates, rows.weights, CLASS_COUNT)
        for _ in range(_CLASS_MULTISTART.random_count)
    ]
    best = fitter.maximize_likelihood(starts, [], _CLASS_MULTISTART)
    assert best is not None
    return [fit_jointly(dataset, rows, Grouping(best.mixture, tuple(range(1, CLASS_COUNT + 1))))[1]]


def _search(table: pd.DataFrame, seed: int, options: dict[str, Any]) -> list[float]:
    """Return the log likelihood at each K of `mixcount.fit`. The peers have no model with uniform noise."""
    details = mixcount.fit(table, "em", seed, **options).details
    assert details is not None
    return [row.log_likelihood for row in details.criteria if "background" not in row.model]


def _compare_fits(
    settings: BenchmarkSettings,
    peer: str,
    description: str,
    table: pd.DataFrame,
    k: int,
    fit: Callable[[int], list[float]],
    target: float,
) -> BenchmarkResult:
    """Return the CPU time of one run of `peer` over that of each run of `fit(seed)`, after one that loads its code."""

    def time_fit(seed: int) -> TimedFit:
        start_time = time.process_time()
        log_likelihoods = fit(seed)
        return TimedFit(time.process_time() - start_time, log_likelihoods)

    fit(settings.seed)
    runs = settings.run_repeats(time_fit)
    peer_seconds, *peer_values = run_r(
        SCRIPT, peer, table.to_numpy(float), k, START_COUNTS[peer], settings.seed
    )
    differences: np.ndarray = np.min([run.log_likelihoods for run in runs], axis=0) - peer_values
    check = CorrectnessCheck(
        f"our lowest log likelihood minus theirs: {', '.join(f'{value:+.2f}' for value in differences)}",
        bool(differences.min() > -LOG_LIKELIHOOD_TOLERANCE),
    )
    return BenchmarkResult(
        f"{peer} / `em`, {description}",
        "CPU s",
        [peer_seconds],
        [run.cpu_seconds for run in runs],
        target,
        check,
    )
