"""The models that a dataset's column types allow, and the distance between two models."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import product

import numpy as np

from mixcount.distributions import NAMES, get_distribution_class
from mixcount.distributions._base import Distribution
from mixcount.distributions._product import Product
from mixcount.model.mixture import FixedComponent, PointMass, UniformNoise
from mixcount.model.step_cost import flag_interval_rows
from mixcount.preprocessing.dataset import ColumnType, Dataset
from mixcount.preprocessing.rows import Rows

# Counts whose lower quartile is this large are modeled as measurements, whose shape they then have. Among several
# columns half of it is enough, since measurements can be correlated.
_LARGE_COUNT = 60
# With fewer rows per parameter, uniform noise fits the extreme rows and nothing else.
_MIN_ROWS_PER_NOISE_PARAMETER = 10
_EXPENSIVE_INEXACT_ROW_COUNT = 200  # at which an EM step takes about a millisecond
# Rows with wide intervals times the squared number of columns, above which the search dithers the intervals.
_MAX_INTERVAL_WORK = 1000.0
_MAX_LATENT_INTERVAL_WORK = 30_000.0
_NOT_SEARCHED_BY_DEFAULT = ("beta", "gamma")
# Von Mises columns are independent, so correlated angles get its close approximation that has a covariance.
_CORRELATED_COUNTERPARTS = {"von_mises": ["wrapped_normal"]}
_SCALE_PHRASES = {
    "log scale": " on the log scale",
    "shifted-log scale": " on a shifted log scale",
    "arcsinh scale": " on an arcsinh scale",
    "log-like scale": " on log-like scales",
    "latent scale": " on a latent scale",
}


@dataclass(frozen=True, eq=False)
class Model:
    """The distribution of the components, and any fixed components (a point mass or uniform noise)."""

    distribution: Distribution
    fixed: tuple[FixedComponent, ...] = ()
    choices: dict[str, str] = field(default_factory=dict)  # its coordinates in the model space
    inexact_row_count: int = 0  # rows with an error bar, a censored value or a missing value
    uniform_log_likelihood: float = 0.0  # of a uniform distribution over the rows' bounding box
    interval_share: float = 0.0  # of the rows, that need an integral unless they are dithered
    is_dithered: bool = False  # the search takes a point for each interval
    informative_model: Model | None = None  # the same without the noise columns, if it has any

    @property
    def name(self) -> str:
        """The name of the distribution, or of each of its parts."""
        return " and ".join(part.name for part in self._informative_distribution.parts)

    @property
    def display_name(self) -> str:
        """The phrase that completes "the groups are ..."."""
        return " and ".join(
            part.display_name + _SCALE_PHRASES.get(part.get_choices().get("scale", ""), "")
            for part in self._informative_distribution.parts
        )

    @property
    def _informative_distribution(self) -> Distribution:
        return (self.informative_model or self).distribution

    @cached_property
    def label(self) -> str:
        """The model's entry in the table of criteria."""
        fixed_labels = [
            "excess zeros" if isinstance(component, PointMass) else "background" for component in self.fixed
        ]
        return ", ".join([self._informative_distribution.label, *fixed_labels])

    @cached_property
    def is_base_model(self) -> bool:
        """Whether it has no fixed component, and no distribution that extends a simpler one."""
        return not self.fixed and not any(part.extends for part in self.distribution.parts)

    @cached_property
    def family_scale_key(self) -> tuple[str, str | None]:
        """A key shared by the models that differ only in shape, covariance and fixed components."""
        return self.choices["families"], self.choices.get("scale")

    @cached_property
    def is_latent(self) -> bool:
        """Whether ordinal columns are modeled by thresholds on a latent normal."""
        return self.choices.get("scale") == "latent scale"

    @cached_property
    def is_expensive(self) -> bool:
        """Whether many rows need an integral each, which takes a hundred times as long as an exact row."""
        has_many_integrals = self.has_quadrature and self.inexact_row_count > _EXPENSIVE_INEXACT_ROW_COUNT
        return has_many_integrals or (self.is_latent and not self.is_dithered)

    @cached_property
    def has_quadrature(self) -> bool:
        """Whether the probability of an interval takes a numerical integral."""
        return any(part.extends and part.is_continuous for part in self.distribution.parts)

    def count_differences(self, other: Model) -> int:
        """Return the number of choices in which the two models differ (their Hamming distance)."""
        return sum(other.choices.get(name, choice) != choice for name, choice in self.choices.items())


