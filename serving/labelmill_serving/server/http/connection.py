"""One client's connection. It is always in one phase, and each phase that waits for the client has a deadline."""

import asyncio
import math
import time
from typing import NamedTuple, cast

from labelmill_serving.server.http.capacity import Capacity
from labelmill_serving.server.http.messages import Handler, Request, Response
from labelmill_serving.server.http.parsing import RequestParser
from labelmill_serving.server.refusal import MAX_BODY_BYTES, RefusalError, check_size


class Phase(NamedTuple):
    name: str
    seconds: float


IDLE = Phase("idle", 75)  # longer than a load balancer's, so that it never reuses a connection as we close it
HEAD = Phase("head", 10)
BODY = Phase("body", 10)
QUEUED = Phase("queue", 30)  # the body waits for memory
WORKING = Phase("working", math.inf)
SENDING = Phase("reply", 10)
CLOSING = Phase("closing", 10)  # a close with unread bytes is a reset, which would lose the client our response

MIN_BYTES_A_SECOND = 32 << 10  # a body or a response that moves this fast keeps its deadline ahead
SMALL_READ = 16 << 10  # a connection reads this much at a time, and may hold this much of a body unreserved
LARGE_READ = 256 << 10
LAST_REQUEST_SECONDS = 0.1  # at shutdown, for a request that is already on its way


