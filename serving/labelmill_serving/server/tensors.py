"""Open Inference Protocol's inference request and response, with JSON or binary tensors."""

import random
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from labelmill_serving.columns import Column, as_float32
from labelmill_serving.outputs import FLAG, LABEL
from labelmill_serving.server.layout import Layout
from labelmill_serving.server.refusal import MAX_ROWS, RefusalError, check_rows, shown
from labelmill_serving.server.strings import read_strings, write_strings
from labelmill_serving.server.values import Inputs, clean, parse_json, write_json

NUMBERS: dict[str, np.dtype] = {
    "FP16": np.dtype("<f2"),
    "FP32": np.dtype("<f4"),
    "FP64": np.dtype("<f8"),
    "INT8": np.dtype("<i1"),
    "INT16": np.dtype("<i2"),
    "INT32": np.dtype("<i4"),
    "INT64": np.dtype("<i8"),
    "UINT8": np.dtype("<u1"),
    "UINT16": np.dtype("<u2"),
    "UINT32": np.dtype("<u4"),
    "UINT64": np.dtype("<u8"),
}
EPOCH_DATATYPES = ("FP64", "INT32", "INT64", "UINT32", "UINT64")  # the others are too coarse for a time

Tensor = dict[str, Any]  # as the request's JSON gives it
_RANDOM = random.Random()  # ids must be distinct, not secret, and `uuid4` costs a system call


class Query(NamedTuple):
    inputs: Inputs
    id: str
    outputs: dict[str, bool]  # the names of those to send, and whether each goes as binary data


class Reply(NamedTuple):
    body: bytes
    json_length: int | None = None  # set if binary data follows the JSON


def read_request(body: bytes, json_length: bytes | None, layout: Layout, outputs: list[str]) -> Query:
    """`json_length` is the Inference-Header-Content-Length header, which says where binary data begins."""
    json_end = _json_end(body, json_length)
    request = parse_json(body[:json_end])
    inputs = read_tensors(request, None if json_length is None else memoryview(body)[json_end:], layout)
    request_id = request.get("id")
    if request_id is None:
        request_id = new_id()
    elif not isinstance(request_id, str):
        raise RefusalError(f"'id' must be a string, got {shown(request_id)}.")
    return Query(inputs, request_id, _wanted_outputs(request, outputs))


def read_tensors(request: dict[str, Any], binary: bytes | memoryview | None, layout: Layout) -> Inputs:
    """`binary` is what follows the request's JSON."""
    listed = request.get("inputs")
    if binary is None and (inputs := _read_flat(layout, listed)):
        return inputs
    tensors, blobs = split_tensors(listed, binary or b"")
    return _read_inputs(layout.columns, tensors, blobs)


def new_id() -> str:
    return _RANDOM.randbytes(16).hex()


def write_response(name: str, version: str, request: Query, outputs: dict[str, np.ndarray]) -> Reply:
    tensors = []
    blobs = []
    for output, is_binary in request.outputs.items():
        values = outputs[output]
        tensor: Tensor = {"name": output, "shape": [len(values)], "datatype": output_datatype(output)}
        if is_binary:
            blobs.append(_as_bytes(output, values))
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            tensor["data"] = values
        tensors.append(tensor)
    head = write_json({"model_name": name, "model_version": version, "id": request.id, "outputs": tensors})
    return Reply(b"".join([head, *blobs]), json_length=len(head)) if blobs else Reply(head)


def output_datatype(name: str) -> str:
    return {LABEL: "BYTES", FLAG: "BOOL"}.get(name, "FP32")


def _as_bytes(output: str, values: np.ndarray) -> bytes:
    if output == LABEL:
        return write_strings(values)
    return values.astype(bool if output == FLAG else "<f4").tobytes()


def _json_end(body: bytes, json_length: bytes | None) -> int:
    if json_length is None:
        return len(body)
    if json_length.isdigit() and len(json_length) < 12 and int(json_length) <= len(body):
        return int(json_length)
    raise RefusalError(f"Inference-Header-Content-Length must be a number of bytes, at most the body's {len(body)}.")


def _read_flat(layout: Layout, listed: Any) -> Inputs | None:
    """A quick way to what `_read_inputs` gives, for flat JSON data of the model's own datatypes.

    It gives None for any other request and for any fault, and leaves the explaining to `_read_inputs`.
    """
    inputs: Inputs = {}
    try:
        tensors = {tensor["name"]: tensor for tensor in listed}
        rows = listed[0]["shape"][0]
        if type(rows) is not int or rows > MAX_ROWS or not len(listed) == len(layout.columns) == len(layout.flat):
            return None
        shapes = ([rows], [rows, 1])
        for name, input_name, datatype, json_types, clean_json in layout.flat:
            tensor = tensors[name]
            data = tensor["data"]
            if tensor["shape"] not in shapes or tensor["datatype"] != datatype or "parameters" in tensor:
                return None
            if type(data) is not list or len(data) != rows:
                return None
            for value in data:
                if type(value) not in json_types:
                    return None
            inputs[input_name] = clean_json(data)
    except (LookupError, TypeError, ValueError, RecursionError):
        return None
    return inputs


