"""Accepts connections until it is told to stop, and then lets their requests finish."""

import asyncio
import logging
import signal
import socket
import time

from labelmill_serving.server.http.capacity import Capacity
from labelmill_serving.server.http.connection import LARGE_READ, Connection
from labelmill_serving.server.http.messages import Handler

log = logging.getLogger(__name__)
BACKLOG = 2048
TICK_SECONDS = 0.2
DRAIN_TICK_SECONDS = 0.02
DRAIN_SECONDS = 25  # within Kubernetes' usual grace period


async def listen(listener: socket.socket, handler: Handler, capacity: Capacity, signals: list[int]) -> None:
    """Runs until `signals` gains an item. A second SIGINT ends the wait for the requests under way."""
    buffer = memoryview(bytearray(LARGE_READ))
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(handler, capacity, buffer), sock=listener, backlog=BACKLOG)
    while not signals:
        await asyncio.sleep(TICK_SECONDS)
        capacity.enforce_deadlines()
    server.close()

    await asyncio.sleep(DRAIN_TICK_SECONDS)  # connections that were just accepted are made on a later turn
    for client in capacity.clients:
        client.finish()
    end = time.monotonic() + DRAIN_SECONDS
    while capacity.clients and signal.SIGINT not in signals[1:] and time.monotonic() < end:
        await asyncio.sleep(DRAIN_TICK_SECONDS)
        capacity.enforce_deadlines()
    if capacity.clients:
        log.warning("Stopping with %d connections still open.", len(capacity.clients))
    for client in list(capacity.clients):
        client.abort()
