"""The CSV files of the result tables."""

import io

import numpy as np
import pandas as pd
import pytest

from fitted_mixtures import (
    build_comparison,
    fit_normal_groups,
)
from mixcount.postprocessing.tables import TABLE_FILE_NAMES, build_dataset_tables, write_tables
from mixcount.storage.files import print_csv_chunks


def test_csv_files_contain_every_dataset(tmp_path):
    first = build_comparison(*fit_normal_groups(name="=a", id_name="group"))
    second = build_comparison(
        *fit_normal_groups([50, 40, 30], [[0, 0], [5, 5], [10, 0]], [1, 1, 1], name="b")
    )
    write_tables(
        tmp_path,
        [
            build_dataset_tables(comparison.analysis, comparison.get_grouped_mixture())
            for comparison in (first, second)
        ],
    )
    frames = {name: pd.read_csv(tmp_path / name) for name in TABLE_FILE_NAMES}
    assert [len(frame) for frame in frames.values()] == [5, 320, 1] + [0] * (len(frames) - 3)
    assert all(frame.columns[0] == "dataset" for frame in frames.values())
    memberships, groups = frames["memberships.csv"], frames["groups.csv"]
    assert list(memberships) == ["dataset", "row", "group_", "p_1", "p_2", "p_3", "group"]
    assert memberships.groupby("dataset").p_3.count().to_dict() == {"'=a": 0, "b": 120}
    assert memberships.value_counts(["dataset", "group"], sort=False).tolist() == groups["size"].tolist()
    assert groups["mean[x1]"][2:].tolist() == pytest.approx(second.groups()["mean[x1]"].tolist())


def test_repeated_and_masked_values_are_formatted_exactly():
    column = np.ma.masked_invalid(np.tile([0.25, np.nan, 1e-7], 100))
    output = io.StringIO()
    print_csv_chunks([{"a": column, "b": np.arange(300)}], output, "\n")
    assert output.getvalue().splitlines()[:4] == ["a,b", "0.25,0", ",1", "1e-07,2"]
