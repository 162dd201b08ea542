"""What a logged request held: a model's inputs, and any column as it was sent."""

from typing import Any

import numpy as np

from labelmill_serving.columns.nesting import find_value
from labelmill_serving.server.audit.records import Record
from labelmill_serving.server.layout import Layout
from labelmill_serving.server.refusal import RefusalError
from labelmill_serving.server.strings import split_strings
from labelmill_serving.server.tensors import NUMBERS, read_tensors, split_tensors
from labelmill_serving.server.values import Inputs, read_rows


def inputs_of(record: Record, layout: Layout) -> Inputs:
    """As the server read them. Raises `RefusalError` where it would have."""
    if record.route == "predict":
        return read_rows(record.request, layout.columns)
    return read_tensors(record.request, record.binary, layout)


def column_of(record: Record, name: str) -> list[Any] | None:
    """A value for each row, or None if the request has no such column. The model need not have used it."""
    try:
        values = _of_rows(record.request["rows"], name) if record.route == "predict" else _of_tensors(record, name)
    except (RefusalError, LookupError, TypeError, ValueError):  # the server checks only the columns that it uses
        return None
    return values if values and len(values) == record.rows else None


def _of_tensors(record: Record, name: str) -> list[Any] | None:
    if not any(tensor["name"] == name for tensor in record.request["inputs"]):
        return None
    tensors, blobs = split_tensors(record.request["inputs"], record.binary or b"")
    values = _of_blob(tensors[name]["datatype"], blobs[name], record.rows) if name in blobs else tensors[name]["data"]
    by_row = np.array(values, object).reshape(record.rows, -1).tolist()
    return [row[0] if len(row) == 1 else row for row in by_row]


def _of_rows(rows: list[dict[str, Any]], name: str) -> list[Any] | None:
    values = {}
    for number, row in enumerate(rows):
        try:
            values[number] = find_value(row, name)
        except KeyError:
            continue
    return [values.get(number) for number in range(len(rows))] if values else None


def _of_blob(datatype: str, blob: bytes, rows: int) -> list[Any]:
    if datatype == "BYTES":
        return [element.decode(errors="replace") for element in split_strings(blob, rows)]
    return np.frombuffer(blob, bool if datatype == "BOOL" else NUMBERS[datatype]).tolist()
