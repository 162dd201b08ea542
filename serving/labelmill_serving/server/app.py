"""Checks a request's token, and sends it to an endpoint or else to FastAPI, which would cost more than the model."""

import asyncio
import functools
import hmac
import re
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from labelmill_serving.scorer import usable_cores
from labelmill_serving.server import explanations
from labelmill_serving.server.audit.trail import AuditTrail
from labelmill_serving.server.batching import Batcher
from labelmill_serving.server.deployment import Deployment, Model
from labelmill_serving.server.endpoints import (
    MODEL_PATH,
    Endpoint,
    as_response,
    inflated,
    is_compressed,
    version_in_query,
)
from labelmill_serving.server.http import asgi
from labelmill_serving.server.http.capacity import Capacity
from labelmill_serving.server.http.connection import SMALL_READ
from labelmill_serving.server.http.messages import Request, Respond, Response
from labelmill_serving.server.metrics import Metrics
from labelmill_serving.server.refusal import RefusalError
from labelmill_serving.server.routes import build_routes, find_loaded, find_model
from labelmill_serving.server.scoring import Scoring

PUBLIC = re.compile(rf"/v2/health/(live|ready)|{MODEL_PATH}/ready|/docs(/[^/]*)?")  # these need no token
MAX_WORKERS = 4  # each may hold a parsed body, which takes many times the memory of its bytes
MAX_SLOW_REQUESTS = 16  # under way or waiting


class _Route(NamedTuple):
    endpoint: Endpoint
    name: str | None
    version: str | None


def _endpoints(deployment: Deployment, metrics: Metrics, audit: AuditTrail | None) -> list[Endpoint]:
    batcher = Batcher(metrics, audit)
    infer = Scoring("infer", batcher)
    predict = Scoring("predict", batcher)
    return [
        Endpoint("infer", re.compile(f"{MODEL_PATH}/infer"), infer.answer, infer.answer_on_loop),
        Endpoint("predict", re.compile("/predict"), predict.answer, predict.answer_on_loop),
        Endpoint("explain", re.compile("/explain"), functools.partial(explanations.answer, deployment), is_slow=True),
    ]


class Application:
    def __init__(
        self, deployment: Deployment, capacity: Capacity, token: str | None = None, audit: AuditTrail | None = None
    ) -> None:
        self._deployment = deployment
        self._token = token.encode() if token else None
        self._metrics = Metrics(deployment, capacity, audit)
        self._endpoints = _endpoints(deployment, self._metrics, audit)
        self._other_routes = build_routes(deployment, self._metrics, guarded=bool(token))
        self._route = functools.lru_cache(maxsize=64)(self._find_route)
        self._workers = ThreadPoolExecutor(min(max(2, usable_cores()), MAX_WORKERS))
        self._slow_worker = ThreadPoolExecutor(1)
        self._slow_requests = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._max_tasks = capacity.max_connections // 2  # their connections cannot be closed to make room

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self._slow_worker.shutdown(cancel_futures=True)

    def admit(self, request: Request) -> None:
        route = self._route(request.path)
        if route is None and PUBLIC.fullmatch(request.path):
            if request.length is None or request.length > SMALL_READ:  # it would take memory with no token
                raise RefusalError("this route takes no body.", 413)
            return
        if self._token:
            scheme, _, given = request.headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
                raise RefusalError("this server needs its token: send the header 'Authorization: Bearer TOKEN'.", 401)
        if route and request.method != b"POST":
            raise RefusalError("this route takes POST.", 405)

    def handle(self, request: Request, respond: Respond) -> None:
        route = self._route(request.path)
        try:
            if route is None:
                if request.path.startswith("/v2/models/"):  # these may wait for a version to load
                    self._check_room()
                self._start(asgi.ask(self._other_routes, request), respond)
                return
            if request.query and route.version is None:
                route = route._replace(version=version_in_query(request))
            model = find_loaded(self._deployment, route.name, route.version)
            on_loop = route.endpoint.answer_on_loop
            if model and on_loop and not is_compressed(request) and on_loop(model, request, respond):
                return
            self._check_room()
            self._start(self._on_worker(route, model, request), respond)
        except Exception as error:
            respond(as_response(error))

    def answered(self, request: Request, status: int) -> None:
        if route := self._route(request.path):
            self._metrics.answered(route.endpoint.name, status, time.perf_counter() - request.started)

    def _find_route(self, path: str) -> _Route | None:
        for endpoint in self._endpoints:
            if match := endpoint.path.fullmatch(path):
                groups = match.groupdict()
                return _Route(endpoint, groups.get("name"), groups.get("version"))
        return None

    def _check_room(self) -> None:
        if len(self._tasks) >= self._max_tasks:
            raise RefusalError(f"the server is busy with {len(self._tasks)} other requests. Try again.", 503)

    async def _on_worker(self, route: _Route, loaded: Model | None, request: Request) -> Response:
        def answer(model: Model) -> Response:
            try:
                return route.endpoint.answer(model, inflated(request))
            except Exception as error:  # its traceback holds the parsed body, so it must end here
                return as_response(error)

        model = loaded or await find_model(self._deployment, route.name, route.version)
        loop = asyncio.get_running_loop()
        if not route.endpoint.is_slow:
            return await loop.run_in_executor(self._workers, answer, model)
        if self._slow_requests >= MAX_SLOW_REQUESTS:
            raise RefusalError(f"the server is busy with {self._slow_requests} such requests. Try again.", 503)
        self._slow_requests += 1
        try:
            return await loop.run_in_executor(self._slow_worker, answer, model)
        finally:
            self._slow_requests -= 1

    def _start(self, work: Coroutine[Any, Any, Response], respond: Respond) -> None:
        async def finish() -> None:
            try:
                response = await work
            except Exception as error:
                response = as_response(error)
            respond(response)

        task = asyncio.get_running_loop().create_task(finish())
        self._tasks.add(task)  # the loop alone would not keep it alive
        task.add_done_callback(self._tasks.discard)