def list_models(
    dataset: Dataset, rows: Rows, full_rows: Rows, allowed_values: dict[str, list[str]]
) -> list[Model]:
    """Return the models of `dataset.distribution` whose choices are among `allowed_values`, base models first.

    Their settings are estimated on `rows`, which are `full_rows` or a binned or subsampled version of them.
    """
    is_auto = dataset.distribution == "auto"
    if "log" in allowed_values.get("scale", ()) and not dataset.transform:
        dataset = replace(dataset, transform="log")  # the logarithm with no estimated origin
    if "raw" in allowed_values.get("scale", ()) and not dataset.transform:
        dataset = replace(dataset, transform="raw")
    column_types = _get_modeled_column_types(dataset, rows)
    names = [name for name in NAMES if name not in _NOT_SEARCHED_BY_DEFAULT]
    families = sorted(map(get_distribution_class, names), key=lambda family: family.extends is not None)
    requested = [dataset.distribution, *_CORRELATED_COUNTERPARTS.get(dataset.distribution, [])]
    primary_families = families if is_auto else list(map(get_distribution_class, requested))
    other_families = [family for family in families if is_auto or not family.extends]
    if rows is not full_rows:
        rows = rows + _select_support_rows(full_rows, column_types)

    @cache
    def list_variants(family: type[Distribution], columns: tuple[int, ...]) -> list[Distribution]:
        return family.list_variants(dataset, rows, columns)

    choices_by_distribution: dict[Distribution, dict[str, str]] = {}
    for blocks in _partition_columns(column_types, primary_families, other_families):
        blocks = sorted(blocks, key=lambda block: block[0].name)
        for parts in product(*(list_variants(*block) for block in blocks)):
            choices_by_distribution[Product.from_factors(*parts)] = _collect_choices(parts)

    noise = UniformNoise.from_rows(full_rows)
    uniform_log_likelihood = float(noise.compute_log_density(rows) @ rows.weights)
    allowed = {
        distribution: choices
        for distribution, choices in choices_by_distribution.items()
        if _are_choices_allowed(choices, allowed_values)
    }
    # Whether an interval is wide depends only on the family and the scale.
    representatives = {(choices["families"], choices.get("scale")): each for each, choices in allowed.items()}
    interval_rows = {key: flag_interval_rows(each, rows) for key, each in representatives.items()}
    is_inexact = rows.has_error | np.isinf(rows.upper - rows.lower).any(axis=1)
    can_dither = is_auto and not rows.errors.any()  # a measurement error needs its integral in any case
    models = []
    for distribution, choices in allowed.items():
        is_interval_row = interval_rows[choices["families"], choices.get("scale")]
        is_dithered = can_dither and _needs_dithering(column_types, choices, is_interval_row)
        model = Model(
            distribution,
            inexact_row_count=int((np.isnan(rows.values).any(axis=1) if is_dithered else is_inexact).sum()),
            uniform_log_likelihood=uniform_log_likelihood,
            interval_share=float(is_interval_row.mean()),
            is_dithered=is_dithered,
        )
        for fixed in _list_fixed_components(distribution, dataset, rows, noise) if is_auto else [()]:
            models.append(replace(model, fixed=fixed, choices=choices | {"fixed": str(len(fixed))}))
    return sorted(models, key=lambda model: not model.is_base_model)


