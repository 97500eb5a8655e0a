"""The input and resource functions of the study's Snakemake rules."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

from mixcount.execution.snakemake.job_inputs import estimate_memory_mb
from mixcount.execution.snakemake.session import JOB_STARTUP_MINUTES, WorkflowSession
from mixcount.study.design import FAMILIES
from mixcount.study.planning import BATCH_SIZE, Batch, StudyDirectory, plan_study

BASE_MEMORY_MB = 2000
MIN_BYTES_PER_VALUE = 2  # in a CSV file: one digit and a separator


class StudySession:
    """The study that the config of `session` describes. It is planned when a target first needs it."""

    def __init__(self, session: WorkflowSession) -> None:
        self._session = session

    def list_outcome_files(self, _: Any) -> list[str]:
        """Return the output file of every batch."""
        return [self._session.to_rule_path(file) for file in self._planned_study.list_outcome_files()]

    def get_runtime_minutes(self, _: Any) -> int:
        """Return the time limit of a batch's job: enough for each sample to reach its timeout."""
        return math.ceil(BATCH_SIZE * self._session.config.study.timeout / 60) + JOB_STARTUP_MINUTES

    @staticmethod
    def get_memory_mb(_: Any, input: Any) -> int:
        """Return the memory of a batch's job, from an upper bound on the size of its samples."""
        batch = Batch.load(Path(input.request))
        if family := FAMILIES.get(batch.family):
            value_count = max(family.row_counts) * max(family.column_counts)
        else:
            max_file_size = max(Path(str(file)).stat().st_size for file in batch.replicates)
            value_count = max_file_size // MIN_BYTES_PER_VALUE
        return estimate_memory_mb(BASE_MEMORY_MB, value_count)

    @cached_property
    def _planned_study(self) -> StudyDirectory:
        if self._session.is_planner:
            with self._session.lock_job_inputs():
                plan_study(self._session.config)
        return StudyDirectory(self._session.out)
