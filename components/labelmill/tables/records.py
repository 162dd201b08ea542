"""JSON Lines, or one JSON document: a list of objects, or a WRENCH split."""

import contextlib
import functools
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa

from labelmill.tables.names import header
from labelmill.tables.shapes import Shape
from labelmill_serving import InputError

log = logging.getLogger(__name__)
BATCH_ROWS = 65_536
BATCH_CHARACTERS = 8 << 20
ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})")
Record = dict[str, Any]
_parse = functools.partial(json.loads, parse_int=str, parse_float=str, parse_constant=str)


def read_json(text: IO[str], name: str, may_be_document: bool, declared: Iterable[str]) -> Iterator[pa.Table]:
    """The rows are read twice, first for their shape, so that every batch has the same columns and types."""
    document = _document(text) if may_be_document else None
    shapes: dict[str, Shape] = {}
    for rows in _batches(text, name, document):
        for key in dict.fromkeys(key for row in rows for key in row):
            shapes.setdefault(key, Shape()).add([row.get(key) for row in rows])
    keys = list(shapes)
    kept = {column: keys[position] for position, column in header(keys, name).items()}
    _expect_declared_fields({column: shapes[key] for column, key in kept.items()}, declared)
    _warn_of_half_characters(text, name)
    for rows in _batches(text, name, document):
        yield pa.table({column: shapes[key].array([row.get(key) for row in rows]) for column, key in kept.items()})


def _expect_declared_fields(shapes: dict[str, Shape], declared: Iterable[str]) -> None:
    """JSON cannot tell a field that no row fills from one that is not there."""
    by_folded_name = {column.casefold(): shape for column, shape in shapes.items()}
    folded = {column.casefold() for column in declared}
    for column in declared:
        top, *fields = column.split(".")
        if top.casefold() in by_folded_name.keys() - folded and column.casefold() not in by_folded_name:
            by_folded_name[top.casefold()].expect(fields)


def _batches(text: IO[str], name: str, document: list[Record] | None) -> Iterator[list[Record]]:
    if document:
        for start in range(0, len(document), BATCH_ROWS):
            yield document[start : start + BATCH_ROWS]
        return
    text.seek(0)
    numbers = itertools.count(1)
    while lines := text.readlines(BATCH_CHARACTERS):
        yield [_row(line, number, name) for line, number in zip(lines, numbers, strict=False) if line.strip()]


def _row(line: str, number: int, name: str) -> Record:
    row = _parse_or_none(line)
    if not isinstance(row, dict):
        raise InputError(
            f"{name}, line {number}: expected one JSON object, got {line.strip()[:60]!r}. "
            "Write one whole object on each line, or a .json file that is one list of objects."
        )
    return row


def _document(text: IO[str]) -> list[Record] | None:
    """The rows, unless the file is JSON Lines, as Spark's .json files are."""
    first = text.readline()
    document = _parse_or_none(first)
    if document is None:
        document = _parse_or_none(first + text.read())
    elif any(line.strip() for line in text):
        return None
    if isinstance(document, list) and document and all(isinstance(row, dict) for row in document):
        return document
    if isinstance(document, dict) and document and all(map(_is_wrench_row, document.values())):
        return list(itertools.starmap(_wrench_row, document.items()))
    return None


def _is_wrench_row(row: object) -> bool:
    return isinstance(row, dict) and isinstance(row.get("weak_labels"), list)


def _wrench_row(key: str, row: Record) -> Record:
    """WRENCH keys its rows by id, with the features under "data" and the votes under "weak_labels"."""
    votes = {f"rule_{number}": vote for number, vote in enumerate(row.pop("weak_labels"))}
    features = row.pop("data") if isinstance(row.get("data"), dict) else {}
    return {"id": key, **features, **row, **votes}


def _parse_or_none(text: str) -> Any:
    with contextlib.suppress(json.JSONDecodeError, RecursionError):
        return _parse(_without_half_characters(text))
    return None


def _without_half_characters(text: str) -> str:
    """JavaScript can cut an emoji in two, and half of one is not Unicode."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], text)


def _warn_of_half_characters(text: IO[str], name: str) -> None:
    text.seek(0)
    numbers = [number for number, line in enumerate(text, 1) if _without_half_characters(line) != line]
    if numbers:
        message = "%s: %d of its lines, first line %d, hold half of a character such as an emoji. It is read as U+FFFD."
        log.warning(message, name, len(numbers), numbers[0])
