"""The table of components at one K, in the user's units."""

import numpy as np

from mixcount.interface.observations import Scaling
from mixcount.interface.rawfit import Mixtures
from mixcount.postprocessing.estimates import compute_median
from mixcount.postprocessing.group_table import build_group_table
from mixcount.postprocessing.groups import Group
from mixcount.postprocessing.intervals import PosteriorIntervals
from mixcount.postprocessing.relabeling import RelabeledDraws
from mixcount.preprocessing.dataset import Dataset
from mixcount.storage.schema import Component

MAX_OUTLIER_COMPONENT_SIZE = 2  # observations


def build_component_table(
    dataset: Dataset, draws: RelabeledDraws, scaling: Scaling | None
) -> list[Component]:
    """Return each component's estimates: posterior means of weights and sizes, which add up, and otherwise medians.

    Given the `scaling` of a backend's normal mixtures, each component also gets its center and covariance.
    """
    mean_weights = draws.mixture.weights.mean(axis=0)
    mean_sizes = draws.sizes.mean(axis=0).round(2)
    weights, sizes = np.pad([mean_weights, mean_sizes], ((0, 0), (1, 0)))  # no outliers
    table = build_group_table(
        dataset, PosteriorIntervals(draws, dataset.confidence), weights, sizes, with_medians=False
    )
    components = [convert_to_component(group, len(dataset.columns)) for group in table.rows[1:]]
    if scaling is None:
        return components
    centers, covariances = _estimate_centers_and_covariances(Mixtures.of_general(draws.mixture), scaling)
    return [
        component.model_copy(update={"center": center.tolist(), "covariance": covariance.tolist()})
        for component, center, covariance in zip(components, centers, covariances, strict=True)
    ]


def convert_to_component(group: Group, column_count: int) -> Component:
    """Return `group` as a stored component. Its `mean` and `sd` are empty unless every column has a mean."""
    parameters = group.parameters
    has_all_means = all(("mean", column) in parameters for column in range(column_count))
    columns = range(column_count if has_all_means else 0)
    return Component(
        weight=group.share,
        size=group.size,
        parameters=[(name, column, estimate) for (name, column), estimate in parameters.items()],
        mean=[parameters["mean", column] for column in columns],
        sd=[parameters["sd", column] for column in columns],
    )


def _estimate_centers_and_covariances(mixtures: Mixtures, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """Return median centers (K, d), and covariances (K, d, d) from median SDs and mean correlations.

    Both are on the transformed scale, without standardization.
    """
    sds = np.sqrt(np.diagonal(mixtures.covariances, axis1=2, axis2=3))
    correlations = (mixtures.covariances / sds[..., None] / sds[..., None, :]).mean(axis=0)
    median_sds = compute_median(sds) * scaling.scale
    centers = compute_median(mixtures.means) * scaling.scale + scaling.centre
    return centers, correlations * median_sds[..., None] * median_sds[..., None, :]


def find_outlier_components(draws: RelabeledDraws) -> list[np.ndarray]:
    """Return the row indices of each component that has at most `MAX_OUTLIER_COMPONENT_SIZE` observations."""
    return [
        draws.sample_indices[is_member]
        for is_member, size in zip(draws.memberships > 0.5, compute_median(draws.sizes), strict=True)
        if 0 < draws.sample.weights[is_member].sum() <= MAX_OUTLIER_COMPONENT_SIZE
        and size < MAX_OUTLIER_COMPONENT_SIZE + 0.5
    ]


def estimate_max_log_likelihood(draws: RelabeledDraws) -> float:
    """Return the mean log likelihood of the draws plus p / 2 for p parameters, or the largest if that is larger.

    Asymptotically, twice the deficit of a posterior draw from the maximum is chi-squared with p degrees of freedom.
    """
    log_likelihoods, mixture = draws.log_likelihoods, draws.mixture
    if len(mixture) == 1:
        return float(log_likelihoods[0])
    counts = mixture.distribution.count_parameters(mixture.parameters[0])
    parameter_count = counts.shared + mixture.parameters.shape[1] * (counts.per_component + 1) - 1
    return float(max(log_likelihoods.mean() + parameter_count / 2, log_likelihoods.max()))
