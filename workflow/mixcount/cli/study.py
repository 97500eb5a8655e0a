"""`mixcount study`."""

from pathlib import Path
from typing import Annotated

import typer

from mixcount.cli import arguments as shared
from mixcount.progress import show_progress, show_spinner
from mixcount.study.design import DEFAULT_FAMILIES, DEFAULT_PEERS, PEERS


def study(
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--backend",
            metavar="NAME",
            help=f"A backend, or one of the peers {', '.join(PEERS)}; repeatable. "
            f"Default: every backend but pymc_dp, and {', '.join(DEFAULT_PEERS)}.",
        ),
    ] = None,
    families: Annotated[
        list[str] | None,
        typer.Option("--family", metavar="NAME", help=f"Repeatable. Default: {', '.join(DEFAULT_FAMILIES)}."),
    ] = None,
    labelled: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Score on the CSV files here, whose column `class` is the true group."
        ),
    ] = None,
    distribution: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The distribution of each group. Default: selected from the data."),
    ] = None,
    replicates: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Samples of each family. Default: 25.")
    ] = None,
    settings: shared.FitSettings = None,
    seed: shared.Seed = None,
    cores: shared.Cores = None,
    out: shared.OutputOption = None,
    profile: shared.Profile = None,
) -> None:
    """Measure how often each method finds a known K.

    The data are simulated, or your own labelled files.
    """
    parameters = dict(locals())

    from mixcount.config import Config, get_default_config_file, load_config
    from mixcount.execution.output_directory import OutputDirectory
    from mixcount.execution.snakemake.launcher import launch_snakemake
    from mixcount.study.planning import plan_study
    from mixcount.validation import validate_model

    values = load_config(get_default_config_file()).model_dump()
    values |= shared.get_explicit_options(parameters, ("seed", "out"))
    values["study"] |= shared.get_explicit_options(parameters, ("methods", "replicates", "distribution"))
    if families or labelled:
        values["study"] |= {"families": families or None, "labelled": labelled}
    for name, option, value in map(shared.split_fit_setting, settings or ()):
        values["study"]["options"].setdefault(name, {})[option] = value
    config = validate_model(Config, values, "Options")

    with OutputDirectory(config.out).acquire_lock():
        with show_spinner("Checking the backends"):
            study_directory = plan_study(config)
        missing_files = [file for file in study_directory.list_outcome_files() if not file.exists()]
        if missing_files:
            batches = {f"batch {number}": file for number, file in enumerate(missing_files, start=1)}
            with show_progress(batches) as progress:
                core_count = cores if profile else cores or shared.get_cpu_count()
                launch_snakemake("study_batches", config, core_count, progress, profile)

        from mixcount.study.table import write_study_tables

        raise typer.Exit(write_study_tables(study_directory))
