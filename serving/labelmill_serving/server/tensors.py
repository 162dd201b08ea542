"""Open Inference Protocol's inference request and response, with JSON or binary tensors."""

import struct
import uuid
from typing import Any, NamedTuple

import numpy as np
import orjson

from labelmill_serving.columns import Column
from labelmill_serving.server.refusal import RefusalError, check_rows, shown
from labelmill_serving.server.values import Inputs, clean, parse_json

NUMBERS = {
    f"{name}{8 * size}": np.dtype(f"<{code}{size}")
    for name, code, sizes in [("FP", "f", (2, 4, 8)), ("INT", "i", (1, 2, 4, 8)), ("UINT", "u", (1, 2, 4, 8))]
    for size in sizes
}
_LENGTH = struct.Struct("<I")


class Request(NamedTuple):
    inputs: Inputs
    id: str
    binary_output: bool


def datatype(column: Column) -> str:
    return "FP32" if column.kind == "numeric" else "BYTES"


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
    rows = None
    for column in columns:
        if column.name not in sent:
            absent = ", ".join(repr(other.name) for other in columns if other.name not in sent)
            raise RefusalError(f"the request lacks the input {absent[:500]}. The model's metadata lists its inputs.")
        values = inputs[column.input] = _read_tensor(column, *sent[column.name])
        if rows not in (None, len(values)):
            raise RefusalError(
                f"input {column.name!r} has the shape [{len(values)}], and {columns[0].name!r} has [{rows}]."
            )
        rows = len(values)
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


def _read_tensor(column: Column, tensor: dict[str, Any], blob: bytes | None) -> list[Any] | np.ndarray:
    shape, kind = tensor.get("shape"), tensor.get("datatype")
    if (
        type(shape) is not list
        or not shape
        or type(rows := shape[0]) is not int
        or rows < 0
        or shape[1:] not in ([], [1])
    ):
        raise RefusalError(f"input {column.name!r}: expected the shape [rows] or [rows, 1], got {shown(shape)}.")
    check_rows(rows)
    if not (type(kind) is str and kind in NUMBERS if column.kind == "numeric" else kind == "BYTES"):
        raise RefusalError(f"input {column.name!r}: expected the datatype {datatype(column)}, got {shown(kind)}.")
    if blob is not None and kind == "BYTES":
        return _read_strings(column, blob, rows)
    if blob is not None:
        number = NUMBERS[str(kind)]
        if len(blob) != rows * number.itemsize:
            raise RefusalError(
                f"input {column.name!r}: the shape has {rows} elements of {kind}, but {len(blob)} bytes came."
            )
        return np.frombuffer(blob, number)
    data = tensor.get("data")
    if type(data) is not list:
        raise RefusalError(f"input {column.name!r}: 'data' must be a list, got {shown(data)}.")
    if len(shape) == 2 and all(type(row) is list and len(row) == 1 for row in data):
        data = [row[0] for row in data]
    if len(data) != rows:
        raise RefusalError(f"input {column.name!r}: the shape has {rows} elements, but the data has {len(data)}.")
    return clean(column, data)


def _read_strings(column: Column, blob: bytes, rows: int) -> np.ndarray:
    """Each element is its length in 4 bytes, then its UTF-8. Only distinct elements are decoded."""
    elements = _split(blob, rows, short=True) or _split(blob, rows, short=False)
    if elements is None:
        raise RefusalError(f"input {column.name!r}: its binary data is not {rows} elements, each led by its length.")
    distinct = list(set(elements))
    try:
        spelled = dict(zip(distinct, clean(column, [element[4:].decode() for element in distinct]), strict=True))
    except UnicodeDecodeError:
        raise RefusalError(f"input {column.name!r}: an element is not UTF-8 text.") from None
    return np.fromiter(map(spelled.__getitem__, elements), object, rows)


def _split(blob: bytes, rows: int, short: bool) -> list[bytes] | None:
    """`short` reads only the first byte of each length, which is twice as fast, and checks that afterwards."""
    end = 0
    try:
        if short:
            elements = [blob[end : (end := end + 4 + blob[end])] for _ in range(rows)]
            if any(element[1:4] != b"\0\0\0" for element in set(elements)):
                return None
        else:
            elements = [blob[end : (end := end + 4 + _LENGTH.unpack_from(blob, end)[0])] for _ in range(rows)]
    except (IndexError, struct.error):
        return None
    return elements if end == len(blob) else None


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
