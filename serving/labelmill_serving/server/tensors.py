"""Open Inference Protocol's inference request and response, with JSON or binary tensors."""

import uuid
from typing import Any, NamedTuple

import numpy as np
import orjson

from labelmill_serving.columns import Column
from labelmill_serving.server.refusal import RefusalError, check_rows, shown
from labelmill_serving.server.strings import read_strings
from labelmill_serving.server.values import Inputs, clean, parse_json

NUMBERS = {
    f"{name}{8 * size}": np.dtype(f"<{code}{size}")
    for name, code, sizes in [("FP", "f", (2, 4, 8)), ("INT", "i", (1, 2, 4, 8)), ("UINT", "u", (1, 2, 4, 8))]
    for size in sizes
}


class Request(NamedTuple):
    inputs: Inputs
    id: str
    binary_output: bool


def read_request(body: bytes, json_length: bytes | None, columns: list[Column]) -> Request:
    """`json_length` is the Inference-Header-Content-Length header, which says where binary data begins."""
    if json_length is not None and not (
        json_length.isdigit() and len(json_length) < 12 and int(json_length) <= len(body)
    ):
        raise RefusalError(
            f"Inference-Header-Content-Length must be a number of bytes, at most the body's {len(body)}."
        )
    position = len(body) if json_length is None else int(json_length)
    request = parse_json(body[:position])
    tensors = request.get("inputs")
    if not isinstance(tensors, list):
        raise RefusalError(f"'inputs' must be a list of tensors, got {shown(tensors)}.")

    sent: dict[str, tuple[dict[str, Any], bytes | None]] = {}
    for tensor in tensors:
        if not isinstance(tensor, dict) or not isinstance(name := tensor.get("name"), str):
            raise RefusalError("each of 'inputs' must be an object with a name, a shape and a datatype.")
        if name in sent:
            raise RefusalError(f"the input {shown(name)} is sent twice.")
        blob = None
        if "parameters" in tensor and (size := _parameters(tensor).get("binary_data_size")) is not None:
            if type(size) is not int or not 0 <= size <= len(body) - position:
                left = len(body) - position
                raise RefusalError(
                    f"input {shown(name)}: binary_data_size is {shown(size)}, and {left} bytes are left."
                )
            blob, position = body[position : position + size], position + size
        sent[name] = tensor, blob
    if position != len(body):
        raise RefusalError(f"the body has {len(body) - position} bytes that no input's binary_data_size claims.")

    inputs: Inputs = {}
    strings, rows = {}, -1
    for column in columns:
        if column.name not in sent:
            absent = ", ".join(repr(other.name) for other in columns if other.name not in sent)
            raise RefusalError(f"the request lacks the input {absent[:500]}. The model's metadata lists its inputs.")
        tensor, blob = sent[column.name]
        rows = _check_tensor(column, tensor, rows)
        if blob is None:
            inputs[column.input] = _read_data(column, tensor, rows)
        elif column.type.holds_numbers:
            inputs[column.input] = _read_numbers(column, tensor["datatype"], blob, rows)
        else:
            strings[column] = blob
    if strings:
        inputs |= read_strings(strings, rows)
    identity = request.get("id")
    if identity is not None and not isinstance(identity, str):
        raise RefusalError(f"'id' must be a string, got {shown(identity)}.")
    return Request(inputs, uuid.uuid4().hex if identity is None else identity, _wants_binary(request))


def write_response(name: str, version: str, request: Request, scores: np.ndarray) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if binary data follows that."""
    output: dict[str, Any] = {"name": "score", "shape": [len(scores)], "datatype": "FP32"}
    output |= {"parameters": {"binary_data_size": scores.nbytes}} if request.binary_output else {"data": scores}
    response = {"model_name": name, "model_version": version, "id": request.id, "outputs": [output]}
    head = orjson.dumps(response, option=orjson.OPT_SERIALIZE_NUMPY)
    return (head + scores.astype("<f4").tobytes(), len(head)) if request.binary_output else (head, None)


def _check_tensor(column: Column, tensor: dict[str, Any], others: int) -> int:
    """The tensor's rows. `others` is how many the tensors before it have, or -1."""
    shape, kind = tensor.get("shape"), tensor.get("datatype")
    rows = shape[0] if type(shape) is list and shape and shape[1:] in ([], [1]) else None
    if type(rows) is not int or rows < 0:
        raise RefusalError(f"input {column.name!r}: expected the shape [rows] or [rows, 1], got {shown(shape)}.")
    if rows != others:
        check_rows(rows)
        if others >= 0:
            raise RefusalError(f"input {column.name!r} has the shape {shape}, and other inputs have {others} rows.")
    if not (type(kind) is str and kind in NUMBERS if column.type.holds_numbers else kind == "BYTES"):
        raise RefusalError(f"input {column.name!r}: expected the datatype {column.type.datatype}, got {shown(kind)}.")
    return rows


def _read_data(column: Column, tensor: dict[str, Any], rows: int) -> list[Any]:
    data = tensor.get("data")
    if type(data) is not list:
        raise RefusalError(f"input {column.name!r}: 'data' must be a list, got {shown(data)}.")
    if len(tensor["shape"]) == 2 and all(type(row) is list and len(row) == 1 for row in data):
        data = [row[0] for row in data]
    if len(data) != rows:
        raise RefusalError(f"input {column.name!r}: the shape has {rows} elements, but the data has {len(data)}.")
    return clean(column, data)


def _read_numbers(column: Column, kind: str, blob: bytes, rows: int) -> np.ndarray:
    if len(blob) != rows * NUMBERS[kind].itemsize:
        raise RefusalError(
            f"input {column.name!r}: the shape has {rows} elements of {kind}, but {len(blob)} bytes came."
        )
    return np.frombuffer(blob, NUMBERS[kind])


def _wants_binary(request: dict[str, Any]) -> bool:
    binary, outputs = _parameters(request).get("binary_data_output") is True, request.get("outputs") or []
    if not isinstance(outputs, list):
        raise RefusalError(f"'outputs' must be a list, got {shown(outputs)}.")
    for output in outputs:
        if not isinstance(output, dict) or output.get("name") != "score":
            name = output.get("name") if isinstance(output, dict) else output
            raise RefusalError(f"there is no output {shown(name)}. The model's one output is 'score'.")
        binary = _parameters(output).get("binary_data", binary) is True
    return binary


def _parameters(holder: dict[str, Any]) -> dict[str, Any]:
    parameters = holder.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise RefusalError(f"'parameters' must be an object, got {shown(parameters)}.")
    return parameters
