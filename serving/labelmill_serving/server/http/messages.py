"""A request, a response, and what answers one with the other."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from email.utils import formatdate
from http import HTTPStatus
from typing import NamedTuple, Protocol

import orjson

from labelmill_serving.server.refusal import RefusalError

JSON = b"content-type: application/json\r\n"
_STATUS_LINES = {status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus}
_ERROR_HEADERS = {401: b"www-authenticate: Bearer\r\n", 405: b"allow: POST\r\n", 503: b"retry-after: 1\r\n"}


@dataclass(slots=True)
class Request:
    method: bytes
    path: str
    query: bytes
    headers: dict[bytes, bytes]  # the names are in lower case
    keep_alive: bool
    started: float = field(default_factory=time.perf_counter)
    body: bytes = b""  # set once all of it has come
    received: int = 0  # bytes of the body so far
    is_complete: bool = False

    @property
    def length(self) -> int | None:
        """The size that the client gave for the body. A chunked body has none."""
        return None if b"transfer-encoding" in self.headers else int(self.headers.get(b"content-length", 0))


class Response(NamedTuple):
    body: bytes
    status: int = 200
    headers: bytes = JSON  # whole lines

    @classmethod
    def of(cls, refusal: RefusalError) -> "Response":
        headers = JSON + _ERROR_HEADERS.get(refusal.status, b"")
        return cls(orjson.dumps({"error": str(refusal)}), refusal.status, headers)

    def head(self, keep_alive: bool) -> bytes:
        return b"%bdate: %b\r\n%bcontent-length: %d\r\n%b\r\n" % (
            _STATUS_LINES[self.status],
            _date(int(time.time())),
            self.headers,
            len(self.body),
            b"" if keep_alive else b"connection: close\r\n",
        )


Respond = Callable[[Response], None]


class Handler(Protocol):
    def admit(self, request: Request) -> None:
        """Sees a request before its body is read, and may raise `RefusalError`."""

    def handle(self, request: Request, respond: Respond) -> None:
        """Calls `respond` once, on the event loop, now or later."""

    def answered(self, request: Request, status: int) -> None:
        """Told of every response, whoever made it."""


@functools.lru_cache(maxsize=1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()
