"""JSON values as a model's inputs, with the same meaning that they have in a file."""

import itertools
import operator
from typing import Any

import numpy as np
import orjson

from labelmill_serving.columns import Column
from labelmill_serving.columns.kind import TooLongError, UnreadableError
from labelmill_serving.columns.nesting import find_value
from labelmill_serving.server.refusal import RefusalError, check_rows, shown

Inputs = dict[str, list[Any] | np.ndarray]


def count_rows(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


def concatenate(requests: list[Inputs]) -> Inputs:
    """Several requests to one model as one."""
    columns: Inputs = {}
    for name, first in requests[0].items():
        parts = list(map(operator.itemgetter(name), requests))
        is_vector = isinstance(first, np.ndarray) and first.ndim > 1
        columns[name] = np.concatenate(parts) if is_vector else list(itertools.chain.from_iterable(parts))
    return columns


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


def write_json(response: dict[str, Any]) -> bytes:
    """orjson writes arrays of numbers itself, and hands those of names to `default`."""
    return orjson.dumps(response, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)


def clean(column: Column, values: list[Any]) -> list[Any] | np.ndarray:
    """Check one column's values, and spell them as the model does."""
    kind = column.type
    try:
        if kind.json_types.issuperset(map(type, values)):
            return kind.clean_json(values)
        _check_nesting(column, values)
        return kind.feed_json(values)
    except UnreadableError as error:
        raise RefusalError(f"column {column.name!r}, row {error.position}: {error}") from None
    except TooLongError as error:
        raise RefusalError(f"column {column.name!r} has {error}", 413) from None
    except RecursionError:
        raise RefusalError(f"column {column.name!r} has a value that is nested too deeply.") from None


def read_rows(request: dict[str, Any], columns: list[Column]) -> Inputs:
    """The parsed body of `POST /predict`."""
    rows = request.get("rows")
    if not isinstance(rows, list):
        raise RefusalError(f"'rows' must be a list of objects, each from column to value; got {shown(rows)}.")
    check_rows(len(rows))
    inputs: Inputs = {}
    for column in columns:
        name = column.name
        try:
            values = [row[name] for row in rows]
        except (KeyError, TypeError):
            values = [_nested_value(row, number, name, columns) for number, row in enumerate(rows)]
        inputs[column.input] = clean(column, values)
    return inputs


def _check_nesting(column: Column, values: list[Any]) -> None:
    """A list or an object, where training had single values, is a caller's mistake and not a new category."""
    if column.nested:
        return
    refused = (dict,) if column.type.holds_lists else (dict, list)
    for row, value in enumerate(values):
        if type(value) in refused:
            expected = column.type.json_expected
            raise RefusalError(f"column {column.name!r}, row {row}: expected {expected}, got {shown(value)}.")


def _nested_value(row: object, number: int, name: str, columns: list[Column]) -> Any:
    """A value that may lie in an inner object. A row that has no place for it is refused."""
    if not isinstance(row, dict):
        raise RefusalError(f"row {number} must be an object, got {shown(row)}.")
    try:
        return find_value(row, name)
    except KeyError:
        absent = [repr(column.name) for column in columns if not _holds(row, column.name)]
        names = ", ".join(absent[:20])
        raise RefusalError(f"row {number} lacks the column {names}. Send null for a missing value.") from None


def _holds(row: dict[str, Any], name: str) -> bool:
    try:
        find_value(row, name)
    except KeyError:
        return False
    return True
