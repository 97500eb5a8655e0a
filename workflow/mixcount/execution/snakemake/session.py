"""The input and resource functions of the Snakemake rules that fit and report.

The planner decides what is stale, by content. It rewrites the request file of each stale job, which makes Snakemake
run it, and the request of every other job is declared `ancient`, so that its modification time is ignored.
"""

import atexit
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from snakemake.io import ancient, local

from mixcount.config import Config
from mixcount.errors import MixcountError
from mixcount.execution.archive import ARCHIVE_MESSAGE, archive_previous_results
from mixcount.execution.manifests import FitRequest, ReportContents, StateFile
from mixcount.execution.output_directory import REPORT_FILES, OutputDirectory
from mixcount.execution.planner import ExecutionPlan, create_plan
from mixcount.execution.reporting import load_stored_contents
from mixcount.execution.snakemake.config import LAUNCHED_FROM, resolve_snakemake_config
from mixcount.execution.snakemake.internals import SnakemakeInternals
from mixcount.execution.snakemake.job_inputs import (
    create_request,
    estimate_memory_mb,
    is_batched,
    list_batch_markers,
    write_job_input,
    write_job_inputs,
)
from mixcount.execution.snakemake.jobs import PARENT_PID_VARIABLE
from mixcount.io.input_paths import list_paths
from mixcount.storage.files import make_safe_filename
from mixcount.storage.store import RECORD

JOB_STARTUP_MINUTES = 5  # added to a fit's timeout in a cluster job's time limit
FAST_FITS_PER_MINUTE = 20  # a lower bound, for a batch's time limit
SLOW_FITS_PER_MINUTE = 1