def _needs_dithering(
    column_types: dict[int, ColumnType], choices: dict[str, str], is_interval_row: np.ndarray
) -> bool:
    """Return whether the integrals over the intervals of several columns would take too much of the search."""
    work = is_interval_row.sum() * len(column_types) ** 2 if len(column_types) > 1 else 0
    if choices.get("scale") != "latent scale":
        return bool(work > _MAX_INTERVAL_WORK)
    # Dithering weakens the correlations of a latent scale, and so would favor latent classes.
    return bool(work > _MAX_LATENT_INTERVAL_WORK) and not {*column_types.values()} <= {"rating", "category"}


def _get_modeled_column_types(dataset: Dataset, rows: Rows) -> dict[int, ColumnType]:
    """Return the type of each column by index. Unless a distribution is named, large counts are measurements."""
    column_types: dict[int, ColumnType] = {
        j: dataset.kinds[j] if dataset.kinds else "measurement" for j in range(len(dataset.columns))
    }
    if dataset.distribution == "auto" and "count" in column_types.values():
        is_large = np.nanquantile(rows.values, 0.25, axis=0) >= _LARGE_COUNT / min(len(column_types), 2)
        for j, column_type in column_types.items():
            if column_type == "count" and is_large[j]:
                column_types[j] = "measurement"
    return column_types


def _select_support_rows(rows: Rows, column_types: dict[int, ColumnType]) -> Rows:
    """Return, with negligible weights, the rows that contain each column's extremes and each categorical level."""
    indices = [*np.nanargmin(rows.values, axis=0), *np.nanargmax(rows.values, axis=0)]
    for j, column_type in column_types.items():
        if column_type in ("rating", "category"):
            indices += np.unique(rows.values[:, j], return_index=True)[1].tolist()
    return rows[np.array(indices)].replace_weights(np.full(len(indices), 0.01))


def _partition_columns(
    column_types: dict[int, ColumnType],
    primary_families: list[type[Distribution]],
    other_families: list[type[Distribution]],
) -> Iterator[list[tuple[type[Distribution], tuple[int, ...]]]]:
    """Yield lists of (family, columns): a primary family takes all columns that it supports, and others the rest."""
    if not column_types:
        yield []
    for family in primary_families:
        columns = tuple(j for j, column_type in column_types.items() if column_type in family.column_types)
        if columns:
            remaining = {j: column_type for j, column_type in column_types.items() if j not in columns}
            # Measurements are modeled jointly, so one family for them is enough.
            compatible = [
                other
                for other in other_families
                if "measurement" not in family.column_types & other.column_types
            ]
            for blocks in _partition_columns(remaining, compatible, compatible):
                yield [(family, columns), *blocks]


def _collect_choices(parts: tuple[Distribution, ...]) -> dict[str, str]:
    """Return the choices of all `parts`. An extension is a value of "shape", so a normal neighbors every skewed one."""
    choices = {"families": str(sorted((part.extends or part.name, part.columns) for part in parts))}
    for part in parts:
        prefix = "" if part.is_continuous else f"{part.extends or part.name} "
        choices |= {prefix + name: value for name, value in ({"shape": "base"} | part.get_choices()).items()}
    return choices


def _are_choices_allowed(choices: dict[str, str], allowed_values: dict[str, list[str]]) -> bool:
    """Return whether each choice, such as "poisson shape": "shared shape", has a value that its option allows."""
    options = ((name.split()[-1], value.split()[0]) for name, value in choices.items())
    return all(value in allowed_values.get(option, [value]) for option, value in options)


def _list_fixed_components(
    distribution: Distribution, dataset: Dataset, rows: Rows, noise: UniformNoise
) -> list[tuple[FixedComponent, ...]]:
    """Return the alternatives: no fixed component; and uniform noise for measurements, or zero inflation for counts."""
    column_types = set(dataset.kinds or ["measurement"])
    if column_types <= {"measurement", "count"} and all(part.is_continuous for part in distribution.parts):
        has_enough_rows = rows.n >= _MIN_ROWS_PER_NOISE_PARAMETER * (1 + 2 * len(dataset.columns))
        return [(), (noise,)] if has_enough_rows else [()]
    if column_types <= {"count", "successes"} and len(dataset.columns) == 1 and rows.values.min() == 0:
        return [(), (PointMass(0.0),)]
    return [()]
