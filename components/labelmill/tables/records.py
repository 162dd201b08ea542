"""JSON Lines, or one JSON document: a list of objects, or a WRENCH split."""

import contextlib
import functools
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

import pyarrow as pa

from labelmill.tables.batches import in_batches
from labelmill.tables.names import header
from labelmill.tables.shapes import Shape
from labelmill_serving import InputError

log = logging.getLogger(__name__)
PARSED_SIZE = 4  # what a character counts for in a batch's size, since parsed rows are far larger than their text
PRINTED = "printed"  # in place of a column's kind, it keeps lists and objects as JSON text
ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})")
Record = dict[str, Any]
_parse = functools.partial(json.loads, parse_int=str, parse_float=str, parse_constant=str)


def read_json(text: TextIO, name: str, declared: Mapping[str, str]) -> Iterator[pa.Table]:
    """The rows are parsed twice, first for their shape, so that every batch has the same columns and types."""
    _warn_of_half_characters(text, name)
    document = _document(text)

    def batches() -> Iterator[list[Record]]:
        return in_batches(document, size=len) if document else _line_batches(text, name)

    shapes: dict[str, Shape] = {}
    for rows in batches():
        for key in dict.fromkeys(key for row in rows for key in row):
            shapes.setdefault(key, Shape()).add([row.get(key) for row in rows])
    keys = list(shapes)
    kept = {column: keys[position] for position, column in header(keys, name).items()}
    printed = {column.casefold() for column, kind in declared.items() if kind == PRINTED}
    for column, key in kept.items():
        if column.casefold() in printed:
            shapes[key].add([""])  # a column that holds any string is read as text
    _expect_declared_fields({column: shapes[key] for column, key in kept.items()}, declared)
    for rows in batches():
        yield pa.table({column: shapes[key].array([row.get(key) for row in rows]) for column, key in kept.items()})


def _expect_declared_fields(shapes: dict[str, Shape], declared: Iterable[str]) -> None:
    """JSON cannot tell a field that no row fills from one that is not there."""
    by_folded_name = {column.casefold(): shape for column, shape in shapes.items()}
    folded = {column.casefold() for column in declared}
    for column in declared:
        top, *fields = column.split(".")
        if top.casefold() in by_folded_name.keys() - folded and column.casefold() not in by_folded_name:
            by_folded_name[top.casefold()].expect(fields)


def _line_batches(text: TextIO, name: str) -> Iterator[list[Record]]:
    text.seek(0)
    for lines in in_batches(enumerate(text, 1), size=lambda numbered: PARSED_SIZE * len(numbered[1])):
        yield [_row(line, number, name) for number, line in lines if line.strip()]


def _row(line: str, number: int, name: str) -> Record:
    row = _parse_or_none(line)
    if not isinstance(row, dict):
        raise InputError(
            f"{name}, line {number}: expected one JSON object, got {line.strip()[:60]!r}. "
            "Write one whole object on each line, or a .json file that is one list of objects."
        )
    return row


def _document(text: TextIO) -> list[Record] | None:
    """The rows, unless the file is JSON Lines, as Spark's .json files are."""
    text.seek(0)
    lines = filter(str.strip, text)
    first_line = next(lines)
    if next(lines, None) and isinstance(_parse_or_none(first_line), dict):
        return None
    text.seek(0)
    document = _parse_or_none(text.read())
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
    if "\\u" in text:
        text = ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], text)
    with contextlib.suppress(json.JSONDecodeError, RecursionError):
        return _parse(text)
    return None


def _warn_of_half_characters(text: TextIO, name: str) -> None:
    """JavaScript can cut an emoji in two, and half of one is not Unicode."""
    escaped = ((number, line) for number, line in enumerate(text, 1) if "\\u" in line)
    halves = (number for number, line in escaped for escape in ESCAPE.finditer(line) if escape["half"])
    if first := next(halves, None):
        message = "%s, line %d: half of a character such as an emoji is read as U+FFFD. The file has %d of them."
        log.warning(message, name, first, 1 + sum(1 for _ in halves))
