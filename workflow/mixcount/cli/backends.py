"""`mixcount backends` and `mixcount check-backend`."""

import subprocess
from typing import TYPE_CHECKING, Annotated

import typer

from mixcount.cli import arguments as shared
from mixcount.errors import MixcountError
from mixcount.progress import show_spinner

if TYPE_CHECKING:
    from mixcount.backends.description import BackendDescription


def backends() -> None:
    """List the backends and their options.

    Also says what each one counts, and whether it can run here.
    """
    from concurrent.futures import ThreadPoolExecutor

    from mixcount.backends.description import describe_in_subprocess
    from mixcount.backends.discovery import discover_backends

    with show_spinner("Checking the backends"), ThreadPoolExecutor() as pool:
        entries = pool.map(
            lambda name: _format_backend_entry(name, describe_in_subprocess(name, {})), discover_backends()
        )
        text = "\n\n".join(entries)
    print(text)


def check_backend(
    name: Annotated[str, typer.Argument(help="The backend to check.")],
    cores: shared.Cores = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Time limit of the checks.")] = 1800,
) -> None:
    """Run the conformance checks on a backend."""
    from mixcount.backends.discovery import get_backend_file
    from mixcount.processes import build_module_command, describe_exit_code, start_supervised_process

    get_backend_file(name)
    with start_supervised_process(
        [*build_module_command("mixcount.cli.checks"), name, str(cores or shared.get_cpu_count())]
    ) as process:
        try:
            exit_code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise MixcountError(f"{name} did not finish the checks within {timeout:g} s.") from None
    if exit_code < 0:
        raise MixcountError(f"The process that checked {name} {describe_exit_code(exit_code)}.")
    raise typer.Exit(exit_code)


def _format_backend_entry(name: str, description: BackendDescription) -> str:
    """Return the lines that `mixcount backends` prints for one backend."""
    from mixcount.backends.cross_checks import describe_run_conditions
    from mixcount.backends.discovery import is_built_in
    from mixcount.interface.declaration import COUNTS_DESCRIPTIONS

    about = description.about
    status = "available" if description.status == "ok" else f"{description.status}. {description.reason}"
    lines = [f"{name}: {about.title}" if about else name, f"  status   {status}"]
    if about:
        lines.append(f"  counts   {about.counts}: {COUNTS_DESCRIPTIONS[about.counts]}")
        lines.append(f"  takes    {', '.join(['one column of exact values', *sorted(about.takes)])}")
        lines.append(
            f"  runs     {describe_run_conditions(about.cross_check if is_built_in(name) else None)}"
        )
        lines.append("  options")
    settings = {f"{option.name}={option.default}": option.description for option in description.options}
    width = max(map(len, settings), default=0)
    return "\n".join(
        lines + [f"    {setting:{width}}  {text}".rstrip() for setting, text in settings.items()]
    )
