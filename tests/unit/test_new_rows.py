"""Reading new rows for prediction."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mixcount.api.frames import select_columns
from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.new_rows import SkippedLinesWarning, read_new_rows


def test_new_rows_are_parsed_like_the_fitted_columns(tmp_path):
    (tmp_path / "new.csv").write_text("sex,tag,len\nF,007,<3\n")
    options = DataOptions(id="tag", by="site", error="sd")
    new = read_new_rows(tmp_path / "new.csv", ["len", "sex"], [(), ("m", "f")], options)
    assert (new.ids.tolist(), new.values.tolist(), new.censoring.tolist()) == (["007"], [[3, 1]], [[-1, 0]])
    assert read_new_rows([1.5, 2], ["a", "b"]).values.tolist() == [[1.5, 2]]
    assert read_new_rows({"t": ["13:30"], "bin": ["10-15"]}, ["t", "bin"]).values.tolist() == [[13.5, 12.5]]
    with pytest.raises(MixcountError, match="'big' is not a number"):
        read_new_rows(["big"], ["a"])
    assert np.isnan(read_new_rows([1.5, None], ["a"], options=options).values[1, 0])
    with pytest.raises(MixcountError, match="'x' is not among the fitted categories"):
        read_new_rows({"sex": ["x"]}, ["sex"], [("m", "f")])
    with pytest.raises(MixcountError, match="no column 'a'"):
        read_new_rows({"b": [1]}, ["a"])


@pytest.mark.parametrize("text", ["flag,x\n0.0,1\n1.0,2\n,3\n", "flag;x\n0,0;1\n1,00;2\nNA;3\n"])
def test_new_rows_match_numeric_categories_by_value(write_csv, text):
    new_rows = read_new_rows(write_csv(text), ["flag"], [("0", "1")])
    np.testing.assert_equal(new_rows.values[:, 0], [0, 1, np.nan])
    for cell in ("0.5", "<1"):
        with pytest.raises(MixcountError, match="not among the fitted categories"):
            read_new_rows({"flag": [cell]}, ["flag"], [("0", "1")])


def test_new_rows_never_match_a_named_column_by_position(write_csv):
    table = pd.DataFrame({"b": [1.5, 2.5], "c": [3.5, 4.5]})
    for data, name in [(table.b, "a"), (pl.Series("b", [1.5]), "a"), (table, "2"), (table, "*")]:
        with pytest.raises(MixcountError, match="no column"):
            read_new_rows(data, [name])
        with pytest.raises(MixcountError, match="no column"):
            select_columns(data, [name])
    with pytest.raises(MixcountError, match="no column '2'"):
        read_new_rows(write_csv(table), ["2"])
    assert read_new_rows(table.iloc[0], ["c"]).values.tolist() == [[3.5]]
    assert read_new_rows(table.b, ["value"]).values.tolist() == [[1.5], [2.5]]


def test_every_new_row_is_predicted_or_counted(write_csv, measurements):
    # In a table to be fitted, the last row would be a summary.
    expected = [*measurements, measurements.mean()]
    lines = "".join(f"{value}\n" for value in expected)
    assert read_new_rows(write_csv("x\n" + lines), ["x"]).values[:, 0].tolist() == expected
    with pytest.warns(SkippedLinesWarning, match=r"read 242 row\(s\); left out 1 comment.*1 repeated header"):
        read_new_rows(write_csv(f"x\n{lines}# second batch\nx\n{lines}"), ["x"])
