"""Selection of columns by wildcard."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from input_data import ROW_COUNT, format_rows, join_notes, load_single_dataset, read_input_table


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"column": "V*"}, ["v1", "v2"]), ({"column": "*", "by": "site"}, ["v1", "v2", "w"])],
)
def test_a_wildcard_selects_columns_except_row_numbers(write_csv, options, expected):
    text = "id,v1,site,v2,w\n" + format_rows("{j},{x},a,{x},{i}.5")
    assert [column.name for column in read_input_table(write_csv(text), **options).value_columns] == expected


def test_a_wildcard_skips_ids_and_dates(write_csv, rng, measurements):
    days = [date(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 4, ROW_COUNT)]
    skipped = {
        "fish": np.arange(1, ROW_COUNT + 1),
        "PatientID": rng.integers(1000, 1040, ROW_COUNT),
        "participant": rng.permutation(5000)[:ROW_COUNT],
        "name": [f"P{index:03}" for index in range(ROW_COUNT)],
        "visit": days,
        "typed": [f"{day:%d/%m/%Y}" for day in days],
        "visit date": [(day - date(1899, 12, 30)).days for day in days],
        "compact": [int(f"{day:%Y%m%d}") for day in days],
    }
    fitted = {
        "lipid": rng.permutation(5000)[:ROW_COUNT],
        "case": np.arange(ROW_COUNT) // 60,
        "sex": rng.choice(["F", "M"], ROW_COUNT),
        "x": measurements,
    }
    for data in (write_csv(skipped | fitted), pd.DataFrame(skipped | fitted)):
        dataset = load_single_dataset(data, column="*")
        assert dataset.columns == tuple(fitted)
        assert all(f"'{name}' (" in join_notes(dataset) for name in skipped)
        assert load_single_dataset(data, column=["visit", "x"]).columns == ("visit", "x")
