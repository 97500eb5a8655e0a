"""The entry point of the rules' jobs: `python -m mixcount.execution.snakemake.jobs JOB DIRECTORY ARGUMENT...`."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from mixcount.errors import MixcountError
from mixcount.execution.workers import WorkerPool
from mixcount.processes import set_stdout_utf8

PARENT_PID_VARIABLE = "MIXCOUNT_SNAKEMAKE_PID"
PARENT_POLL_SECONDS = 0.1


# Each job starts its pool before it imports what it needs, so that the two processes import at the same time.


def run_fit_request(directory: Path, request_file: str, cores: str) -> int:
    """Run the fits of a `FitRequest`. Return 0 even if some fail, so that Snakemake still builds the report."""
    with WorkerPool(int(cores)) as workers:
        from mixcount.execution.manifests import FitRequest
        from mixcount.execution.output_directory import OutputDirectory, lock_file
        from mixcount.execution.planner import FitTask
        from mixcount.execution.runner import run_fits

        request = FitRequest.load(Path(request_file))
        output = OutputDirectory(directory.absolute())
        # A cluster job of a run that was killed may still be running the same fits.
        with lock_file(Path(request_file).with_suffix(".lock"), wait=True):
            os.chdir(request.project)
            run_fits([FitTask(dataset, request.method) for dataset in request.datasets], output, workers)
    return 0


def run_report(directory: Path, cores: str, contents_file: str | None = None) -> int:
    """Build the report of the stored fits that `contents_file` lists, or else of the planned fits. Return 0."""
    with WorkerPool(int(cores)) as workers:
        from mixcount.execution.manifests import ReportContents
        from mixcount.execution.output_directory import OutputDirectory
        from mixcount.execution.reporting import (
            build_report,
            commit_planned_datasets,
            prepare_report_in_background,
        )

        output = OutputDirectory(directory)
        with prepare_report_in_background():
            if contents_file:
                contents = ReportContents.load(Path(contents_file))
            else:
                contents = commit_planned_datasets(output, workers)
            build_report(contents, output, workers)
    return 0


def print_answer(directory: Path) -> int:
    """Print the verdicts, and return 1 if a fit failed."""
    from mixcount.execution.output_directory import OutputDirectory
    from mixcount.execution.reporting import print_summary

    return print_summary(OutputDirectory(directory))


def exit_with_parent() -> None:
    """Start a thread that ends this process when Snakemake dies, since Snakemake leaves its jobs running if killed."""

    def watch_parent(parent_pid: int) -> None:
        while os.getppid() == parent_pid:
            time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # exit on Ctrl-C without a traceback
    if PARENT_PID_VARIABLE in os.environ:
        parent_pid = int(os.environ.pop(PARENT_PID_VARIABLE))
        threading.Thread(target=watch_parent, args=[parent_pid], daemon=True).start()


JOBS: dict[str, Callable[..., int]] = {
    "fit": run_fit_request,
    "report": run_report,
    "answer": print_answer,
}

if __name__ == "__main__":
    exit_with_parent()
    set_stdout_utf8()
    _, job_name, directory, *arguments = sys.argv
    try:
        sys.exit(JOBS[job_name](Path(directory), *arguments))
    except MixcountError as error:
        sys.exit(f"Error: {error}")
