"""The output directory: its layout, which of its files mixcount may replace, and its lock."""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mixcount.errors import MixcountError
from mixcount.processes import require_posix
from mixcount.storage.files import write_atomically, write_text
from mixcount.storage.migrations import OUTPUT_NAMES_0_1, is_summary_of_version_0_1
from mixcount.storage.store import SUMMARY, get_dataset_path, get_fit_directory

TABLES = (
    "groups.csv",
    "memberships.csv",
    "cutoffs.csv",
    "shares.csv",
    "coefficients.csv",
    "criteria.csv",
    "covariates.csv",
    "outcomes.csv",
    "samples.csv",
    "fit_indices.csv",
)
REPORT_FILES = ("report.html", "summary.json", "summary.csv", *TABLES)
RESULT_DIRECTORIES = ("figures", "fits", "datasets", "earlier")
RESERVED_NAMES = (*REPORT_FILES, *RESULT_DIRECTORIES)
STATE_DIRECTORIES = (".mixcount", ".snakemake")
LOCK_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL)


@dataclass(frozen=True)
class OutputDirectory:
    """The results are in `path`, and the workflow's internal files in the hidden subdirectory `state`."""

    path: Path

    @property
    def state(self) -> Path:
        return self.path / ".mixcount"

    @property
    def plan_file(self) -> Path:
        """The `ReportContents` that the latest run planned."""
        return self.state / "plan.json"

    @property
    def report_manifest_file(self) -> Path:
        """The `ReportManifest` of the current report."""
        return self.state / "reported"

    @property
    def contents_file(self) -> Path:
        """The `ReportContents` of the current report."""
        return self.state / "contents.json"

    @property
    def archive_name_file(self) -> Path:
        """The file that names the directory in earlier/ to which the current report has been copied."""
        return self.state / "kept"

    @property
    def logs(self) -> Path:
        """The directory of the logs of jobs other than fits."""
        return self.state / "logs"

    @property
    def requests(self) -> Path:
        """The directory of the input files of Snakemake's single-fit jobs."""
        return self.state / "requests"

    @property
    def batches(self) -> Path:
        """The directory of the input files and completion markers of Snakemake's batch jobs."""
        return self.state / "batches"

    def get_fit_directory(self, dataset: str, label: str) -> Path:
        return get_fit_directory(self.path, dataset, label)

    def get_dataset_file(self, name: str, suffix: str) -> Path:
        return get_dataset_path(self.path, name, suffix)

    def require_fits(self) -> None:
        """Raise a `MixcountError` unless the directory has a plan or a summary."""
        if not (self.plan_file.exists() or (self.path / SUMMARY).exists()):
            raise MixcountError(
                f"There are no stored fits in {self.path}, or its {SUMMARY} is missing: run `mixcount run` first."
            )

    def acquire_lock(self) -> IO[str]:
        """Return a stream that locks the directory until it is closed or this process ends.

        Raise a `MixcountError` if the directory is locked or read-only, or a run would overwrite the user's files.
        """
        require_posix()
        if existing_names := [name for name in RESERVED_NAMES if os.path.lexists(self.path / name)]:
            managed_names = self._get_managed_names()
            if conflicts := [name for name in existing_names if name not in managed_names]:
                raise MixcountError(
                    f"{self.path} contains {', '.join(conflicts)}, which mixcount did not write: "
                    "choose another --out, or `out` in the config."
                )
        self._check_symlinks()
        try:
            self.state.mkdir(parents=True, exist_ok=True)
            return lock_file(self.state / "lock", wait=False)
        except BlockingIOError:
            raise MixcountError(
                f"Another run is writing in {self.path}: wait for it to end, or choose another --out."
            ) from None
        except OSError as error:
            raise MixcountError(
                f"Cannot write in {self.path} ({error.strerror}): choose another --out."
            ) from None

    def reserve_names(self) -> None:
        """Record that mixcount manages every entry of this directory that has one of `RESERVED_NAMES`."""
        write_text("\n".join(RESERVED_NAMES), self.state / "names")

    def _get_managed_names(self) -> tuple[str, ...]:
        """Return the names that mixcount may replace here, which depend on the version that wrote the results."""
        if (self.state / "names").exists():
            return RESERVED_NAMES
        if self.plan_file.exists():
            return OUTPUT_NAMES_0_1
        # Any of these errors means that mixcount did not write the summary.
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            summary = json.loads((self.path / SUMMARY).read_bytes())
            return OUTPUT_NAMES_0_1 if is_summary_of_version_0_1(summary) else RESERVED_NAMES
        return ()

    def _check_symlinks(self) -> None:
        """Ensure that no write or deletion can follow a symbolic link out of this directory.

        A link inside a state directory is deleted. A link that replaces a directory is an error. A link to a single
        result file is harmless, since files are replaced and never modified in place.
        """
        for name in (*STATE_DIRECTORIES, *RESULT_DIRECTORIES, "study"):
            directory = self.path / name
            if name == ".snakemake" and self.path.resolve() == Path.cwd():
                continue  # it belongs to the user's workflow
            for link in [directory] if directory.is_symlink() else list(_find_symlinks(directory)):
                if name in STATE_DIRECTORIES and link != directory:
                    link.unlink()
                elif link == directory or link.is_dir():
                    raise MixcountError(
                        f"{link} is a symbolic link, and mixcount never writes through one: remove it, or "
                        "give its target as --out."
                    )


def _find_symlinks(directory: Path | str) -> Iterator[Path]:
    """Yield the symbolic links under `directory`, without following any."""
    try:
        entries = list(os.scandir(directory))
    except FileNotFoundError, NotADirectoryError:
        return
    for entry in entries:
        if entry.is_symlink():
            yield Path(entry.path)
        elif entry.is_dir():
            yield from _find_symlinks(entry.path)


def lock_file(file: Path, wait: bool) -> IO[str]:
    """Return a stream that locks `file` until it is closed. On a file system without locks, it locks nothing."""
    import fcntl

    stream = file.open("a")  # NFS locks only a file that is open for writing
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        if error.errno not in LOCK_UNSUPPORTED_ERRNOS:
            stream.close()
            raise
    return stream


def link_or_copy(source: Path, target: Path) -> None:
    """Hard-link `source` to `target`, or else copy it. A link is safe, since no file is modified in place."""
    with write_atomically(target) as temporary:
        try:
            os.link(source, temporary)
        except OSError:
            shutil.copyfile(source, temporary)


def remove_temporary_files(*directories: Path) -> None:
    """Delete the temporary files that an interrupted `write_atomically` left in `directories`."""
    for directory in directories:
        for file in directory.glob(".tmp-" + "[0-9a-f]" * 12 + "*"):
            file.unlink(missing_ok=True)
