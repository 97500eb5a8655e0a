"""Check that a backend supports a dataset, and prepare its input."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from mixcount import distributions
from mixcount.backends.loading import Backend
from mixcount.errors import MixcountError, SkippedError
from mixcount.formatting import format_list
from mixcount.interface import BaseOptions, Observations
from mixcount.interface.observations import create_observations
from mixcount.preprocessing.checks import MIN_OBSERVATION_COUNT
from mixcount.preprocessing.dataset import ColumnType, Dataset
from mixcount.selection.calibration import load_calibration

_FEATURE_DESCRIPTIONS = {
    "multivariate": "several columns",
    "counts": "a frequency table",
    "censored": "censored values",
    "errors": "measurement errors",
    "weights": "weights",
    "truncated": "truncated values",
    "covariates": "covariates",
    "outcomes": "outcomes",
    "labels": "known labels",
    "samples": "rows nested in samples",
}
# A backend that declares one of these in `About.takes` supports it only for a single column.
_UNIVARIATE_FEATURES = frozenset({"counts", "censored", "errors"})
_COLUMN_TYPE_DESCRIPTIONS: dict[ColumnType, str] = {
    "measurement": "measurements",
    "count": "counts",
    "rating": "ratings",
    "category": "categories",
    "successes": "successes out of trials",
    "angle": "angles",
}
_NON_NORMAL_COLUMN_TYPES = frozenset({"category", "successes", "angle"})


@dataclass(frozen=True)
class BackendInput:
    """The observations that one backend receives."""

    data: Observations
    is_simplified: bool = False  # rounding, censoring or incomplete rows are ignored
    notes: tuple[str, ...] = ()


def check_distribution_name(name: str) -> None:
    """Raise a `MixcountError` unless `name` is a valid --distribution."""
    valid_names = ("auto", *distributions.NAMES)
    if name not in valid_names:
        raise MixcountError(f"There is no distribution {name!r}; choose from {', '.join(valid_names)}.")


def check_distribution(dataset: Dataset) -> None:
    """Raise a `MixcountError` unless `dataset.distribution` exists and supports at least one of the columns.

    A calibration file must be readable too, or a fit would fail and leave the verdict to another backend.
    """
    if dataset.calibration is not None:
        load_calibration(dataset.calibration)
    name = dataset.distribution
    check_distribution_name(name)
    if name == "auto" or dataset.design:
        return
    supported_types = distributions.get_distribution_class(name).column_types
    if not supported_types:
        raise MixcountError(f"In place of --distribution {name}, give --predictor NAME or --subject NAME.")
    column_types = set(dataset.kinds or ("measurement",))
    if not supported_types & column_types:
        expected = format_list(_describe_column_types(supported_types))
        actual = format_list(_describe_column_types(column_types))
        raise MixcountError(f"--distribution {name} is for {expected}, but {dataset.name} contains {actual}.")


def prepare_backend_input(dataset: Dataset, backend: Backend, options: BaseOptions) -> BackendInput:
    """Return `dataset` in a form that `backend` supports, or raise a `SkippedError` with the reason."""
    check_distribution(dataset)
    about = backend.about
    if dataset.design and dataset.distribution not in about.distributions:
        raise SkippedError(
            f"{backend.name} does not support --{'subject' if dataset.design.subject else 'predictor'}."
        )
    if dataset.design or "auto" in about.distributions:
        backend_input = BackendInput(create_observations(dataset))
    else:
        _check_component_distribution(dataset, backend)
        backend_input = _drop_unsupported_features(create_observations(dataset), backend)
    value_count = backend_input.data.dataset.values.size
    if about.max_values is not None and value_count > about.max_values and not options.force:
        raise SkippedError(
            f"{backend.name} is slow above {about.max_values:,} values, and these data have {value_count:,}. "
            "To run it anyway, set its option force=true."
        )
    return backend_input


def _describe_column_types(column_types: Container[str]) -> list[str]:
    return [text for column_type, text in _COLUMN_TYPE_DESCRIPTIONS.items() if column_type in column_types]


def _check_component_distribution(dataset: Dataset, backend: Backend) -> None:
    """Raise a `SkippedError` unless the components of `backend` suit the column types and `--distribution`."""
    supported_names = backend.about.distributions
    if dataset.distribution in supported_names - {"normal"}:
        return
    if unsupported_types := _describe_column_types(_NON_NORMAL_COLUMN_TYPES.intersection(dataset.kinds)):
        raise SkippedError(f"{backend.name} does not support {format_list(unsupported_types, 'or')}.")
    if dataset.distribution not in supported_names | {"auto"}:
        names = format_list(sorted(supported_names), "or")
        raise SkippedError(f"{backend.name} fits {names} components, not {dataset.distribution} ones.")


def _drop_unsupported_features(data: Observations, backend: Backend) -> BackendInput:
    """Return the input for a `backend` that may not support every feature of `data`.

    Rounding and inferred censoring are ignored, and rows with missing values are dropped. Any other unsupported
    feature raises a `SkippedError`.
    """
    dataset = data.dataset
    supported = backend.about.takes
    unsupported = data.features - supported
    if data.d > 1:
        unsupported |= data.features & _UNIVARIATE_FEATURES
    ignorable = {"rounded", "missing"} if dataset.has_explicit_limits else {"rounded", "missing", "censored"}
    ignored = unsupported & ignorable
    descriptions = [text for name, text in _FEATURE_DESCRIPTIONS.items() if name in unsupported - ignored]
    if descriptions:
        suffix = " in several columns" if data.d > 1 and "multivariate" in supported else ""
        raise SkippedError(f"{backend.name} does not support {' or '.join(descriptions)}{suffix}.")

    notes = []
    if "censored" in ignored:
        notes.append("The values at a censoring limit were treated as exact.")
    if "missing" in ignored:
        data = create_observations(dataset.drop_incomplete_rows())
        notes.append(f"Only the {data.n:,} complete rows of {dataset.n:,} were used.")
    min_row_count = max(MIN_OBSERVATION_COUNT, 2 * data.d + 1)
    if data.n < min_row_count:
        raise SkippedError(
            f"{backend.name} needs at least {min_row_count} complete rows for {data.d} columns, "
            f"and there are {data.n}."
        )
    if "missing" in ignored and not np.ptp(data.dataset.values, axis=0).all():
        raise SkippedError(f"{backend.name} supports only complete rows, and in those a column is constant.")
    return BackendInput(data, bool(ignored), tuple(notes))
