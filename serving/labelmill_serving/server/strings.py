"""Binary BYTES tensors: each element is its length in 4 bytes, then its UTF-8."""

import struct

import numpy as np
import pyarrow as pa

from labelmill_serving.columns import Column
from labelmill_serving.server.refusal import RefusalError
from labelmill_serving.server.values import clean

_LENGTH = struct.Struct("<I")
MIN_VECTOR_ROWS = 32


def read_strings(blobs: dict[Column, bytes], rows: int) -> dict[str, np.ndarray]:
    """Each input's `rows` strings, cleaned. Columns of categories that are cleaned alike are read together."""
    inputs: dict[str, np.ndarray] = {}
    if rows >= MIN_VECTOR_ROWS:
        for kind in {column.type for column in blobs if column.type.has_categories}:
            inputs |= _at_once({column: blob for column, blob in blobs.items() if column.type is kind}, rows)
    for column, blob in blobs.items():
        if column.input not in inputs:
            inputs[column.input] = _one_by_one(column, blob, rows)
    return inputs


def write_strings(texts: np.ndarray) -> bytes:
    encoded = (text.encode() for text in texts)
    return b"".join(_LENGTH.pack(len(element)) + element for element in encoded)


def split_strings(blob: bytes, rows: int) -> list[bytes]:
    """Raises `ValueError` unless there are just `rows` elements."""
    elements = []
    end = 0
    try:
        for _ in range(rows):
            start = end + 4
            end = start + _LENGTH.unpack_from(blob, end)[0]
            elements.append(blob[start:end])
    except struct.error:
        end = -1
    if end != len(blob):
        raise ValueError(f"its binary data is not {rows} elements, each led by its length")
    return elements


def _one_by_one(column: Column, blob: bytes, rows: int) -> np.ndarray:
    try:
        elements = split_strings(blob, rows)
    except ValueError as error:
        raise RefusalError(f"input {column.name!r}: {error}.") from None
    try:
        return np.array(clean(column, [element.decode() for element in elements]), column.type.dtype)
    except UnicodeDecodeError:
        raise RefusalError(f"input {column.name!r}: an element is not UTF-8 text.") from None


def _at_once(blobs: dict[Column, bytes], rows: int) -> dict[str, np.ndarray]:
    """All the categorical columns, with no loop over their elements. Empty if the bytes do not allow that.

    Where lengths are under 256 and no text holds a zero byte, an element starts wherever the zeros that
    follow number 3, 7, 11 and so on. The starts so found are then checked against the lengths.
    """
    data = np.frombuffer(b"".join(blobs.values()), np.uint8)
    zero = data == 0
    starts = np.flatnonzero(zero[1:-2] & zero[2:-1] & zero[3:])
    if len(starts) > rows * len(blobs):  # empty elements make longer runs of zeros
        ends_a_run = np.append(np.diff(starts) != 1, True)
        run_ends = np.where(ends_a_run, starts, len(data))
        end_of_own_run = np.minimum.accumulate(run_ends[::-1])[::-1]
        starts = starts[(end_of_own_run - starts) % 4 == 0]
    offsets = np.append(starts, len(data))
    column_offsets = np.cumsum([0, *map(len, blobs.values())])
    if len(starts) != rows * len(blobs) or not np.array_equal(offsets[::rows], column_offsets):
        return {}
    lengths = np.diff(offsets) - 4
    if not np.array_equal(lengths, data[starts]):
        return {}
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    coded = pa.Array.from_buffers(pa.large_binary(), len(starts), buffers).dictionary_encode()
    try:
        texts = [element[4:].decode() for element in coded.dictionary.to_pylist()]
        first_column = next(iter(blobs))  # all are of one kind, so any of them cleans for the rest
        distinct = clean(first_column, texts)
    except UnicodeDecodeError:
        return {}
    values = np.array(distinct, object).take(coded.indices.to_numpy()).reshape(len(blobs), rows)
    return {column.input: row for column, row in zip(blobs, values, strict=True)}