def build_job_command(module: str) -> str:
    """Return the start of a shell command that runs `module`. `exec` makes Snakemake the job's parent process.

    The interpreter and PID are passed in the environment, since Snakemake reruns a job whose command has changed.
    """
    os.environ.update({"MIXCOUNT_PYTHON": sys.executable, "MIXCOUNT_PID": str(os.getpid())})
    return f'{PARENT_PID_VARIABLE}="$MIXCOUNT_PID" exec "$MIXCOUNT_PYTHON" -P -m {module}'


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Print a `MixcountError` as one line and exit, since Snakemake would wrap any exception in a traceback."""
    try:
        yield
    except MixcountError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)


class WorkflowSession:
    """The config and the plan of one Snakemake process.

    `out` is the output directory. `declared_out` is its path as the rules declare it, without a module's `prefix`.
    """

    _sessions_by_config: ClassVar[dict[str, WorkflowSession]] = {}

    @classmethod
    def get_or_create(cls, workflow: Any, values: dict[str, Any], checkpoints: Any) -> WorkflowSession:
        """Return the one session for the config `values`. Snakemake parses a module again for each `use rule`."""
        internals = SnakemakeInternals(workflow)
        with exit_on_user_error():
            config = resolve_snakemake_config(internals, values)
        session = cls(internals, config, LAUNCHED_FROM in values, checkpoints)
        return cls._sessions_by_config.setdefault(session.config.model_dump_json(), session)

    def __init__(
        self, internals: SnakemakeInternals, config: Config, is_launched_by_cli: bool, checkpoints: Any
    ) -> None:
        self._internals = internals
        self._checkpoints = checkpoints
        self._has_lock = False
        self.declared_out = OutputDirectory(config.out)
        self.out = OutputDirectory(internals.apply_prefix(config.out))
        self.config = config.model_copy(update={"out": self.out.path})
        # `mixcount run` has already locked the directory and planned, and so has the parent of a cluster job.
        self.is_planner = internals.is_main_process and not is_launched_by_cli
        self.report_files = [self.to_rule_path(self.out.path / name) for name in REPORT_FILES]

    def list_generated_data_files(self, _: Any = None) -> list[str]:
        """Return the data files that are outputs of other rules, by relative or absolute path."""
        paths = [path for dataset in self.config.datasets.values() for path in list_paths(dataset.path)]
        names = dict.fromkeys(name for path in paths for name in (os.path.relpath(path), str(path)))
        return [local(name) for name in names if self._internals.is_rule_output(name)]

    def list_fit_outputs(self, _: Any) -> list[str]:
        """Return the record of every planned fit or, if fits are batched, the marker of every batch."""
        contents = self._plan.contents if self.is_planner else ReportContents.load(self.out.plan_file)
        if is_batched(contents.datasets):
            return [self.to_rule_path(marker) for marker in list_batch_markers(self.out)]
        return [
            self.to_rule_path(self.out.get_fit_directory(dataset.name, label) / RECORD)
            for dataset in contents.datasets
            for label in contents.list_fit_labels(dataset)
        ]

    def get_plan_input(self, _: Any) -> str:
        """Return the plan file, which is `ancient` unless the report is stale."""
        self._ensure_plan()
        return self._declare_job_input(self.out.plan_file, ReportContents)

    def list_fit_inputs(self, wildcards: Any) -> list[str]:
        """Return the request of the job for one fit. If fits are batched, that job only waits for the batches."""
        self._ensure_plan()
        file = self.out.requests / wildcards.dataset / f"{wildcards.label}.json"
        if not (self.is_planner and is_batched(self._plan.contents.datasets)):
            return [self._declare_job_input(file, FitRequest)]
        if (label := self._labels_by_wildcards.get((wildcards.dataset, wildcards.label))) is None:
            file.unlink(missing_ok=True)
            return [self.to_rule_path(file)]
        markers = self.list_fit_outputs(wildcards) if self._plan.stale_fits else []
        write_job_input(create_request(self._plan.methods[label], []), file, is_stale=bool(markers))
        return [self._declare_job_input(file, FitRequest), *markers]

    def list_batch_inputs(self, wildcards: Any) -> list[str]:
        """Return the request of a batch's job. Its name is unique, so only a missing output runs the job."""
        self._ensure_plan()
        return [ancient(self.to_rule_path(self.out.batches / f"{wildcards.batch}.request"))]

    def get_thread_count(self, _: Any, input: Any) -> int:
        """Return the backend's threads, but at most half of the cores if several fits share them.

        A job starts and compiles on one core, so two jobs at once finish sooner than one after the other.
        """
        thread_count = FitRequest.load(Path(input[0])).method.threads
        if self.is_planner and len(self._plan.stale_fits) > 1 and (cores := self._internals.local_core_count):
            return min(thread_count, max(1, cores // 2))
        return thread_count

    @staticmethod
    def get_priority(_: Any, input: Any) -> float:
        """Return a priority that starts the main fit first, and then the slowest: those with a low `max_values`."""
        method = FitRequest.load(Path(input[0])).method
        return 1.0 if method.is_fast else 1 / (method.max_values or math.inf)

    @staticmethod
    def get_memory_mb(_: Any, input: Any) -> int:
        """Return the memory that the job's largest dataset needs."""
        request = FitRequest.load(Path(input[0]))
        value_count = max((dataset.value_count for dataset in request.datasets), default=0)
        return estimate_memory_mb(request.method.memory_mb, value_count)

    @staticmethod
    def get_runtime_minutes(_: Any, input: Any) -> int:
        """Return the job's time limit: enough for one fit to reach its timeout and the others to finish."""
        request = FitRequest.load(Path(input[0]))
        timeout_minutes = (request.method.timeout or 0) / 60
        fits_per_minute = FAST_FITS_PER_MINUTE if request.method.is_fast else SLOW_FITS_PER_MINUTE
        other_fit_count = max(0, len(request.datasets) - 1)
        return math.ceil(timeout_minutes + other_fit_count / fits_per_minute) + JOB_STARTUP_MINUTES

    def write_stored_contents(self, _: Any) -> str:
        """Write the list of the stored fits that the config requests, and return its path."""
        file = self.out.state / "stored.json"
        with self.lock_job_inputs():
            load_stored_contents(self.out, self.config).save(file)
        return self.to_rule_path(file)

    def to_rule_path(self, file: Path) -> str:
        """Return the path of a file in the output directory as a rule declares it: without the module's `prefix`."""
        return str(self.declared_out.path / file.relative_to(self.out.path))

    @contextmanager
    def lock_job_inputs(self) -> Iterator[None]:
        """Lock the output directory for a block that writes input files while Snakemake builds its DAG.

        The lock lasts until the process ends. A run of only the user's targets never takes it.
        """
        with exit_on_user_error():
            if self.is_planner and not self._has_lock:
                atexit.register(self.out.acquire_lock().close)
                self._internals.disable_redundant_lock()
                self._has_lock = True
            yield
        self._internals.disable_file_cache()

    def _declare_job_input(self, file: Path, schema: type[StateFile]) -> str:
        """Return the rule's path of `file`, marked `ancient` unless its job is stale."""
        state = schema.try_load(file)
        path = self.to_rule_path(file)
        return path if state and state.requested_at else ancient(path)

    def _ensure_plan(self) -> None:
        if self.is_planner:
            _ = self._plan  # planning writes the requests

    @cached_property
    def _plan(self) -> ExecutionPlan:
        """The plan. It reads the data, so it is lazy, and waits for any rule that generates a data file."""
        if self.list_generated_data_files():
            self._checkpoints.data.get()
        with self.lock_job_inputs():
            plan = create_plan(self.config, force_refit=self._internals.is_forced("fit", "fit_batch"))
            archive = (
                None if self._internals.is_dry_run else archive_previous_results(plan.contents, self.out)
            )
            if archive:
                print(ARCHIVE_MESSAGE.format(archive), file=sys.stderr)
            write_job_inputs(plan, self.out, self._internals.max_parallel_jobs)
        return plan

    @cached_property
    def _labels_by_wildcards(self) -> dict[tuple[str, str], str]:
        """The label of each planned fit, by the directory names of its dataset and label."""
        contents = self._plan.contents
        return {
            (make_safe_filename(dataset.name), make_safe_filename(label)): label
            for dataset in contents.datasets
            for label in contents.list_fit_labels(dataset)
        }
