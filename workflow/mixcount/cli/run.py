"""`mixcount run` and `mixcount report`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mixcount.cli import arguments as shared
from mixcount.cli.data_options import add_data_options
from mixcount.formatting import format_count
from mixcount.io.input_paths import collect_paths, get_dataset_name
from mixcount.progress import show_progress, show_spinner, track_progress

if TYPE_CHECKING:
    from mixcount.config import Config
    from mixcount.execution.manifests import ReportContents
    from mixcount.execution.output_directory import OutputDirectory
    from mixcount.execution.planner import ExecutionPlan
    from mixcount.execution.workers import WorkerPool


@add_data_options
def run(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=shared.FILES_HELP)] = None,
    backends: Annotated[
        list[str] | None, typer.Option("--backend", metavar="NAME", help="Run only this backend; repeatable.")
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run this cross-check too, or `all`; repeatable.")
    ] = None,
    settings: shared.FitSettings = None,
    config_file: Annotated[
        Path | None, typer.Option("--config", metavar="FILE", help="A config to use instead of config.yaml.")
    ] = None,
    seed: shared.Seed = None,
    cores: shared.Cores = None,
    timeout: shared.Timeout = None,
    out: shared.OutputOption = None,
    profile: shared.Profile = None,
    **data: Any,
) -> None:
    """Count the groups in a file and write the report.

    With no FILE, run this directory's config.yaml or, if there is none, the galaxy comparison.
    """
    parameters = dict(locals())

    from mixcount.execution.workers import WorkerPool

    with WorkerPool(cores or shared.get_cpu_count(), context.obj) as workers:
        raise typer.Exit(_execute_run(build_config(parameters), workers, cores, profile))


def _execute_run(config: Config, workers: WorkerPool, cores: int | None, profile: str | None) -> int:
    """Plan, fit and report; return the exit code."""
    from mixcount.execution.archive import archive_previous_results
    from mixcount.execution.output_directory import OutputDirectory
    from mixcount.execution.planner import create_plan
    from mixcount.execution.reporting import (
        commit_planned_datasets,
        prepare_report_in_background,
        print_summary,
    )

    output_directory = OutputDirectory(config.out)
    with output_directory.acquire_lock():
        with show_spinner("Reading the data"):
            plan = create_plan(config)
            archive_directory = archive_previous_results(plan.contents, output_directory)
        if not plan.is_report_stale:
            print("Nothing to do: the results are up to date.", file=sys.stderr)
        elif profile:
            _run_on_cluster(plan, config, cores, profile)
        else:
            with prepare_report_in_background():
                _fit_locally(plan, output_directory, workers)
                with show_spinner("Updating the verdicts"):
                    contents = commit_planned_datasets(output_directory, workers)
                _write_report(contents, output_directory, workers)
        return print_summary(output_directory, archive_directory)


def _fit_locally(plan: ExecutionPlan, output_directory: OutputDirectory, workers: WorkerPool) -> None:
    """Run the stale fits without Snakemake, whose start-up takes longer than most runs."""
    from mixcount.execution.runner import run_fits

    plan.contents.save(output_directory.plan_file)
    if plan.stale_fits:
        print(f"Fits to run: {len(plan.stale_fits):,}.", file=sys.stderr)
        with track_progress(len(plan.stale_fits), "Fitting") as mark_done:
            run_fits(plan.stale_fits, output_directory, workers, mark_done)


def _write_report(contents: ReportContents, output_directory: OutputDirectory, workers: WorkerPool) -> None:
    from mixcount.execution.reporting import build_report

    with show_spinner("Writing the report"):
        build_report(contents, output_directory, workers)


def _run_on_cluster(plan: ExecutionPlan, config: Config, cores: int | None, profile: str) -> None:
    from mixcount.execution.output_directory import OutputDirectory
    from mixcount.execution.snakemake.job_inputs import write_job_inputs
    from mixcount.execution.snakemake.launcher import find_profile, launch_snakemake

    find_profile(profile)
    jobs = write_job_inputs(plan, OutputDirectory(config.out), parallel_jobs=None)
    print(f"Fits to run: {len(plan.stale_fits):,}, in {format_count(len(jobs), 'job')}.", file=sys.stderr)
    with show_progress(jobs) as progress:
        launch_snakemake("page", config, cores, progress, profile)


def report(context: typer.Context, out: shared.OutputOption = None) -> None:
    """Build the report again from stored fits."""
    from mixcount.config import get_configured_output_directory
    from mixcount.execution.output_directory import OutputDirectory
    from mixcount.execution.reporting import load_stored_contents, prepare_report_in_background, print_summary
    from mixcount.execution.workers import WorkerPool

    output_directory = OutputDirectory(out or get_configured_output_directory())
    output_directory.require_fits()
    with (
        output_directory.acquire_lock(),
        WorkerPool(shared.get_cpu_count(), context.obj) as workers,
        prepare_report_in_background(),
    ):
        with show_spinner("Reading the results"):
            contents = load_stored_contents(output_directory)
        _write_report(contents, output_directory, workers)
        print_summary(output_directory)


def build_config(parameters: Mapping[str, Any]) -> Config:
    """Return the config that the command-line `parameters` specify."""
    from mixcount.backends.discovery import discover_backends
    from mixcount.config import Config, get_default_config_file, load_config
    from mixcount.validation import validate_model

    files, config_file = parameters["files"], parameters["config_file"]
    config = load_config(config_file or get_default_config_file()) if config_file or not files else Config()
    values = config.model_dump()
    if files:
        paths = collect_paths(files)
        values["datasets"] = {get_dataset_name(paths): {"path": paths}}
    values["datasets"] = {
        name: shared.build_dataset_config(entry, parameters) for name, entry in values["datasets"].items()
    }
    values |= shared.get_explicit_options(parameters, ("seed", "timeout", "out", "backends"))
    for name in parameters["also"] or ():
        for label in discover_backends() if name == "all" else [name]:
            values["fits"].setdefault(label, {})
            if values["backends"]:
                values["backends"] = [*values["backends"], label]
    config = validate_model(Config, values, "Options")
    for setting in parameters["settings"] or ():
        config = config.with_option(*shared.split_fit_setting(setting))
    return config
