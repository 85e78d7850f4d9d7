"""The errors that a user is meant to read."""


class LanesError(Exception):
    """Says what happened, to which task or file, and what to do next. Printed without a traceback."""

    exit_code = 1


class UsageError(LanesError):
    """The command line itself is wrong."""

    exit_code = 64
