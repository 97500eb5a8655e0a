"""Prediction accepts new rows that contain a column which the fit excluded as derived."""

import numpy as np
import pandas as pd
import pytest

from known_groups import compare_with_em

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_new_rows_may_contain_the_derived_column():
    z = np.random.default_rng(0).normal(size=(2, 300))
    a = 60 * np.exp(0.25 * z[0])
    table = pd.DataFrame({"a": a, "log_a": np.log(a), "u": z[1]})
    comparison = compare_with_em(table, k=2)
    assert comparison.dataset.columns == ("a", "u")
    expected = comparison.predict(table.drop(columns="log_a")[:5])["p_1"].to_numpy()
    for rows in (table[:5], table.to_numpy()[:5], table.to_numpy()[:5].tolist()):
        np.testing.assert_array_equal(comparison.predict(rows)["p_1"], expected)
    assert comparison.predict(table.to_numpy()[0])["p_1"].to_numpy() == pytest.approx(expected[:1])
