"""Errors that a user can put right. They are shown as a message, never as a traceback."""


class InputError(ValueError):
    """Bad input, config or stored file. The message says what came and what to do."""
