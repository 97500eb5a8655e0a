"""Run Snakemake on the shipped Snakefile, from any working directory."""

import json
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mixcount.config import Config
from mixcount.errors import MixcountError
from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.snakemake.config import LAUNCHED_FROM
from mixcount.paths import ROOT
from mixcount.processes import build_module_command, signal_group, start_supervised_process
from mixcount.storage.files import write_text

POLL_SECONDS = 0.1
CANCEL_TIMEOUT_SECONDS = 30  # for Snakemake to cancel its cluster jobs


def launch_snakemake(
    target: str,
    config: Config,
    cores: int | None,
    on_poll: Callable[[], None] = lambda: None,
    profile: str | None = None,
) -> None:
    """Build `target`, calling `on_poll` periodically. The caller holds the lock on the output directory.

    That is Snakemake's working directory, so it writes nothing elsewhere and never parses the directory's name.
    """
    output = OutputDirectory(config.out.absolute())
    config_file = output.state / "config.json"
    log_file = output.state / "snakemake.log"
    values = config.model_dump(mode="json") | {"out": ".", LAUNCHED_FROM: str(Path.cwd())}
    write_text(json.dumps(values), config_file)
    command = [*build_module_command("snakemake"), target, "--snakefile", str(ROOT / "Snakefile")]
    command += ["--configfile", str(config_file), "--workflow-profile", str(ROOT / "profiles" / "default")]
    command += ["--nolock"]  # the caller's lock covers the working directory, and ends with the process
    command += ["--cores", str(cores)] if cores else []
    command += ["--profile", str(find_profile(profile))] if profile else []
    # The user's default profile is meant for other workflows, and could submit this one to a cluster.
    environment = {name: value for name, value in os.environ.items() if name != "SNAKEMAKE_PROFILE"}
    with (
        log_file.open("w") as log,
        start_supervised_process(
            command, stdout=log, stderr=log, cwd=output.path, env=environment
        ) as snakemake,
    ):
        try:
            while not _wait_for_exit(snakemake, POLL_SECONDS):
                on_poll()
        except KeyboardInterrupt:
            with suppress(ProcessLookupError):
                signal_group(os.getpgid(snakemake.pid), signal.SIGINT)
            _wait_for_exit(snakemake, CANCEL_TIMEOUT_SECONDS)
            raise
    on_poll()
    if snakemake.returncode:
        raise MixcountError(f"Snakemake could not finish; its log is {log_file}")


def find_profile(name: str) -> Path:
    """Return a Snakemake profile's directory. `name` is a path, or is in the project's or the shipped profiles/."""
    for directory in (Path(name), Path("profiles") / name, ROOT / "profiles" / name):
        if any(directory.glob("config*.yaml")) or any(directory.glob("profile*.yaml")):
            return directory.absolute()
    raise MixcountError(
        f"There is no profile {name!r}: give `slurm`, or a directory that contains a config.yaml."
    )


def _wait_for_exit(process: subprocess.Popen[bytes], timeout: float) -> bool:
    """Return whether `process` exits within `timeout` seconds."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout)
    return process.returncode is not None
