"""The functions `fit` and `compare`."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import Field

from mixcount.api.comparison import Comparison
from mixcount.api.fit import Fit
from mixcount.api.loading import load
from mixcount.backends.compatibility import check_distribution
from mixcount.backends.cross_checks import get_cross_check, get_skip_reason
from mixcount.backends.fitting import run_backend
from mixcount.config import Config, FitConfig
from mixcount.errors import MixcountError
from mixcount.execution.fit_job import run_isolated_fits
from mixcount.execution.workers import WorkerPool
from mixcount.interface.declaration import StrictModel
from mixcount.io.options import DataOptions
from mixcount.numerics.compile_events import wrap_compilation
from mixcount.postprocessing.dataset_summary import describe_dataset
from mixcount.preprocessing.dataset import Dataset
from mixcount.preprocessing.loading import load_datasets
from mixcount.progress import show_interactive_status, track_activity, track_compilation
from mixcount.storage.analysis import FitResult
from mixcount.storage.schema import FitRecord
from mixcount.validation import validate_model

__all__ = ["Comparison", "Fit", "MixcountError", "compare", "fit", "load"]

DATA_KEYWORDS = [name for name in DataOptions.model_fields if name != "by"]


class _RunOptions(StrictModel):
    seed: int = Field(ge=0)
    cores: int = Field(ge=1)


def fit(data: Any, backend: str = "dp_gibbs", seed: int = 1, cores: int = 1, **options: Any) -> Fit:
    """Fit one backend in this process, and return its result.

    `data` is an array, a Series, a DataFrame or the path of a table. The data options of the command
    line, such as column, id and share_by, are keywords here; all other keywords go to the backend.
    """
    run = validate_model(_RunOptions, {"seed": seed, "cores": cores}, "mixcount.fit")
    data_options = {name: options.pop(name) for name in DataOptions.model_fields if name in options}
    with show_interactive_status(f"fitting {backend}"), wrap_compilation(track_compilation):
        dataset = _load_single_dataset(data, data_options, "mixcount.fit")
        return Fit(run_backend(dataset, backend, options, run.seed, run.cores))


def compare(
    data: Any,
    backends: Iterable[str] | Mapping[str, Any] | None = None,
    seed: int = 1,
    cores: int = 1,
    timeout: float = Config().timeout,
    **data_options: Any,
) -> Comparison:
    """Fit several backends in subprocesses, up to `cores` at once, and return them with their verdict.

    `backends` is a list of names, or a mapping from a label to {"backend": name, "options": {...}}; the
    default is all but the slow cross-checks. A backend that fails or exceeds `timeout` seconds reports that
    in its fit's `status`. `data` and `data_options` are as in `fit`.
    """
    run = validate_model(_RunOptions, {"seed": seed, "cores": cores}, "mixcount.compare")
    fit_configs = _resolve_fit_configs(backends, timeout)
    with show_interactive_status("comparing the fits"), WorkerPool(run.cores) as workers:
        dataset = _load_single_dataset(data, data_options, "mixcount.compare")
        results = _skip_cross_checks(dataset, fit_configs, run.seed) if backends is None else {}
        pending = {label: fit_config for label, fit_config in fit_configs.items() if label not in results}
        with ThreadPoolExecutor(1) as executor:
            description = executor.submit(describe_dataset, dataset)
            finished = run_isolated_fits([dataset], [*pending.values()], run.seed, workers)
        results |= zip(pending, finished, strict=True)
        return Comparison(
            dataset, {label: Fit(results[label]) for label in fit_configs}, description.result()
        )


def _skip_cross_checks(
    dataset: Dataset, fit_configs: dict[str, FitConfig], seed: int
) -> dict[str, FitResult]:
    """Return a skipped result for each cross-check that does not run on `dataset` by default, by label."""
    results = {}
    for label, fit_config in fit_configs.items():
        cross_check = get_cross_check(fit_config.backend)
        if skip_reason := get_skip_reason(cross_check, 1, dataset.values.size, dataset.distribution):
            reason = f"{skip_reason}: to run it, name it in `backends`."
            record = FitRecord(backend=fit_config.backend, status="skipped", reason=reason, seed=seed)
            results[label] = FitResult(record, dataset=dataset)
    return results


def _load_single_dataset(data: Any, data_options: dict[str, Any], caller: str) -> Dataset:
    """Return `data` as one validated dataset. `caller` is the function to name in error messages."""
    if "by" in data_options:
        raise MixcountError(
            f"{caller} fits one dataset: loop over frame.groupby(...), or use `mixcount run --by`."
        )
    if unknown_names := [name for name in data_options if name not in DATA_KEYWORDS]:
        raise MixcountError(
            f"{caller} has no keyword {unknown_names[0]!r}: those for data are {', '.join(DATA_KEYWORDS)}, "
            'and options go in backends={"NAME": {"options": {...}}}.'
        )
    with track_activity("reading the data"):
        dataset, *other_datasets = load_datasets(data, validate_model(DataOptions, data_options, caller))
    if other_datasets:
        raise MixcountError(
            f"{caller} fits one dataset: loop over the columns, or use `mixcount run --each-column`."
        )
    check_distribution(dataset)
    return dataset


def _resolve_fit_configs(
    backends: Iterable[str] | Mapping[str, Any] | None, timeout: float
) -> dict[str, FitConfig]:
    """Return the config of each fit by label, by the rules of the config file."""
    settings: dict[str, Any] = {"timeout": timeout}
    if backends is not None:
        labels = [backends] if isinstance(backends, str) else list(backends)
        fits = dict(backends) if isinstance(backends, Mapping) else dict.fromkeys(labels)
        settings |= {"fits": fits, "backends": labels}
    return validate_model(Config, settings, "mixcount.compare").resolve_fits()
