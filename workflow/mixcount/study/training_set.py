"""The labeled samples to which the calibration model is fitted, and their conversion to training tasks."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from mixcount.errors import MixcountError
from mixcount.io.options import DataOptions
from mixcount.preprocessing.loading import load_datasets
from mixcount.preprocessing.rows import Rows
from mixcount.selection.candidate_search import search_candidates
from mixcount.selection.informative_columns import ColumnScreen
from mixcount.selection.search_data import prepare_search_data
from mixcount.selection.search_options import SelectionSettings
from mixcount.selection.training import TrainingTask
from mixcount.study.derived_tasks import derive_tasks
from mixcount.study.families import simulate
from mixcount.study.labeled_files import read_labeled_file
from mixcount.study.sample import LabeledSample, compute_adjusted_rand_index

Origin = Literal["file", "derived", "simulated"]
WEIGHTS: dict[Origin, float] = {"file": 2.0, "derived": 1.0, "simulated": 0.6}
INDEX_FILE = "index.tsv"
TIMEOUT_SECONDS = 600.0
# The samples of each family, as multiples of `replicate_count`. They keep the support concentrated on clean data,
# and cover the kinds of data that labeled files rarely contain.
SIMULATION_MULTIPLES = {
    "overlapping": 24,
    "single-shaped": 12,
    "separated": 14,
    "shaped": 26,
    "items": 20,
    "scattered": 5,
    "rare": 7,
    "curved": 5,
    "single-flat": 4,
    "close-counts": 3,
    "zero-inflated": 4,
    **dict.fromkeys(("single", "2-columns", "counts", "contaminated", "rounded"), 3),
    **dict.fromkeys(("close", "shaped-3-columns", "single-counts", "classes", "single-classes", "heaped"), 2),
    **dict.fromkeys(("angles", "successes", "limits", "mixed-columns"), 2),
    **dict.fromkeys(("5-columns", "shaped-large", "missing", "single-missing", "single-heaped"), 1),
    "error-bars": 1,
    "many": 4,
    "overlapping-large": 6,
}


@dataclass(frozen=True)
class TrainingSample:
    """A labeled sample, as a job for a worker that returns its `TrainingTask`, or else why it has none."""

    name: str
    origin: Origin
    family: str  # samples of one family share rows, so cross-validation keeps them in one fold
    sample: LabeledSample
    log: Path
    timeout: float | None = TIMEOUT_SECONDS
    isolation_key: str = "calibration"

    def run(self, cores: int, shorten_timeout: Callable[[float], None], /) -> TrainingTask | str:
        """Return the sample's candidates with their features and their agreement with the labels."""
        try:
            return build_training_task(self.sample, WEIGHTS[self.origin])
        except MixcountError as error:
            return str(error)


def read_index(directory: Path) -> pd.DataFrame:
    """Return the directory's optional table of its files by `name`, whose `family`, `source` and `licence` are used."""
    file = directory / INDEX_FILE
    index = (
        pd.read_csv(file, sep="\t", dtype=str, keep_default_na=False)
        if file.is_file()
        else pd.DataFrame({"name": []})
    )
    if "name" not in index or index["name"].duplicated().any():
        raise MixcountError(f"{file} needs a column `name` that has each file's name once, without .csv.")
    return index.set_index("name").reindex(columns=["family", "source", "object", "licence"], fill_value="")


def generate_training_samples(
    files: list[Path], index: pd.DataFrame, derived_count: int, replicate_count: int, seed: int, log: Path
) -> Iterator[TrainingSample]:
    """Yield each file, up to `derived_count` subsets of it (twice that of over two classes), and simulations."""
    for file in files:
        sample, family = read_labeled_file(file), index["family"].get(file.stem) or file.stem
        yield TrainingSample(file.stem, "file", family, sample, log)
        rng = np.random.default_rng([seed, zlib.crc32(file.stem.encode())])
        count = derived_count * (2 if sample.k > 2 else 1)
        if sample.k == 1 or sample.values.shape[1] == 1:  # there is little to vary
            count = min(count, 2)
        for number, derived in enumerate(derive_tasks(sample, count, rng)):
            yield TrainingSample(f"{file.stem} {number}", "derived", family, derived, log)
    for family, multiple in SIMULATION_MULTIPLES.items():
        for replicate in range(multiple * replicate_count):
            name = f"{family} {replicate}"
            # The offset keeps the study's seeds fresh for a model that was fitted with the same one.
            yield TrainingSample(name, "simulated", name, simulate(family, seed + 10**9, replicate), log)


def build_training_task(sample: LabeledSample, weight: float) -> TrainingTask:
    """Return the candidates that a default fit of `sample` has, beside its labels."""
    [dataset] = load_datasets(sample.data, DataOptions(**sample.options))
    data = prepare_search_data(dataset, counts_groups=True)
    screen = ColumnScreen(dataset, data)
    candidate_set = search_candidates(
        screen.dataset, screen.data, SelectionSettings(), np.random.default_rng(1)
    )

    # Search rows may be merged, binned or subsampled, so each labeled row is represented by the nearest one.
    rows, search_rows = Rows.from_dataset(screen.dataset), screen.data.search_rows
    points, search_points = (
        np.nan_to_num(np.column_stack([each.values, each.trials])) for each in (rows, search_rows)
    )
    labels, scale = sample.labels[screen.dataset.input_indices], points.std(axis=0)
    scale[scale == 0] = 1.0
    is_labeled = (labels >= 0) & ~np.isin(screen.dataset.values[:, 0], list(data.point_masses))
    class_counts = np.zeros((sample.k, len(search_rows)))
    np.add.at(
        class_counts,
        (labels[is_labeled], KDTree(search_points / scale).query(points[is_labeled] / scale)[1]),
        1,
    )
    candidates = candidate_set.candidates
    rand_indices = [
        compute_adjusted_rand_index(class_counts @ np.eye(each.k + 1)[each.labels + 1]) for each in candidates
    ]
    k_values = np.array([each.k + len(data.point_masses) for each in candidates])
    return TrainingTask(candidate_set.features, k_values, np.array(rand_indices), sample.k, weight)
