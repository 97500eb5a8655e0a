"""Read a backend's declarations, in this process or in a subprocess that isolates a crash or hang on import."""

import json
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from mixcount.backends.failures import classify_exception
from mixcount.backends.fingerprint import (
    FIT_CODE,
    compute_backend_digest,
    compute_digest,
    compute_environment_digest,
    compute_library_digest,
)
from mixcount.backends.loading import get_installed_version, load_backend
from mixcount.errors import MixcountError
from mixcount.interface.declaration import About
from mixcount.processes import build_module_command, describe_exit_code, start_supervised_process
from mixcount.storage.files import write_text
from mixcount.storage.schema import Record, Status

MAX_IMPORT_TIMEOUT_SECONDS = 60.0
MIN_IMPORT_TIMEOUT_SECONDS = 15.0  # even if the fit's timeout is shorter, since many imports run at once
SHARED_PACKAGES = ("numpy", "scipy", "numba")  # every fit depends on their versions


class OptionDescription(Record):
    """One of a backend's options."""

    name: str
    default: str  # as JSON
    description: str


class BackendDescription(Record):
    """A backend's declarations, and whether it can run on this machine with the given options."""

    status: Status = "ok"
    reason: str | None = None
    about: About | None = None
    options: list[OptionDescription] = Field(default=[])
    option_error: str | None = None
    versions: dict[str, str] = Field(default={})
    has_external_check: bool = False  # it checks for software outside Python, such as R


def describe_in_process(
    name: str, options: dict[str, Any], check_external: bool = False
) -> BackendDescription:
    """Return the description of backend `name`. An exception sets `status`, and leaves later fields at default."""
    fields: dict[str, Any] = {}
    try:
        backend = load_backend(name)
        fields["about"] = backend.about
        fields["has_external_check"] = backend.has_external_check
        fields["options"] = [
            OptionDescription(
                name=key,
                default=json.dumps(field.get_default(call_default_factory=True), default=str),
                description=field.description or "",
            )
            for key, field in backend.options.model_fields.items()
        ]
        try:
            backend.parse_options(options)
        except MixcountError as error:
            fields["option_error"] = str(error)
        versions = {package: get_installed_version(package) for package in SHARED_PACKAGES}
        fields["versions"] = versions | backend.get_versions() | (backend.check() if check_external else {})
    except Exception as error:
        fields["status"], fields["reason"] = classify_exception(error)
    return BackendDescription(**fields)


def describe_in_subprocess(
    name: str, options: dict[str, Any], timeout: float = MAX_IMPORT_TIMEOUT_SECONDS
) -> BackendDescription:
    """Return the description of backend `name`, with its external software, from a subprocess."""
    with tempfile.TemporaryDirectory() as directory:
        output_file = Path(directory) / "description.json"
        command = [
            *build_module_command("mixcount.backends.probe"),
            name,
            json.dumps(options),
            str(output_file),
        ]
        with start_supervised_process(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            try:
                exit_code = child.wait(timeout)
            except subprocess.TimeoutExpired:
                return BackendDescription(
                    status="timeout", reason=f"Importing it took more than {timeout:g} s."
                )
        if output_file.exists():
            return BackendDescription.model_validate_json(output_file.read_bytes())
    reason = f"The process that imported it {describe_exit_code(exit_code)}."
    return BackendDescription(status="failed", reason=reason)


def describe_with_cache(
    name: str, options: dict[str, Any], cache_directory: Path, timeout: float | None = None
) -> BackendDescription:
    """Return `describe_in_subprocess`, cached only on success, since a fix need not change the cache key."""
    code_digests = (compute_backend_digest(name), compute_library_digest(FIT_CODE))
    key = compute_digest(name, options, *code_digests, compute_environment_digest())
    file = cache_directory / f"{key}.json"
    with suppress(FileNotFoundError, ValueError):
        return BackendDescription.model_validate_json(file.read_bytes())
    timeout = max(timeout or MAX_IMPORT_TIMEOUT_SECONDS, MIN_IMPORT_TIMEOUT_SECONDS)
    description = describe_in_subprocess(name, options, min(timeout, MAX_IMPORT_TIMEOUT_SECONDS))
    if description.status == "ok":
        write_text(description.model_dump_json(), file)
    return description


def compute_fit_fingerprint(name: str, options: dict[str, Any], description: BackendDescription) -> str:
    """Return a digest of everything that a fit's result depends on, except the data and the seed."""
    code_digests = (compute_backend_digest(name), compute_library_digest(FIT_CODE))
    software = (description.reason, sorted(description.versions.items()))
    return compute_digest(name, sorted(options.items()), *code_digests, software)
