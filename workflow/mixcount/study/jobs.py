"""The commands of the study's rules: `python -m mixcount.study.jobs batch REQUEST` and `... table DIRECTORY`."""

import sys
from contextlib import chdir
from pathlib import Path

from mixcount.execution.output_directory import OutputDirectory
from mixcount.execution.snakemake.jobs import exit_with_parent
from mixcount.execution.workers import WorkerFailure, WorkerPool
from mixcount.storage.files import write_text
from mixcount.study.planning import Batch, StudyDirectory
from mixcount.study.trial import Trial


def run_batch(request_file: Path) -> None:
    """Run a batch's trials in a worker process, and write their results beside `request_file`.

    A trial that crashes or times out is recorded as such, and a new worker runs the remaining trials.
    """
    batch = Batch.load(request_file)
    trial_log = request_file.absolute().with_suffix(".sample-log")
    results = []
    with request_file.with_suffix(".log").open("wb") as log, chdir(batch.project), WorkerPool(1) as pool:
        for replicate in batch.replicates:
            trial = Trial(batch, replicate, trial_log)
            [(_, result)] = pool.run([trial])
            if isinstance(result, WorkerFailure):
                result = trial.build_result((result.status, result.reason))
            results.append(result)
            if trial_log.exists():
                log.write(trial_log.read_bytes())
                trial_log.unlink()
    if any(result.record.status not in ("ok", "skipped") for result in results):
        request_file.with_suffix(".retry").touch()
    json_lines = "".join(f"{result.model_dump_json()}\n" for result in results)
    write_text(json_lines, request_file.with_suffix(".outcomes"))


if __name__ == "__main__":
    exit_with_parent()
    if sys.argv[1] == "batch":
        run_batch(Path(sys.argv[2]))
    else:
        from mixcount.study.table import write_study_tables

        sys.exit(write_study_tables(StudyDirectory(OutputDirectory(Path(sys.argv[2])))))
