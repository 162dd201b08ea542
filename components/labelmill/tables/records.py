"""JSON Lines, or one JSON document: a list of objects, or a WRENCH split."""

import contextlib
import functools
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from labelmill.tables.names import header
from labelmill.tables.shapes import Shape
from labelmill_serving import InputError

log = logging.getLogger(__name__)
BATCH_ROWS = 65_536
PRINTED = "printed"  # in place of a column's kind, it keeps lists and objects as JSON text
NEWLINE = re.compile(r"\r\n?|\n")
ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})")
Record = dict[str, Any]
_parse = functools.partial(json.loads, parse_int=str, parse_float=str, parse_constant=str)


def read_json(text: str, name: str, declared: Mapping[str, str]) -> Iterator[pa.Table]:
    """The rows are parsed twice, first for their shape, so that every batch has the same columns and types."""
    text = _without_half_characters(text, name)
    document = _document(text)
    shapes: dict[str, Shape] = {}
    for rows in _batches(document or _rows(text, name)):
        for key in dict.fromkeys(key for row in rows for key in row):
            shapes.setdefault(key, Shape()).add([row.get(key) for row in rows])
    keys = list(shapes)
    kept = {column: keys[position] for position, column in header(keys, name).items()}
    printed = {column.casefold() for column, kind in declared.items() if kind == PRINTED}
    for column, key in kept.items():
        if column.casefold() in printed:
            shapes[key].add([""])  # a column that holds any string is read as text
    _expect_declared_fields({column: shapes[key] for column, key in kept.items()}, declared)
    for rows in _batches(document or _rows(text, name)):
        yield pa.table({column: shapes[key].array([row.get(key) for row in rows]) for column, key in kept.items()})


def _expect_declared_fields(shapes: dict[str, Shape], declared: Iterable[str]) -> None:
    """JSON cannot tell a field that no row fills from one that is not there."""
    by_folded_name = {column.casefold(): shape for column, shape in shapes.items()}
    folded = {column.casefold() for column in declared}
    for column in declared:
        top, *fields = column.split(".")
        if top.casefold() in by_folded_name.keys() - folded and column.casefold() not in by_folded_name:
            by_folded_name[top.casefold()].expect(fields)


def _batches(rows: Iterable[Record]) -> Iterator[list[Record]]:
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, BATCH_ROWS)):
        yield batch


def _rows(text: str, name: str) -> Iterator[Record]:
    for number, line in enumerate(NEWLINE.split(text), 1):
        row = _parse_or_none(line)
        if isinstance(row, dict):
            yield row
        elif line.strip():
            raise InputError(
                f"{name}, line {number}: expected one JSON object, got {line.strip()[:60]!r}. "
                "Write one whole object on each line, or a .json file that is one list of objects."
            )


def _document(text: str) -> list[Record] | None:
    """The rows, unless the file is JSON Lines, as Spark's .json files are."""
    document = _parse_or_none(text)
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
        return _parse(text)
    return None


def _without_half_characters(text: str, name: str) -> str:
    """JavaScript can cut an emoji in two, and half of one is not Unicode."""
    halves = [escape.start() for escape in ESCAPE.finditer(text) if escape["half"]]
    if not halves:
        return text
    message = "%s, line %d: half of a character such as an emoji is read as U+FFFD. The file has %d of them."
    log.warning(message, name, text.count("\n", 0, halves[0]) + 1, len(halves))
    return ESCAPE.sub(lambda escape: r"\ufffd" if escape["half"] else escape[0], text)
