"""JSON values as a model's inputs, with the same meaning that they have in a file."""

import functools
from typing import Any

import numpy as np
import orjson

from labelmill_serving.columns import MISSING, Column, category
from labelmill_serving.server.refusal import MAX_TEXT, RefusalError, check_rows, shown

Inputs = dict[str, list[Any] | np.ndarray]
_TYPES: dict[str, tuple[set[type], str]] = {
    "numeric": ({float, int, type(None)}, "a number or null"),
    "categorical": ({str, int, float, bool, type(None)}, "a string, a number, a boolean or null"),
    "text": ({str, type(None)}, "a string or null"),
}
_CACHED_LENGTH = 100
_category = functools.lru_cache(65_536, typed=True)(category)


def parse_json(body: bytes) -> dict[str, Any]:
    try:
        request = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if error.doc[max(error.pos - 1, 0) : error.pos + 9].lstrip(" :,[-").startswith(("NaN", "Infinity")):
            raise RefusalError(
                "the body holds NaN or Infinity, which is not JSON. Send null for a missing value."
            ) from None
        raise RefusalError(f"the body is not valid JSON: {error}.") from None
    if not isinstance(request, dict):
        raise RefusalError(f"the body must be a JSON object, got {shown(request)}.")
    return request


def clean(column: Column, values: list[Any]) -> list[Any]:
    """Check one column's values, and spell them as the model does."""
    allowed, expected = _TYPES[column.kind]
    if not allowed.issuperset(map(type, values)):
        row = next(row for row, value in enumerate(values) if type(value) not in allowed)
        raise RefusalError(f"column {column.name!r}, row {row}: expected {expected}, got {shown(values[row])}.")
    if column.kind == "numeric":
        return values
    if column.kind == "text":
        texts = (_within_limit(column, value or "").strip() for value in values)
        return ["" if text[:10].lower() in MISSING else text for text in texts]
    return [
        category(_within_limit(column, value))
        if type(value) is str and len(value) > _CACHED_LENGTH
        else _category(value)
        for value in values
    ]


def read_rows(body: bytes, columns: list[Column]) -> Inputs:
    """The body of `POST /predict`."""
    rows = parse_json(body).get("rows")
    if not isinstance(rows, list):
        raise RefusalError(f"'rows' must be a list of objects, each from column to value; got {shown(rows)}.")
    check_rows(len(rows))
    try:
        return {column.input: clean(column, [row[column.name] for row in rows]) for column in columns}
    except (KeyError, TypeError):
        for number, row in enumerate(rows):
            if not isinstance(row, dict):
                raise RefusalError(f"row {number} must be an object, got {shown(row)}.") from None
            if absent := [column.name for column in columns if column.name not in row]:
                names = ", ".join(map(repr, absent[:20]))
                raise RefusalError(f"row {number} lacks the column {names}. Send null for a missing value.") from None
        raise


def _within_limit(column: Column, text: str) -> str:
    if len(text) > MAX_TEXT:
        raise RefusalError(
            f"column {column.name!r} has a value of {len(text)} characters; the limit is {MAX_TEXT}.", 413
        )
    return text
