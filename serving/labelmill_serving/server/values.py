"""JSON values as a model's inputs, with the same meaning that they have in a file."""

from typing import Any

import numpy as np
import orjson

from labelmill_serving.columns import Column
from labelmill_serving.columns.kind import TooLongError
from labelmill_serving.server.refusal import RefusalError, check_rows, shown

Inputs = dict[str, list[Any] | np.ndarray]


def parse_json(body: bytes) -> dict[str, Any]:
    try:
        request = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        near_error = error.doc[max(error.pos - 1, 0) : error.pos + 9]
        if near_error.lstrip(" :,[-").startswith(("NaN", "Infinity")):
            raise RefusalError(
                "the body holds NaN or Infinity, which is not JSON. Send null for a missing value."
            ) from None
        raise RefusalError(f"the body is not valid JSON: {error}.") from None
    if not isinstance(request, dict):
        raise RefusalError(f"the body must be a JSON object, got {shown(request)}.")
    return request


def clean(column: Column, values: list[Any]) -> list[Any]:
    """Check one column's values, and spell them as the model does."""
    kind = column.type
    if not kind.json_types.issuperset(map(type, values)):
        row = next(row for row, value in enumerate(values) if type(value) not in kind.json_types)
        raise RefusalError(
            f"column {column.name!r}, row {row}: expected {kind.json_expected}, got {shown(values[row])}."
        )
    try:
        return kind.clean_json(values)
    except TooLongError as error:
        raise RefusalError(f"column {column.name!r} has {error}", 413) from None


def read_rows(body: bytes, columns: list[Column]) -> Inputs:
    """The body of `POST /predict`."""
    rows = parse_json(body).get("rows")
    if not isinstance(rows, list):
        raise RefusalError(f"'rows' must be a list of objects, each from column to value; got {shown(rows)}.")
    check_rows(len(rows))
    inputs: Inputs = {}
    try:
        for column in columns:
            values = [row[column.name] for row in rows]
            inputs[column.input] = clean(column, values)
    except (KeyError, TypeError):
        _check_row_objects(rows, columns)
        raise
    return inputs


def _check_row_objects(rows: list[Any], columns: list[Column]) -> None:
    """Refuse the first row that is not an object with every column. Only a request that has failed pays for this."""
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise RefusalError(f"row {number} must be an object, got {shown(row)}.") from None
        if absent := [column.name for column in columns if column.name not in row]:
            names = ", ".join(map(repr, absent[:20]))
            raise RefusalError(f"row {number} lacks the column {names}. Send null for a missing value.") from None
