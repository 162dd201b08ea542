"""The ASGI application. It answers the scoring routes itself, since a framework would cost more than the model."""

import asyncio
import hmac
import logging
import re
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson
from starlette.types import Receive, Scope, Send

from labelmill_serving.scorer import usable_cores
from labelmill_serving.server.batching import Batcher
from labelmill_serving.server.deployment import Deployment, Model
from labelmill_serving.server.metrics import Metrics
from labelmill_serving.server.refusal import MAX_BODY_BYTES, RefusalError
from labelmill_serving.server.routes import build_routes, find_model
from labelmill_serving.server.tensors import Request, read_request, write_response
from labelmill_serving.server.values import read_rows

log = logging.getLogger(__name__)
INFER = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
HEALTH = re.compile(r"/v2/health/(live|ready)|/v2/models/[^/]+(/versions/[^/]+)?/ready")
JSON_LENGTH = b"inference-header-content-length"
SMALL_BODY = 16_384  # larger bodies are read and scored off the event loop
BRIEF_BODY = 262_144  # binary tensors of this size take a few milliseconds, if none is a text

Headers = dict[bytes, bytes]
Reply = tuple[bytes, int | None]  # the body, and the length of its JSON if binary data follows


class Application:
    def __init__(self, deployment: Deployment, token: str | None = None) -> None:
        self._deployment, self._token = deployment, token.encode() if token else None
        self._metrics = Metrics(deployment)
        self._batcher = Batcher(self._metrics)
        self._routes = build_routes(deployment, self._metrics, guarded=bool(token))
        self._cores = usable_cores()
        self._workers = ThreadPoolExecutor(max(2, self._cores))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers, start = scope["path"], dict(scope["headers"]), time.perf_counter()
        infer = INFER.fullmatch(path)
        route = "infer" if infer else "predict" if path == "/predict" else None
        try:
            if self._token and not HEALTH.fullmatch(path):
                self._authorize(headers, self._token)
            if route is None:
                await self._routes(scope, receive, send)
                return
            if scope["method"] != "POST":
                raise RefusalError("this route takes POST.", 405)
            body = await _read_body(headers, receive)
            model = await find_model(self._deployment, *(infer.groups() if infer else ()))
            status, reply = 200, await self._score(model, body, headers, plain=not infer)
        except RefusalError as refusal:
            status, reply = refusal.status, (orjson.dumps({"error": str(refusal)}), None)
        except Exception:
            log.exception("A request failed.")
            status, reply = 500, (b'{"error":"internal error: see the log"}', None)
        await _send(send, status, *reply)
        if route:
            self._metrics.answered(route, status, time.perf_counter() - start)

    @staticmethod
    def _authorize(headers: Headers, token: bytes) -> None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
            raise RefusalError("this server needs its token: send the header 'Authorization: Bearer TOKEN'.", 401)

    async def _score(self, model: Model, body: bytes, headers: Headers, plain: bool) -> Reply:
        def read() -> Request:
            if plain:
                return Request(read_rows(body, model.scorer.columns), "", False)
            return read_request(body, headers.get(JSON_LENGTH), model.scorer.columns)

        def write(request: Request, scores: np.ndarray) -> Reply:
            if plain:
                return orjson.dumps(
                    {"version": model.version, "scores": scores}, option=orjson.OPT_SERIALIZE_NUMPY
                ), None
            return write_response(model.name, model.version, request, scores)

        def alone() -> Reply:
            request = read()
            return write(request, self._batcher.score(model, [request.inputs]))

        if len(body) > SMALL_BODY:
            brief = not plain and JSON_LENGTH in headers and len(body) <= BRIEF_BODY
            if self._cores == 1 and brief and not any(column.type.has_long_values for column in model.scorer.columns):
                return alone()  # with no core to spare, a thread would only add the cost of switching
            return await asyncio.get_running_loop().run_in_executor(self._workers, alone)
        request = read()
        return write(request, await self._batcher.submit(model, request.inputs))


async def _read_body(headers: Headers, receive: Receive) -> bytes:
    parts, size, more = [], 0, True
    _check_size(int(headers.get(b"content-length", 0)))
    while more:
        message = await receive()
        parts.append(message.get("body", b""))
        size, more = size + len(parts[-1]), message.get("more_body", False)
        _check_size(size)
    body, encoding = b"".join(parts), headers.get(b"content-encoding", b"identity").lower()
    if encoding == b"identity":
        return body
    try:
        body = zlib.decompressobj(wbits=47).decompress(body, MAX_BODY_BYTES + 1)  # 47: gzip or deflate
    except zlib.error:
        raise RefusalError("the body has a Content-Encoding, and is not valid gzip or deflate data.") from None
    _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB. Send fewer rows at a time.", 413)


async def _send(send: Send, status: int, body: bytes, json_length: int | None) -> None:
    kind = b"application/json" if json_length is None else b"application/octet-stream"
    headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
    if json_length is not None:
        headers.append((JSON_LENGTH, b"%d" % json_length))
    if status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
