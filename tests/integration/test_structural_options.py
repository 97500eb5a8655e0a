"""Covariates, outcomes, labels, samples and designs: from a config, and with --by, weights and truncation."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mixcount
from mixcount.api.comparison import Comparison
from mixcount.errors import MixcountError
from projects import Project
from structural_models import OUTCOME_MEANS, SLOPE

ROW_COUNT = 480
MEANS = (10.0, 14.0)
DESIGNS = {
    "regression": {"column": "response", "predictor": "month"},
    "trajectory": {"column": "response", "subject": "subject", "time": "month", "degree": 1},
}
MEMBERSHIP_OPTIONS = {
    "joint": {"covariate": "dose", "outcome": "score"},
    "three_step": {"covariate": ["dose"], "three_step": True},
    "labels": {"label": "known"},
    "samples": {"sample_id": "sample", "share_by": "arm"},
}


def simulate_table(seed, row_count=ROW_COUNT):
    """Return rows in two groups, of which each of the subjects has four. Every site has both arms."""
    rng, subjects = np.random.default_rng(seed), np.arange(row_count) // 4
    dose, month = rng.normal(size=row_count // 4)[subjects], rng.uniform(0, 10, row_count)
    group = (rng.random(row_count // 4)[subjects] < expit(SLOPE * dose)).astype(int)
    return pd.DataFrame(
        {
            "x": rng.normal(np.array(MEANS)[group]),
            "dose": dose,
            "score": rng.normal(np.array(OUTCOME_MEANS)[group], 2),
            "known": np.where(rng.random(row_count) < 0.2, np.array(["low", "high"])[group], ""),
            "sample": subjects % 12,
            "arm": np.array(["a", "b"])[subjects % 2],
            "site": np.array(["north", "south"])[subjects % 12 // 6],
            "subject": subjects,
            "month": month,
            "response": rng.normal(np.where(group, 30 - month, 10 + month)),
            "group": group,
        }
    )


def compare_em(table, **options):
    fit = mixcount.fit(table, "em", column="x", distribution="normal", k=2, max_k=2, bootstrap=0, **options)
    return Comparison(fit.dataset, {"em": fit})


def assert_near_truth(table, name, expected):
    """Assert that each estimate is within 4 standard errors of `expected`, which is recycled."""
    assert (abs(table[name] - np.resize(expected, len(table))) < 4 * table[f"{name}_se"]).all()


def test_each_option_works_from_a_config_for_each_level_of_by(tmp_path):
    simulate_table(0).to_csv(tmp_path / "table.csv", index=False)
    base = {"path": "table.csv", "by": "site", "column": "x", "k": 2}
    datasets = {
        name: base | options | {"distribution": "normal"} for name, options in MEMBERSHIP_OPTIONS.items()
    }
    datasets |= {name: base | options for name, options in DESIGNS.items()}
    project = Project(tmp_path)
    project.write_config(datasets=datasets, backends=["em"])
    project.run_in_process("run", "--config", "config.yaml", "--cores", 1)
    tables = {file.stem: pd.read_csv(file) for file in (tmp_path / "results").glob("*.csv")}

    slopes = tables["covariates"].query("term == 'dose'")
    assert slopes["dataset"].nunique() == len(slopes) == 4
    # Four rows share each draw of the group, which doubles the standard error of its slope.
    assert (abs(slopes["estimate"] - SLOPE) < 8 * slopes["estimate_se"]).all()
    assert_near_truth(tables["outcomes"], "mean", OUTCOME_MEANS)
    assert_near_truth(tables["coefficients"], "estimate", [10, 1, 30, -1])
    assert [len(tables[name]) for name in ("outcomes", "coefficients", "samples")] == [4, 16, 24]
    assert tables["groups"]["label"].dropna().tolist() == ["low", "high"] * 2


@pytest.mark.parametrize("name", MEMBERSHIP_OPTIONS)
def test_counts_give_the_result_of_repeated_rows(name):
    table = simulate_table(1).assign(count=lambda table: 1 + 2 * (table["dose"] > 0) * table["group"])
    counted = compare_em(table, count="count", **MEMBERSHIP_OPTIONS[name])
    repeated = compare_em(table.loc[table.index.repeat(table["count"])], **MEMBERSHIP_OPTIONS[name])
    for method, column in [
        ("groups", "share"),
        ("covariates", "estimate"),
        ("outcomes", "mean"),
        ("samples", "share"),
    ]:
        actual, expected = (getattr(comparison, method)() for comparison in (counted, repeated))
        assert actual[column].tolist() == pytest.approx(expected[column].tolist(), abs=0.005)
        assert actual[f"{column}_se"].tolist() == pytest.approx(expected[f"{column}_se"].tolist(), rel=0.3)


@pytest.mark.parametrize(
    ("name", "selection"),
    [
        case
        for case in product(MEMBERSHIP_OPTIONS, ["weight", "truncated"])
        if case != ("three_step", "truncated")
    ],
)
def test_selected_rows_give_the_estimates_of_the_population(name, selection):
    rng, table = np.random.default_rng(2), simulate_table(2, 4 * 3000).iloc[::4]
    if selection == "weight":
        probabilities = np.where((table["group"] == 1) & (table["score"] + table["dose"] > 12), 0.3, 1.0)
        table, options = (
            table.assign(weight=1 / probabilities)[rng.random(3000) < probabilities],
            {"weight": "weight"},
        )
    else:
        table, options = table[table["x"] > 9.7], {"truncated": "9.7:"}
    comparison = compare_em(table, **options, **MEMBERSHIP_OPTIONS[name])
    assert_near_truth(comparison.groups(), "mean", MEANS)
    assert_near_truth(comparison.groups(), "share", 0.5)
    assert_near_truth(comparison.covariates(), "estimate", [0, SLOPE])
    assert_near_truth(comparison.outcomes(), "mean", OUTCOME_MEANS)
    assert_near_truth(comparison.samples(), "share", 0.5)


def test_three_step_covariates_refuse_truncation():
    with pytest.raises(MixcountError, match="with --truncated, covariates must be fitted jointly"):
        compare_em(simulate_table(3), truncated="0:", **MEMBERSHIP_OPTIONS["three_step"])


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("option", "value"), [("weight", "score"), ("count", "sample"), ("truncated", "0:")])
def test_a_design_refuses_weights_and_truncation(design, option, value):
    with pytest.raises(MixcountError, match=f"and --{option} cannot be used together"):
        mixcount.fit(simulate_table(3), "em", **DESIGNS[design], **{option: value})