def split_tensors(listed: object, binary: bytes | memoryview) -> tuple[dict[str, Tensor], dict[str, bytes]]:
    """The request's tensors by name, and the binary data of those that have it."""
    if not isinstance(listed, list):
        raise RefusalError(f"'inputs' must be a list of tensors, got {shown(listed)}.")
    tensors = {}
    blobs = {}
    position = 0
    for tensor in listed:
        name = tensor.get("name") if isinstance(tensor, dict) else None
        if not isinstance(name, str):
            raise RefusalError("each of 'inputs' must be an object with a name, a shape and a datatype.")
        if name in tensors:
            raise RefusalError(f"the input {shown(name)} is sent twice.")
        tensors[name] = tensor
        size = _parameters(tensor).get("binary_data_size") if "parameters" in tensor else None
        if size is None:
            continue
        left = len(binary) - position
        if type(size) is not int or not 0 <= size <= left:
            raise RefusalError(f"input {shown(name)}: binary_data_size is {shown(size)}, and {left} bytes are left.")
        blobs[name] = bytes(binary[position : position + size])
        position += size
    if position != len(binary):
        raise RefusalError(f"the body has {len(binary) - position} bytes that no input's binary_data_size claims.")
    return tensors, blobs


def _read_inputs(columns: list[Column], tensors: dict[str, Tensor], blobs: dict[str, bytes]) -> Inputs:
    inputs: Inputs = {}
    string_blobs = {}
    rows = -1
    for column in columns:
        if column.name not in tensors:
            absent = ", ".join(repr(other.name) for other in columns if other.name not in tensors)
            raise RefusalError(f"the request lacks the input {absent[:500]}. The model's metadata lists its inputs.")
        tensor = tensors[column.name]
        blob = blobs.get(column.name)
        rows = _check_tensor(column, tensor, rows)
        if blob is None:
            inputs[column.input] = _read_data(column, tensor, rows)
        elif tensor["datatype"] != "BYTES":
            inputs[column.input] = _read_numbers(column, tensor["datatype"], blob, rows)
        else:
            string_blobs[column] = blob
    if string_blobs:
        inputs |= read_strings(string_blobs, rows)
    return inputs


def _check_tensor(column: Column, tensor: Tensor, earlier_rows: int) -> int:
    """The tensor's rows. `earlier_rows` is how many the tensors before it have, or -1."""
    shape = tensor.get("shape")
    datatype = tensor.get("datatype")
    kind = column.type
    row_shapes = (list(kind.shape),) if kind.shape else ([], [1])
    rows = shape[0] if type(shape) is list and shape and shape[1:] in row_shapes else None
    if type(rows) is not int or rows < 0:
        expected = f"[rows, {column.width}]" if kind.shape else "[rows] or [rows, 1]"
        raise RefusalError(f"input {column.name!r}: expected the shape {expected}, got {shown(shape)}.")
    if rows != earlier_rows:
        check_rows(rows)
        if earlier_rows >= 0:
            raise RefusalError(
                f"input {column.name!r} has the shape {shape}, and other inputs have {earlier_rows} rows."
            )
    if datatype != kind.datatype and (type(datatype) is not str or datatype not in _other_datatypes(column)):
        raise RefusalError(f"input {column.name!r}: expected the datatype {kind.datatype}, got {shown(datatype)}.")
    return rows


def _other_datatypes(column: Column) -> Collection[str]:
    if column.type.dtype is object:
        return ()
    return EPOCH_DATATYPES if column.type.datatype == "BYTES" else NUMBERS


def _read_data(column: Column, tensor: Tensor, rows: int) -> list[Any] | np.ndarray:
    data = tensor.get("data")
    if type(data) is not list:
        raise RefusalError(f"input {column.name!r}: 'data' must be a list, got {shown(data)}.")
    if column.width:
        return clean(column, _vectors(column.name, data, rows, column.width))
    if len(tensor["shape"]) == 2 and all(type(row) is list and len(row) == 1 for row in data):
        data = [row[0] for row in data]
    if len(data) != rows:
        raise RefusalError(f"input {column.name!r}: the shape has {rows} elements, but the data has {len(data)}.")
    return clean(column, data)


def _vectors(name: str, data: list[Any], rows: int, width: int) -> list[Any]:
    """Flat or nested data as a list for each row. In nested data, null is a missing vector."""
    if len(data) == rows and all(type(row) is list or row is None for row in data):
        return data
    if len(data) != rows * width:
        raise RefusalError(f"input {name!r}: the shape has {rows * width} elements, but the data has {len(data)}.")
    return [data[start : start + width] for start in range(0, len(data), width)]


def _read_numbers(column: Column, datatype: str, blob: bytes, rows: int) -> list[Any] | np.ndarray:
    elements = rows * (column.width or 1)
    if len(blob) != elements * NUMBERS[datatype].itemsize:
        raise RefusalError(
            f"input {column.name!r}: the shape has {elements} elements of {datatype}, but {len(blob)} bytes came."
        )
    numbers = np.frombuffer(blob, NUMBERS[datatype])
    if column.type.holds_numbers:
        return numbers
    if column.width:
        return as_float32(numbers).reshape(rows, column.width)
    return clean(column, numbers.tolist())


def _wanted_outputs(request: dict[str, Any], names: list[str]) -> dict[str, bool]:
    """Those that the request lists, or else all of them."""
    binary = _parameters(request).get("binary_data_output") is True
    listed = request.get("outputs") or []
    if not isinstance(listed, list):
        raise RefusalError(f"'outputs' must be a list, got {shown(listed)}.")
    wanted = {}
    for output in listed:
        name = output.get("name") if isinstance(output, dict) else output
        if not isinstance(output, dict) or name not in names:
            known = "The model's one output is 'score'." if len(names) == 1 else "The model's metadata lists them."
            raise RefusalError(f"there is no output {shown(name)}. {known}")
        wanted[output["name"]] = _parameters(output).get("binary_data", binary) is True
    return wanted or dict.fromkeys(names, binary)


def _parameters(holder: dict[str, Any]) -> dict[str, Any]:
    parameters = holder.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise RefusalError(f"'parameters' must be an object, got {shown(parameters)}.")
    return parameters
