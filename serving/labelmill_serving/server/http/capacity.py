"""What all connections share: their number, and the memory that bodies and unsent responses may take."""

import resource
import time
from collections import Counter, OrderedDict
from typing import Protocol

MAX_CONNECTIONS = 2000
SPARE_FILES = 128  # of the process's limit, for loading models and writing the audit trail
MAX_BODY_MEMORY = 64 << 20
MAX_UNSENT_MEMORY = 64 << 20


class Client(Protocol):
    deadline: float

    @property
    def is_working(self) -> bool:
        """Whether it waits for its answer, through no fault of its own."""

    def time_out(self) -> None:
        """Its deadline has passed."""

    def abort(self) -> None:
        """Close at once, and leave the `Capacity`."""

    def resume_body(self) -> None:
        """The memory that it waited for is now reserved."""

    def finish(self) -> None:
        """Close after the request that is under way, if there is one."""


class Capacity:
    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.max_connections = min(MAX_CONNECTIONS, max(files - SPARE_FILES, files // 2))
        self.clients: OrderedDict[Client, None] = OrderedDict()  # the one that was answered longest ago is first
        self.dropped: Counter[str] = Counter()  # connections, by reason
        self.body_bytes = 0
        self._reserved: dict[Client, int] = {}
        self._waiting: dict[Client, int] = {}
        self._unsent: dict[Client, int] = {}

    def add(self, client: Client) -> None:
        """A full server makes room, since refusing the newcomer would let stalled clients shut out the probes."""
        self.clients[client] = None
        if len(self.clients) > self.max_connections:
            self.dropped["connection_limit"] += 1
            next(other for other in self.clients if not other.is_working).abort()

    def remove(self, client: Client) -> None:
        self.clients.pop(client, None)
        self._unsent.pop(client, None)

    def reserve(self, client: Client, size: int) -> bool:
        """Whether there is memory for a body now. If not, the client is resumed once there is.

        A whole body is reserved at once, so that half-read bodies cannot fill the memory and block each other.
        """
        if self.body_bytes + size > MAX_BODY_MEMORY:
            self._waiting[client] = size
            return False
        self._reserved[client] = size
        self.body_bytes += size
        return True

    def release(self, client: Client) -> None:
        self._waiting.pop(client, None)
        if client not in self._reserved:
            return
        self.body_bytes -= self._reserved.pop(client)
        for other, size in list(self._waiting.items()):
            if self.reserve(other, size):
                del self._waiting[other]
                other.resume_body()

    def hold_unsent(self, client: Client, size: int) -> None:
        """Count a response that the client has not taken yet. Over the limit, the oldest ones are given up."""
        self._unsent[client] = size
        while sum(self._unsent.values()) > MAX_UNSENT_MEMORY and len(self._unsent) > 1:
            self.dropped["unsent_limit"] += 1
            next(iter(self._unsent)).abort()

    def sent(self, client: Client) -> None:
        self._unsent.pop(client, None)

    def enforce_deadlines(self) -> None:
        now = time.monotonic()
        for client in list(self.clients):
            if client.deadline < now:
                client.time_out()
