"""Archive the results of other data before a run replaces them."""

import shutil
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from mixcount.execution.manifests import ReportContents
from mixcount.execution.output_directory import REPORT_FILES, OutputDirectory, link_or_copy
from mixcount.execution.state_recovery import restore_state
from mixcount.execution.verdict_store import VERDICT_FILES
from mixcount.storage.files import make_safe_filename, write_text
from mixcount.storage.store import StoredFileError, get_fits_directory

ARCHIVE_MESSAGE = "The earlier report is archived, with its figures, tables and fits, in {}"


def archive_previous_results(planned: ReportContents, output: OutputDirectory) -> Path | None:
    """Copy the current results to a new directory in earlier/, and return it.

    Return None, and copy nothing, if `planned` includes every dataset of the current report.
    """
    with suppress(StoredFileError):  # the run replaces a damaged summary
        restore_state(output)
    current = ReportContents.try_load(output.contents_file)
    if current is None or current.get_dataset_identities() <= planned.get_dataset_identities():
        return None
    if output.archive_name_file.exists():  # a run archived these results, and ended before its report
        archive = output.path / "earlier" / output.archive_name_file.read_text("utf-8")
        if archive.exists():
            return archive

    staging = OutputDirectory(output.state / "archiving")
    shutil.rmtree(staging.path, ignore_errors=True)
    for file in _list_result_files(current, output):
        link_or_copy(file, staging.path / file.relative_to(output.path))
    current.save(staging.plan_file)
    staging.reserve_names()

    archive = _choose_archive_path(current, output)
    archive.parent.mkdir(exist_ok=True)
    staging.path.rename(archive)
    write_text(archive.name, output.archive_name_file)
    return archive


def _list_result_files(contents: ReportContents, output: OutputDirectory) -> list[Path]:
    """Return the existing files of the report, and of the datasets, verdicts and fits in `contents`."""
    files = [output.path / name for name in REPORT_FILES]
    files += [*output.path.glob("figures/*"), output.contents_file]
    for dataset in contents.datasets:
        files += [output.get_dataset_file(dataset.name, suffix) for suffix in (".npz", ".json")]
        files += [get_fits_directory(output.path, dataset.name) / name for name in VERDICT_FILES]
        for label in contents.list_fit_labels(dataset):
            files += output.get_fit_directory(dataset.name, label).glob("*")
    return [file for file in files if file.is_file()]


def _choose_archive_path(contents: ReportContents, output: OutputDirectory) -> Path:
    """Return an unused path earlier/TIMESTAMP-ENTRY[-NUMBER], with the time of the report."""
    timestamp = datetime.fromtimestamp(output.contents_file.stat().st_mtime)
    stem = f"{timestamp:%Y-%m-%d-%H%M%S}-{make_safe_filename(contents.datasets[0].entry)}"
    paths = (output.path / "earlier" / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in paths if not path.exists())
