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

from labelmill_serving.outputs import SCORE
from labelmill_serving.scorer import usable_cores
from labelmill_serving.server.batching import Batcher
from labelmill_serving.server.deployment import Deployment, Model
from labelmill_serving.server.metrics import Metrics
from labelmill_serving.server.refusal import MAX_BODY_BYTES, RefusalError
from labelmill_serving.server.routes import build_routes, find_model
from labelmill_serving.server.tensors import Reply, Request, read_request, write_response
from labelmill_serving.server.values import read_rows, write_json

log = logging.getLogger(__name__)
INFER = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
HEALTH = re.compile(r"/v2/health/(live|ready)|/v2/models/[^/]+(/versions/[^/]+)?/ready")
JSON_LENGTH = b"inference-header-content-length"
SMALL_BODY = 16_384  # larger bodies are read and scored off the event loop
INLINE_BINARY_BODY = 262_144  # binary tensors of this size take a few milliseconds, if none is a text

Headers = dict[bytes, bytes]


class Application:
    def __init__(self, deployment: Deployment, token: str | None = None) -> None:
        self._deployment = deployment
        self._token = token.encode() if token else None
        self._metrics = Metrics(deployment)
        self._batcher = Batcher(self._metrics)
        self._routes = build_routes(deployment, self._metrics, guarded=bool(token))
        self._cores = usable_cores()
        self._workers = ThreadPoolExecutor(max(2, self._cores))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        headers = dict(scope["headers"])
        start = time.perf_counter()
        infer = INFER.fullmatch(path)
        route = None
        name = None
        version = None
        if infer:
            route = "infer"
            name, version = infer.groups()
        elif path == "/predict":
            route = "predict"
        try:
            if self._token and not HEALTH.fullmatch(path):
                self._authorize(headers, self._token)
            if route is None:
                await self._routes(scope, receive, send)
                return
            if scope["method"] != "POST":
                raise RefusalError("this route takes POST.", 405)
            body = await _read_body(headers, receive)
            model = await find_model(self._deployment, name, version)
            reply = await self._score(model, body, headers, plain_rows=route == "predict")
            status = 200
        except RefusalError as refusal:
            reply = Reply(orjson.dumps({"error": str(refusal)}))
            status = refusal.status
        except Exception:
            log.exception("A request failed.")
            reply = Reply(b'{"error":"internal error: see the log"}')
            status = 500
        await _send(send, status, reply)
        if route:
            self._metrics.answered(route, status, time.perf_counter() - start)

    @staticmethod
    def _authorize(headers: Headers, token: bytes) -> None:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
            raise RefusalError("this server needs its token: send the header 'Authorization: Bearer TOKEN'.", 401)

    async def _score(self, model: Model, body: bytes, headers: Headers, plain_rows: bool) -> Reply:
        def read() -> Request:
            if plain_rows:
                return Request(read_rows(body, model.scorer.columns), id="", outputs={})
            return read_request(body, headers.get(JSON_LENGTH), model.scorer.columns, model.output_names)

        def write(request: Request, scores: np.ndarray) -> Reply:
            found = model.outputs(scores)
            if plain_rows:
                return Reply(write_json({"version": model.version, "scores": found.pop(SCORE)} | found))
            return write_response(model.name, model.version, request, found)

        def score_unbatched() -> Reply:
            request = read()
            scores = self._batcher.score(model, [request.inputs])
            return write(request, scores)

        if len(body) <= SMALL_BODY and not model.scorer.text_encoder:  # embedding would stall the event loop
            request = read()
            scores = await self._batcher.submit(model, request.inputs)
            return write(request, scores)
        is_binary = not plain_rows and JSON_LENGTH in headers
        if self._cores == 1 and is_binary and len(body) <= INLINE_BINARY_BODY and not _takes_text(model):
            return score_unbatched()  # with no core to spare, a thread would only add the cost of switching
        return await asyncio.get_running_loop().run_in_executor(self._workers, score_unbatched)


def _takes_text(model: Model) -> bool:
    return any(column.type.has_long_values for column in model.scorer.columns)


async def _read_body(headers: Headers, receive: Receive) -> bytes:
    _check_size(int(headers.get(b"content-length", 0)))
    parts = []
    size = 0
    more = True
    while more:
        message = await receive()
        part = message.get("body", b"")
        parts.append(part)
        size += len(part)
        _check_size(size)
        more = message.get("more_body", False)
    body = b"".join(parts)
    encoding = headers.get(b"content-encoding", b"identity").lower()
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


async def _send(send: Send, status: int, reply: Reply) -> None:
    body, json_length = reply
    content_type = b"application/json" if json_length is None else b"application/octet-stream"
    headers = [(b"content-type", content_type), (b"content-length", b"%d" % len(body))]
    if json_length is not None:
        headers.append((JSON_LENGTH, b"%d" % json_length))
    if status == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
