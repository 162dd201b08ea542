"""JSON Lines, or one JSON document: a list of objects, or a WRENCH split."""

import contextlib
import functools
import itertools
import json
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from labelmill.tables.names import header
from labelmill_serving import InputError

BATCH_ROWS = 65_536
Record = dict[str, Any]
_parse = functools.partial(json.loads, parse_int=str, parse_float=str, parse_constant=str)


def read_json(text: IO[str], name: str, may_be_document: bool) -> Iterator[pa.Table]:
    records = _document(text) if may_be_document else None
    if records is None:
        records = _lines(text, name)
    seen_keys: dict[str, None] = {}  # an ordered set
    while rows := list(itertools.islice(records, BATCH_ROWS)):
        for row in rows:
            seen_keys |= dict.fromkeys(row)
        keys = list(seen_keys)
        columns = {}
        for position, column in header(keys, name).items():
            key = keys[position]
            columns[column] = pa.array([json_cell(row.get(key)) for row in rows], pa.large_string())
        yield pa.table(columns)


def json_cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, default=str)


def _lines(text: IO[str], name: str) -> Iterator[Record]:
    text.seek(0)
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        row = _parse_or_none(line)
        if not isinstance(row, dict):
            raise InputError(
                f"{name}, line {number}: expected one JSON object, got {line.strip()[:60]!r}. "
                "Write one whole object on each line, or a .json file that is one list of objects."
            )
        yield row


def _document(text: IO[str]) -> Iterator[Record] | None:
    """The rows, unless the file is JSON Lines, as Spark's .json files are."""
    first = text.readline()
    document = _parse_or_none(first)
    if document is None:
        document = _parse_or_none(first + text.read())
    elif any(line.strip() for line in text):
        return None
    if isinstance(document, list) and document and all(isinstance(row, dict) for row in document):
        return iter(document)
    if isinstance(document, dict) and document and all(map(_is_wrench_row, document.values())):
        return itertools.starmap(_wrench_row, document.items())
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
