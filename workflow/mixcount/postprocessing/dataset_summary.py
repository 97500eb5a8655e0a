"""Descriptive statistics of a dataset, for the verdict and the report."""

import numpy as np

from mixcount.interface.observations import create_observations
from mixcount.postprocessing.subsampling import select_spaced_rows
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.input_summary import format_input_summary
from mixcount.preprocessing.recording_step import count_unique_values
from mixcount.preprocessing.rows import Rows
from mixcount.preprocessing.transform import IDENTITY, Transform, get_requested_transform
from mixcount.storage.schema import DatasetRecord, Histogram

MAX_PLOTTED_ROWS = 1000
MIN_BIN_COUNT = 10
MAX_BIN_COUNT = 150
MAX_BIN_WIDTH_HALVINGS = 40


def describe_dataset(dataset: Dataset) -> DatasetRecord:
    """Return the dataset's metadata and row counts, a histogram of each column, and a subsample of its rows."""
    dataset = dataset.drop_sufficient_statistics()
    observations = create_observations(dataset)
    counts = Rows.from_dataset(dataset).weights
    order = np.lexsort(dataset.values.T[1::-1])  # by the first column, then the second
    points = observations.original[order[select_spaced_rows(counts[order], MAX_PLOTTED_ROWS)]]
    return DatasetRecord(
        name=dataset.name,
        source=dataset.source,
        columns=list(dataset.columns),
        n=dataset.n,
        dropped=len(dataset.ids) - len(dataset.input_indices),
        transform=dataset.transform,
        cofactors=list(dataset.cofactors),
        step=dataset.step.tolist(),
        features=sorted(observations.features),
        censored=0 if dataset.censored is None else round(counts[dataset.censored != 0].sum()),
        input_summary=format_input_summary(dataset),
        notes=list(dataset.notes),
        histograms=[
            compute_histogram(values, counts, dataset.step[column], get_requested_transform(dataset, column))
            for column, values in enumerate(dataset.values.T)
        ],
        points=points.tolist(),
        distribution=dataset.distribution,
        confidence=dataset.confidence,
    )


def compute_histogram(
    values: np.ndarray, counts: np.ndarray, step: float, transform: Transform = IDENTITY
) -> Histogram:
    """Return the density histogram of `values` (m,) with weights `counts` (m,), on the scale of `transform`.

    Edges lie midway between multiples of the recording `step`. Consecutive empty bins are merged, so that a distant
    outlier does not reduce the resolution.
    """
    is_observed = ~np.isnan(values)
    unique_values, frequencies = count_unique_values(values[is_observed], counts[is_observed])
    x = transform.apply(unique_values)
    bin_width = _select_bin_width(x, frequencies.sum())
    origin = x[0] - bin_width / 2
    if step > 0 and not transform.log:
        origin, bin_width = x[0] - step / 2, step * np.ceil(bin_width / step)
    occupied_bins = np.unique(np.floor((x - origin) / bin_width))
    edges = origin + bin_width * np.union1d(occupied_bins, occupied_bins + 1)
    if step > 0 and transform.log and np.isfinite(transform.apply(unique_values[0] - step / 2)):
        edges = transform.apply(_align_edges_to_step(transform.invert(edges), unique_values, step))
    edges = np.unique(edges)
    density = np.histogram(x, edges, weights=frequencies)[0] / frequencies.sum() / np.diff(edges)
    return Histogram(edges=edges.tolist(), density=density.tolist())


def _select_bin_width(x: np.ndarray, n: float) -> float:
    """Return the width of 7 n^(1/3) bins over the sorted unique `x`, halved until a third as many are occupied."""
    target_bin_count = np.clip(7 * np.cbrt(n), MIN_BIN_COUNT, MAX_BIN_COUNT)
    bin_width = (x[-1] - x[0] or 1.0) / target_bin_count
    for _ in range(MAX_BIN_WIDTH_HALVINGS):
        occupied_bin_count = 1 + np.count_nonzero(np.diff(np.floor((x - x[0]) / bin_width)))
        if occupied_bin_count >= min(target_bin_count, len(x)) / 3:
            break
        bin_width /= 2
    return bin_width


def _align_edges_to_step(edges: np.ndarray, unique_values: np.ndarray, step: float) -> np.ndarray:
    """Return `edges` moved to the nearest midpoints of the recording grid, which prevents aliasing."""
    minimum, maximum = unique_values[0], unique_values[-1]
    grid_indices = np.round((edges - minimum) / step + 0.5).clip(0)
    grid_indices[0] = 0
    grid_indices[-1] = np.round((maximum - minimum) / step) + 1
    return minimum + step * (grid_indices.clip(0, grid_indices[-1]) - 0.5)
