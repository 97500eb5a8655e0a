"""A column that is a function of others is excluded from the fit; one that is only correlated with them is not."""

import numpy as np
import pandas as pd
import pytest

from monte_carlo import load_dataset

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SEEDS = range(3)
# Each is a formula, and the columns that it uses. `a` and `b` are correlated, and `u` and `v` change sign.
FORMULAS = {
    "log": (lambda table: np.log(table.a), "a"),
    "logistic": (lambda table: 100 / (1 + np.exp(-table.u)), "u"),
    "reciprocal": (lambda table: 1e4 / table.a, "a"),
    "rank": (lambda table: table.c.rank(), "c"),
    "square": (lambda table: table.u**2, "u"),
    "difference": (lambda table: table.b - table.a, "ab"),
    "ratio": (lambda table: table.b / table.a, "ab"),
    "log_ratio": (lambda table: np.log2(table.c / table.a), "ac"),
    "percent_change": (lambda table: 100 * (table.b - table.a) / table.a, "ab"),
    "body_mass_index": (lambda table: table.a / (table.h / 100) ** 2, "ah"),
    "product": (lambda table: table.u * table.v, "uv"),
    "volume": (lambda table: table.a * table.c * table.h / 1000, "ach"),
    "percentage": (lambda table: 100 * table.c / (table.a + table.b + table.c), "abc"),
    "distance": (lambda table: np.hypot(table.a, table.c), "ac"),
}


def generate_sources(seed, row_count=300):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(6, row_count))
    a = 60 * np.exp(0.25 * z[0])
    return pd.DataFrame(
        {"a": a, "b": a + 6 * z[1], "c": 30 * np.exp(0.4 * z[2]), "h": 170 + 9 * z[3], "u": z[4], "v": z[5]}
    )


PRECISION_LOSSES = {
    "exact": lambda table: table,
    "decimals": lambda table: table.round(2).round({"y": 3}),
    "significant_digits": lambda table: table.map(lambda value: float(f"{value:.4g}")),
    "float32": lambda table: table.astype(np.float32),
    "missing_values": lambda table: table.round(3).mask(np.random.default_rng(0).random(table.shape) < 0.05),
}


@pytest.mark.parametrize("precision_loss", PRECISION_LOSSES)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_derived_column_is_excluded_and_its_sources_are_reported(name, precision_loss):
    formula, sources = FORMULAS[name]
    for seed in SEEDS:
        table = generate_sources(seed)
        table["y"] = formula(table)
        dataset = load_dataset(PRECISION_LOSSES[precision_loss](table))
        assert dataset.columns == tuple("abchuv")
        assert f"column 'y' follows from {', '.join(map(repr, sources))}." in dataset.notes[0]


@pytest.mark.parametrize("name", FORMULAS)
def test_a_column_with_independent_noise_is_retained(name):
    for seed in SEEDS:
        table = generate_sources(seed)
        exact = FORMULAS[name][0](table)
        table["y"] = exact + np.random.default_rng(100 + seed).normal(0, 0.01 * exact.std(), 300)
        assert len(load_dataset(table.round(4)).columns) == 7


@pytest.mark.parametrize("seed", SEEDS)
def test_the_last_of_integer_percentages_that_sum_to_100_is_excluded(seed):
    percentages = 100 * np.random.default_rng(seed).dirichlet([20, 30, 15, 10], 300)
    assert load_dataset(percentages.round()).columns == ("column 1", "column 2", "column 3")


@pytest.mark.parametrize("seed", SEEDS)
def test_the_coarser_of_two_monotone_columns_is_excluded(seed):
    table = generate_sources(seed, 1000)
    table.insert(0, "band", np.floor(4 * np.log2(table.c)))
    assert load_dataset(table).columns == tuple("abchuv")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_relation_that_differs_between_groups_is_retained(seed):
    table = generate_sources(seed, 4000)
    rare_group = table.assign(y=table.a * table.c * np.where(np.isin(table.index, range(3, 8)), 2, 1))
    crossing_lines = table.assign(y=table.u * np.sign(table.v))[["u", "y"]]
    for data in (rare_group, crossing_lines):
        assert load_dataset(data.round(3)).columns == tuple(data)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", [(12, 3), (40, 30), (300, 200)])
def test_highly_correlated_columns_are_retained(seed, shape):
    rng = np.random.default_rng(seed)
    spectra = 100 + 10 * rng.normal(size=(shape[0], 1)) + 0.1 * rng.normal(size=shape).cumsum(axis=1)
    assert load_dataset(spectra.round(3)).values.shape == shape
