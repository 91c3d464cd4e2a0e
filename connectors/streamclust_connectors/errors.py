"""Failures that the user can put right. Each message is one line, with the cause and the place."""


class ExpectedError(Exception):
    """A command reports this in one line and exits with `exit_code`, without a traceback."""

    exit_code = 1


class InputError(ExpectedError):
    """A file cannot be read at all, or not without guessing."""
