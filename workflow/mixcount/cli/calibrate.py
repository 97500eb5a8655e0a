"""`mixcount calibrate`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from mixcount.cli import arguments as shared
from mixcount.errors import MixcountError
from mixcount.progress import show_spinner, track_progress


def calibrate(
    directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="CSV files whose column `class` is the true group.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the model, for `--calibration`.")],
    derived: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Subsets of classes, columns and rows to draw from each file."),
    ] = 5,
    replicates: Annotated[
        int, typer.Option(min=0, metavar="N", help="Sets of 175 simulated samples to train on too.")
    ] = 8,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seed of the subsets and simulations.")] = 1,
    cores: shared.Cores = None,
) -> None:
    """Fit the verdict's model to labelled files, and cross-validate it.

    Beside FILE it writes FILE-sources.csv, which lists the files with their held-out results.
    """
    from mixcount.execution.workers import WorkerFailure, WorkerPool
    from mixcount.selection.training import TrainingTask, fit_calibration
    from mixcount.storage.files import write_csv, write_text
    from mixcount.study.cross_validation import cross_validate, format_scores
    from mixcount.study.labeled_files import find_labeled_files
    from mixcount.study.training_set import generate_training_samples, read_index

    files, index = find_labeled_files(directory)[0], read_index(directory)
    sources_file = out.with_name(f"{out.stem}-sources.csv")
    if out.is_dir() or {out.resolve(), sources_file.resolve()} & {file.resolve() for file in files}:
        raise MixcountError(
            f"--out {out} is a directory or would replace a labelled file; give another name."
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix="mixcount-") as temporary_directory,
        WorkerPool(cores or shared.get_cpu_count()) as pool,
    ):
        with show_spinner("Reading the files and simulating samples"):
            samples = list(
                generate_training_samples(
                    files, index, derived, replicates, seed, Path(temporary_directory, "log")
                )
            )
        task_by_name = {}
        with track_progress(len(samples), "Fitting") as mark_done:
            for sample, outcome in pool.run(samples):
                mark_done()
                if isinstance(outcome, TrainingTask):
                    task_by_name[sample.origin, sample.name] = outcome
                elif sample.origin == "file":
                    reason = outcome.reason if isinstance(outcome, WorkerFailure) else outcome
                    print(f"Left out {sample.name}: {reason}", file=sys.stderr)

    samples = [sample for sample in samples if (sample.origin, sample.name) in task_by_name]
    tasks = [task_by_name[sample.origin, sample.name] for sample in samples]
    has_file = any(sample.origin == "file" for sample in samples)
    if len({sample.family for sample in samples}) < 2 or not has_file:
        raise MixcountError(f"too few files in {directory} could be fitted to cross-validate a model.")
    with show_spinner("Training and cross-validating"):
        model, scores = fit_calibration(tasks, seed), cross_validate(samples, tasks, seed)
    write_text(model.to_text(), out)
    file_scores = scores[scores["origin"] == "file"].drop(columns="origin").round(3)
    write_csv(file_scores.join(index, on="name"), sources_file)
    print(
        f"Cross-validated, with no family in two folds:\n{format_scores(scores)}\nWrote {out} and {sources_file}."
    )
