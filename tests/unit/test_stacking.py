"""Several files that are stacked as one table."""

import numpy as np
import pytest

from input_data import (
    ROW_COUNT,
    load_single_dataset,
)
from mixcount.cli.run import build_config
from mixcount.config import load_config
from mixcount.errors import MixcountError
from mixcount.execution.datasets import prepare_datasets
from mixcount.execution.output_directory import OutputDirectory
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.preprocessing.new_rows import read_new_rows


@pytest.fixture
def paths(tmp_path, survey):
    """Return three files that contain `survey`, in different formats and column orders."""
    paths = [tmp_path / name for name in ("a.csv", "b.csv", "c.parquet")]
    paths[0].write_text(
        "Survey\n\n" + survey[:40].to_csv(index=False) + f"Total,,,{survey.x[:40].sum():.2f}\n"
    )
    survey[40:80].iloc[:, ::-1].to_csv(paths[1], index=False, sep=";")
    survey[80:].to_parquet(paths[2], index=False)
    return paths


def test_files_are_stacked(survey, paths):
    dataset = load_single_dataset(list(map(str, paths)), column=["pain", "x"], share_by="file")
    assert np.array_equal(dataset.values, survey[["pain", "x"]])
    assert dataset.level_names == ("a.csv", "b.csv", "c.parquet")
    assert np.array_equal(dataset.levels, np.arange(ROW_COUNT) // 40)
    assert dict(dataset.skipped_line_counts)["summary row(s)"] == 1
    assert load_single_dataset(paths[1:], column="*").columns == ("x", "pain", "often", "region")
    datasets = load_datasets(paths, DataOptions(column="x", by="file"))
    assert [(dataset.name, dataset.n) for dataset in datasets] == [
        (f"data/{path.name}", 40) for path in paths
    ]
    assert read_new_rows(paths[1:], ["x"]).values[:, 0].tolist() == survey.x[40:].tolist()


def test_a_config_lists_files_and_a_changed_file_is_read_again(tmp_path, paths):
    (config_file := tmp_path / "config.yaml").write_text("datasets: {all: {path: [a.csv, b.csv], column: x}}")
    entries, output = load_config(config_file).datasets, OutputDirectory(tmp_path / "results")
    assert prepare_datasets(entries, output)[0].value_count == 80
    paths[1].write_text(paths[1].read_text() + "51.5;1;1;1\n")
    assert prepare_datasets(entries, output)[0].value_count == 81
    config_file.write_text("datasets: {all: {path: []}}")
    with pytest.raises(MixcountError, match="path: expected a file or a list of files"):
        load_config(config_file)


def test_the_command_line_takes_several_files(paths):
    parameters = dict.fromkeys(["config_file", "also", "settings"]) | {"files": paths, "data": {"by": "file"}}
    entry = build_config(parameters).datasets["data"]
    assert (entry.path, entry.by) == (paths, "file")


def test_files_with_equal_names_are_labeled_by_directory(tmp_path, survey):
    for directory in "ab":
        (tmp_path / directory).mkdir()
        survey.to_csv(tmp_path / directory / "x.csv", index=False)
    dataset = load_single_dataset(tmp_path.glob("*/x.csv"), column="x", share_by="file")
    assert sorted(dataset.level_names) == ["a/x.csv", "b/x.csv"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,y\ns,1.5\n", "b.csv: its columns differ from those of a.csv in 'y', 'x'"),
        ("name,x\ns,1.5\nt,lost\n", "line 3 of b.csv, column 'x': 'lost'"),
        ("name;x\ns;1,234\n", "b.csv has decimal commas and a.csv has decimal points"),
    ],
)
def test_stacking_errors_name_the_file(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text("name,x\n" + "".join(f"s{index},{index}.5\n" for index in range(9)))
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(MixcountError, match=cause):
        load_single_dataset([tmp_path / "a.csv", tmp_path / "b.csv"])
    with pytest.raises(MixcountError, match="listed twice"):
        load_single_dataset([tmp_path / "a.csv"] * 2)
