"""The commands of `mixcount`. Each imports its dependencies lazily, so that `--help` is fast."""

import typer

from mixcount.cli import backends, calibrate, fit, predict, project, run, study
from mixcount.cli.command import StrictCommand

app = typer.Typer(
    help="How many groups are in this data, and how far can you trust that number?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    run.run,
    fit.fit,
    run.report,
    predict.predict,
    backends.backends,
    project.new_backend,
    backends.check_backend,
    project.init,
    study.study,
    calibrate.calibrate,
):
    app.command(cls=StrictCommand)(command)


@app.callback(invoke_without_command=True)
def handle_global_options(
    version: bool = typer.Option(False, "--version", help="Show the version and exit."),
) -> None:
    if version:
        from importlib.metadata import version as get_version

        print(f"mixcount {get_version('mixcount')}")
        raise typer.Exit
