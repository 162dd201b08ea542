"""Asks an ASGI application for the response to a whole request."""

import asyncio

from starlette.types import ASGIApp, Message

from labelmill_serving.server.http.messages import Request, Response


async def ask(app: ASGIApp, request: Request) -> Response:
    """The application must not stream without end. HEAD is asked as GET; the connection leaves the body out."""
    scope = {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": "1.1",
        "method": "GET" if request.method == b"HEAD" else request.method.decode(),
        "path": request.path,
        "query_string": request.query,
        "headers": list(request.headers.items()),
    }
    incoming: asyncio.Queue[Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": request.body})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    await app(scope, incoming.get, send)
    start, *parts = sent
    headers = b"".join(b"%b: %b\r\n" % (name, value) for name, value in start["headers"] if name != b"content-length")
    return Response(b"".join([part.get("body", b"") for part in parts]), start["status"], headers)
