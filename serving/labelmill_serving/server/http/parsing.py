"""One connection's bytes as requests. llhttp does the parsing, and calls the `on_` methods."""

from collections import deque
from urllib.parse import unquote

import httptools

from labelmill_serving.server.http.messages import Request
from labelmill_serving.server.refusal import RefusalError

MAX_HEAD_BYTES = 32 << 10
MAX_HEADERS = 100


class RequestParser:
    def __init__(self) -> None:
        self.requests: deque[Request] = deque()  # each is added once its head has come
        self.in_head = False
        self.fault: RefusalError | None = None  # nothing after it can be parsed
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        self._headers: dict[bytes, bytes] = {}
        self._body = bytearray()
        self._head_bytes = 0  # those since the last head or piece of a body, so trailers count too

    def feed(self, data: memoryview | bytes) -> None:
        if self.fault:
            return
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError as error:
            cause = error.__context__ or error  # what an `on_` method raised, if one did
            invalid = RefusalError(f"the request is not valid HTTP/1.1: {cause}.")
            self.fault = cause if isinstance(cause, RefusalError) else invalid
        if self._head_bytes > MAX_HEAD_BYTES:
            self.fault = _too_many_headers()

    def clear(self) -> None:
        """Free the memory now. llhttp's parser refers back to this object, so it would wait for a collection."""
        self.requests.clear()
        self._body = bytearray()

    def on_message_begin(self) -> None:
        self.in_head = True
        self._url = b""
        self._headers = {}

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.in_head:  # a trailer must not change what was admitted
            self._headers[name.lower()] = value.rstrip(b" \t")
            if len(self._headers) > MAX_HEADERS:
                raise _too_many_headers()

    def on_headers_complete(self) -> None:
        parser = self._parser
        url = httptools.parse_url(self._url)
        path = unquote((url.path or b"/").decode("ascii"))
        keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self.requests.append(Request(parser.get_method(), path, url.query or b"", self._headers, keep_alive))
        self.in_head = False
        self._head_bytes = 0

    def on_body(self, part: bytes) -> None:
        self._body += part
        self.requests[-1].received += len(part)
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        request = self.requests[-1]
        request.body = bytes(self._body)
        request.is_complete = True
        self._body.clear()

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 by default. llhttp then skips the body, so parse again without the offer."""
        request = self.requests.pop()
        if request.headers.pop(b"upgrade", None) is None:
            self.fault = RefusalError("this server is not a proxy.")
            return
        lines = [b"%b %b HTTP/1.1" % (request.method, self._url), *map(b": ".join, request.headers.items())]
        self._parser = httptools.HttpRequestParser(self)
        self.feed(b"\r\n".join([*lines, b"", rest]))


def _too_many_headers() -> RefusalError:
    return RefusalError(f"the headers are over the limit of {MAX_HEAD_BYTES >> 10} KiB or {MAX_HEADERS} lines.", 431)
