"""Convert a backend's exception to a status and a reason."""

from mixcount.errors import MixcountError, SkippedError, UnavailableError
from mixcount.storage.schema import Status

# These make the exit code non-zero, and the next run retries them.
FAILURE_STATUSES: tuple[Status, ...] = ("failed", "timeout")
MAX_REASON_LENGTH = 500  # characters of the message of an unexpected exception


def classify_exception(error: Exception) -> tuple[Status, str]:
    """Return the status of a fit that raised `error`, and the reason as one line."""
    reason = " ".join(str(error).split())
    if isinstance(error, SkippedError):
        return "skipped", reason
    if isinstance(error, UnavailableError):
        return "unavailable", reason
    if isinstance(error, MixcountError):
        return "failed", reason
    return "failed", f"{type(error).__name__}: {reason[:MAX_REASON_LENGTH]}"
