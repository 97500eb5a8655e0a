"""The plotted range of a column in the figures of each fit's density. It excludes extreme outliers such as -999."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixcount.preprocessing.transform import Transform
from mixcount.report.figures.axis import Axis
from mixcount.report.figures.scale import (
    OFF_AXIS_RANGE_RATIO,
    ColumnScale,
    describe_off_axis_values,
    find_inlier_range,
)
from mixcount.storage.schema import DatasetRecord, Density, Histogram


@dataclass(frozen=True)
class DensityRange:
    """A column's axis limits, values and histogram, all on the transformed scale."""

    name: str
    low: float
    high: float
    inliers: np.ndarray
    outliers: np.ndarray
    histogram: Histogram
    transform: Transform
    is_censored: bool

    @property
    def axis(self) -> Axis:
        """The axis, labeled in the original units."""
        log_shift = 0.0 if self.transform.name == "log" else None
        scale = ColumnScale(self.name, log_shift=log_shift, cofactor=self.transform.cofactor)
        return scale.build_axis(self.low, self.high)

    @property
    def off_axis_note(self) -> str:
        """A footnote that lists the outliers in the original units, or "" if there are none."""
        return describe_off_axis_values(self.transform.invert(self.outliers))


def compute_density_range(
    dataset: DatasetRecord, column: int, densities: Sequence[Density] = ()
) -> DensityRange:
    """Return the range of `column`. For censored data it extends to cover the bulk of the fitted `densities`."""
    values = np.sort(np.array([point[column] for point in dataset.points], float))
    values = values[~np.isnan(values)]
    first, last = find_inlier_range(values)
    inliers, outliers = values[first : last + 1], np.r_[values[:first], values[last + 1 :]]
    histogram = dataset.histograms[column]
    # The stored points are a subsample, so an outlier may be apparent only from the range of the histogram.
    if len(outliers) or np.ptp(histogram.edges) > (1 + OFF_AXIS_RANGE_RATIO) * np.ptp(inliers) > 0:
        from mixcount.postprocessing.dataset_summary import compute_histogram

        rounding_step = 0.0 if dataset.transform else dataset.step[column]
        histogram = compute_histogram(inliers, np.ones(len(inliers)), rounding_step)
        heights = [height * len(inliers) / len(values) for height in histogram.density]
        histogram = Histogram(edges=histogram.edges, density=heights)
    included = [histogram.edges[0], histogram.edges[-1]]
    if dataset.censored and not len(outliers):
        for density in densities:
            included.extend(np.compress(np.greater(density.mean, max(density.mean) / 20), density.x))
    low, high = min(included), max(included)
    margin = 0.06 * (high - low)
    cofactor = dataset.cofactors[column] if dataset.cofactors else 0.0
    return DensityRange(
        name=dataset.columns[column],
        low=low - margin,
        high=high + margin,
        inliers=inliers,
        outliers=outliers,
        histogram=histogram,
        transform=Transform(log=bool(dataset.transform), cofactor=cofactor),
        is_censored=dataset.censored > 0,
    )
