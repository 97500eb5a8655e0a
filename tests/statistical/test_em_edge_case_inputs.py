"""On any small table with any options, `em` returns a valid result or raises an error of one line."""

import numpy as np
import pandas as pd
import pytest

from known_groups import compare_with_em
from mixcount import MixcountError
from mixcount.distributions import NAMES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TABLE_COUNT = 60
COLUMN_GENERATORS = {
    "groups": lambda rng, n: rng.normal(rng.choice([0, 6], n)),
    "extreme units": lambda rng, n: rng.normal(rng.choice([0, 1e9]), 1, n) * 10.0 ** rng.choice([-120, 120]),
    "long tail": lambda rng, n: rng.lognormal(0, rng.choice([1, 4]), n),
    "few values": lambda rng, n: rng.choice(rng.normal(size=rng.integers(2, 5)), n),
    "zeros": lambda rng, n: (rng.exponential(5, n) * (rng.random(n) < 0.4)).round(1),
    "codes": lambda rng, n: np.where(rng.random(n) < 0.15, -999, rng.normal(size=n)),
    "counts": lambda rng, n: rng.poisson(rng.choice([0.2, 3, 1e6]), n),
    "ratings": lambda rng, n: rng.integers(1, 6, n),
    "text": lambda rng, n: rng.choice(["yes", "no", "unsure"][: rng.integers(2, 4)], n),
    "censored": lambda rng, n: [
        "<1" if x < 1 else ">4" if x > 4 else x for x in rng.lognormal(0.5, 1, n).round(1)
    ],
}


def draw_table_and_options(rng):
    """Return a small table and options that are drawn independently of its column types."""
    n, d = rng.choice([5, 6, 9, 20, 60]), rng.choice([1, 1, 1, 2, 3, 7])
    names = rng.choice(list(COLUMN_GENERATORS), d)
    table = pd.DataFrame({f"{name} {j}": COLUMN_GENERATORS[name](rng, n) for j, name in enumerate(names)})
    table = table.mask(rng.random((n, d)) < rng.choice([0, 0, 0.1, 0.6]) * (d > 1))
    role_columns = {
        "weight": rng.uniform(0.5, 3, n),
        "count": rng.integers(1, 4, n),
        "error": rng.lognormal(-1, 2, n),
        "trials": np.full(n, 12),
    }
    option_sets = [{role: role} for role in role_columns]
    option_sets += [{}] * 4 + [{"k": int(rng.integers(1, 9))}, {"period": 7}, {"transform": "log"}]
    option_sets += [{"distribution": str(rng.choice(NAMES))}] * 2
    return table.assign(**role_columns), {"column": list(table), **rng.choice(option_sets)}


def assert_valid_result(comparison):
    verdict, mixture, groups = comparison.verdict, comparison.get_grouped_mixture(), comparison.groups()
    assert 1 <= verdict.k <= comparison.dataset.n
    assert not {"nan", "inf", "None"} & set(verdict.text.replace(".", " ").replace(",", " ").split())
    assert np.isfinite(list(comparison.fits["em"].record.k_scores.values())).all()
    assert (mixture.memberships >= 0).all()
    assert mixture.memberships.sum(axis=1) == pytest.approx(1)
    assert groups["share"].drop(0, errors="ignore").sum() == pytest.approx(1 - mixture.weights[0])
    assert not np.isinf(groups.select_dtypes("number")).any(axis=None)
    assert np.isfinite(comparison.cutoffs().get("cutoff", np.zeros(0)).astype(float)).all()


def test_each_random_table_gets_a_valid_result_or_a_one_line_error():
    error_messages = []
    for seed in range(TABLE_COUNT):
        table, options = draw_table_and_options(np.random.default_rng(seed))
        try:
            assert_valid_result(compare_with_em(table, bootstrap=None, **options))
        except MixcountError as error:
            error_messages.append(str(error))
    assert [message for message in error_messages if "\n" in message or "Error" in message] == []
    # About half of the tables contradict their options.
    assert TABLE_COUNT - len(error_messages) >= TABLE_COUNT / 3
