"""The lines of an audit file.

A request is kept as it was sent. That costs almost nothing, and a replay reads it with the server's own code.
"""

import binascii
import datetime as dt
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel

FORMAT = 1
MARK = b'{"labelmill_audit":'  # how every line starts
_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


class Record(BaseModel):
    """One request that was scored."""

    time: dt.datetime
    id: str
    model: str
    version: str
    sha256: str
    route: Literal["predict", "infer"]
    outputs: dict[str, list[Any]]  # all of them, whichever the caller asked for
    request: dict[str, Any]
    binary: str | None = None  # the binary tensors that followed the request's JSON, in Base64

    def body(self) -> tuple[bytes, bytes | None]:
        """The request's body, and its Inference-Header-Content-Length."""
        head = orjson.dumps(self.request)
        if self.binary is None:
            return head, None
        return head + binascii.a2b_base64(self.binary, strict_mode=True), b"%d" % len(head)


class Gap(BaseModel):
    """Requests before `time` that were answered, and could not be logged."""

    time: dt.datetime
    lost_requests: int


def record_line(fields: dict[str, Any], body: bytes, json_length: bytes | None) -> bytes:
    """`fields` are a `Record`'s from `id` to `outputs`. The JSON in `body` must have been parsed without a fault."""
    json_end = len(body) if json_length is None else int(json_length)
    # In valid JSON a line break can only be white space.
    request = orjson.Fragment(body[:json_end].replace(b"\n", b" ").replace(b"\r", b" "))
    line = {"labelmill_audit": FORMAT, "time": dt.datetime.now(dt.UTC), **fields, "request": request}
    if json_length is not None:
        line["binary"] = orjson.Fragment(b'"%b"' % binascii.b2a_base64(memoryview(body)[json_end:], newline=False))
    return orjson.dumps(line, default=np.ndarray.tolist, option=_OPTIONS)


def gap_line(lost_requests: int) -> bytes:
    line = {"labelmill_audit": FORMAT, "time": dt.datetime.now(dt.UTC), "lost_requests": lost_requests}
    return orjson.dumps(line, option=_OPTIONS)
