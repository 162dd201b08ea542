"""Errors that a user can put right. They are shown as a message, never as a traceback."""


class InputError(ValueError):
    """Bad input, config or stored file. The message says what came and what to do.

    >>> str(InputError("votes.csv has no id column. Add one."))
    'votes.csv has no id column. Add one.'
    """


class DamagedError(InputError):
    """A stored file is not what was written."""
