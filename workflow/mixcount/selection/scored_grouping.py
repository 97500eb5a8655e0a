"""The fit that represents a number of groups, and its conversion to the records of a result."""

from dataclasses import dataclass

import numpy as np

from mixcount.interface.criteria import SelectedModelSummary
from mixcount.model.mixture import FixedComponent, Grouping, Mixture, PointMass, UniformNoise
from mixcount.preprocessing.dataset import Dataset
from mixcount.selection.fit_cache import FittedModelCache
from mixcount.selection.fitted_model import FittedModel
from mixcount.selection.search_data import SearchData


@dataclass(frozen=True)
class ScoredGrouping:
    """A fit, an assignment of its components to groups, and their score."""

    score: float
    fit: FittedModel
    groups: np.ndarray  # (K + fixed components,) numbered from 1; 0 for outliers and noise
    probability: float | None = None  # of this number of groups, where it is calibrated
    stabilities: np.ndarray | None = None  # (groups,) the probability that each is found, at any K


@dataclass(frozen=True)
class SelectionResult:
    """What a search selected. Its K exclude the point masses."""

    fits: FittedModelCache
    scored_by_k: dict[int, ScoredGrouping]
    table_fits: list[FittedModel]  # on all rows but the outliers and point masses
    normal_k: int | None = None
    trait_advantage: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def best(self) -> ScoredGrouping:
        """The grouping with the highest score."""
        return max(self.scored_by_k.values(), key=lambda scored: scored.score)


def build_grouping(scored: ScoredGrouping, data: SearchData) -> Grouping:
    """Return the mixture of all rows, point masses and outliers included, with groups ordered by their first mean."""
    fit, groups = scored.fit, scored.groups.tolist()
    fixed: list[FixedComponent] = [*fit.model.fixed, *map(PointMass, data.point_masses)]
    sizes = [*(fit.optimum.weights[0] * data.rows.n), *data.point_masses.values()]
    groups += range(max(groups) + 1, max(groups) + 1 + len(data.point_masses))
    if len(data.outliers):
        fixed.append(UniformNoise.from_rows(data.rows + data.outliers))
        sizes.append(data.outliers.n)
        groups.append(0)
    weights, distribution = np.array(sizes) / sum(sizes), fit.model.distribution

    summary = distribution.summarize_parameters(fit.optimum.parameters)
    locations = np.append(
        summary.get(("mean", 0), next(iter(summary.values()))),
        [component.value if isinstance(component, PointMass) else 0.0 for component in fixed],
    )
    group_means = np.bincount(groups, weights * locations)[1:] / np.bincount(groups, weights)[1:]
    labels = np.append(0, np.argsort(np.argsort(group_means)) + 1)[groups]
    order = np.lexsort((locations[: fit.k], labels[: fit.k], labels[: fit.k] == 0))
    full_order = np.append(order, np.arange(fit.k, len(weights)))
    mixture = Mixture(
        distribution, weights[None, full_order], fit.optimum.parameters[None, order], tuple(fixed)
    )
    stabilities = np.empty(0)
    if scored.stabilities is not None:  # a point mass is a group of every candidate
        stabilities = np.r_[0.0, scored.stabilities, np.ones(len(data.point_masses))][groups][full_order]
    return Grouping(
        mixture, tuple(labels[full_order].tolist()), stabilities=tuple(stabilities.clip(0, 1).tolist())
    )


def summarize_selected_model(
    grouping: Grouping, scored: ScoredGrouping, data: SearchData, dataset: Dataset
) -> SelectedModelSummary:
    """Return what the verdict reports of `scored`, whose `grouping` comes from `build_grouping`."""
    fit, mixture, groups = scored.fit, grouping.mixture, np.array(grouping.groups)
    # Each point mass, its group and the number of components in that group.
    point_masses = [
        (component.value, group, (groups == group).sum())
        for component, group in zip(mixture.fixed, groups[fit.k :], strict=True)
        if isinstance(component, PointMass)
    ]
    is_zero_inflated = any(group and component_count > 1 for _, group, component_count in point_masses)
    is_normal = (
        fit.model.name == "normal" and fit.model.choices["scale"] == f"{dataset.transform or 'raw'} scale"
    )
    return SelectedModelSummary(
        distribution=fit.model.name,
        display_name=fit.model.display_name + (" with excess zeros" if is_zero_inflated else ""),
        model=fit.model.label,
        components=int((groups[: fit.k] > 0).sum()),
        normal=is_normal,
        is_base_model=is_normal and sorted(grouping.groups) == list(range(1, fit.k + 1)),
        outliers=data.outliers.values[:, 0].tolist() if len(dataset.columns) == 1 else [],
        outlier_row_count=round(data.outliers.n),
        unassigned_count=float(mixture.weights[0] @ (groups == 0) * dataset.n),
        point_masses=[value for value, _, component_count in point_masses if component_count == 1],
    )