class Connection(asyncio.BufferedProtocol):
    """`buffer` has `LARGE_READ` bytes. The connections of one loop share it, since each read is parsed at once."""

    def __init__(self, handler: Handler, capacity: Capacity, buffer: memoryview) -> None:
        self._handler = handler
        self._capacity = capacity
        self._buffer = buffer
        self._parser = RequestParser()
        self._phase = HEAD
        self._is_admitted = False  # these two are about the first of the parser's requests
        self._is_reserved = False
        self._is_last = False
        self._has_eof = False
        self._unsent = 0
        self.deadline = time.monotonic() + HEAD.seconds

    @property
    def is_working(self) -> bool:
        return self._phase is WORKING

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)  # `resume_writing` then means that all is sent
        self._capacity.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._capacity.remove(self)
        if not self.is_working:  # until the work is done, its body is still in memory
            self._discard()

    def get_buffer(self, size_hint: int) -> memoryview:
        if self._phase is CLOSING:
            return self._buffer
        if self._is_reserved:
            request = self._parser.requests[0]
            return self._buffer[: max((request.length or 0) - request.received, SMALL_READ)]
        return self._buffer[:SMALL_READ]

    def buffer_updated(self, size: int) -> None:
        if self._phase is CLOSING:
            return
        unfinished = self._parser.requests[0] if self._phase is BODY else None
        received = unfinished.received if unfinished else 0
        self._parser.feed(self._buffer[:size])
        if self.is_working:
            self._transport.pause_reading()  # pipelined requests wait their turn
            return
        if unfinished:
            self._extend_deadline(unfinished.received - received)
        self._advance()

    def eof_received(self) -> bool:
        """A client that has closed its own side still gets the answer that it waits for."""
        self._is_last = True
        self._has_eof = True
        return self.is_working

    def resume_writing(self) -> None:
        if self._phase is SENDING:
            self._capacity.sent(self)
            self._await_next()

    def resume_body(self) -> None:
        self._is_reserved = True
        self._enter(BODY)
        self._transport.resume_reading()

    def time_out(self) -> None:
        phase = self._phase
        if phase is SENDING:
            unsent = self._transport.get_write_buffer_size()
            self._extend_deadline(self._unsent - unsent)
            self._unsent = unsent
            if self.deadline > time.monotonic():
                return
        if phase is not CLOSING:
            self._capacity.dropped[f"{phase.name}_timeout"] += 1
        if phase is QUEUED:
            self._refuse(RefusalError("the server is busy with other large requests. Try again.", 503))
        elif phase is BODY or (phase is HEAD and self._parser.in_head):
            self._refuse(RefusalError(f"the request's {phase.name} came too slowly.", 408))
        else:
            self.abort()

    def abort(self) -> None:
        self._capacity.remove(self)
        self._transport.abort()

    def finish(self) -> None:
        self._is_last = True
        if self._phase is not SENDING and not (self._parser.in_head or self._parser.requests):
            self.deadline = time.monotonic() + LAST_REQUEST_SECONDS

    def _advance(self) -> None:
        """Take the first request as far as what has come of it allows."""
        parser = self._parser
        request = parser.requests[0] if parser.requests else None
        try:
            if parser.fault and not (request and request.is_complete):
                raise parser.fault
            if request:
                self._check(request)
        except RefusalError as refusal:
            self._refuse(refusal)
            return
        if request is None:
            if parser.in_head and self._phase is IDLE:
                self._enter(HEAD)
        elif request.is_complete:
            self._enter(WORKING)
            self._handler.handle(request, self._respond)
        else:
            self._await_body(request)

    def _check(self, request: Request) -> None:
        if not self._is_admitted:
            self._handler.admit(request)
            check_size(request.length or 0)
            self._is_admitted = True
            if not request.is_complete and request.headers.get(b"expect", b"").lower() == b"100-continue":
                self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        check_size(request.received)

    def _await_body(self, request: Request) -> None:
        if self._phase is not BODY:
            self._enter(BODY)
        if request.received > SMALL_READ and not self._is_reserved:
            self._is_reserved = self._capacity.reserve(self, request.length or MAX_BODY_BYTES)
            if not self._is_reserved:
                self._enter(QUEUED)
                self._transport.pause_reading()

    def _refuse(self, refusal: RefusalError) -> None:
        requests = self._parser.requests
        if self._parser.fault or not (requests and requests[0].is_complete):
            self._is_last = True  # what follows could not be told from the rest of this request
        self._respond(Response.of(refusal))

    def _respond(self, response: Response) -> None:
        request = self._parser.requests.popleft() if self._parser.requests else None
        if request:
            self._handler.answered(request, response.status)
            self._is_last |= not request.keep_alive
        self._is_admitted = False
        self._is_reserved = False
        self._capacity.release(self)
        if self._transport.is_closing():
            self._discard()
            return
        body = b"" if request and request.method == b"HEAD" else response.body
        self._transport.writelines([response.head(keep_alive=not self._is_last), body])
        self._capacity.clients.move_to_end(self)
        self._unsent = self._transport.get_write_buffer_size()
        if self._unsent:
            self._enter(SENDING)
            self._transport.pause_reading()
            self._capacity.hold_unsent(self, len(body))
        else:
            self._await_next()

    def _await_next(self) -> None:
        if self._transport.is_closing():
            return
        if self._has_eof:
            self._discard()
            self._transport.close()
        elif self._is_last:
            self._discard()
            self._transport.write_eof()
            self._transport.resume_reading()
        elif self._parser.requests or self._parser.in_head or self._parser.fault:
            self._enter(IDLE)
            self._transport.pause_reading()
            asyncio.get_running_loop().call_soon(self._take_pipelined)  # other clients get their turn first
        else:
            self._enter(IDLE)
            self._transport.resume_reading()

    def _take_pipelined(self) -> None:
        if self._transport.is_closing():
            return
        requests = self._parser.requests
        if not (requests and requests[0].is_complete):
            self._transport.resume_reading()
        self._advance()

    def _discard(self) -> None:
        self._enter(CLOSING)
        self._parser.clear()
        self._capacity.release(self)

    def _enter(self, phase: Phase) -> None:
        self._phase = phase
        self.deadline = time.monotonic() + phase.seconds

    def _extend_deadline(self, moved_bytes: int) -> None:
        """Time cannot be saved up, so a fast start does not pay for a long stall."""
        self.deadline = min(self.deadline + moved_bytes / MIN_BYTES_A_SECOND, time.monotonic() + self._phase.seconds)
