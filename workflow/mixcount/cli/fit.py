"""`mixcount fit`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mixcount.cli import arguments as shared
from mixcount.cli.data_options import add_data_options
from mixcount.errors import MixcountError
from mixcount.formatting import sanitize_text
from mixcount.progress import show_spinner, track_progress

if TYPE_CHECKING:
    from mixcount.config import Config
    from mixcount.execution.workers import WorkerPool
    from mixcount.preprocessing.dataset import Dataset
    from mixcount.storage.schema import FitRecord


@add_data_options
def fit(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help=shared.FILES_HELP)],
    backend: Annotated[str, typer.Option(metavar="NAME", help="The backend; see `mixcount backends`.")],
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="OPTION=VALUE", help="Set an option; repeatable.")
    ] = None,
    seed: shared.Seed = None,
    cores: shared.Cores = None,
    timeout: shared.Timeout = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the fit record as JSON.")] = False,
    **data: Any,
) -> None:
    """Run one backend on a file and print the result."""
    parameters = dict(locals())

    from mixcount.backends.discovery import get_backend_file
    from mixcount.backends.failures import FAILURE_STATUSES
    from mixcount.config import Config
    from mixcount.execution.workers import WorkerPool
    from mixcount.io.input_paths import collect_paths, get_dataset_name
    from mixcount.preprocessing.loading import read_datasets
    from mixcount.validation import validate_model

    get_backend_file(backend)
    pairs = [shared.split_setting(setting, "OPTION=VALUE") for setting in settings or ()]
    options = {key.removeprefix(f"{backend}."): value for key, value in pairs}
    values = {
        "fits": {backend: {"options": options}},
        **shared.get_explicit_options(parameters, ("seed", "timeout")),
    }
    config = validate_model(Config, values, "Options")
    entry = shared.build_dataset_config({"path": collect_paths(files)}, parameters)
    with WorkerPool(cores or shared.get_cpu_count(), context.obj) as workers:
        with show_spinner("Reading the data"):
            datasets = read_datasets(entry.path, entry.options, get_dataset_name(entry.path))
        records = _fit_datasets(datasets, backend, config, workers)
    if as_json:
        documents = {name: json.loads(record.model_dump_json()) for name, record in records.items()}
        is_split = data["by"] or data["each_column"]
        print(json.dumps(documents if is_split else documents[datasets[0].name], indent=2))
    else:
        print("\n\n".join(_format_record(name, record) for name, record in records.items()))
    raise typer.Exit(int(any(record.status in FAILURE_STATUSES for record in records.values())))


def _fit_datasets(
    datasets: list[Dataset], backend: str, config: Config, workers: WorkerPool
) -> dict[str, FitRecord]:
    """Return each dataset's fit record by name. Input summaries, notes and failure logs go to stderr."""
    from mixcount.backends.compatibility import check_distribution
    from mixcount.backends.description import describe_in_subprocess
    from mixcount.execution.fit_job import run_isolated_fits
    from mixcount.preprocessing.input_summary import format_input_summary

    for dataset in datasets:
        check_distribution(dataset)
    fit_config = config.resolve_fits()[backend]
    with track_progress(len(datasets), "Fitting") as mark_done:
        results = run_isolated_fits(
            datasets, [fit_config], config.seed, workers, record_only=True, on_fit_done=mark_done
        )
    # Validating the options takes a subprocess, so it is done only after a failure.
    has_failure = any(result.record.status == "failed" for result in results)
    if has_failure and (option_error := describe_in_subprocess(backend, fit_config.options).option_error):
        raise MixcountError(option_error)
    for result in results:
        if result.record.status != "ok":
            print(result.log, end="", file=sys.stderr)
    for dataset in datasets:
        print(sanitize_text(f"{dataset.name}: {format_input_summary(dataset)}"), file=sys.stderr)
    for note in dict.fromkeys(note for dataset in datasets for note in dataset.notes):
        print(f"Note: {sanitize_text(note)}", file=sys.stderr)
    return {result.dataset.name: result.record for result in results}


def _format_record(name: str, record: FitRecord) -> str:
    """Return the text that `mixcount fit` prints for the dataset `name`."""
    from mixcount.interface.declaration import COUNTS_DESCRIPTIONS

    if record.status != "ok" or record.counts is None:
        return sanitize_text(f"{name}, {record.backend}: {record.status}. {record.reason}")
    lines = [
        f"{name}, {record.backend}: K = {record.k} ({COUNTS_DESCRIPTIONS[record.counts]}), n = {record.n:,}"
    ]
    if record.k_tied:
        lines.append(f"  Tied within Monte Carlo error: K = {', '.join(map(str, record.k_tied))}")
    lines += [f"  P(K = {k}) = {p:.3f}" for k, p in (record.k_posterior or {}).items() if p >= 0.001]
    lines += [f"  score at K = {k}: {score:.1f}" for k, score in (record.k_scores or {}).items()]
    lines += [f"  Not converged: {problem}" for problem in record.diagnostics.problems]
    lines += [f"  Note: {note}" for note in record.notes]
    return "\n".join(map(sanitize_text, lines))
