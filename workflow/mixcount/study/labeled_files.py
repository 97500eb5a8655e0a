"""Read a directory of CSV files whose column `class` contains the true labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from mixcount.errors import MixcountError
from mixcount.study.design import DataKind
from mixcount.study.sample import LabeledSample

LABEL_COLUMN = "class"
MISSING_VALUE_STRINGS = ["", "NA", "NaN", "nan"]  # pandas' default includes `None`, which may be a category
MAX_RESPONSE_LEVELS = 10  # the longest common rating scale
MIN_ZERO_FRACTION = 0.01  # of counts: integers with fewer zeros are more likely rounded measurements


def find_labeled_files(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the CSV files in `directory` that have `LABEL_COLUMN`, each validated, and those that do not."""
    if not directory.is_dir():
        raise MixcountError(f"--labelled takes a directory, and {directory} is not one.")
    files = sorted(file for file in directory.glob("[!.]*") if file.suffix.lower() == ".csv")
    labeled_files = [file for file in files if LABEL_COLUMN in _read_csv(file, row_count=0)]
    if not labeled_files:
        raise MixcountError(
            f"No comma-separated .csv file in {directory} has a column named `{LABEL_COLUMN}`."
        )
    for file in labeled_files:
        read_labeled_file(file)
    return labeled_files, [file for file in files if file not in labeled_files]


def read_labeled_file(file: Path) -> LabeledSample:
    """Return the sample in `file`. Unnamed columns, which are the row names that R and pandas write, are dropped."""
    table = _read_csv(file)
    labels = pd.factorize(table.pop(LABEL_COLUMN).str.strip().replace("", None))[0]
    table = table.loc[:, ~table.columns.str.startswith("Unnamed: ")]
    if table.empty or labels.max() < 0:
        raise MixcountError(f"{file} needs rows with a `{LABEL_COLUMN}`, and at least one other column.")
    values = np.column_stack([_encode_column(column) for _, column in table.items()])
    return LabeledSample(values, labels, kind=_infer_data_kind(values), table=table)


def _read_csv(file: Path, row_count: int | None = None) -> pd.DataFrame:
    try:
        return pd.read_csv(
            file,
            nrows=row_count,
            dtype={LABEL_COLUMN: str},
            index_col=False,
            keep_default_na=False,
            na_values=MISSING_VALUE_STRINGS,
        )
    except (OSError, ValueError) as error:
        raise MixcountError(f"Cannot read {file} as UTF-8 CSV: {' '.join(str(error).split())}") from None


def _encode_column(column: pd.Series) -> np.ndarray:
    """Return `column` as floats (n,), with category codes for text and NaN for missing values."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)
    return np.where(column.isna(), np.nan, pd.factorize(column)[0])


def _infer_data_kind(values: np.ndarray) -> DataKind:
    columns = [column[~np.isnan(column)] for column in values.T]
    if len(columns) > 1 and all(len(np.unique(column)) <= MAX_RESPONSE_LEVELS for column in columns):
        return "answers"
    return "counts" if all(map(_is_count_column, columns)) else "measurements"


def _is_count_column(values: np.ndarray) -> bool:
    are_natural_numbers = np.all(values == np.abs(values.round()))
    return bool(are_natural_numbers and np.sum(values == 0) > MIN_ZERO_FRACTION * len(values))
