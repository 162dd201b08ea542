"""A POST route that works on a model, and what such routes share."""

import logging
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qs

from labelmill_serving.server.deployment import Model
from labelmill_serving.server.http.messages import Request, Respond, Response
from labelmill_serving.server.refusal import MAX_BODY_BYTES, RefusalError, check_size

log = logging.getLogger(__name__)
MODEL_PATH = r"/v2/models/(?P<name>[^/]+)(?:/versions/(?P<version>[^/]+))?"


class Endpoint(NamedTuple):
    name: str  # its `route` in the metrics
    path: re.Pattern[str]  # the groups `name` and `version`, if it has them, choose the model
    answer: Callable[[Model, Request], Response]  # runs on a worker thread, and may raise `RefusalError`
    answer_on_loop: Callable[[Model, Request, Respond], bool] | None = None  # tried first; False if it declines
    is_slow: bool = False  # such requests share one thread, so that they hold up no other kind


def as_response(error: Exception) -> Response:
    if isinstance(error, RefusalError):
        return Response.of(error)
    log.error("A request failed.", exc_info=error)
    return Response(b'{"error":"internal error: see the log"}', 500)


def version_in_query(request: Request) -> str | None:
    return parse_qs(request.query.decode(errors="replace"), keep_blank_values=True).get("version", [None])[-1]


def is_compressed(request: Request) -> bool:
    return request.headers.get(b"content-encoding", b"identity").lower() != b"identity"


def inflated(request: Request) -> Request:
    if not is_compressed(request):
        return request
    try:
        body = zlib.decompressobj(wbits=47).decompress(request.body, MAX_BODY_BYTES + 1)  # 47: gzip or deflate
    except zlib.error:
        raise RefusalError("the body has a Content-Encoding, and is not valid gzip or deflate data.") from None
    check_size(len(body))
    return replace(request, body=body)
