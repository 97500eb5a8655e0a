"""Errors that are shown as one line, without a traceback."""


class MixcountError(ValueError):
    """An error in the user's input. The message names the cause and the fix."""


class SkippedError(MixcountError):
    """A backend does not support this dataset."""


class UnavailableError(MixcountError):
    """A backend's software is missing: the message gives the command that installs it."""
