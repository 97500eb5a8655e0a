"""Fixtures for the tests of the readers."""

import numpy as np
import pandas as pd
import pytest

from input_data import ROW_COUNT


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def measurements(rng):
    return rng.normal(50, 4, ROW_COUNT).round(2)


@pytest.fixture
def survey(rng):
    """Return a table of three integer-coded items and one measurement."""
    max_codes = {"region": 3, "often": 3, "pain": 7}
    codes = {name: rng.integers(1, max_code + 1, ROW_COUNT) for name, max_code in max_codes.items()}
    return pd.DataFrame(codes | {"x": rng.normal(50, 4, ROW_COUNT).round(2)})


@pytest.fixture
def write_csv(tmp_path):
    """Return a function that writes text, or a table as CSV, and returns the file's path."""

    def write_file(contents, encoding="utf-8", name="table.csv"):
        text = contents if isinstance(contents, str) else pd.DataFrame(contents).to_csv(index=False)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file
