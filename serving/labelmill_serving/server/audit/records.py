"""The lines of an audit file.

A request is kept as it was sent. That costs almost nothing, and a replay reads it with the server's own code.
"""

import datetime as dt
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import orjson
import pybase64
from pydantic import Base64Bytes, BaseModel, model_validator

from labelmill_serving.server.deployment import Model

FORMAT = 1
FORMAT_KEY = "labelmill_audit"  # the first key of every line
_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z

# A request's id, route, body, the length of its JSON if binary tensors follow that, and its number of rows. It is
# a plain tuple, since one is made for every request.
Sent = tuple[str, str, bytes, bytes | None, int]


class Scored(NamedTuple):
    """One run of a model. `outputs` has the rows of `requests`, in order."""

    time: dt.datetime
    model: Model
    outputs: dict[str, np.ndarray]
    requests: list[Sent]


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


def record_lines(scored: Scored) -> Iterator[bytes]:
    """A `Record` for each request. The JSON in its body must have been parsed without a fault."""
    model = scored.model
    shared = _members(
        {
            FORMAT_KEY: FORMAT,
            "time": scored.time,
            "model": model.name,
            "version": model.version,
            "sha256": model.scorer.sha256,
            "threshold": model.threshold and model.threshold.value,
        }
    )
    start = 0
    for request_id, route, body, json_length, rows in scored.requests:
        outputs = {name: values[start : start + rows] for name, values in scored.outputs.items()}
        start += rows
        own = _members({"id": request_id, "route": route, "outputs": outputs})
        json_end = len(body) if json_length is None else int(json_length)
        request = body[:json_end].replace(b"\n", b" ").replace(b"\r", b" ")  # in valid JSON, these are white space
        parts = [b"{", shared, b",", own, b',"request":', request]
        if json_length is not None:
            parts += [b',"binary":"', pybase64.b64encode(memoryview(body)[json_end:]), b'"']
        parts.append(b"}\n")
        yield b"".join(parts)


def gap_line(lost_requests: int) -> bytes:
    line = {FORMAT_KEY: FORMAT, "time": dt.datetime.now(dt.UTC), "lost_requests": lost_requests}
    return orjson.dumps(line, option=_OPTIONS) + b"\n"


def _members(fields: dict[str, Any]) -> bytes:
    """A JSON object without its braces."""
    return orjson.dumps(fields, default=np.ndarray.tolist, option=_OPTIONS)[1:-1]
