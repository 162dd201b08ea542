"""The lines of an audit file.

A request is kept as it was sent. That costs almost nothing, and a replay reads it with the server's own code.
"""

import binascii
import datetime as dt
from typing import Any, Literal, Self

import numpy as np
import orjson
from pydantic import Base64Bytes, BaseModel, model_validator

FORMAT = 1
FORMAT_KEY = "labelmill_audit"  # the first key of every line
_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


class LoggedOutputs(BaseModel):
    """Those that a replay reads. A line has all of the model's, whichever the caller asked for."""

    score: list[float]
    flag: list[bool] | None = None
    percentile: list[float] | None = None

    @model_validator(mode="after")
    def _one_for_each_row(self) -> Self:
        if any(values is not None and len(values) != len(self.score) for values in (self.flag, self.percentile)):
            raise ValueError("they differ in length")
        return self


class Record(BaseModel):
    """One request that was scored."""

    time: dt.datetime
    id: str
    model: str
    version: str
    sha256: str
    threshold: float | None = None
    route: Literal["predict", "infer"]
    outputs: LoggedOutputs
    request: dict[str, Any]
    binary: Base64Bytes | None = None  # the binary tensors that followed the request's JSON

    @property
    def rows(self) -> int:
        return len(self.outputs.score)


class Gap(BaseModel):
    """Requests before `time` that were answered, and could not be logged."""

    time: dt.datetime
    lost_requests: int


def record_line(fields: dict[str, Any], body: bytes, json_length: bytes | None) -> bytes:
    """`fields` are a `Record`'s from `id` to `outputs`. The JSON in `body` must have been parsed without a fault."""
    json_end = len(body) if json_length is None else int(json_length)
    # In valid JSON a line break can only be white space.
    request = orjson.Fragment(body[:json_end].replace(b"\n", b" ").replace(b"\r", b" "))
    line = {FORMAT_KEY: FORMAT, "time": dt.datetime.now(dt.UTC), **fields, "request": request}
    if json_length is not None:
        line["binary"] = orjson.Fragment(b'"%b"' % binascii.b2a_base64(memoryview(body)[json_end:], newline=False))
    return orjson.dumps(line, default=np.ndarray.tolist, option=_OPTIONS)


def gap_line(lost_requests: int) -> bytes:
    line = {FORMAT_KEY: FORMAT, "time": dt.datetime.now(dt.UTC), "lost_requests": lost_requests}
    return orjson.dumps(line, option=_OPTIONS)
