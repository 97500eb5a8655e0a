"""The bars and fitted curves of one column's histogram."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixcount.formatting import format_count
from mixcount.report.colors import GRAY, LIGHT_GRAY, MUTED_COLOR, TEXT_COLOR, WHITE
from mixcount.report.figures.binning import compute_bin_counts, compute_bin_edges
from mixcount.report.figures.canvas import Canvas
from mixcount.report.figures.column import ColumnObservations, has_varying_trials, is_discrete_response
from mixcount.report.figures.group_style import GroupStyle
from mixcount.report.figures.scale import ColumnScale, choose_scale

if TYPE_CHECKING:
    from mixcount.postprocessing.grouped_mixture import GroupedMixture

MIN_VISIBLE_DIP = 0.01  # as a fraction of the plot's height: about the width of a line


@dataclass(frozen=True)
class MassBar:
    """A bar outside the bins, for a point mass or for the values censored at one limit."""

    left: float
    right: float
    height: float
    label: str
    group: int | None = None  # the group of a point mass; None for censored values


@dataclass(frozen=True)
class HistogramLayers:
    """One column's bars and curves. x is a position on `scale`, and y is observations per bin of median width."""

    mixture: GroupedMixture
    column: int
    observations: ColumnObservations
    scale: ColumnScale
    edges: np.ndarray  # (b + 1,)

    @classmethod
    def from_mixture(cls, mixture: GroupedMixture, column: int = 0) -> HistogramLayers:
        """Return the layers of `column`, with a scale and bins chosen for it."""
        observations = ColumnObservations.from_mixture(mixture, column)
        scale = choose_scale(observations, mixture.dataset, column)
        return cls.from_mixtures([mixture], column, [observations], scale)[0]

    @classmethod
    def from_mixtures(
        cls,
        mixtures: list[GroupedMixture],
        column: int,
        samples: list[ColumnObservations],
        scale: ColumnScale,
    ) -> list[HistogramLayers]:
        """Return the layers of each of `mixtures`, whose observations are `samples`, with common bins."""
        unbinned = [
            cls(mixture, column, sample, scale, np.empty(0))
            for mixture, sample in zip(mixtures, samples, strict=True)
        ]
        median_size = float(np.median([sample.weights.sum() for sample in samples]))
        dataset = mixtures[0].dataset
        rounding_step = 0.0 if has_varying_trials(dataset, column) else float(dataset.step[column])
        pooled = ColumnObservations.concatenate([layers.binned_observations for layers in unbinned])
        edges = compute_bin_edges(pooled, scale, median_size, rounding_step)
        return [replace(layers, edges=edges) for layers in unbinned]

    @cached_property
    def point_masses(self) -> dict[int, float]:
        """The value of each group that gets a `MassBar`. The excess zeros of counts stay in the bin of zero."""
        return {
            group: value
            for group, value in self.mixture.point_masses.items()
            if self.is_continuous or value in self.mixture.dataset.point_masses
        }

    @cached_property
    def binned_observations(self) -> ColumnObservations:
        """The observations that are uncensored, within the limits and not at a point mass."""
        observations = self.observations
        is_exact = observations.lower == observations.upper
        is_point_mass = np.isin(observations.values, list(self.point_masses.values())) & is_exact
        is_on_axis = self.scale.contains(observations.values)
        return observations[observations.is_uncensored & is_on_axis & ~is_point_mass]

    @cached_property
    def bin_width(self) -> float:
        """The median width of the bins."""
        return float(np.median(np.diff(self.edges)))

    @property
    def bin_centers(self) -> np.ndarray:
        """The midpoint (b,) of each bin."""
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def bar_heights(self) -> np.ndarray:
        """The height (b,) of each bin's bar."""
        return self._compute_bar_heights(self.binned_observations)

    def _compute_bar_heights(self, observations: ColumnObservations) -> np.ndarray:
        """Return heights (b,) at which each bar's area is proportional to its count of `observations`."""
        return compute_bin_counts(observations, self.scale, self.edges) * self.bin_width / np.diff(self.edges)

    def _compute_group_bar_heights(self, group: int) -> np.ndarray:
        return self._compute_bar_heights(self.binned_observations[self.binned_observations.groups == group])

    @cached_property
    def is_continuous(self) -> bool:
        """Whether the model is plotted as a density, and not as probability masses at integers."""
        has_density = self.mixture.distribution.get_part(self.column).is_continuous
        return has_density and not is_discrete_response(self.mixture.dataset, self.column)

    @property
    def has_unit_bins(self) -> bool:
        """Whether the model is discrete and each integer has one bin."""
        return not self.is_continuous and self.scale.is_linear and self.bin_width < 1.5

    @property
    def is_stacked(self) -> bool:
        """Whether the bars are split by group, because no curve describes categories or unequal numbers of trials."""
        return bool(self.scale.labels) or has_varying_trials(self.mixture.dataset, self.column)

    @cached_property
    def mass_bars(self) -> list[MassBar]:
        """The bars of the point masses, of the left-censored values and of the right-censored values."""
        observations, bars = self.observations, []
        half_width = self.bin_width / 3
        for group, value in self.point_masses.items():
            position = float(self.scale.to_positions(np.array(value)))
            count = observations.weights[observations.groups == group].sum()
            label = f"{format_count(round(count), 'value')} at {value:g}"
            bars.append(MassBar(position - half_width, position + half_width, count, label, group))
        bars += self._build_censored_bars("lower", -1, np.isinf(observations.lower), observations.upper)
        bars += self._build_censored_bars("upper", 1, np.isinf(observations.upper), observations.lower)
        return bars

    def _build_censored_bars(
        self, side: str, direction: int, is_censored: np.ndarray, limits: np.ndarray
    ) -> list[MassBar]:
        """Return one bar per distinct censoring limit in `limits` (n,), extending from it in `direction` (-1 or 1)."""
        observations, bars = self.observations, []
        mask = is_censored & self.scale.contains(observations.values)
        unique_limits, first_indices, inverse = np.unique(
            limits[mask], return_index=True, return_inverse=True
        )
        positions = self.scale.to_positions(unique_limits)
        values = observations.values[mask][first_indices]
        counts = np.bincount(inverse, observations.weights[mask])
        for position, value, count in zip(positions, values, counts, strict=True):
            # The bar is widened, at constant area, until it is no taller than the tallest bin.
            max_width_in_bins = len(self.edges) // 3 + 1
            width_in_bins = np.clip(np.ceil(count / max(self.bar_heights.max(), 1)), 1, max_width_in_bins)
            left, right = sorted([position, position + direction * width_in_bins * self.bin_width])
            label = f"{format_count(round(count), 'value')} at the {side} limit, {value:g}"
            bars.append(MassBar(left, right, count / width_in_bins, label))
        return bars

    @cached_property
    def x_limits(self) -> tuple[float, float]:
        """The positions at which the x axis starts and ends."""
        bounds = [*self.edges[[0, -1]], *(side for bar in self.mass_bars for side in (bar.left, bar.right))]
        margin = 0 if self.scale.period else 0.04 * np.ptp(bounds)
        return min(bounds) - margin, max(bounds) + margin

    @cached_property
    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Grid positions (g,) and the fitted heights (K + 1, g) of the outliers (row 0) and of each group."""
        if self.is_stacked:
            return np.empty(0), np.empty((self.mixture.k + 1, 0))
        return self._compute_density_curves() if self.is_continuous else self._compute_mass_curves()

    def _compute_mass_curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the bin centers (b,) and the expected bar heights (K + 1, b) under a discrete model."""
        half_integer_edges = np.round(self.scale.to_values(self.edges) + 0.5) - 0.5
        cdfs = self.mixture.compute_group_cdfs(self.column, half_integer_edges)
        if is_discrete_response(self.mixture.dataset, self.column):
            cdfs[:, 0], cdfs[:, -1] = 0, self.mixture.weights  # the extreme levels include the tails
        masses = np.diff(cdfs)
        masses[list(self.point_masses)] = 0
        sample_size = self.observations.weights.sum()
        return self.bin_centers, sample_size * masses * self.bin_width / np.diff(self.edges)

    def _compute_density_curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Return grid positions (g,) and the heights (K + 1, g): n * bin width * Jacobian * weighted density."""
        scale, binned = self.scale, self.binned_observations
        # A local grid around each group resolves narrow curves.
        grids = [np.linspace(*self.x_limits, 161)]
        for group in np.unique(binned.groups):
            group_positions = scale.to_positions(binned.values[binned.groups == group])
            grids.append(np.median(group_positions) + np.std(group_positions) * np.linspace(-4, 4, 41))
        positions = np.unique(np.concatenate(grids).clip(*self.x_limits))
        values = scale.to_values(positions)
        is_in_support = _is_within_bounds(values, self.mixture.dataset.truncated)
        positions, values = positions[is_in_support], values[is_in_support]
        jacobian = scale.compute_jacobian(values)
        densities = self.mixture.compute_group_densities(self.column, values)
        sample_size = self.observations.weights.sum()
        return positions, np.nan_to_num(sample_size * self.bin_width * jacobian * densities)

    @cached_property
    def max_height(self) -> float:
        """The maximum height of the bars and curves, capped at 1.6 times the tallest bin so that bins stay legible."""
        max_bar_height = self.bar_heights.max()
        _, curves = self.curves
        other_heights = [curves.sum(axis=0).max(initial=0), *(bar.height for bar in self.mass_bars)]
        return float(min(max(max_bar_height, *other_heights), 1.6 * max_bar_height) or max(*other_heights, 1))

    @property
    def clip_height(self) -> float:
        """The height at which curves and mass bars are clipped."""
        return 1.05 * self.max_height

    @property
    def has_overlap(self) -> bool:
        """Whether the sum of the curves visibly exceeds their maximum anywhere."""
        _, curves = self.curves
        return bool((curves.sum(axis=0) - curves.max(axis=0) > self.max_height / 40).any())

    @property
    def has_visible_noise(self) -> bool:
        """Whether the curve of the outliers (the uniform noise component) is high enough to be visible."""
        _, curves = self.curves
        return bool((curves[0] > self.max_height / 200).any())

    @property
    def multimodal_groups(self) -> list[int]:
        """The groups of several components whose curve has a visible antimode."""
        _, curves = self.curves
        groups = []
        for group, curve in enumerate(curves[1:], 1):
            if self.mixture.component_groups.count(group) > 1 and curve.any():
                if self.scale.period:  # start at the minimum, so that the ends do not split a mode
                    curve = np.roll(curve, -curve.argmin())
                unimodal_envelope = np.minimum(
                    np.maximum.accumulate(curve), np.maximum.accumulate(curve[::-1])[::-1]
                )
                if (unimodal_envelope - curve).max() > MIN_VISIBLE_DIP * self.max_height:
                    groups.append(group)
        return groups

    def find_peaks(self) -> dict[int, tuple[float, float]]:
        """Return the position and the height, at most `max_height`, of each group's maximum."""
        positions, curves = self.curves
        if self.is_stacked:
            positions = self.bin_centers
            curves = np.array([self._compute_group_bar_heights(group) for group in range(self.mixture.k + 1)])
        peaks = {
            group: (positions[curve.argmax()], curve.max())
            for group, curve in enumerate(curves[1:], 1)
            if curve.any()
        }
        peaks |= {bar.group: ((bar.left + bar.right) / 2, bar.height) for bar in self.mass_bars if bar.group}
        return {
            group: (float(position), min(float(height), self.max_height))
            for group, (position, height) in peaks.items()
        }

    def draw(self, canvas: Canvas, style: GroupStyle, baseline: float = 0.0, y_scale: float = 1.0) -> None:
        """Draw the bars and curves on `canvas`, each height h at y = baseline + y_scale * h."""
        padding = 0.08 * np.diff(self.edges) * self.has_unit_bins
        bar_sides = self.edges[:-1] + padding, self.edges[1:] - padding
        canvas.draw_rectangles(bar_sides, (baseline, baseline + y_scale * self.bar_heights), LIGHT_GRAY)
        for bar in self.mass_bars:
            color = GRAY if bar.group is None else style.get_color(bar.group)
            top = baseline + y_scale * min(bar.height, self.clip_height)
            canvas.draw_rectangles((bar.left, bar.right), (baseline, top), color, 0.8)
            if bar.height > self.clip_height:
                break_y = baseline + y_scale * self.clip_height * np.array([0.84, 0.87])
                canvas.draw_line((bar.left, bar.right), break_y, WHITE, 2)
        if not self.is_stacked:
            self._draw_curves(canvas, style, baseline, y_scale)
            return
        bottoms = np.full(len(self.edges) - 1, baseline)
        for group in np.unique(self.binned_observations.groups).tolist():
            tops = bottoms + y_scale * self._compute_group_bar_heights(group)
            canvas.draw_rectangles(bar_sides, (bottoms, tops), style.get_color(group), 0.85)
            bottoms = tops

    def _draw_curves(self, canvas: Canvas, style: GroupStyle, baseline: float, y_scale: float) -> None:
        def to_y(heights: np.ndarray) -> np.ndarray:
            return baseline + y_scale * heights.clip(max=self.clip_height)

        positions, curves = self.curves
        if self.has_overlap:
            canvas.draw_line(positions, to_y(curves.sum(axis=0)), TEXT_COLOR, 0.5)
        if self.has_visible_noise:
            canvas.draw_line(positions, to_y(curves[0]), MUTED_COLOR, 0.9, dashes=(3, 2))
        for group, curve in enumerate(curves[1:], 1):
            if not curve.any():
                continue
            # Near-zero tails are trimmed, since they would cover those of the other groups.
            visible_indices = np.flatnonzero(curve >= min(self.clip_height / 400, curve.max() / 20))
            visible = slice(visible_indices[0], visible_indices[-1] + 1)
            x, y, color = positions[visible], to_y(curve[visible]), style.get_color(group)
            if self.has_unit_bins:
                canvas.draw_line(x, y, color, 0.8)
                canvas.draw_dots(x, y, color, 3.4 if len(positions) <= 40 else 2.2)
            else:
                canvas.draw_band(x, baseline, y, color, 0.15)
                canvas.draw_line(x, y, color, 1.3)


def _is_within_bounds(values: np.ndarray, bounds: tuple[float | None, float | None] | None) -> np.ndarray:
    """Return a mask of the `values` within `bounds`, in which None means unbounded."""
    low, high = bounds or (None, None)
    return (values >= (-np.inf if low is None else low)) & (values <= (np.inf if high is None else high))
