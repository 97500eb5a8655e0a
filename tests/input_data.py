"""Sample values and helper functions for the tests of `io` and `preprocessing`."""

import numpy as np
import pandas as pd

from mixcount.io.options import DataOptions
from mixcount.io.sources import read_table
from mixcount.preprocessing.loading import load_datasets

ROW_COUNT = 120
SHORT_VALUES = [20.5, 10.25, 9.75, 11.125, 19.5, 8.5, 21.75]
_rng = np.random.default_rng(1)
LONG_VALUES = _rng.normal(50, 4, 900).round(2).tolist()
VALUES = LONG_VALUES[:60]
TAGS = (_rng.permutation(900) + 100).tolist()
NORMAL_TABLE = np.random.default_rng(1).normal(size=(300, 3))
NORMAL_VALUES = NORMAL_TABLE[:, 0]

GENERATORS = {
    "ratings": lambda rng, shape: rng.integers(1, 6, shape),
    "seven_point_ratings": lambda rng, shape: rng.integers(1, 8, shape),
    "binary": lambda rng, shape: rng.integers(0, 2, shape),
    "measurements": lambda rng, shape: rng.normal(40, 8, shape).round(1),
    "ages": lambda rng, shape: rng.integers(18, 86, shape),
    "incomes": lambda rng, shape: rng.lognormal(10, 1, shape).round(),
    "z_scores": lambda rng, shape: rng.normal(size=shape).round(2),
}


def load_single_dataset(data, **options):
    (dataset,) = load_datasets(data, DataOptions(**options))
    return dataset


def read_input_table(path, **options):
    return read_table(path, DataOptions(**options))


def get_labels(dataset, index=0):
    """Return each row's category label in the column at `index`."""
    return [dataset.categories[index][int(code)] for code in dataset.values[:, index]]


def join_notes(dataset):
    return " ".join(dataset.notes)


def format_rows(template, values=VALUES, decimal_mark="."):
    """Return one line per value.

    In `template`, {x} is the value, {i} and {j} are its index from 0 and from 1, and {tag} is a random unique id.
    """
    return "".join(
        template.format(x=str(value).replace(".", decimal_mark), i=index, j=index + 1, tag=TAGS[index]) + "\n"
        for index, value in enumerate(values)
    )


def format_short_rows(template, decimal_mark="."):
    return format_rows(template, SHORT_VALUES, decimal_mark)


def generate_coded_table(kind, seed, codes=(), column_count=4, fraction=0.04):
    """Return a table with missing-value `codes` in random cells, and the same table with NaN in those cells."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(GENERATORS[kind](rng, (400, column_count)).astype(float)).add_prefix("v")
    is_missing = rng.random(table.shape) < fraction * len(codes)
    return table.mask(is_missing, rng.choice(codes or [0], table.shape)), table.mask(is_missing)
