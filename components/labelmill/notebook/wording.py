"""The pipeline's messages speak of a config's keys. Here those are `fit`'s arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from labelmill.config.yaml_files import explained
from labelmill_serving import InputError
from labelmill_serving.columns import KINDS

COLUMN_KEYS = "|".join([*KINDS, "ignore", "text_encoder"])
DATA_KEY = re.compile(r"(?<![\w'.])data\.(classes|unvoted|id)\b")
COLUMNS_LINE = re.compile(rf"set `columns\.({COLUMN_KEYS}): \[(.+)\]`")
COLUMNS_KEY = re.compile(rf"(?<![\w'.])columns\.({COLUMN_KEYS})\b")


def in_arguments(message: str) -> str:
    """
    >>> in_arguments("If it is one, set `columns.ignore: [row]`.")
    "If it is one, pass columns={'ignore': ['row']}."
    >>> in_arguments("List 'data.id' in data.classes, or in columns.text.")
    "List 'data.id' in classes, or in columns['text']."
    """

    def as_argument(line: re.Match[str]) -> str:
        name = repr(line[2]) if line[2].isidentifier() else line[2]
        return f"pass columns={{{line[1]!r}: [{name}]}}"

    message = COLUMNS_LINE.sub(as_argument, message)
    return DATA_KEY.sub(r"\1", COLUMNS_KEY.sub(r"columns['\1']", message))


@contextmanager
def checking(argument: str) -> Iterator[None]:
    """Turns pydantic's refusal of an argument into an `InputError`."""
    try:
        yield
    except ValidationError as error:
        raise explained(Path(argument), error) from None


@contextmanager
def reworded() -> Iterator[None]:
    """An error keeps its cause, which may be the traceback of a user's function."""
    try:
        yield
    except InputError as error:
        raise InputError(in_arguments(str(error))) from error.__cause__
