"""The tables of covariates, outcomes and samples, as columns for one dataset."""

import numpy as np

from mixcount.postprocessing.grouped_mixture import GroupedMixture
from mixcount.postprocessing.structural_mixture import get_structure
from mixcount.storage.schema import Estimate
from mixcount.storage.tables import ESTIMATE_FIELDS, Columns, mask_nan, tabulate_estimates

_ODDS_RATIO_SUFFIXES = ("", "_low", "_high")
HEADERS = {
    "covariates.csv": [
        "group",
        "term",
        *("estimate" + suffix for suffix in ESTIMATE_FIELDS),
        *("odds_ratio" + suffix for suffix in _ODDS_RATIO_SUFFIXES),
        "p_value",
        "covariate_p_value",
    ],
    "outcomes.csv": ["outcome", "group", *("mean" + suffix for suffix in ESTIMATE_FIELDS), "p_value"],
    "samples.csv": ["sample", "n", "group", *("share" + suffix for suffix in ESTIMATE_FIELDS)],
}


def build_covariate_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of covariates.csv, with a row for each term and each group after the first."""
    if not (model := get_structure(grouped).covariates):
        return _build_empty_columns("covariates.csv")
    estimates = _tabulate("estimate", [effect.estimate for effect in model.effects])
    p_values = {name: test.p_value for name, test in model.tests.items()}
    with np.errstate(over="ignore"):
        odds_ratios = {
            f"odds_ratio{suffix}": np.exp(estimates[f"estimate{suffix}"]) for suffix in _ODDS_RATIO_SUFFIXES
        }
    return {
        "group": np.array([effect.group for effect in model.effects]),
        "term": np.array([effect.term for effect in model.effects], object),
        **estimates,
        **odds_ratios,
        "p_value": mask_nan(np.array([effect.p_value for effect in model.effects])),
        "covariate_p_value": mask_nan(
            np.array([p_values.get(effect.covariate) for effect in model.effects], float)
        ),
    }


def build_outcome_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of outcomes.csv, with a row for each outcome or category, and group."""
    if not (outcomes := get_structure(grouped).outcomes):
        return _build_empty_columns("outcomes.csv")
    terms = [term for outcome in outcomes for term in outcome.terms]
    p_values = [
        outcome.test.p_value if outcome.test else np.nan for outcome in outcomes for _ in outcome.terms
    ]
    return {
        "outcome": np.array(terms, object).repeat(grouped.k),
        "group": np.tile(np.arange(1, grouped.k + 1), len(terms)),
        **_tabulate("mean", [mean for outcome in outcomes for means in outcome.means for mean in means]),
        "p_value": mask_nan(np.repeat(p_values, grouped.k)),
    }


def build_sample_columns(grouped: GroupedMixture) -> Columns:
    """Return the columns of samples.csv, with a row for each sample and group."""
    if not (shares := get_structure(grouped).sample_shares):
        return _build_empty_columns("samples.csv")
    return {
        "sample": np.array(shares.levels, object).repeat(grouped.k),
        "n": np.round(shares.sizes, 2).repeat(grouped.k),
        "group": np.tile(np.arange(1, grouped.k + 1), len(shares.levels)),
        **_tabulate("share", [share for sample_shares in shares.shares for share in sample_shares]),
    }


def build_label_columns(grouped: GroupedMixture) -> Columns:
    """Return the column `label` of groups.csv; no column without --label."""
    labels = get_structure(grouped).labels
    return {"label": np.array([label or None for label in labels], object)} if labels else {}


def build_structural_tables(grouped: GroupedMixture) -> dict[str, Columns]:
    """Return the three tables by file name."""
    builders = (build_covariate_columns, build_outcome_columns, build_sample_columns)
    return {file_name: build(grouped) for file_name, build in zip(HEADERS, builders, strict=True)}


def _tabulate(name: str, estimates: list[Estimate]) -> Columns:
    columns = tabulate_estimates([{name: estimate} for estimate in estimates])
    return columns | {name: mask_nan(columns[name])}


def _build_empty_columns(file_name: str) -> Columns:
    return {column: np.empty(0) for column in HEADERS[file_name]}
